"""Products with J, a row's Jacobian of scores x flat coefficients, where a row has several scores.

Without parallel scores J is the Kronecker product of the identity and the row z. So the sum of J' W J is one matrix
product, of the rows' `Products` of slots with their entries of W, and J V J' is the transpose of that.
"""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block, BlockedLevels
from sureline.design.model_rows import CELLS_PER_CHUNK
from sureline.families.several import Pairs
from sureline.linalg.factor import Factor, Pivots
from sureline.linalg.gram import Blocks, Gram
from sureline.linalg.root import Root, square_root
from sureline.linalg.sparse import Sum, dense, stacked

MOST_PRODUCTS = 32 * CELLS_PER_CHUNK  # that are held at once
MANY_SCORES, FEW_COLUMNS = 6, 32  # with either, the products repay their making
FEWEST_COEFFICIENTS = 200  # for blocks of classes x classes
SQUARING_LIMIT = 1e8  # of variance inflation; up to here a covariance keeps eight of its root's digits


def grouping_for(block: Block, slots: Indices) -> BlockedLevels | None:
    """For many classes: the largest category, if eliminating it pays with all the rows and these free slots."""
    design, copies = block.design, block.layout.copies
    term = max((term for term in design.coded if not term.numbers), key=lambda term: term.size, default=None)
    if copies == 1 or term is None or len(slots) * copies < FEWEST_COEFFICIENTS or design.curved:
        return None
    unused = np.setdiff1d(np.arange(1, design.n_slots), np.r_[slots, design.span(term)])
    pays = 4 * term.size > len(slots) and len(block) * block.n_products < 2 * MOST_PRODUCTS
    return BlockedLevels(term, unused) if pays else None


def flat_rmatvec(block: Block, by_score: Matrix) -> Vector:
    """The sum of J' g, where `by_score` has each row's g."""
    return block.layout.flat(block.rmatvec(by_score))


def flat_rows(block: Block, by_score: Matrix, free: Indices) -> Matrix:
    """Each row's g' J, written out for the `free` coefficients. For chunks only."""
    slots = block.dense(np.arange(block.design.n_slots)).T
    return np.asarray(block.layout.flat(slots[:, None] * by_score.T)[free].T)


def centred_jacobians(block: Block, pivots: Pivots) -> AnyArray:
    """Rows x scores x the rest: each J, about the means of its level of the block's `grouping`."""
    assert block.grouping is not None
    values = block.dense(np.delete(np.arange(block.design.n_slots), _slots_in_blocks(block)))
    means = pivots.means_at(block.cells(block.grouping.term))
    return np.asarray(np.kron(np.eye(block.layout.n_scores)[None], values[:, None]) - means)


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
    m, (first, second, width) = block.layout.n_scores, _pair_places(block)
    if block.grouping is None:
        return Gram(_symmetric(sums, first, second, width))
    in_rest, slots = first < width, block.layout.places(_slots_in_blocks(block)).reshape(m, -1).T
    crossed, own, is_crossed = (
        np.zeros((len(slots), m, m, width)),
        np.zeros((len(slots), m, m)),
        ~in_rest & (second < width),
    )
    crossed[first[is_crossed] - width, :, :, second[is_crossed]] = sums[is_crossed]
    own[first[second >= width] - width] = sums[second >= width]
    blocks = Blocks(slots, Sum.of(crossed.reshape(slots.size, -1)), Sum.of(stacked(own)))
    rest = _symmetric(sums[in_rest], first[in_rest], second[in_rest], width)
    return Gram(rest, (blocks,), totals=range(0, m * width, width))


def _symmetric(sums: AnyArray, first: Indices, second: Indices, width: int) -> Matrix:
    matrix = np.zeros((sums.shape[1], width) * 2)
    matrix[:, first, :, second] = matrix[:, second, :, first] = sums
    return matrix.reshape(-1, sums.shape[1] * width)


def _gathered(block: Block, covariance: Gram) -> AnyArray:
    """Pairs of slots x scores x scores: what multiplies each of the block's products in J covariance J'."""
    m, (first, second, width) = block.layout.n_scores, _pair_places(block)
    entries, in_rest = np.empty((len(first), m, m)), first < width
    entries[in_rest] = covariance.lower.reshape(m, width, m, width)[:, first[in_rest], :, second[in_rest]]
    for blocks in covariance.groupings:
        crossed, is_crossed = dense(blocks.crossed).reshape(-1, m, m, width), ~in_rest & (second < width)
        entries[is_crossed] = crossed[first[is_crossed] - width, :, :, second[is_crossed]]
        entries[second >= width] = blocks.own[first[second >= width] - width]
    return np.asarray((entries + entries.mT) * np.where(first == second, 0.5, 1)[:, None, None])


def _pair_places(block: Block) -> tuple[Indices, Indices, int]:
    """Each pair's later and earlier slot, if the levels of the `grouping` went last; and where they would start."""
    n_slots, products = block.design.n_slots, block.products
    if block.grouping is None:
        return products.first, products.second, n_slots
    levels = _slots_in_blocks(block)
    places = np.argsort(np.r_[np.delete(np.arange(n_slots), levels), levels])
    first, second = places[products.first], places[products.second]
    return np.maximum(first, second), np.minimum(first, second), n_slots - len(levels)


def _slots_in_blocks(block: Block) -> Indices:
    assert block.grouping is not None
    return np.asarray(np.r_[block.design.span(block.grouping.term), block.grouping.unused])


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


def score_roots(block: Block, root: Root) -> Iterator[tuple[Block, AnyArray]]:
    """Chunks, each with J root as rows x scores x columns."""
    layout = block.layout
    by_slot = layout.matrix(np.asarray(root)).reshape(layout.n_slots, -1)
    for chunk in block.chunks(by_slot.shape[1] // 4 + 1, least_rows=32):
        yield chunk, np.ascontiguousarray(chunk.matvec(by_slot)).reshape(len(chunk), layout.n_scores, root.shape[1])


def score_covariances(block: Block, root: Matrix) -> Iterator[AnyArray]:
    """J root root' J' as rows x scores x scores, a few rows at a time."""
    m, repays = block.layout.n_scores, len(block) > block.design.n_slots and _suits_products(block)
    if block.layout.parallel or not (repays and _can_be_squared(block, root)):
        yield from (each @ each.mT for _, each in score_roots(block, root))
        return
    covariance, step = Gram(root @ root.T), max(CELLS_PER_CHUNK // m**2, 64)
    for chunk in _chunks_with_products(block):
        forms, by_row = _gathered(chunk, covariance).reshape(-1, m * m), chunk.products.values.T
        yield from ((by_row[k : k + step] @ forms).reshape(-1, m, m) for k in range(0, len(chunk), step))


def _can_be_squared(block: Block, root: Matrix) -> bool:
    """Whether no row's variance is a small difference of large terms, as it is among nearly collinear ones."""
    own = block.layout.column(root, 0)
    terms = block.squared_lengths(np.diag(np.linalg.norm(own, axis=1)))
    return not (terms > SQUARING_LIMIT / 100 * block.squared_lengths(square_root(own))).any()


def _chunks_with_products(block: Block) -> Iterator[Block]:
    return block.chunks(block.n_products * CELLS_PER_CHUNK // MOST_PRODUCTS + 1)


def contrast_variances(block: Block, information: Factor, a: Indices, b: Indices) -> Matrix:
    """Contrasts x rows, for score a - score b. Score 0 stays at zero."""
    if block.layout.parallel:
        return _of_contrasts(_parallel_covariances(block, information.root), a, b)
    if block.grouping and information.inflation > SQUARING_LIMIT:
        (pivots,) = information.pivots
        of_rest = stacked(centred_jacobians(block, pivots)) @ information.rest.root
        own = pivots.inverses[block.cells(block.grouping.term)]
        whitened = np.concatenate([of_rest.reshape(*own.shape[:2], -1), own], axis=2)
        return _of_contrasts(whitened @ whitened.mT, a, b)
    if information.inflation > SQUARING_LIMIT or not (block.grouping or _suits_products(block)):
        roots = score_roots(block, information.root)
        return _of_contrasts(np.concatenate([each @ each.mT for _, each in roots]), a, b)
    covariance, chunks = information.selected_inverse(), _chunks_with_products(block)
    return np.hstack([_of_contrasts(_gathered(each, covariance), a, b) @ each.products.values for each in chunks])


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
