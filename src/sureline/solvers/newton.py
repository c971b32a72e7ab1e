"""Newton's method with a line search, for any objective that can describe itself locally."""

import math
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.quadratic import Quadratic
from sureline.linalg.factor import Factor
from sureline.solvers.solution import NotConvergedError, Solution

MAX_STEPS, MAX_TRIALS, REMEMBERED_POINTS = 1000, 100, 25
SECANT_STALLS = 8  # BFGS often rises for a few steps, while it learns a flat direction
VAST = 100.0  # times the objective itself: a step that promises more has met next to no curvature
MAX_IDLE_STEPS = 5  # in a row, that are cut short and gain only rounding


@dataclass(frozen=True)
class SecondOrder:
    gradient: Vector
    factor: Factor
    # The Hessian where R'R only approximates it, in the coordinates that make R'R the identity.
    hessian: Matrix | None = None
    # In the same coordinates, steps and the changes of gradient that they made, from which BFGS learns the remainder.
    secants: Sequence[tuple[Vector, Vector]] = ()


@dataclass(frozen=True)
class Trail:
    """The last few points, each with its gradient, from which limited-memory BFGS learns the Hessian."""

    radius: float = np.inf  # in whitened coordinates; points further from the last are not used
    points: deque[tuple[Vector, Vector]] = field(default_factory=lambda: deque(maxlen=REMEMBERED_POINTS))

    def second_order(
        self, coef: Vector, gradient: Vector, factor: Factor, hessian: Matrix | None = None
    ) -> SecondOrder:
        """At one more point, where `factor` and any `hessian` approximate the Hessian."""
        self.points.append((coef, gradient))
        places, slopes = np.array(self.points).transpose(1, 2, 0)
        places, slopes = factor.coordinates(places).T, factor.whiten(slopes).T
        near = np.square(places - places[-1]).sum(axis=1) < self.radius**2
        steps, changes = np.diff(places[near], axis=0), np.diff(slopes[near], axis=0)
        least = 0.005 * np.vecdot(steps, steps)
        is_curved = (np.vecdot(steps, changes) > least) & (least > 1e-20)
        return SecondOrder(gradient, factor, hessian, list(zip(steps[is_curved], changes[is_curved], strict=True)))


@dataclass(frozen=True)
class Local:
    value: float
    sums: Quadratic  # of the loss alone
    second_order: Callable[[], SecondOrder]  # can cost passes, so it is not asked for at a point that is turned down
    noise: float = 0.0  # of the value, beyond that of a sum


Objective = Callable[[Vector], Local]


@dataclass(frozen=True)
class Iterate:
    coef: Vector
    local: Local
    second_order: SecondOrder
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
        return Solution(self.coef + self.step, self.second_order.factor, float(loss), sums.moments, (self.coef, sums))


def newton_iterates(
    objective: Objective,
    coef: Vector,
    fixed: AnyArray | None = None,
    *,
    first: Local | None = None,
    retune: Callable[[Vector, Local], Local] | None = None,
) -> Iterator[Iterate]:
    """Yield until the caller has seen enough. `fixed @ coef` keeps its starting value.

    `first` is the objective at `coef`, if that is known. After each step, `retune` may change the objective.
    """
    local, idle = first or objective(coef), 0
    for _ in range(MAX_STEPS):
        second_order = local.second_order()
        step, decrement = _newton_step(second_order, fixed)
        if not math.isfinite(decrement + step.sum()) or idle == MAX_IDLE_STEPS:
            break
        yield Iterate(coef, local, second_order, step, decrement)
        rounding = 1e-12 * abs(local.value) + local.noise
        share, trial = _line_search(objective, coef, step, local.value + rounding, decrement)
        idle = idle + 1 if share < 1e-3 and trial.value > local.value - rounding else 0
        coef = coef + share * step
        local = retune(coef, trial) if retune else trial
    raise NotConvergedError


def _line_search(
    objective: Objective, coef: Vector, step: Vector, ceiling: float, decrement: float
) -> tuple[float, Local]:
    """The share of the step to take, and what it leads to.

    A far-off row that is fitted almost exactly adds no curvature, so a step can overshoot to where its loss rises
    steeply. Halving would stop short of that, and the next step would overshoot again. A secant stops where the rise
    begins, so that the next Hessian includes the row.
    """
    share, last = 1.0, (np.inf, np.inf)
    for _ in range(MAX_TRIALS):
        trial = objective(coef + share * step)
        if trial.value <= ceiling - 1e-4 * share * decrement:
            return share, trial
        excess = trial.value - (ceiling - share * decrement / 2)
        secant = share - excess * (last[0] - share) / (last[1] - excess) if excess < last[1] < np.inf else 0.0
        crawls = secant > 0.99 * share and excess > share * decrement  # as it does down an exponential
        last, share = (share, excess), secant if 0 < secant < share and not crawls else share / 2
        share = min(share, VAST * (abs(ceiling) + 1) / decrement) if decrement > VAST else share
    raise NotConvergedError


def minimise(
    objective: Objective, start: Vector, tolerance: float, fixed: AnyArray | None = None, first: Local | None = None
) -> Iterate:
    """Stop at a decrement below `tolerance`, or where rounding keeps a small one from falling further."""
    least, stalls = np.inf, 0
    for iterate in newton_iterates(objective, start, fixed, first=first):
        stalls = stalls + 1 if least <= iterate.decrement < 1e-6 else 0
        if iterate.decrement <= tolerance or stalls > (SECANT_STALLS if iterate.second_order.secants else 0):
            return iterate
        least = min(least, iterate.decrement) if stalls else iterate.decrement
    raise NotConvergedError


def _newton_step(second_order: SecondOrder, fixed: AnyArray | None) -> tuple[Vector, float]:
    factor, hessian = second_order.factor, second_order.hessian
    gradient = factor.whiten(second_order.gradient)
    if fixed is not None:
        normals = factor.whiten(fixed.T)
        normals = np.linalg.qr(normals)[0] if fixed.ndim == 2 else normals[:, None] / np.linalg.norm(normals)
        gradient -= normals @ (gradient @ normals)
        if hessian is not None:
            across = np.eye(len(normals)) - (along := normals @ normals.T)
            hessian = across @ hessian @ across + along
    if fixed is None or not second_order.secants:
        step = _bfgs_solve(second_order.secants, hessian, gradient)
    else:
        both = _bfgs_solve(second_order.secants, hessian, np.column_stack([gradient, normals]))
        across = normals.T @ both
        step = both[:, 0] - both[:, 1:] @ np.linalg.solve(across[:, 1:], across[:, 0])
    return -factor.unwhiten(step), float(gradient @ step)


def _bfgs_solve(secants: Sequence[tuple[Vector, Vector]], initial: Matrix | None, gradient: AnyArray) -> AnyArray:
    """Divide by the Hessian that BFGS learns, without forming it (the two-loop recursion). None is the identity."""
    if not secants:
        return gradient if initial is None else _solve_downhill(initial, gradient)
    step, change = secants[-1]
    share = step @ gradient / (curvature := step @ change)
    earlier = _bfgs_solve(secants[:-1], initial, gradient - np.multiply.outer(change, share))
    return np.asarray(earlier + np.multiply.outer(step, share - change @ earlier / curvature))


def _solve_downhill(hessian: Matrix, gradient: AnyArray) -> AnyArray:
    """Newton's step where the objective is convex, and elsewhere the plain scoring step."""
    _, step, not_convex = lapack.dposv(hessian, gradient)
    return gradient if not_convex else np.asarray(step)
