"""Slopes without calculus."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from sureline.arrays import EPSILON, Vector

Function = Callable[[Vector], float]


def numerical_gradient(f: Function, x: ArrayLike, step: float | None = None) -> Vector:
    """Central differences: (f(x + h) - f(x - h)) / 2h along each coordinate.

    >>> numerical_gradient(lambda v: v[0] ** 2 + 3 * v[1], [2.0, 0.0]).round(6)
    array([4., 3.])
    """
    point = np.array(x, dtype=float, ndmin=1)
    return np.array([partial_derivative(f, point, j, step) for j in range(len(point))])


def partial_derivative(f: Function, x: Vector, j: int, step: float | None = None) -> float:
    # A fixed step is lost in rounding once x is large. The cube root balances that against the bend of f.
    h = EPSILON ** (1 / 3) * max(abs(x[j]), 1) if step is None else step
    ahead, behind = x.copy(), x.copy()
    ahead[j] += h
    behind[j] -= h
    return (value_of(f, ahead) - value_of(f, behind)) / float(ahead[j] - behind[j])


def value_of(f: Function, x: Vector) -> float:
    try:
        return float(np.asarray(f(x)).item())
    except OverflowError:  # Python's own floats raise where NumPy's give inf
        return np.inf
