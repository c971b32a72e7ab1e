"""The loss of several fits at once. Fit k leaves out the rows of fold k; a fit past the last fold leaves out none.

The losses here are for a table with few terms, which is read piece by piece and whose Hessians are matrices.
`columns.py` has the loss of a wide table.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial, reduce
from operator import attrgetter
from typing import NamedTuple, Protocol

import numpy as np
from scipy.linalg.blas import dgemm

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.layout import Layout
from sureline.design.quadratic import Quadratic, block_quadratic
from sureline.linalg.gram import Gram
from sureline.solvers.penalised.descent import Hessian, product
from sureline.table.rows import Rows, add_each

NEVER_HELD = 99  # in place of a fold, for a row that is in every fit
ROWS_AT_ONCE = 8192
ALWAYS_CORRECTED_TERMS = 300  # with more, only a fit that is slow repays it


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


def symmetric_layout(layout: Layout) -> Layout:
    """Each of many classes gets penalised coefficients, the reference too, as in glmnet.

    So the choice of the reference changes no prediction. The family sees only their differences from the reference's.
    """
    return layout if layout.copies == 1 else Layout(layout.n_slots, layout.n_scores + 1)


def to_family(layout: Layout, own: AnyArray) -> AnyArray:
    if layout.copies == 1:
        return own
    by_class = own.reshape(-1, layout.n_slots)
    return np.asarray(by_class[1:] - by_class[0]).ravel()


def from_family(layout: Layout, derivatives: AnyArray) -> AnyArray:
    """The transpose of `to_family`, along the first axis."""
    if layout.copies == 1:
        return derivatives
    by_class = derivatives.reshape(layout.copies, layout.n_slots, *derivatives.shape[1:])
    return np.concatenate([-by_class.sum(axis=0), derivatives])


def symmetric_hessian(layout: Layout, hessian: Matrix) -> Matrix:
    return np.ascontiguousarray(from_family(layout, from_family(layout, hessian).T))


class StreamedLoss:
    """A Hessian costs as much as many gradients, so each is reused until convergence slows."""

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout) -> None:
        self.rows, self.n_folds, self.layout = rows, n_folds, layout
        self.kept: dict[int, Matrix] = {}
        self.last: dict[int, Point] = {}
        self.wasted = 0  # gradients, since the Hessians were renewed

    def around(self, coef: Vector) -> "QuadraticLoss":
        """One fit's curvature is close to the others', and then the folds' shares add up to them all."""
        grams = QuadraticLoss(self.rows, self.n_folds, self.layout, coef)
        self.kept, self.wasted = dict(enumerate(grams.grams)), 0
        return grams

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        return self.rows.reduce(partial(_piece_points, fits=fits, coefs=coefs), add_each)

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        self.wasted += len(fits) * (attempt > 0)
        coefs = [to_family(self.layout, point.coef) for point in points]
        cost = len(coefs[0]) / 5  # of a Hessian, in gradients
        if attempt > 3 + min(cost / 5, 8) or not self.n_folds:
            own = self.rows.reduce(partial(_training_quadratics, fits=fits, coefs=coefs), add_each)
            self.kept |= zip(fits, (each.hessian.rest for each in _symmetric(self.layout, own)), strict=True)
        else:
            # With few terms or many classes, a Hessian takes far longer than its arithmetic.
            is_small = len(points[0].coef) <= ALWAYS_CORRECTED_TERMS
            patience = 5 if is_small or self.layout.copies > 1 else 1
            if len(self.kept) <= self.n_folds or self.wasted > patience * cost:
                self.around(points[-1].coef)
            for fit, point in zip(fits, points, strict=True):
                if attempt > 1 or is_small:
                    _bfgs_update(self.kept[fit], self.last.get(fit, point), point)
        self.last |= zip(fits, points, strict=True)
        return [Hessian(self.kept[fit]) for fit in fits]


class QuadraticLoss:
    """After one pass, each fold's loss as a quadratic about `origin`. For least squares that is exact everywhere."""

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout, origin: Vector) -> None:
        share = partial(_piece_quadratics, n_folds=n_folds, coef=to_family(layout, origin))
        folds = _symmetric(layout, rows.reduce(share, add_each))
        self.origin, self.total = origin, sum(folds[1:], folds[0])
        self.fold_weights = np.array([each.hessian[0, 0] for each in folds[:n_folds]])
        self.values, self.gradients, self.grams = (
            _leaving_each_out(list(map(attrgetter(name), folds)), n_folds)
            for name in ("value", "gradient", "hessian.rest")
        )

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        steps = np.array(coefs) - self.origin
        everywhere = self.total.value + np.vecdot(steps, self.total.gradient + steps @ self.total.hessian / 2)
        points = []
        for fit, coef, step, total in zip(fits, coefs, steps, everywhere.tolist(), strict=True):
            gradient = self.gradients[fit] + product(Hessian(self.grams[fit]), step)
            loss = float(self.values[fit] + step @ (self.gradients[fit] + gradient) / 2)
            points.append(Point(coef, loss, total - loss, gradient))
        return points

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        return [Hessian(self.grams[fit]) for fit in fits]


def _bfgs_update(hessian: Matrix, before: Point, after: Point) -> None:
    """BFGS, in place. It corrects a shared Hessian where this fit differs, as at a level that its fold holds."""
    step, change = after.coef - before.coef, after.gradient - before.gradient
    expected = hessian @ step
    found, assumed = step @ change, step @ expected
    if 0 < 1e-3 * assumed < found < 1e3 * assumed:
        dgemm(1, np.array([change / found, -expected / assumed]).T, [change, expected], 1, hessian.T, overwrite_c=True)


def _symmetric(layout: Layout, quadratics: list[Quadratic]) -> list[Quadratic]:
    return [
        replace(
            each,
            gradient=from_family(layout, each.gradient),
            hessian=Gram(symmetric_hessian(layout, each.hessian.rest)),
        )
        for each in quadratics
    ]


def _piece_quadratics(piece: Folded, n_folds: int, coef: Vector) -> list[Quadratic]:
    blocks = (piece.kept or piece.by_fold(n_folds)) if n_folds else [piece.block]
    return [block_quadratic(block, coef=coef, hessian=True) for block in blocks]


def _training_quadratics(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Quadratic]:
    training = (piece.folds != fit for fit in fits)
    blocks = (piece.block if rows.all() else piece.block.take(rows) for rows in training)
    return [block_quadratic(block, coef=coef, hessian=True) for block, coef in zip(blocks, coefs, strict=True)]


def _piece_points(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
    block, layout, design = piece.block, piece.block.layout, piece.block.design
    if block.compiled and design.n_dense < 20 * len(design.coded):
        # For so many products at once, categories are quicker written out, a few rows at a time.
        runs = (slice(k, k + ROWS_AT_ONCE) for k in range(0, max(len(block), 1), ROWS_AT_ONCE))
        chunks = (Folded(replace(block.take(run), compiled=False), piece.folds[run]) for run in runs)
        return reduce(add_each, (_piece_points(chunk, fits, coefs) for chunk in chunks))
    moves = block.matvec(np.concatenate([by_score(layout, coef) for coef in coefs]).T)
    by_fit = np.ascontiguousarray(moves.T).reshape(len(coefs), layout.n_scores, len(block))
    sums = list(map(partial(row_sums, piece), fits, by_fit))
    found = gradients(layout, lambda by_row: block.rmatvec(by_row.T).T, sums)
    return [Point(c, s.loss, s.held_out, g) for c, s, g in zip(coefs, sums, found, strict=True)]


def _leaving_each_out(shares: list[AnyArray], n_folds: int) -> list[AnyArray]:
    total = sum(shares[1:], shares[0])
    return [*(total - share for share in shares[:n_folds]), total]
