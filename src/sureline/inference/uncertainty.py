"""A covariance, and the delta method. Every standard error comes from here."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import Indices, Matrix, Vector
from sureline.linalg.root import placed, row_lengths
from sureline.table.batch import Label

LEVEL = 0.95


@dataclass(frozen=True)
class Coefficient:
    name: str
    coef: float
    std_err: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_value: float | None = None
    label: Label | None = None  # its class, where each has its own coefficients


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the coefficients of `slots` is root @ root.T."""

    slots: Indices
    root: Any  # a matrix, or with many levels a `BlockedRoot`
    n_slots: int
    df: float | None = None  # of Student's t; None for the normal distribution

    @cached_property
    def root_by_slot(self) -> Any:
        return placed(self.root, self.slots, self.n_slots)

    def multiplier(self, level: float = LEVEL) -> float:
        """How many standard errors a two-sided interval reaches."""
        tail = (1 - level) / 2
        return -float(special.ndtri(tail) if self.df is None else special.stdtrit(self.df, tail))

    def estimate(self, value: Vector, roots: Matrix, level: float = LEVEL) -> Matrix:
        """Rows of standard errors, lower bounds, upper bounds and p-values.

        `roots` is the values' Jacobian by the slots, times `root_by_slot`.
        """
        std_err = lengths(roots)
        reach, below = self.multiplier(level) * std_err, -np.abs(value / std_err)
        p_value = 2 * (special.ndtr(below) if self.df is None else special.stdtr(self.df, below))
        return np.array([std_err, value - reach, value + reach, p_value])


lengths = row_lengths


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
