"""Which models cannot be updated, and why."""

from collections.abc import Mapping
from typing import Any

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.model import Model

REFIT = "Fit all the rows together."
_ROBUST = "Robust errors cannot be updated, since they need every earlier row's residual from the new coefficients."


_BY_OPTION = {
    ("learner", "perceptron"): "A perceptron cannot be updated, since its verdict needs every row.",
    ("learner", "curve"): "A curve cannot be updated, since its bases and smoothness were chosen on the earlier rows.",
    ("alpha", "auto"): "A tuned penalty ({}) cannot be updated, since tuning it needs every row.",
    ("errors", "robust"): _ROBUST,
    ("weight_kind", "sampling"): _ROBUST,
    ("firth", True): "Firth's estimate cannot be updated, since its penalty needs every row.",
    ("inference", "profile"): "Profile intervals ({}) cannot be updated, since they need every row.",
}


def refusal_of_options(options: Mapping[str, Any]) -> str | None:
    """From a spec's fields, or an estimator's."""
    for (name, value), reason in _BY_OPTION.items():
        if isinstance(options.get(name), type(value)) and options[name] == value:
            return reason.format(option(name, value))
    if options.get("l1_ratio"):
        return f"A lasso or elastic net ({option('l1_ratio')}) cannot be updated, since choosing terms needs every row."
    if options.get("cluster") is not None:
        return f"Clustered robust errors ({option('cluster')}) cannot be updated, since they need every cluster's rows."
    return None


def check_updatable(model: Model) -> None:
    if reason := refusal_of_options(vars(model.spec)) or _refusal_of_fit(model):
        raise SurelineError(f"{reason} {REFIT}")


def _refusal_of_fit(model: Model) -> str | None:
    findings, design = model.findings, model.design
    if any(term[0].op == "s" for term in model.formula.terms):  # even one that had too few rows to bend
        return _BY_OPTION["learner", "curve"]
    if findings.errors == "robust":
        return _ROBUST
    if findings.method == "firth":
        return (
            "The earlier rows were separated, and have only Firth's estimate, which cannot be updated: they are too "
            "few for a summary of them to hold."
        )
    if findings.method not in ("ols", "mle") and model.spec.alpha == 0 and model.memory is None:
        return "With more terms than rows the fit has a tuned penalty, which cannot be updated."
    if design.absorbed and not model.family.is_quadratic:
        return "With absorbed levels only least squares can be updated, as each level has too few rows for a summary."
    centred = (
        term for term, single in zip(design.multiplied, design.singles, strict=True) if not single or term.categories
    )
    if model.spec.alpha != 0 and any(number.center for term in centred for number in term.numbers):
        return "A penalty on powers or products cannot be updated, since it depends on the means of all the rows."
    if model.memory is None:
        return "This model keeps no summary of its rows to update: it is from an earlier version, or is too wide."
    return None
