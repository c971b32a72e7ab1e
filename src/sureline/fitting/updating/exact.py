"""Updating least squares, whose loss is its own quadratic."""

import numpy as np

from sureline.design.quadratic import total_quadratic
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.identify import identify
from sureline.fitting.recipes.least_squares import line_estimate, total_squares
from sureline.solvers.solution import Solution

MOST_PASSES = 6


def update_least_squares(problem: Problem) -> Estimate:
    design, earlier = problem.design, problem.earlier
    assert earlier is not None
    coef = np.zeros(design.n_slots)
    if design.intercept:  # the earlier rows' mean, so that a far-off target loses no digits
        coef[0] = (earlier.hessian @ earlier.coef - earlier.gradient)[0] / earlier.hessian[0, 0]
    sums = earlier.added_to(total_quadratic(problem.rows, coef), coef)
    variation = total_squares(sums, design.intercept)
    kept, previous = identify(problem, sums.hessian), np.inf
    factor = kept.rank.factor
    # The first step solves it. The others take up rounding, and the last sums give the loss without cancelling.
    for passes in range(MOST_PASSES):
        gradient = sums.gradient if kept.penalty is None else sums.gradient + kept.penalty @ coef
        step = factor.solve(gradient)
        decrement = float(gradient @ step)
        if passes and (decrement <= 1e-22 * sums.value / problem.n or decrement > previous / 4):
            break
        coef, previous = coef - step, decrement
        sums = earlier.added_to(total_quadratic(problem.rows, coef), coef)
    solution = Solution(coef, factor, max(sums.value, 0.0), sums.moments, (coef, sums))
    return line_estimate(problem, kept, solution, kept.report(coef), variation)
