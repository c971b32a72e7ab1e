"""Sums by cluster, which merge however a cluster's rows are scattered."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.table.batch import Category, Values
from sureline.table.labels import label_text


@dataclass(frozen=True)
class Grouping:
    """Some rows' clusters. A cluster has the same key in every batch."""

    keys: Indices
    codes: Indices  # for each row, a position in `keys`

    @classmethod
    def of(cls, values: Values) -> "Grouping":
        if isinstance(values, Category):
            import polars as pl

            present = cls.of(values.codes)
            labels = [label_text(values.levels[k]) for k in present.keys.tolist()]
            # Among a million labels, two share a hash once in 40 million fits.
            return cls(pl.Series(labels, dtype=pl.String).hash().to_numpy().view(np.int64), present.codes)
        return cls(*_distinct(_whole_numbers(values)))

    def adder(self, multiplier: Vector) -> Any:
        """Clusters x rows: its product with a matrix multiplies each row, and adds up those of a cluster."""
        n = len(self.codes)
        return sparse.csc_array((multiplier, self.codes, np.arange(n + 1)), shape=(len(self.keys), n))


def _whole_numbers(values: AnyArray) -> Indices:
    """7 and 7.0 are one cluster. Other floats are known by their bits."""
    if values.dtype.kind != "f":
        return values.astype(np.int64, copy=False)
    with np.errstate(invalid="ignore"):
        whole = values.astype(np.int64)
    return np.where(whole == values, whole, values.astype(np.float64, copy=False).view(np.int64))


def _distinct(keys: Indices) -> tuple[Indices, Indices]:
    if len(keys) == 0 or int(keys.max()) - int(low := keys.min()) > 8 * len(keys):
        return np.unique(keys, return_inverse=True)
    offsets = keys - low  # close together, so counting is quicker than sorting
    present = np.bincount(offsets) > 0
    return np.flatnonzero(present) + low, (np.cumsum(present) - 1)[offsets]


@dataclass(frozen=True)
class Sums:
    """A row for each key. Categories' columns are sparse, as a cluster meets few of their levels."""

    keys: Indices
    dense: Matrix
    coded: Any


@dataclass(frozen=True)
class ClusterSums:
    """Pieces wait until they outnumber the clusters already merged, so that merging takes time in step with rows."""

    pieces: tuple[Sums, ...]

    def __add__(self, other: "ClusterSums") -> "ClusterSums":
        both = ClusterSums(self.pieces + other.pieces)
        first, *waiting = (len(piece.keys) for piece in both.pieces)
        return both if sum(waiting) < first else ClusterSums((both.total(),))

    def total(self) -> Sums:
        grouping = Grouping.of(np.concatenate([piece.keys for piece in self.pieces]))
        adder = grouping.adder(np.ones(len(grouping.codes)))
        dense = adder @ np.concatenate([piece.dense for piece in self.pieces])
        return Sums(grouping.keys, dense, sparse.csr_array(adder @ sparse.vstack([p.coded for p in self.pieces])))
