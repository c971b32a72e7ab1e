"""A covariance, and the delta method. Every standard error and its degrees of freedom come from here."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import Indices, Matrix, Vector
from sureline.inference.correction import Combine, Correction
from sureline.inference.hypotheses import Kind, TermTest, from_chi_squared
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
    df: float | None = None  # of its t, where each coefficient has its own


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the coefficients of `slots` is root @ root.T."""

    slots: Indices
    root: Any  # a matrix, or with many levels a `BlockedRoot`
    n_slots: int
    df: float | None = None  # of Student's t, before any correction lowers them; None for the normal distribution
    corrections: tuple[Correction, ...] = ()  # for a sandwich that rests on few rows or clusters, one for each grouping

    @cached_property
    def root_by_slot(self) -> Any:
        return placed(self.root, self.slots, self.n_slots)

    def of_terms(self, roots: Any) -> "Uncertainty":
        """That of the summary's coefficients, which have these roots."""
        corrections = tuple(each.of_terms() for each in self.corrections)
        return Uncertainty(np.arange(len(roots)), roots, len(roots), self.df, corrections)

    def reference(self, combine: Combine) -> tuple[Any, Any]:
        """For each combination, what widens its standard error, and the degrees of freedom of its t.

        The first is NaN where no honest test exists, and the second infinite for the normal distribution. Without a
        correction both are single numbers.
        """
        bias, df = self._most_cautious([each.each(combine) for each in self.corrections])
        return np.sqrt(bias), df

    def joint_reference(self, combine: Combine, values: Vector, n_given: int = 0) -> tuple[float, float]:
        """For a test of several, what divides Wald's statistic, and the denominator's degrees of freedom of its F."""
        bias, df = self._most_cautious([each.jointly(combine, values, n_given) for each in self.corrections])
        if not self.corrections or math.isinf(df):
            return bias, df
        left = df - (len(values) - n_given) + 1  # as for Hotelling's T-squared
        return (bias * df / left, left) if left >= 1 - 1e-9 else (math.nan, math.nan)

    def _most_cautious(self, found: list[tuple[Any, Any]]) -> tuple[Any, Any]:
        most = math.inf if self.df is None else self.df
        if not found:
            return 1.0, most
        bias, noise = np.max(found, axis=0)
        with np.errstate(divide="ignore"):
            return bias, np.minimum(1 / np.clip(noise, 0, 1), most)

    def multiplier(self, level: float = LEVEL, combine: Combine | None = None) -> Any:
        """How many standard errors each combination's interval reaches. Without any, on the residuals' df."""
        widening, df = self._most_cautious([]) if combine is None else self.reference(combine)
        return widening * -special.stdtrit(df, (1 - level) / 2)

    def estimate(self, value: Vector, combine: Combine, level: float = LEVEL) -> Matrix:
        """Rows of standard errors, lower bounds, upper bounds, p-values and degrees of freedom."""
        widening, df = self.reference(combine)
        std_err = row_lengths(combine(self.root_by_slot))
        spread = std_err * widening
        reach, p_value = -special.stdtrit(df, (1 - level) / 2) * spread, 2 * special.stdtr(df, -np.abs(value / spread))
        figures = np.array([std_err, value - reach, value + reach, p_value, np.broadcast_to(df, len(value))])
        return np.where(np.isnan(widening), np.nan, figures)

    def test(
        self, name: str, values: Vector, combine: Combine, chi_squared: float | None, kind: Kind, n_given: int = 0
    ) -> TermTest:
        """That `values` beyond the first `n_given` are zero, from their Wald statistic under this covariance."""
        count = len(values) - n_given
        if chi_squared is not None:
            divisor, df = self.joint_reference(combine, values, n_given)
            if not math.isnan(divisor):
                return from_chi_squared(name, count, chi_squared / divisor, kind, finite(df))
        return TermTest(name, count, kind=kind)


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
