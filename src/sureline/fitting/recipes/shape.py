"""The negative binomial's shape: any recipe and the shape's own estimate take turns, from the Poisson fit."""

import math
from collections.abc import Callable
from dataclasses import replace

from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.notes.outcomes import NoExtraSpread
from sureline.solvers.solution import NotConvergedError
from sureline.solvers.theta import best_shape
from sureline.table.rows import LocalRows

MAX_ROUNDS = 200
# A tuned penalty moves a little with every change of the shape, so then that is settled less finely.
SMALL_TOLERANCE, LARGE_TOLERANCE, TUNED_TOLERANCE, TUNED_ROUNDS = 1e-9, 1e-6, 1e-3, 6


def with_best_shape(recipe: Callable[[Problem], Estimate], problem: Problem) -> Estimate:
    if not problem.family.estimates_shape:
        return recipe(problem)
    shape, last_change = problem.outcome.shape, math.inf
    for rounds in range(MAX_ROUNDS):
        estimate = recipe(problem)
        fitted, coef = estimate.problem, estimate.solution.coef
        start = shape if shape or problem.data.is_small else best_shape(LocalRows([fitted.sample]), coef, 0.0)
        better = best_shape(fitted.rows, coef, start)
        change = abs(better - shape) / max(better, shape, 1e-300)
        is_tuned = bool(estimate.curves) or problem.spec.alpha == "auto"
        tolerance = TUNED_TOLERANCE if is_tuned else SMALL_TOLERANCE if problem.data.is_small else LARGE_TOLERANCE
        if change <= tolerance or last_change <= change < 1e-5 or (is_tuned and rounds == TUNED_ROUNDS):
            return estimate if shape else replace(estimate, notes=(*estimate.notes, NoExtraSpread()))
        shape, last_change = better, change
        known = coef if estimate.method in ("mle", "ridge", "firth") and not is_tuned else problem.start
        problem = replace(problem, outcome=replace(problem.outcome, shape=shape), start=known)
    raise NotConvergedError
