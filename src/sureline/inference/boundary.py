"""Where a one-feature classifier's probability crosses 1/2."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Matrix, Vector

ZOOMS = 6  # each narrows a search to one or two of 64 steps


@dataclass(frozen=True)
class Crossing:
    x: float
    lower: float | None = None  # None where the data set no bound
    upper: float | None = None


def fieller(coef: Vector, covariance: Matrix, multiplier: float, center: float, scale: float) -> list[Crossing]:
    """The x at which coef[0] + coef[1] (x - center) / scale is 0, or within `multiplier` standard errors of it."""
    a, b = coef
    if abs(b) <= 1e-12 * max(abs(a), 1):
        return []
    (constant, cross), (_, square) = np.outer(coef, coef) - multiplier**2 * covariance
    zeros = [-a / b]
    if square > 0:  # or else the slope itself may be zero, and the crossing anywhere
        reach = math.sqrt(max(cross**2 - constant * square, 0))
        zeros += [(-cross - reach) / square, (-cross + reach) / square]
    return [Crossing(*(center + scale * float(each) for each in zeros))]


def crossings(band: Callable[[Vector], tuple[Vector, Vector]], grid: Vector) -> list[Crossing]:
    """Fieller's idea for a curve: around each zero, the stretch over which the band holds zero.

    `band` gives the score and the half-width of its band. A stretch that runs off the grid has no bound.
    """

    def score(x: Vector) -> Vector:
        return band(x)[0]

    def clearance(x: Vector) -> Vector:
        value, reach = band(x)
        return np.abs(value) - reach

    grid = np.union1d(grid, _turns_near_zero(score, grid))
    signs, clear = np.sign(score(grid)), grid[clearance(grid) > 0]
    zeros = [_zero_between(score, grid[k], grid[k + 1]) for k in np.flatnonzero(signs[:-1] * signs[1:] < 0)]
    runs = np.flatnonzero(np.diff(np.r_[False, signs == 0, False])).reshape(-1, 2)  # of grid points that are zeros
    zeros += [float(grid[start] + grid[stop - 1]) / 2 for start, stop in runs]
    found = []
    for x in sorted(zeros):
        before, after, lower, upper = clear[clear <= x], clear[clear > x], None, None
        has_band = not np.isnan(clearance(np.array([x]))[0])
        if len(before) and has_band:
            lower = _zero_between(clearance, before[-1], grid[grid > before[-1]].min(initial=x))
        if len(after) and has_band:
            upper = _zero_between(clearance, grid[grid < after[0]].max(initial=x), after[0])
        found.append(Crossing(x, lower, upper))
    return found


def _turns_near_zero(f: Callable[[Vector], Vector], grid: Vector) -> list[float]:
    """The extremes of `f` that may reach zero between grid points, so that a pair of zeros would hide there."""
    values = np.pad(f(grid), 1, mode="reflect")
    signs = np.sign(values[1:-1])
    below, here, above = signs * values[:-2], signs * values[1:-1], signs * values[2:]
    is_near = (here <= below) & (here < above) & (2 * here < np.maximum(below, above))
    turns = []
    for k in np.flatnonzero(is_near):
        points, j = grid, int(k)
        for _ in range(ZOOMS):
            points = np.linspace(points[max(j - 1, 0)], points[min(j + 1, len(points) - 1)], 65)
            j = int(np.argmin(signs[k] * f(points)))
        turns.append(float(points[j]))
    return turns


def _zero_between(f: Callable[[Vector], Vector], low: float, high: float) -> float:
    for _ in range(ZOOMS):
        points = np.linspace(low, high, 65)
        values = f(points)
        changes = np.flatnonzero(np.diff(values > 0))
        if len(changes) == 0:  # an end is the zero, and rounding has put it on the other side this time
            return float(points[np.argmin(np.abs(values))])
        low, high = points[changes[0]], points[changes[0] + 1]
    return float(low + high) / 2
