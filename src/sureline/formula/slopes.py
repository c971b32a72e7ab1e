"""The derivative of a formula's arithmetic by one of its columns."""

from collections.abc import Callable
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.formula.tree import Node

# For each operation, its derivative by each argument.
_PARTIALS: dict[str, tuple[Callable[..., Any], ...]] = {
    "+": (lambda a, b: 1.0, lambda a, b: 1.0),
    "-": (lambda a, b: 1.0, lambda a, b: -1.0),
    "*": (lambda a, b: b, lambda a, b: a),
    "/": (lambda a, b: 1 / b, lambda a, b: -a / b / b),
    "^": (lambda a, b: b * a ** (b - 1), lambda a, b: a**b * np.log(a)),
    "neg": (lambda a: -1.0,),
    "I": (lambda a: 1.0,),
    "log": (lambda a: 1 / a,),
    "log2": (lambda a: 1 / (a * np.log(2)),),
    "log10": (lambda a: 1 / (a * np.log(10)),),
    "sqrt": (lambda a: 0.5 / np.sqrt(a),),
    "exp": (np.exp,),
    "abs": (np.sign,),
}


def slope(expression: Node, by: str, values: Callable[[Node], Vector]) -> Any:
    """A number, or one for each row."""
    if not expression.args:
        return float(expression.columns == [by])
    arguments = list(map(values, expression.args))
    steps = zip(_PARTIALS[expression.op], expression.args, strict=True)
    with np.errstate(all="ignore"):
        return sum(partial(*arguments) * slope(each, by, values) for partial, each in steps if by in each.columns)
