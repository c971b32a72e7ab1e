"""Symbolic work on a formula's arithmetic: linear combinations, derivatives, and the inverse of a transform."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.formula.tree import ARITHMETIC, CONDITIONS, Node, call, column, number

ONE = number(1)
Sum = dict[Node, float]  # the weight of each part; a constant is a weight on ONE
# For each operation, its derivative by each argument, from its result f and its arguments. None stands for 1.
_PARTIALS: dict[str, tuple[Callable[..., Any] | None, ...]] = {
    "+": (None, None),
    "-": (None, lambda f, a, b: -1.0),
    "*": (lambda f, a, b: b, lambda f, a, b: a),
    "/": (lambda f, a, b: 1 / b, lambda f, a, b: -f / b),
    "^": (lambda f, a, b: b * (f / a if np.all(a) else a ** (b - 1)), lambda f, a, b: f * np.log(a)),
    "neg": (lambda f, a: -1.0,),
    "I": (None,),
    "log": (lambda f, a: 1 / a,),
    "log2": (lambda f, a: 1 / (a * np.log(2)),),
    "log10": (lambda f, a: 1 / (a * np.log(10)),),
    "sqrt": (lambda f, a: 0.5 / f,),
    "exp": (lambda f, a: f,),
    "abs": (lambda f, a: np.sign(a),),
    "sin": (lambda f, a: np.cos(a),),
    "cos": (lambda f, a: -np.sin(a),),
    "tan": (lambda f, a: 1 + f * f,),
    "atan": (lambda f, a: 1 / (1 + a * a),),
    "tanh": (lambda f, a: np.cosh(a) ** -2.0,),
    "sigmoid": (lambda f, a: f / (1 + np.exp(a)),),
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
    with np.errstate(all="ignore"):
        return differentiate(expression, values, [column(by)])[1][0]


def differentiate(expression: Node, values: Callable[[Node], Any], by: Sequence[Node] = ()) -> tuple[Any, list[Any]]:
    """The value, and its exact derivative by each of some leaves, in one sweep up the tree and one down (reverse mode).

    `values` gives those of the columns and parameters, in any shapes that broadcast together.
    """
    value, way = _forward(expression, values, {leaf: k for k, leaf in enumerate(by)})
    slopes: list[Any] = [None] * len(by)
    if way is not None:
        _backward(way, None, slopes)
    return value, [0.0 if each is None else each for each in slopes]


# These two are not closures: a recursive closure is a cycle, which would hold its arrays until the collector runs.
def _forward(node: Node, values: Callable[[Node], Any], places: Mapping[Node, int]) -> tuple[Any, Any]:
    """The value, and the way back down to the leaves in `places`, if any are below."""
    if node.op == "number":
        return np.float64(node.value), None
    if node.op not in ARITHMETIC:
        return values(node), places.get(node)
    arguments, ways = zip(*[_forward(each, values, places) for each in node.args], strict=True)
    result = ARITHMETIC[node.op](*arguments)
    is_flat = node.op in CONDITIONS or ways.count(None) == len(ways)
    return result, None if is_flat else (node.op, result, arguments, ways)


def _backward(way: Any, outer: Any, slopes: list[Any]) -> None:
    """Add to the leaves' `slopes` by the chain rule. An `outer` derivative of None stands for 1."""
    if isinstance(way, int):
        outer = 1.0 if outer is None else outer
        slopes[way] = outer if slopes[way] is None else _sum_of_uses(slopes[way], outer)
        return
    op, result, arguments, ways = way
    for partial, each in zip(_PARTIALS[op], ways, strict=True):
        if each is not None:
            inner = partial and partial(result, *arguments)
            _backward(each, outer if inner is None else inner if outer is None else outer * inner, slopes)


def at_limits(slopes: Any) -> Any:
    """At a dose of zero, or where e^x overflows, a curve is on its plateau and the chain rule gives 0 x infinity."""
    return np.where(np.isnan(slopes), 0.0, slopes)


def _sum_of_uses(one: Any, other: Any) -> Any:
    """In a * x^b + b * z, the first use of b is at its limit where x is zero, and the second still counts."""
    total = one + other
    return at_limits(one) + at_limits(other) if np.isnan(total).any() else total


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
