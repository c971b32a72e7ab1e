"""The loss of a table with few terms. It is read piece by piece, wherever it is, and its Hessians are matrices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial, reduce

import numpy as np
from scipy.linalg.blas import dgemm

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.layout import Layout
from sureline.design.parts import mirrored
from sureline.design.quadratic import Quadratic, block_quadratic
from sureline.solvers.penalised.coefficients import from_family, own_hessian, to_family
from sureline.solvers.penalised.descent import Hessian, product
from sureline.solvers.penalised.losses import Folded, Point, by_score, gradients, row_sums
from sureline.table.rows import Rows, add_each

ROWS_AT_ONCE = 8192
ALWAYS_CORRECTED_TERMS = 300  # with more, only a fit that is slow repays it


class ByPasses:
    """A Hessian costs as much as many gradients, so each is kept for as long as it serves."""

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout) -> None:
        self.rows, self.n_folds, self.layout = rows, n_folds, layout
        self.kept: dict[int, Matrix] = {}
        self.last: dict[int, Point] = {}
        self.wasted = 0  # gradients, since the Hessians were renewed

    def around(self, coef: Vector) -> "ByGrams":
        """One fit's curvature is close to the others', and then the folds' shares add up to them all."""
        grams = ByGrams(self.rows, self.n_folds, self.layout, coef)
        self.kept, self.wasted = dict(enumerate(grams.grams)), 0
        return grams

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        return self.rows.reduce(partial(_piece_points, fits=fits, coefs=coefs), add_each)

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        self.wasted += len(fits) * (attempt > 0)
        coefs = [to_family(self.layout, point.coef) for point in points]
        cost = len(coefs[0]) / 5  # of a Hessian, in gradients
        if attempt > 3 + min(cost / 5, 8) or not self.n_folds:
            own = self.rows.reduce(partial(_own_quadratics, fits=fits, coefs=coefs), add_each)
            self.kept |= zip(fits, (each.hessian for each in _own(self.layout, own)), strict=True)
        else:
            # With few terms or many classes, a Hessian takes far longer than its arithmetic.
            is_small = len(points[0].coef) <= ALWAYS_CORRECTED_TERMS
            patience = 5 if is_small or self.layout.copies > 1 else 1
            if len(self.kept) <= self.n_folds or self.wasted > patience * cost:
                self.around(points[-1].coef)
            for fit, point in zip(fits, points, strict=True):
                if attempt > 1 or is_small:
                    _correct(self.kept[fit], self.last.get(fit, point), point)
        self.last |= zip(fits, points, strict=True)
        return [Hessian(self.kept[fit]) for fit in fits]


class ByGrams:
    """After one pass, each fold's loss as a quadratic about `origin`. For least squares that is exact everywhere."""

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout, origin: Vector) -> None:
        share = partial(_piece_quadratics, n_folds=n_folds, coef=to_family(layout, origin))
        folds = _own(layout, rows.reduce(share, add_each))
        self.origin, self.total = origin, sum(folds[1:], folds[0])
        self.fold_weights = np.array([each.hessian[0, 0] for each in folds[:n_folds]])
        self.values, self.gradients, self.grams = (
            _leaving_each_out([getattr(each, name) for each in folds], n_folds)
            for name in ("value", "gradient", "hessian")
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


def _correct(hessian: Matrix, before: Point, after: Point) -> None:
    """BFGS, in place. It teaches a borrowed Hessian where this fit differs, as at a level that its fold holds."""
    step, change = after.coef - before.coef, after.gradient - before.gradient
    expected = hessian @ step
    found, assumed = step @ change, step @ expected
    if 0 < 1e-3 * assumed < found < 1e3 * assumed:
        dgemm(1, np.array([change / found, -expected / assumed]).T, [change, expected], 1, hessian.T, overwrite_c=True)


def _own(layout: Layout, quadratics: list[Quadratic]) -> list[Quadratic]:
    return [
        replace(each, gradient=from_family(layout, each.gradient), hessian=own_hessian(layout, mirrored(each.hessian)))
        for each in quadratics
    ]


def _piece_quadratics(piece: Folded, n_folds: int, coef: Vector) -> list[Quadratic]:
    blocks = (piece.kept or piece.by_fold(n_folds)) if n_folds else [piece.block]
    return [block_quadratic(block, coef=coef, hessian=True) for block in blocks]


def _own_quadratics(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Quadratic]:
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
