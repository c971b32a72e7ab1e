"""Symbolic work on a formula's arithmetic: linear combinations, derivatives, and the inverse of a transform."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.formula.tree import Node, call, number

ONE = number(1)
Sum = dict[Node, float]  # the weight of each part; a constant is a weight on ONE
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
_INVERSES: dict[str, Callable[[Vector], Vector]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "sqrt": lambda values: np.square(np.maximum(values, 0)),
}


def as_sum(expression: Node) -> Sum:
    """What is not a sum or a multiple is one part."""
    if expression.op == "number":
        return {ONE: float(expression.value or 0)}
    match expression.op, list(map(as_sum, expression.args)):
        case ("I" | "neg", [inside]):
            return combined([(inside, 1 if expression.op == "I" else -1)])
        case ("+" | "-", [left, right]):
            return combined([(left, 1), (right, 1 if expression.op == "+" else -1)])
        case ("*", [factor, other]) if factor.keys() == {ONE}:
            return combined([(other, factor[ONE])])
        case ("*", [other, factor]) if factor.keys() == {ONE}:
            return combined([(other, factor[ONE])])
        case ("/", [other, divisor]) if divisor.keys() == {ONE} and divisor[ONE]:
            return combined([(other, 1 / divisor[ONE])])
        case ("log2" | "log10", _):
            return {call("log", *expression.args): 1 / math.log(int(expression.op[3:]))}
    return {expression: 1.0}


def combined(weighted: Iterable[tuple[Sum, float]]) -> Sum:
    total: Sum = defaultdict(float)
    for each, factor in weighted:
        for part, weight in each.items():
            total[part] += factor * weight
    return {part: weight for part, weight in total.items() if weight}


def slope(expression: Node, by: str, values: Callable[[Node], Vector]) -> Any:
    """A number, or one for each row."""
    if not expression.args:
        return float(expression.columns == [by])
    arguments = list(map(values, expression.args))
    steps = zip(_PARTIALS[expression.op], expression.args, strict=True)
    with np.errstate(all="ignore"):
        return sum(partial(*arguments) * slope(each, by, values) for partial, each in steps if by in each.columns)


@dataclass(frozen=True)
class Inverse:
    """Of function(column + constant)."""

    function: str
    column: str
    constant: float = 0.0

    @classmethod
    def of(cls, target: Node) -> "Inverse | None":
        if target.op not in _INVERSES:
            return None
        (inside,) = target.args
        match inside:
            case Node("column", _, str(name)):
                return cls(target.op, name)
            case Node("+" | "-", (Node("column", _, str(name)), Node("number", _, float(constant)))) | Node(
                "+", (Node("number", _, float(constant)), Node("column", _, str(name)))
            ):
                return cls(target.op, name, constant if inside.op == "+" else -constant)
        return None

    def __call__(self, values: Vector) -> Vector:
        with np.errstate(over="ignore"):
            return _INVERSES[self.function](values) - self.constant
