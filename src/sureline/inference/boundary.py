"""Where a one-feature classifier's probability crosses 1/2."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Matrix, Vector


@dataclass(frozen=True)
class Crossing:
    x: float
    lower: float | None = None  # None where the data set no bound
    upper: float | None = None


def fieller(coef: Vector, covariance: Matrix | None, multiplier: float) -> list[Crossing]:
    """The zero of coef[0] + coef[1] u, and the u at which that is within `multiplier` standard errors of 0."""
    a, b = coef
    if abs(b) <= 1e-12 * max(abs(a), 1):
        return []
    if covariance is None:
        return [Crossing(float(-a / b))]
    (constant, cross), (_, square) = np.outer(coef, coef) - multiplier**2 * covariance
    if square <= 0:  # the slope itself may be zero, so the crossing may be anywhere
        return [Crossing(float(-a / b))]
    reach = math.sqrt(max(cross**2 - constant * square, 0))
    return [Crossing(float(-a / b), float((-cross - reach) / square), float((-cross + reach) / square))]


def crossings(band: Callable[[Vector], tuple[Vector, Vector]], grid: Vector) -> list[Crossing]:
    """Fieller's idea for a curve: around each zero, the stretch over which the band holds zero.

    `band` gives the score and the half-width of its band. A stretch that runs off the grid has no bound.
    """

    def score(x: Vector) -> Vector:
        return band(x)[0]

    def clearance(x: Vector) -> Vector:
        value, reach = band(x)
        return np.abs(value) - reach

    positive, clear = score(grid) > 0, np.flatnonzero(clearance(grid) > 0)
    found = []
    for k in np.flatnonzero(positive[:-1] != positive[1:]):
        x = _zero_between(score, grid[k], grid[k + 1])
        before, after = clear[clear <= k], clear[clear > k]
        lower = _zero_between(clearance, grid[before[-1]], min(x, grid[before[-1] + 1])) if len(before) else None
        upper = _zero_between(clearance, max(x, grid[after[0] - 1]), grid[after[0]]) if len(after) else None
        found.append(Crossing(x, lower, upper))
    return found


def _zero_between(f: Callable[[Vector], Vector], low: float, high: float) -> float:
    for _ in range(6):
        points = np.linspace(low, high, 65)
        positive = f(points) > 0
        k = int(np.argmax(positive[:-1] != positive[1:]))
        low, high = points[k], points[k + 1]
    return float(low + high) / 2
