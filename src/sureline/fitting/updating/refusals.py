"""Why a model cannot be updated: for an option, by the table of rules, or for what its fit turned out to be."""

from sureline.errors import SurelineError
from sureline.fitting.rules import REFIT, UPDATE, check_together
from sureline.language import _, sentences
from sureline.model import Model


def check_updatable(model: Model) -> None:
    check_together(model.spec, weights=model.weight_kind, also=[UPDATE])
    if reason := _refusal_of_fit(model):
        raise SurelineError(sentences(reason, REFIT))


def _refusal_of_fit(model: Model) -> str | None:
    findings, design = model.findings, model.design
    if findings.method == "firth":
        return _(
            "The earlier rows were separated, and have only Firth's estimate, which cannot be updated: they are too "
            "few for a summary of them to hold."
        )
    if findings.method not in ("ols", "mle") and model.spec.alpha == 0 and model.memory is None:
        return _("With more terms than rows the fit has a tuned penalty, which cannot be updated.")
    if design.absorbed and not model.family.is_quadratic:
        return _(
            "With absorbed levels only least squares can be updated, as each level has too few rows for a summary."
        )
    centred = (
        term for term, single in zip(design.multiplied, design.singles, strict=True) if not single or term.categories
    )
    if model.spec.alpha != 0 and any(number.center for term in centred for number in term.numbers):
        return _("A penalty on powers or products cannot be updated, since it depends on the means of all the rows.")
    if findings.errors == "robust" and model.memory is None:
        return _("The counts are overdispersed and differ in size, and their robust errors need every row's residual.")
    if model.memory is None:
        return _("This model keeps no summary of its rows to update: it is from an earlier version, or is too wide.")
    return None
