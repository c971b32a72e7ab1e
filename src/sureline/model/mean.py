"""How a row's score follows from the coefficients: as a design's sum of terms, or as an equation.

Predictions, bands, effects and inverses need only its value and its Jacobian, and tables only the parameters' names.
"""

from dataclasses import KW_ONLY, dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.parts import CodedPart
from sureline.design.terms import Coded, Scaled, Term
from sureline.formula.equation import parameters_of
from sureline.formula.tree import Node, at_limits, column, differentiate
from sureline.linalg.root import BlockedRoot, Root, row_lengths
from sureline.linalg.sparse import sparse_matrix


class Mean:
    """The linear case, Z @ coef, whose Jacobian is the design matrix Z itself."""

    is_linear: ClassVar[bool] = True  # so a change in one column moves the score through that column's terms alone

    def parameters(self, design: Design) -> Design:
        """Terms that number, name and scale the coefficients. `design` describes the columns that a row must have."""
        return design

    def value(self, rows: Block, coef: Vector) -> AnyArray:
        return rows.repeatable_scores(coef)

    def jacobian(self, rows: Block, coef: Vector) -> Block:
        """The derivatives of the rows' scores by the parameters' slots, as a matrix to multiply by."""
        return rows


class Equation(Mean):
    """Its terms are its parameters, in the user's units. One with groups has a slot for each."""

    is_linear = False

    def __init__(self, right: Node, design: Design) -> None:
        self.right, self.leaves, self.columns = right, parameters_of(right), design
        terms = (
            Term(categories=(Coded(str(each.value), design.levels[each.columns[0]], False),))
            if each.args
            else Term((Scaled(column(str(each.value))),))
            for each in self.leaves
        )
        self.design = Design((), tuple(terms), intercept=False)

    def parameters(self, design: Design) -> Design:
        return self.design

    def slots(self, rows: Block) -> list[Any]:
        """Each parameter's: one for all the rows, or one for each. An unknown level has its parameter's first."""
        firsts = (self.design.slots[term].start for term in self.design.terms)
        return [
            first + np.maximum(rows.levels[leaf.columns[0]], 0) if leaf.args else first
            for leaf, first in zip(self.leaves, firsts, strict=True)
        ]

    def at(self, rows: Block, coef: Vector, with_slopes: bool) -> tuple[Vector, list[Any]]:
        own = {leaf: coef[slots] for leaf, slots in zip(self.leaves, self.slots(rows), strict=True)}
        with np.errstate(all="ignore"):
            return differentiate(
                self.right, lambda leaf: own[leaf] if leaf in own else rows.values(leaf), self.leaves * with_slopes
            )

    def value(self, rows: Block, coef: Vector) -> AnyArray:
        is_finite = np.isfinite(rows.batch.number_matrix()).all(axis=0)  # e^-x is zero at infinity
        return np.where(is_finite, self.at(rows, coef, with_slopes=False)[0], np.nan)

    def jacobian(self, rows: Block, coef: Vector) -> "Tangent":
        return Tangent(self.design, rows.outcome, rows.batch, equation=self, columns=rows.design, coef=coef)


@dataclass(frozen=True)
class Tangent(Block):
    """Rows of the linear model that touches an equation at `coef`. Sandwiches and leverages are that model's."""

    __: KW_ONLY
    equation: Equation
    columns: Design  # that the batch holds
    coef: Vector

    @property
    def uses_kernels(self) -> bool:
        return False

    @cached_property
    def _rows(self) -> Block:
        return Block(self.columns, self.outcome, self.batch)

    @cached_property
    def _value_and_slopes(self) -> tuple[Vector, Matrix]:
        value, each = self.equation.at(self._rows, self.coef, with_slopes=True)
        return value, at_limits(np.array([np.broadcast_to(slope, len(self)) for slope in each]))

    @cached_property
    def standard(self) -> Matrix:
        is_plain = [not leaf.args for leaf in self.equation.leaves]
        return np.vstack([np.zeros(len(self)), self._value_and_slopes[1][is_plain]])

    @cached_property
    def coded(self) -> list[CodedPart]:
        each = zip(self.design.terms, self.equation.slots(self._rows), self._value_and_slopes[1], strict=True)
        spans = ((self.design.span(term), slots, slope) for term, slots, slope in each if term.categories)
        return [CodedPart(span, slots.astype(np.intp) - span.start, slope) for span, slots, slope in spans]

    def of_own_slots(self) -> tuple[list[int], Matrix]:
        """For rows that are all of the same groups: the slots that they use, and rows x those of the Jacobian."""
        return [int(np.ravel(each)[0]) for each in self.equation.slots(self._rows)], self._value_and_slopes[1].T

    def scores(self, coef: Vector) -> AnyArray:
        return self._value_and_slopes[0] + self.matvec(coef - self.coef)

    def squared_lengths(self, root: Root) -> Vector:
        if not isinstance(root, BlockedRoot):
            return np.concatenate([np.square(each.matvec(root)).sum(axis=1) for each in self.chunks(len(root))])
        slopes = self._value_and_slopes[1]
        slots = np.array([np.broadcast_to(each, len(self)) for each in self.equation.slots(self._rows)])
        rows = np.tile(np.arange(len(self)), len(slopes))
        matrix = sparse_matrix(slopes.ravel(), rows, slots.ravel(), (len(self), len(root)))
        return row_lengths(BlockedRoot(matrix @ root.own, matrix @ root.loadings, root.shared)) ** 2
