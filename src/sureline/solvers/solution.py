"""What a solver returns, how it fails, and those failures in the user's words."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.quadratic import NotFiniteError, Quadratic
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.linalg.factor import Factor
from sureline.linalg.gram import Gram
from sureline.table.rows import single_threaded_blas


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


@contextmanager
def solving() -> Iterator[None]:
    """Overflow and division by zero are caught where they matter, by looking at the results."""
    with single_threaded_blas(), np.errstate(all="ignore"):
        try:
            yield
        except NotFiniteError:
            raise SurelineError(
                _(
                    "Some value is so far from the rest of its column (over 1e150 times their spread) that its "
                    "square overflows. Look for a mistyped value or a code for 'missing'."
                )
            ) from None
        except NotConvergedError:
            raise SurelineError(
                _(
                    "The fit did not converge, so there is no result. The terms are probably too nearly collinear. "
                    "Use fewer, or set a penalty with {option}.",
                    option=option("alpha"),
                )
            ) from None
