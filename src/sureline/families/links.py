"""How a row's score becomes its mean."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.families.elementary import exp, log1p

Derivatives = tuple[Vector, Vector, Vector]  # a row's loss, and its first two derivatives by the score


@dataclass(frozen=True)
class Link:
    name: ClassVar[str]
    inverse_name: ClassVar[str] = ""  # as the equation shows it
    ratio: ClassVar[str | None] = None  # what e^coefficient multiplies

    def __call__(self, mean: float) -> float:
        raise NotImplementedError

    def inverse(self, score: Vector) -> Vector:
        raise NotImplementedError

    def slope(self, score: Vector) -> Vector:
        """The derivative of the mean by the score."""
        raise NotImplementedError


class Identity(Link):
    name = "identity"

    def __call__(self, mean: float) -> float:
        return mean

    def inverse(self, score: Vector) -> Vector:
        return score

    def slope(self, score: Vector) -> Vector:
        return np.ones(len(score))


class Log(Link):
    name, inverse_name, ratio = "log", "exp", "rate"

    def __call__(self, mean: float) -> float:
        return float(np.log(mean))

    def inverse(self, score: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return np.exp(score)

    slope = inverse


class Logit(Link):
    name, inverse_name, ratio = "logit", "sigmoid", "odds"

    def __call__(self, mean: float) -> float:
        return float(special.logit(mean))

    def inverse(self, score: Vector) -> Vector:
        return np.asarray(special.expit(score))

    def slope(self, score: Vector) -> Vector:
        return self.inverse(score) * self.inverse(-score)

    def probabilities(self, score: Vector) -> Matrix:
        """Of failure and of success, each to full precision."""
        both = np.empty((len(score), 2))
        with np.errstate(over="ignore", divide="ignore"):
            odds = np.exp(score)
            np.divide(1, 1 + odds, out=both[:, 0])
            np.divide(1, 1 + 1 / odds, out=both[:, 1])
        return both

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        odds = exp(-np.abs(score))  # of the less likely class, so that nothing overflows or cancels
        likelier = 1 / (1 + odds)
        up = 1.0 * (score > 0)
        miss, unlikelier = up - y, odds * likelier
        return log1p(odds) + miss * score, miss + (1.0 - 2.0 * up) * unlikelier, unlikelier * likelier

    def log_curvature_slopes(self, score: Vector) -> tuple[Vector, Vector]:
        slope = -np.tanh(score / 2)
        return slope, (slope**2 - 1) / 2


class Softmax(Logit):
    """Each score is one class's log-odds against the reference."""

    inverse_name = "softmax"
