"""The compiled pass: twins of the NumPy block operations. Importing this module loads numba.

Rows are read from memory once, into a *tile* that stays in cache. It holds the standardised slots of a few hundred
rows, slots x rows, so every inner loop runs along rows and vectorises, however narrow the table.
"""

import math
from collections.abc import Callable, Sequence
from functools import cache
from typing import Any

import numba
import numpy as np
from llvmlite import binding
from numba.extending import get_cython_function_address, register_jitable

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design import intrinsics as machine
from sureline.design.design import Design
from sureline.design.intrinsics import GROUP, INLINED
from sureline.design.parts import gram_with_levels
from sureline.jit import callback, jit
from sureline.linalg.gram import Gram

FLOAT64, FLOAT32, INT64, BYTE = range(4)
TILE = 256
PITCH = TILE + GROUP  # one cache line more, or all the slots would compete for the same cache sets
# The rows of the work space. The curvature replaces the score.
SCORE, TARGET, WEIGHT, LOSS, SLOPE, SHAPE = range(6)

SYRK: int = get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
_FEATURES = binding.get_host_cpu_features()
# The Gram matrix is summed in squares that fit the vector registers, which beat BLAS until a tile outgrows the cache.
SIDE, BLAS_FROM_WIDTH = (4, 1500) if _FEATURES.get("avx512f") else (3, 200) if _FEATURES.get("avx2") else (4, 60)

Columns = AnyArray | Sequence[AnyArray | None]
Four = tuple[float, float, float, float]

# Sums may be taken in any order. Elsewhere order matters: x - center must be rounded first.
summing = jit("reassoc", "contract", "nsz")
in_order = jit("contract")

_READABLE = {
    np.dtype(np.float64): FLOAT64,
    np.dtype(np.float32): FLOAT32,
    np.dtype(np.int64): INT64,
    np.dtype(np.bool_): BYTE,
}


class Passes:
    """Some rows of a design matrix: inputs with their scaling, and each coded part's slots and input."""

    def __init__(self, inputs: Columns, design: Design, cells: Sequence[AnyArray], n_rows: int) -> None:
        starts, slots = [design.slots[term].start for term in design.coded], np.empty((len(cells), n_rows), np.int32)
        for k, start in enumerate(starts):
            np.add(cells[k], start, out=slots[k])
        places, self._owners = _locate(inputs)
        self._rows = places, design.centers, design.scales, design.n_dense, slots, design.input_of_slot.take(starts)
        self._design, self._n_rows = design, n_rows

    def quadratic(
        self, derivatives: Callable[..., Any], shape: float, columns: Columns, coef: Vector, hessian: bool
    ) -> tuple[float, Vector, Gram, Matrix, float]:
        """`columns` are the target, the weights and the offset."""
        (places, _owners), design = _locate(columns), self._design
        n_narrow, has_levels = design.n_narrow, hessian and design.n_narrow < len(coef)
        gradient, gram = np.zeros(len(coef)), np.zeros((len(coef), n_narrow + has_levels) if hessian else (0, 0))
        moments = np.empty((4, len(design.centers) if hessian else 0))
        functions = compiled_loss(derivatives).address, SYRK if design.n_dense >= BLAS_FROM_WIDTH else 0
        value, pearson = add_quadratic(
            *self._rows, places, *functions, float(shape), np.array(coef), gradient, gram, moments
        )
        rest, sums = gram[:n_narrow, :n_narrow], gram[n_narrow:]
        whole = gram_with_levels(rest, sums[:, :-1], sums[:, -1:]) if has_levels else Gram(gram)
        return value, gradient, whole, moments, pearson

    def matvec(self, coef: AnyArray) -> AnyArray:
        by_score = np.array(coef.T, order="C", ndmin=2)
        scores = np.empty((len(by_score), self._n_rows))
        fill_rows(*self._rows, by_score, scores, np.empty(0), np.empty((0, 0)))
        return scores.T if coef.ndim == 2 else scores[0]

    def squared_lengths(self, root: Matrix) -> Vector:
        lengths = np.zeros(self._n_rows)
        fill_rows(*self._rows, np.array(root.T, order="C"), np.empty((0, 0)), lengths, np.empty((0, 0)))
        return lengths

    def standard(self) -> Matrix:
        standard = np.empty((1 + len(self._design.centers), self._n_rows))
        fill_rows(*self._rows, np.empty((0, 0)), np.empty((0, 0)), np.empty(0), standard)
        return standard


def _locate(columns: Columns) -> tuple[Indices, object]:
    """Each as (address, stride, type), so that one kernel reads any array or data frame in place. None is at 0.

    The addresses are good for as long as the second result lives.
    """
    if isinstance(columns, np.ndarray):
        matrix = _readable(columns)
        places = np.empty((len(matrix), 3), dtype=np.int64)
        places[:] = matrix.ctypes.data, matrix.strides[1], _READABLE[matrix.dtype]
        places[:, 0] += matrix.strides[0] * np.arange(len(matrix))
        return places, matrix
    owners = [None if each is None else _readable(each) for each in columns]
    found = [(0, 0, 0) if c is None else (c.ctypes.data, c.strides[0], _READABLE[c.dtype]) for c in owners]
    return np.array(found, dtype=np.int64).reshape(-1, 3), owners


def _readable(values: AnyArray) -> AnyArray:
    return values if values.dtype in _READABLE else values.astype(np.float64)


@cache
def compiled_loss(derivatives: Callable[..., Any]) -> Any:
    register_jitable(**INLINED)(derivatives)
    edition = derivatives.__code__.co_code

    def over_tile(address: Any) -> None:
        len(edition)  # part of the closure, and so of the key under which numba keeps the result
        work = numba.carray(address, (SHAPE + 1) * PITCH)
        shape = work[SHAPE * PITCH]
        for i in range(TILE):
            loss, slope, curvature = derivatives(work[SCORE * PITCH + i], work[TARGET * PITCH + i], shape)
            weight = work[WEIGHT * PITCH + i]
            work[LOSS * PITCH + i], work[SLOPE * PITCH + i] = weight * loss, weight * slope
            work[SCORE * PITCH + i] = weight * curvature

    return callback(numba.void(numba.types.CPointer(numba.float64)), over_tile)


@in_order
def new_tile(slots: int) -> Matrix:
    """Zeros that start on a cache line, with spare slots for the last square of the Gram matrix."""
    memory = np.zeros((slots + 3) * PITCH + GROUP)
    skip = (GROUP - memory.ctypes.data // 8 % GROUP) % GROUP
    return memory[skip : skip + (slots + 3) * PITCH].reshape(slots + 3, PITCH)


@in_order
def read_column(place: Indices, first: int, count: int, out: Vector) -> None:
    stride, kind = place[1], place[2]
    start = place[0] + first * stride
    if kind == FLOAT64 and stride == 8:
        for i in range(count):
            out[i] = machine.load_float64(start, 8 * i)
    elif kind == FLOAT64:
        for i in range(count):
            out[i] = machine.load_float64(start, stride * i)
    elif kind == FLOAT32:
        for i in range(count):
            out[i] = machine.load_float32(start, stride * i)
    elif kind == INT64:
        for i in range(count):
            out[i] = machine.load_int64(start, stride * i)
    else:
        for i in range(count):
            out[i] = machine.load_byte(start, stride * i)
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
            machine.transpose_square(
                places[0, 0] + (first + i) * stride + 8 * j, stride, start + 8 * ((1 + j) * PITCH + i), 8 * PITCH
            )


@in_order
def fetch_ahead(places: Indices, column: int, first: int) -> None:
    """Start loading this column's share of the next tile."""
    stride, width = places[column, 1], len(places)
    if stride <= 8:
        _fetch(places[column, 0] + first * stride, TILE * stride)
        return
    # Rows lie together, so each column fetches some whole rows.
    start, n_rows = places[0, 0] + (first + column * TILE // width) * stride, -(-TILE // width)
    if stride <= 64:
        _fetch(start, n_rows * stride)
    else:
        for i in range(n_rows):
            _fetch(start + i * stride, width * (4 if places[0, 2] == FLOAT32 else 8))


@in_order
def _fetch(start: int, n_bytes: int) -> None:
    for offset in range(0, n_bytes, 64):
        machine.prefetch(start + offset)


@in_order
def load_tile(
    places: Indices, centers: Vector, scales: Vector, first: int, count: int, tile: Matrix, ends: Matrix
) -> None:
    """Fill the tile with `count` rows from `first` on. Widen the inputs' `ends` to hold them, unless that is empty."""
    tile[0] = 1.0
    is_read = count == TILE and _lie_in_rows(places)
    if is_read:
        _read_rows(places, first, tile)
    for j in range(len(places)):
        u, center, shrink = tile[1 + j], centers[j], 1 / scales[j]
        if not is_read:
            read_column(places[j], first, count, u)
        if ends.size:  # as for a Gram matrix, whose product fetches the next tile
            low, high = ends[0, j], ends[1, j]
            for i in range(count):
                low, high = machine.lesser(low, u[i]), machine.greater(high, u[i])
            ends[0, j], ends[1, j] = low, high
        else:
            fetch_ahead(places, j, first + TILE)
        for i in range(TILE):
            u[i] = (u[i] - center) * shrink


@jit()  # with no fused multiply-add, a score has the same bits as from `DensePart.matvec_in_order`
def _score(
    tile: Matrix, n_dense: int, slots: AnyArray, multipliers: Indices, coef: Vector, first: int, out: Vector
) -> None:
    out[:] = coef[0]
    for slot in range(1, n_dense):
        weight, values = coef[slot], tile[slot]
        for i in range(len(out)):
            out[i] += weight * values[i]
    for j in range(len(slots)):
        values = tile[multipliers[j]]
        for i in range(len(out)):
            out[i] += coef[np.uintp(slots[j, first + i])] * values[i]


@in_order
def add_by_blas(syrk: int, tile: Matrix, slots: int, gram: Matrix) -> None:
    """Add tile @ tile.T to the lower triangle. To Fortran, both matrices are transposed."""
    flags = np.array([ord("U"), ord("T")], dtype=np.uint8)
    sizes, one = np.array([slots, TILE, PITCH, gram.shape[1]], dtype=np.int32), np.ones(1)
    flag, size, unit = np.intp(flags.ctypes.data), np.intp(sizes.ctypes.data), np.intp(one.ctypes.data)
    arguments = flag, flag + 1, size, size + 4, unit, tile.ctypes.data, size + 8, unit, gram.ctypes.data, size + 12
    machine.call_address(syrk, arguments, (flags, sizes, one))


@summing
def _add_multiples(sums: Four, factor: float, of: Four) -> Four:
    return (sums[0] + factor * of[0], sums[1] + factor * of[1], sums[2] + factor * of[2], sums[3] + factor * of[3])


@summing
def add_by_squares(tile: Matrix, slots: int, gram: Matrix, places: Indices, upcoming: int) -> None:
    """The same for a narrow tile, in squares whose sums stay in registers. `gram` has room to overrun.

    The compiler drops the products that lie beyond `SIDE`.
    """
    flat, side = tile.reshape(-1), (slots + SIDE - 1) // SIDE
    done, fetched = 0, 0
    for row in range(0, slots, SIDE):
        left = flat[row * PITCH :]
        for column in range(0, row + 1, SIDE):
            done += 1
            while fetched * (side * (side + 1) // 2) < done * len(places):  # the next tile loads while we multiply
                fetch_ahead(places, fetched, upcoming)
                fetched += 1
            right = flat[column * PITCH :]
            a = b = c = d = (0.0, 0.0, 0.0, 0.0)
            for i in range(TILE):
                others = (right[i], right[i + PITCH], right[i + 2 * PITCH], right[i + 3 * PITCH])
                a = _add_multiples(a, left[i], others)
                b = _add_multiples(b, left[i + PITCH], others)
                c = _add_multiples(c, left[i + 2 * PITCH], others)
                d = _add_multiples(d, left[i + 3 * PITCH], others)
            square = (a, b, c, d)
            for j in range(SIDE):
                for k in range(SIDE):
                    gram[row + j, column + k] += square[j][k]


@in_order
def add_coded(
    tile: Matrix, n_dense: int, slots: AnyArray, multipliers: Indices, first: int, count: int, gram: Matrix
) -> None:
    """Each row adds to one row of the Gram matrix for each coded part. The tile holds sqrt(curvature) x its values.

    Eliminated levels share the last column, which then holds their diagonal.
    """
    last = np.uintp(gram.shape[1] - 1)
    for j in range(len(slots)):
        values = tile[multipliers[j]]
        for i in range(count):
            slot, value = np.uintp(slots[j, first + i]), values[i]
            for k in range(n_dense):
                gram[slot, k] += value * tile[k, i]
            for k in range(j + 1):
                gram[slot, min(np.uintp(slots[k, first + i]), last)] += value * tile[np.uintp(multipliers[k]), i]


@summing
def _dot(a: Vector, b: Vector, count: int) -> float:
    """A loop of fixed length would be unrolled into one chain of additions, each waiting for the last."""
    total = 0.0
    for i in range(count):
        total += a[i] * b[i]
    return total


@summing
def _chi_squared(slope: Vector, curvature: Vector) -> float:
    total = 0.0
    for i in range(TILE):
        total += slope[i] * slope[i] / (curvature[i] + 1e-300)
    return total


@summing
def _add_moments(values: Vector, weight: Vector, moments: Matrix, j: int) -> None:
    first = second = 0.0
    for i in range(TILE):
        first += weight[i] * values[i]
        second += weight[i] * values[i] * values[i]
    moments[2, j] += first
    moments[3, j] += second


@in_order
def add_quadratic(
    places: Indices,
    centers: Vector,
    scales: Vector,
    n_dense: int,
    slots: AnyArray,
    multipliers: Indices,
    columns: Indices,
    loss_function: int,
    syrk: int,
    shape: float,
    coef: Vector,
    gradient: Vector,
    gram: Matrix,
    moments: Matrix,
) -> tuple[float, float]:
    """Add the rows to `gradient`. Unless they are empty, add them to `gram` and fill `moments`.

    Returns their loss, and with `gram` the sum of slope^2 / curvature.

    `columns` are the places of the target, the weights and the offset, with an address of 0 for one that is absent.
    `syrk` is the address of the BLAS routine, or 0 where it is the slower.
    """
    n, n_inputs = slots.shape[1], len(places)
    tile, work = new_tile(1 + n_inputs), new_tile(SHAPE + 1)
    score, weight, slope, spare = work[SCORE], work[WEIGHT], work[SLOPE], work[SHAPE + 1]
    work[WEIGHT], work[SHAPE, 0] = 1.0, shape
    padded = n_dense + 3 if len(gram) and not syrk else 0
    squares, total = np.zeros((padded, padded)), 0.0
    moments[0], moments[1], moments[2:] = np.inf, -np.inf, 0.0
    pearson, n_scored = 0.0, n_dense if coef[1:n_dense].any() else 1  # least squares starts with no slopes
    for first in range(0, n, TILE):
        count = min(TILE, n - first)
        load_tile(places, centers, scales, first, count, tile, moments)
        _score(tile, n_scored, slots, multipliers, coef, first, score[:count])
        score[count:] = score[0]
        if columns[2, 0]:
            read_column(columns[2], first, count, spare)
            for i in range(TILE):
                score[i] += spare[i]
        read_column(columns[0], first, count, work[TARGET])
        fetch_ahead(columns[:1], 0, first + TILE)
        if columns[1, 0]:
            read_column(columns[1], first, count, weight)
        weight[count:] = 0.0
        machine.call_address(loss_function, (work.ctypes.data,), work)
        total += _dot(tile[0], work[LOSS], count)
        for slot in range(n_dense):
            gradient[slot] += _dot(tile[slot], slope, count)
        for j in range(len(slots)):
            values = tile[multipliers[j]]
            for i in range(count):
                gradient[np.uintp(slots[j, first + i])] += slope[i] * values[i]
        if len(gram) == 0:
            continue
        for j in range(n_inputs):
            _add_moments(tile[1 + j], weight, moments, j)
        pearson += _chi_squared(slope, score)
        _weigh(tile, 1 + n_inputs, score)
        if padded:
            add_by_squares(tile, n_dense, squares, places, first + TILE)
        else:
            add_by_blas(syrk, tile, n_dense, gram)
        add_coded(tile, n_dense, slots, multipliers, first, count, gram)
    for row in range(padded - 3):
        for column in range(row + 1):
            gram[row, column] += squares[row, column]
    return total, pearson


@in_order
def _weigh(tile: Matrix, height: int, curvature: Vector) -> None:
    """Multiply each row of data by the root of its curvature, unless all are 1."""
    others = 0
    for i in range(TILE):
        others += curvature[i] != 1.0
    if others:
        for i in range(TILE):
            curvature[i] = math.sqrt(curvature[i])
        for slot in range(height):
            values = tile[slot]
            for i in range(TILE):
                values[i] *= curvature[i]


@in_order
def fill_rows(
    places: Indices,
    centers: Vector,
    scales: Vector,
    n_dense: int,
    slots: AnyArray,
    multipliers: Indices,
    coef: Matrix,
    scores: Matrix,
    squares: Vector,
    standard: Matrix,
) -> None:
    """Fill whichever are not empty: the scores for each row of `coef`, their sums of squares, and the inputs."""
    n, tile, spare, no_ends = slots.shape[1], new_tile(1 + len(places)), np.empty(TILE), np.empty((2, 0))
    for first in range(0, n, TILE):
        count, sums = min(TILE, n - first), squares[first : first + TILE]
        load_tile(places, centers, scales, first, count, tile, no_ends)
        for k in range(len(coef)):
            score = scores[k, first : first + count] if len(scores) else spare[:count]
            _score(tile, n_dense, slots, multipliers, coef[k], first, score)
            for i in range(len(sums)):
                sums[i] += score[i] * score[i]
        for slot in range(len(standard)):
            values, out = tile[slot], standard[slot, first : first + count]
            for i in range(count):
                out[i] = values[i]
