"""Naming the shape that a straight fit's misses look like."""

import math
from dataclasses import replace

import numpy as np

from sureline.arrays import Vector
from sureline.fitting.equations.diagnose import is_singular
from sureline.fitting.problem import Problem
from sureline.fitting.resolve import bound_equation
from sureline.formula.algebra import differentiate
from sureline.formula.equation import in_shape, linear_parameters, parameters_of
from sureline.formula.functions import SHAPES
from sureline.formula.tree import call, column
from sureline.model import Model, Prediction
from sureline.notes.equations import LooksLikeShape
from sureline.solvers.nonlinear import Box, Stack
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
    x, y, weight, n = rows.values(column(name)), rows.y, rows.weight, len(rows)
    straight = weight @ np.square(y - Prediction(model, model.block(rows.batch)).scores)
    best, least = None, n * math.log(straight) + len(model.findings.terms) * math.log(n) - CLEARLY_BETTER
    rises = abs(y[: n // 6 + 1].mean() - y[-(n // 6) - 1 :].mean()) > 0.4 * np.ptp(y)
    for shape in ("michaelis_menten", "power", "exponential", "growth", "logistic4") if rises else ("peak",):
        if (found := _residuals(shape, x, y, weight)) is not None:
            residuals, count = found
            squares = residuals @ residuals + 1e-24 * straight
            durbin_watson = np.square(np.diff(residuals)).sum() / squares
            criterion = n * math.log(squares) + count * math.log(n)
            if criterion < least and (durbin_watson > 2 - 5 / math.sqrt(n) or squares < 1e-6 * straight):
                best, least = shape, criterion - 2  # a later shape must do more than tie
    if best is None:
        return model
    note = LooksLikeShape(best, f"{model.formula.target.text()} = {call(best, column(name)).text()}")
    return replace(model, findings=replace(model.findings, notes=(*model.findings.notes, note)))


def _residuals(shape: str, x: Vector, y: Vector, weight: Vector) -> tuple[Vector, int] | None:
    """With the number of parameters. None unless the rows settle them all."""
    formula = bound_equation(f"y = {shape}(x)", ("x", "y"), ())
    assert formula.equation is not None
    leaves = parameters_of(formula.equation)
    if len(np.unique(x)) <= len(leaves):
        return None
    positive = [in_shape(formula.shapes[0])[name] for name in SHAPES[shape].positive]
    kinds = (
        np.array([each in kind for each in leaves]) for kind in (linear_parameters(formula.equation, leaves), positive)
    )
    box = Box(np.full((1, len(leaves)), -np.inf), np.full((1, len(leaves)), np.inf), np.ones((1, len(leaves))), *kinds)
    stack = Stack.of(formula.equation, leaves, {"x": x}, y, weight, None, 1, range(len(leaves)))
    found = search(stack, np.zeros(1, np.intp), box, box.lower * np.nan, np.asarray, is_shape=True, steps=12)[0]
    theta, products, _squares, is_settled = (each[0, found.squares.argmin()] for each in found)
    if not is_settled or is_singular(products[None, :-1, :-1])[0]:
        return None
    values = {column("x"): x} | dict(zip(leaves, theta, strict=True))
    return np.sqrt(weight) * (y - differentiate(formula.equation, values.__getitem__)[0]), len(leaves)
