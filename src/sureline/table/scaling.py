"""Centres and scales. They affect only rounding, so a few rows are enough to choose them."""

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.table.batch import Batch
from sureline.table.sample import thinned
from sureline.table.survey import Dataset

PILOT_ROWS = 400


def pilot(data: Dataset) -> Batch:
    return thinned(data.sample, PILOT_ROWS)


def middle_and_spread(columns: Matrix, centred: bool) -> tuple[Vector, Vector]:
    """Medians and upper quartiles of the distance from them, which one far-off row does not move."""
    n = columns.shape[1]
    middle = np.sort(columns, axis=1)[:, n // 2] if centred else np.zeros(len(columns))
    distance = np.sort(np.abs(columns - middle[:, None]), axis=1)
    quartile = distance[:, 3 * n // 4]
    return middle, np.where(quartile > 1e-9 * distance[:, 9 * n // 10], quartile, distance[:, -1])


def power_of_two_near(spreads: Vector) -> Vector:
    return np.asarray(np.ldexp(1.0, np.minimum(np.maximum(np.frexp(spreads)[1] - 1, -1000), 1000)))
