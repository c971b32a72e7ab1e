"""The one hot pass: a loss and its two derivatives, summed over rows."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.jacobians import flat_gram, flat_rmatvec
from sureline.families import FAMILIES
from sureline.linalg.gram import Gram
from sureline.table.rows import Rows


class NotFiniteError(ArithmeticError):
    """A pass met a missing or infinite number, or one whose square overflows."""


@dataclass(frozen=True)
class Quadratic:
    value: float
    gradient: Vector
    # These are empty unless the Hessian was asked for. `Block.moments` come almost free with it.
    hessian: Gram
    moments: Matrix
    pearson: float = np.nan  # chi-squared, which a compiled pass gives with the expected Hessian

    def __add__(self, other: "Quadratic") -> "Quadratic":
        moments, pearson = merge_moments(self.moments, other.moments), self.pearson + other.pearson
        return Quadratic(
            self.value + other.value, self.gradient + other.gradient, self.hessian + other.hessian, moments, pearson
        )


def merge_moments(a: Matrix, b: Matrix) -> Matrix:
    return np.array([np.minimum(a[0], b[0]), np.maximum(a[1], b[1]), *(a[2:] + b[2:])])


def total_quadratic(rows: Rows[Block], coef: Vector, *, hessian: bool = True, expected: bool = False) -> Quadratic:
    """With `expected`, the Hessian is the expected information."""
    return _total(rows, partial(block_quadratic, coef=coef, hessian=hessian, expected=expected))


def starting_quadratic(rows: Rows[Block], n_slots: int) -> Quadratic:
    """At zero, of least squares on the family's starting scores. Its Hessian is the Gram matrix Z'WZ."""
    return _total(rows, partial(block_quadratic, coef=np.zeros(n_slots), hessian=True, starting=True))


def _total(rows: Rows[Block], share: Callable[[Block], Quadratic]) -> Quadratic:
    total: Quadratic = rows.sum(share)
    if not np.isfinite(total.gradient.sum() + total.hessian.diagonal().sum()):
        raise NotFiniteError
    return total


def block_quadratic(
    block: Block, *, coef: Vector, hessian: bool, starting: bool = False, expected: bool = False
) -> Quadratic:
    """One block's share."""
    design, is_several = block.design, block.family.several_scores and not starting
    if block.is_bulky or (is_several and not (design.curved or block.grouping)):
        width = design.n_narrow if design.curved else (design.n_dense + 3 * block.layout.n_scores) // 2
        chunks = list(block.chunks(width, least_rows=max(4096, 8 * len(coef))))
        if len(chunks) > 1:
            share = partial(block_quadratic, coef=coef, hessian=hessian, starting=starting, expected=expected)
            return reduce(operator.add, (share(chunks.pop()) for _ in range(len(chunks))))
    if is_several:
        return _several_quadratic(block, coef, hessian, expected)
    family, y = (FAMILIES["linear"], block.family.start(block.y)) if starting else (block.family, block.y)
    derivatives = family.derivatives_for(expected=expected)
    if block.uses_kernels:
        columns = y, block.weight if block.is_weighted else None, block.offset
        sums = block.kernels().quadratic(derivatives, block.outcome.shape, columns, coef, hessian)
        has_pearson = hessian and family is block.family and derivatives is family.derivatives
        return Quadratic(*sums[:4], sums[4] if has_pearson else np.nan)
    score = block.matvec(coef) if block.offset is None else block.matvec(coef) + block.offset
    loss, slope, curvature = derivatives(score, y, block.outcome.shape)
    weight = block.weight
    value, gradient = float(weight @ loss), block.rmatvec(weight * slope)
    if hessian:
        return Quadratic(value, gradient, block.gram(weight * curvature), block.moments)
    return Quadratic(value, gradient, Gram(np.empty((0, 0))), np.empty((4, 0)))


def _several_quadratic(block: Block, coef: Vector, hessian: bool, expected: bool) -> Quadratic:
    family, scores, weight = block.several, block.scores(coef), block.weight
    loss, slopes = family.slopes(scores, block.y)
    value, gradient = (
        float(weight @ loss),
        flat_rmatvec(block, slopes * weight[:, None] if block.is_weighted else slopes),
    )
    if not hessian:
        return Quadratic(value, gradient, Gram(np.empty((0, 0))), np.empty((4, 0)))
    pairs = family.information(scores) if expected else family.curvatures(scores, block.y)
    return Quadratic(value, gradient, flat_gram(block, pairs, weight), block.moments)
