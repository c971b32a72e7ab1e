"""What all the estimators share: scikit-learn's conventions around one fitted `Model`."""

import warnings
from collections.abc import Mapping
from contextlib import ExitStack
from copy import copy
from dataclasses import KW_ONLY, dataclass, fields
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import r2_score

from sureline.arrays import AnyArray
from sureline.errors import SurelineError
from sureline.estimators.inputs import table_for, without_borrowed_name
from sureline.estimators.keywords import as_builtin, threads_for
from sureline.estimators.predictor import Answer, Predictor, class_order
from sureline.estimators.questions import Questions
from sureline.estimators.scored import scored_rows
from sureline.estimators.warning import warn_of
from sureline.fitting.fit import fit
from sureline.model import Model, Prediction
from sureline.model.prediction import check_interval, weight_columns
from sureline.output import PathLike
from sureline.present.summary import Summary
from sureline.spec import Learner, Spec
from sureline.storage import save_model

if TYPE_CHECKING:
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator's fields are its parameters. All but `n_jobs` are fields of `Spec`."""

    _family: ClassVar[str]
    _learner: ClassVar[Learner] = "regression"

    _: KW_ONLY
    formula: str | None = None
    reference: Mapping[str, Any] | None = None
    weights: str | None = None
    missing: Literal["raise", "drop"] = "raise"
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array or a table. `y` and `sample_weight` are vectors, or names of columns of X.

        Whole weights count rows: 3 equals three copies. `weight_kind` says what others mean.

        >>> import sureline
        >>> table = {"dose": [1, 2, 3, 4], "effect": [2.1, 3.9, 6.1, 7.9]}
        >>> sureline.LinearRegression().fit(table, "effect").coef_.round(2)
        array([1.96])
        """
        self.__dict__.pop("model_", None)  # a failed fit must not leave the last one to predict
        if y is None and self.formula is None:
            raise SurelineError(f"{type(self).__name__} requires y to be passed, but the target y is None.")
        if getattr(y, "ndim", 1) == 2 and isinstance(y, np.ndarray) and y.shape[1] == 1:
            message = "A column-vector y was passed when a 1d array was expected. It is used as a vector."
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        spec = self._spec()
        with ExitStack() as cleanup:
            model = fit(table_for(spec, X, y, sample_weight, cleanup, self._threads()), spec)
        self._adopt(without_borrowed_name(model, sample_weight))
        warn_of(model.findings.notes)
        return self

    def update(self, X: Any, y: Any = None, sample_weight: Any = None, **reading: Any) -> Self:
        """A new model, of the earlier rows and these. It is exact for least squares, and otherwise approximate.

        X is a table or a file that has the target too; or give `y`, as for `fit`. A file takes `read_table`'s keywords.

        >>> import sureline
        >>> model = sureline.fit("y ~ x", {"x": [0, 1, 2], "y": [1.0, 3.1, 4.9]})
        >>> model.update({"x": [3], "y": [7.0]}).coef_.round(2)
        array([1.98])
        """
        estimator = self._updated(X, y, sample_weight, reading, streaming=False)
        warn_of(estimator.model_.findings.notes)
        return estimator

    def _updated(self, X: Any, y: Any, weight: Any, reading: dict[str, Any], streaming: bool) -> Self:
        from sureline.estimators.updates import updated, with_options

        model = with_options(self._fitted(), self._spec(), self._from_model(self.model_)._spec())
        model = updated(model, X, y, weight, type(self).__name__, self._threads(), reading, streaming)
        estimator = copy(self)
        estimator._adopt(model)
        return estimator

    def summary(self) -> Summary:
        """What was read, the equation, the terms and any notes.

        >>> import sureline
        >>> model = sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0])
        >>> round(model.summary().to_dict()["r_squared"], 3)
        0.999
        """
        return Summary(self._fitted())

    def plot(
        self, X: Any = None, y: Any = None, sample_weight: Any = None, *, x: Any = None, ax: Any = None
    ) -> "Figure":
        """Draw the model, over the rows if they are given. Returns the matplotlib figure.

        `x` names a feature, or two, to draw the prediction along, with the others held still.
        `ax` is an existing matplotlib Axes for a picture of one panel.

        >>> import sureline
        >>> X, y = [[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]
        >>> sureline.LinearRegression().fit(X, y).plot(X, y).axes[0].get_xlabel()
        'x0'
        """
        from sureline.estimators.plotting import plot

        return plot(self._fitted(), X, y, sample_weight, ax, self._threads(), x)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, without any training rows. `sureline.load` reads it back.

        >>> import sureline, tempfile
        >>> model = sureline.LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/line.json")
        """
        save_model(self._fitted(), path)

    @property
    def levels_(self) -> dict[str, float]:
        """After fitting `y ~ x | firm`, each firm's intercept."""
        model = self._fitted()
        if (term := model.design.absorbed) is None:
            raise AttributeError("Only a model with absorbed levels, such as y ~ x | firm, has levels_.")
        return dict(zip(term.categories[0].levels, model.user_coef[model.design.n_narrow :].tolist(), strict=True))

    def __sklearn_is_fitted__(self) -> bool:
        return "model_" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    def _spec(self) -> Spec:
        values = {each.name: as_builtin(getattr(self, each.name)) for each in fields(self) if each.name != "n_jobs"}
        return Spec(self._family, self._learner, **{name: value for name, value in values.items() if value is not None})

    def _threads(self) -> int:
        return threads_for(self.n_jobs)

    def _adopt(self, model: Model) -> None:
        self.model_ = model
        self.n_features_in_ = len(model.inputs) + model.design.n_unlisted
        self.alpha_ = model.alpha
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array(model.inputs, dtype=object)
        terms = model.design.candidates[model.design.candidates > 0]
        self.coef_: AnyArray = model.user_coef[terms]
        self.intercept_: Any = float(model.user_coef[0])

    def _fitted(self) -> Model:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet. Call fit first.")
        return self.model_

    def _predict(self, X: Any, answer: Answer, kind: str = "mean", weight: Any = None) -> Any:
        return Predictor(self._fitted(), answer, type(self).__name__, self._threads(), kind, weight)(X)

    @classmethod
    def _from_model(cls, model: Model) -> Self:
        given: dict[str, Any] = vars(model.spec) | {
            "reference": model.spec.reference or None,
            "order": model.spec.order or None,
        }
        estimator = cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})
        estimator._adopt(model)
        return estimator


@dataclass(eq=False, repr=False)
class WithIntervals(Estimator, Questions):
    _: KW_ONLY
    weight_kind: Literal["auto", "count", "precision", "sampling", "exposure"] = "auto"
    errors: Literal["auto", "model", "scaled", "robust"] = "auto"
    cluster: str | None = None

    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "mean", sample_weight: Any = None) -> Any:
        """Lower and upper bounds for each row: on the mean or the probability, or on a new "observation".

        With several classes the shape is rows x classes x 2. After a fit with precision weights, a new observation
        has a weight of its own: `sample_weight`, or else the one that the fit's `weights` give for its row.

        >>> import sureline
        >>> model = sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0])
        >>> model.predict_interval([[1.5]]).round(2)
        array([[3.8, 4.2]])
        """
        check_interval(self._fitted(), level, kind)
        if sample_weight is not None and not weight_columns(self.model_, kind):
            raise SurelineError("sample_weight is for kind='observation', after a fit with precision weights. Omit it.")
        return self._predict(X, partial(_interval, level=level, kind=kind), kind, sample_weight)


class Regressor(RegressorMixin, WithIntervals):  # type: ignore[misc]
    def predict(self, X: Any) -> Any:
        """The fitted mean for each row. A table's columns are matched by name.

        >>> import sureline
        >>> sureline.LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9]).predict([[1]]).round(2)
        array([3.])
        """
        return self._predict(X, attrgetter("response"))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """R-squared on these rows; with missing="drop", on those without a gap.

        >>> import sureline
        >>> X, y = [[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]
        >>> round(sureline.LinearRegression().fit(X, y).score(X, y), 3)
        0.999
        """
        observed, predicted, weight = scored_rows(self._fitted(), self.predict, X, y, sample_weight)
        return float(r2_score(observed, predicted, sample_weight=weight))


def _interval(prediction: Prediction, level: float, kind: str) -> AnyArray:
    return prediction.interval(level, kind)[:, class_order(prediction.model)]
