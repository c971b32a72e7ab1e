"""Counts, whose mean is e^score."""

import numpy as np
from scipy.special import gammaln

from sureline.arrays import Mask, Vector
from sureline.families.elementary import exp
from sureline.families.family import Derivatives, Family


class Poisson(Family):
    name, title, inverse_link, ratio = "poisson", "Poisson regression", "exp", "rate"
    requirement = "counts, which are never negative"
    can_escape = True

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean = exp(score)
        return mean - y * score, mean - y, mean

    def mean(self, score: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return np.exp(score)

    def variance(self, mean: Vector, shape: float) -> Vector:
        return mean

    def start(self, y: Vector) -> Vector:
        return np.log(y + 0.5)

    def constant(self, y: Vector, shape: float) -> Vector:
        return np.asarray(-gammaln(y + 1))

    def log_curvature_slopes(self, score: Vector, shape: float) -> tuple[Vector, Vector]:
        return np.ones(len(score)), np.zeros(len(score))

    def escapes(self, y: Vector) -> Vector:
        return np.where(y == 0, -1.0, 0.0)

    def holds(self, y: Vector) -> Mask:
        return y >= 0
