"""The distributions of a target: one file each, and one entry here."""

from sureline.families.binomial import Binomial
from sureline.families.family import Family, Outcome
from sureline.families.gaussian import Gaussian
from sureline.families.poisson import Poisson

__all__ = ["FAMILIES", "Family", "Outcome"]

FAMILIES: dict[str, Family] = {each.name: each for each in (Gaussian(), Binomial(), Poisson())}
