"""What a solver returns."""

from dataclasses import dataclass

from sureline.arrays import Matrix, Vector
from sureline.design.quadratic import Quadratic
from sureline.linalg.factor import Factor
from sureline.linalg.gram import Gram


class NotConvergedError(ArithmeticError):
    """The solver gave up. There is no result."""


class LevelsApartError(NotConvergedError):
    """Absorbed levels run off in this `direction`, though the terms have settled."""

    def __init__(self, direction: Vector) -> None:
        self.direction = direction


class HigherMaximumError(ArithmeticError):
    """A penalised likelihood can have several maxima, and a search met a higher one than the fit's."""

    def __init__(self, coef: Vector) -> None:
        self.coef = coef


@dataclass(frozen=True)
class Solution:
    coef: Vector  # by slot, or with several scores as `Layout` has them
    factor: Factor  # of the Hessian there, with any quadratic penalty
    loss: float  # never penalised
    moments: Matrix  # of the design's inputs; see `Block.moments`
    sums: tuple[Vector, Quadratic] | None = None  # a point at or near it, and the loss's derivatives there
    information: Gram | None = None  # the expected Hessian, where those have another
