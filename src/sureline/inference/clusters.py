"""Scores and other sums by cluster, which merge however a cluster's rows are scattered."""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import reduce
from typing import Any

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.bins import BinnedPart
from sureline.design.block import Block
from sureline.design.parts import CodedPart, DensePart, SparsePart
from sureline.design.terms import Term
from sureline.linalg.sparse import dense as as_dense
from sureline.linalg.sparse import side_by_side, sparse_matrix
from sureline.table.batch import Category, Role, Values
from sureline.table.labels import close_integers, group_adder, label_texts
from sureline.table.rows import Rows
from sureline.table.sampling import hash_labels, splitmix

MAY_WAIT = 2**22  # sums that are not yet merged, however few the clusters
LEAST_PIECE = 2**14  # what a piece counts for among them, so that small ones do not pile up
FEW_LEVELS = 12  # up to which a category's sums are held dense


@dataclass(frozen=True)
class Clusters:
    """Some rows' clusters. A cluster has the same key in every batch."""

    keys: Indices
    codes: Indices  # for each row, a position in `keys`

    @classmethod
    def of(cls, values: Values, spellings: str = "exact") -> "Clusters":
        """`spellings` is the table's rule for which labels are one."""
        if not isinstance(values, Category):
            keys = _whole_numbers(values)
            return cls(*(close_integers(keys) or np.unique(keys, return_inverse=True)))
        present = cls.of(values.codes)
        merged = cls.of(hash_labels(label_texts(values.labels_at(present.keys)), spellings))
        return cls(merged.keys, merged.codes[present.codes])

    def crossed(self, other: "Clusters") -> "Clusters":
        """The rows that share a cluster of both."""
        return Clusters.of(splitmix(self.keys.view(np.uint64)).view(np.int64)[self.codes] + other.keys[other.codes])

    def adder(self, weight: Vector | None = None) -> Any:
        return group_adder(self.codes, len(self.keys), weight)


def _whole_numbers(values: AnyArray) -> Indices:
    """7 and 7.0 are one cluster. Other floats are known by their bits."""
    if values.dtype.kind != "f":
        return values.astype(np.int64, copy=False)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return np.where(whole == values, whole, values.astype(np.float64, copy=False).view(np.int64))


@dataclass(frozen=True)
class ClusterTotals:
    """A row for each key. Large or absorbed categories' columns are sparse, as a cluster meets few of their levels."""

    keys: Indices
    dense: Matrix
    coded: Any
    places: Indices  # among the coefficients: of the dense columns, then of the coded ones

    @property
    def usual(self) -> float:
        """The usual small-sample factor, G / (G - 1)."""
        return len(self.keys) / (len(self.keys) - 1)

    def clusters_met(self, slots: Indices) -> Indices:
        """How many clusters have rows in each of these categories' slots."""
        counts = np.bincount(self.coded.indices, minlength=self.coded.shape[1])
        return counts[np.isin(self.places[self.dense.shape[1] :], slots)]

    def gram(self, root: Matrix) -> Matrix:
        """U'U, where U is these rows times `root`."""
        of_dense, of_coded = np.split(root[self.places], [self.dense.shape[1]])
        if min(of_coded.shape) > 200:  # U would be large, so accept the square of the condition number
            is_full = np.bincount(self.coded.indices, minlength=len(of_coded)) > len(self.keys) / 10
            dense, coded = np.hstack([self.dense, self.coded[:, is_full].toarray()]), self.coded[:, ~is_full]
            of_dense, of_coded = np.vstack([of_dense, of_coded[is_full]]), of_coded[~is_full]
            across = of_coded.T @ (coded.T @ dense) @ of_dense
            gram = of_dense.T @ (dense.T @ dense) @ of_dense + across + across.T
            return np.asarray(gram + of_coded.T @ ((coded.T @ coded) @ of_coded))
        chunks = [slice(start, start + 2**14) for start in range(0, len(self.keys), 2**14)]
        products = (self.dense[rows] @ of_dense for rows in chunks)
        if self.coded.nnz:
            products = (each + self.coded[rows] @ of_coded for each, rows in zip(products, chunks, strict=True))
        return np.asarray(sum(each.T @ each for each in products))


@dataclass(frozen=True)
class ClusterSums:
    """Pieces wait until they hold more than is already merged, so that merging takes time in step with the rows."""

    pieces: tuple[ClusterTotals, ...]

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        both = ClusterSums(self.pieces + other.pieces)
        first, *waiting = (max(piece.dense.size + piece.coded.nnz, LEAST_PIECE) for piece in both.pieces)
        return both if sum(waiting) < max(first, MAY_WAIT) else ClusterSums((both.total(),))

    def total(self) -> ClusterTotals:
        if len(self.pieces) == 1:
            return self.pieces[0]
        grouping = Clusters.of(np.concatenate([piece.keys for piece in self.pieces]))
        adder = grouping.adder()
        dense = adder @ np.concatenate([piece.dense for piece in self.pieces])
        coded = sparse.csr_array((len(dense), self.pieces[0].coded.shape[1]))
        if any(piece.coded.nnz for piece in self.pieces):
            coded = adder.tocsr() @ sparse.vstack([piece.coded for piece in self.pieces], format="csr")
        return ClusterTotals(grouping.keys, dense, coded, self.pieces[0].places)


Group = Callable[[Block], Clusters]


def summed_scores(rows: Rows[Block], coef: Vector, roles: tuple[Role, ...], spellings: str) -> ClusterTotals:
    def scores(block: Block) -> ClusterSums:
        ways = (Clusters.of(block.batch.roles[role], spellings) for role in roles)
        return cluster_scores(block, coef, reduce(Clusters.crossed, ways))

    return rows.sum(scores).total()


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
    design, layout = block.design, block.layout
    if block.family.several_scores:
        slopes = block.several.slopes(block.scores(coef), block.y)[1].T * block.weight
    else:
        slopes = (block.derivatives(coef)[1] * block.weight)[None]
    n_clusters, is_plain = len(grouping.keys), ~design.is_absorbed & (np.arange(design.n_slots) < design.n_narrow)
    parts = [part for part in block.parts if levels is None or part.slots != design.span(levels)]
    dense, coded, dense_places, coded_places = [], [], [], []
    for k, slope in enumerate(slopes.sum(axis=0, keepdims=True) if layout.parallel else slopes):
        for part in parts:
            own = k * layout.n_slots + np.r_[part.slots]
            if not isinstance(part, CodedPart):
                assert isinstance(part, DensePart | BinnedPart | SparsePart)
                values = part.values if isinstance(part, SparsePart) else part.values.T
                dense.append(as_dense(grouping.adder(slope) @ values))
                dense_places.append(own)
            elif part.size <= FEW_LEVELS and is_plain[part.slots.start]:
                dense.append(CodedPart(slice(0, n_clusters), grouping.codes).cross(part, slope))
                dense_places.append(own)
            else:
                coded.append(sparse_matrix(part.times(slope), grouping.codes, part.codes, (n_clusters, part.size)))
                coded_places.append(own)
    if layout.parallel:
        dense.append(grouping.adder(np.full(len(block), -1.0)) @ slopes[1:].T)
        dense_places.append(np.arange(layout.n_slots, layout.size))
    cells = side_by_side(coded) if coded else sparse.csr_array((n_clusters, 0))
    return ClusterTotals(grouping.keys, np.hstack(dense), cells, np.concatenate(dense_places + coded_places))
