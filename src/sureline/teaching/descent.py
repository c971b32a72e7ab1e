"""Gradient descent: x <- x - rate * gradient(x)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sureline.arrays import Matrix, Vector
from sureline.errors import SurelineError
from sureline.language import _
from sureline.teaching.differences import Function, numerical_gradient, partial_derivative, value_of
from sureline.teaching.stopping import has_diverged, is_at_minimum, search_rate


@dataclass(frozen=True)
class Descent:
    """Every point visited, the function's value at each, and how the run ended.

    >>> gradient_descent(lambda v: v[0] ** 2, [1.0], rate=0.25, steps=2).path.round(6).tolist()
    [[1.0], [0.5], [0.25]]
    """

    path: Matrix
    values: Vector
    status: Literal["converged", "max_steps", "diverged"]

    @property
    def x(self) -> Vector:
        return np.asarray(self.path[-1])


@np.errstate(all="ignore")  # a diverging run overflows, and says so in its status
def gradient_descent(
    f: Function,
    start: ArrayLike,
    *,
    rate: float | None = None,
    steps: int = 1000,
    gradient: Callable[[Vector], ArrayLike] | None = None,
    coordinatewise: bool = False,
) -> Descent:
    """Walk downhill from `start`. With `rate=None` each step's length is searched for.

    With `coordinatewise`, a step is one sweep over the parameters, each moved in turn. A run that stalls
    short of a minimum has the status "max_steps", never "converged".

    >>> run = gradient_descent(lambda v: 2 * (v[0] - 3) ** 2, [-100.0], rate=0.1)
    >>> run.status, run.x.round(6)
    ('converged', array([3.]))
    """
    x = np.array(start, dtype=float, ndmin=1)
    path, values = [x], [value_of(f, x)]
    if not np.isfinite(values[0]) or (rate is not None and not rate > 0):
        raise SurelineError(
            _(
                "Descent needs a finite f(start) and a positive rate, not {value} and {rate}.",
                value=values[0],
                rate=rate,
            )
        )

    def slope(x: Vector, j: int | None) -> Vector:
        along = np.ones(len(x)) if j is None else np.eye(len(x))[j]
        if gradient is not None:
            return np.asarray(along * np.asarray(gradient(x)))
        return numerical_gradient(f, x) if j is None else partial_derivative(f, x, j) * along

    rates = dict.fromkeys(range(len(x)) if coordinatewise else [None], rate or 1.0)
    next_check = 0
    for step in range(steps):
        for j in rates:
            uphill = slope(x, j)
            rates[j] = rate or search_rate(f, x, uphill, rates[j] or 1.0)
            x = x - rates[j] * uphill
        value = value_of(f, x)
        if np.isfinite(value) and np.isfinite(x).all():
            path.append(x)
            values.append(value)
        if not np.isfinite(value + x.sum()) or has_diverged(values, finished=False):
            return Descent(np.array(path), np.array(values), "diverged")
        is_still, is_slow = (x == path[-2]).all(), (np.abs(x - path[-2]) <= 1e-11 * np.maximum(np.abs(x), 1e-3)).all()
        if is_slow and (is_still or step >= min(next_check, steps - 1)):
            if is_at_minimum(f, x, values[0]):
                return Descent(np.array(path), np.array(values), "converged")
            next_check = step + step // 8  # it costs hundreds of steps, and a crawl along a valley can last for ever
        if is_still:
            break
    return Descent(np.array(path), np.array(values), "diverged" if has_diverged(values, True) else "max_steps")
