"""Reading rows from memory once, into a tile that stays in cache.

A tile holds the standardised slots of a few hundred rows, slots x rows, so every inner loop runs along
rows and vectorises, however narrow the table.
"""

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.compiled.intrinsics import (
    GROUP,
    aligned_zeros,
    greater,
    in_order,
    lesser,
    load_byte,
    load_float32,
    load_float64,
    load_int64,
    prefetch,
    transpose_square,
)
from sureline.jit import jit

FLOAT64, FLOAT32, INT64, BYTE = range(4)
TILE = 256
PITCH = TILE + GROUP  # one cache line more, or all the slots would compete for the same cache sets


@in_order
def new_tile(slots: int) -> Matrix:
    """With spare slots for the last square of the Gram matrix."""
    return aligned_zeros((slots + 3) * PITCH).reshape(slots + 3, PITCH)


@in_order
def read_column(place: Indices, first: int, count: int, out: Vector) -> None:
    stride, kind = place[1], place[2]
    start = place[0] + first * stride
    if kind == FLOAT64 and stride == 8:
        for i in range(count):
            out[i] = load_float64(start, 8 * i)
    elif kind == FLOAT64:
        for i in range(count):
            out[i] = load_float64(start, stride * i)
    elif kind == FLOAT32:
        for i in range(count):
            out[i] = load_float32(start, stride * i)
    elif kind == INT64:
        for i in range(count):
            out[i] = load_int64(start, stride * i)
    else:
        for i in range(count):
            out[i] = load_byte(start, stride * i)
    for i in range(count, TILE):
        out[i] = out[0]  # a real value, so that a short tile leaves the range alone


@in_order
def _lie_in_rows(places: Indices) -> bool:
    """Whether the slots are a group or more of neighbouring floats, as in a C-order array."""
    together = len(places) >= GROUP
    for j in range(len(places)):
        together &= places[j, 0] == places[0, 0] + 8 * j and places[j, 1] == places[0, 1]
        together &= places[j, 2] == FLOAT64
    return together


@in_order
def _read_rows(places: Indices, first: int, tile: Matrix) -> None:
    width, stride, start = len(places), places[0, 1], np.intp(tile.ctypes.data)
    for i in range(0, TILE, GROUP):
        for group in range(0, width, GROUP):
            j = min(group, width - GROUP)
            transpose_square(
                places[0, 0] + (first + i) * stride + 8 * j, stride, start + 8 * ((1 + j) * PITCH + i), 8 * PITCH
            )


@in_order
def fetch_ahead(places: Indices, column: int, first: int) -> None:
    """Start loading this column's share of the next tile."""
    stride = places[column, 1]
    if stride <= 8:
        start = places[column, 0] + first * stride
        for offset in range(0, TILE * stride, 64):
            prefetch(start + offset)
    else:  # rows lie together, so each column fetches some whole rows
        size = len(places) * (4 if places[0, 2] == FLOAT32 else 8)
        rows = range(column * TILE // len(places), (column + 1) * TILE // len(places))
        for i in rows:
            start = places[0, 0] + (first + i) * stride
            for offset in range(0, size, 64):
                prefetch(start + offset)


@jit()  # with no fused multiply-add, a score has the same bits as from `DensePart.matvec_in_order`
def load_tile(
    places: Indices,
    centers: Vector,
    scales: Vector,
    n_dense: int,
    slots: AnyArray,
    multipliers: Indices,
    coef: Vector,
    first: int,
    tile: Matrix,
    score: Vector,
    moments: Matrix,
) -> int:
    """Fill the tile and the scores from row `first` on, and return how many rows there were."""
    for_gram = moments.size > 0
    count = min(TILE, slots.shape[1] - first)
    for i in range(TILE):
        tile[0, i] = 1.0
        score[i] = coef[0]
    is_read = count == TILE and _lie_in_rows(places)
    if is_read:
        _read_rows(places, first, tile)
    for j in range(len(places)):
        u = tile[1 + j]
        if not is_read:
            read_column(places[j], first, count, u)
        center, shrink, weight = centers[j], 1 / scales[j], coef[1 + j] if 1 + j < n_dense else 0.0
        if for_gram:  # the product that follows fetches the next tile
            low, high = moments[0, j], moments[1, j]
            for i in range(TILE):
                low, high = lesser(low, u[i]), greater(high, u[i])
                u[i] = (u[i] - center) * shrink
            moments[0, j], moments[1, j] = low, high
            for i in range(TILE if weight else 0):  # least squares starts with none
                score[i] += weight * u[i]
        else:
            fetch_ahead(places, j, first + TILE)
            for i in range(TILE):
                u[i] = (u[i] - center) * shrink
                score[i] += weight * u[i]
    for j in range(len(slots)):
        values = tile[multipliers[j]]
        for i in range(count):
            score[i] += coef[np.uintp(slots[j, first + i])] * values[i]
    return count
