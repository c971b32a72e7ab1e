"""Likelihood-ratio tests and profile intervals, which hold where Wald's fail: on steep or sparse fits."""

import math
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.inference.all_ends import all_ends
from sureline.inference.uncertainty import LEVEL, Coefficient
from sureline.linalg.factor import Factor
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Iterate, Objective, minimise
from sureline.solvers.solution import HigherMaximumError, NotConvergedError, Solution

TOLERANCE = 1e-7
MAX_TRIES = 100
GOAL = -float(special.ndtri((1 - LEVEL) / 2))


def profile_terms(
    terms: list[Coefficient], contrasts: Matrix, objective: Objective, fit: Solution, one_score: bool
) -> list[Coefficient]:
    """Each term's coefficient is its row of `contrasts` times the coefficients by slot."""
    # In standard errors, so that the search is the same in any units.
    contrasts = contrasts / np.array([term.std_err for term in terms])[:, None]
    ends = np.full((3, len(terms)), np.nan)
    if isinstance(objective, Likelihood) and one_score:
        ends = all_ends(objective.rows, fit, contrasts, GOAL)
    if np.isnan(ends).any():
        best = objective(fit.coef).value
        for end, k in np.argwhere(np.isnan(ends)).tolist():
            profile = _Profile(objective, contrasts[k], fit, best)
            ends[end, k] = profile.statistic() if end == 2 else profile.bound(2 * end - 1)
    ends[2] = special.chdtrc(1, np.maximum(ends[2], 0))
    return [
        replace(term, lower=term.coef + term.std_err * below, upper=term.coef + term.std_err * above, p_value=p_value)
        for term, (below, above, p_value) in zip(terms, ends.T.tolist(), strict=True)
    ]


@dataclass(frozen=True)
class _Profile:
    """A search for one end at a time, with the safeguards that steep fits and Firth's penalty need."""

    objective: Objective
    contrast: Vector
    fit: Solution
    best: float

    def statistic(self) -> float:
        coef = self.fit.coef
        guess = coef - self._path(self.fit.factor) * (self.contrast @ coef)
        start = min(guess, np.zeros(len(coef)), key=lambda start: self.objective(start).value)
        last = self._refit(start)
        return 2 * (last.local.value - self.best) - last.decrement

    def bound(self, side: int) -> float:
        """Newton's method on the root of the likelihood-ratio statistic, which is nearly straight."""
        coef, path = self.fit.coef, side * self._path(self.fit.factor)
        at, inside, outside, trial = 0.0, 0.0, math.inf, GOAL
        for _ in range(MAX_TRIES):
            start = coef + path * (trial - at)
            if not self.objective(start).value < self.best + 20:  # too bold a stride to refit from
                trial = (at + trial) / 2
                continue
            last = self._refit(start)
            at, coef, path = trial, last.coef + last.step, side * self._path(last.second_order.factor)
            root = math.sqrt(max(2 * (last.local.value - self.best) - last.decrement, 0))
            rise = float(last.second_order.gradient @ path)
            trial = at + (GOAL - root) * root / rise if rise > 0 and root > 0 else math.inf
            inside, outside = (at, outside) if root < GOAL else (inside, at)
            if abs(root - GOAL) < 1e-4 and abs(trial - at) < 1e-2 * at:
                return side * trial
            if outside - inside < 1e-9:
                return side * at
            if not inside < trial < min(outside, 4 * at):
                trial = min((inside + outside) / 2, 4 * at)
        raise NotConvergedError

    def _refit(self, start: Vector) -> Iterate:
        last = minimise(self.objective, start, TOLERANCE, self.contrast)
        if last.local.value < self.best - 1e-6 - 1e-11 * abs(self.best):
            raise HigherMaximumError(last.coef)
        return last

    def _path(self, factor: Factor) -> Vector:
        """How all the coefficients follow as the profiled one moves by 1."""
        path = factor.solve(self.contrast)
        return np.asarray(path / (self.contrast @ path))
