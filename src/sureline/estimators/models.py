"""The estimators, and `sureline.fit`, `load` and `compare`.

Their parameters are dataclass fields, so that editors and scikit-learn see real signatures.
"""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import KW_ONLY, dataclass
from os import PathLike
from typing import TYPE_CHECKING, Any, Literal, Self

import numpy as np

from sureline import jobs
from sureline.errors import SurelineError
from sureline.estimators.base import (
    Classifier,
    Estimator,
    ProbabilityClassifier,
    Regressor,
    WithIntervals,
    as_builtin,
    threads_for,
    warn_of,
)
from sureline.jobs.options import READING
from sureline.language import _
from sureline.model import Model, PerceptronModel
from sureline.names import listed
from sureline.spec import FIT_OPTIONS, Inference, LinkName, Spec
from sureline.table.labels import label_texts

if TYPE_CHECKING:
    from sureline.present.comparison import Comparison


class _NoPartialFitError(SurelineError, AttributeError):
    """scikit-learn asks whether an estimator has the method, and a user is told why not."""


@dataclass(eq=False, repr=False)
class Parametric(WithIntervals):
    degree: int = 1
    alpha: float | Literal["auto"] = 0.0
    fit_intercept: bool = True
    __: KW_ONLY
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
        try:
            jobs.check_can_update(self._spec())
        except SurelineError as refusal:
            raise _NoPartialFitError(*refusal.args) from None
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
                _(
                    "The rows so far have the classes {found}, which are not those in classes. "
                    "The first batch must have every class.",
                    found=listed(sorted(known)),
                )
            )
        self._hold(fitted._draft)
        return self


class LinearRegression(Regressor, Parametric):
    """Exact least squares, with standard errors.

    degree: add the powers of each numeric column up to this one, without cross terms.
    alpha: a penalty on the standardised terms, never on the intercept. "auto" tunes it by cross-validation.
    l1_ratio: 0 makes the penalty a ridge, 1 the lasso, and a number between the elastic net.
    weight_kind: "count", "precision" or "sampling". "auto" is the first for whole numbers.
    errors: "model", "scaled" or "robust".
    cluster: a column of X whose values mark related rows, or a list of two, for errors that allow for them.
    missing: "raise", or "drop" to leave out rows with a missing value and count them.
    n_jobs: threads; None is every core that the process may use.

    >>> import sureline
    >>> model = sureline.LinearRegression(degree=2).fit([[0], [1], [2], [3], [4]], [1, 2, 5, 10, 17])
    >>> model.predict([[5]]).round(6)
    array([26.])
    """

    _family = "linear"


@dataclass(eq=False, repr=False)
class NonlinearRegression(Regressor):
    """Least squares for any equation, with no starting values. `coef_` has the parameters, in the summary's order.

    formula: an equation such as "rate = Vmax * conc / (Km + conc)", or a shape such as "y = logistic4(x0)".
    start: values for some parameters, by name.
    bounds: (low, high) for some parameters, where None is no bound.
    inference: "profile" or "wald" intervals; "auto" is the former wherever they are affordable.
    The other parameters are those of `LinearRegression`.

    >>> import sureline
    >>> model = sureline.NonlinearRegression("y = a * exp(-b * x0)").fit([[0], [1], [2], [3]], [8.1, 3.9, 2.0, 1.0])
    >>> model.coef_.round(2)
    array([8.08, 0.71])
    """

    _family = "linear"

    formula: str | None = None
    __: KW_ONLY
    start: Mapping[str, float] | None = None
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None
    inference: Inference = "auto"

    def _spec(self) -> Spec:
        if not isinstance(self.formula, str) or "~" in self.formula:
            raise SurelineError(_('NonlinearRegression needs an equation, such as "y = a * exp(-b * x0)".'))
        return super()._spec()


@dataclass(eq=False, repr=False)
class ByLikelihood(Parametric):
    __: KW_ONLY
    firth: bool | Literal["auto"] = "auto"
    inference: Inference = "auto"


@dataclass(eq=False, repr=False)
class LogisticRegression(ProbabilityClassifier, ByLikelihood):
    """The probability of each class by maximum likelihood, or by Firth's estimate where that has none.

    With three or more classes, `coef_` has a row for each, and the reference's is zero.

    trials: a column of X, or one number for every row. Then y counts the successes out of it.
    link: "logit", "probit" or "cloglog", for two classes or k of n. Only the first has odds ratios.
    firth: "auto" uses Firth's estimate on separated classes and warns; False raises then; True always uses it.
    inference: "profile" for likelihood-ratio tests and profile intervals, "wald" for Wald's, and "auto" for
    the former wherever they are affordable. The other parameters are those of `LinearRegression`.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> model = sureline.LogisticRegression(missing="drop").fit(penguins[["body_mass_g"]], penguins["sex"])
    >>> round(model.summary().to_dict()["boundary"][0]["x"])
    4164
    """

    __: KW_ONLY
    trials: str | int | None = None
    link: LinkName = "logit"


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

    __: KW_ONLY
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


@dataclass(eq=False, repr=False)
class _GaussianBasis(WithIntervals):
    _learner = "curve"

    centers: Sequence[float] | int | None = None
    width: Sequence[float] | float | None = None
    alpha: float | Literal["auto"] = "auto"
    linear: Sequence[str | int] = ()
    fit_intercept: bool = True


class GaussianBasisRegression(_GaussianBasis, Regressor):
    """A smooth curve of each feature, added up. By default the bases and the smoothness come from the data.

    centers, width: give either to get the textbook model, a plain weighted sum of Gaussians. `centers` is a
    list, or a count to spread evenly.
    alpha: "auto" chooses the penalty by REML, a number sets it, and 0 is plain least squares.
    linear: names or positions of the features that stay straight.

    >>> import numpy as np, sureline
    >>> x = np.linspace(0, 6, 200)
    >>> y = np.sin(x) + np.random.default_rng(0).normal(0, 0.05, 200)
    >>> sureline.GaussianBasisRegression().fit(x[:, None], y).predict([[1.57]]).round(1)
    array([1.])
    """

    _family = "linear"


@dataclass(eq=False, repr=False)
class GaussianBasisClassifier(_GaussianBasis, ProbabilityClassifier):
    """The probabilities of two or more classes, whose log-odds are smooth curves.

    The parameters are those of `GaussianBasisRegression`, and the `link` of `LogisticRegression`.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> model = sureline.GaussianBasisClassifier(missing="drop").fit(penguins[["body_mass_g"]], penguins["sex"])
    >>> len(model.summary().to_dict()["boundary"])
    3
    """

    __: KW_ONLY
    link: LinkName = "logit"


@dataclass(eq=False, repr=False)
class Perceptron(Classifier):
    """The mistake-driven rule, ending in a verdict that can be checked.

    If `separable_`, the line has no errors and `margin_` is its distance from the nearest row. If not,
    `witness_` holds the positions of a few rows that no line separates, and the line is the best one seen.

    max_epochs: the most passes of the rule. An exact solver settles what they do not.
    max_margin: True gives the line of widest margin in the user's units; False keeps the rule's own.

    >>> import sureline
    >>> model = sureline.Perceptron().fit([[0, 0], [1, 1], [0, 1], [1, 0]], [0, 0, 1, 1])
    >>> model.separable_, model.witness_.tolist()
    (False, [0, 1, 2, 3])
    """

    _learner = "perceptron"

    max_epochs: int = 1000
    max_margin: bool = True

    def _adopt(self, model: Model) -> None:
        super()._adopt(model)
        assert isinstance(model, PerceptronModel)
        verdict = model.verdict
        self.separable_ = verdict.separable
        self.margin_ = verdict.margin
        self.n_errors_ = int(verdict.n_errors) if float(verdict.n_errors).is_integer() else verdict.n_errors
        self.n_epochs_ = verdict.n_epochs
        self.witness_ = None if verdict.separable else np.array(verdict.witness)


def fit(
    formula: str,
    data: Any,
    *,
    model: str = "auto",
    reference: Mapping[str, Any] | None = None,
    weights: Any = None,
    n_jobs: int | None = None,
    **keywords: Any,
) -> Estimator:
    """Fit a formula to a table or a file. Rows with a gap in a used column are left out and counted.

    model: a family such as "linear", "logistic" or "poisson". "auto" is logistic for labels, and otherwise linear.
    reference: for a category or the target, the level that the others are compared with.
    weights: a column, or an expression such as "1 / conc^2".
    The other keywords are the estimators' and, for a file, `read_table`'s.

    >>> import sureline
    >>> model = sureline.fit("log(body_mass_g) ~ species * sex", "examples/penguins.csv", reference={"sex": "male"})
    >>> model.predict({"species": ["Gentoo"], "sex": ["female"]}).round()
    array([4671.])
    """
    if not isinstance(formula, str):
        raise SurelineError(_('The formula comes first, as text: sureline.fit("y ~ x", table).'))
    if isinstance(data, list | tuple):
        raise SurelineError(_("A formula finds columns by name. Pass a data frame, a dict of columns, or one path."))
    reading = {name: keywords.pop(name) for name in (*READING, "categorical") if name in keywords}
    known = sorted(FIT_OPTIONS.keys() - {"formula", "features"})
    for name in sorted(keywords.keys() - known):
        raise SurelineError(
            _("There is no keyword {name}. The keywords are {known}.", name=name, known=", ".join(known))
        )
    named, vector = (weights, None) if isinstance(weights, str) else (None, weights)
    keywords |= {"formula": formula, "reference": reference, "weights": named}
    spec = Spec.of(model, **{name: as_builtin(value) for name, value in keywords.items()})
    rows = jobs.data_of(data, None, vector, threads_for(n_jobs), reading, weights_option=vector is not None)
    estimator = _estimator_of(jobs.draft(rows, spec))
    estimator.n_jobs = n_jobs
    warn_of(estimator._predictor().findings.notes)
    return estimator


def load(path: str | PathLike[str]) -> Estimator:
    """The fitted estimator in a model file. It predicts bit for bit as the one that was saved.

    >>> import sureline, tempfile
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     sureline.LinearRegression().fit([[0], [1], [2]], [1.0, 3.1, 4.9]).save(f"{folder}/line.json")
    ...     sureline.load(f"{folder}/line.json").coef_.round(2)
    array([1.95])
    """
    return _estimator_of(jobs.Draft(jobs.load(path)))


def compare(*models: Any, standard_errors: bool = False, fold: str | Sequence[str] = ()) -> "Comparison":
    """Fitted models side by side, with a test of each nested neighbour of the same rows. A path is a saved model.

    standard_errors: show them in place of intervals.
    fold: categories to show as one line each.

    >>> import sureline
    >>> fits = [sureline.fit(f"body_mass_g ~ species {sign} sex", "examples/penguins.csv") for sign in "+*"]
    >>> round(sureline.compare(*fits).to_dict()["tests"][0]["p_value"], 4)
    0.0002
    """
    if not all(isinstance(each, str | PathLike | Estimator) for each in models):
        raise SurelineError(_("compare takes fitted models, one after another: sureline.compare(a, b)."))
    fitted = [each.model_ if isinstance(each, Estimator) else each for each in models]
    return jobs.compare(fitted, standard_errors=standard_errors, fold=fold)


def _estimator_of(draft: jobs.Draft) -> Estimator:
    model = draft.model
    if model.is_equation:
        return NonlinearRegression._from_draft(draft)
    kinds: list[type[Estimator]] = [
        *(LinearRegression, LogisticRegression, PoissonRegression, NegativeBinomialRegression, GammaRegression),
        *(OrdinalRegression, GaussianBasisRegression, GaussianBasisClassifier, Perceptron),
    ]
    by_learner = {kind._learner: kind for kind in kinds if kind._family == model.family.model}
    return by_learner.get(model.spec.learner, by_learner["regression"])._from_draft(draft)
