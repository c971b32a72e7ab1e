"""Rows that are gone, and stand in every sum as their quadratic."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import Quadratic
from sureline.linalg.factor import Factor, Pivots, eliminate
from sureline.linalg.gram import Gram
from sureline.linalg.sparse import dense
from sureline.table.rows import Rows

C = TypeVar("C")
T = TypeVar("T")


@dataclass(frozen=True)
class Earlier:
    coef: Vector
    loss: float
    gradient: Vector
    hessian: Gram
    information: Gram
    triangle: Matrix | None = None  # see `Curvature`
    meat: Gram | None = None  # of their robust errors

    def at(self, coef: Vector) -> "Earlier":
        """The same quadratic, about another point."""
        step = coef - self.coef
        if self.triangle is None:
            rise = self.hessian @ step
            squares = float(step @ rise)
        else:
            rise, squares = self._by_triangle(step)
        return replace(
            self, coef=coef, loss=float(self.loss + step @ self.gradient + squares / 2), gradient=self.gradient + rise
        )

    def added_to(self, sums: Quadratic, coef: Vector, expected: bool = False) -> Quadratic:
        here = self.at(coef)
        hessian = sums.hessian + (self.information if expected else self.hessian)
        return Quadratic(sums.value + here.loss, sums.gradient + here.gradient, hessian, sums.moments)

    def stand_ins(self, slots: Indices, pivots: Pivots | None) -> Matrix:
        """Rows that have the earlier ones' Gram matrix, about the means of any eliminated levels."""
        if pivots is None:
            return self._root[:, slots]
        own = self._within[0].pivots[0]
        return np.vstack(
            [self._root[:, slots], (dense(own.means) - dense(pivots.means))[:, slots] * own.triangles[:, 0]]
        )

    def _by_triangle(self, step: Vector) -> tuple[Vector, float]:
        others, levels = np.split(step, [self._root.shape[1]])
        moves = self._root @ others
        if len(levels) == 0:
            return moves @ self._root, float(moves @ moves)
        means = self._within[0].pivots[0].means
        shifts = means @ others + levels
        gradients = self.hessian.diagonal()[len(others) :] * shifts
        return np.append(moves @ self._root + gradients @ means, gradients), float(moves @ moves + shifts @ gradients)

    @cached_property
    def _within(self) -> tuple[Factor, Matrix]:
        return eliminate(self.hessian)

    @cached_property
    def _root(self) -> Matrix:
        """Cholesky's factor with pivoting, which leaves out what is only rounding."""
        if self.triangle is not None:
            return self.triangle
        gram, squares = self._within[1], self.hessian.held.diagonal()
        norms = np.sqrt(np.where(squares > 0, squares, 1))
        unit = gram / norms / norms[:, None]
        if unit.diagonal().max() <= 1e-12:  # LAPACK takes its first pivot unseen
            return np.empty((0, len(norms)))
        triangle, order, rank, _ = lapack.dpstrf(unit, tol=1e-12)
        return np.asarray(np.triu(triangle[:rank])[:, np.argsort(order)] * norms)


@dataclass(frozen=True)
class Continued(Rows[Block]):
    """New rows. `row_triangle` and `Likelihood` add the earlier ones, and every other pass sees only the new."""

    new: Rows[Block]
    earlier: Earlier

    def map(self, f: Callable[[Block], C]) -> Rows[C]:
        return self.new.map(f)

    def reduce(self, f: Callable[[Block], T], merge: Callable[[T, T], T]) -> T:
        return self.new.reduce(f, merge)

    def fold(self, step: Callable[[T, Block], T], state: T) -> T:
        return self.new.fold(step, state)
