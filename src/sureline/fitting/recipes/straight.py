"""The recipe for a model without curves: least squares, or else `likelihood`."""

from dataclasses import replace

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.quadratic import Quadratic, total_quadratic
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.recipes.identify import Identified, identify
from sureline.fitting.recipes.likelihood import as_estimate, estimate_likelihood
from sureline.policy import POLICY
from sureline.solvers.least_squares import least_squares
from sureline.solvers.solution import Solution
from sureline.table.survey import pilot


def estimate_straight(problem: Problem) -> Estimate:
    return (estimate_least_squares if problem.family.is_quadratic else estimate_likelihood)(problem)


def middle_start(problem: Problem) -> Vector:
    """The intercept near the target's median, so that a far-off target loses no digits."""
    start = np.zeros(problem.design.n_slots)
    if problem.design.intercept:
        y = problem.outcome.observe(pilot(problem.data))
        start[0] = np.sort(y)[len(y) // 2]
    return start


def solve_least_squares(
    problem: Problem, candidates: Indices | None = None
) -> tuple[Identified, Solution, Vector, float]:
    """Also gives the coefficients in the user's units, and the `total_squares`."""
    design, start = problem.design, middle_start(problem)
    sums = total_quadratic(problem.rows, start)
    kept = identify(problem, sums.hessian, candidates)
    every_digit = problem.data.n_rows * len(kept.free) <= POLICY.every_digit_cells
    fit = least_squares(
        problem.rows,
        design,
        start,
        sums,
        kept.rank.factor,
        penalty=kept.penalty(problem.layout),
        every_digit=every_digit,
    )
    return kept, *fit, total_squares(sums, design.intercept)


def total_squares(sums: Quadratic, intercept: bool) -> float:
    """The target's, about its mean or without an intercept about zero. `sums` are at a constant fit."""
    return float(2 * sums.value - intercept * sums.gradient[0] ** 2 / sums.hessian[0, 0])


def estimate_least_squares(problem: Problem) -> Estimate:
    kept, solution, user_coef, variation = solve_least_squares(problem)
    estimate = as_estimate(problem, kept, solution, kept.notes(), kept.without_dropped(user_coef))
    return replace(estimate, variation=variation, target_sums=_target_sums(problem, solution))


def _target_sums(problem: Problem, solution: Solution) -> tuple[float, float] | None:
    """From those about the constant at which `solve_least_squares` started, unless weights or an offset are in them."""
    if solution.sums is None or problem.sample.is_weighted or problem.design.offsets:
        return None
    start, sums = solution.sums
    constant, beyond = float(start[0]), -float(sums.gradient[0])
    total = problem.data.n_rows * constant + beyond
    return total, 2 * sums.value + constant * (total + beyond)
