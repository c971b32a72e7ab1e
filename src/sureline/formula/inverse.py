"""Undoing the transform of a target."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Vector
from sureline.formula.tree import Node

_INVERSES: dict[str, Callable[[Vector], Vector]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda values: 10.0**values,
    "sqrt": lambda values: np.square(np.maximum(values, 0)),
}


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
