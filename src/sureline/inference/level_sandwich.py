"""Robust and clustered covariances of a fit whose levels were eliminated."""

import operator
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from scipy import sparse

from sureline.arrays import Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.inference.clusters import Sums
from sureline.linalg.factor import Factor
from sureline.linalg.root import BlockedRoot, sparse_matrix, square_root
from sureline.table.rows import Rows


@dataclass(frozen=True)
class LevelClusters:
    """The scores, summed by cluster."""

    factor: Factor
    sums: Sums

    @cached_property
    def _cells(self) -> tuple[Indices, Indices, Vector]:
        """The cluster, the level's slot and the sum, for each pair of a cluster and a level that has rows."""
        entries = self.sums.coded.tocoo()
        slots = self.sums.places[self.sums.dense.shape[1] :][entries.col]
        is_level = slots >= self.factor.rest.n_slots
        return entries.row[is_level], slots[is_level], entries.data[is_level]

    @cached_property
    def _shared(self) -> Matrix:
        """Other terms x clusters."""
        of_dense, of_coded = np.split(self.factor.root.loadings[self.sums.places], [self.sums.dense.shape[1]])
        return np.asarray(self.sums.dense @ of_dense + self.sums.coded @ of_coded).T

    @property
    def hold_the_levels(self) -> bool:
        """Whether each level lies within one cluster."""
        return bool(np.bincount(self._cells[1]).max(initial=0) <= 1)

    def root(self) -> BlockedRoot:
        factor, (clusters, slots, sums) = self.factor, self._cells
        inverse_weights = factor.root.own.power(2).sum(axis=1)
        own = sparse_matrix(sums * inverse_weights[slots], slots, clusters, (factor.n_slots, len(self.sums.keys)))
        return BlockedRoot(own, factor.root.loadings, self._shared)

    def absorbed_root(self, correction: float, dispersion: float) -> BlockedRoot:
        """A level within one cluster has no spread among clusters, so each level's own error is the model's."""
        shared = square_root(self._shared) * np.sqrt(correction)
        return with_own(self.factor, np.sqrt(dispersion) * self.factor.root.own.data, shared)


def with_own(factor: Factor, spreads: Vector, shared: Matrix) -> BlockedRoot:
    """A root by slot, in which each free level has a column of its own, after one for each other term."""
    own = factor.root.own.copy()
    own.data = spreads
    return BlockedRoot(own, factor.root.loadings, shared)


def at_least(root: BlockedRoot, factor: Factor) -> BlockedRoot:
    """With more columns, which raise each level's own variance, and the other terms' meat, to the model's."""
    values, vectors = np.linalg.eigh(root.shared @ root.shared.T)
    shared = vectors * np.sqrt(np.maximum(1 - values, 0))
    lacking = np.maximum(factor.inverse.own.power(2).sum(axis=1) - root.own.power(2).sum(axis=1), 0)
    own = [sparse.csr_array((len(root), len(values))), root.own, sparse.diags_array(np.sqrt(lacking))]
    return BlockedRoot(sparse.hstack(own, format="csr"), root.loadings, np.hstack([shared, root.shared]))


def lone_levels(rows: Rows[Block], weights_count: bool) -> Mask:
    """Which eliminated levels have a single row."""
    sizes = rows.reduce(partial(_sizes, weights_count=weights_count), operator.add)
    return np.asarray((sizes > 0) & (sizes <= 1))


def without_levels(block: Block, levels: Mask) -> Block:
    return block.take(~levels[block.cells(block.design.coded[-1])])


def _sizes(block: Block, weights_count: bool) -> Vector:
    term = block.design.coded[-1]
    return np.asarray(np.bincount(block.cells(term), block.copies if weights_count else None, term.size), np.float64)
