"""Handing a block to the kernels without copying it."""

from collections.abc import Sequence

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.compiled import kernels, tiles
from sureline.design.compiled.bands import new_bands, store_sums

_READABLE = {
    np.dtype(np.float64): tiles.FLOAT64,
    np.dtype(np.float32): tiles.FLOAT32,
    np.dtype(np.int64): tiles.INT64,
    np.dtype(np.bool_): tiles.BYTE,
}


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


def quadratic(block: Block, coef: Vector, hessian: bool) -> tuple[float, Vector, Matrix, Vector, Vector]:
    design, weight = block.design, block.batch.weight
    numbers = _Located(block.batch.numbers)
    extras = _Located([block.target] if weight is None else [block.target, weight])
    size = design.n_slots if hessian else 0
    gradient, gram = np.zeros(design.n_slots), np.zeros((size, size))
    extent = np.full((2, len(design.numbers) if hessian else 0), [[np.inf], [-np.inf]])
    bands = new_bands(design, coef, tiles.TILE) if design.curves else None
    value = kernels.add_quadratic(
        numbers.places,
        design.degrees,
        design.centers,
        design.scales,
        block.level_slots,
        extras.places,
        block.outcome.scale,
        block.outcome.classes is not None,
        np.array(coef),
        gradient,
        gram,
        extent,
        bands,
    )
    if bands is not None:
        store_sums(bands, gradient, gram)
    return value, gradient, gram, extent[0], extent[1]


def scores(block: Block, coef: Vector) -> Vector:
    found = np.empty(len(block))
    _fill(block, coef, found, np.empty((0, 0)))
    return found


def powers(block: Block) -> Matrix:
    found = np.empty((block.design.n_dense, len(block)))
    _fill(block, np.zeros(block.design.n_slots), np.empty(len(block)), found)
    return found


def _fill(block: Block, coef: Vector, scores: Vector, powers: Matrix) -> None:
    design, numbers = block.design, _Located(block.batch.numbers)
    scaling = design.degrees, design.centers, design.scales
    kernels.fill_rows(numbers.places, *scaling, block.level_slots, np.array(coef), scores, powers)
