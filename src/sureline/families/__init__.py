"""The distributions of a target: one file each, and one entry here."""

from sureline.families.binomial import Binomial
from sureline.families.family import Family, Outcome
from sureline.families.gamma import Gamma
from sureline.families.gaussian import Gaussian
from sureline.families.multinomial import Multinomial
from sureline.families.negbin import NegativeBinomial
from sureline.families.ordinal import Ordinal
from sureline.families.poisson import Poisson
from sureline.families.trials import Proportion, Trials

__all__ = ["FAMILIES", "MODELS", "Family", "Outcome"]

_ALL = Gaussian, Binomial, Trials, Proportion, Multinomial, Ordinal, Poisson, NegativeBinomial, Gamma
FAMILIES: dict[str, Family] = {each.name: each() for each in _ALL}
MODELS = tuple(name for name, family in FAMILIES.items() if not family.variant_of)  # as the `model` option has them
