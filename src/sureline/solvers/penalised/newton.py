"""Proximal Newton's method for several fits in step, from the penalty that keeps no term down to a light one."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from sureline.arrays import Mask, Vector
from sureline.solvers.penalised.descent import Penalty, descend, sizes, violation
from sureline.solvers.penalised.losses import Loss, Point
from sureline.solvers.solution import NotConvergedError
from sureline.table.threads import map_in_order

MAX_STEPS, MAX_CUTS = 200, 16
MOST_ROUNDING = 1e5
# How closely the optimality conditions must hold, as a share of the penalty's slope on one term. Neighbours on a
# path differ by 0.05 to 0.09 of it.
ON_THE_PATH, NEAR_THE_BEST, AT_THE_END = 1e-2, 1e-5, 1e-10


@dataclass
class Fits:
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
        fits, constants = range(len(self.shares)), Penalty(0.0, 0.0, self.spreads, self.free & (self.spreads == 0))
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

    def _penalty(self, alpha: float) -> Penalty:
        return Penalty(alpha * self.l1, alpha * self.l2, self.spreads, self.free)

    def _converge(self, penalties: dict[int, Penalty], share: float, ahead: float = 0.0) -> None:
        """Returns only once every coefficient of every fit, in the working set or not, meets its condition."""
        fits = list(penalties)
        for attempt in range(MAX_STEPS):
            # Nearly collinear terms round more than that, which shows only when steps stop helping.
            floor = self.rounding * min(2.0 ** max(attempt - 12, 0), MOST_ROUNDING)
            tolerances = {
                fit: max(share * self._penalty_slope(penalties[fit], self.points[fit].coef), floor) for fit in fits
            }
            misses = {fit: violation(penalties[fit], self.points[fit].coef, self.points[fit].gradient) for fit in fits}
            fits = [fit for fit in fits if misses[fit] > tolerances[fit]]
            if not fits:
                return
            hessians = self.loss.hessians(fits, [self.points[fit] for fit in fits], attempt)
            steps = []
            for fit, hessian in zip(fits, hessians, strict=True):
                point, before = self.points[fit], (self.before if ahead else self.points)[fit]
                # Far from the minimum, the quadratic is not worth solving well. But among correlated terms, small
                # misses add up, so each attempt aims closer.
                tolerance = max(tolerances[fit] * 0.7 * 0.25**attempt, misses[fit] * 1e-3, floor / 2)
                places = (point.coef, point.gradient), (before.coef, before.gradient)
                steps.append((hessian, *places, ahead, penalties[fit], tolerance))
            self._step(fits, _each(steps, self.threads), penalties, is_guess=ahead > 0)
            ahead = 0.0
        raise NotConvergedError

    def _step(self, fits: list[int], coefs: list[Vector], penalties: dict[int, Penalty], is_guess: bool) -> None:
        """Go to `coefs`, or as far towards them as lowers the objective.

        A guess need not point downhill at all, and a borrowed Hessian can be far off. The next attempt does better.
        """
        for cuts in range(MAX_CUTS):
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

    def _penalty_slope(self, penalty: Penalty, coef: Vector) -> float:
        if not penalty.l2:
            return penalty.l1
        _, squares, count = sizes(self.spreads, coef)
        return penalty.l1 + penalty.l2 * math.sqrt(squares / max(count, 1))


def _each(steps: list[Any], threads: int) -> list[Vector]:
    """A thread takes a run of fits, since handing out each alone can cost more than solving it."""
    threads, size = min(threads, len(steps)), -(-len(steps) // threads)
    runs = [steps[k : k + size] for k in range(0, len(steps), size)]
    return [coef for run in map_in_order(lambda run: [descend(*step) for step in run], runs, threads) for coef in run]


def _is_better(trial: Point, last: Point, penalty: Penalty, rounding: float) -> bool:
    (first, second, _), (last_first, last_second, _) = (sizes(penalty.spreads, each.coef) for each in (trial, last))
    rise = trial.loss - last.loss + penalty.l1 * (first - last_first) + penalty.l2 * (second - last_second) / 2
    objective = abs(last.loss) + penalty.l1 * last_first + penalty.l2 * last_second
    rounding = 100 * rounding * (1 + last_second) + 1e-11 * objective
    return rise <= rounding and math.isfinite(trial.gradient[0])
