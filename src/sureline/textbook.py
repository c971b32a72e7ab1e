"""The one-screen versions, each written to read like its formula.

They are the functions that models are made of; gradient descent, x <- x - rate * gradient(x), with slopes by
differences, a line search, and when to stop; and Rosenblatt's rule.

>>> from sureline import textbook
>>> textbook.gradient_descent(lambda v: (v[0] - 3) ** 2, [0.0]).x.round(6)
array([3.])
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from sureline.arrays import EPSILON, Indices, Matrix, Vector
from sureline.errors import SurelineError
from sureline.language import _

Function = Callable[[Vector], float]
Status = Literal["converged", "max_steps", "diverged"]
__all__ = [
    "Descent",
    "Training",
    "cross_entropy",
    "gaussian",
    "gradient_descent",
    "likelihood",
    "numerical_gradient",
    "perceptron_rule",
    "sigmoid",
]


def sigmoid(z: ArrayLike, gain: float = 1.0) -> Vector:
    """Turn log-odds into a probability: 1 / (1 + exp(-gain z)).

    >>> sigmoid([-1000, 0, 1000])
    array([0. , 0.5, 1. ])
    """
    log_denominator = np.logaddexp(0, -gain * np.asarray(z, dtype=float))  # exp(-z) overflows below z = -709
    probability: Vector = np.exp(-log_denominator)
    return probability


def likelihood(p: ArrayLike, t: ArrayLike) -> float:
    """The probability of the outcomes t (0 or 1): the product of p^t (1 - p)^(1 - t).

    >>> round(likelihood(1 / 3, [1, 1, 0, 0, 0, 0]), 6)
    0.021948
    """
    return float(np.prod(_chances(p, t)))


def cross_entropy(p: ArrayLike, t: ArrayLike) -> float:
    """The mean of -log(p^t (1 - p)^(1 - t)). Unlike the likelihood, it does not vanish as rows are added.

    >>> round(cross_entropy([0.5, 0.5], [0, 1]), 4)
    0.6931
    """
    with np.errstate(divide="ignore"):  # certain and wrong is an infinite loss
        return float(np.mean(-np.log(_chances(p, t))))


def gaussian(x: ArrayLike, center: ArrayLike, width: ArrayLike) -> Vector:
    """A bump of height 1: exp(-((x - center) / width)^2 / 2).

    >>> gaussian([3, 8], center=3, width=5).round(4)
    array([1.    , 0.6065])
    """
    bump: Vector = np.exp(-(((np.asarray(x, dtype=float) - np.asarray(center)) / np.asarray(width)) ** 2) / 2)
    return bump


def _chances(probability: ArrayLike, outcome: ArrayLike) -> Vector:
    p, t = np.asarray(probability, dtype=float), np.asarray(outcome, dtype=float)
    chances: Vector = p**t * (1 - p) ** (1 - t)
    return chances


@dataclass(frozen=True)
class Descent:
    """Every point visited, the function's value at each, and how the run ended.

    >>> gradient_descent(lambda v: v[0] ** 2, [1.0], rate=0.25, steps=2).path.round(6).tolist()
    [[1.0], [0.5], [0.25]]
    """

    path: Matrix
    values: Vector
    status: Status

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


@dataclass(frozen=True)
class Training:
    """The weights (bias first) at the start and after each mistake, and the row of each mistake.

    >>> perceptron_rule([[-1.0], [1.0]], [-1, 1]).path.tolist()
    [[0.0, 0.0], [-1.0, 1.0], [0.0, 2.0]]
    """

    path: Matrix
    mistakes: Indices
    epochs: int
    converged: bool

    @property
    def w(self) -> Vector:
        return np.asarray(self.path[-1])


def perceptron_rule(X: ArrayLike, t: ArrayLike, *, start: ArrayLike | None = None, max_epochs: int = 1000) -> Training:
    """Go through the rows; on a mistake, t (w . (1, x)) <= 0, add t (1, x) to w. Stop after a clean epoch.

    >>> run = perceptron_rule([[0, 0], [0, 1], [1, 0], [1, 1]], [-1, -1, -1, 1])
    >>> run.converged, run.w
    (True, array([-4.,  3.,  2.]))
    """
    features, labels = np.asarray(X, dtype=float), np.asarray(t)
    if len(labels) != len(features) or not np.isin(labels, (-1, 1)).all() or not np.isfinite(features).all():
        raise SurelineError(_("The rule needs finite rows X, and for each a label t of -1 or 1."))
    signed = labels[:, None] * np.column_stack([np.ones(len(labels)), features])
    w = np.zeros(signed.shape[1]) if start is None else np.array(start, dtype=float)
    path, mistakes = [w], list[int]()
    for epoch in range(1, max_epochs + 1):
        before = len(mistakes)
        for i, row in enumerate(signed):
            if row @ w <= 0:
                w = w + row
                path.append(w)
                mistakes.append(i)
        if len(mistakes) == before:
            return Training(np.array(path), np.array(mistakes, dtype=np.intp), epoch, True)
    return Training(np.array(path), np.array(mistakes, dtype=np.intp), max_epochs, False)
