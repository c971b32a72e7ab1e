"""scikit-learn's conventions around one fitted `Model`, and the methods that each kind of estimator has."""

import warnings
from collections.abc import Iterable, Mapping, Sequence, Set
from copy import copy
from dataclasses import KW_ONLY, dataclass, fields, replace
from functools import partial
from numbers import Integral
from operator import attrgetter
from typing import TYPE_CHECKING, Any, ClassVar, Literal, Self

import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import DataConversionWarning, NotFittedError
from sklearn.metrics import accuracy_score, r2_score

from sureline import jobs
from sureline.arrays import AnyArray, Matrix
from sureline.errors import SurelineError, SurelineWarning
from sureline.jobs.arrays import Answer, Predictor, class_order, scored_rows
from sureline.language import _
from sureline.model import Model, Prediction
from sureline.model.prediction import check_interval, weight_columns
from sureline.model.whole_terms import covariance
from sureline.notes import Note
from sureline.output import PathLike
from sureline.present.paper import frame_of
from sureline.present.summary import Summary
from sureline.spec import ErrorKind, Learner, Missing, Spec, WeightKind
from sureline.table.batch import Label
from sureline.table.rows import thread_count

if TYPE_CHECKING:
    import polars as pl
    from matplotlib.figure import Figure


@dataclass(eq=False, repr=False)
class Estimator(BaseEstimator):  # type: ignore[misc]
    """An estimator's fields are its parameters. All but `n_jobs` are fields of `Spec`."""

    _family: ClassVar[str]
    _learner: ClassVar[Learner] = "regression"

    __: KW_ONLY
    formula: str | None = None
    reference: Mapping[str, Any] | None = None
    weights: str | None = None
    where: str | None = None
    missing: Missing = "raise"
    n_jobs: int | None = None

    def fit(self, X: Any, y: Any = None, sample_weight: Any = None) -> Self:
        """Fit to an array or a table. `y` and `sample_weight` are vectors, or names of columns of X.

        Whole weights count rows: 3 equals three copies. `weight_kind` says what others mean.

        >>> import sureline
        >>> table = {"dose": [1, 2, 3, 4], "effect": [2.1, 3.9, 6.1, 7.9]}
        >>> sureline.LinearRegression().fit(table, "effect").coef_.round(2)
        array([1.96])
        """
        self.__dict__.pop("_draft", None)  # a failed fit must not leave the last one to predict
        if y is None and self.formula is None:
            raise SurelineError(
                _("{estimator} requires y to be passed, but the target y is None.", estimator=type(self).__name__)
            )
        if getattr(y, "ndim", 1) == 2 and isinstance(y, np.ndarray) and y.shape[1] == 1:
            message = _("A column-vector y was passed when a 1d array was expected. It is used as a vector.")
            warnings.warn(message, DataConversionWarning, stacklevel=2)
        self._hold(jobs.draft(jobs.InMemory(X, y, sample_weight, threads_for(self.n_jobs)), self._spec()))
        warn_of(self._draft.model.findings.notes)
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
        model, now = self.model_, self._spec()
        # Of the options, only what to do with gaps may change between updates.
        for name, value in vars(replace(self._from_draft(self._draft)._spec(), missing=now.missing)).items():
            if getattr(now, name) != value:
                raise SurelineError(
                    _("An update keeps the first fit's options, but you changed {name}. Set it back.", name=name)
                )
        data = self._data(X, y, weight, reading)
        if y is None and not model.named and isinstance(data, jobs.InMemory):
            raise SurelineError(
                _("{estimator} requires y to be passed, but the target y is None.", estimator=data.owner)
            )
        model = replace(model, spec=replace(model.spec, missing=now.missing))
        model = jobs.update(model, data, now.missing == "drop", streaming)
        estimator = copy(self)
        estimator._hold(jobs.Draft(model))
        return estimator

    def summary(self) -> Summary:
        """What was read, the equation, the terms and any notes.

        >>> import sureline
        >>> model = sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0])
        >>> round(model.summary().to_dict()["r_squared"], 3)
        0.999
        """
        return jobs.summary(self.model_)

    def plot(
        self,
        X: Any = None,
        y: Any = None,
        sample_weight: Any = None,
        *,
        x: Any = None,
        ax: Any = None,
        where: str | None = None,
    ) -> "Figure":
        """Draw the model, over the rows if they are given. Returns the matplotlib figure.

        `x` names a feature, or two, to draw the prediction along, with the others held still.
        `ax` is an existing matplotlib Axes for a picture of one panel.
        `where` chooses the rows to draw. The default is the fit's own condition.

        >>> import sureline
        >>> X, y = [[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]
        >>> sureline.LinearRegression().fit(X, y).plot(X, y).axes[0].get_xlabel()
        'x0'
        """
        from matplotlib import pyplot

        model, along = self.model_, [] if x is None else x if isinstance(x, list | tuple) else [x]
        has_rows = X is not None and not model.design.n_unlisted  # or else only the path is drawn
        if has_rows and y is None and not model.named:
            raise SurelineError(_("To draw the rows, pass y as well as X."))
        if not all(isinstance(name, str) for name in along):
            raise SurelineError(_("x is the name of a feature, or a pair of names. The rows go in X."))
        with jobs.reopened(
            model, self._data(X, y, sample_weight) if has_rows else None, where or model.spec.where
        ) as fit:
            return fit.figure(fit.drawings(along), ax, new_figure=pyplot.figure)

    def save(self, path: PathLike) -> None:
        """Write the model as JSON, without any training rows. `sureline.load` reads it back.

        >>> import sureline, tempfile
        >>> model = sureline.LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9])
        >>> with tempfile.TemporaryDirectory() as folder:
        ...     model.save(f"{folder}/line.json")
        """
        jobs.save(self.model_, path)

    @property
    def model_(self) -> Model:
        """The fitted value itself."""
        self._predictor()
        return jobs.finished(self._draft)

    @property
    def levels_(self) -> dict[str, float]:
        """After fitting `y ~ x | firm`, each firm's intercept. With several columns, those of the first."""
        return next(iter(self.absorbed_.values()))

    @property
    def absorbed_(self) -> dict[str, dict[str, float]]:
        """After fitting `y ~ x | firm + year`, what each level of each column adds."""
        model = self._predictor()
        if not (terms := model.design.absorbed_terms):
            raise AttributeError(_("Only a model with absorbed levels, such as y ~ x | firm, has levels_."))
        values = {term: model.user_coef[model.design.span(term)].tolist() for term in terms}
        return {term.name: dict(zip(term.categories[0].levels, values[term], strict=True)) for term in terms}

    def __sklearn_is_fitted__(self) -> bool:
        return "_draft" in vars(self)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = self.missing == "drop"
        return tags

    def _spec(self) -> Spec:
        given = ((each.name, getattr(self, each.name)) for each in fields(self) if each.name != "n_jobs")
        return Spec(self._family, self._learner, **{name: as_builtin(x) for name, x in given if x is not None})

    def _data(self, X: Any, y: Any, weight: Any, reading: Mapping[str, Any] | None = None) -> jobs.Data:
        return jobs.data_of(X, y, weight, threads_for(self.n_jobs), reading or {}, owner=type(self).__name__)

    def _hold(self, draft: jobs.Draft) -> None:
        self._draft = draft
        self._adopt(draft.model)

    def _adopt(self, model: Model) -> None:
        self.n_features_in_ = len(model.inputs) + model.design.n_unlisted
        self.alpha_ = model.alpha
        self.__dict__.pop("feature_names_in_", None)
        if model.named:
            self.feature_names_in_ = np.array(model.inputs, dtype=object)
        terms = model.parameters.candidates[model.parameters.candidates > 0]
        self.coef_: AnyArray = model.user_coef[terms]
        self.intercept_: Any = float(model.user_coef[0])

    def _predictor(self) -> Model:
        """The model as it stands, which may have only its coefficients."""
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(
                _("This {estimator} is not fitted yet. Call fit first.", estimator=type(self).__name__)
            )
        return self._draft.model

    def _predict(self, X: Any, answer: Answer, kind: str = "mean", weight: Any = None) -> Any:
        return Predictor(self._predictor(), answer, type(self).__name__, threads_for(self.n_jobs), kind, weight)(X)

    @classmethod
    def _from_draft(cls, draft: jobs.Draft) -> Self:
        given: dict[str, Any] = draft.model.spec.keywords | {"missing": draft.model.spec.missing}
        estimator = cls(**{each.name: given[each.name] for each in fields(cls) if each.name in given})
        estimator._hold(draft)
        return estimator


def threads_for(n_jobs: int | None) -> int:
    if n_jobs is not None and (not isinstance(n_jobs, Integral) or n_jobs == 0):
        raise SurelineError(_("n_jobs is {value!r}. It must be None, or a whole number other than 0.", value=n_jobs))
    return thread_count(n_jobs)


def as_builtin(value: Any) -> Any:
    """Python's own numbers and tuples, which can be compared and saved."""
    if isinstance(value, np.generic):
        return value.item()
    if isinstance(value, Mapping):
        return {name: as_builtin(each) for name, each in value.items()}
    if isinstance(value, str | Set) or not hasattr(value, "__len__"):
        return value
    return tuple(map(as_builtin, np.asarray(value, dtype=object).ravel()))


def warn_of(notes: Iterable[Note], stacklevel: int = 2) -> None:
    """Of those that depart from what was asked. `stacklevel` counts from the caller, as for `warnings.warn`."""
    for note in notes:
        if note.warns:
            warnings.warn(str(note), SurelineWarning, stacklevel=stacklevel + 1)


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
        check_interval(self.model_, level, kind)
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
        return self._averaged(data, sample_weight, at=at, where=where, level=level)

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
        return self._averaged(data, sample_weight, level=level, **rows, **compared)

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
        frame, notes = jobs.residuals(self.model_, self._data(data, y, sample_weight), where)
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
        answer = jobs.invert(self.model_, [value], at, kind, level)
        warn_of(answer.notes)
        return list(answer.to_dict()["values"][0]["crossings"])

    def estimate(self, expression: str, *, level: float = 0.95) -> dict[str, float | None]:
        """Arithmetic on the terms' names, with its standard error, interval and p-value.

        >>> import sureline
        >>> model = sureline.fit("y = a * exp(-rate * day)", {"day": [0, 1, 2, 3], "y": [8.1, 3.9, 2.0, 1.0]})
        >>> round(model.estimate("log(2) / rate")["estimate"], 2)
        0.98
        """
        answer = jobs.estimate(self.model_, [expression], level)
        warn_of(answer.notes)
        return {key: value for key, value in answer.to_dict()["estimates"][0].items() if key != "expression"}

    def random_effects(self) -> "pl.DataFrame":
        """Each level's estimated effects, with their standard errors given the fixed coefficients.

        >>> import sureline
        >>> model = sureline.fit("body_mass_g ~ flipper_length_mm + (1 | island)", "examples/penguins.csv")
        >>> model.random_effects().columns
        ['group', 'level', 'name', 'estimate', 'std_err']
        """
        return jobs.random_effects(self.model_).frame

    def covariance(self) -> Matrix:
        """Of the summary's terms, in their order.

        >>> import sureline
        >>> sureline.LinearRegression().fit([[0], [1], [2], [3]], [1.0, 3.1, 4.9, 7.0]).covariance().round(4).tolist()
        [[0.0063, -0.0027], [-0.0027, 0.0018]]
        """
        return covariance(self.model_)

    def _averaged(self, data: Any, weight: Any, **asked: Any) -> "pl.DataFrame":
        answer = jobs.averages(self.model_, self._data(data, None, weight), **asked)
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
