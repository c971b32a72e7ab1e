"""Newton's method with a line search, for any objective that can describe itself locally."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import Matrix, Vector
from sureline.design.quadratic import Quadratic
from sureline.solvers.factor import Factor
from sureline.solvers.solution import NotConvergedError, Solution

MAX_STEPS, MAX_TRIALS = 1000, 100
MAX_IDLE_STEPS = 5  # in a row, that are cut short and gain only rounding


@dataclass(frozen=True)
class Slope:
    gradient: Vector
    factor: Factor
    # The Hessian where R'R only approximates it, in the coordinates that make R'R the identity.
    bend: Matrix | None = None


@dataclass(frozen=True)
class Local:
    value: float
    sums: Quadratic  # of the loss alone
    slope: Callable[[], Slope]  # can cost passes, so it is not asked for at a point that is turned down


Objective = Callable[[Vector], Local]


@dataclass(frozen=True)
class Iterate:
    coef: Vector
    local: Local
    slope: Slope
    step: Vector
    decrement: float  # twice the fall that the step promises; it does not depend on units

    @property
    def movement(self) -> float:
        """The step's root mean square change of the scores, weighted by their curvature."""
        return float(np.sqrt(self.decrement / self.local.sums.hessian[0, 0]))

    def solution(self) -> Solution:
        """The last step is small enough to take unseen."""
        sums = self.local.sums
        loss = sums.value + self.step @ (sums.gradient + sums.hessian @ self.step / 2)
        return Solution(self.coef + self.step, self.slope.factor, float(loss), sums.low, sums.high)


def newton_iterates(objective: Objective, coef: Vector, fixed: Vector | None = None) -> Iterator[Iterate]:
    """Yield until the caller has seen enough. `fixed @ coef` keeps its starting value."""
    local, idle = objective(coef), 0
    for _ in range(MAX_STEPS):
        slope = local.slope()
        step, decrement = _newton_step(slope, fixed)
        if not math.isfinite(decrement + step.sum()) or idle == MAX_IDLE_STEPS:
            break
        yield Iterate(coef, local, slope, step, decrement)
        rounding = 1e-12 * abs(local.value)
        share, trial = _shorten(objective, coef, step, local.value + rounding, decrement)
        idle = idle + 1 if share < 1e-3 and trial.value > local.value - rounding else 0
        coef, local = coef + share * step, trial
    raise NotConvergedError


def _shorten(objective: Objective, coef: Vector, step: Vector, ceiling: float, decrement: float) -> tuple[float, Local]:
    """The share of the step to take, and what it leads to.

    A far-off row that is fitted beyond doubt has no curvature, so the step can run into it as into a wall. Halving
    would stop short, where the next step is as blind. Secants stop at the wall, where the row is felt.
    """
    share, last = 1.0, (np.inf, np.inf)
    for _ in range(MAX_TRIALS):
        trial = objective(coef + share * step)
        if trial.value <= ceiling - 1e-4 * share * decrement:
            return share, trial
        excess = trial.value - (ceiling - share * decrement / 2)
        secant = share - excess * (last[0] - share) / (last[1] - excess) if excess < last[1] < np.inf else 0.0
        last, share = (share, excess), secant if 0 < secant < share else share / 2
    raise NotConvergedError


def minimise(objective: Objective, start: Vector, tolerance: float, fixed: Vector | None = None) -> Iterate:
    """Stop at a decrement below `tolerance`, or where rounding keeps a small one from falling further."""
    previous = np.inf
    for iterate in newton_iterates(objective, start, fixed):
        if iterate.decrement <= tolerance or previous <= iterate.decrement < 1e-6:
            return iterate
        previous = iterate.decrement
    raise NotConvergedError


def _newton_step(slope: Slope, fixed: Vector | None) -> tuple[Vector, float]:
    factor, bend = slope.factor, slope.bend
    gradient = slope.gradient[factor.free] @ factor.inverse
    if fixed is not None:
        normal = fixed[factor.free] @ factor.inverse
        normal /= np.linalg.norm(normal)
        gradient -= normal * (normal @ gradient)
        if bend is not None:
            across = np.eye(len(normal)) - np.outer(normal, normal)
            bend = across @ bend @ across + np.outer(normal, normal)
    step = gradient if bend is None else _solve_downhill(bend, gradient)
    return factor.on_all_slots(-factor.inverse @ step), float(gradient @ step)


def _solve_downhill(hessian: Matrix, gradient: Vector) -> Vector:
    """Newton's step where the objective is convex, and elsewhere the plain scoring step."""
    _, step, not_convex = lapack.dposv(hessian, gradient)
    return gradient if not_convex else np.asarray(step)
