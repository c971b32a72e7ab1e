"""Quicker ways along the path. The fit that is reported is still found, and proved, by `Fits.finish`."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import cast

import numpy as np
from numpy.polynomial.polynomial import polyfit

from sureline.arrays import Matrix, Vector
from sureline.solvers.penalised.losses import Folded, Point
from sureline.solvers.penalised.newton import Fits
from sureline.solvers.penalised.tall import ByGrams, ByPasses
from sureline.solvers.solution import NotConvergedError
from sureline.table.threads import map_in_order

# How far scores may move while a quadratic stands in for the loss: a typical row's, and any row's through one term.
TYPICAL_MOVE, GREATEST_MOVE = 0.1, 2.0


@dataclass(kw_only=True)
class SketchedFits(Fits):
    """With many rows every fold's fit is near the whole one, so the quadratics from one pass there serve them all.

    They serve the next few penalties too. Once a fit strays too far for them, passes take over.
    """

    reach: Vector  # the greatest size of each term in any row
    sketch: ByGrams | None = None
    is_exact: bool = False

    def advance(self, alpha: float) -> None:
        if self.is_exact or not self._sketched(alpha):
            self.points, self.before, self.is_exact = self._exact(self.points), self._exact(self.before), True
            super().advance(alpha)

    def refine(self, alpha: float, near: list[Point]) -> list[Point]:
        return super().refine(alpha, self._exact(near))

    def _sketched(self, alpha: float) -> bool:
        whole = self.points[-1].coef
        guess = whole + self._ahead(alpha) * (whole - (self.before or self.points)[-1].coef)
        sketch = self.sketch
        if sketch is not None:
            leeway = min(self._strain(sketch, [*self._from(whole), 3 * (guess - whole)]), 0.3)
        if sketch is None or self._strain(sketch, [guess - sketch.origin]) > leeway:
            sketch = self.sketch = cast(ByPasses, self.loss).around(guess)
        if not np.isfinite(sketch.total.value):
            return False
        points = sketch.at(range(len(self.shares)), self._from(0.0))
        rough = replace(self, loss=sketch, points=points, alphas=[])
        try:
            Fits.advance(rough, alpha)
        except NotConvergedError:  # where rows are fitted beyond doubt, a quadratic may have no minimum
            return False
        if not self._strain(sketch, rough._from(sketch.origin)) <= 1:
            return False
        self.before, self.alphas = self.points, [*self.alphas, alpha]
        self.points = [replace(point, gradient=np.empty(0)) for point in rough.points]
        return True

    def _exact(self, points: list[Point]) -> list[Point]:
        """Those from a sketch have no gradient."""
        if all(len(each.gradient) for each in points):
            return points
        return self.loss.at(range(len(points)), [each.coef for each in points])

    def _from(self, origin: Vector | float) -> list[Vector]:
        return [point.coef - origin for point in self.points]

    def _strain(self, sketch: ByGrams, steps: list[Vector]) -> float:
        """Above 1, the sketch is not trusted so far."""
        hessian = sketch.total.hessian
        typical = np.sqrt(np.abs(np.vecdot(steps, steps @ hessian)).max() / hessian[0, 0])
        return float(max(typical / TYPICAL_MOVE, (np.abs(steps) * self.reach).max() / GREATEST_MOVE))


@dataclass(kw_only=True)
class RidgeFits(Fits):
    """Least squares on principal components, where the ridge has a closed form.

    With hat matrix H and residuals r, a fit without the rows f misses them by inverse(I - H[f, f]) r[f].
    """

    piece: Folded
    components: Matrix  # components x rows, starting with the constant
    known: dict[float, Vector] = field(default_factory=dict)  # the folds' losses, by penalty

    @cached_property
    def _sums(self) -> tuple[Vector, Vector, list[tuple[Matrix, Vector]]]:
        """Each component's squares and its product with the target; then each fold's weighted rows."""
        block = self.piece.block
        roots = np.sqrt(block.weight)
        rows, y = (self.components * roots).T, (block.y if block.offset is None else block.y - block.offset) * roots
        held = (self.piece.folds == k for k in range(len(self.shares) - 1))
        return np.vecdot(rows.T, rows.T), y @ rows, [(rows[each], y[each]) for each in held]

    def advance(self, alpha: float) -> None:
        """The losses are smooth in the penalty's logarithm, so they are interpolated from those at powers of two."""
        powers = np.floor(np.log2(alpha)) + np.arange(-2, 4)
        logs = np.log(np.array([self._losses(2**power) for power in powers]) + np.finfo(float).tiny)
        losses = np.exp(polyfit(powers - np.log2(alpha), logs, 5)[0])
        self.points, self.alphas = self._points(alpha, losses), [*self.alphas, alpha]

    def refine(self, alpha: float, near: list[Point]) -> list[Point]:
        return self._points(alpha, self._losses(alpha))

    def _points(self, alpha: float, losses: Iterable[float]) -> list[Point]:
        """Only the held-out losses of the folds, and the coefficients of the whole fit, mean anything."""
        *folds, whole = self.points
        folds = [replace(point, held_out=float(loss)) for point, loss in zip(folds, losses, strict=True)]
        return [*folds, replace(whole, coef=self._inverse(alpha) * self._sums[1])]

    def _inverse(self, alpha: float) -> Vector:
        return self.free / (self._sums[0] + alpha * self.l2 * self.spreads)

    def _losses(self, alpha: float) -> Vector:
        _, products, folds = self._sums

        def loss(fit: int) -> float:
            (rows, y), inverse = folds[fit], self._inverse(alpha * self.shares[fit])
            scaled = rows * np.sqrt(inverse)
            misses = np.linalg.solve(np.eye(len(y)) - scaled @ scaled.T, y - rows @ (inverse * products))
            return float(misses @ misses) / 2

        if alpha not in self.known:
            self.known[alpha] = np.fromiter(map_in_order(loss, range(len(folds)), self.threads), float)
        return self.known[alpha]
