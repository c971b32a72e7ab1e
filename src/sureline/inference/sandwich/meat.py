"""The meat of a robust or clustered sandwich.

A sandwich is T M T', where T T' is the inverse of the information. The *meat* M would be the identity if the model
held. Where levels were eliminated, T's columns for the other terms are its `loadings`; otherwise those are all of T.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial, reduce
from typing import Any

import numpy as np
from scipy import sparse

from sureline.arrays import Matrix, Vector
from sureline.design.bins import BinnedPart
from sureline.design.block import Block
from sureline.design.jacobians import flat_gram
from sureline.design.parts import CodedPart, DensePart, SparsePart
from sureline.design.terms import Term
from sureline.inference.clusters import Clusters, ClusterSums, ClusterTotals
from sureline.linalg.factor import Factor, eliminate
from sureline.linalg.gram import Gram
from sureline.linalg.root import BlockedRoot, Root, placed
from sureline.linalg.sparse import dense as as_dense
from sureline.linalg.sparse import side_by_side, sparse_matrix
from sureline.solvers.factor import row_triangle
from sureline.solvers.likelihood import curvatures
from sureline.solvers.memory import Continued
from sureline.solvers.solution import Solution
from sureline.table.batch import Role
from sureline.table.rows import Rows

QR_FROM_INFLATION = 1e7  # where a Gram matrix would leave under nine digits


def level_variances(factor: Factor) -> Vector:
    """By slot, the variance that the model gives each eliminated level's own mean, at a dispersion of 1."""
    pivots = factor.pivots[0]
    return np.asarray(placed(pivots.inverses[:, 0, 0] ** 2, pivots.slots[:, 0], factor.n_slots))


def semidefinite_root(meat: Matrix) -> Matrix:
    """With fewer clusters than coefficients it is singular, and tests must be able to see that."""
    values, vectors = np.linalg.eigh(meat)
    return np.asarray(vectors * np.sqrt(np.where(values > 1e-14 * values.max(initial=0), values, 0)))


@dataclass(frozen=True)
class Meat:
    """The other terms' meat is rest + crossed crossed'. Only the second part goes with the levels' own errors."""

    rest: Matrix
    own: Any = None  # sparse, slots x sources of error
    crossed: Matrix | None = None  # coordinates x the first of those sources

    @property
    def shared(self) -> Matrix:
        return self.rest if self.crossed is None else self.rest + self.crossed @ self.crossed.T

    @property
    def of_levels(self) -> Vector:
        """By slot, the variance of each level's own mean."""
        return np.asarray(self.own.power(2).sum(axis=1))

    def plus(self, rest: Matrix) -> "Meat":
        return replace(self, rest=self.rest + rest)

    def at_least_the_models(self, factor: Factor) -> "Meat":
        """Raised in each direction where it is below the identity, and for each level."""
        values, vectors = np.linalg.eigh(self.shared)
        raised = self.plus(vectors * np.maximum(1 - values, 0) @ vectors.T)
        if self.own is None:
            return raised
        lacking = np.maximum(level_variances(factor) - self.of_levels, 0)
        return replace(raised, own=sparse.hstack([self.own, sparse.diags_array(np.sqrt(lacking))], format="csr"))

    def root(self, factor: Factor, loadings: Matrix) -> Root:
        """Of the sandwich, with a row for each free slot."""
        shared = semidefinite_root(self.rest)
        if self.own is None:
            return loadings[factor.free] @ shared
        own = sparse.hstack([sparse.csr_array((factor.n_slots, len(shared))), self.own], format="csr")
        shared = shared if self.crossed is None else np.hstack([shared, self.crossed])
        return BlockedRoot(own, loadings, shared)[factor.free]


def _each_level_apart(factor: Factor, spreads: Vector) -> Any:
    """Each free level has an error of its own, of this size."""
    pivots = factor.pivots[0]
    shape = factor.n_slots, len(pivots.levels)
    return sparse_matrix(spreads[pivots.levels], pivots.slots[pivots.levels, 0], np.arange(shape[1]), shape)


def robust_meat(
    rows: Rows[Block], fit: Solution, loadings: Matrix, weights_count: bool, dispersion: float, power: int = 2
) -> tuple[Meat, float]:
    """HC3, or HC2 with a `power` of 1: each row's squared score is divided by that power of 1 - leverage.

    Also gives the greatest leverage.
    """
    factor = fit.factor
    gram, leverage = scores_gram(rows, fit, weights_count, dispersion, power)
    meat, complement = eliminate(gram, factor.free)
    is_written_out = loadings.shape[1] == len(factor.free)
    root = factor.rest.root if is_written_out else loadings[factor.gram.rest_slots]
    if factor.inflation > QR_FROM_INFLATION and not isinstance(rows, Continued):
        weigh = partial(_squared_scores, fit.coef, factor.root, weights_count, dispersion, power)
        half = row_triangle(rows, factor.rest.free, partial(_weights, weigh), meat) @ root[factor.rest.free]
        rest = half.T @ half
    else:
        rest = root.T @ complement @ root
    if not factor.pivots:
        return Meat(rest), leverage
    model, own = factor.pivots[0], meat.pivots[0]
    crossed = ((own.means @ root - model.means @ root) * own.triangles[:, 0])[model.levels]
    if not is_written_out:
        spreads = (own.triangles * model.inverses**2)[:, 0, 0]
        return Meat(rest, _each_level_apart(factor, spreads), crossed.T), leverage
    of_levels = np.hstack([crossed, np.diag((own.triangles * model.inverses)[model.levels, 0, 0])])
    return Meat(np.pad(rest, (0, len(crossed))) + of_levels.T @ of_levels), leverage


def scores_gram(
    rows: Rows[Block], fit: Solution, weights_count: bool, dispersion: float, power: int = 2
) -> tuple[Gram, float]:
    """The meat by slot, and the greatest leverage. In an update, earlier rows keep the residuals that they had."""
    weigh = partial(_squared_scores, fit.coef, fit.factor.root, weights_count, dispersion, power)
    gram, leverage = rows.reduce(partial(_scores_gram, weigh), _add_and_max)
    earlier = rows.earlier.meat if isinstance(rows, Continued) else None
    return gram if earlier is None else gram + earlier, leverage


def _squared_scores(
    coef: Vector, root: Root, weights_count: bool, dispersion: float, power: int, block: Block
) -> tuple[Vector, Vector]:
    """With the leverages. A row that counts as several has the leverage of one.

    A row that is fitted exactly, as a level's only one is, cannot show its own variance. It gets the model's.
    """
    copies = block.copies if weights_count else 1.0
    information = curvatures(block, coef=coef)
    leverages = information * block.squared_lengths(root) / copies
    free, score = 1 - leverages, block.weight * block.derivatives(coef)[1]
    return np.where(free > 1e-10, score**2 / free**power / copies, dispersion * information), leverages


def _weights(weigh: Callable[[Block], tuple[Vector, Vector]], block: Block) -> Vector:
    return weigh(block)[0]


def _scores_gram(weigh: Callable[[Block], tuple[Vector, Vector]], block: Block) -> tuple[Gram, float]:
    squares, leverages = weigh(block)
    return block.gram(squares), float(np.fmax.reduce(leverages, initial=0))


def _add_and_max(first: tuple[Gram, float], second: tuple[Gram, float]) -> tuple[Gram, float]:
    return first[0] + second[0], max(first[1], second[1])


def plain_meat(rows: Rows[Block], fit: Solution, weights_count: bool) -> Meat:
    """HC0, for several scores, where a row has no one leverage."""
    root = fit.factor.root
    return Meat(root.T @ rows.reduce(partial(_plain_gram, fit.coef, weights_count), operator.add) @ root)


def _plain_gram(coef: Vector, weights_count: bool, block: Block) -> Gram:
    slopes = block.several.slopes(block.scores(coef), block.y)[1].T
    pairs = ((a, b, slopes[a] * slopes[b]) for a in range(len(slopes)) for b in range(a + 1))
    return flat_gram(block, pairs, block.weight**2 / (block.copies if weights_count else 1.0))


def cluster_meat(sums: ClusterTotals, factor: Factor, loadings: Matrix, times: float) -> Meat:
    """From the scores summed by cluster, where eliminated levels have errors of their own."""
    cells, scale = sums.coded.tocoo(), np.sqrt(times)
    slots = sums.places[sums.dense.shape[1] :][cells.col]
    own = sparse_matrix(
        cells.data * scale * level_variances(factor)[slots], slots, cells.row, (factor.n_slots, len(sums.keys))
    )
    own.eliminate_zeros()
    of_dense, of_coded = np.split(loadings[sums.places], [sums.dense.shape[1]])
    return Meat(np.zeros((loadings.shape[1],) * 2), own, (sums.dense @ of_dense + sums.coded @ of_coded).T * scale)


def absorbed_meat(rest: Matrix, factor: Factor, dispersion: float) -> Meat:
    """A level within one cluster has no spread among clusters, so each absorbed level's own error is the model's."""
    return Meat(rest, _each_level_apart(factor, factor.pivots[0].inverses[:, 0, 0] * np.sqrt(dispersion)))


def summed_scores(rows: Rows[Block], coef: Vector, role: Role, spellings: str) -> ClusterTotals:
    pieces: ClusterSums = rows.reduce(partial(_scores_by_cluster, coef, role, spellings), operator.add)
    return pieces.total()


def _scores_by_cluster(coef: Vector, role: Role, spellings: str, block: Block) -> ClusterSums:
    return cluster_scores(block, coef, Clusters.of(block.batch.roles[role], spellings))


def cluster_scores(block: Block, coef: Vector, grouping: Clusters, levels: Term | None = None) -> ClusterSums:
    """If the clusters are these absorbed `levels`, their own scores add up to zero and are left out."""
    if not block.design.curved:
        return ClusterSums((_summed(block, coef, grouping, levels),))
    pieces, done = [], 0
    for chunk in block.chunks(block.design.n_narrow, least_rows=4096):
        own = Clusters.of(grouping.keys[grouping.codes[done : (done := done + len(chunk))]])
        pieces.append(ClusterSums((_summed(chunk, coef, own, levels),)))
    return reduce(operator.add, pieces)


def _summed(block: Block, coef: Vector, grouping: Clusters, levels: Term | None) -> ClusterTotals:
    layout = block.layout
    if block.family.several_scores:
        slopes = block.several.slopes(block.scores(coef), block.y)[1].T * block.weight
    else:
        slopes = (block.derivatives(coef)[1] * block.weight)[None]
    n_clusters = len(grouping.keys)
    parts = [part for part in block.parts if levels is None or part.slots != block.design.span(levels)]
    dense, coded, dense_places, coded_places = [], [sparse.csr_array((n_clusters, 0))], [], []
    for k, slope in enumerate(slopes.sum(axis=0, keepdims=True) if layout.parallel else slopes):
        for part in parts:
            own = k * layout.n_slots + np.r_[part.slots]
            if isinstance(part, CodedPart):
                cells = part.times(slope), (grouping.codes, part.codes)
                coded.append(sparse.csr_array(cells, shape=(n_clusters, part.size)))
                coded_places.append(own)
            else:
                assert isinstance(part, DensePart | BinnedPart | SparsePart)
                values = part.values if isinstance(part, SparsePart) else part.values.T
                dense.append(as_dense(grouping.adder(slope) @ values))
                dense_places.append(own)
    if layout.parallel:
        dense.append(grouping.adder(np.full(len(block), -1.0)) @ slopes[1:].T)
        dense_places.append(np.arange(layout.n_slots, layout.size))
    return ClusterTotals(
        grouping.keys, side_by_side(dense), sparse.hstack(coded, "csr"), np.concatenate(dense_places + coded_places)
    )
