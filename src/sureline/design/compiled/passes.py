"""Handing rows to the kernels without copying them."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.compiled import kernels, tiles
from sureline.design.compiled.losses import compiled_loss
from sureline.design.parts import gram_with_levels
from sureline.linalg.gram import Gram

_READABLE = {
    np.dtype(np.float64): tiles.FLOAT64,
    np.dtype(np.float32): tiles.FLOAT32,
    np.dtype(np.int64): tiles.INT64,
    np.dtype(np.bool_): tiles.BYTE,
}


class Passes:
    """Some rows of a design matrix: inputs with their scaling, and each coded part's slots and input."""

    def __init__(
        self,
        inputs: AnyArray | Sequence[AnyArray],
        centers: Vector,
        scales: Vector,
        n_dense: int,
        slots: AnyArray,
        multipliers: Indices,
        n_narrow: int,
    ) -> None:
        self._n_narrow, self._syrk = n_narrow, kernels.SYRK if n_dense >= kernels.BLAS_FROM_WIDTH else 0
        self._inputs = _Located(inputs)
        self._rows = self._inputs.places, centers, scales, n_dense, slots, multipliers
        self._n_rows, self._n_inputs = slots.shape[1], len(centers)

    def quadratic(
        self,
        derivatives: Callable[..., Any],
        shape: float,
        columns: tuple[Vector, Vector | None, Vector | None],
        coef: Vector,
        hessian: bool,
    ) -> tuple[float, Vector, Gram, Matrix, float]:
        """`columns` are the target, the weights and the offset."""
        located = _Located([columns[0] if each is None else each for each in columns])
        located.places[[each is None for each in columns], 0] = 0
        has_levels = hessian and self._n_narrow < len(coef)
        width = self._n_narrow + has_levels
        gradient, gram = np.zeros(len(coef)), np.zeros((len(coef), width) if hessian else (0, 0))
        moments = np.full((4, self._n_inputs if hessian else 0), [[np.inf], [-np.inf], [0], [0]])
        functions = compiled_loss(derivatives).address, self._syrk
        value, pearson = kernels.add_quadratic(
            *self._rows, located.places, *functions, float(shape), np.array(coef), gradient, gram, moments
        )
        rest, sums = gram[: self._n_narrow, : self._n_narrow], gram[self._n_narrow :]
        return (
            value,
            gradient,
            gram_with_levels(rest, sums[:, :-1], sums[:, -1:]) if has_levels else Gram(gram),
            moments,
            pearson,
        )

    def matvec(self, coef: AnyArray) -> AnyArray:
        by_score = np.array(coef.T, order="C", ndmin=2)
        scores = np.empty((len(by_score), self._n_rows))
        kernels.fill_rows(*self._rows, by_score, scores, np.empty((0, 0)))
        return scores.T if coef.ndim == 2 else scores[0]

    def standard(self, n_slots: int) -> Matrix:
        standard = np.empty((1 + self._n_inputs, self._n_rows))
        kernels.fill_rows(*self._rows, np.zeros((1, n_slots)), np.empty((1, self._n_rows)), standard)
        return standard


class _Located:
    """Columns as (address, stride, type), so that one kernel reads any array or data frame in place.

    The addresses are good for as long as this object lives.
    """

    def __init__(self, columns: AnyArray | Sequence[AnyArray]) -> None:
        self.places: Indices = np.empty((len(columns), 3), dtype=np.int64)
        if isinstance(columns, np.ndarray):
            matrix = _readable(columns)
            self._owners = [matrix]
            self.places[:] = matrix.ctypes.data, matrix.strides[1], _READABLE[matrix.dtype]
            self.places[:, 0] += matrix.strides[0] * np.arange(len(matrix))
        elif columns:
            self._owners = [_readable(column) for column in columns]
            self.places[:] = [(c.ctypes.data, c.strides[0], _READABLE[c.dtype]) for c in self._owners]


def _readable(values: AnyArray) -> AnyArray:
    return values if values.dtype in _READABLE else values.astype(np.float64)
