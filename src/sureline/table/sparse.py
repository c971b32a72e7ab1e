"""The numbers of a SciPy sparse matrix, as a batch holds them."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Vector

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


@dataclass(frozen=True)
class SparseNumbers:
    """A sequence of columns, like any batch's numbers. Only a column or a few rows at a time are ever written out."""

    matrix: "csr_array"  # rows x columns, of float64, with no cell twice

    @classmethod
    def joined(cls, parts: Sequence[Any]) -> "SparseNumbers":
        from scipy import sparse

        return cls(sparse.vstack([part.matrix for part in parts], format="csr"))

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    def __getitem__(self, column: int) -> Vector:
        values, held = np.zeros(self.matrix.shape[0]), slice(*self.by_column.indptr[column : column + 2])
        values[self.by_column.indices[held]] = self.by_column.data[held]
        return values

    def __iter__(self) -> Iterator[Vector]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return np.asarray(self.matrix.toarray().T, dtype=dtype)

    @cached_property
    def by_column(self) -> "csc_array":
        return self.matrix.tocsc()

    def take(self, rows: slice | Indices | Mask) -> "SparseNumbers":
        return SparseNumbers(self.matrix[rows])

    def over(self, scales: Vector) -> "csr_array":
        matrix = self.matrix
        return type(matrix)((matrix.data / scales[matrix.indices], matrix.indices, matrix.indptr), shape=matrix.shape)

    def not_finite(self) -> list[int]:
        """The columns with a missing or infinite value."""
        return list(np.unique(self.matrix.indices[~np.isfinite(self.matrix.data)]).tolist())

    def ends(self) -> tuple[Vector, Vector]:
        """Each column's least and greatest value."""
        if self.matrix.shape[0] == 0:
            return np.full(len(self), np.inf), np.full(len(self), -np.inf)
        return self.by_column.min(axis=0).toarray(), self.by_column.max(axis=0).toarray()
