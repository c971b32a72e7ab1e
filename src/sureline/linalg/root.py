"""Roots T of a matrix T T'. Without groupings a root is a plain matrix, and the functions here take both kinds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.linalg.sparse import (
    AnyMatrix,
    among_zeros,
    compressed,
    dense,
    is_dense,
    level_times,
    products_at,
    row_forms,
    side_by_side,
)


@dataclass(frozen=True)
class BlockedRoot:
    """own + loadings @ shared, where the product fills only as many columns as `shared` has.

    A level's row has a few entries of its own, and follows the rows of the rest through its loadings.
    """

    own: Any  # a SciPy CSR array, with entries only in the rows of levels
    loadings: AnyMatrix
    shared: Matrix

    __array_ufunc__ = None  # so that `array @ self` comes here

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), int(self.own.shape[1])

    def __len__(self) -> int:
        return int(self.loadings.shape[0])

    def __getitem__(self, rows: Any) -> "BlockedRoot":
        return replace(self, own=self.own[rows], loadings=self.loadings[rows])

    def __mul__(self, factor: float) -> "BlockedRoot":
        return replace(self, own=self.own * factor, shared=self.shared * factor)

    def __rmatmul__(self, left: AnyArray) -> AnyArray:
        product = np.asarray(left @ self.own)
        product[..., : self.shared.shape[1]] += left @ self.loadings @ self.shared
        return product

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        whole = dense(self.own)
        whole[:, : self.shared.shape[1]] += self.loadings @ self.shared
        return whole

    def squared_lengths(self, rows: AnyArray, loadings: AnyMatrix) -> Vector:
        """Of combinations that have these `loadings`, and each the own part of one of `rows`."""
        own, across, square = self._products
        if is_dense(loadings) or loadings.shape[0] < len(square):
            squares = np.einsum("ij,ij->i", spread := loadings @ square, spread)
        else:
            squares = row_forms(loadings, self._shared_squared, loadings)
        return np.asarray(own[rows] + squares + (0 if across is None else 2 * (loadings * across[rows]).sum(axis=1)))

    @cached_property
    def variances(self) -> Vector:
        """The diagonal of T T'."""
        return self.squared_lengths(np.arange(len(self)), self.loadings)

    def columns(self, count: int) -> Matrix:
        """The first columns of T T', which must be of the rest."""
        if count not in self._columns:
            across, first = self._products[1], self._first_rows(count)
            found = self.loadings @ first.T
            self._columns[count] = found if across is None else found + across @ dense(self.loadings[:count]).T
        return self._columns[count]

    def entries(self, rows: Indices, columns: Indices, width: int) -> Vector:
        """Of T T', in its first `width` columns. Sparse loadings give them one by one."""
        if is_dense(self.loadings):
            return self.columns(width)[rows, columns]
        assert self._products[1] is None
        return products_at(self.loadings, self._first_rows(width), rows, columns)

    def _first_rows(self, count: int) -> Matrix:
        if count not in self._firsts:
            self._firsts[count] = self.loadings[:count] @ self._shared_squared
        return self._firsts[count]

    @cached_property
    def _shared_squared(self) -> Matrix:
        return self._products[2] @ self._products[2].T

    @cached_property
    def _columns(self) -> dict[int, Matrix]:
        return {}

    @cached_property
    def _firsts(self) -> dict[int, Matrix]:
        return {}

    def solve(self, values: Matrix) -> Matrix | None:
        """(T T')^-1 values, by Woodbury's identity. None unless each row has a column all its own."""
        own, across, square = self._products
        if not (own > 0).all() or np.bincount(self.own.indices).max() > 1:
            return None
        spread = self.loadings @ square
        left = spread if across is None else np.hstack([spread, dense(self.loadings), across])
        right = spread if across is None else np.hstack([spread, across, dense(self.loadings)])
        scaled = values / own[:, None]
        inner = np.eye(left.shape[1]) + right.T @ (left / own[:, None])
        return np.asarray(scaled - left @ np.linalg.solve(inner, right.T @ scaled) / own[:, None])

    @cached_property
    def _products(self) -> tuple[Vector, Matrix | None, Matrix]:
        overlap = self.own[:, : self.shared.shape[1]]
        across = overlap @ self.shared.T if overlap.nnz else None
        return self.own.power(2).sum(axis=1), across, square_root(self.shared)


Root = Any  # a `Matrix` or a `BlockedRoot`


def row_lengths(root: Root) -> Vector:
    """Even of rows whose squares would overflow or vanish."""
    if not isinstance(root, BlockedRoot):
        size = np.abs(root).max(axis=1, initial=1e-300)
        unit = root / size[:, None]
        return np.asarray(size * np.sqrt(np.einsum("ij,ij->i", unit, unit)))
    if not root.own.nnz and is_dense(root.loadings):
        return row_lengths(root.loadings @ square_root(root.shared))
    scale = max(root.shared.max(initial=1e-300), -root.shared.min(initial=0))
    size = np.maximum(abs(root.loadings).sum(axis=1) * scale, abs(root.own).sum(axis=1)).clip(1e-300)
    own, loadings = (
        level_times(by[:, None, None], each) for by, each in ((1 / size, root.own), (scale / size, root.loadings))
    )
    return np.asarray(size * np.sqrt(np.maximum(BlockedRoot(own, loadings, root.shared / scale).variances, 0)))


def mapped(along_rows: Callable[[AnyArray], AnyArray], root: Root) -> Root:
    """After a linear map that leaves a change of the levels alone as it is, as a change of units does."""
    if not isinstance(root, BlockedRoot):
        return along_rows(root)
    loadings = root.loadings
    return replace(root, loadings=along_rows(loadings) if is_dense(loadings) else _mapped(along_rows, loadings.tocsc()))


def _mapped(along_rows: Callable[[AnyArray], AnyArray], columns: Any) -> Any:
    """Most sparse columns are changes of levels alone. Halving finds the others, and only they are written out."""
    count = columns.shape[1]
    mixture = columns @ np.log(np.arange(2, count + 2))
    if np.array_equal(along_rows(mixture), mixture):
        return compressed(columns)
    if count <= 16:
        return compressed(along_rows(columns.toarray()))
    return side_by_side([_mapped(along_rows, half) for half in (columns[:, : count // 2], columns[:, count // 2 :])])


def placed(root: Root, rows: Indices, n_rows: int) -> Root:
    """Among rows of zeros."""
    if not isinstance(root, BlockedRoot):
        return among_zeros(root, rows, n_rows)
    return BlockedRoot(among_zeros(root.own, rows, n_rows), among_zeros(root.loadings, rows, n_rows), root.shared)


def dense_root(root: Root) -> Matrix:
    """A plain root of the same matrix, without the columns that only other rows' levels need."""
    if not isinstance(root, BlockedRoot):
        return np.asarray(root)
    used = np.zeros(root.shape[1], dtype=bool)
    used[root.own.indices] = True
    shared = np.pad(root.shared, ((0, 0), (0, len(used) - root.shared.shape[1])))
    own = root.own[:, used].toarray() + root.loadings @ shared[:, used]
    return np.hstack([root.loadings @ square_root(root.shared[:, ~used[: root.shared.shape[1]]]), own])


def square_root(wide: Matrix) -> Matrix:
    """A root of wide @ wide.T that is no wider than it is tall."""
    return np.asarray(np.linalg.qr(wide.T, mode="r")).T if wide.shape[1] > len(wide) else wide


def of_eigenvalues(symmetric: Matrix, function: Callable[[Vector], Vector]) -> Matrix:
    """A function of a matrix, such as its symmetric square root."""
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors * function(values) @ vectors.T)


def semidefinite_root(symmetric: Matrix) -> Matrix:
    """Eigenvalues that are negative or only rounding become zero, so that what is singular is seen to be."""
    values, vectors = np.linalg.eigh(symmetric)
    return np.asarray(vectors * np.sqrt(np.where(values > 1e-14 * values.max(initial=0), values, 0)))


def diagonal_of(*blocks: Matrix) -> Matrix:
    """SciPy's `block_diag` would take a tenth of a small fit's time."""
    matrix, done = np.zeros((sum(map(len, blocks)),) * 2), 0
    for each in blocks:
        own = slice(done, done := done + len(each))
        matrix[own, own] = each
    return matrix
