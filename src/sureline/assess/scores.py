"""How well predictions match what was observed, in sums that merge, beside the model with no features."""

import operator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.families.links import BinaryLink
from sureline.inference.uncertainty import finite
from sureline.model import Model
from sureline.table.rows import Rows

MOST_DISTINCT_SCORES = 1_000_000


@dataclass(frozen=True)
class ErrorSums:
    """For a target of numbers."""

    weight: float
    mean: float  # of what was observed
    variation: float  # its sum of squares about the mean
    squared: float
    absolute: float
    deviance: float | None = None  # for a log link

    @classmethod
    def of(cls, predicted: Vector, observed: Vector, weight: Vector, deviance: Vector | None = None) -> "ErrorSums":
        total, error = float(weight.sum()), predicted - observed
        mean = float(weight @ observed) / total if total else 0.0
        sums = cls(total, mean, *(np.array([(observed - mean) ** 2, error**2, np.abs(error)]) @ weight).tolist())
        return sums if deviance is None else replace(sums, deviance=float(weight @ deviance))

    def __add__(self, other: "ErrorSums") -> "ErrorSums":
        total, gap = self.weight + other.weight, other.mean - self.mean
        share = other.weight / total if total else 0.0
        return ErrorSums(
            total,
            self.mean + gap * share,
            self.variation + other.variation + gap**2 * self.weight * share,
            self.squared + other.squared,
            self.absolute + other.absolute,
            None if self.deviance is None or other.deviance is None else self.deviance + other.deviance,
        )

    def to_dict(self) -> dict[str, Any]:
        scores = {} if self.deviance is None else {"mean_deviance": finite(self.deviance / self.weight)}
        return scores | {
            "rmse": finite(np.sqrt(self.squared / self.weight)),
            "mae": finite(self.absolute / self.weight),
            "r_squared": finite(round(1 - self.squared / self.variation, 14)) if self.variation > 0 else None,
        }


@dataclass(frozen=True)
class Ranking:
    """For two classes: the weight of each at each distinct score, lowest score first."""

    scores: Vector
    weights: Matrix  # classes x scores
    cross_entropy: float
    confusion: Matrix  # observed class x predicted class
    threshold: float = 0.5  # the probability above which the second class is predicted

    @classmethod
    def of(cls, score: Vector, share: AnyArray, weight: Vector, threshold: float = 0.5) -> "Ranking":
        """`share` is the part of each row that is of the second class."""
        weights = np.array([weight * (1 - share.astype(np.float64)), weight * share])
        above = score > special.logit(threshold)
        entropy = float(weights[0] @ np.logaddexp(0, score) + weights[1] @ np.logaddexp(0, -score))
        return cls(*_by_distinct_score(score, weights), entropy, weights @ np.array([~above, above]).T, threshold)

    def __add__(self, other: "Ranking") -> "Ranking":
        scores = np.concatenate([self.scores, other.scores])
        if len(scores) > MOST_DISTINCT_SCORES:  # keep 15 bits of each: the AUC moves by less than 1e-6
            fraction, exponent = np.frexp(scores)
            scores = np.ldexp(np.round(fraction * 2**15), exponent - 15)
        merged = _by_distinct_score(scores, np.hstack([self.weights, other.weights]))
        return Ranking(
            *merged, self.cross_entropy + other.cross_entropy, self.confusion + other.confusion, self.threshold
        )

    def without_features(self) -> "Ranking":
        totals = self.confusion.sum(axis=1)
        share = totals[1:] / totals.sum()
        return Ranking.of(special.logit(share).clip(-700, 700), share, totals.sum(keepdims=True), self.threshold)

    def roc(self) -> Matrix:
        """The shares of each class that score above a falling threshold."""
        passed = np.cumsum(np.c_[np.zeros(2), self.weights[:, ::-1]], axis=1)
        return np.asarray(passed / passed[:, -1:])

    def to_dict(self) -> dict[str, Any]:
        confusion, both = self.confusion, self.weights.any(axis=1).all()
        cells = ["true_negative", "false_positive", "false_negative", "true_positive"]
        return {
            "accuracy": float(confusion.trace() / confusion.sum()),
            "recall": hit_rates(confusion)[1],
            "precision": hit_rates(confusion.T)[1],
            "auc": float(np.trapezoid(*self.roc()[::-1])) if both else None,
            "log_loss": finite(self.cross_entropy / confusion.sum()),
            "threshold": self.threshold,
            "confusion": dict(zip(cells, _counts(confusion.ravel()), strict=True)),
        }


@dataclass(frozen=True)
class Confusion:
    """For many classes, of which the likeliest is predicted."""

    labels: tuple[str, ...]
    ordered: bool
    confusion: Matrix  # observed class x predicted class
    cross_entropy: float

    @classmethod
    def of(
        cls, labels: tuple[str, ...], ordered: bool, y: AnyArray, chosen: AnyArray, loss: Vector, weight: Vector
    ) -> "Confusion":
        size = len(labels)
        counts = np.bincount(y * size + chosen, weight, size * size).astype(np.float64)
        return cls(labels, ordered, counts.reshape(size, size), float(weight @ loss))

    def __add__(self, other: "Confusion") -> "Confusion":
        return Confusion(
            self.labels, self.ordered, self.confusion + other.confusion, self.cross_entropy + other.cross_entropy
        )

    def without_features(self) -> "Confusion":
        totals = self.confusion.sum(axis=1)
        confusion = np.outer(totals, np.arange(len(totals)) == totals.argmax())
        return replace(
            self, confusion=confusion, cross_entropy=-float(special.xlogy(totals, totals / totals.sum()).sum())
        )

    def to_dict(self) -> dict[str, Any]:
        confusion, total, places = self.confusion, self.confusion.sum(), np.arange(len(self.labels))
        steps = {"classes_off": float((confusion * np.abs(places[:, None] - places)).sum() / total)}
        return {
            "accuracy": float(confusion.trace() / total),
            "log_loss": finite(self.cross_entropy / total),
            **(steps if self.ordered else {}),
            "recall": self._by_class(hit_rates(confusion)),
            "precision": self._by_class(hit_rates(confusion.T)),
            "confusion": self._by_class([self._by_class(_counts(row)) for row in confusion]),
        }

    def _by_class(self, values: list[Any]) -> dict[str, Any]:
        return dict(zip(self.labels, values, strict=True))


def hit_rates(confusion: Matrix) -> list[float | None]:
    """Each row's share on the diagonal."""
    rows = zip(confusion.diagonal().tolist(), confusion.sum(axis=1).tolist(), strict=True)
    return [hits / total if total else None for hits, total in rows]


def _counts(weights: Vector) -> list[float]:
    """k / n times n is whole only to rounding."""
    return [round(each) if abs(each - round(each)) <= 1e-12 * each else each for each in weights.tolist()]


def _by_distinct_score(scores: Vector, weights: Matrix) -> tuple[Vector, Matrix]:
    distinct, which = np.unique(scores, return_inverse=True)
    return distinct, np.array([np.bincount(which, row, len(distinct)) for row in weights], dtype=np.float64)


Sums = ErrorSums | Ranking | Confusion


def score_sums(model: Model, block: Block, scores: AnyArray, threshold: float = 0.5) -> Sums:
    family = model.family
    if family.several_scores:
        labels, loss = tuple(model.outcome.class_texts), block.several.slopes(scores, block.y)[0]
        return Confusion.of(labels, family.kind.is_ordered, block.y, family.likeliest(scores), loss, block.weight)
    if isinstance(family.link, BinaryLink):
        return Ranking.of(family.link.log_odds(scores), block.y, block.weight, threshold)
    return _errors(model, block, model.response(scores))


def with_baseline(model: Model, rows: Rows[Block], sums: Sums) -> dict[str, Any]:
    """`sums` are those of `rows`. The model with no features is fitted to the same rows, so no constant does better."""
    scores = sums.to_dict()
    if isinstance(sums, ErrorSums):
        rate = sums.mean * sums.weight / rows.reduce(lambda block: float(block.weight @ _exposure(block)), operator.add)
        baseline = rows.reduce(lambda block: _errors(model, block, rate * _exposure(block)), operator.add).to_dict()
    else:
        baseline = sums.without_features().to_dict()
    if "mean_deviance" in scores:
        own, most = scores["mean_deviance"], baseline["mean_deviance"]
        scores["deviance_explained"] = 1 - own / most if most and own is not None else None
        baseline["deviance_explained"] = 0.0 if most else None
    if not model.has_mean:
        scores["log_loss"] = baseline["log_loss"] = scores["threshold"] = baseline["threshold"] = None
    return scores | {"no_features": baseline}


def _errors(model: Model, block: Block, predicted: Vector) -> ErrorSums:
    observed, family = model.observed(block), model.family
    with np.errstate(all="ignore"):
        has_deviance = family.is_log_linear and model.inverse is None
        deviance = family.deviance(observed, predicted, model.outcome.shape) if has_deviance else None
        return ErrorSums.of(predicted, observed, block.weight, deviance)


def _exposure(block: Block) -> Vector:
    """A rate's offset is no feature, so the model without features keeps it."""
    return np.exp(block.offset) if block.offset is not None and block.family.is_log_linear else np.ones(len(block))
