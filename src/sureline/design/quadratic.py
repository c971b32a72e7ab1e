"""The one hot pass: a loss and its two derivatives, summed over rows."""

import operator
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.table.rows import Rows


class NotFiniteError(ArithmeticError):
    """A pass met a missing or infinite number, or one whose square overflows."""


@dataclass(frozen=True)
class Quadratic:
    value: float
    gradient: Vector
    # These are empty unless the Hessian was asked for. The range of each number comes free with it.
    hessian: Matrix
    low: Vector
    high: Vector

    def __add__(self, other: "Quadratic") -> "Quadratic":
        return Quadratic(
            self.value + other.value,
            self.gradient + other.gradient,
            self.hessian + other.hessian,
            np.minimum(self.low, other.low),
            np.maximum(self.high, other.high),
        )


def loss(block: Block, score: Vector) -> tuple[Vector, Vector, Vector]:
    """Each row's loss, slope and curvature: cross-entropy for classes, else half the squared error."""
    if not block.outcome.classes:
        error = score - block.y
        return error**2 / 2, error, np.ones(len(block))
    margin = block.sign * score
    odds = np.exp(-np.abs(margin))  # of the less likely class, so it never overflows
    likelier = 1 / (1 + odds)
    wrong = np.where(margin > 0, odds * likelier, likelier)
    return np.log1p(odds) - np.minimum(margin, 0), -block.sign * wrong, odds * likelier**2


def block_quadratic(block: Block, *, coef: Vector, hessian: bool) -> Quadratic:
    """One block's share. Only the lower triangle of its Hessian is filled."""
    design = block.design
    # Bases that the user gave may all lie far from the data, so none of their values can be neglected.
    if block.compiled and all(feature.degree for feature in design.curves):
        from sureline.design import compiled

        return Quadratic(*compiled.quadratic(block, coef, hessian))
    if not design.curves:
        return _numpy_quadratic(block, coef, hessian)
    # Crossing a curve with the other terms writes them out, so those blocks go in chunks.
    chunks = block.chunks(design.slots[design.curves[-1].name].bases.start + 8, least_rows=4096)
    return reduce(operator.add, (_numpy_quadratic(chunk, coef, hessian) for chunk in chunks))


def _numpy_quadratic(block: Block, coef: Vector, hessian: bool) -> Quadratic:
    value, slope, curvature = loss(block, block.matvec(coef))
    weight = block.weight
    total, gradient = float(weight @ value), block.rmatvec(weight * slope)
    if hessian:
        return Quadratic(total, gradient, block.gram(weight * curvature), *block.extent)
    return Quadratic(total, gradient, np.empty((0, 0)), np.empty(0), np.empty(0))


def total_quadratic(rows: Rows[Block], coef: Vector, *, hessian: bool = True) -> Quadratic:
    total: Quadratic = rows.reduce(partial(block_quadratic, coef=coef, hessian=hessian), operator.add)
    if not np.isfinite(total.gradient.sum() + total.hessian.trace()):
        raise NotFiniteError
    return Quadratic(total.value, total.gradient, mirrored(total.hessian), total.low, total.high)


def mirrored(lower: Matrix) -> Matrix:
    """The symmetric matrix with this lower triangle."""
    index = np.arange(len(lower))
    return np.where(index[:, None] >= index, lower, lower.T)
