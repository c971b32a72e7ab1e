"""Sums by cluster, which merge however a cluster's rows are scattered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.table.batch import Category, Values
from sureline.table.labels import close_integers, group_adder, label_texts
from sureline.table.sampling import hash_labels, splitmix

MAY_WAIT = 2**22  # sums that are not yet merged, however few the clusters
LEAST_PIECE = 2**14  # what a piece counts for among them, so that small ones do not pile up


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
    """A row for each key. Categories' columns are sparse, as a cluster meets few of their levels."""

    keys: Indices
    dense: Matrix
    coded: Any
    places: Indices  # among the coefficients: of the dense columns, then of the coded ones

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
