"""`sureline.fit`: a formula and a table, in one call."""

from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import fields
from os import PathLike
from typing import Any

from sureline.errors import SurelineError
from sureline.estimators.base import Estimator
from sureline.estimators.files import read_to_fit, refuse_reading
from sureline.estimators.inputs import table_for, without_borrowed_name
from sureline.estimators.keywords import as_builtin, threads_for
from sureline.estimators.loading import estimator_of
from sureline.estimators.warning import warn_of
from sureline.fitting.fit import fit as fit_table
from sureline.fitting.resolve import parsed
from sureline.names import listed
from sureline.sources.files.options import ReadOptions
from sureline.spec import Spec

_READING = {each.name for each in fields(ReadOptions)} - {"expected"} | {"categorical"}
_OF_SPEC = {each.name for each in fields(Spec)} - {"family", "learner", "missing", "formula", "features"}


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
        raise SurelineError('The formula comes first, as text: sureline.fit("y ~ x", table).')
    if unknown := sorted(keywords.keys() - _READING - _OF_SPEC):
        raise SurelineError(f"There is no keyword {unknown[0]}. The keywords are {listed(sorted(_OF_SPEC), 50)}.")
    reading = {name: keywords.pop(name) for name in _READING & keywords.keys()}
    is_vector = weights is not None and not isinstance(weights, str)
    keywords |= {"formula": formula, "reference": reference, "weights": None if is_vector else weights}
    spec = Spec.of(model, **{name: as_builtin(value) for name, value in keywords.items()})
    _check_used(spec, {name for name, value in keywords.items() if value is not None})
    if isinstance(data, list | tuple):
        raise SurelineError("A formula finds columns by name. Pass a data frame, a dict of columns, or one path.")
    with ExitStack() as cleanup:
        if not isinstance(data, str | PathLike):
            refuse_reading(reading)
            table = table_for(spec, data, None, weights if is_vector else None, cleanup, threads_for(n_jobs))
        elif is_vector:
            raise SurelineError("With a file, weights must name a column of it, or be an expression.")
        else:
            table = read_to_fit(data, spec, cleanup, threads_for(n_jobs), **reading)
        estimator = estimator_of(without_borrowed_name(fit_table(table, spec), weights))
    estimator.n_jobs = n_jobs
    warn_of(estimator.model_.findings.notes)
    return estimator


def _check_used(spec: Spec, given: set[str]) -> None:
    """Each estimator has only its own parameters, but this call takes them all."""
    has_curves = spec.learner == "curve" or any(node.op == "s" for node in parsed(spec.formula).walk())
    for name in sorted(given & {"centers", "width"}) if not has_curves else ():
        raise SurelineError(f"{name} shapes a curve, but the formula has none. Omit it, or write s(x).")
    for name in sorted(given & {"max_epochs", "max_margin"}) if spec.learner != "perceptron" else ():
        raise SurelineError(f"{name} is for model='perceptron'. Omit it, or choose that model.")
