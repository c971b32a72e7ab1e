"""Counts, whose mean and variance are both e^score."""

from collections.abc import Callable

import numpy as np
from scipy import special

from sureline.arrays import Mask, Vector
from sureline.families.elementary import exp
from sureline.families.family import Derivatives
from sureline.families.log_linear import LogLinear


class Poisson(LogLinear):
    name, title = "poisson", "Poisson regression"
    requirement = "counts of zero or more"
    is_count = can_escape = can_absorb = may_overdisperse = True

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean = exp(score)
        return mean - y * score, mean - y, mean

    def variance(self, mean: Vector, shape: float) -> Vector:
        return mean

    def start(self, y: Vector) -> Vector:
        return np.log(y + 0.5)

    def constant(self, y: Vector, shape: float, trials: Vector) -> Vector:
        return for_each_count(lambda k: -special.gammaln(k + 1), y)

    def deviance(self, y: Vector, mean: Vector, shape: float) -> Vector:
        return np.asarray(2 * special.kl_div(y, mean))

    def log_curvature_slopes(self, score: Vector, shape: float) -> tuple[Vector, Vector]:
        return np.ones(len(score)), np.zeros(len(score))

    def escapes(self, y: Vector) -> Vector:
        return np.where(y == 0, -1.0, 0.0)

    def holds(self, y: Vector, trials: Vector) -> Mask:
        return y >= 0


def for_each_count(function: Callable[[Vector], Vector], y: Vector) -> Vector:
    """A costly function of counts, looked up in a table where they repeat."""
    top = y.max(initial=0)
    if top < len(y) / 2 and np.array_equal(whole := y.astype(np.intp), y):
        return function(np.arange(top + 1))[whole]
    return function(y)
