"""Fused loops over tiles: the loss with its gradient and Gram matrix, and the scores."""

import math

import numpy as np
from llvmlite import binding
from numba.extending import get_cython_function_address

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.compiled.intrinsics import call_address, in_order, summing
from sureline.design.compiled.losses import LOSS, SCORE, SHAPE, SLOPE, TARGET, WEIGHT
from sureline.design.compiled.tiles import PITCH, TILE, fetch_ahead, load_tile, new_tile, read_column
from sureline.jit import jit

SYRK: int = get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
# A square's sums fit AVX-512's registers, and then beat BLAS until a tile outgrows the cache.
BLAS_FROM_WIDTH = 1500 if binding.get_host_cpu_features().get("avx512f") else 60

Four = tuple[float, float, float, float]


@in_order
def add_by_blas(syrk: int, tile: Matrix, slots: int, gram: Matrix) -> None:
    """Add tile @ tile.T to the lower triangle. To Fortran, both matrices are transposed."""
    flags = np.array([ord("U"), ord("T")], dtype=np.uint8)
    sizes, one = np.array([slots, TILE, PITCH, gram.shape[1]], dtype=np.int32), np.ones(1)
    flag, size, unit = np.intp(flags.ctypes.data), np.intp(sizes.ctypes.data), np.intp(one.ctypes.data)
    arguments = flag, flag + 1, size, size + 4, unit, tile.ctypes.data, size + 8, unit, gram.ctypes.data, size + 12
    call_address(syrk, arguments, (flags, sizes, one))


@summing
def _add_multiples(sums: Four, factor: float, of: Four) -> Four:
    return (sums[0] + factor * of[0], sums[1] + factor * of[1], sums[2] + factor * of[2], sums[3] + factor * of[3])


@summing
def add_by_squares(tile: Matrix, slots: int, gram: Matrix, places: Indices, upcoming: int) -> None:
    """The same for a narrow tile, in squares of 4 x 4 whose sums stay in registers. `gram` has room to overrun."""
    flat, side = tile.reshape(-1), (slots + 3) // 4
    done, fetched = 0, 0
    for row in range(0, slots, 4):
        left = flat[row * PITCH :]
        for column in range(0, row + 1, 4):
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
            for k in range(4):
                gram[row, column + k] += a[k]
                gram[row + 1, column + k] += b[k]
                gram[row + 2, column + k] += c[k]
                gram[row + 3, column + k] += d[k]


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
def _dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(TILE):
        total += a[i] * b[i]
    return total


@summing
def _chi_squared(slope: Vector, curvature: Vector) -> float:
    total = 0.0
    for i in range(TILE):
        total += slope[i] * slope[i] / (curvature[i] + 1e-300)
    return total


@summing
def _add_moments(values: Vector, weight: Vector, sums: Vector) -> None:
    first = second = 0.0
    for i in range(TILE):
        first += weight[i] * values[i]
        second += weight[i] * values[i] * values[i]
    sums[0] += first
    sums[1] += second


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
    """Add the rows to `gradient`, and to `gram` and `moments` unless they are empty.

    Returns their loss, and with `gram` the sum of slope^2 / curvature.

    `columns` are the places of the target, the weights and the offset, with an address of 0 for one that is absent.
    `syrk` is the address of the BLAS routine, or 0 where it is the slower.
    """
    n, n_inputs, weighted = slots.shape[1], len(places), columns[1, 0] != 0
    tile, work = new_tile(1 + n_inputs), new_tile(SHAPE + 1)
    score, weight, slope, spare = work[SCORE], work[WEIGHT], work[SLOPE], work[SHAPE + 1]
    work[SHAPE, 0] = shape
    padded = n_dense + 3 if len(gram) and not syrk else 0
    squares, sums, total = np.zeros((padded, padded)), np.zeros((n_inputs, 2)), 0.0
    pearson = 0.0
    for first in range(0, n, TILE):
        count = load_tile(places, centers, scales, n_dense, slots, multipliers, coef, first, tile, score, moments)
        if columns[2, 0]:
            read_column(columns[2], first, count, spare)
            for i in range(TILE):
                score[i] += spare[i]
        read_column(columns[0], first, count, work[TARGET])
        if weighted:
            read_column(columns[1], first, count, weight)
        for i in range(TILE):
            weight[i] = 0.0 if i >= count else weight[i] if weighted else 1.0
        call_address(loss_function, (work.ctypes.data,), work)
        total += _dot(tile[0], work[LOSS])
        for slot in range(n_dense):
            gradient[slot] += _dot(tile[slot], slope)
        for j in range(len(slots)):
            values = tile[multipliers[j]]
            for i in range(count):
                gradient[np.uintp(slots[j, first + i])] += slope[i] * values[i]
        if len(gram) == 0:
            continue
        for j in range(n_inputs):
            _add_moments(tile[1 + j], weight, sums[j])
        pearson += _chi_squared(slope, score)
        _weigh(tile, 1 + n_inputs, score)
        if padded:
            add_by_squares(tile, n_dense, squares, places, first + TILE)
        else:
            add_by_blas(syrk, tile, n_dense, gram)
        add_coded(tile, n_dense, slots, multipliers, first, count, gram)
    for j in range(moments.shape[1]):
        moments[2, j], moments[3, j] = sums[j, 0], sums[j, 1]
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
    standard: Matrix,
) -> None:
    """Write out the scores for each row of `coef`, and the standardised inputs unless that matrix is empty."""
    tile, score, no_moments = new_tile(1 + len(places)), np.empty(TILE), np.empty((4, 0))
    for first in range(0, slots.shape[1], TILE):
        count = load_tile(places, centers, scales, n_dense, slots, multipliers, coef[0], first, tile, score, no_moments)
        _copy(score, scores[0, first : first + count])
        for k in range(1, len(coef)):
            _add_terms(tile, n_dense, slots, multipliers, coef[k], first, scores[k, first : first + count])
        for slot in range(len(standard)):
            _copy(tile[slot], standard[slot, first : first + count])


@jit()
def _add_terms(
    tile: Matrix, n_dense: int, slots: AnyArray, multipliers: Indices, coef: Vector, first: int, out: Vector
) -> None:
    """A further score from a tile that is loaded, rounded as the first one was."""
    for i in range(len(out)):
        out[i] = coef[0]
    for slot in range(1, n_dense):
        weight, values = coef[slot], tile[slot]
        for i in range(len(out)):
            out[i] += weight * values[i]
    for j in range(len(slots)):
        values = tile[multipliers[j]]
        for i in range(len(out)):
            out[i] += coef[np.uintp(slots[j, first + i])] * values[i]


@in_order
def _copy(values: Vector, out: Vector) -> None:
    for i in range(len(out)):
        out[i] = values[i]
