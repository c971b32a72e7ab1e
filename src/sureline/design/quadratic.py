"""The one hot pass: a loss and its two derivatives, summed over rows."""

import operator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.families import FAMILIES
from sureline.table.rows import Rows


class NotFiniteError(ArithmeticError):
    """A pass met a missing or infinite number, or one whose square overflows."""


@dataclass(frozen=True)
class Quadratic:
    value: float
    gradient: Vector
    # These are empty unless the Hessian was asked for. `Block.moments` come almost free with it.
    hessian: Matrix
    moments: Matrix

    def __add__(self, other: "Quadratic") -> "Quadratic":
        moments = merge_moments(self.moments, other.moments)
        return Quadratic(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian, moments
        )


def merge_moments(a: Matrix, b: Matrix) -> Matrix:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), *(a[2:] + b[2:])])


def total_quadratic(rows: Rows[Block], coef: Vector, *, hessian: bool = True, starting: bool = False) -> Quadratic:
    """With `starting`, the loss is half the squared distance from the family's starting scores.

    The Hessian is then the Gram matrix Z'WZ.
    """
    total = rows.reduce(partial(block_quadratic, coef=coef, hessian=hessian, starting=starting), operator.add)
    if not np.isfinite(total.gradient.sum() + total.hessian.trace()):
        raise NotFiniteError
    return Quadratic(total.value, total.gradient, mirrored(total.hessian), total.moments)


def block_quadratic(block: Block, *, coef: Vector, hessian: bool, starting: bool = False) -> Quadratic:
    """One block's share. Only the lower triangle of its Hessian is filled."""
    if block.design.curved and len(chunks := list(block.chunks(block.design.n_slots, least_rows=4096))) > 1:
        share = partial(block_quadratic, coef=coef, hessian=hessian, starting=starting)
        return reduce(operator.add, (share(chunks.pop()) for _ in range(len(chunks))))
    family, y = (FAMILIES["linear"], block.family.start(block.y)) if starting else (block.family, block.y)
    if block.uses_kernels:
        columns = y, block.weight if block.is_weighted else None, block.offset
        return Quadratic(*block.kernels().quadratic(family.derivatives, block.outcome.shape, columns, coef, hessian))
    loss, slope, curvature = family.derivatives(block.scores(coef), y, block.outcome.shape)
    weight = block.weight
    value, gradient = float(weight @ loss), block.rmatvec(weight * slope)
    if hessian:
        return Quadratic(value, gradient, block.gram(weight * curvature), block.moments)
    return Quadratic(value, gradient, np.empty((0, 0)), np.empty((4, 0)))


def mirrored(lower: Matrix) -> Matrix:
    """The symmetric matrix with this lower triangle."""
    index = np.arange(len(lower))
    return np.where(index[:, None] >= index, lower, lower.T)
