"""Sums over rows that have several scores each. J is a row's matrix of scores x flat coefficients."""

from collections.abc import Iterator
from functools import cache
from itertools import combinations_with_replacement

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import MANY_LEVELS, Block
from sureline.families.several import Pairs, pair_matrices
from sureline.linalg.gram import Blocks, Gram, stacked, sum_by_group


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
    blocks = Blocks(slots, sum_by_group(block.cells(term), weighted, term.size))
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
