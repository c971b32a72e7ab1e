"""Standard errors, and the tests and intervals that follow from them alone."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Indices, Matrix, Vector

LEVEL = 0.95


@dataclass(frozen=True)
class Term:
    name: str
    coef: float
    std_err: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the coefficients of `slots` is root @ root.T."""

    slots: Indices
    root: Matrix  # upper triangular
    n_slots: int
    freedom: float | None = None  # of Student's t; None for the normal distribution

    @cached_property
    def root_by_slot(self) -> Matrix:
        by_slot = np.zeros((self.n_slots, len(self.slots)))
        by_slot[self.slots] = self.root
        return by_slot

    def multiplier(self, level: float = LEVEL) -> float:
        """How many standard errors a two-sided interval reaches."""
        tail = (1 - level) / 2
        return -float(special.ndtri(tail) if self.freedom is None else special.stdtrit(self.freedom, tail))

    def p_values(self, ratios: Vector) -> Vector:
        below = -np.abs(ratios)
        return np.asarray(2 * (special.ndtr(below) if self.freedom is None else special.stdtr(self.freedom, below)))


def wald_terms(names: list[str], coef: Vector, roots: Matrix, uncertainty: Uncertainty) -> list[Term]:
    """`roots` has a row for each term, whose length is the term's standard error."""
    std_err = lengths(roots)
    reach = uncertainty.multiplier() * std_err
    columns = np.array([coef, std_err, coef - reach, coef + reach, uncertainty.p_values(coef / std_err)])
    return [Term(name, b, *map(finite, rest)) for name, (b, *rest) in zip(names, columns.T.tolist(), strict=True)]


def lengths(rows: AnyArray) -> Vector:
    """Euclidean lengths, even of entries whose squares would overflow or vanish."""
    size = np.abs(rows).max(axis=1, initial=1e-300)
    return np.asarray(size * np.linalg.norm(rows / size[:, None], axis=1))


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
