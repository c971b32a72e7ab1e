"""Quadratic penalties. Each belongs to one term, and is the precision of a Gaussian prior on its coefficients.

A term with no penalty has a precision of zero. A ridge's is fixed. A curve's has a parameter, which `reml` estimates.
The solvers see only their sum, a `Precision`.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import solve_triangular

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.layout import Layout
from sureline.linalg.factor import Factor
from sureline.linalg.gram import Gram
from sureline.linalg.root import placed
from sureline.linalg.sparse import sparse_matrix, times

# Neighbouring Gaussians nearly repeat one another. A trace of ridge, far below anything that the data can
# tell, keeps both the penalty and the penalised Gram matrix positive definite in floating point.
TRACE_OF_PENALTY, TRACE_OF_GRAM = 1e-10, 1e-12


@dataclass(frozen=True, eq=False)
class Penalty:
    """A block-diagonal precision, with one k x k block for each row of `slots`."""

    slots: Indices  # blocks x k, among the solver's coefficients
    blocks: AnyArray  # blocks x k x k


@dataclass(frozen=True, eq=False)
class Roughness:
    """A curve's penalty: one block, which is a fixed part plus lambda times `matrix`."""

    slots: Indices
    matrix: Matrix
    fixed: Matrix
    fixed_root: Matrix
    bounds: tuple[float, float]  # of log lambda, which is estimated unless they are equal

    @classmethod
    def of(cls, slots: Indices, matrix: Matrix, held: Matrix, ridge: Vector, gram: Gram, layout: Layout) -> "Roughness":
        """In every class's copy of the `slots`.

        The rows of `held` are combinations to keep near zero, in proportion to the weight of the data.
        """
        places = layout.places(slots)
        support, own = gram.lower.diagonal()[places].reshape(-1, len(slots)).mean(axis=0) + 1e-100, matrix.diagonal()
        ratios = np.log(support / own)[support > 1e-6 * support.max()]
        bounds = ratios.min() - 14, max(ratios.max() + 10, np.log(gram.lower[0, 0]) + 4)
        root = np.vstack([np.diag(np.sqrt(TRACE_OF_GRAM * support + ridge)), held * np.sqrt(support.sum())])
        steadied: AnyArray = matrix + np.diag(TRACE_OF_PENALTY * own)
        if layout.copies > 1:
            between = between_classes(layout)
            root, steadied = np.kron(np.linalg.cholesky(between).T, root), np.kron(between, steadied)
        return cls(places, steadied, root.T @ root, root, bounds)

    def at(self, log_lambda: float) -> Penalty:
        return Penalty(self.slots[None], (self.fixed + np.exp(log_lambda) * self.matrix)[None])

    def log_determinant(self, log_lambda: float) -> float:
        return float(np.log((np.exp(log_lambda) + self.fixed_eigenvalues) * self.root.diagonal() ** 2).sum())

    @cached_property
    def root(self) -> Matrix:
        """The R whose R'R is `matrix`."""
        return np.asarray(np.linalg.cholesky(self.matrix).T, dtype=np.float64)

    @cached_property
    def fixed_eigenvalues(self) -> Vector:
        """Relative to `matrix`."""
        relative = solve_triangular(self.root, self.fixed_root.T, trans="T", check_finite=False)
        return np.maximum(np.linalg.eigvalsh(relative @ relative.T), 0)


@dataclass(frozen=True)
class Precision:
    """S, the sum of penalties on different slots. The loss gains coef' S coef / 2."""

    penalties: Sequence[Penalty] = ()

    @classmethod
    def ridge(cls, by_slot: Vector, layout: Layout | None = None) -> "Precision":
        """With a `layout`, in each class's copy of the slots."""
        slots, layout = np.flatnonzero(by_slot), layout or Layout(len(by_slot))
        places = layout.places(slots).reshape(layout.copies, -1).T
        return cls([Penalty(places, by_slot[slots, None, None] * between_classes(layout))] if len(slots) else [])

    def __matmul__(self, right: AnyArray) -> AnyArray:
        columns = right.reshape(len(right), -1)
        product = np.zeros(columns.shape)
        for each in self.penalties:
            product[each.slots] = times(each.blocks, columns[each.slots])
        return product.reshape(right.shape)

    def diagonal(self, size: int) -> Vector:
        diagonal = np.zeros(size)
        for each in self.penalties:
            diagonal[each.slots] = each.blocks.diagonal(axis1=1, axis2=2)
        return diagonal

    def added_to(self, gram: Gram) -> Gram:
        """Each block of a penalty lies in the rest, or within one level."""
        if not self.penalties:
            return gram
        rest, own = gram.lower.copy(), [np.zeros(each.own.shape) for each in gram.groupings]
        homes = zip([gram.rest_slots[None], *(each.slots for each in gram.groupings)], [rest[None], *own], strict=True)
        for slots, blocks in homes:
            places = np.full(len(gram), -1)
            places[slots.ravel()] = np.arange(slots.size)
            for each in self.penalties:
                if (is_here := places[each.slots[:, 0]] >= 0).any():
                    rows, k = places[each.slots[is_here]], slots.shape[1]
                    blocks.ravel()[k * rows[..., None] + rows[:, None] % k] += each.blocks[is_here]
        total = replace(gram, of_rest=rest)
        return total.plus_blocks(*own) if any(map(np.any, own)) else total

    def root(self, slots: Indices, size: int) -> Matrix:
        """Rows whose Gram matrix is S on these slots."""
        matrix = (self @ placed(np.eye(len(slots)), slots, size))[slots]
        held = np.flatnonzero(matrix.diagonal())
        return np.asarray(placed(np.linalg.cholesky(matrix[np.ix_(held, held)]), held, len(slots)).T)

    def edf(self, factor: Factor) -> Vector:
        """Each coefficient's effective degrees of freedom, the diagonal of F = (H + S)^-1 H. `factor` is of H + S."""
        edf = factor.on_all_slots(np.ones(len(factor.free)))
        if self.penalties:
            edf -= np.vecdot(factor.loadings, self @ factor.loadings)
        if self.penalties and factor.pivots:
            edf -= self._own_shrinkage(factor).diagonal()
        return edf

    def ranks(self, factor: Factor) -> Vector:
        """The diagonal of 2F - FF, whose sum over some slots is the rank for their test (Wood 2013)."""
        root, penalised = factor.loadings, self @ factor.loadings
        squares = np.vecdot(root @ (penalised.T @ root), penalised)  # of I - F, which is own + root @ penalised.T
        if factor.pivots:
            own = self._own_shrinkage(factor)
            squares += (own @ own).diagonal() + np.vecdot(own @ root, penalised) + np.vecdot(root, own.T @ penalised)
        return np.asarray(factor.on_all_slots(np.ones(len(factor.free))) - squares)

    def _own_shrinkage(self, factor: Factor) -> Any:
        """The part of (H + S)^-1 S that comes from the levels' own variances. It is sparse."""
        cells = (np.broadcast_arrays(p.blocks, p.slots[..., None], p.slots[:, None]) for p in self.penalties)
        values, rows, columns = (np.concatenate(each, axis=None) for each in zip(*cells, strict=True))
        return factor.own @ (factor.own.T @ sparse_matrix(values, rows, columns, (factor.n_slots,) * 2))


NO_PENALTY = Precision()


def between_classes(layout: Layout) -> Matrix:
    """Many classes are held towards their mean and not the reference, so that its choice changes nothing."""
    return np.eye(layout.copies) - (layout.copies > 1) / (layout.copies + 1)
