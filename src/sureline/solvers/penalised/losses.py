"""The loss of several fits at once. Fit k leaves out the rows of fold k; a fit past the last fold leaves out none."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Protocol

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.layout import Layout
from sureline.solvers.penalised.coefficients import from_family, to_family
from sureline.solvers.penalised.descent import Hessian

NEVER_HELD = 99  # in place of a fold, for a row that is in every fit


class Folded(NamedTuple):
    block: Block
    folds: Indices
    kept: Sequence[Block] = ()  # `by_fold`, where it is read often and there is room

    def by_fold(self, n_folds: int) -> Iterator[Block]:
        """And last, for a family that can have them, the rows that are never held out."""
        folds = self.folds.astype(np.uint8)
        wanted = [*range(n_folds), NEVER_HELD] if self.block.family.can_escape else range(n_folds)
        return (self.block.take(np.flatnonzero(folds == k)) for k in wanted)


@dataclass(frozen=True)
class Point:
    """One fit at some coefficients."""

    coef: Vector
    loss: float
    held_out: float
    gradient: Vector
    by_row: AnyArray | None = None  # where the rows are held: see `RowSums`

    def __add__(self, other: "Point") -> "Point":
        return Point(self.coef, self.loss + other.loss, self.held_out + other.held_out, self.gradient + other.gradient)


class Loss(Protocol):
    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]: ...

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        """They may be approximate, but not once several attempts at one penalty have failed."""


class RowSums(NamedTuple):
    loss: float
    held_out: float
    slopes: Matrix  # scores x rows, weighted, and zero for a row that is held out
    by_row: AnyArray  # what the Hessian needs: the weighted curvatures, or if there are several, the scores


def by_score(layout: Layout, coef: Vector) -> Matrix:
    """Scores x slots."""
    return coef[None] if layout.n_scores == 1 else np.ascontiguousarray(layout.matrix(to_family(layout, coef)).T)


def row_sums(piece: Folded, fit: int, moves: Matrix) -> RowSums:
    """`moves` are the scores without the offset, as scores x rows."""
    block, family = piece.block, piece.block.family
    scores = moves if block.offset is None else moves + block.offset
    if family.several_scores:
        loss, slopes = block.several.slopes(scores.T, block.y)
        slopes, curvature = slopes.T, np.zeros(1)
    else:
        derivatives = family.derivatives_for(expected=False)
        loss, slope, curvature = derivatives(scores[0], block.y, block.outcome.shape)
        slopes = slope[None]
    held = piece.folds == fit
    training = block.weight * ~held
    held_out = float(np.dot(block.weight - training, loss))
    if not math.isfinite(held_out):  # a held-out row may overflow, and zero times that is not zero
        held_out = math.inf
        loss, slopes, curvature = (np.where(held, 0.0, each) for each in (loss, slopes, curvature))
    by_row = scores if family.several_scores else curvature * training
    return RowSums(float(np.dot(training, loss)), held_out, slopes * training, by_row)


def gradients(layout: Layout, rmatvec: Callable[[Matrix], Matrix], sums: Sequence[RowSums]) -> list[Vector]:
    """Of all the fits, from one product."""
    products = np.ascontiguousarray(rmatvec(np.concatenate([each.slopes for each in sums])))
    if layout.n_scores == 1:
        return list(products)
    return [from_family(layout, layout.flat(each.T)) for each in products.reshape(len(sums), layout.n_scores, -1)]
