"""Lines and sigmoids."""

from collections.abc import Callable
from copy import copy
from dataclasses import KW_ONLY, dataclass
from typing import Any, Literal, Self

import numpy as np

from sureline.errors import SurelineError
from sureline.estimators.base import Regressor, WithIntervals
from sureline.estimators.classifiers import ProbabilityClassifier
from sureline.estimators.warning import warn_of
from sureline.names import listed
from sureline.table.labels import label_texts


class _NoPartialFitError(SurelineError, AttributeError):
    """scikit-learn asks whether an estimator has the method, and a user is told why not."""


@dataclass(eq=False, repr=False)
class Straight(WithIntervals):
    degree: int = 1
    alpha: float | Literal["auto"] = 0.0
    fit_intercept: bool = True
    _: KW_ONLY
    l1_ratio: float = 0.0

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.sparse = self.degree == 1 and self.formula is None
        return tags

    @property
    def partial_fit(self) -> Callable[..., Self]:
        """`partial_fit(X, y, sample_weight=None, classes=None)` is `fit` at first, and then `update` in place.

        >>> import sureline
        >>> model = sureline.LinearRegression().partial_fit([[0], [1], [2]], [1.0, 3.1, 4.9])
        >>> model.partial_fit([[3]], [7.0]).coef_.round(2)
        array([1.98])
        """
        from sureline.fitting.updating.refusals import REFIT, refusal_of_options

        if reason := refusal_of_options(vars(self)):
            raise _NoPartialFitError(f"{reason} {REFIT}")
        return self._partial_fit

    def _partial_fit(self, X: Any, y: Any = None, sample_weight: Any = None, classes: Any = None) -> Self:
        if self.__sklearn_is_fitted__():
            fitted = self._updated(X, y, sample_weight, {}, streaming=True)
            warn_of(fitted.model_.findings.notes)
        else:
            fitted = copy(self).fit(X, y, sample_weight)
        known = set(label_texts(np.ravel(getattr(fitted, "classes_", ())).tolist()))
        if classes is not None and known != set(label_texts(np.ravel(classes).tolist())):
            raise SurelineError(
                f"The rows so far have the classes {listed(sorted(known))}, which are not those in classes. "
                "The first batch must have every class."
            )
        self._adopt(fitted.model_)
        return self


class LinearRegression(Regressor, Straight):
    """Exact least squares, with standard errors.

    degree: add the powers of each numeric column up to this one, without cross terms.
    alpha: a penalty on the standardised terms, never on the intercept. "auto" tunes it by cross-validation.
    l1_ratio: 0 makes the penalty a ridge, 1 the lasso, and a number between the elastic net.
    weight_kind: "count", "precision" or "sampling". "auto" is the first for whole numbers.
    errors: "model", "scaled" or "robust".
    cluster: a column of X whose values mark related rows, for errors that allow for them.
    missing: "raise", or "drop" to leave out rows with a missing value and count them.
    n_jobs: threads; None is every core that the process may use.

    >>> import sureline
    >>> model = sureline.LinearRegression(degree=2).fit([[0], [1], [2], [3], [4]], [1, 2, 5, 10, 17])
    >>> model.predict([[5]]).round(6)
    array([26.])
    """

    _family = "linear"


@dataclass(eq=False, repr=False)
class ByLikelihood(Straight):
    _: KW_ONLY
    firth: bool | Literal["auto"] = "auto"
    inference: Literal["auto", "profile", "wald"] = "auto"


@dataclass(eq=False, repr=False)
class LogisticRegression(ProbabilityClassifier, ByLikelihood):
    """The probability of each class by maximum likelihood, or by Firth's estimate where that has none.

    With three or more classes, `coef_` has a row for each, and the reference's is zero.

    trials: a column of X, or one number for every row. Then y counts the successes out of it.
    firth: "auto" uses Firth's estimate on separated classes and warns; False raises then; True always uses it.
    inference: "profile" for likelihood-ratio tests and profile intervals, "wald" for Wald's, and "auto" for
    the former wherever they are affordable. The other parameters are those of `LinearRegression`.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> model = sureline.LogisticRegression(missing="drop").fit(penguins[["body_mass_g"]], penguins["sex"])
    >>> round(model.summary().to_dict()["boundary"][0]["x"])
    4164
    """

    _: KW_ONLY
    trials: str | int | None = None
