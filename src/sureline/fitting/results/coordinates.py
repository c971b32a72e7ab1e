"""Which coefficients a sandwich and its correction take together, and which levels they take one by one.

Taken together, they cost the cube of their number, and the correction costs its square for every row.
"""

from dataclasses import dataclass
from functools import cached_property
from itertools import chain

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.terms import Term
from sureline.fitting.problem import Problem
from sureline.inference.corrections import orthonormal
from sureline.inference.sandwich import level_variances
from sureline.linalg.factor import Factor
from sureline.model.findings import Errors

MANY_LEVELS = 50
# Up to both, every level is an ordinary coefficient.
MOST_WRITTEN_OUT, MOST_CELLS_WRITTEN_OUT = 300, 2_000_000
MOST_CORRECTION_WORK = 3e8  # rows x coordinates^2


@dataclass(frozen=True)
class Coordinates:
    """The meat's are columns of the information's root. The correction's lie within them."""

    problem: Problem
    factor: Factor
    errors: Errors

    @cached_property
    def is_written_out(self) -> bool:
        size, n_rows = len(self.factor.free), self.problem.data.n_rows
        return size <= MOST_WRITTEN_OUT and size * n_rows <= MOST_CELLS_WRITTEN_OUT

    @cached_property
    def has_levels_apart(self) -> bool:
        """Whether the meat's coordinates are the other terms' alone, and each eliminated level has its own error."""
        return bool(self.factor.pivots) and (self._absorbs_under_clusters or not self.is_written_out)

    @property
    def _absorbs_under_clusters(self) -> bool:
        """Then a level's own error is the model's, as clusters cannot show that of a level which lies within one."""
        return self.problem.design.absorbed is not None and self.errors == "cluster"

    @cached_property
    def n_crossed(self) -> int:
        """Other absorbed levels that are left out of the coordinates, and would come first. See `CrossedLevels`."""
        design = self.problem.design
        count = int(np.cumprod(design.is_absorbed[self.factor.rest.free]).sum()) if design.absorbed else 0
        return count if self._absorbs_under_clusters or (count > MANY_LEVELS and not self.is_written_out) else 0

    @cached_property
    def loadings(self) -> Matrix:
        """Slots x the meat's coordinates."""
        factor, rest = self.factor, self.factor.rest
        if not self.has_levels_apart:
            return np.asarray(factor.root)
        return factor.profiled(rest.unwhiten(np.eye(width := len(rest.free), width - self.n_crossed, -self.n_crossed)))

    def spans_of_terms(self) -> list[Matrix]:
        """In the meat's coordinates: that of all the terms, and then of fewer, as those with the most slots go."""
        design, places = self.problem.design, self.problem.layout.places
        slots = {term: span for term, span in design.slots.items() if not term.absorbed}
        sizes = sorted({term.size for term in slots}, reverse=True)
        smaller = (np.concatenate([span for term, span in slots.items() if term.size <= size]) for size in sizes)
        rows = (self.loadings[np.intersect1d(places(each), self.factor.free)] for each in smaller)
        return [orthonormal(each) for each in rows if each.size]

    @cached_property
    def wide_terms(self) -> list[Term]:
        """Categories that are in the meat, but whose levels are corrected one by one, as eliminated levels are.

        A product stays with any smaller term that it holds, whose test takes it as given.
        """
        design, n_scores = self.problem.design, self.problem.layout.n_scores
        work = self.problem.data.n_rows * n_scores * self.loadings.shape[1] ** 2
        if self.is_written_out or work <= MOST_CORRECTION_WORK:
            return []
        terms = [term for term in design.terms if not (term.absorbed or term.eliminated)]
        wide = [term for term in terms if not term.numbers and term.size > MANY_LEVELS]
        return [t for t in wide if not any({*each.columns} <= {*t.columns} for each in terms if each not in wide)]

    @cached_property
    def _wide_slots(self) -> list[Indices]:
        """The free ones of each of the `wide_terms`, in each class's copy."""
        design, layout = self.problem.design, self.problem.layout
        places = (layout.places(np.r_[design.span(term)]).reshape(layout.copies, -1) for term in self.wide_terms)
        return [np.intersect1d(each, self.factor.free) for each in chain(*places)]

    @property
    def n_wide_levels(self) -> int:
        return sum(map(len, self._wide_slots)) // self.problem.layout.copies

    @cached_property
    def level_variances(self) -> Vector:
        """By slot, at a dispersion of 1: that of the own mean of each level that is apart, and otherwise zero."""
        factor = self.factor
        variances = level_variances(factor) if self.has_levels_apart else np.zeros(factor.n_slots)
        for slots in self._wide_slots:
            variances[slots] = factor.on_all_slots(factor.norms)[slots] ** -2
        return variances

    @cached_property
    def _corrected(self) -> Matrix:
        """Orthonormal rows. Of a wide term they keep the mean of the coefficients, which stands for its reference."""
        others = np.setdiff1d(self.factor.rest.free[self.n_crossed :], np.concatenate(self._wide_slots))
        means = [self.loadings[slots].mean(axis=0) for slots in self._wide_slots if len(slots)]
        return orthonormal(np.vstack([self.loadings[others], *means]))

    @cached_property
    def corrected_loadings(self) -> Matrix:
        """Slots x the correction's coordinates."""
        return self.loadings @ self._corrected.T if self.wide_terms else self.loadings

    @property
    def n_corrected(self) -> int:
        return int(self.corrected_loadings.shape[1])

    def narrowed(self, meat: Matrix) -> Matrix:
        """To the correction's coordinates."""
        return self._corrected @ meat @ self._corrected.T if self.wide_terms else meat

    def working(self) -> tuple[Matrix, Vector | None, tuple[Term, ...]]:
        """A `WorkingModel`'s loadings, level variances and terms apart.

        The correction's coordinates come first. The few absorbed levels that it leaves out still count as leverage.
        """
        if self.is_written_out or not (self.has_levels_apart or self.wide_terms):
            return np.roll(self.factor.root, -self.n_crossed, axis=1), None, ()
        few = [self.factor.loadings[:, : self.n_crossed]] if 0 < self.n_crossed <= MANY_LEVELS else []
        largest = self.problem.design.eliminated
        own = [largest] if largest and not self._absorbs_under_clusters else []
        return np.hstack([self.corrected_loadings, *few]), self.level_variances, (*self.wide_terms, *own)
