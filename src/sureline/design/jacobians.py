"""Products with J, a row's Jacobian of scores x flat coefficients, where a row has several scores.

Without parallel scores J is the Kronecker product of the identity and the row z. So the sum of J' W J is one matrix
product, of the rows' `Products` of slots with their entries of W, and J V J' is the transpose of that.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.model_rows import CELLS_PER_CHUNK
from sureline.design.parts import Products
from sureline.families.several import Pairs
from sureline.linalg.factor import Factor
from sureline.linalg.gram import Blocks, Gram
from sureline.linalg.sparse import dense

MOST_PRODUCTS = 32 * CELLS_PER_CHUNK  # that are held at once
MANY_SCORES, FEW_COLUMNS = 6, 32  # with either, the products repay their making
SQUARING_LIMIT = 1e8  # of variance inflation; up to here a covariance keeps eight of its root's digits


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
    if layout.parallel:
        return _parallel_gram(block, pairs, weight)
    has_kernels = block.compiled and layout.n_scores < MANY_SCORES
    if block.grouping or (_suits_products(block) and not has_kernels and len(block) * block.n_products < MOST_PRODUCTS):
        entries = np.empty((layout.n_scores * (layout.n_scores + 1) // 2, len(block)))
        for a, b, values in pairs:
            np.multiply(values, weight, out=entries[a * (a + 1) // 2 + b])
        return _scattered(block, (block.products.values @ entries.T)[:, _places(layout.n_scores)])
    gram = np.zeros((layout.size, layout.size))
    for a, b, values in pairs:
        gram[a * size : (a + 1) * size, b * size : (b + 1) * size] = _signed_gram(block, weight * values)
    return Gram(gram)


def _suits_products(block: Block) -> bool:
    design = block.design
    width = design.n_dense if block.has_sparse_products else design.n_slots
    return not design.n_unlisted and (width <= FEW_COLUMNS or block.layout.n_scores >= MANY_SCORES)


def _scattered(block: Block, sums: AnyArray) -> Gram:
    """From pairs of slots x scores x scores. Each level of the block's `grouping` gets a block of scores x scores."""
    m, (first, second, width) = block.layout.n_scores, _pair_places(block, block.products)
    if block.grouping is None:
        return Gram(_symmetric(sums, first, second, width))
    in_rest, slots = first < width, block.layout.places(np.array(block.design.slots[block.grouping])).reshape(m, -1).T
    crossed = np.zeros((len(slots), m, m, width + 1))
    crossed[first[~in_rest] - width, :, :, np.minimum(second[~in_rest], width)] = sums[~in_rest]
    rows = np.concatenate([crossed[..., :-1].reshape(len(slots), m, -1), crossed[..., -1]], axis=2)
    rest = _symmetric(sums[in_rest], first[in_rest], second[in_rest], width)
    return Gram(rest, (Blocks.of(slots, rows, m * width),), totals=range(0, m * width, width))


def _symmetric(sums: AnyArray, first: Indices, second: Indices, width: int) -> Matrix:
    matrix = np.zeros((sums.shape[1], width) * 2)
    matrix[:, first, :, second] = matrix[:, second, :, first] = sums
    return matrix.reshape(-1, sums.shape[1] * width)


def _gathered(block: Block, products: Products, covariance: Gram) -> AnyArray:
    """Pairs of slots x scores x scores: what multiplies each of the `products` in J covariance J'."""
    m, (first, second, width) = block.layout.n_scores, _pair_places(block, products)
    entries, in_rest = np.empty((len(first), m, m)), first < width
    entries[in_rest] = covariance.lower.reshape(m, width, m, width)[:, first[in_rest], :, second[in_rest]]
    for blocks in covariance.groupings:
        rows = np.concatenate([dense(blocks.crossed).reshape(-1, m, m, width), blocks.own[..., None]], axis=3)
        entries[~in_rest] = rows[first[~in_rest] - width, :, :, np.minimum(second[~in_rest], width)]
    return np.asarray((entries + entries.mT) * np.where(first == second, 0.5, 1)[:, None, None])


def _pair_places(block: Block, products: Products) -> tuple[Indices, Indices, int]:
    """Each pair's later and earlier slot, if the levels of the `grouping` went last; and how many slots precede them."""
    n_slots = block.design.n_slots
    if block.grouping is None:
        return products.first, products.second, n_slots
    levels = block.design.slots[block.grouping]
    places = np.r_[: levels.start, n_slots - len(levels) : n_slots, levels.start : n_slots - len(levels)]
    first, second = places[products.first], places[products.second]
    return np.maximum(first, second), np.minimum(first, second), n_slots - len(levels)


@cache
def _places(size: int) -> Indices:
    """Where each entry of a symmetric matrix is in its lower triangle, as `np.tril_indices` lists that."""
    row, column = np.sort(np.indices((size, size)), axis=0)[::-1]
    return np.asarray(row * (row + 1) // 2 + column)


def _parallel_gram(block: Block, pairs: Pairs, weight: Vector) -> Gram:
    layout, size = block.layout, block.design.n_slots
    row_sums, totals = np.zeros((layout.n_scores, len(block))), np.zeros((layout.n_scores,) * 2)
    for a, b, values in pairs:
        totals[a, b] = weight @ values
        for score in {a, b}:
            row_sums[score] += values
    row_sums *= weight
    gram = np.zeros((layout.size, layout.size))
    gram[:size, :size] = block.gram(np.maximum(row_sums.sum(axis=0), 0)).lower
    gram[size:] = np.hstack([-block.rmatvec(row_sums[1:].T).T, totals[1:, 1:]])
    return Gram(gram)


def _signed_gram(block: Block, weight: Vector) -> Matrix:
    """`Block.gram` takes the roots of its weights, so each sign goes by itself."""
    if not weight.min(initial=0) < 0:
        return block.gram(weight).rest
    below = _signed_gram(block, np.maximum(-weight, 0))
    return -below if weight.max() <= 0 else _signed_gram(block, np.maximum(weight, 0)) - below


def score_roots(block: Block, root: Matrix) -> Iterator[tuple[Block, AnyArray]]:
    """Chunks, each with J root as rows x scores x columns."""
    layout = block.layout
    by_slot = layout.matrix(root).reshape(layout.n_slots, -1)
    for chunk in block.chunks(by_slot.shape[1] // 4 + 1, least_rows=32):
        yield chunk, np.ascontiguousarray(chunk.matvec(by_slot)).reshape(len(chunk), layout.n_scores, root.shape[1])


def contrast_variances(block: Block, information: Factor, a: Indices, b: Indices) -> Matrix:
    """Contrasts x rows, for score a - score b. Score 0 stays at zero."""
    if block.layout.parallel:
        return _of_contrasts(_parallel_covariances(block, information.root), a, b)
    if information.inflation > SQUARING_LIMIT or not (block.grouping or _suits_products(block)):
        roots = score_roots(block, np.asarray(information.root))
        return _of_contrasts(np.concatenate([each @ each.mT for _, each in roots]), a, b)
    covariance, found = information.selected_inverse(), []
    for chunk in block.chunks(block.n_products * CELLS_PER_CHUNK // MOST_PRODUCTS + 1):
        found.append(_of_contrasts(_gathered(chunk, chunk.products, covariance), a, b) @ chunk.products.values)
    return np.hstack(found)


def _parallel_covariances(block: Block, root: Matrix) -> AnyArray:
    """Rows x scores x scores. Each score is the first, less a gap that all rows share."""
    first, gaps = np.split(root, [block.design.n_slots])
    gaps = np.vstack([np.zeros(root.shape[1]), gaps])
    halves = block.squared_lengths(first)[:, None] / 2 - block.matvec(first @ gaps.T)
    return np.asarray(halves[:, :, None] + halves[:, None] + gaps @ gaps.T)


def _of_contrasts(covariances: AnyArray, a: Indices, b: Indices) -> Matrix:
    padded = np.zeros((covariances.shape[1] + 1, covariances.shape[1] + 1, len(covariances)))
    padded[1:, 1:] = covariances.T
    return np.asarray(padded[a, a] + padded[b, b] - 2 * padded[a, b])
