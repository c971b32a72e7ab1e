"""Two classes, whose log-odds are the score."""

import numpy as np
from scipy.special import expit, logit

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.doors import door
from sureline.errors import SurelineError
from sureline.families.classes import find_class, shown, sorted_classes
from sureline.families.elementary import exp, log1p
from sureline.families.family import Derivatives, Family, Outcome
from sureline.families.multinomial import Multinomial
from sureline.spec import Spec
from sureline.table.batch import Batch, Category
from sureline.table.labels import as_category, label_text
from sureline.table.survey import Dataset


class Binomial(Family):
    name, title, inverse_link, ratio = "logistic", "Logistic regression", "sigmoid", "odds"
    mean_range = (0.0, 1.0)
    takes_labels = can_escape = has_boundary = True
    has_constant = False

    @staticmethod
    def derivatives(score: Vector, y: Vector, shape: float) -> Derivatives:
        odds = exp(-np.abs(score))  # of the less likely class, so that nothing overflows or cancels
        likelier = 1 / (1 + odds)
        up = 1.0 * (score > 0)
        miss, unlikelier = up - y, odds * likelier
        return log1p(odds) + miss * score, miss + (1.0 - 2.0 * up) * unlikelier, unlikelier * likelier

    def mean(self, score: Vector) -> Vector:
        return np.asarray(expit(score))

    def link(self, mean: float) -> float:
        return float(logit(mean))

    def mean_slope(self, mean: Vector) -> Vector:
        return mean * (1 - mean)

    def variance(self, mean: Vector, shape: float) -> Vector:
        return mean * (1 - mean)

    def start(self, y: Vector) -> Vector:
        return 4 * y - 2  # Newton's first step from zero

    def log_curvature_slopes(self, score: Vector, shape: float) -> tuple[Vector, Vector]:
        slope = -np.tanh(score / 2)
        return slope, (slope**2 - 1) / 2

    def escapes(self, y: Vector) -> Vector:
        return np.trunc(2 * y - 1)

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        target, from_files = data.table.target, data.table.origin.from_files
        labels = sorted_classes(data, spec)
        if spec.positive is None:
            if len(labels) > 2 and spec.learner == "regression":
                return Outcome(Multinomial(), target.name, target.kind, classes=tuple(labels), loose_labels=from_files)
            if len(labels) > 2:
                remedy = "pick one with --positive" if door() == "command" else f"pass y == {labels[-1]!r}"
                raise SurelineError(
                    f"The target {target.name!r} has {len(labels)} classes: {shown(labels)}. Only binary "
                    f"classification is supported by a {spec.learner}. Use logistic regression, or to fit one class "
                    f"against the rest, {remedy}."
                )
            return Outcome(self, target.name, target.kind, classes=tuple(labels), loose_labels=from_files)
        positive = labels.pop(find_class(spec.positive, labels, target))
        classes = labels[0] if len(labels) == 1 else f"not {label_text(positive)}", positive
        return Outcome(
            self, target.name, target.kind, classes=classes, against_rest=len(labels) > 1, loose_labels=from_files
        )

    def observe(self, outcome: Outcome, batch: Batch) -> Vector:
        target, (_, positive) = batch.target, outcome.classes or ()
        if not isinstance(target, Category):
            if not isinstance(positive, str):
                return np.asarray(target == positive, dtype=np.float64)
            target = as_category(target)
        return np.asarray(outcome.class_index.lookup(target) == 1, dtype=np.float64)[target.codes]

    def likeliest(self, score: Vector) -> AnyArray:
        return np.asarray(score > 0).view(np.int8)

    def probabilities(self, score: Vector) -> Matrix:
        both = np.empty((len(score), 2))
        with np.errstate(over="ignore", divide="ignore"):
            odds = np.exp(score)
            np.divide(1, 1 + odds, out=both[:, 0])
            np.divide(1, 1 + 1 / odds, out=both[:, 1])
        return both
