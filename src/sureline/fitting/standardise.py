"""Centres and scales. They affect only rounding, so a few rows are enough to choose them."""

import operator
from functools import partial

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.quadratic import NotFiniteError
from sureline.table.batch import Batch
from sureline.table.survey import Dataset, thinned

PILOT_ROWS = 400


def centers_and_spreads(data: Dataset, *, centred: bool, on_means: bool) -> tuple[Vector, Vector]:
    """Medians and upper quartiles of the distance from them, which one far-off row does not move."""
    pilot = thinned(data.sample, PILOT_ROWS).number_matrix()
    centers, spreads = middle_and_spread(pilot, centred)
    # A column can look constant in a few rows without being so.
    if not spreads.all():
        flat = np.flatnonzero(spreads == 0)
        spreads[flat] = _furthest(data.sample, flat, centers)
    if not spreads.all() and not data.is_small:
        flat = np.flatnonzero(spreads == 0)
        furthest = partial(_furthest, columns=flat, centers=centers)
        spreads[flat] = data.table.rows.reduce(furthest, lambda a, b: np.maximum(a, b))
    if not np.isfinite(centers.sum() * 0 + spreads.sum() * 0):
        raise NotFiniteError
    if centred and on_means:
        centers = centers + data.table.rows.reduce(partial(_offsets, centers=centers), operator.add) / data.weight
    return centers, spreads


def middle_and_spread(columns: Matrix, centred: bool) -> tuple[Vector, Vector]:
    n = columns.shape[1]
    middle = np.sort(columns, axis=1)[:, n // 2] if centred else np.zeros(len(columns))
    distance = np.sort(np.abs(columns - middle[:, None]), axis=1)
    quartile = distance[:, 3 * n // 4]
    return middle, np.where(quartile > 1e-9 * distance[:, 9 * n // 10], quartile, distance[:, -1])


def power_of_two_near(spreads: Vector) -> Vector:
    return np.asarray(np.ldexp(1.0, np.clip(np.frexp(spreads)[1] - 1, -1000, 1000)))


def _furthest(batch: Batch, columns: Indices, centers: Vector) -> Vector:
    return np.array([np.abs(batch.numbers[j] - centers[j]).max(initial=0) for j in columns])


def _offsets(batch: Batch, centers: Vector) -> Vector:
    offsets = batch.number_matrix() - centers[:, None]
    return np.asarray(offsets.sum(axis=1) if batch.weight is None else offsets @ batch.weight)
