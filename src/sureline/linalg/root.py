"""Roots T of a matrix T T'. Without groupings a root is a plain matrix, and the functions here take both kinds."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector


@dataclass(frozen=True)
class BlockedRoot:
    """own + loadings @ shared, where the product fills only as many columns as `shared` has.

    A level's row has a few entries of its own, and follows the rows of the rest through its loadings.
    """

    own: Any  # a SciPy CSR array, with entries only in the rows of levels
    loadings: Matrix
    shared: Matrix

    __array_ufunc__ = None  # so that `array @ self` comes here

    @property
    def shape(self) -> tuple[int, int]:
        return len(self), int(self.own.shape[1])

    def __len__(self) -> int:
        return len(self.loadings)

    def __getitem__(self, rows: Any) -> "BlockedRoot":
        return replace(self, own=self.own[rows], loadings=self.loadings[rows])

    def __mul__(self, factor: float) -> "BlockedRoot":
        return replace(self, own=self.own * factor, shared=self.shared * factor)

    def __neg__(self) -> "BlockedRoot":
        return self * -1.0

    def __matmul__(self, right: AnyArray) -> AnyArray:
        return np.asarray(self.own @ right + self.loadings @ (self.shared @ right[: self.shared.shape[1]]))

    def __rmatmul__(self, left: AnyArray) -> AnyArray:
        product = np.asarray(left @ self.own)
        product[..., : self.shared.shape[1]] += left @ self.loadings @ self.shared
        return product

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        dense: Matrix = self.own.toarray()
        dense[:, : self.shared.shape[1]] += self.loadings @ self.shared
        return dense

    def squared_lengths(self, rows: AnyArray, loadings: Matrix) -> Vector:
        """Of combinations that have these `loadings`, and each the own part of one of `rows`."""
        own, across, square = self._products
        is_diagonal = square.shape == (np.count_nonzero(square),) * 2 and square.diagonal().all()
        spread = loadings * square.diagonal() if is_diagonal else loadings @ square
        squares = own[rows] + np.einsum("ij,ij->i", spread, spread)
        return np.asarray(squares if across is None else squares + 2 * np.einsum("ij,ij->i", loadings, across[rows]))

    def strip(self, width: int) -> tuple[Matrix, Vector]:
        """The first `width` columns of T T', which are those of the rest, and its whole diagonal."""
        if width not in self._strips:
            _, across, square = self._products
            columns = self.loadings @ (square @ (self.loadings[:width] @ square).T)
            columns = columns if across is None else columns + across @ self.loadings[:width].T
            self._strips[width] = columns, self.squared_lengths(np.arange(len(self)), self.loadings)
        return self._strips[width]

    @cached_property
    def _strips(self) -> dict[int, tuple[Matrix, Vector]]:
        return {}

    def chi_squared(self, values: Vector) -> float | None:
        """values' (T T')^-1 values, by Woodbury's identity. None unless each row has a column all its own."""
        own, across, square = self._products
        if not (own > 0).all() or np.bincount(self.own.indices).max() > 1:
            return None
        spread = self.loadings @ square
        left = spread if across is None else np.hstack([spread, self.loadings, across])
        right = spread if across is None else np.hstack([spread, across, self.loadings])
        scaled = values / own
        inner = np.eye(left.shape[1]) + right.T @ (left / own[:, None])
        return float(values @ scaled - scaled @ left @ np.linalg.solve(inner, scaled @ right))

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
    scale = np.abs(root.shared).max(initial=1e-300)
    size = np.maximum(np.abs(root.loadings).max(axis=1, initial=0) * scale, abs(root.own).sum(axis=1)).clip(1e-300)
    own = root.own.multiply(1 / size[:, None]).tocsr()
    unit = BlockedRoot(own, root.loadings * scale / size[:, None], root.shared / scale)
    return np.asarray(size * np.sqrt(np.maximum(unit.squared_lengths(np.arange(len(root)), unit.loadings), 0)))


def mapped(along_rows: Callable[[AnyArray], AnyArray], root: Root) -> Root:
    """After a linear map that leaves a change of the levels alone as it is, as a change of units does."""
    return replace(root, loadings=along_rows(root.loadings)) if isinstance(root, BlockedRoot) else along_rows(root)


def placed(root: Root, rows: Indices, n_rows: int) -> Root:
    """Among rows of zeros."""
    if not isinstance(root, BlockedRoot):
        whole = np.zeros((n_rows, *root.shape[1:]))
        whole[rows] = root
        return whole
    entries = root.own.tocoo()
    own = sparse_matrix(entries.data, rows[entries.row], entries.col, (n_rows, root.shape[1]))
    return BlockedRoot(own, placed(root.loadings, rows, n_rows), root.shared)


def dense_root(root: Root) -> Matrix:
    """A plain root of the same matrix, without the columns that only other rows' levels need."""
    if not isinstance(root, BlockedRoot):
        return np.asarray(root)
    used = np.zeros(root.shape[1], dtype=bool)
    used[root.own.indices] = True
    shared = np.pad(root.shared, ((0, 0), (0, len(used) - root.shared.shape[1])))
    own = root.own[:, used].toarray() + root.loadings @ shared[:, used]
    return np.hstack([root.loadings @ square_root(root.shared[:, ~used[: root.shared.shape[1]]]), own])


def sparse_matrix(values: Vector, rows: AnyArray, columns: AnyArray, shape: tuple[int, int]) -> Any:
    """Values in the same place are added up."""
    from scipy import sparse

    return sparse.csr_array((values, (rows, columns)), shape=shape)


def square_root(wide: Matrix) -> Matrix:
    """A root of wide @ wide.T that is no wider than it is tall."""
    return np.asarray(np.linalg.qr(wide.T, mode="r")).T if wide.shape[1] > len(wide) else wide
