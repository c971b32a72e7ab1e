"""The distributions with one score for each row."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.families.elementary import exp, log1p
from sureline.families.family import Family, Outcome
from sureline.families.links import BINARY_LINKS, BinaryLink, Derivatives, Loss
from sureline.families.several import MULTINOMIAL
from sureline.spec import Spec
from sureline.table.survey import Dataset, middle_and_spread, pilot, power_of_two_near

NEARLY_ZERO = 1e-100  # a shape that gives the Poisson limit to the last digit
SERIES_FROM_THETA = 1e3  # beyond, differences of the digamma function would cancel


class Gaussian(Family):
    is_quadratic = estimates_dispersion = True

    @staticmethod
    def expected_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        error = score - y
        return error * error / 2, error, 1.0  # type: ignore[return-value]

    observed_loss = expected_loss

    def start(self, y: Vector) -> Vector:
        return y

    def log_likelihood(self, loss: float, constant: float, n: float) -> float:
        """With the variance at its maximum. The `constant` is the sum of the logarithms of any precisions."""
        return float(constant - n * (np.log(4 * math.pi * loss / n) + 1)) / 2

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        outcome = super().outcome(data, spec, intercept)
        middle, spread = middle_and_spread(outcome.observe(pilot(data))[None], intercept)
        return replace(outcome, scale=float(power_of_two_near(spread if spread[0] else np.abs(middle))[0]))


@dataclass(frozen=True)
class Binomial(Family):
    """The target is the share of successes."""

    link: BinaryLink

    def with_link(self, name: str | None) -> "Binomial":
        link = BINARY_LINKS[name or self.link.name]
        return replace(self, link=link, title=link.titles[not self.kind.takes_labels])

    def derivatives_for(self, *, expected: bool) -> Loss:
        return self.link.derivatives_for(expected=expected)

    def start(self, y: Vector) -> Vector:
        zero = np.zeros(1)
        return (y - self.link.inverse(zero)) / self.link.slope(zero)  # Fisher's first scoring step from zero

    def constant(self, y: Vector, shape: float, trials: Vector) -> Vector:
        """The binomial coefficient, shared among the trials. With few trials, the same pairs of counts repeat."""

        def of(hits: Vector, misses: Vector) -> Vector:
            return np.asarray(-np.log1p(hits + misses) - special.betaln(1 + hits, 1 + misses))

        hits, size = np.rint(y * trials), trials.max(initial=0) + 1
        if size**2 < len(y) / 2 and np.array_equal(hits / trials, y) and np.array_equal(np.rint(trials), trials):
            return for_each_count(lambda pair: of(*np.divmod(pair, size)), hits * size + (trials - hits)) / trials
        return of(y * trials, (1 - y) * trials) / trials

    def log_curvature_slopes(self, score: Vector, shape: float) -> tuple[Vector, Vector]:
        return self.link.log_curvature_slopes(score)

    def escapes(self, y: Vector) -> Vector:
        return np.trunc(2 * y - 1)

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        outcome = super().outcome(data, spec, intercept)
        return replace(outcome, family=MULTINOMIAL) if len(outcome.classes or ()) > 2 else outcome

    def likeliest(self, score: Vector) -> AnyArray:
        return np.asarray(score > self.link(0.5)).view(np.int8)

    def probabilities(self, score: Vector) -> Matrix:
        return self.link.probabilities(score)


class Poisson(Family):
    @staticmethod
    def expected_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean = exp(score)
        return mean - y * score, mean - y, mean

    observed_loss = expected_loss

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


class NegativeBinomial(Poisson):
    """The variance is mean + shape mean^2. The shape is 1 / theta, so that zero gives the Poisson distribution."""

    estimates_shape = True

    @staticmethod
    def expected_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean, extra = exp(score), shape + NEARLY_ZERO
        shrink = 1 / (1 + extra * mean)
        return (y + 1 / extra) * log1p(extra * mean) - y * score, (mean - y) * shrink, mean * shrink

    @staticmethod
    def observed_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        mean, extra = exp(score), shape + NEARLY_ZERO
        shrink = 1 / (1 + extra * mean)
        curvature = mean * shrink * shrink * (1 + extra * y)
        return (y + 1 / extra) * log1p(extra * mean) - y * score, (mean - y) * shrink, curvature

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


class Gamma(Family):
    """The spread is in proportion to the mean."""

    estimates_dispersion = True

    @staticmethod
    def expected_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        share = y * exp(-score)
        return share + score, 1 - share, 0 * share + 1

    @staticmethod
    def observed_loss(score: Vector, y: Vector, shape: float) -> Derivatives:
        share = y * exp(-score)
        return share + score, 1 - share, share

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


def for_each_count(function: Callable[[Vector], Vector], y: Vector) -> Vector:
    """A costly function of counts, looked up in a table where they repeat."""
    top = y.max(initial=0)
    if top < len(y) / 2 and np.array_equal(whole := y.astype(np.intp), y):
        return function(np.arange(top + 1))[whole]
    return function(y)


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
