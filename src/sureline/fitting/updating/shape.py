"""The negative binomial's shape after an update: the maximum of the likelihood of all the rows.

A row's weight is 1 / v, where v = 1 / mean + shape. The earlier rows' loss is taken to depend on a typical v as that of
a variance does, a log v + b / v, with the two derivatives that they left behind.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from sureline.arrays import Vector
from sureline.fitting.problem import Problem
from sureline.fitting.updating.growth import Growth
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.solvers.theta import shape_slopes

MAX_ROUNDS, TOLERANCE = 100, 1e-5
# Rows differ in v, so a share of the shape's pull is missed. By simulation it is larger once the shape moves by more
# than chance, since such moves add up from update to update.
DRIFTS, MISSED = (1.5, 4.0), (0.1, 0.7)

Maximum = Callable[[Problem, Vector], Solution]


class NewShape(NamedTuple):
    problem: Problem
    solution: Solution
    slopes: Vector  # `shape_slopes` of all the rows
    error: float  # in standard errors


def new_shape(first: Problem, growth: Growth, solution: Solution, maximum: Maximum) -> NewShape:
    """The shape and the coefficients take turns. `solution` is the `maximum` of `first`, at the earlier shape."""
    earlier, memory = first.earlier, first.memory
    assert earlier is not None
    assert memory is not None
    assert memory.by_shape is not None
    (slope, curvature, fall), across = memory.by_shape[:3], growth.vector(memory.by_shape[3:])
    start = -earlier.information[0, 0] / fall
    a, b = start * (start * curvature + 2 * slope), start**2 * (start * curvature + slope)
    problem, v = first, start
    for _ in range(MAX_ROUNDS):
        ratio, step = start / v, solution.coef - earlier.coef
        rise = earlier.hessian @ step / start
        moved = (across - rise / 2) @ step * ratio**2
        old = np.r_[(a - b / v) / v + moved, (2 * b / v - a) / v**2, fall * ratio**2, (across - rise) * ratio**2]
        slopes = old + shape_slopes(problem.rows, solution.coef)
        shape = max(problem.outcome.shape + _step(slopes[0], slopes[1], v), 0.0)
        if abs(shape - problem.outcome.shape) <= TOLERANCE * v:
            pull = (across - rise) * (v - start) * ratio  # all that the shape did to the earlier rows' gradient
            size = math.sqrt(max(pull @ solution.factor.solve(pull), 0))
            drift = abs(v - start) * math.sqrt(max(curvature, 0))  # in the earlier shape's standard errors
            return NewShape(problem, solution, slopes, size * float(np.interp(drift, DRIFTS, MISSED)))
        v = start + shape - first.outcome.shape
        ratio = start / v
        at_shape = replace(
            earlier,
            loss=earlier.loss - a * math.log(ratio) + b / v - b / start,
            gradient=earlier.gradient + across * (v - start) * ratio,
            hessian=earlier.hessian * ratio,
            information=earlier.information * ratio,
        )
        spread = replace(memory, pearson=memory.pearson * ratio)
        problem = replace(first, outcome=replace(first.outcome, shape=shape), earlier=at_shape, memory=spread)
        solution = maximum(problem, solution.coef)
    raise NotConvergedError


def _step(slope: float, curvature: float, v: float) -> float:
    """To the least of a log v + b / v, at most halving or doubling v."""
    curvature += 2 * slope / v
    return float(np.clip(-slope / curvature if curvature > 0 else -np.sign(slope) * v, -v / 2, v))
