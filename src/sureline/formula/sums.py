"""Arithmetic as a weighted sum, which shows that I(a + b) and I(a / 10) add nothing to `a + b`."""

import math
from collections import defaultdict
from collections.abc import Iterable

from sureline.formula.tree import Node, call, number

ONE = number(1)
Sum = dict[Node, float]  # the weight of each part; a constant is a weight on ONE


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
