"""Naming the shape that a straight fit's misses look like."""

import math

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.equations.diagnose import is_singular
from sureline.fitting.equations.solve import Grouped
from sureline.fitting.problem import Problem
from sureline.formula.equation import bind
from sureline.formula.tree import call, column
from sureline.model import Model, Prediction
from sureline.notes.outcomes import LooksLikeShape
from sureline.solvers.starts import search
from sureline.table.sampling import shuffled

MOST_ROWS = 120
CLEARLY_BETTER = 6  # than the straight fit, by BIC


def with_shape_named(model: Model, problem: Problem) -> Model:
    """For least squares on one column of numbers. The shape must be clearly better, and leave no bend itself."""
    ((name, _place),), rows = problem.design.numbers.items(), problem.checked
    x = rows.values(column(name))
    order = shuffled(np.lexsort([rows.y, x]))
    order = order[np.argsort(x[order], kind="stable")]  # replicates in no order, whichever the table had them in
    rows = rows.take(order[np.unique(np.linspace(0, len(x) - 1, MOST_ROWS).round().astype(np.intp))])
    y, weight, n = rows.y, rows.weight, len(rows)
    straight = weight @ np.square(y - Prediction(model, model.block(rows.batch)).scores)
    best, least = None, n * math.log(straight) + len(model.findings.terms) * math.log(n) - CLEARLY_BETTER
    rises = abs(y[: n // 6 + 1].mean() - y[-(n // 6) - 1 :].mean()) > 0.4 * np.ptp(y)
    for shape in ("michaelis_menten", "power", "exponential", "growth", "logistic4") if rises else ("peak",):
        if (found := _residuals(shape, name, rows)) is not None:
            residuals, count = found
            squares = residuals @ residuals + 1e-24 * straight
            durbin_watson = np.square(np.diff(residuals)).sum() / squares
            criterion = n * math.log(squares) + count * math.log(n)
            if criterion < least and (durbin_watson > 2 - 5 / math.sqrt(n) or squares < 1e-6 * straight):
                best, least = shape, criterion - 2  # a later shape must do more than tie
    if best is None:
        return model
    note = LooksLikeShape(best, f"{model.formula.target.text()} = {call(best, column(name)).text()}")
    return model.with_findings(notes=(*model.findings.notes, note))


def _residuals(shape: str, name: str, rows: Block) -> tuple[Vector, int] | None:
    """With the number of parameters. None unless the rows settle them all."""
    target = f"not {name}"  # any other name, since the rows bring their own target
    grouped = Grouped.of(bind(call("=", column(target), call(shape, column(name))), (target, name)), rows.design)
    slots = grouped.search_slots
    if len(np.unique(rows.values(column(name)))) <= slots.size:
        return None
    stack, box = grouped.search_stack(rows), grouped.box_of(slots)
    found = search(stack, np.zeros(1, np.intp), box, grouped.start[slots], np.asarray, is_shape=True, steps=12)[0]
    best = found.squares[0].argmin()
    if not found.is_settled[0, best] or is_singular(found.products[:, best, :-1, :-1])[0]:
        return None
    fitted = grouped.equation.value(rows, grouped.by_slot(found.theta[:, best]))
    return np.sqrt(rows.weight) * (rows.y - fitted), slots.size
