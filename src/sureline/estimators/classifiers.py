"""What the classifiers share. Classes are sorted as scikit-learn expects, and not reference first."""

from functools import partial
from operator import attrgetter
from typing import Any

import numpy as np
from sklearn.base import ClassifierMixin
from sklearn.metrics import accuracy_score, r2_score

from sureline.arrays import AnyArray
from sureline.estimators.base import Estimator, WithIntervals
from sureline.estimators.predictor import class_order
from sureline.estimators.scored import scored_rows
from sureline.model import Model, Prediction
from sureline.table.batch import Label


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    _family = "logistic"

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row; for k of n, the share of successes.

        >>> import sureline
        >>> sureline.Perceptron().fit([[0], [1], [4], [5]], list("aabb")).predict([[2], [3]]).tolist()
        ['a', 'b']
        """
        outcome = self._fitted().outcome
        if outcome.classes is None:
            return self._predict(X, attrgetter("response"))
        return self._predict(X, partial(_labels, classes=_as_array(outcome.classes)))

    def decision_function(self, X: Any) -> Any:
        """Each row's score, positive for `classes_[1]`. Where there are probabilities it is their log-odds.

        With three or more classes there is a column for each, and the likeliest has the greatest.

        >>> import sureline
        >>> sureline.Perceptron().fit([[0], [1], [4], [5]], list("aabb")).decision_function([[4]]).round(2)
        array([1.])
        """
        return self._predict(X, _decisions)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """Accuracy on these rows; for k of n, R-squared of the shares of successes.

        >>> import sureline
        >>> sureline.Perceptron().fit([[0], [1], [4], [5]], list("aabb")).score([[2], [3]], ["a", "a"])
        0.5
        """
        observed, predicted, weight = scored_rows(self._fitted(), self.predict, X, y, sample_weight)
        metric = r2_score if self._fitted().outcome.classes is None else accuracy_score
        return float(metric(observed, predicted, sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._learner == "regression"
        return tags

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        order, layout = class_order(model), model.layout
        self.classes_ = _as_array(model.outcome.classes or (0, 1))[order]
        self.coef_, self.intercept_ = self.coef_[None], np.array([self.intercept_])
        if layout.copies > 1:
            by_class = np.pad(layout.matrix(model.user_coef), ((0, 0), (1, 0)))[:, order]
            self.coef_, self.intercept_ = (
                by_class[model.design.candidates[int(model.design.intercept) :]].T,
                by_class[0],
            )


class ProbabilityClassifier(Classifier, WithIntervals):
    def predict_proba(self, X: Any) -> Any:
        """The probability of each of `classes_`, for each row.

        >>> import sureline
        >>> model = sureline.LogisticRegression().fit([[0], [0], [1], [1]], [0, 1, 0, 1], [3, 1, 1, 3])
        >>> model.predict_proba([[1]]).round(2)
        array([[0.25, 0.75]])
        """
        return self._predict(X, _probabilities)


def _as_array(classes: tuple[Label, ...]) -> AnyArray:
    return np.array(classes, dtype=object if any(isinstance(label, str) for label in classes) else None)


def _probabilities(prediction: Prediction) -> AnyArray:
    return prediction.probabilities[:, class_order(prediction.model)]


def _decisions(prediction: Prediction) -> AnyArray:
    layout, scores = prediction.model.layout, prediction.scores
    if layout.n_scores == 1:
        return scores.ravel()
    if layout.parallel:
        return np.asarray(np.log(np.maximum(_probabilities(prediction), 1e-300)))
    return np.pad(scores, ((0, 0), (1, 0)))[:, class_order(prediction.model)]


def _labels(prediction: Prediction, classes: AnyArray) -> AnyArray:
    labels: AnyArray = classes.take(prediction.classes)
    may_have_gaps = prediction.model.spec.missing == "drop"
    return np.where(prediction.failed, np.array(None), labels) if may_have_gaps and prediction.failed.any() else labels
