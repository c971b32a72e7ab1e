"""A problem whose curves are binned, and the check that this costs no accuracy."""

from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import cached_property, partial

import numpy as np

from sureline.design.binned import BinnedBlock
from sureline.design.bins import Bins
from sureline.design.block import Block
from sureline.design.terms import Term
from sureline.fitting.problem import Problem
from sureline.solvers.reml import Smoothed
from sureline.table.rows import LocalRows, Rows
from sureline.table.sampling import thinned

KEPT_CELLS = 6_000_000  # blocks are kept, with their rows' bins, if they would hold no more numbers
CHECKED_ROWS, TOLERATED_SHARE = 1000, 0.2  # of a standard error
LEAST_ERROR = 1e-5  # of the curves' size: what holding the bases off the straight line can cost


@dataclass(frozen=True)
class BinnedProblem(Problem):
    bins: Mapping[Term, Bins] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Rows[Block]:
        rows = self.data.table.rows.map(partial(BinnedBlock, self.design, self.outcome, bins=self.bins))
        cells = self.data.n_rows * (3 + 2 * len(self.design.columns) + 3 * len(self.bins))
        if isinstance(rows, LocalRows) and cells <= KEPT_CELLS:
            return LocalRows(list(rows.each(lambda block: block)), rows.threads)
        return rows


def binned(problem: Problem, bins: Mapping[Term, Bins]) -> BinnedProblem:
    return BinnedProblem(**{each.name: getattr(problem, each.name) for each in fields(Problem)}, bins=bins)


def is_faithful(problem: BinnedProblem, fit: Smoothed) -> bool:
    """Whether the binned scores differ from the exact ones by far less than their standard errors."""
    batch, coef = thinned(problem.data.sample, CHECKED_ROWS), fit.solution.coef
    design, outcome, slots = problem.design, problem.outcome, coef[: problem.design.n_slots]
    exact = Block(design, outcome, batch).matvec(slots)
    near = BinnedBlock(design, outcome, batch, bins=problem.bins).matvec(slots)
    error = np.mean(np.square(exact - near)) + LEAST_ERROR**2 * np.var(exact)
    return bool(error * fit.sums.hessian[0, 0] <= TOLERATED_SHARE**2 * fit.dispersion * fit.edf.sum())
