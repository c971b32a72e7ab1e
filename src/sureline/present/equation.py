"""The fitted model as a formula."""

import math
from collections.abc import Sequence

import numpy as np

from sureline.formatting import format_number, format_value
from sureline.model import Model
from sureline.table.labels import label_text

MOST_TERMS = 10


def equation(model: Model) -> str:
    findings, outcome = model.findings, model.outcome
    terms = [(term.name, term.coef) for term in findings.terms]
    curved = [f"f({feature.name})" for feature in model.design.curves if feature.degree]
    score = " + ".join(filter(None, [weighted_sum(terms, _digits_needed(model)), *curved[:MOST_TERMS]]))
    score += " + ..." if len(curved) > MOST_TERMS else ""
    if outcome.classes is None:
        return f"{outcome.name} = {score}"
    event = f"{outcome.name} = {label_text(outcome.classes[1])}"
    return f"P({event}) = sigmoid({score})" if model.gives_probability else f"{event} where {score} > 0"


def boundary_line(model: Model) -> str | None:
    """For a straight classifier of two numbers: the second as a function of the first."""
    design = model.design
    if not model.is_classifier or len(design.features) != 2 or design.n_slots != 3 or len(design.numbers) != 2:
        return None
    (first, second), (constant, across, up) = design.features, model.user_coef.tolist()
    if abs(model.coef[2]) > 1e-12 * abs(model.coef[1]):
        terms = [(first.name, -across / up), ("intercept", -constant / up)]
        return f"{second.name} = {weighted_sum(terms, _digits_needed(model))}"
    return f"{first.name} = {format_value(-constant / across, first.kind)}" if across else None


def weighted_sum(terms: Sequence[tuple[str, float]], digits: int) -> str:
    text = ""
    for name, coef in terms[:MOST_TERMS]:
        sign = (" - " if coef < 0 else " + ") if text else "-" if coef < 0 else ""
        text += sign + format_number(abs(coef), digits) + ("" if name == "intercept" else f" * {name}")
    return text + (f" + ... ({len(terms) - MOST_TERMS:,} more terms)" if len(terms) > MOST_TERMS else "")


def _digits_needed(model: Model) -> int:
    """Terms that cancel, as the powers of a calendar year do, need more digits to give the right answer."""
    design = model.design
    sizes = [
        abs(model.user_coef[slot]) * max(abs(extent.low), abs(extent.high)) ** k
        for feature, extent in zip(design.numbers, model.extents, strict=True)
        for k, slot in enumerate(design.slots[feature.name].powers, start=1)
    ]
    cancellation = max(sizes, default=0) / (np.abs(model.coef).max() or 1)
    return int(min(3.5 + math.log10(max(cancellation, 4)), 15))
