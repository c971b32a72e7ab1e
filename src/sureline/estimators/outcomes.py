"""Counts, amounts and ordered classes."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np

from sureline.estimators.base import Regressor
from sureline.estimators.classifiers import ProbabilityClassifier
from sureline.estimators.straight import ByLikelihood
from sureline.model import Model


class LogLink(Regressor):
    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags


class PoissonRegression(LogLink, ByLikelihood):
    """Counts, whose mean is e^score. If they are overdispersed, the errors are scaled, with a warning.

    The parameters are those of `LogisticRegression`. For an offset, use `sureline.fit` with a formula.

    >>> import sureline
    >>> sureline.PoissonRegression().fit([[0], [0], [1], [1]], [2, 4, 5, 7]).predict([[0], [1]]).round(6)
    array([3., 6.])
    """

    _family = "poisson"


class NegativeBinomialRegression(LogLink, ByLikelihood):
    """Counts, whose variance is mean + mean^2 / `theta_`. With no extra spread, `theta_` is infinite.

    The parameters are those of `LogisticRegression`.

    >>> import sureline
    >>> model = sureline.NegativeBinomialRegression().fit([[0], [0], [0], [1], [1], [1]], [0, 1, 8, 1, 3, 14])
    >>> model.predict([[0], [1]]).round(6)
    array([3., 6.])
    """

    _family = "negbin"

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.theta_ = model.outcome.theta or np.inf


class GammaRegression(LogLink, ByLikelihood):
    """Positive amounts, whose mean is e^score and whose spread is in proportion to it.

    The parameters are those of `LinearRegression`. Intervals use Student's t, unless `inference` is "profile".

    >>> import sureline
    >>> sureline.GammaRegression().fit([[0], [0], [1], [1]], [1.5, 2.5, 6.0, 10.0]).predict([[0], [1]]).round(6)
    array([2., 8.])
    """

    _family = "gamma"


@dataclass(eq=False, repr=False)
class OrdinalRegression(ProbabilityClassifier, ByLikelihood):
    """Ordered classes: P(y <= `order_[k]`) = sigmoid(`cuts_[k]` - X @ `coef_`).

    `classes_` and the columns of `predict_proba` are sorted, as scikit-learn's scorers assume.

    order: the classes, lowest first. Numbers and ordered categoricals need none. The other parameters are those of
    `LogisticRegression`.

    >>> import sureline
    >>> X, y = [[1], [2], [3], [4], [5], [6]], ["low", "mid", "low", "high", "mid", "high"]
    >>> sureline.OrdinalRegression(order=["low", "mid", "high"]).fit(X, y).predict([[0], [7]]).tolist()
    ['low', 'high']
    """

    _family = "ordinal"

    _: KW_ONLY
    order: Sequence[str | float] | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.poor_score = True  # on classes that have no order
        return tags

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        self.coef_, self.intercept_ = self.coef_[0], 0.0
        self.order_ = list(model.outcome.classes or ())
        self.cuts_ = np.array([cut.coef for cut in model.findings.cuts])
