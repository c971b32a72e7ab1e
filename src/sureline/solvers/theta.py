"""The negative binomial's shape, 1 / theta, by maximum likelihood at given means."""

import math
from copy import copy
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.families.distributions import theta_slopes
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import Rows

MAX_STEPS, LONGEST_STEP = 200, 2.0  # in log theta
NEGLIGIBLE = 1e-9  # extra variance, as a share of the Poisson variance


def best_shape(rows: Rows[Block], coef: Vector, start: float) -> float:
    """Zero where the counts are no more spread than Poisson's. From a `start` of zero, moments give one."""
    shape, floor = start, 0.0
    if start == 0:
        if (bounds := _leaving_zero(rows, coef)) is None:
            return 0.0
        shape, floor = bounds
    at, low, high = -math.log(shape), -math.inf, math.inf
    for _ in range(MAX_STEPS):
        theta = math.exp(at)
        first, second = rows.sum(partial(_slopes, coef=coef, theta=theta)).tolist()
        slope, curvature = theta * first, -theta * (first + theta * second)
        low, high = (at, high) if slope > 0 else (low, at)
        step = slope / curvature if abs(slope) < LONGEST_STEP * curvature else math.copysign(LONGEST_STEP, slope)
        if abs(step) < 1e-5 or high - low < 1e-9:  # Newton's method leaves the square of its last step
            return math.exp(-min(max(at + step, low), high))
        if step > 0.5 and high == math.inf and start:  # perhaps on the way to the Poisson limit
            return best_shape(rows, coef, 0.0)
        if 1 / theta < floor:
            return 0.0
        at = at + step if low < at + step < high else (low + high) / 2
    raise NotConvergedError


def at_shape(rows: Rows[Block], shape: float) -> Rows[Block]:
    return rows.map(partial(_at_shape, shape=shape))


def _at_shape(block: Block, shape: float) -> Block:
    """A copy keeps the columns that the block has cached, none of which depends on the shape."""
    changed = copy(block)
    vars(changed)["outcome"] = replace(block.outcome, shape=shape)
    return changed


def shape_slopes(rows: Rows[Block], coef: Vector) -> Vector:
    """Derivatives by the shape: the loss's first and second, the constant's information's, and the gradient's."""
    return rows.sum(partial(_shape_slopes, coef=coef))


def _shape_slopes(block: Block, coef: Vector) -> Vector:
    mean, shape = np.exp(block.scores(coef)), block.outcome.shape
    theta = 1 / shape if shape else 1e6 * max(mean.max(initial=1), block.y.max(initial=1))
    first, second = (block.weight @ each for each in theta_slopes(block.y, mean, theta))
    spread = 1 + shape * mean
    own = theta**2 * first, -(theta**3) * (2 * first + theta * second), -block.weight @ (mean / spread) ** 2
    return np.concatenate([own, block.rmatvec(block.weight * (block.y - mean) * mean / spread**2)])


def _leaving_zero(rows: Rows[Block], coef: Vector) -> tuple[float, float] | None:
    """A first shape and the least that matters, unless the likelihood falls as the shape leaves zero."""
    excess, squares, total = rows.sum(partial(_moments, coef=coef)).tolist()
    return (excess / squares, NEGLIGIBLE * total / squares) if excess > NEGLIGIBLE * total else None


def _moments(block: Block, coef: Vector) -> Vector:
    mean = np.exp(block.scores(coef))
    return np.array([block.weight @ each for each in ((block.y - mean) ** 2 - block.y, mean**2, mean)])


def _slopes(block: Block, coef: Vector, theta: float) -> Vector:
    return np.array([block.weight @ each for each in theta_slopes(block.y, np.exp(block.scores(coef)), theta)])
