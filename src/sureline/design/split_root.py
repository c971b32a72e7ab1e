"""The root of a covariance of many levels, as a sparse matrix plus one of low rank."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector


@dataclass(frozen=True)
class SplitRoot:
    """own + loadings @ shared, where the product fills only as many columns as `shared` has.

    A level's error is that of its own rows' mean, plus what the other coefficients' errors pass on to it.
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

    def __getitem__(self, rows: Any) -> "SplitRoot":
        return replace(self, own=self.own[rows], loadings=self.loadings[rows])

    def __mul__(self, factor: float) -> "SplitRoot":
        return replace(self, own=self.own * factor, loadings=self.loadings * factor)

    def __neg__(self) -> "SplitRoot":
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

    def mapped(self, along_rows: Callable[[AnyArray], AnyArray]) -> "SplitRoot":
        """After a linear map that leaves a change of the levels alone as it is, as the change of units does."""
        return replace(self, loadings=along_rows(self.loadings))

    def placed(self, rows: Indices, n_rows: int) -> "SplitRoot":
        """Among rows of zeros."""
        entries, loadings = self.own.tocoo(), np.zeros((n_rows, self.loadings.shape[1]))
        loadings[rows] = self.loadings
        own = sparse_matrix(entries.data, rows[entries.row], entries.col, (n_rows, self.shape[1]))
        return SplitRoot(own, loadings, self.shared)

    def squared_lengths(self, rows: AnyArray, loadings: Matrix) -> Vector:
        """Of combinations that have these `loadings`, and each the own part of one of `rows`."""
        own, across, square = self._products
        spread = loadings @ square
        squares = own[rows] + np.einsum("ij,ij->i", spread, spread)
        return np.asarray(squares if across is None else squares + 2 * np.einsum("ij,ij->i", loadings, across[rows]))

    def lengths(self) -> Vector:
        """Of the rows, even where their squares would overflow or vanish."""
        size = np.maximum(np.abs(self.loadings).max(axis=1, initial=1e-300), abs(self.own).sum(axis=1))
        unit = SplitRoot(self.own.multiply(1 / size[:, None]).tocsr(), self.loadings / size[:, None], self.shared)
        return np.asarray(size * np.sqrt(np.maximum(unit.squared_lengths(np.arange(len(self)), unit.loadings), 0)))

    def chi_squared(self, values: Vector) -> float | None:
        """Of `values` with this root, by Woodbury's identity. None unless each row has an error all its own."""
        own, across, square = self._products
        if not (own > 0).all() or np.bincount(self.own.indices).max() > 1:
            return None
        spread = self.loadings @ square
        left = spread if across is None else np.hstack([spread, self.loadings, across])
        right = spread if across is None else np.hstack([spread, across, self.loadings])
        scaled = values / own
        inner = np.eye(left.shape[1]) + right.T @ (left / own[:, None])
        return float(values @ scaled - scaled @ left @ np.linalg.solve(inner, scaled @ right))

    def narrowed(self) -> Matrix:
        """A dense root of the same covariance, without the columns that only other rows' levels need."""
        used = np.zeros(self.shape[1], dtype=bool)
        used[self.own.indices] = True
        shared = np.pad(self.shared, ((0, 0), (0, len(used) - self.shared.shape[1])))
        own = self.own[:, used].toarray() + self.loadings @ shared[:, used]
        return np.hstack([self.loadings @ square_root(self.shared[:, ~used[: self.shared.shape[1]]]), own])

    @cached_property
    def _products(self) -> tuple[Vector, Matrix | None, Matrix]:
        overlap = self.own[:, : self.shared.shape[1]]
        across = overlap @ self.shared.T if overlap.nnz else None
        return self.own.power(2).sum(axis=1), across, square_root(self.shared)


def row_lengths(root: Matrix | SplitRoot) -> Vector:
    return root.lengths() if isinstance(root, SplitRoot) else np.linalg.norm(root, axis=1)


def sparse_matrix(values: Vector, rows: AnyArray, columns: AnyArray, shape: tuple[int, int]) -> Any:
    """Values in the same place are added up."""
    from scipy import sparse

    return sparse.csr_array((values, (rows, columns)), shape=shape)


def square_root(wide: Matrix) -> Matrix:
    """A root of wide @ wide.T that is no wider than it is tall."""
    return np.asarray(np.linalg.qr(wide.T, mode="r")).T if wide.shape[1] > len(wide) else wide
