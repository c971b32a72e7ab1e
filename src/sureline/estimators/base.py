"""What all the estimators share: scikit-learn's conventions around one fitted `Model`."""

import warnings
from collections.abc import Iterable, Mapping, Set
from copy import copy
from dataclasses import KW_ONLY, dataclass, fields, replace
from numbers import Integral
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.exceptions import DataConversionWarning, NotFittedError

from sureline import jobs
from sureline.arrays import AnyArray
from sureline.errors import SurelineError, SurelineWarning
from sureline.jobs.arrays import Answer, Predictor
from sureline.language import _
from sureline.model import Model
from sureline.notes import Note
from sureline.output import PathLike
from sureline.present.summary import Summary
from sureline.spec import Learner, Missing, Spec
from sureline.table.rows import thread_count

if TYPE_CHECKING:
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
        model, now = self._fitted(), self._spec()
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
        return jobs.summary(self._fitted())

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

        model, along = self._fitted(), [] if x is None else x if isinstance(x, list | tuple) else [x]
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
        jobs.save(self._fitted(), path)

    @property
    def model_(self) -> Model:
        """The fitted value itself."""
        return self._fitted()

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

    def _fitted(self) -> Model:
        self._predictor()
        return jobs.finished(self._draft)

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
