"""How a row's score becomes its mean."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import ClassVar

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.families.elementary import erfcx, exp, expm1, log1p
from sureline.language import _

Derivatives = tuple[Vector, Vector, Vector]  # a row's loss, and its first two derivatives by the score
Loss = Callable[[Vector, Vector, float], Derivatives]  # of the score, the target and the shape

ROOT_HALF, ROOT_TWO_PI = math.sqrt(0.5), math.sqrt(2 * math.pi)
LEAST_RATE, LOG_LEAST_RATE = math.exp(-300), -300.0


@dataclass(frozen=True)
class Link:
    name: ClassVar[str]
    inverse_name: ClassVar[str] = ""  # as the equation shows it
    ratio: ClassVar[str | None] = None  # what e^coefficient multiplies
    # By the score, the logarithms of a row's slope and curvature change at most this fast, until the two underflow.
    # The proof that a maximum exists rests on it, and so does the bound on a profile's error.
    steepness: ClassVar[float] = 1.0

    def __call__(self, mean: float) -> float:
        raise NotImplementedError

    def inverse(self, score: Vector) -> Vector:
        raise NotImplementedError

    def slope(self, score: Vector) -> Vector:
        """The derivative of the mean by the score."""
        raise NotImplementedError

    def from_log_odds(self, size: float) -> float:
        """The distance between scores that means as much as this one does under the logit."""
        return size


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


class BinaryLink(Link):
    """The probability of success is a distribution function F of the score."""

    titles: ClassVar[tuple[str, str]]  # of a model of two classes, and of k out of n
    variance: ClassVar[float]  # of F, which is that of the latent variable behind a row's class

    def __call__(self, mean: float) -> float:
        return float(self.quantile(mean))

    def quantile(self, share: Vector | float) -> Vector:
        """The inverse of F."""
        raise NotImplementedError

    def derivatives_for(self, *, expected: bool) -> Loss:
        """Of -y log F - (1 - y) log(1 - F). Only the link can keep their digits where F is near 0 or 1."""
        raise NotImplementedError

    def log_density_slopes(self, score: Vector) -> tuple[Vector, Vector]:
        """The first two derivatives of log F'."""
        raise NotImplementedError

    def log_curvature_slopes(self, score: Vector) -> tuple[Vector, Vector]:
        """The information is F'^2 / (F (1 - F)), so its logarithm is twice log F' plus twice the loss of y = 1/2."""
        slope, curvature = self.derivatives_for(expected=False)(score, np.full(len(score), 0.5), 0.0)[1:]
        first, second = self.log_density_slopes(score)
        return 2 * (first + slope), 2 * (second + curvature)

    def from_log_odds(self, size: float) -> float:
        below, even, above = map(self, special.expit([-size, 0, size]))
        return min(above - even, even - below)

    def log_odds(self, score: Vector) -> Vector:
        loss, zero = self.derivatives_for(expected=True), np.zeros(len(score))
        return loss(score, zero, 0.0)[0] - loss(score, zero + 1, 0.0)[0]

    def probabilities(self, score: Vector) -> Matrix:
        """Of failure and of success, each to full precision."""
        return np.column_stack([self.inverse(-score), self.inverse(score)])


class Logit(BinaryLink):
    name, inverse_name, ratio = "logit", "sigmoid", "odds"
    titles = _("Logistic regression"), _("Binomial logistic regression")
    variance = math.pi**2 / 3

    def quantile(self, share: Vector | float) -> Vector:
        return np.asarray(special.logit(share))

    def inverse(self, score: Vector) -> Vector:
        return np.asarray(special.expit(score))

    def slope(self, score: Vector) -> Vector:
        return self.inverse(score) * self.inverse(-score)

    def probabilities(self, score: Vector) -> Matrix:
        both = np.empty((len(score), 2))
        with np.errstate(over="ignore", divide="ignore"):
            odds = np.exp(score)
            np.divide(1, 1 + odds, out=both[:, 0])
            np.divide(1, 1 + 1 / odds, out=both[:, 1])
        return both

    def log_odds(self, score: Vector) -> Vector:
        return score

    def derivatives_for(self, *, expected: bool) -> Loss:
        return self._derivatives

    @staticmethod
    def _derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        odds = exp(-np.abs(score))  # of the less likely class, so that nothing overflows or cancels
        likelier = 1 / (1 + odds)
        up = 1.0 * (score > 0)
        miss, unlikelier = up - y, odds * likelier
        return log1p(odds) + miss * score, miss + (1.0 - 2.0 * up) * unlikelier, unlikelier * likelier

    def log_curvature_slopes(self, score: Vector) -> tuple[Vector, Vector]:
        slope = -np.tanh(score / 2)
        return slope, (slope**2 - 1) / 2


class Probit(BinaryLink):
    name, inverse_name = "probit", "normal_cdf"
    titles = _("Probit regression"), _("Binomial probit regression")
    steepness = 40.0  # the rate is about |score|
    variance = 1.0

    def quantile(self, share: Vector | float) -> Vector:
        return np.asarray(special.ndtri(share))

    def inverse(self, score: Vector) -> Vector:
        return np.asarray(special.ndtr(score))

    def slope(self, score: Vector) -> Vector:
        return np.exp(-score * score / 2) / ROOT_TWO_PI

    def log_density_slopes(self, score: Vector) -> tuple[Vector, Vector]:
        return -score, np.full(len(score), -1.0)

    def derivatives_for(self, *, expected: bool) -> Loss:
        return _probit(expected)


@cache
def _probit(expected: bool) -> Loss:
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        z, up = np.minimum(np.abs(score), 1e150), 1.0 * (score > 0)
        bell, scaled = exp(-z * z / 2), erfcx(z * ROOT_HALF) / 2  # the less likely class has their product
        likelier, wrong = 1 - bell * scaled, np.abs(up - y)
        steep, gentle = 1 / (ROOT_TWO_PI * scaled), bell / (ROOT_TWO_PI * likelier)  # inverse Mills ratios
        loss = wrong * (z * z / 2 + log1p(1 / scaled - 1)) + (1 - wrong) * log1p(bell * scaled / likelier)
        slope = (2 * up - 1) * (wrong * steep - (1 - wrong) * gentle)
        if expected:
            return loss, slope, steep * gentle
        # steep - z cancels far out, where Laplace's continued fraction has converged.
        is_far = 1.0 * (z > 200)
        excess = (1 - is_far) * (steep - z) + is_far / (z + 2 / (z + 3 / (z + 1)))
        return loss, slope, wrong * steep * excess + (1 - wrong) * gentle * (gentle + z)

    return derivatives


class Cloglog(BinaryLink):
    """Success is at least one event, where the mean number of events is e^score."""

    name, inverse_name = "cloglog", "inverse_cloglog"
    titles = _("Complementary log-log regression"), _("Binomial complementary log-log regression")
    steepness = 750.0  # the rate is about e^score
    variance = math.pi**2 / 6

    def quantile(self, share: Vector | float) -> Vector:
        return np.asarray(np.log(-np.log1p(-share)))

    def inverse(self, score: Vector) -> Vector:
        return -np.expm1(-exp(score))

    def slope(self, score: Vector) -> Vector:
        return np.exp(score - exp(score))

    def probabilities(self, score: Vector) -> Matrix:
        return np.column_stack([np.exp(-exp(score)), self.inverse(score)])

    def log_density_slopes(self, score: Vector) -> tuple[Vector, Vector]:
        return 1 - exp(score), -exp(score)

    def derivatives_for(self, *, expected: bool) -> Loss:
        return _cloglog(expected)


@cache
def _cloglog(expected: bool) -> Loss:
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        hazard = exp(score)
        rate = np.maximum(hazard, LEAST_RATE)  # below it, a success's loss is straight
        odds = exp(-rate) / -expm1(-rate)  # against success
        pull = rate * odds
        loss = y * (log1p(odds) + np.maximum(LOG_LEAST_RATE - score, 0.0)) + (1 - y) * hazard
        is_rare, small = 1.0 * (hazard < 1e-3), np.minimum(hazard, 1e-3)  # then a series, for the sum cancels
        bend = (1 - is_rare) * (pull - 1 + hazard) + is_rare * (small / 2 + small * small / 12)
        curvature = pull * hazard if expected else y * pull * bend + (1 - y) * hazard
        return loss, (1 - y) * hazard - y * pull, curvature

    return derivatives


class Softmax(Logit):
    """Each score is one class's log-odds against the reference."""

    inverse_name = "softmax"


BINARY_LINKS = {each.name: each for each in (Logit(), Probit(), Cloglog())}
