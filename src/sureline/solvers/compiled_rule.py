"""The compiled twin of the perceptron's rule. Importing this module loads numba."""

from sureline.arrays import Matrix, Vector
from sureline.jit import jit


@jit("reassoc", "contract")
def apply_rule(signed: Matrix, weights: Vector, lag: Vector, seen: int) -> int:
    mistakes = 0
    for row in range(len(signed)):
        margin = 0.0
        for j in range(len(weights)):
            margin += signed[row, j] * weights[j]
        if margin <= 0:
            mistakes += 1
            for j in range(len(weights)):
                weights[j] += signed[row, j]
                lag[j] += (seen + row) * signed[row, j]
    return mistakes
