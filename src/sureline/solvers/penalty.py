"""Quadratic penalties. Each belongs to one term, and is the precision of a Gaussian prior on its coefficients.

A term with no penalty has a precision of zero. A ridge's is fixed. A curve's has a parameter, which `reml` estimates.
The solvers see only their sum.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.layout import Layout

# Neighbouring Gaussians nearly repeat one another. A trace of ridge, far below anything that the data can
# tell, keeps both the penalty and the penalised Gram matrix positive definite in floating point.
TRACE_OF_PENALTY, TRACE_OF_GRAM = 1e-10, 1e-12


@dataclass(frozen=True, eq=False)
class Penalty:
    """A block-diagonal precision, with one k x k block for each row of `slots`."""

    slots: Indices  # blocks x k, among the solver's coefficients
    fixed: AnyArray  # blocks x k x k
    bounds: tuple[float, float] = (0.0, 0.0)  # of log lambda, which is estimated unless they are equal

    @classmethod
    def ridge(cls, layout: Layout, by_slot: Vector) -> "Penalty":
        slots = np.flatnonzero(by_slot)
        places = layout.places(slots).reshape(layout.copies, -1).T
        return Penalty(places, by_slot[slots, None, None] * between_classes(layout))

    def blocks(self, log_lambda: float) -> AnyArray:
        return self.fixed

    def log_determinant(self, log_lambda: AnyArray) -> AnyArray:
        """Up to a constant."""
        return np.zeros_like(log_lambda)


@dataclass(frozen=True, eq=False, kw_only=True)
class Roughness(Penalty):
    """A curve's single block: lambda times `matrix`, plus the fixed part."""

    matrix: Matrix
    fixed_root: Matrix

    @classmethod
    def of(cls, slots: Indices, matrix: Matrix, held: Matrix, ridge: Vector, gram: Matrix) -> "Roughness":
        """The rows of `held` are combinations to keep near zero, in proportion to the weight of the data."""
        support, own = gram.diagonal()[slots] + 1e-100, matrix.diagonal()
        ratios = np.log(support / own)[support > 1e-6 * support.max()]
        bounds = ratios.min() - 14, max(ratios.max() + 10, np.log(gram[0, 0]) + 4)
        root = np.vstack([np.diag(np.sqrt(TRACE_OF_GRAM * support + ridge)), held * np.sqrt(support.sum())])
        return cls(slots[None], root.T @ root, bounds, matrix=matrix + np.diag(TRACE_OF_PENALTY * own), fixed_root=root)

    def blocks(self, log_lambda: float) -> AnyArray:
        return np.asarray(np.exp(log_lambda) * self.matrix + self.fixed)

    def log_determinant(self, log_lambda: AnyArray) -> AnyArray:
        relative = np.log(np.exp(log_lambda)[..., None] + self._fixed_eigenvalues).sum(axis=-1)
        return np.asarray(relative + 2 * np.log(self.root.diagonal()).sum())

    @cached_property
    def root(self) -> Matrix:
        """The R whose R'R is `matrix`."""
        return np.asarray(np.linalg.cholesky(self.matrix).T, dtype=np.float64)

    @cached_property
    def _fixed_eigenvalues(self) -> Vector:
        """Relative to `matrix`."""
        relative = solve_triangular(self.root, self.fixed_root.T, trans="T", check_finite=False)
        return np.maximum(np.linalg.eigvalsh(relative @ relative.T), 0)


def between_classes(layout: Layout) -> Matrix:
    """Many classes are held towards their mean and not the reference, so that its choice changes nothing."""
    return np.eye(layout.copies) - (layout.copies > 1) / (layout.copies + 1)


def total_precision(penalties: Sequence[Penalty], log_lambda: Vector, size: int) -> Matrix:
    total = np.zeros((size, size))
    for each, at in zip(penalties, log_lambda, strict=True):
        total[each.slots[:, :, None], each.slots[:, None]] = each.blocks(at)
    return total
