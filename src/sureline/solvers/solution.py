"""What a solver returns."""

from dataclasses import dataclass

from sureline.arrays import Matrix, Vector
from sureline.solvers.factor import Factor


class NotConvergedError(ArithmeticError):
    """The solver gave up. There is no result."""


@dataclass(frozen=True)
class Solution:
    coef: Vector  # by slot
    factor: Factor  # of the Hessian there, with any quadratic penalty
    loss: float  # never penalised
    moments: Matrix  # of the design's inputs; see `Block.moments`
