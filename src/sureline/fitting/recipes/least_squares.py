"""The recipe for least squares."""

import numpy as np

from sureline.arrays import Indices
from sureline.design.quadratic import total_quadratic
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.identify import Identified, identify
from sureline.policy import POLICY
from sureline.solvers.least_squares import LeastSquares, least_squares
from sureline.table.scaling import pilot


def solve_line(problem: Problem, candidates: Indices | None = None) -> tuple[Identified, LeastSquares, float]:
    """Also gives the target's sum of squares: about its mean, or without an intercept about zero."""
    design = problem.design
    start = np.zeros(design.n_slots)
    if design.intercept:  # so that a far-off target loses no digits
        y = problem.family.observe(problem.outcome, pilot(problem.data))
        start[0] = np.sort(y)[len(y) // 2]
    sums = total_quadratic(problem.rows, start)
    kept = identify(problem, sums.hessian, candidates)
    every_digit = problem.data.n_rows * len(kept.free) <= POLICY.every_digit_cells
    fit = least_squares(
        problem.rows, design, start, sums, kept.rank.factor, penalty=kept.penalty, every_digit=every_digit
    )
    return kept, fit, float(2 * sums.value - design.intercept * sums.gradient[0] ** 2 / sums.hessian[0, 0])


def estimate_least_squares(problem: Problem) -> Estimate:
    kept, fit, variation = solve_line(problem)
    return Estimate(
        problem,
        "ols" if kept.penalty is None else "ridge",
        fit.solution,
        kept.edf(fit.solution.factor),
        kept.without_dropped(fit.user_coef),
        kept.report,
        kept.free,
        kept.dropped,
        kept.notes(),
        variation=variation,
    )
