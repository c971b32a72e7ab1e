"""What each lesson runs. The page shows these functions' own bodies, so they are written for a pupil to read."""

import inspect
import re
import textwrap
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.textbook import (
    Descent,
    Training,
    cross_entropy,
    gaussian,
    gradient_descent,
    likelihood,
    perceptron_rule,
    sigmoid,
)

_TEXTBOOK = (cross_entropy, gaussian, gradient_descent, likelihood, perceptron_rule, sigmoid)
Learned = tuple[Callable[[Any], Any], Descent]  # the loss, and the way down it


def parabola(y: Vector, start: Vector, rate: float, steps: int) -> Learned:
    def loss(w: Vector) -> Any:
        return np.mean((w[0] - y) ** 2)

    run = gradient_descent(loss, start, rate=rate, steps=steps)
    return loss, run


def line(
    x: Vector, y: Vector, centre: float, spread: float, start: Vector, rate: float, steps: int, in_turn: bool
) -> Learned:
    terms = np.array([np.ones(len(x)), (x - centre) / spread])

    def loss(w: Vector) -> Any:
        return np.mean((w @ terms - y) ** 2, axis=-1)

    def slope(w: Vector) -> Any:
        return 2 * terms @ (w @ terms - y) / len(y)

    run = gradient_descent(loss, start, rate=rate, steps=steps, gradient=slope, coordinatewise=in_turn)
    return loss, run


def curve(
    x: Vector,
    y: Vector,
    centres: Vector,
    width: float,
    floor: float,
    start: Vector,
    rate: float,
    steps: int,
    in_turn: bool,
) -> Learned:
    bumps = gaussian(x[:, None], centres, width)

    def loss(w: Vector) -> Any:
        return np.mean((floor + bumps @ w - y) ** 2)

    def slope(w: Vector) -> Any:
        return 2 * (floor + bumps @ w - y) @ bumps / len(y)

    run = gradient_descent(loss, start, rate=rate, steps=steps, gradient=slope, coordinatewise=in_turn)
    return loss, run


def proportion(y: Vector, logarithm: bool, start: Vector, rate: float, steps: int) -> Learned:
    def loss(w: Vector) -> Any:
        return cross_entropy(w[0], y) if logarithm else -likelihood(w[0], y)

    run = gradient_descent(loss, start, rate=rate, steps=steps)
    return loss, run


def logistic(
    x: Vector, y: Vector, centre: float, spread: float, start: Vector, rate: float, steps: int, in_turn: bool
) -> Learned:
    terms = np.array([np.ones(len(x)), (x - centre) / spread])

    def loss(w: Vector) -> Any:
        scores = np.where(y == 1, 1, -1) * (w @ terms)  # the chance of each result is the sigmoid of its score
        return np.mean(np.logaddexp(0, -scores), axis=-1)  # -log(chance), even where the chance rounds to 0

    def slope(w: Vector) -> Any:
        return terms @ (sigmoid(w @ terms) - y) / len(y)

    run = gradient_descent(loss, start, rate=rate, steps=steps, gradient=slope, coordinatewise=in_turn)
    return loss, run


def perceptron(x: Vector, z: Vector, y: Vector, centre: Vector, spread: Vector, start: Vector, epochs: int) -> Training:
    rows: Matrix = (np.column_stack([x, z]) - centre) / spread
    run = perceptron_rule(rows, np.where(y == 1, 1, -1), start=start, max_epochs=epochs)
    return run  # noqa: RET504


def listing(program: Callable[..., Any], given: Mapping[str, Any], formula: str, family: str) -> str:
    """The program as a script: its arguments, its body without types, and the engine's fit of the same columns."""
    body = _body(program)
    used = [each.__name__ for each in _TEXTBOOK if f"{each.__name__}(" in body]
    table = ", ".join(f'"{name}": {name}' for name in "xzy" if name in given)
    return "\n".join(
        [
            f"import numpy as np\nimport sureline\nfrom sureline.textbook import {', '.join(used)}\n",
            *(f"{name} = {_literal(value)}" for name, value in given.items()),
            f"\n{body}print(run.path[-1])",
            f'print(sureline.fit("{formula}", {{{table}}}, model="{family}").summary())',
        ]
    )


@cache
def _body(program: Callable[..., Any]) -> str:
    body = inspect.getsource(program).partition(":\n")[2].rpartition("    return ")[0]
    return re.sub(r": (Vector|Matrix)| -> Any", "", textwrap.dedent(body))


def _literal(value: Any) -> str:
    plain = repr(np.asarray(value).tolist())
    return f"np.array({plain})" if np.ndim(value) else plain
