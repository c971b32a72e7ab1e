"""Newton's method with step halving, for any objective that can describe itself locally."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import Matrix, Vector
from sureline.design.quadratic import Quadratic
from sureline.solvers.factor import Factor
from sureline.solvers.solution import NotConvergedError, Solution

MAX_STEPS, MAX_HALVINGS = 1000, 100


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
    local = objective(coef)
    for _ in range(MAX_STEPS):
        slope = local.slope()
        step, decrement = _newton_step(slope, fixed)
        if not np.isfinite(decrement + step.sum()):
            break
        yield Iterate(coef, local, slope, step, decrement)
        rounding = 1e-12 * abs(local.value)
        for _ in range(MAX_HALVINGS):
            trial = objective(coef + step)
            if trial.value <= local.value - 1e-4 * decrement + rounding:
                break
            step, decrement = step / 2, decrement / 2
        else:
            break
        coef, local = coef + step, trial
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
