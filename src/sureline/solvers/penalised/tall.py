"""The loss of a table with few terms. It is read piece by piece, wherever it is, and its Hessians are matrices."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.layout import Layout
from sureline.design.parts import mirrored
from sureline.design.quadratic import Quadratic, block_quadratic
from sureline.solvers.penalised.coefficients import own_hessian, to_family
from sureline.solvers.penalised.descent import Hessian, product
from sureline.solvers.penalised.losses import NEVER_HELD, Folded, Point, by_score, gradients, row_sums
from sureline.table.rows import Rows, add_each


class ByPasses:
    """A Hessian costs as much as many gradients, so each is kept for as long as it serves."""

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout) -> None:
        self.rows, self.n_folds, self.layout = rows, n_folds, layout
        self.kept: dict[int, Matrix] = {}
        self.wasted = 0  # gradients, since the Hessians were renewed

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        return self.rows.reduce(partial(_piece_points, fits=fits, coefs=coefs), add_each)

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        self.wasted += len(fits) * (attempt > 0)
        coefs = [to_family(self.layout, point.coef) for point in points]
        cost = len(coefs[0]) / 5  # of a Hessian, in gradients
        if attempt > 3 + min(cost / 5, 8) or not self.n_folds:
            own = self.rows.reduce(partial(_own_quadratics, fits=fits, coefs=coefs), add_each)
            self.kept |= zip(fits, map(self._hessian, own), strict=True)
        elif len(self.kept) <= self.n_folds or self.wasted > cost:
            # One fit's curvature is close to the others', and then the folds' shares add up to them all.
            shares = _fold_quadratics(self.rows, [*range(self.n_folds), NEVER_HELD], coefs[-1])
            self.kept = dict(enumerate(_leaving_each_out(list(map(self._hessian, shares)), self.n_folds)))
            self.wasted = 0
        return [Hessian(self.kept[fit]) for fit in fits]

    def _hessian(self, quadratic: Quadratic) -> Matrix:
        return own_hessian(self.layout, mirrored(quadratic.hessian))


class ByGrams:
    """Least squares: after one pass, each fold's loss is known everywhere."""

    def __init__(self, rows: Rows[Folded], n_folds: int, origin: Vector) -> None:
        folds = _fold_quadratics(rows, range(n_folds) or [NEVER_HELD], origin)
        folds = [replace(each, hessian=mirrored(each.hessian)) for each in folds]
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


def _fold_quadratics(rows: Rows[Folded], folds: Sequence[int], coef: Vector) -> list[Quadratic]:
    return rows.reduce(partial(_piece_quadratics, folds=folds, coef=coef), add_each)


def _piece_quadratics(piece: Folded, folds: Sequence[int], coef: Vector) -> list[Quadratic]:
    blocks = map(piece.fold, folds) if len(folds) > 1 else [piece.block]
    return [block_quadratic(block, coef=coef, hessian=True) for block in blocks]


def _own_quadratics(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Quadratic]:
    training = (piece.folds != fit for fit in fits)
    blocks = (piece.block if rows.all() else piece.block.take(rows) for rows in training)
    return [block_quadratic(block, coef=coef, hessian=True) for block, coef in zip(blocks, coefs, strict=True)]


def _piece_points(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
    block, layout = piece.block, piece.block.layout
    moves = block.matvec(np.concatenate([by_score(layout, coef) for coef in coefs]).T)
    by_fit = np.ascontiguousarray(moves.T).reshape(len(coefs), layout.n_scores, len(block))
    sums = list(map(partial(row_sums, piece), fits, by_fit))
    found = gradients(layout, lambda by_row: block.rmatvec(by_row.T).T, sums)
    return [Point(c, s.loss, s.held_out, g) for c, s, g in zip(coefs, sums, found, strict=True)]


def _leaving_each_out(shares: list[AnyArray], n_folds: int) -> list[AnyArray]:
    total = sum(shares[1:], shares[0])
    return [*(total - share for share in shares[:n_folds]), total]
