"""How far a step of descent should go, and when a run is over."""

import numpy as np

from sureline.arrays import Vector
from sureline.teaching.differences import Function, numerical_gradient, value_of


def search_rate(f: Function, x: Vector, uphill: Vector, rate: float) -> float:
    """Double the rate while that helps, and halve it while that helps. It is 0 where nothing does."""
    here = value_of(f, x)

    def after(rate: float) -> float:
        value = value_of(f, x - rate * uphill)
        return np.inf if np.isnan(value) else value

    # On a very flat function the first trials change nothing at all, which is no reason to stop.
    while uphill.any() and rate < 1e300 and abs(after(rate) - here) <= 1e-14 * abs(here):
        rate *= 16
    while rate < 1e300 and after(2 * rate) < min(after(rate), here):
        rate *= 2
    while (x - rate * uphill != x).any() and rate > 0 and (after(rate) >= here or after(rate / 2) < after(rate)):
        rate /= 2
    return rate if after(rate) < here else 0.0


def is_at_minimum(f: Function, x: Vector, first_value: float) -> bool:
    """Tiny steps alone prove nothing: on a likelihood near 1e-52 every step is tiny."""
    here, uphill = value_of(f, x), numerical_gradient(f, x)
    directions = [uphill, *np.diag(uphill)]
    lowest = min(value_of(f, x - search_rate(f, x, each, 1.0) * each) for each in directions)
    return here - lowest <= 1e-12 * (abs(here) + abs(first_value - here))


def has_diverged(values: list[float], finished: bool) -> bool:
    """Far above where it started; or, when the steps have run out, above it at all."""
    rise, size = values[-1] - values[0], abs(values[0]) + abs(values[0] - min(values[:3]))
    if finished:
        return min(values[-2:]) - values[0] > 1e-9 * size or rise > size
    return (len(values) > 3 and rise > 1e12 * (size or 1)) or values[-1] < -1e200
