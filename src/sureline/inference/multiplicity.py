"""Tukey's and Dunnett's adjustments, which judge each comparison by the distribution of the largest."""

from collections.abc import Callable
from functools import lru_cache
from typing import Literal

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.linalg.root import of_eigenvalues

Adjustment = Literal["holm", "tukey", "dunnett", "none"]
Tail = Callable[[Vector], Vector]  # the chance that the largest of some normal statistics is beyond each |z|

Z = np.linspace(0, 12, 121)  # where a tail is tabulated. Further out it is a fixed multiple of one statistic's
X = np.linspace(-16, 16, 641)  # nodes for the trapezoid rule over a normal variable
X_WEIGHTS = np.exp(-(X**2) / 2) * (X[1] - X[0]) / np.sqrt(2 * np.pi)
MOST_LOADING = 0.997  # beyond it, those nodes are too far apart


@lru_cache(8)
def tukey(n_means: int) -> Tail:
    """Of the range of independent means. With unequal errors it is conservative (Kramer 1956; Hayter 1984)."""
    below = special.ndtr(X)  # X is the largest mean
    far_below = special.ndtr(X - np.sqrt(2) * Z[:, None]) / below
    with np.errstate(divide="ignore"):
        any_is_far = -np.expm1((n_means - 1) * np.log1p(-far_below))
    return _interpolated(n_means * (below ** (n_means - 1) * any_is_far) @ X_WEIGHTS)


def dunnett(correlation: Matrix) -> Tail:
    """Exact where one common factor gives the correlations, as a shared control does (Dunnett 1955).

    Others are fitted by such a factor (Hsu 1992), and the gap that is left is measured on fixed Sobol points.
    """
    count = len(correlation)
    others, loadings = correlation - np.eye(count), np.full(count, 0.7)
    for _step in range(100):  # least squares, damped
        best = others @ loadings / np.maximum(loadings @ loadings - loadings**2, 1e-12)
        loadings = np.clip((loadings + best) / 2, -MOST_LOADING, MOST_LOADING)
    tail = _of_one_factor(loadings)
    fitted = np.outer(loadings, loadings) + np.diag(1 - loadings**2)
    if (gap := np.abs(fitted - correlation).max()) < 0.005:  # which moves a p-value by about 0.0001
        return tail
    from scipy.stats import qmc  # slow to import

    n_points = min(2**23 / count, 2**18) * min(5 * gap, 1)  # the less there is to measure, the fewer it takes
    points = qmc.Sobol(count, bits=64, rng=0).random_base2(max(int(np.log2(n_points)), 12))
    normal, shares = special.ndtri(points), special.ndtr(np.linspace(-3, 3.3, 43))
    # The symmetric roots of like matrices turn a point alike.
    roots = (of_eigenvalues(each, lambda values: np.sqrt(np.maximum(values, 0))) for each in (correlation, fitted))
    own, like = (np.quantile(np.abs(normal @ root).max(axis=1), shares) for root in roots)
    return lambda z: tail(z + np.interp(z, [0, *own, 2 * Z[-1]], [0, *(like - own), 0]))


def simultaneous(tail: Tail, t: Vector, df: Vector, level: float) -> tuple[Vector, Vector]:
    """Each |t|'s adjusted p-value, and how many standard errors its interval must reach."""
    from scipy.optimize.elementwise import find_root

    distinct, places = np.unique(np.minimum(df, 1e9), return_inverse=True)
    alone, most = (-special.stdtrit(distinct, (1 - level) / each) for each in (2, 2e5))
    found = find_root(lambda c, df: np.log(_studentised(tail, c, df) / (1 - level)), (alone / 2, most), args=[distinct])
    return np.minimum(_studentised(tail, np.minimum(t, 1e100), distinct[places]), 1), found.x[places]


def _studentised(tail: Tail, t: Vector, df: Vector) -> Vector:
    """The tail at t * s, averaged over the estimated scale s, by the trapezoid rule on log s about the peak."""
    t, df = t[..., None], df[..., None]
    low, high = -20 / df - 6 / np.sqrt(df), np.minimum(7 / np.sqrt(df), 4)
    nodes = low + (high - low) * np.linspace(0, 1, 600)
    log_s = nodes - np.log1p(t**2 / df) / 2
    density, unshifted = (np.exp(df * (each - np.expm1(2 * each) / 2)) for each in (log_s, nodes))
    return np.asarray((tail(t * np.exp(log_s)) * density).sum(axis=-1) / unshifted.sum(axis=-1))


def _of_one_factor(loadings: Vector) -> Tail:
    log_inside = np.zeros((len(Z), len(X)))
    sizes = np.abs(loadings).round(6 if len(loadings) < 50 else 3 if len(loadings) < 200 else 2)  # fewer to work out
    for size, count in zip(*np.unique(np.minimum(sizes, MOST_LOADING), return_counts=True), strict=True):
        above = special.ndtr((size * X - Z[:, None]) / np.sqrt(1 - size**2))
        log_inside += count * np.log1p(-np.minimum(above + above[:, ::-1], 1 - 1e-16))
    return _interpolated(-np.expm1(log_inside) @ X_WEIGHTS)


def _interpolated(tabulated: Vector) -> Tail:
    from scipy.interpolate import CubicSpline

    log_ratio = CubicSpline(Z, np.log(tabulated / special.ndtr(-Z)))
    return lambda z: np.asarray(special.ndtr(-z) * np.exp(log_ratio(np.minimum(z, Z[-1]))))
