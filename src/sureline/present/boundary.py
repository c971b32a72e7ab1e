"""What a summary says of a classifier's boundary, and of the perceptron's verdict."""

from functools import partial

from sureline.formatting import digits_between, format_number, format_value
from sureline.model import Model
from sureline.names import counted, listed
from sureline.present.equation import boundary_line
from sureline.present.term_table import (
    crossing_interval,
)


def boundary_facts(model: Model) -> list[str]:
    found = model.findings.boundary
    if found is None:
        line = boundary_line(model)
        return [f"Boundary: {line}"] if line else []
    if not found:
        return ["Boundary: none, as the prediction is the same class throughout."]
    (feature,), (extent,) = model.design.columns, model.extents.values()
    if extent.is_indicator:  # two groups, with nothing between them
        return []
    shown, facts = partial(format_value, kind=feature.kind, digits=digits_between(extent.low, extent.high)), []
    for crossing in found:
        fact = f"Boundary: {feature.name} = {shown(crossing.x)}"
        fact += f" (95% interval {crossing_interval(crossing, shown)})" if model.findings.inference else ""
        facts.append(fact + ("." if extent.low <= crossing.x <= extent.high else ", outside the data."))
    return facts


def verdict_facts(model: Model) -> list[str]:
    verdict = model.findings.verdict
    if verdict is None:
        return []
    finder = {"rule": "the rule", "exact solver": "the exact solver"}.get(verdict.found_by, verdict.found_by)
    origin = f"The rule ran {counted(verdict.n_epochs, 'epoch')}, and {finder} found this line."
    if verdict.margin is not None:
        return [
            f"Separable: no errors, and the nearest row is {format_number(verdict.margin)} from the boundary.",
            origin,
        ]
    errors = format_number(verdict.n_errors, 6)
    return [
        f"Not separable. Rows that prove it: {listed(verdict.witness_rows, 12)}.",
        f"The best line seen misclassifies {errors} of {format_number(model.findings.reading.weight, 6)} rows.",
        origin,
    ]
