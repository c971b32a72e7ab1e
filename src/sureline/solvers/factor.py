"""Factoring Z'WZ: by Cholesky where that is accurate, and by QR of the rows where it is not."""

from collections.abc import Callable
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.several import flat_rows
from sureline.linalg.factor import Factor, cholesky, eliminate, free_in_rest, merge_triangles
from sureline.linalg.gram import Gram, stacked
from sureline.policy import POLICY
from sureline.solvers.earlier import Continued
from sureline.solvers.penalty import NO_PENALTY, Precision
from sureline.table.rows import Rows

Weigh = Callable[[Block], AnyArray]  # each row's weight; with several scores, a matrix of scores x scores

# Where QR of the rows would take minutes, Cholesky's seven digits at this inflation are accepted.
COSTLY_INFLATION_LIMIT = 1e9


def factorise(
    rows: Rows[Block], gram: Gram, free: Indices, weigh: Weigh, *, limit: float, penalty: Precision = NO_PENALTY
) -> Factor:
    """Factor `gram` + `penalty`. Past `limit` of inflation, go back to the rows that gave it."""
    total = penalty.added_to(gram)
    factor = cholesky(total, free)
    if factor is not None and factor.inflation <= max(limit, _costly_limit(factor)):
        return factor
    levels, places = eliminate(total, free)[0], free_in_rest(gram, free)
    triangle = row_triangle(rows, places, weigh, levels)
    if penalty.penalties:
        triangle = merge_triangles(triangle, penalty.root(places, len(gram)))
    return levels.with_rest(triangle)


def _costly_limit(factor: Factor) -> float:
    return COSTLY_INFLATION_LIMIT if len(factor.triangle) > POLICY.costly_qr_terms else 0.0


def row_weights(block: Block) -> Vector:
    return block.weight


def row_triangle(rows: Rows[Block], slots: Indices, weigh: Weigh, levels: Factor | None = None) -> Matrix:
    """The R of the QR decomposition of sqrt(W) Z. With few rows it is wider than tall.

    If `levels` were eliminated, `slots` are places in the rest, and each row is taken about its level's means.
    """
    means = levels.pivots[0].means[..., slots] if levels and levels.pivots else None
    triangle = rows.reduce(partial(_block_triangle, slots=slots, weigh=weigh, means=means), merge_triangles)
    return merge_triangles(triangle, rows.earlier.stand_ins(slots, means)) if isinstance(rows, Continued) else triangle


def _block_triangle(block: Block, slots: Indices, weigh: Weigh, means: AnyArray | None) -> Matrix:
    weight = weigh(block)
    if weight.ndim == 3:
        return _several_triangle(block, slots, weight, means)
    if not weight.all():
        block, weight = block.take(weight > 0), weight[weight > 0]
    triangle, done = np.empty((0, len(slots))), 0
    for chunk in block.chunks(4 * block.design.n_narrow, least_rows=4 * len(slots) + 1):
        root = np.sqrt(weight[done : done + len(chunk), None])
        values = chunk.dense(slots) if means is None else chunk.dense(slots) - means[chunk.coded[-1].codes, 0]
        triangle = merge_triangles(triangle, values * root)
        done += len(chunk)
    return triangle


def _several_triangle(block: Block, free: Indices, weight: AnyArray, means: AnyArray | None) -> Matrix:
    """Each row gives one for each eigenvector of its weight."""
    values, vectors = np.linalg.eigh(weight)
    roots = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).mT
    triangle, done = np.empty((0, len(free))), 0
    if means is not None and block.grouping is not None:
        centred = block.blocked_jacobians[..., free] - means[block.cells(block.grouping)]
        return merge_triangles(triangle, stacked(roots @ centred))
    for chunk in block.chunks(4 * block.design.n_slots * block.layout.n_scores, least_rows=4 * len(free)):
        for each in roots[done : done + len(chunk)].swapaxes(0, 1):
            triangle = merge_triangles(triangle, flat_rows(chunk, each, free))
        done += len(chunk)
    return triangle
