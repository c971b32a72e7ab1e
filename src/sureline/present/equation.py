"""The fitted model as a formula, and a classifier's boundary."""

import math
import re
from collections.abc import Sequence
from functools import partial

import numpy as np

from sureline.assess.associations import prominent_first
from sureline.design.terms import Scaled
from sureline.formatting import format_number, format_value
from sureline.inference.uncertainty import Coefficient
from sureline.language import _, ngettext, sentences
from sureline.model import Model, PerceptronModel
from sureline.names import listed
from sureline.present.methods import kept_terms
from sureline.present.tables import crossing_interval
from sureline.table.labels import label_text

MOST_TERMS, MOST_CLASSES = 10, 4
# What stays whole (a name in backticks, or the e- of 1e-05); or else an operator that follows an operand.
_OPERATOR = re.compile(r"(`[^`]*`|\b[\d.]+e[-+])|(?<=[\w.)\]`])[-+*/]")
_FINDERS = {
    "rule": _("The rule found this line."),
    "exact solver": _("The exact solver found this line."),
    "logistic regression": _("A logistic regression found this line."),
    "sweep": _("Turning a line about each row found this line."),
}


def equation(model: Model) -> str:
    if model.is_equation:
        return _OPERATOR.sub(lambda found: found[1] or f" {found[0]} ", str(model.formula))
    if model.family.several_scores:
        return _several_equations(model)
    left, score = left_side(model, model.outcome.name), _score(model, kept_terms(model)) or "0"
    if not model.has_mean:
        return decision_rule(left, score)
    inverse = model.family.link.inverse_name
    return f"{left} = {inverse}({score})" if inverse else f"{left} = {score}"


def left_side(model: Model, target: str) -> str:
    """What a model of one score predicts: y, k / n, P(y = yes), or the perceptron's y = yes."""
    if model.family.kind.trials_role == "trials":
        return f"{target} / {model.roles['trials'].operand}"
    if not (labels := model.outcome.class_texts):
        return target
    return f"P({target} = {labels[1]})" if model.has_mean else f"{target} = {labels[1]}"


def decision_rule(event: str, score: str) -> str:
    return _("{event} where {score} > 0", event=event, score=score)


def _several_equations(model: Model) -> str:
    """One to a line."""
    terms, (reference, *others) = kept_terms(model), model.outcome.classes or ()
    if model.family.kind.is_ordered:
        return f"P({model.outcome.name} <= k) = sigmoid(cut[k] - ({_score(model, terms) or 0}))"
    lines = [
        f"log(P({label_text(label)}) / P({label_text(reference)})) = "
        + (_score(model, [term for term in terms if term.label == label]) or "0")
        for label in others[:MOST_CLASSES]
    ]
    return "\n".join(lines) + ("\n..." if len(others) > MOST_CLASSES else "")


def _score(model: Model, terms: Sequence[Coefficient]) -> str:
    design, terms = model.design, prominent_first(model, terms, MOST_TERMS)
    straight = weighted_sum([(term.name, term.coef) for term in terms], digits_needed(model))
    curved = [f"f({term.curve})" for term in design.curved if term.basis and not term.basis.is_given]
    level = " + ".join(f"level[{term.name}]" for term in design.absorbed_terms)
    score = " + ".join(filter(None, [straight, level, *curved[:MOST_TERMS], *(each.name for each in design.offsets)]))
    return score + (" + ..." if len(curved) > MOST_TERMS else "")


def boundary_line(model: Model) -> str | None:
    """For a straight classifier of two numbers: the second as a function of the first."""
    design = model.design
    if not model.family.kind.has_boundary or not design.is_plain or (len(design.numbers), design.n_slots) != (2, 3):
        return None
    (first, second), (constant, across, up) = design.columns, model.user_coef.tolist()
    constant -= model.family.link(0.5)
    if abs(model.coef[2]) > 1e-12 * abs(model.coef[1]):
        terms = [(design.terms[0].name, -across / up), ("intercept", -constant / up)]
        return f"{second.name} = {weighted_sum(terms, digits_needed(model))}"
    return f"{first.name} = {format_value(-constant / across, first.kind)}" if across else None


def weighted_sum(terms: Sequence[tuple[str, float]], digits: int) -> str:
    text = ""
    for name, coef in terms[:MOST_TERMS]:
        sign = (" - " if coef < 0 else " + ") if text else "-" if coef < 0 else ""
        text += sign + format_number(abs(coef), digits) + ("" if name == "intercept" else f" * {name}")
    more = _("({count:,} more terms)", count=len(terms) - MOST_TERMS)
    return f"{text} + ... {more}" if len(terms) > MOST_TERMS else text


def digits_needed(model: Model) -> int:
    """Terms that cancel, as the powers of a calendar year do, need more digits to give the right answer."""
    design = model.design
    sizes = [
        np.abs(model.user_coef[design.slots[term]]).max() * math.prod(_size(model, each) for each in term.numbers)
        for term in design.multiplied
    ]
    cancellation = max(sizes, default=0) / (np.abs(model.coef).max() * model.outcome.scale or 1)
    return int(min(3.5 + math.log10(max(cancellation, 4)), 15))


def _size(model: Model, number: Scaled) -> float:
    extent = model.extents.get(number.expression.name)
    largest = abs(number.center) + number.scale if extent is None else max(abs(extent.low), abs(extent.high))
    return float(np.float64(largest) ** number.power)


def boundary_facts(model: Model) -> list[str]:
    found = model.findings.boundary
    if found is None:
        line = boundary_line(model)
        return [_("Boundary: {line}", line=line)] if line else []
    if not found:
        return [_("Boundary: none, as the prediction is the same class throughout.")]
    (feature,), (extent,) = model.design.columns, model.extents.values()
    if extent.is_indicator:  # two groups, with nothing between them
        return []
    shown = partial(format_value, kind=feature.kind, digits=extent.digits)
    facts: list[str] = []
    for crossing in found:
        point = f"{feature.name} = {shown(crossing.x)}"
        fact = _("Boundary: {point}.", point=point)
        if model.findings.inference:
            fact = _(
                "Boundary: {point} (95% interval {interval}).", point=point, interval=crossing_interval(crossing, shown)
            )
        facts.append(sentences(fact, "" if extent.low <= crossing.x <= extent.high else _("That is outside the data.")))
    return facts


def verdict_facts(model: Model) -> list[str]:
    if not isinstance(model, PerceptronModel):
        return []
    verdict = model.verdict
    epochs = ngettext("The rule ran {count:,} epoch.", "The rule ran {count:,} epochs.", verdict.n_epochs)
    origin = sentences(epochs, _FINDERS[verdict.found_by])
    if verdict.margin is not None:
        margin = format_number(verdict.margin)
        return [_("Separable: no errors, and the nearest row is {margin} from the boundary.", margin=margin), origin]
    errors, total = format_number(verdict.n_errors, 6), format_number(model.findings.reading.weight, 6)
    return [
        _("Not separable. Rows that prove it: {rows}.", rows=listed(map(str, verdict.witness_rows), 12)),
        _("The best line seen misclassifies {errors} of {total} rows.", errors=errors, total=total),
        origin,
    ]
