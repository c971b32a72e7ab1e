"""Least squares."""

from dataclasses import replace

import numpy as np

from sureline.arrays import Vector
from sureline.families.family import Derivatives, Family, Outcome
from sureline.spec import Spec
from sureline.table.scaling import middle_and_spread, pilot, power_of_two_near
from sureline.table.survey import Dataset


class Gaussian(Family):
    name, title = "linear", "Linear regression"
    fractional_weights = "precision"
    is_quadratic = estimates_dispersion = can_absorb = True

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        error = score - y
        return error * error / 2, error, 1.0  # type: ignore[return-value]

    def mean(self, score: Vector) -> Vector:
        return score

    def variance(self, mean: Vector, shape: float) -> Vector:
        return np.ones(len(mean))

    def start(self, y: Vector) -> Vector:
        return y

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        outcome = super().outcome(data, spec, intercept)
        middle, spread = middle_and_spread(self.observe(outcome, pilot(data))[None], intercept)
        return replace(outcome, scale=float(power_of_two_near(spread if spread[0] else np.abs(middle))[0]))

    def link(self, mean: float) -> float:
        return mean

    def mean_slope(self, mean: Vector) -> Vector:
        return np.ones(len(mean))
