"""The methods of each kind of estimator: one with intervals, a regressor and a classifier."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass
from functools import partial
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Literal

import numpy as np
from sklearn.base import ClassifierMixin, RegressorMixin
from sklearn.metrics import accuracy_score, r2_score

from sureline import jobs
from sureline.arrays import AnyArray, Matrix
from sureline.errors import SurelineError
from sureline.estimators.base import Estimator, warn_of
from sureline.jobs.arrays import class_order, scored_rows
from sureline.language import _
from sureline.model import Model, Prediction
from sureline.model.groups import covariance
from sureline.model.prediction import check_interval, weight_columns
from sureline.present.paper import frame_of
from sureline.spec import ErrorKind, WeightKind
from sureline.table.batch import Label

if TYPE_CHECKING:
    import polars as pl

    from sureline.present.answers import AverageTable


@dataclass(eq=False, repr=False)
class WithIntervals(Estimator):
    __: KW_ONLY
    weight_kind: WeightKind | Literal["auto"] = "auto"
    errors: ErrorKind = "auto"
    cluster: str | Sequence[str] | None = None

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
            raise SurelineError(
                _("sample_weight is for kind='observation', after a fit with precision weights. Omit it.")
            )
        return self._predict(X, partial(_interval, level=level, kind=kind), kind, sample_weight)

    def effects(
        self,
        data: Any,
        *,
        at: Mapping[str, Any] | None = None,
        where: str | None = None,
        level: float = 0.95,
        sample_weight: Any = None,
    ) -> "pl.DataFrame":
        """The average change in the mean or probability: per unit of a number, or from the reference to each level.

        `data` is a table or a path. Its rows are averaged over, with the fit's weights if it has their column.
        `at` and `where` are as for `means`.

        >>> import sureline
        >>> model = sureline.fit("body_mass_g ~ species * sex", "examples/penguins.csv")
        >>> model.effects("examples/penguins.csv").filter(feature="sex")["estimate"].round().to_list()
        [668.0]
        """
        return self._averaged(jobs.effects, data, sample_weight, at=at, where=where, level=level)

    def means(
        self,
        data: Any,
        by: str | Sequence[str] | Mapping[str, Any],
        *,
        differences: bool = False,
        versus: Any = None,
        within: str | Sequence[str] | Mapping[str, Any] | None = None,
        at: Mapping[str, Any] | None = None,
        adjust: Literal["holm", "tukey", "dunnett", "none"] | None = None,
        ratios: bool = False,
        where: str | None = None,
        level: float = 0.95,
        sample_weight: Any = None,
    ) -> "pl.DataFrame":
        """The average prediction with every row set to each level of `by`, or each combination of several columns'.

        by: a column, several, or the values to take as levels, as in {"day": [0, 7, 21]}.
        differences: each pair's difference instead. With `versus`, each other level's from that one.
        within: the same inside each level of another column.
        at: values that every row is set to first.
        adjust: for the number of comparisons. The default is Holm's; Tukey's and Dunnett's widen the intervals too.
        ratios: ratios in place of differences.
        where: only the rows that meet a condition, such as "age >= 50 & sex == 'F'".

        >>> import sureline
        >>> model = sureline.fit("body_mass_g ~ species + sex", "examples/penguins.csv")
        >>> model.means("examples/penguins.csv", by="species")["estimate"].round().to_list()
        [3709.0, 3736.0, 5087.0]
        """
        compared = {"differences": differences, "versus": versus, "adjust": adjust, "ratios": ratios}
        rows = {"by": by, "within": within, "at": at, "where": where}
        return self._averaged(jobs.means, data, sample_weight, level=level, **rows, **compared)

    def residuals(
        self, data: Any, y: Any = None, sample_weight: Any = None, *, where: str | None = None
    ) -> "pl.DataFrame":
        """For each row that was fitted: fitted, residual, standardised, leverage and cooks_distance, as R has them.

        `data` is a table or a path that has the target too; or give `y`, as for `fit`. A row with a gap has gaps.

        >>> import sureline
        >>> table = {"x": [0, 1, 2, 3], "y": [1.0, 3.1, 4.9, 7.0]}
        >>> sureline.fit("y ~ x", table).residuals(table)["leverage"].round(2).to_list()
        [0.7, 0.3, 0.3, 0.7]
        """
        frame, notes = jobs.residuals(self._fitted(), self._data(data, y, sample_weight), where)
        warn_of(notes)
        return frame

    def invert(
        self, value: float | str, kind: str = "mean", at: Mapping[str, Any] | None = None, *, level: float = 0.95
    ) -> list[dict[str, Any]]:
        """Where the mean or probability equals `value`, in the column's own units. An open bound is None.

        For an equation, "90%" is that share of the way from the curve's first level to its last: the EC90.

        kind: "mean", or "observation" where `value` is one new reading.
        at: the values of all the other features; with several classes, the target's too.

        >>> import sureline
        >>> model = sureline.fit("reading ~ conc", {"conc": [0, 1, 2, 3], "reading": [1.0, 3.1, 4.9, 7.0]})
        >>> [round(each, 2) for each in model.invert(4.0)[0].values()]
        [1.5, 1.4, 1.6]
        """
        answer = jobs.invert(self._fitted(), [value], at, kind, level)
        warn_of(answer.notes)
        return list(answer.to_dict()["values"][0]["crossings"])

    def estimate(self, expression: str, *, level: float = 0.95) -> dict[str, float | None]:
        """Arithmetic on the terms' names, with its standard error, interval and p-value.

        >>> import sureline
        >>> model = sureline.fit("y = a * exp(-rate * day)", {"day": [0, 1, 2, 3], "y": [8.1, 3.9, 2.0, 1.0]})
        >>> round(model.estimate("log(2) / rate")["estimate"], 2)
        0.98
        """
        answer = jobs.estimate(self._fitted(), [expression], level)
        warn_of(answer.notes)
        return {key: value for key, value in answer.to_dict()["estimates"][0].items() if key != "expression"}

    def random_effects(self) -> "pl.DataFrame":
        """Each level's estimated effects, with their standard errors given the fixed coefficients.

        >>> import sureline
        >>> model = sureline.fit("body_mass_g ~ flipper_length_mm + (1 | island)", "examples/penguins.csv")
        >>> model.random_effects().columns
        ['group', 'level', 'name', 'estimate', 'std_err']
        """
        return jobs.random_effects(self._fitted())

    def covariance(self) -> Matrix:
        """Of the summary's terms, in their order.

        >>> import sureline
        >>> sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]).covariance().round(4).tolist()
        [[0.0063, -0.0027], [-0.0027, 0.0018]]
        """
        return covariance(self._fitted())

    def _averaged(self, job: Callable[..., "AverageTable"], data: Any, weight: Any, **asked: Any) -> "pl.DataFrame":
        answer = job(self._fitted(), self._data(data, None, weight), **asked)
        warn_of(answer.found.notes, stacklevel=3)
        return frame_of(answer.found.rows)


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
        observed, predicted, weight = scored_rows(self._predictor(), self.predict, X, y, sample_weight)
        return float(r2_score(observed, predicted, sample_weight=weight))


def _interval(prediction: Prediction, level: float, kind: str) -> AnyArray:
    return prediction.interval(level, kind)[:, class_order(prediction.model)]


class Classifier(ClassifierMixin, Estimator):  # type: ignore[misc]
    """Classes are sorted as scikit-learn expects, and not reference first."""

    _family = "logistic"

    def predict(self, X: Any) -> Any:
        """The likeliest class of each row; for k of n, the share of successes.

        >>> import sureline
        >>> sureline.Perceptron().fit([[0], [1], [4], [5]], list("aabb")).predict([[2], [3]]).tolist()
        ['a', 'b']
        """
        outcome = self._predictor().outcome
        if outcome.classes is None:
            return self._predict(X, attrgetter("response"))
        return self._predict(X, partial(_labels, classes=_as_array(outcome.classes)))

    def decision_function(self, X: Any) -> Any:
        """Each row's score, positive for `classes_[1]`. Under the default link it is the log-odds.

        Under `cloglog` it is less log(log 2), the score of even odds.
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
        observed, predicted, weight = scored_rows(self._predictor(), self.predict, X, y, sample_weight)
        metric = r2_score if self._predictor().outcome.classes is None else accuracy_score
        return float(metric(observed, predicted, sample_weight=weight))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = self._learner != "perceptron"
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
        return prediction.margins.ravel()
    if layout.parallel:
        return np.asarray(np.log(np.maximum(_probabilities(prediction), 1e-300)))
    return np.pad(scores, ((0, 0), (1, 0)))[:, class_order(prediction.model)]


def _labels(prediction: Prediction, classes: AnyArray) -> AnyArray:
    labels: AnyArray = classes.take(prediction.classes)
    may_have_gaps = prediction.model.spec.missing == "drop"
    return np.where(prediction.failed, np.array(None), labels) if may_have_gaps and prediction.failed.any() else labels
