"""How a row's score follows from the coefficients.

Predictions, bands, effects and inverses need only its value and its Jacobian, and tables only the parameters' names.
"""

from dataclasses import dataclass
from typing import Any, ClassVar, Protocol

from sureline.arrays import AnyArray, Vector
from sureline.design.block import Block
from sureline.design.design import Design


class Jacobian(Protocol):
    """J: the derivatives of some rows' scores by the parameters' slots. It need never be written out."""

    def matvec(self, coef: AnyArray) -> AnyArray:
        """J @ coef."""

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        """J' @ by_row."""

    def squared_lengths(self, root: Any) -> Vector:
        """Of the rows of J @ root: by the delta method, the scores' variances."""


@dataclass(frozen=True)
class Mean:
    """The linear case, Z @ coef, whose Jacobian is the design matrix Z itself. A nonlinear mean overrides it all."""

    is_linear: ClassVar[bool] = True  # so a change in one column moves the score through that column's terms alone

    def parameters(self, design: Design) -> Design:
        """Terms that number, name and scale the coefficients. `design` describes the columns that a row must have."""
        return design

    def value(self, rows: Block, coef: Vector) -> AnyArray:
        return rows.repeatable_scores(coef)

    def jacobian(self, rows: Block, coef: Vector) -> Jacobian:
        return rows
