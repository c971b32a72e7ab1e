"""Factoring Z'WZ, and finding its rank: by Cholesky where that is accurate, and by QR of the rows where it is not.

Of terms that repeat one another, the first is kept.
"""

from collections.abc import Callable
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.jacobians import centred_jacobians, flat_rows
from sureline.design.units import uncentred_norms
from sureline.linalg.factor import Factor, Pivots, cholesky, eliminate, free_in_rest, merge_triangles
from sureline.linalg.gram import Gram
from sureline.linalg.rank import Rank, Rounding, connected_columns, drop_dependent, dropping_the_last, lost_pivots
from sureline.linalg.root import placed
from sureline.linalg.sparse import stacked
from sureline.policy import POLICY
from sureline.solvers.memory import Continued
from sureline.solvers.penalty import NO_PENALTY, Precision
from sureline.table.rows import Rows

Weigh = Callable[[Block], AnyArray]  # each row's weight; with several scores, a matrix of scores x scores

INFLATION_LIMIT = 1e5  # up to here, Cholesky gives standard errors to ten digits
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
    pivots = levels.pivots[0] if levels and levels.pivots else None
    triangle = rows.reduce(partial(_block_triangle, slots=slots, weigh=weigh, pivots=pivots), merge_triangles)
    return merge_triangles(triangle, rows.earlier.stand_ins(slots, pivots)) if isinstance(rows, Continued) else triangle


def _block_triangle(block: Block, slots: Indices, weigh: Weigh, pivots: Pivots | None) -> Matrix:
    weight = weigh(block)
    if weight.ndim == 3:
        return _several_triangle(block, slots, weight, pivots)
    if not weight.all():
        block, weight = block.take(weight > 0), weight[weight > 0]
    triangle, done = np.empty((0, len(slots))), 0
    for chunk in block.chunks(4 * block.design.n_narrow, least_rows=4 * len(slots) + 1):
        root = np.sqrt(weight[done : done + len(chunk), None])
        values = chunk.dense(slots) - (0 if pivots is None else pivots.means_at(chunk.coded[-1].codes)[:, 0, slots])
        triangle = merge_triangles(triangle, values * root)
        done += len(chunk)
    return triangle


def _several_triangle(block: Block, free: Indices, weight: AnyArray, pivots: Pivots | None) -> Matrix:
    """Each row gives one for each eigenvector of its weight."""
    values, vectors = np.linalg.eigh(weight)
    roots = (vectors * np.sqrt(np.maximum(values, 0))[:, None]).mT
    triangle, done = np.empty((0, len(free))), 0
    if pivots is not None:
        return merge_triangles(triangle, stacked(roots @ centred_jacobians(block, pivots)[..., free]))
    for chunk in block.chunks(4 * block.design.n_slots * block.layout.n_scores, least_rows=4 * len(free)):
        for each in roots[done : done + len(chunk)].swapaxes(0, 1):
            triangle = merge_triangles(triangle, flat_rows(chunk, each, free))
        done += len(chunk)
    return triangle


def find_rank(rows: Rows[Block], design: Design, gram: Gram, terms: Indices, n_rows: int) -> Rank:
    """`gram` is Z'WZ. Only an ill-conditioned one costs a further pass."""
    if design.absorbed:
        terms = np.concatenate([_absorbed_slots(design, gram), terms])
    is_costly = n_rows * len(places := free_in_rest(gram, terms)) ** 2 >= POLICY.costly_qr_work
    factor = well_conditioned(design, gram, terms, COSTLY_INFLATION_LIMIT if is_costly else INFLATION_LIMIT)
    if factor is not None:
        return Rank(factor, {})
    rounding, (levels, complement) = _rounding(design, gram, n_rows), eliminate(gram, terms)
    rank = None
    if (is_costly or design.absorbed_terms[1:]) and not isinstance(rows, Continued):
        suspects = places[lost_pivots(complement[np.ix_(places, places)], gram.diagonal()[places])]
        rank = _confirmed(rows, design, gram, terms, suspects, rounding)
    rank = rank or drop_dependent(levels, row_triangle(rows, places, row_weights, levels), rounding)
    if design.absorbed:  # among three columns or more, levels can repeat one another in further ways
        return Rank(rank.factor, {slot: each for slot, each in rank.dependencies.items() if slot in design.names})
    if not (rank.dependencies and design.eliminated):
        return rank
    # The levels went first, but what is dropped should follow the user's order.
    dependencies = dropping_the_last(np.array(list(rank.dependencies.values())), terms, np.sqrt(gram.diagonal()))
    free = terms[~np.isin(terms, list(dependencies))]
    return Rank(factorise(rows, gram, free, row_weights, limit=INFLATION_LIMIT), dependencies)


def _absorbed_slots(design: Design, gram: Gram) -> Indices:
    """Levels with rows. Each column but the largest gives up one in every connected set (Abowd et al. 2002)."""
    is_free = design.is_absorbed & (gram.diagonal() > 0)
    for term in design.absorbed_terms:
        if not term.eliminated:
            sets = connected_columns(gram.groupings[0].crossed[:, design.span(term)])
            is_free[design.span(term)][np.unique(sets, return_index=True)[1]] = False
    return np.flatnonzero(is_free)


def well_conditioned(design: Design, gram: Gram, terms: Indices, limit: float = INFLATION_LIMIT) -> Factor | None:
    """Cholesky's factor, if it is accurate and leaves no doubt that every term is needed."""
    factor = cholesky(gram, terms)
    if factor is None or factor.inflation > limit:
        return None
    # No combination of the terms that has unit length holds more of term j than the root of its variance.
    noise = _rounding(design, gram).of_data[factor.rest.free] @ np.sqrt(factor.rough_variances)
    return factor if noise < 1 else None


def _rounding(design: Design, gram: Gram, n_rows: int = 0) -> Rounding:
    norms = np.sqrt(gram.diagonal())
    return Rounding.of(norms, uncentred_norms(design, norms), n_rows)


def _confirmed(
    rows: Rows[Block], design: Design, gram: Gram, terms: Indices, suspects: Indices, rounding: Rounding
) -> Rank | None:
    """Confirm on the rows that the `suspects` are the redundant terms, at far less cost than QR."""
    factor = well_conditioned(design, gram, terms[~np.isin(terms, suspects)], COSTLY_INFLATION_LIMIT)
    if factor is None:
        return None
    combinations = placed(np.eye(len(suspects)), suspects, len(gram))
    combinations -= factor.solve(gram @ combinations)
    products = rows.sum(partial(_products, combinations=combinations))
    # The Gram matrix's own rounding leaves a little that the kept terms can still explain.
    explained = factor.whiten(products[1:])
    remainders = np.sqrt(np.maximum(products[0] - np.square(explained).sum(axis=0), 0))
    combinations -= factor.unwhiten(explained)
    dependencies = dict(zip(suspects.tolist(), combinations.T, strict=True))
    confirmed = all(map(rounding.explains, remainders, dependencies, dependencies.values()))
    return Rank(factor, dependencies) if confirmed else None


def _products(block: Block, combinations: Matrix) -> Matrix:
    """For each combination v = Z c: v'Wv, and below it Z'Wv."""
    products = np.empty((1 + len(combinations), combinations.shape[1]))
    for k, combination in enumerate(combinations.T):
        values = block.matvec(combination)
        products[0, k], products[1:, k] = block.weight @ values**2, block.rmatvec(block.weight * values)
    return products
