"""Fused loops over tiles: the loss with its derivatives, and the scores."""

import math

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.compiled.bands import Bands, add_band_gradient, add_band_products, load_bands
from sureline.design.compiled.by_rows import FROM_WIDTH, add_rows, score_rows
from sureline.design.compiled.elementary import exp_of_minus, log_one_plus
from sureline.design.compiled.intrinsics import in_order, summing
from sureline.design.compiled.tiles import PITCH, TILE, fetch_ahead, lie_in_rows, load_tile, new_tile, read_column

Four = tuple[float, float, float, float]


@in_order
def _cross_entropy(score: Vector, y: Vector, weight: Vector, value: Vector, slope: Vector) -> None:
    """Fill `value` and `slope`, and turn each weight into the row's curvature."""
    for i in range(TILE):
        slope[i] = exp_of_minus(abs(score[i]))
    for i in range(TILE):
        value[i] = log_one_plus(slope[i])
    for i in range(TILE):
        sign, odds = 2 * y[i] - 1, slope[i]
        margin, likelier = sign * score[i], 1 / (1 + odds)
        value[i] = weight[i] * (value[i] - (0.0 if margin > 0 else margin))
        slope[i] = -sign * weight[i] * likelier * (odds if margin > 0 else 1.0)
        weight[i] *= odds * likelier * likelier


@summing
def _dot(a: Vector, b: Vector) -> float:
    total = 0.0
    for i in range(TILE):
        total += a[i] * b[i]
    return total


@summing
def _add_multiples(sums: Four, factor: float, of: Four) -> Four:
    return (sums[0] + factor * of[0], sums[1] + factor * of[1], sums[2] + factor * of[2], sums[3] + factor * of[3])


@summing
def _add_products(tile: Matrix, slots: int, gram: Matrix, places: Indices, upcoming: int) -> None:
    """Add tile @ tile.T to the lower triangle, in squares of 4 x 4 whose sums stay in registers."""
    flat, side = tile.reshape(-1), (slots + 3) // 4
    done, fetched = 0, 0
    for row in range(0, slots, 4):
        left = flat[row * PITCH :]
        for column in range(0, row + 1, 4):
            done += 1
            while fetched * (side * (side + 1) // 2) < done * len(places):  # memory works while we multiply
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
def _add_levels(tile: Matrix, n_dense: int, slots: AnyArray, first: int, count: int, gram: Matrix) -> None:
    """Each row adds to one row of the Gram matrix for each category. tile[0] holds sqrt(curvature)."""
    for j in range(len(slots)):
        for i in range(count):
            slot, root = slots[j, first + i], tile[0, i]
            for k in range(n_dense):
                gram[slot, k] += root * tile[k, i]
            for k in range(j + 1):
                gram[slot, slots[k, first + i]] += root * root


@in_order
def add_quadratic(
    places: Indices,
    degrees: Indices,
    centers: Vector,
    scales: Vector,
    level_slots: AnyArray,
    target_and_weight: Indices,
    target_scale: float,
    logistic: bool,
    coef: Vector,
    gradient: Vector,
    gram: Matrix,
    extent: Matrix,
    bands: Bands | None,
) -> float:
    """Add the rows to `gradient`, `gram` (unless it is empty) and `extent`, and return their loss."""
    n_dense = 1 + degrees.sum()
    weighted = len(target_and_weight) == 2
    tile, work = new_tile(n_dense), new_tile(2)
    score, y, weight, value, slope = work[0], work[1], work[2], work[3], work[4]
    padded = n_dense + 3 if len(gram) else 0
    products = np.zeros((padded, padded))
    total, n = 0.0, level_slots.shape[1]
    needs_tiles = len(gram) > 0 or len(coef) > n_dense or n_dense <= FROM_WIDTH or not lie_in_rows(places, degrees)
    slopes, sums = np.zeros(len(scales)), np.zeros(len(scales))
    for j in range(len(scales)):
        slopes[j] = coef[1 + j] / scales[j]
    for i in range(TILE):
        tile[0, i] = 1
    for first in range(0, n, TILE):
        count, by_rows = TILE, first + TILE <= n and not needs_tiles
        if by_rows:
            score_rows(places[0], first, centers, coef[0], slopes, score[:TILE])
        else:
            count = load_tile(places, degrees, centers, scales, level_slots, coef, first, tile, score, extent)
        if bands is not None:
            load_bands(bands, tile, count, score)
        read_column(target_and_weight[0], first, count, y)
        if weighted:
            read_column(target_and_weight[1], first, count, weight)
        for i in range(TILE):
            weight[i] = 0.0 if i >= count else weight[i] if weighted else 1.0
        if logistic:
            _cross_entropy(score, y, weight, value, slope)
        else:
            for i in range(TILE):
                error = score[i] - y[i] * (1 / target_scale)
                slope[i] = weight[i] * error
                value[i] = slope[i] * error / 2
        total += _dot(tile[0], value)
        for slot in range(1 if by_rows else n_dense):
            gradient[slot] += _dot(tile[slot], slope)
        if by_rows:
            add_rows(places[0], first, centers, slope[:TILE], sums)
        for j in range(len(level_slots)):
            for i in range(count):
                gradient[level_slots[j, first + i]] += slope[i]
        if bands is not None:
            add_band_gradient(bands, count, slope)
        if len(gram):
            if logistic or weighted or count < TILE:
                for i in range(TILE):
                    weight[i] = math.sqrt(weight[i])
                for slot in range(n_dense):
                    values = tile[slot]
                    for i in range(TILE):
                        values[i] *= weight[i]
            _add_products(tile, n_dense, products, places, first + TILE)
            _add_levels(tile, n_dense, level_slots, first, count, gram)
            if bands is not None:
                add_band_products(bands, tile, n_dense, level_slots, first, count)
    for j in range(len(sums)):
        gradient[1 + j] += sums[j] / scales[j]
    for row in range(padded - 3):
        for column in range(row + 1):
            gram[row, column] += products[row, column]
    return total


@in_order
def fill_rows(
    places: Indices,
    degrees: Indices,
    centers: Vector,
    scales: Vector,
    level_slots: AnyArray,
    coef: Vector,
    scores: Vector,
    powers: Matrix,
) -> None:
    """Write out each row's score, and its powers unless that matrix is empty."""
    tile, score = new_tile(1 + degrees.sum()), np.empty(TILE)
    extent = np.empty((2, 0))
    for first in range(0, len(scores), TILE):
        count = load_tile(places, degrees, centers, scales, level_slots, coef, first, tile, score, extent)
        _copy(score, scores[first : first + count])
        for slot in range(len(powers)):
            _copy(tile[slot], powers[slot, first : first + count])


@in_order
def _copy(values: Vector, out: Vector) -> None:
    for i in range(len(out)):
        out[i] = values[i]
