"""Rows that are gone: their loss as a quadratic, which a model keeps and an update adds to every sum."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeVar

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.parts import gram_with_levels
from sureline.design.quadratic import Quadratic
from sureline.linalg.factor import Factor, Pivots, eliminate
from sureline.linalg.gram import Gram
from sureline.linalg.sparse import AnyMatrix, compressed, dense, is_dense, side_by_side
from sureline.table.rows import Rows

C = TypeVar("C")
T = TypeVar("T")


@dataclass(frozen=True)
class Curvature:
    """Z'WZ over every slot. New rows can give a coefficient to one that had none."""

    upper: AnyMatrix  # only its upper triangle is read, and saved
    of_levels: AnyMatrix = None  # a column for each eliminated level: its sums of the other slots, and its weight
    triangle: Matrix | None = None  # the R factor of the rows about any levels' means, where Z'WZ loses digits

    @classmethod
    def of(cls, gram: Gram, triangle: Matrix | None = None) -> "Curvature":
        of_levels = [side_by_side([blocks.crossed, blocks.local[:, 0]]).T for blocks in gram.groupings]
        return cls(gram.symmetric, of_levels[0] if of_levels else None, triangle)

    def times(self, factor: float) -> "Curvature":
        return Curvature.of(self.gram * factor, None if self.triangle is None else self.triangle * factor**0.5)

    @property
    def gram(self) -> Gram:
        if self.of_levels is None:
            return Gram(self.upper.T)
        lower, sums = (each.T if is_dense(each) else compressed(each.T) for each in (self.upper, self.of_levels))
        return gram_with_levels(lower, sums[:, :-1], dense(sums[:, -1:]))


@dataclass(frozen=True)
class Memory:
    """On the solver's scale. No penalty is in it."""

    hessian: Curvature
    loss: float
    pearson: float = 0.0
    constant: float = 0.0  # of the log-likelihood
    has_dispersion: bool = True
    information: Curvature | None = None  # the expected Hessian, where that is another
    gradient: Vector | None = None  # which only a penalty keeps from zero
    plain: Curvature | None = None  # under the rows' own weights, which set a penalty's scales
    error: float = 0.0  # what earlier updates may have cost, in standard errors
    by_shape: Vector | None = None  # a negative binomial's `shape_slopes`
    meat: Curvature | None = None  # of the robust errors that overdispersed counts of uneven size get

    def times(self, factor: float) -> "Memory":
        """As if every weight were multiplied by `factor`. Least squares has another kind of `constant`."""
        return replace(
            self,
            hessian=self.hessian.times(factor),
            loss=self.loss * factor,
            pearson=self.pearson * factor,
            constant=self.constant * factor,
            information=self.information and self.information.times(factor),
            gradient=None if self.gradient is None else self.gradient * factor,
            meat=self.meat and self.meat.times(factor**2),
            plain=self.plain and self.plain.times(factor),
            by_shape=None if self.by_shape is None else self.by_shape * factor,
        )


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
