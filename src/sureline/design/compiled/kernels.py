"""Fused loops over tiles: the loss with its derivatives, and the scores."""

import math

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.compiled.intrinsics import call_address, in_order, summing
from sureline.design.compiled.losses import LOSS, SCORE, SHAPE, SLOPE, TARGET, WEIGHT
from sureline.design.compiled.products import add_by_blas, add_by_squares, add_coded
from sureline.design.compiled.tiles import TILE, load_tile, new_tile, read_column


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
    coef: Vector,
    scores: Vector,
    standard: Matrix,
) -> None:
    """Write out each row's score, and its standardised inputs unless that matrix is empty."""
    tile, score, no_moments = new_tile(1 + len(places)), np.empty(TILE), np.empty((4, 0))
    for first in range(0, len(scores), TILE):
        count = load_tile(places, centers, scales, n_dense, slots, multipliers, coef, first, tile, score, no_moments)
        _copy(score, scores[first : first + count])
        for slot in range(len(standard)):
            _copy(tile[slot], standard[slot, first : first + count])


@in_order
def _copy(values: Vector, out: Vector) -> None:
    for i in range(len(out)):
        out[i] = values[i]
