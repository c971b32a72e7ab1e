"""Matrices that are held sparse where they are sparse: a level often meets few of thousands of slots, as a worker
does few firms. An `AnyMatrix` is a NumPy array or a SciPy CSR array, and the functions here take both.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector

AnyMatrix = Any
Entries = tuple[Indices, Vector]  # places in a flattened matrix, and what adds to them

MOST_FILLED, LEAST_CELLS = 0.1, 2**18  # a sparse matrix repays its indices only within both
AT_ONCE = 2**22  # entries that may wait to be added, or be gathered for one product


@dataclass(frozen=True)
class Sum:
    """A few rows of Z touch few entries of Z'WZ. Such pieces wait until adding them up costs no more than they did."""

    shape: tuple[int, int]
    whole: AnyMatrix | None = None
    pieces: tuple[Entries, ...] = ()

    @classmethod
    def of(cls, table: "AnyMatrix | Sum") -> "Sum":
        return table if isinstance(table, Sum) else cls(table.shape, table)

    def __add__(self, other: "Sum") -> "Sum":
        whole = other.whole if self.whole is None else self.whole if other.whole is None else self.whole + other.whole
        both = Sum(self.shape, whole, self.pieces + other.pieces)
        most = max(min(math.prod(self.shape), AT_ONCE), 0 if whole is None else whole.size)
        return Sum.of(both.total) if both._waiting > most else both

    @cached_property
    def total(self) -> AnyMatrix:
        if is_dense(self.whole) and not self.pieces:
            return self.whole
        cells, filled = math.prod(self.shape), self._waiting + (0 if self.whole is None else self.whole.size)
        if cells < LEAST_CELLS or filled > MOST_FILLED * cells:
            total = np.zeros(self.shape) if self.whole is None else np.array(dense(self.whole), order="C")
            for places, values in self.pieces:
                np.add.at(total.reshape(-1), places, values)
            return total
        if not self.pieces:
            return self.whole
        places, values = map(np.concatenate, zip(*self.pieces, strict=True))
        total = sparse_matrix(values, *np.divmod(places, self.shape[1]), self.shape)
        return total if self.whole is None else total + self.whole

    @property
    def _waiting(self) -> int:
        return sum(len(values) for _, values in self.pieces)


def is_dense(table: AnyMatrix) -> bool:
    return isinstance(table, np.ndarray)


def dense(table: AnyMatrix) -> Matrix:
    return np.asarray(table if is_dense(table) else table.toarray())


def compressed(table: AnyMatrix) -> Any:
    from scipy import sparse  # slow to import

    return sparse.csr_array(table)


def sparse_matrix(values: Vector, rows: AnyArray, columns: AnyArray, shape: tuple[int, int]) -> Any:
    """Values in the same place are added up."""
    from scipy import sparse

    return sparse.csr_array((values, (rows, columns)), shape=shape)


def side_by_side(tables: Sequence[AnyMatrix]) -> AnyMatrix:
    if all(map(is_dense, tables)):
        return np.hstack(tables) if tables[1:] else tables[0]
    from scipy import sparse

    return sparse.hstack(list(map(compressed, tables)), format="csr")


def among_zeros(table: AnyMatrix, rows: Indices, n_rows: int) -> AnyMatrix:
    """Its rows in these places. A dense one may have any number of axes."""
    if not is_dense(table):
        return sparse_matrix(np.ones(len(rows)), rows, np.arange(len(rows)), (n_rows, len(rows))) @ table
    whole = np.zeros((n_rows, *table.shape[1:]))
    whole[rows] = table
    return whole


def times(left: AnyArray, right: AnyArray) -> AnyArray:
    """Level by level. For blocks of 1 x 1, matmul would take several times as long."""
    return np.asarray((np.multiply if left.shape[-1] == 1 else np.matmul)(left, right))


def stacked(by_level: AnyArray) -> Matrix:
    """Each level's rows, one level below another."""
    return by_level.reshape(len(by_level) * by_level.shape[1], by_level.shape[2])


def level_times(blocks: AnyArray, table: AnyMatrix) -> AnyMatrix:
    """Each level's `stacked` rows times its own k x k block, or all times the same."""
    n_levels = table.shape[0] // (k := blocks.shape[-1])
    if is_dense(table):
        return stacked(times(blocks, table.reshape(n_levels, k, table.shape[1])))
    if k == 1:
        scaled = table.copy()
        scaled.data *= np.repeat(np.broadcast_to(blocks.ravel(), n_levels), np.diff(table.indptr))
        return scaled
    return block_matrix(np.broadcast_to(blocks, (n_levels, k, k)), np.arange(n_levels), n_levels) @ table


def block_matrix(blocks: AnyArray, columns: Indices, n_columns: int) -> Any:
    """Sparse, with one block in each row of blocks, in these columns of blocks."""
    from scipy import sparse

    n, height, width = blocks.shape
    parts = np.ascontiguousarray(blocks), columns, np.arange(n + 1)
    return sparse.bsr_array(parts, shape=(n * height, n_columns * width)).tocsr()


def gram_of(table: AnyMatrix) -> AnyMatrix:
    """table' table. Columns that most rows fill, as numbers do, are multiplied as a dense matrix."""
    if is_dense(table):
        return table.T @ table
    is_full = np.bincount(table.indices, minlength=table.shape[1]) > MOST_FILLED * table.shape[0]
    others, full = table.copy(), table[:, is_full].toarray()
    others.data[is_full[others.indices]] = 0
    others.eliminate_zeros()
    gram = (others.T @ others).toarray(order="C")
    gram[:, is_full] = of_full = table.T @ full
    gram[is_full] = of_full.T
    return gram


def products_at(left: AnyMatrix, right: Matrix, rows: Indices, columns: Indices) -> Vector:
    """(left @ right.T)[rows, columns], for a sparse `left` without the whole product."""
    if is_dense(left):
        return np.asarray((left @ right.T)[rows, columns])
    found, flat = np.empty(len(rows)), right.reshape(-1)
    for some in _chunks(np.diff(left.indptr)[rows]):
        taken = left[rows[some]]
        taken.data *= flat.take(
            np.repeat(columns[some] * np.intp(right.shape[1]), np.diff(taken.indptr)) + taken.indices
        )
        found[some] = taken @ np.ones(left.shape[1])
    return found


def product_like(left: AnyMatrix, symmetric: Matrix, like: AnyMatrix) -> AnyMatrix:
    """left @ symmetric, only where `like` has entries."""
    if is_dense(like):
        return left @ symmetric
    product, rows = like.copy(), np.repeat(np.arange(like.shape[0]), np.diff(like.indptr))
    product.data = products_at(left, symmetric, rows, like.indices)
    return product


def row_forms(left: AnyMatrix, symmetric: Matrix, right: AnyMatrix) -> Vector:
    """The diagonal of left @ symmetric @ right.T."""
    return np.asarray((product_like(left, symmetric, right) * right).sum(axis=1))


def _chunks(sizes: AnyArray) -> Iterator[slice]:
    step = max(int(AT_ONCE / 16 / max(sizes.mean(), 1)), 1) if len(sizes) else 1
    return (slice(start, start + step) for start in range(0, len(sizes), step))
