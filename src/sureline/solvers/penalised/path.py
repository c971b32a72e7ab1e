"""A path of penalties, and the choice among them by cross-validation.

All the folds go down it in step, by proximal Newton's method (Lee, Sun and Saunders 2014). Two subclasses of `FoldFits`
are quicker. The fit that is reported always comes from `finish`, which checks the Karush-Kuhn-Tucker conditions of
every coefficient.
"""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
from numpy.polynomial.polynomial import polyfit

from sureline.arrays import Indices, Mask, Matrix, Vector
from sureline.solvers.penalised.descent import ElasticNet, descend, kkt_violation, sizes
from sureline.solvers.penalised.losses import Folded, Loss, Point, QuadraticLoss, StreamedLoss
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import map_in_order

MAX_STEPS, MAX_BACKTRACKS = 200, 16
MOST_ROUNDING = 1e5
# How closely the optimality conditions must hold, as a share of the penalty's slope on one term. Neighbours on a
# path differ by 0.05 to 0.09 of it.
ON_THE_PATH, NEAR_THE_BEST, AT_THE_END = 1e-2, 1e-5, 1e-10
# How far scores may move while a quadratic stands in for the loss: a typical row's, and any row's through one term.
TYPICAL_MOVE, GREATEST_MOVE = 0.1, 2.0
LENGTH = 100
TALL_DEPTH, WIDE_DEPTH = 1e-4, 1e-2  # the last penalty over the first, as in glmnet
MOST_REMEMBERED = 2000


@dataclass
class FoldFits:
    """One fit for each fold, and last the fit of all the rows."""

    loss: Loss
    spreads: Vector
    free: Mask
    l1: float  # and the next, for each unit of alpha
    l2: float
    shares: Sequence[float]  # of the weight that each trains on. Its penalty is in proportion
    threads: int
    rounding: float  # of a standardised gradient
    points: list[Point] = field(default_factory=list)
    before: list[Point] = field(default_factory=list)  # at the penalty before the last
    alphas: list[float] = field(default_factory=list)

    def begin(self, start: Vector) -> float:
        """Fit only what bears no penalty. Returns the least l1 penalty for which that is the whole fit."""
        fits, constants = range(len(self.shares)), ElasticNet(0.0, 0.0, self.spreads, self.free & (self.spreads == 0))
        self.points = self.loss.at(fits[-1:], [start]) * len(fits)
        self._converge({fits[-1]: constants}, 0.0)  # which brings the folds close
        self.points = self.loss.at(fits, [self.points[-1].coef] * len(fits))
        self._converge(dict.fromkeys(fits, constants), 0.0)
        penalised = self.free & (self.spreads > 0)
        return float(np.abs(self.points[-1].gradient[penalised] / self.spreads[penalised]).max(initial=0))

    def advance(self, alpha: float) -> None:
        """Move every fit to a lighter penalty, starting from the line through the last two."""
        ahead = self._ahead(alpha)
        points = list(self.points)
        penalties = {fit: self._penalty(alpha * share) for fit, share in enumerate(self.shares)}
        self._converge(penalties, ON_THE_PATH, ahead)
        self.before, self.alphas = points, [*self.alphas, alpha]

    def refine(self, alpha: float, near: list[Point]) -> list[Point]:
        """Every fold's fit, so exactly that how it was reached cannot sway the choice of a penalty."""
        self.points = list(near)
        self._converge({fit: self._penalty(alpha * share) for fit, share in enumerate(self.shares[:-1])}, NEAR_THE_BEST)
        return self.points

    def finish(self, alpha: float, near: Vector) -> Point:
        """The fit of all the rows, to all the digits that matter."""
        last = len(self.shares) - 1
        (self.points[last],) = self.loss.at([last], [near])
        self._converge({last: self._penalty(alpha)}, AT_THE_END)
        return self.points[last]

    def _ahead(self, alpha: float) -> float:
        return (alpha - self.alphas[-1]) / (self.alphas[-1] - self.alphas[-2]) if len(self.alphas) > 1 else 0.0

    def _penalty(self, alpha: float) -> ElasticNet:
        return ElasticNet(alpha * self.l1, alpha * self.l2, self.spreads, self.free)

    def _converge(self, penalties: dict[int, ElasticNet], share: float, ahead: float = 0.0) -> None:
        """Returns only once every coefficient of every fit, in the working set or not, meets its condition."""
        fits = list(penalties)
        for attempt in range(MAX_STEPS):
            # Nearly collinear terms have larger rounding errors, so the floor rises once progress stalls.
            floor, steps = self.rounding * min(2.0 ** max(attempt - 12, 0), MOST_ROUNDING), {}
            for fit in fits:
                penalty, point, before = penalties[fit], self.points[fit], (self.before if ahead else self.points)[fit]
                allowed = max(share * _penalty_slope(penalty, point.coef), floor)
                if (violation := kkt_violation(penalty, point.coef, point.gradient)) > allowed:
                    # Far from the minimum, the quadratic is not worth solving well. But among correlated terms, small
                    # errors add up, so each attempt tightens the tolerance.
                    tolerance = max(allowed * 0.7 * 0.25**attempt, violation * 1e-3, floor / 2)
                    steps[fit] = (point.coef, point.gradient), (before.coef, before.gradient), ahead, penalty, tolerance
            if not (fits := list(steps)):
                return
            hessians = self.loss.hessians(fits, [self.points[fit] for fit in fits], attempt)
            coefs = _each([(hessian, *steps[fit]) for fit, hessian in zip(fits, hessians, strict=True)], self.threads)
            self._line_search(fits, coefs, penalties, is_guess=ahead > 0)
            ahead = 0.0
        raise NotConvergedError

    def _line_search(
        self, fits: list[int], coefs: list[Vector], penalties: dict[int, ElasticNet], is_guess: bool
    ) -> None:
        """Backtrack from `coefs` until the objective falls.

        An extrapolated step need not point downhill, and a shared Hessian can be far off. The next attempt does better.
        """
        for cuts in range(MAX_BACKTRACKS):
            refused = {}
            for fit, trial in zip(fits, self.loss.at(fits, coefs), strict=True):
                last = self.points[fit]
                if _is_better(trial, last, penalties[fit], self.rounding):
                    self.points[fit] = trial
                else:
                    refused[fit] = last.coef + (trial.coef - last.coef) / (2 + cuts**2)
            if is_guess or not refused:
                return
            fits, coefs = list(refused), list(refused.values())


def _penalty_slope(penalty: ElasticNet, coef: Vector) -> float:
    _, squares, count = sizes(penalty.spreads, coef) if penalty.l2 else (0, 0, 0)
    return penalty.l1 + penalty.l2 * math.sqrt(squares / max(count, 1))


def _each(steps: list[Any], threads: int) -> list[Vector]:
    """A thread takes a run of fits, since handing out each alone can cost more than solving it."""
    threads, size = min(threads, len(steps)), -(-len(steps) // threads)
    runs = [steps[k : k + size] for k in range(0, len(steps), size)]
    return [coef for run in map_in_order(lambda run: [descend(*step) for step in run], runs, threads) for coef in run]


def _is_better(trial: Point, last: Point, penalty: ElasticNet, rounding: float) -> bool:
    first, second, _ = sizes(penalty.spreads, trial.coef)
    last_first, last_second, _ = sizes(penalty.spreads, last.coef)
    rise = trial.loss - last.loss + penalty.l1 * (first - last_first) + penalty.l2 * (second - last_second) / 2
    objective = abs(last.loss) + penalty.l1 * last_first + penalty.l2 * last_second
    rounding = 100 * rounding * (1 + last_second) + 1e-11 * objective
    return rise <= rounding and math.isfinite(trial.gradient[0])


@dataclass(kw_only=True)
class QuadraticFits(FoldFits):
    """With many rows every fold's fit is near the whole one, so the quadratics from one pass there serve them all.

    They are reused for the next few penalties. Once a fit leaves their trust region, exact passes take over.
    """

    reach: Vector  # the greatest size of each term in any row
    quadratic: QuadraticLoss | None = None
    is_exact: bool = False

    def advance(self, alpha: float) -> None:
        if self.is_exact or not self._advance_by_quadratic(alpha):
            self.points, self.before, self.is_exact = self._exact(self.points), self._exact(self.before), True
            super().advance(alpha)

    def refine(self, alpha: float, near: list[Point]) -> list[Point]:
        return super().refine(alpha, self._exact(near))

    def _advance_by_quadratic(self, alpha: float) -> bool:
        whole = self.points[-1].coef
        guess = whole + self._ahead(alpha) * (whole - (self.before or self.points)[-1].coef)
        quadratic = self.quadratic
        if quadratic is not None:
            allowed = min(self._trust_ratio(quadratic, [*self._from(whole), 3 * (guess - whole)]), 0.3)
        if quadratic is None or self._trust_ratio(quadratic, [guess - quadratic.origin]) > allowed:
            quadratic = self.quadratic = cast(StreamedLoss, self.loss).around(guess)
        if not np.isfinite(quadratic.values[-1]):
            return False
        points = quadratic.at(range(len(self.shares)), self._from(0.0))
        rough = replace(self, loss=quadratic, points=points, alphas=[])
        try:
            FoldFits.advance(rough, alpha)
        except NotConvergedError:  # where rows are fitted perfectly, a quadratic may have no minimum
            return False
        if not self._trust_ratio(quadratic, rough._from(quadratic.origin)) <= 1:
            return False
        self.before, self.alphas = self.points, [*self.alphas, alpha]
        self.points = [point._replace(gradient=np.empty(0)) for point in rough.points]
        return True

    def _exact(self, points: list[Point]) -> list[Point]:
        """Those from a quadratic have no gradient."""
        if all(len(each.gradient) for each in points):
            return points
        return self.loss.at(range(len(points)), [each.coef for each in points])

    def _from(self, origin: Vector | float) -> list[Vector]:
        return [point.coef - origin for point in self.points]

    def _trust_ratio(self, quadratic: QuadraticLoss, steps: list[Vector]) -> float:
        """The longest step, as a share of the trust radius."""
        hessian = quadratic.grams[-1]
        typical = np.sqrt(np.abs(np.vecdot(steps, steps @ hessian)).max() / hessian[0, 0])
        return float(max(typical / TYPICAL_MOVE, (np.abs(steps) * self.reach).max() / GREATEST_MOVE))


@dataclass(kw_only=True)
class RidgeFits(FoldFits):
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
        folds = [point._replace(held_out=float(loss)) for point, loss in zip(folds, losses, strict=True)]
        return [*folds, whole._replace(coef=self._inverse(alpha) * self._sums[1])]

    def _inverse(self, alpha: float) -> Vector:
        return self.free / (self._sums[0] + alpha * self.l2 * self.spreads)

    def _losses(self, alpha: float) -> Vector:
        _, products, folds = self._sums

        def loss(fit: int) -> float:
            (rows, y), inverse = folds[fit], self._inverse(alpha * self.shares[fit])
            scaled = rows * np.sqrt(inverse)
            residuals = np.linalg.solve(np.eye(len(y)) - scaled @ scaled.T, y - rows @ (inverse * products))
            return float(residuals @ residuals) / 2

        if alpha not in self.known:
            self.known[alpha] = np.fromiter(map_in_order(loss, range(len(folds)), self.threads), float)
        return self.known[alpha]


class PathSearch:
    """It records each step, with only the largest standardised coefficients of the fit of all the rows."""

    def __init__(self, fits: FoldFits, start: Vector, standardise: Callable[[Vector], Vector]) -> None:
        self.fits, self.standardise, self.chosen = fits, standardise, 0
        self.max_gradient, self.without_terms = fits.begin(start), list(fits.points)
        self.alphas: list[float] = []
        self.held_out: list[list[float]] = []  # each fold's loss
        self.n_kept: list[int] = []
        self.largest: list[tuple[Indices, Vector]] = []

    def follow(self, alpha: float, steps: int) -> Point:
        """One penalty. Coming down to it in steps keeps the working set small."""
        if self.fits.l1 and (first := self.max_gradient / self.fits.l1) > alpha:
            for heavier in np.geomspace(first, max(alpha, 1e-6 * first), steps + 1)[:-1].tolist():
                self.fits.advance(heavier)
                self._add(heavier)
        point = self.fits.finish(alpha, self.fits.points[-1].coef)
        self.chosen = len(self.alphas)
        self._add(alpha)
        return point

    def tune(self, curvature: float, wide: bool) -> Point:
        """`curvature` is the loss's along the constant, with no term kept."""
        first, last = self._ends(curvature, WIDE_DEPTH if wide else TALL_DEPTH)
        best, least, gain = self.fits.points, math.inf, 0.0
        for step in range(2 * LENGTH):
            # With little noise the best penalty lies beyond the usual end, so the path goes on while the error falls.
            if step >= LENGTH and not gain > 1e-3 * abs(least):
                break
            self.fits.advance(first * (last / first) ** (step / (LENGTH - 1)))
            self._add(self.fits.alphas[-1])
            gain = least - sum(self.held_out[-1])
            if gain > 0:
                best, least = list(self.fits.points), sum(self.held_out[-1])
        self.chosen = self._choose(best)
        # The first penalty leaves the whole fit no term, though some folds may have one. So the null model competes.
        nothing = [point.held_out for point in self.without_terms[:-1]]
        if self.n_kept[0] == 0 and (self.chosen == 0 or sum(nothing) <= sum(self.held_out[self.chosen])):
            self.chosen, self.held_out[0], best = 0, nothing, self.without_terms
        point = self.fits.finish(self.alphas[self.chosen], best[-1].coef)
        self.n_kept[self.chosen], self.largest[self.chosen] = self._largest(point)
        return point

    def _choose(self, near: list[Point]) -> int:
        """The errors on the path are approximate. Every one that might be the least is made exact."""
        errors, uncertainty = np.sum(self.held_out, axis=1), 0.0
        is_approximate = np.ones(len(errors), dtype=bool)
        while True:
            # Rounding must not choose, since it depends on the order of the rows. The heavier penalty wins a tie.
            chosen = int(np.argmax(errors <= errors.min() + 1e-9 * abs(errors.min())))
            distance = np.abs(np.arange(len(errors)) - chosen)
            candidates = np.flatnonzero(is_approximate & ((distance <= 1) | (errors < errors[chosen] + uncertainty)))
            if len(candidates) == 0:
                return chosen
            step = int(candidates[distance[candidates].argmin()])
            near = self.fits.refine(self.alphas[step], near)
            self.held_out[step] = [point.held_out for point in near[:-1]]
            exact = sum(self.held_out[step])
            if math.isfinite(exact + errors[step]):
                uncertainty = max(uncertainty, 2 * abs(exact - errors[step]))
            errors[step], is_approximate[step] = exact, False

    def _ends(self, curvature: float, depth: float) -> tuple[float, float]:
        """From where the penalty leaves nothing, to where both its parts are light."""
        ends = []
        if self.fits.l1:
            first = max(self.max_gradient, self.fits.rounding) / self.fits.l1
            ends.append((first, depth * first))
        if self.fits.l2:
            # No direction has more curvature than all the standardised terms together.
            ends.append((100 * curvature * int(self.fits.free.sum()) / self.fits.l2, depth * curvature / self.fits.l2))
        first, last = np.min(ends, axis=0).tolist()
        return first, last

    def _add(self, alpha: float) -> None:
        count, largest = self._largest(self.fits.points[-1])
        self.alphas.append(alpha)
        self.held_out.append([point.held_out for point in self.fits.points[:-1]])
        self.n_kept.append(count)
        self.largest.append(largest)

    def _largest(self, point: Point) -> tuple[int, tuple[Indices, Vector]]:
        values = self.standardise(point.coef)
        kept = largest = np.flatnonzero(values != 0)
        if len(kept) > MOST_REMEMBERED:
            largest = kept[np.argpartition(-np.abs(values[kept]), MOST_REMEMBERED)[:MOST_REMEMBERED]]
        return len(kept), (largest, values[largest])

    def traces(self, places: Indices) -> Matrix:
        """Places x penalties."""
        return np.array([(kept == places[:, None]) @ values for kept, values in self.largest]).T
