"""Covariances that do not rest on the family's variance.

Each is T M T', where T T' is the inverse of the information. The *meat* M would be the identity if the model held.
"""

import operator
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from sureline.arrays import Matrix, Vector
from sureline.design.bins import BinnedPart
from sureline.design.block import Block
from sureline.design.parts import CodedPart, DensePart
from sureline.design.quadratic import total_quadratic
from sureline.design.several import flat_gram
from sureline.inference.clusters import ClusterSums, Grouping, Sums
from sureline.inference.level_sandwich import with_own
from sureline.linalg.factor import eliminate
from sureline.linalg.gram import Gram
from sureline.linalg.root import BlockedRoot
from sureline.solvers.factor import Weigh, row_triangle
from sureline.solvers.likelihood import curvatures
from sureline.solvers.solution import Solution
from sureline.table.rows import Rows

QR_FROM_INFLATION = 1e7  # where a Gram matrix would leave under nine digits


def robust_meat(rows: Rows[Block], fit: Solution, weights_count: bool, one_score: bool, dispersion: float) -> Matrix:
    """HC3: each row's score is divided by 1 - leverage. A row that counts as several has the leverage of one."""
    factor = fit.factor
    squares = partial(_squared_scores, fit.coef, factor.root, weights_count, dispersion)
    if one_score and factor.inflation > QR_FROM_INFLATION:
        half = row_triangle(rows, factor.free, squares) @ factor.inverse
        return np.asarray(half.T @ half)
    gram: Any = partial(_gram, squares) if one_score else partial(_plain_gram, fit.coef, weights_count)
    return np.asarray(factor.root.T @ rows.reduce(gram, operator.add) @ factor.root)


def robust_level_root(rows: Rows[Block], fit: Solution, weights_count: bool, dispersion: float) -> BlockedRoot:
    """The same covariance, where levels were eliminated."""
    factor = fit.factor
    squares = partial(_squared_scores, fit.coef, factor.root, weights_count, dispersion)
    meat, complement = eliminate(rows.reduce(partial(_gram, squares), operator.add), factor.free)
    root, model, own = factor.rest.root, factor.pivots[0], meat.pivots[0]
    if factor.inflation > QR_FROM_INFLATION:
        half = row_triangle(rows, factor.rest.free, squares, meat) @ factor.rest.inverse
        values, vectors = np.linalg.eigh(half.T @ half)
    else:
        values, vectors = np.linalg.eigh(root.T @ complement @ root)
    with_levels = ((own.means - model.means) * own.triangles)[model.levels, 0] @ root
    shared = np.hstack([vectors * np.sqrt(np.maximum(values, 0)), with_levels.T])
    return with_own(factor, (own.triangles * model.inverses**2)[model.levels, 0, 0], shared)[factor.free]


def cluster_sums(rows: Rows[Block], fit: Solution, spellings: str) -> Sums:
    pieces: ClusterSums = rows.reduce(partial(_cluster_scores, coef=fit.coef, spellings=spellings), operator.add)
    return pieces.total()


def cluster_meat(rows: Rows[Block], fit: Solution, spellings: str) -> tuple[Matrix, int]:
    """From the scores summed by cluster, with no correction. Also gives the number of clusters."""
    sums = cluster_sums(rows, fit, spellings)
    return sums.gram(fit.factor.root), len(sums.keys)


def penalty_meat(rows: Rows[Block], fit: Solution) -> Matrix:
    """A penalty's share of the information. Adding it allows for the bias, as the model's own covariance does."""
    root = fit.factor.root
    return np.asarray(np.eye(root.shape[1]) - root.T @ total_quadratic(rows, fit.coef, expected=True).hessian @ root)


def sandwich_root(fit: Solution, meat: Matrix, at_least_model: bool = False) -> Matrix:
    values, vectors = np.linalg.eigh(meat)
    if at_least_model:
        values = np.maximum(values, 1)
    # With fewer clusters than coefficients it is singular, and tests must be able to see that.
    return np.asarray(fit.factor.inverse @ (vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0))))


def _squared_scores(coef: Vector, root: Matrix, weights_count: bool, dispersion: float, block: Block) -> Vector:
    """A row that is fitted exactly, as a level's only one is, cannot show its own variance. It gets the model's."""
    copies = block.copies if weights_count else 1.0
    information = curvatures(block, coef=coef)
    free = 1 - information * block.squared_lengths(root) / copies
    score = block.weight * block.derivatives(coef)[1]
    return np.where(free > 1e-10, (score / free) ** 2 / copies, dispersion * information)


def _gram(weigh: Weigh, block: Block) -> Gram:
    gram: Gram = block.gram(weigh(block))
    return gram


def _plain_gram(coef: Vector, weights_count: bool, block: Block) -> Gram:
    """With several scores, a row has no one leverage."""
    slopes = block.several.slopes(block.scores(coef), block.y)[1].T
    pairs = ((a, b, slopes[a] * slopes[b]) for a in range(len(slopes)) for b in range(a + 1))
    return flat_gram(block, pairs, block.weight**2 / (block.copies if weights_count else 1.0))


def _cluster_scores(block: Block, coef: Vector, spellings: str) -> ClusterSums:
    chunks = block.chunks(block.design.n_slots, least_rows=4096) if block.design.curved else [block]
    return reduce(operator.add, (ClusterSums((_summed(chunk, coef, spellings),)) for chunk in chunks))


def _summed(block: Block, coef: Vector, spellings: str) -> Sums:
    grouping, layout = Grouping.of(block.batch.roles["cluster"], spellings), block.layout
    if block.family.several_scores:
        slopes = block.several.slopes(block.scores(coef), block.y)[1].T * block.weight
    else:
        slopes = (block.derivatives(coef)[1] * block.weight)[None]
    n_clusters, places = len(grouping.keys), np.arange(layout.size)
    dense, coded, dense_places, coded_places = [], [sparse.csr_array((n_clusters, 0))], [], []
    for k, slope in enumerate(slopes.sum(axis=0, keepdims=True) if layout.parallel else slopes):
        for part in block.parts:
            own = places[k * layout.n_slots :][part.slots]
            if isinstance(part, CodedPart):
                cells = part.times(slope), (grouping.codes, part.codes)
                coded.append(sparse.csr_array(cells, shape=(n_clusters, part.size)))
                coded_places.append(own)
            else:
                assert isinstance(part, DensePart | BinnedPart)  # a sparse matrix has no column to cluster by
                dense.append(grouping.adder(slope) @ part.values.T)
                dense_places.append(own)
    if layout.parallel:
        dense.append(grouping.adder(np.full(len(block), -1.0)) @ slopes[1:].T)
        dense_places.append(places[layout.n_slots :])
    return Sums(
        grouping.keys, np.hstack(dense), sparse.hstack(coded, "csr"), np.concatenate(dense_places + coded_places)
    )
