"""Positive amounts, whose mean is e^score and whose spread is in proportion to it."""

import math

import numpy as np

from sureline.arrays import Mask, Vector
from sureline.families.elementary import exp
from sureline.families.family import Derivatives
from sureline.families.log_linear import LogLinear


class Gamma(LogLinear):
    name, title = "gamma", "Gamma regression"
    requirement = "amounts above zero"
    estimates_dispersion = True
    is_canonical = False

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        share = y * exp(-score)
        return share + score, 1 - share, 0 * share + 1

    @staticmethod
    def observed_derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        share = y * exp(-score)
        return share + score, 1 - share, share

    def variance(self, mean: Vector, shape: float) -> Vector:
        return mean * mean

    def start(self, y: Vector) -> Vector:
        return np.log(y)

    def constant(self, y: Vector, shape: float, trials: Vector) -> Vector:
        return np.log(y)

    def log_likelihood(self, loss: float, constant: float, n: float) -> float:
        """With the deviance over n for the dispersion, as in R."""
        half_deviance = loss - constant - n
        if half_deviance <= 1e-13 * (n + abs(constant)):  # an exact fit
            return math.inf
        shape = n / (2 * half_deviance)
        return n * (shape * (math.log(shape) - 1) - math.lgamma(shape)) - n / 2 - constant

    def deviance(self, y: Vector, mean: Vector, shape: float) -> Vector:
        return 2 * (y / mean - 1 - np.log(y / mean))

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return y > 0
