"""A covariance, and the delta method. Every standard error and its degrees of freedom come from here."""

import math
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy import special
from scipy.linalg import block_diag

from sureline.arrays import Indices, Matrix, Vector
from sureline.inference.corrections import Combine, Correction, Satterthwaite, degrees_of_freedom
from sureline.inference.hypotheses import Kind, TermTest, from_chi_squared, wald
from sureline.linalg.factor import cholesky
from sureline.linalg.gram import Blocks, Gram
from sureline.linalg.root import BlockedRoot, dense_root, placed, row_lengths
from sureline.linalg.sparse import AnyMatrix, Sum, side_by_side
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
class CrossedLevels:
    """Many absorbed levels that cross the eliminated ones. Their own errors are the model's.

    Their covariance is dense, but the Gram matrix that it comes from is as sparse as the rows. So that is kept, and
    is factored again when a prediction needs it.
    """

    slots: Indices  # the free ones
    lower: AnyMatrix
    crossed: AnyMatrix  # eliminated levels x these
    weights: Vector  # of the eliminated levels
    dispersion: float

    @classmethod
    def of(cls, gram: Gram, slots: Indices, dispersion: float) -> "CrossedLevels":
        blocks = gram.groupings[0]
        return cls(slots, gram.symmetric[slots][:, slots], blocks.crossed[:, slots], blocks.own[:, 0, 0], dispersion)

    def beside(self, root: BlockedRoot) -> BlockedRoot:
        """A root by slot with these errors too. The eliminated levels are the last slots."""
        count, n_levels = len(self.slots), len(self.weights)
        blocks = Blocks(count + np.arange(n_levels)[:, None], Sum.of(self.crossed), Sum.of(self.weights[:, None]))
        gram = Gram(self.lower, (blocks,))
        factor = cholesky(gram, np.flatnonzero(gram.diagonal() > 0))
        assert factor is not None
        loadings = placed(factor.root.loadings, np.r_[self.slots, len(root) - n_levels : len(root)], len(root))
        own = placed(root.own.T, count + np.arange(root.shape[1]), count + root.shape[1]).T.tocsr()
        shared = block_diag(factor.rest.root * math.sqrt(self.dispersion), root.shared)
        return BlockedRoot(own, side_by_side([loadings, root.loadings]), shared)


@dataclass(frozen=True)
class Uncertainty:
    """The covariance of the coefficients of `slots` is root @ root.T."""

    slots: Indices
    root: Any  # a matrix, or with many levels a `BlockedRoot`
    n_slots: int
    df: float | None = None  # of Student's t, before any correction lowers them; None for the normal distribution
    # For a sandwich that rests on few rows or clusters, one for each grouping; or one for random effects.
    corrections: tuple[Correction | Satterthwaite, ...] = ()
    crossing: CrossedLevels | None = None  # errors of absorbed levels, which add to those of `root`

    @cached_property
    def root_by_slot(self) -> Any:
        root = placed(self.root, self.slots, self.n_slots)
        return root if self.crossing is None else self.crossing.beside(root)

    @cached_property
    def for_terms(self) -> "Uncertainty":
        """Enough for combinations in which no absorbed level has a share."""
        return self if self.crossing is None else replace(self, crossing=None)

    def of_terms(self, roots: Any) -> "Uncertainty":
        """That of the summary's coefficients, which have these roots."""
        corrections = tuple(each.of_terms() for each in self.corrections)
        return Uncertainty(np.arange(len(roots)), roots, len(roots), self.df, corrections)

    def reference(self, combine: Combine) -> tuple[Any, Any]:
        """For each combination, what widens its standard error, and the degrees of freedom of its t.

        The first is NaN where no honest test exists, and the second infinite for the normal distribution. Without a
        correction both are single numbers.
        """
        if not self.corrections:
            return 1.0, self._most_df
        bias, noise = np.max([each.each(combine) for each in self.corrections], axis=0)
        return np.sqrt(bias), degrees_of_freedom(noise, self._most_df)

    @property
    def _most_df(self) -> float:
        return math.inf if self.df is None else self.df

    def multiplier(self, level: float = LEVEL, combine: Combine | None = None) -> Any:
        """How many standard errors each combination's interval reaches. Without any, on the residuals' df."""
        widening, df = (1.0, self._most_df) if combine is None else self.reference(combine)
        return widening * -special.stdtrit(df, (1 - level) / 2)

    def estimate(self, value: Vector, combine: Combine, level: float | Vector = LEVEL) -> Matrix:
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
        if chi_squared is None or not self.corrections:
            return from_chi_squared(name, count, chi_squared, kind, self.df)
        tests = []
        for each in self.corrections:
            if n_given and isinstance(each, Correction) and (rows := each.beyond_given(combine, n_given)) is not None:
                return self._test_of(name, rows, values, combine, kind)
            if (found := each.jointly(combine, values, n_given, chi_squared, self._most_df)) is None:
                return TermTest(name, count, kind=kind)
            tests.append(
                from_chi_squared(name, found.df, found.statistic * found.df, kind, finite(found.df_denominator))
            )
        return max(tests, key=lambda test: test.p_value or 0)

    def _test_of(self, name: str, contrasts: Matrix, values: Vector, combine: Combine, kind: Kind) -> TermTest:
        def combined(root: Any) -> Any:
            return contrasts @ dense_root(combine(root))

        values = contrasts @ values
        return self.test(name, values, combined, wald(values, combined(self.root_by_slot)), kind)


def finite(value: float) -> float | None:
    return float(value) if math.isfinite(value) else None
