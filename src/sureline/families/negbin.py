"""Counts whose mean is e^score, and whose variance is mean + shape mean^2.

The shape is 1 / theta, so that the Poisson distribution is the case of zero.
"""

import numpy as np
from scipy import special

from sureline.arrays import Vector
from sureline.families.elementary import exp, log1p
from sureline.families.family import Derivatives
from sureline.families.poisson import Poisson, for_each_count

NEARLY_ZERO = 1e-100  # a shape that gives the Poisson limit to the last digit
SERIES_FROM_THETA = 1e3  # beyond, differences of the digamma function would cancel


class NegativeBinomial(Poisson):
    name, title = "negbin", "Negative binomial regression"
    estimates_shape = True
    is_canonical = can_absorb = may_overdisperse = False

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean, extra = exp(score), shape + NEARLY_ZERO
        shrink = 1 / (1 + extra * mean)
        return (y + 1 / extra) * log1p(extra * mean) - y * score, (mean - y) * shrink, mean * shrink

    @staticmethod
    def observed_derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean, extra = exp(score), shape + NEARLY_ZERO
        shrink = 1 / (1 + extra * mean)
        curvature = mean * shrink * shrink * (1 + extra * y)
        return (y + 1 / extra) * log1p(extra * mean) - y * score, (mean - y) * shrink, curvature

    def variance(self, mean: Vector, shape: float) -> Vector:
        return mean * (1 + shape * mean)

    def constant(self, y: Vector, shape: float, trials: Vector) -> Vector:
        if shape == 0:
            return super().constant(y, shape, trials)
        return for_each_count(lambda k: k * np.log(shape) - special.betaln(1 / shape, k + 1) - np.log(1 / shape + k), y)

    def log_curvature_slopes(self, score: Vector, shape: float) -> tuple[Vector, Vector]:
        slope = 1 / (1 + shape * exp(score))
        return slope, slope * (slope - 1)

    def deviance(self, y: Vector, mean: Vector, shape: float) -> Vector:
        extra = shape + NEARLY_ZERO
        spread = (y + 1 / extra) * np.log1p(extra * (y - mean) / (1 + extra * mean))
        return np.asarray(2 * (special.xlogy(y, y / mean) - spread))


def theta_slopes(y: Vector, mean: Vector, theta: float) -> tuple[Vector, Vector]:
    """The first two derivatives of each row's log-likelihood by theta, in parts that stay exact as it grows."""
    excess = (y - mean) / (theta + mean)
    first = for_each_count(lambda k: _digamma_excess(theta + k) - _digamma_excess(np.array(theta)), y)
    second = for_each_count(lambda k: _trigamma_excess(theta + k) - _trigamma_excess(np.array(theta)), y)
    return first + (np.log1p(np.maximum(excess, 1e-16 - 1)) - excess), second + excess * excess / (theta + y)


def _digamma_excess(x: Vector) -> Vector:
    series = -1 / (2 * x) - 1 / (12 * x**2) + 1 / (120 * x**4)
    return np.where(x > SERIES_FROM_THETA, series, special.digamma(x) - np.log(x))


def _trigamma_excess(x: Vector) -> Vector:
    series = 1 / (2 * x**2) + 1 / (6 * x**3) - 1 / (30 * x**5)
    return np.where(x > SERIES_FROM_THETA, series, special.zeta(2, x) - 1 / x)
