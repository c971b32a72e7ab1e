"""The loss of a wide or sparse table. It is held by its columns, and no Hessian is ever multiplied out."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Vector
from sureline.design.layout import Layout
from sureline.solvers.penalised.columns import Columns
from sureline.solvers.penalised.descent import Hessian, product
from sureline.solvers.penalised.losses import Folded, Point, RowSums, by_score, gradients, row_sums
from sureline.table.threads import map_in_order

THREADS_FROM_ROWS = 2000


class ByColumns:
    def __init__(self, piece: Folded, layout: Layout, columns: Columns, threads: int) -> None:
        self.piece, self.layout, self.columns, self.threads = piece, layout, columns, threads
        self.form = columns.unweighted if layout.n_scores == 1 else columns.compressed().unweighted

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        def sums_of(k: int) -> RowSums:
            moves = np.array([product(self.columns.unweighted, each) for each in by_score(self.layout, coefs[k])])
            return row_sums(self.piece, fits[k], moves)

        threads = self.threads if len(self.piece.folds) > THREADS_FROM_ROWS else 1
        sums = list(map_in_order(sums_of, range(len(fits)), threads))
        found = gradients(self.layout, partial(self.columns.rmatvec, threads=self.threads), sums)
        return [Point(c, s.loss, s.held_out, g, s.by_row) for c, s, g in zip(coefs, sums, found, strict=True)]

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        return [self._hessian(fit, np.asarray(point.by_row)) for fit, point in zip(fits, points, strict=True)]

    def _hessian(self, fit: int, by_row: AnyArray) -> Hessian:
        block, n_scores = self.piece.block, self.layout.n_scores
        if not block.family.several_scores:
            return self.form._replace(weights=by_row[None, None])
        training = block.weight * (self.piece.folds != fit)
        if not self.layout.parallel:
            shares = np.ascontiguousarray(block.family.probabilities(by_row.T).T)
            return self.form._replace(weights=(shares * training)[None], shares=shares)
        weights = np.zeros((n_scores, n_scores, len(block)))
        for a, b, values in block.several.curvatures(by_row.T, block.y):
            weights[a, b] = weights[b, a] = values * training
        # From the scores to what they share, and how far each lies below the first.
        lift = Layout(1, n_scores, parallel=True).flat
        return self.form._replace(weights=np.ascontiguousarray(lift(lift(weights[None]).swapaxes(0, 1)[None])))
