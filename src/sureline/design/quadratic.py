"""The one hot pass: a loss and its two derivatives, summed over rows.

Where a row has several scores, J is its Jacobian of scores x flat coefficients.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, partial, reduce
from itertools import combinations_with_replacement

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import MANY_LEVELS, Block
from sureline.families import FAMILIES
from sureline.families.several import Pairs, pair_matrices
from sureline.linalg.gram import Blocks, Gram, sum_by_group
from sureline.linalg.sparse import stacked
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
    total: Quadratic = rows.reduce(share, operator.add)
    if not np.isfinite(total.gradient.sum() + total.hessian.diagonal().sum()):
        raise NotFiniteError
    return total


def block_quadratic(
    block: Block, *, coef: Vector, hessian: bool, starting: bool = False, expected: bool = False
) -> Quadratic:
    """One block's share."""
    design, is_several = block.design, block.family.several_scores and not starting
    if block.is_bulky or (is_several and not design.curved):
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


def flat_rmatvec(block: Block, by_score: Matrix) -> Vector:
    """The sum of J' g, where `by_score` has each row's g."""
    return block.layout.flat(block.rmatvec(by_score))


def flat_rows(block: Block, by_score: Matrix, free: Indices) -> Matrix:
    """Each row's g' J, written out for the `free` coefficients. For chunks only."""
    slots = block.dense(np.arange(block.design.n_slots)).T
    return np.asarray(block.layout.flat(slots[:, None] * by_score.T)[free].T)


def flat_gram(block: Block, pairs: Pairs, weight: Vector) -> Gram:
    """The sum of weight J' W J, for each row's positive semidefinite W."""
    layout, size = block.layout, block.design.n_slots
    if block.grouping is not None:
        return _blocked_gram(block, pair_matrices(pairs, weight, layout.n_scores))
    gram = np.zeros((layout.size, layout.size))
    if not layout.parallel and block.products is not None:
        first, second, values = map(np.array, zip(*pairs, strict=True))
        sums = (values * weight) @ block.products.T
        gram.reshape(layout.n_scores, size, layout.n_scores, size)[first, :, second] = sums[:, _places(size)]
        return Gram(gram)
    if not layout.parallel:
        for a, b, values in pairs:
            gram[a * size : (a + 1) * size, b * size : (b + 1) * size] = _signed_gram(block, weight * values)
        return Gram(gram)
    row_sums, totals = np.zeros((layout.n_scores, len(block))), np.zeros((layout.n_scores,) * 2)
    for a, b, values in pairs:
        totals[a, b] = weight @ values
        for score in {a, b}:
            row_sums[score] += values
    row_sums *= weight
    gram[:size, :size] = block.gram(np.maximum(row_sums.sum(axis=0), 0)).lower
    gram[size:] = np.hstack([-block.rmatvec(row_sums[1:].T).T, totals[1:, 1:]])
    return Gram(gram)


def _blocked_gram(block: Block, weights: AnyArray) -> Gram:
    """With a block of scores x scores for each level of the block's `grouping`."""
    term, jacobians, n_scores = block.grouping, block.blocked_jacobians, block.layout.n_scores
    assert term is not None
    weighted, width = weights @ jacobians, jacobians.shape[2] - n_scores
    slots = block.layout.places(np.array(block.design.slots[term])).reshape(n_scores, -1).T
    blocks = Blocks.of(slots, sum_by_group(block.cells(term), weighted, term.size), width)
    rest = stacked(jacobians)[:, :width].T @ stacked(weighted)[:, :width]
    return Gram(rest, (blocks,), totals=range(0, width, width // n_scores))


def score_roots(block: Block, root: Matrix) -> Iterator[tuple[Block, AnyArray]]:
    """Chunks, each with J root as rows x scores x columns. Forming the covariance first would square its condition."""
    layout = block.layout
    by_slot = layout.matrix(root).reshape(layout.n_slots, -1)
    for chunk in block.chunks(by_slot.shape[1] // 4 + 1, least_rows=32):
        yield chunk, np.ascontiguousarray(chunk.matvec(by_slot)).reshape(len(chunk), layout.n_scores, root.shape[1])


def contrast_variances(block: Block, root: Matrix, a: Indices, b: Indices, is_steady: bool) -> Matrix:
    """Contrasts x rows, for score a - score b. Score 0 stays at zero. A `root` that `is_steady` may be squared."""
    design, column = block.design, block.layout.column
    if is_steady and not design.curved and MANY_LEVELS < design.n_slots - design.n_dense < len(block):
        covariance, found = root @ root.T, np.zeros((block.layout.n_scores,) * 2 + (len(block),))
        for j, k in combinations_with_replacement(range(len(found)), 2):
            between = column(column(covariance, j).T, k)
            found[j, k] = found[k, j] = block.quadratic_forms((between + between.T) / 2)
        return of_contrasts(found.T, a, b)
    if not is_steady or block.products is None:
        return of_contrasts(np.concatenate([each @ each.mT for _, each in score_roots(block, root)]), a, b)
    by_score = np.concatenate([np.zeros((1, *(roots := block.layout.matrix(root).swapaxes(0, 1)).shape[1:])), roots])
    contrasts, size = by_score[a] - by_score[b], block.design.n_slots
    forms = (contrasts @ contrasts.mT * (2 - np.eye(size)))[:, np.tri(size, dtype=bool)]
    return np.asarray(np.maximum(forms @ block.products, 0))


def of_contrasts(covariances: AnyArray, a: Indices, b: Indices) -> Matrix:
    """The same, from each row's covariance of scores x scores."""
    padded = np.zeros((covariances.shape[1] + 1, covariances.shape[1] + 1, len(covariances)))
    padded[1:, 1:] = covariances.T
    return np.asarray(np.maximum(padded[a, a] + padded[b, b] - 2 * padded[a, b], 0))


@cache
def _places(size: int) -> Indices:
    """Slots x slots: where each pair is among `Block.products`."""
    row, column = np.sort(np.indices((size, size)), axis=0)[::-1]
    return np.asarray(row * (row + 1) // 2 + column)


def _signed_gram(block: Block, weight: Vector) -> Matrix:
    """`Block.gram` takes the roots of its weights, so each sign goes by itself."""
    if not weight.min(initial=0) < 0:
        return block.gram(weight).rest
    below = _signed_gram(block, np.maximum(-weight, 0))
    return -below if weight.max() <= 0 else _signed_gram(block, np.maximum(weight, 0)) - below
