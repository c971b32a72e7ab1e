"""The part of a design matrix that a sparse matrix gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True)
class SparsePart:
    """It is never centred, and the only part beside it is the constant."""

    slots: slice
    values: "csr_array"  # rows x slots

    def matvec(self, coef: AnyArray) -> AnyArray:
        return np.asarray(self.values @ coef[self.slots])

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        return np.asarray(self.values.T @ by_row)

    def cross(self, earlier: Any, weight: Vector) -> Matrix:
        if earlier is self:
            return np.asarray((self.values.T @ (self.values * weight[:, None]).tocsr()).toarray())
        return self.rmatvec(weight[:, None])

    def sums(self, weight: Vector) -> tuple[Vector, Vector]:
        """Of each slot's values, and of their squares."""
        return self.rmatvec(weight), self.values.power(2).T @ weight

    def write(self, matrix: Matrix) -> None:
        matrix[:, self.slots] = self.values.toarray()
