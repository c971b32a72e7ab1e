"""The perceptron's rule on whitened features, keeping the best line that it passes."""

import operator
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.table.rows import Rows


@dataclass(frozen=True)
class Epoch:
    """The rule's state, in whitened coordinates."""

    weights: Vector
    lag: Vector  # each update times the rows seen before it, which gives the running average
    rows_seen: int = 0
    mistakes: int = 0  # in this epoch

    @property
    def average(self) -> Vector:
        return self.weights - self.lag / self.rows_seen


def epochs(rows: Rows[Block], whitening: Matrix) -> Iterator[Epoch]:
    """Visit the rows in their order, again and again, until an epoch has no mistake."""
    state = Epoch(np.zeros(whitening.shape[1]), np.zeros(whitening.shape[1]))
    while True:
        state = rows.fold(partial(_visit, whitening=whitening), replace(state, mistakes=0))
        yield state
        if state.mistakes == 0:
            return


def _visit(state: Epoch, block: Block, whitening: Matrix) -> Epoch:
    weights, lag = state.weights.copy(), state.lag.copy()
    seen, mistakes = state.rows_seen, state.mistakes
    rule = apply_rule
    if block.compiled:
        from sureline.solvers.compiled_rule import apply_rule as rule
    for chunk in block.chunks(2 * max(whitening.shape)):
        signed = chunk.matvec(whitening)
        signed *= (chunk.sign * chunk.weight)[:, None]
        mistakes += rule(signed, weights, lag, seen)
        seen += len(chunk)
    return Epoch(weights, lag, seen, mistakes)


def apply_rule(signed: Matrix, weights: Vector, lag: Vector, seen: int) -> int:
    """On a mistake, t (w . x) <= 0, add t x to w. Updates in place and counts the mistakes."""
    mistakes = row = 0
    while row < len(signed):
        wrong = signed[row : row + 64] @ weights <= 0  # look ahead, to pass quickly over the right rows
        ahead = int(wrong.argmax())
        if wrong[ahead]:
            weights += signed[row + ahead]
            lag += (seen + row + ahead) * signed[row + ahead]
            mistakes += 1
        row += ahead + 1 if wrong[ahead] else 64
    return mistakes


def count_errors(rows: Rows[Block], lines: list[Vector]) -> Vector:
    """For each line, the weight of the rows that it misclassifies."""
    return rows.reduce(partial(_block_errors, lines=lines), operator.add)


def _block_errors(block: Block, lines: list[Vector]) -> Vector:
    return np.array([block.weight @ ((block.matvec(line) > 0) != (block.sign > 0)) for line in lines])
