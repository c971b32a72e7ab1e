"""How well predictions match what was observed, in sums that merge."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from sureline.arrays import Mask, Matrix, Vector
from sureline.inference.uncertainty import finite

MOST_DISTINCT_SCORES = 1_000_000


@dataclass(frozen=True)
class Errors:
    weight: float
    mean: float  # of what was observed
    variation: float  # its sum of squares about the mean
    squared: float
    absolute: float

    @classmethod
    def of(cls, predicted: Vector, observed: Vector, weight: Vector) -> "Errors":
        total, error = float(weight.sum()), predicted - observed
        mean = float(weight @ observed) / total if total else 0.0
        return cls(total, mean, *(np.array([(observed - mean) ** 2, error**2, np.abs(error)]) @ weight).tolist())

    def __add__(self, other: "Errors") -> "Errors":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / total if total else 0.0
        variation = self.variation + other.variation + gap**2 * self.weight * share
        return Errors(
            total, self.mean + gap * share, variation, self.squared + other.squared, self.absolute + other.absolute
        )

    def to_dict(self) -> dict[str, Any]:
        return {
            "rmse": finite(np.sqrt(self.squared / self.weight)),
            "mae": finite(self.absolute / self.weight),
            "r_squared": finite(1 - self.squared / self.variation) if self.variation > 0 else None,
        }


@dataclass(frozen=True)
class Ranking:
    """The weight of each class at each distinct score, lowest score first."""

    scores: Vector
    weights: Matrix  # classes x scores
    cross_entropy: float

    @classmethod
    def of(cls, score: Vector, positive: Mask, weight: Vector) -> "Ranking":
        entropy = float(weight @ np.logaddexp(0, np.where(positive, -score, score)))
        return cls(*_by_distinct_score(score, np.array([weight * ~positive, weight * positive])), entropy)

    def __add__(self, other: "Ranking") -> "Ranking":
        scores = np.concatenate([self.scores, other.scores])
        if len(scores) > MOST_DISTINCT_SCORES:  # keep 15 bits of each: the AUC moves by less than 1e-6
            fraction, exponent = np.frexp(scores)
            scores = np.ldexp(np.round(fraction * 2**15), exponent - 15)
        weights = np.hstack([self.weights, other.weights])
        return Ranking(*_by_distinct_score(scores, weights), self.cross_entropy + other.cross_entropy)

    @property
    def confusion(self) -> Matrix:
        """Observed class x predicted class."""
        above = self.scores > 0
        return np.array([self.weights[:, ~above].sum(axis=1), self.weights[:, above].sum(axis=1)]).T

    def roc(self) -> Matrix:
        """The shares of each class that score above a falling threshold."""
        passed = np.cumsum(np.c_[np.zeros(2), self.weights[:, ::-1]], axis=1)
        return np.asarray(passed / passed[:, -1:])

    def to_dict(self) -> dict[str, Any]:
        both = self.weights.any(axis=1).all()
        confusion = self.confusion
        counts = [int(count) if count.is_integer() else count for count in confusion.ravel().tolist()]
        cells = ["true_negative", "false_positive", "false_negative", "true_positive"]
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "auc": float(np.trapezoid(*self.roc()[::-1])) if both else None,
            "log_loss": finite(self.cross_entropy / confusion.sum()),
            "confusion": dict(zip(cells, counts, strict=True)),
        }


def _by_distinct_score(scores: Vector, weights: Matrix) -> tuple[Vector, Matrix]:
    distinct, which = np.unique(scores, return_inverse=True)
    return distinct, np.array([np.bincount(which, row, len(distinct)) for row in weights], dtype=np.float64)
