"""`sureline.fit`, `sureline.load` and `sureline.compare`."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import TYPE_CHECKING, Any

from sureline import jobs
from sureline.errors import SurelineError
from sureline.estimators.base import Estimator, as_builtin, threads_for, warn_of
from sureline.estimators.models import ESTIMATORS, NonlinearRegression
from sureline.jobs.options import READING
from sureline.language import _
from sureline.spec import FIT_OPTIONS, Spec

if TYPE_CHECKING:
    from sureline.present.comparison import Comparison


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
    fitted = [each._fitted() if isinstance(each, Estimator) else each for each in models]
    return jobs.compare(fitted, standard_errors=standard_errors, fold=fold)


def _estimator_of(draft: jobs.Draft) -> Estimator:
    if (model := draft.model).is_equation:
        return NonlinearRegression._from_draft(draft)
    family = model.family.model
    return ESTIMATORS.get((family, model.spec.learner), ESTIMATORS[family, "regression"])._from_draft(draft)
