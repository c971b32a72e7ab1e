"""What the families whose mean is e^score have in common."""

import numpy as np

from sureline.arrays import Vector
from sureline.families.family import Family


class LogLinear(Family):
    inverse_link, ratio, mean_range = "exp", "rate", (0.0, np.inf)

    def mean(self, score: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return np.exp(score)

    def link(self, mean: float) -> float:
        return float(np.log(mean))

    def mean_slope(self, mean: Vector) -> Vector:
        return mean
