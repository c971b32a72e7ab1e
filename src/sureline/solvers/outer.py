"""The outer optimiser, for what is not a coefficient: each penalty's log lambda, and the negative binomial's shape.

It is performance iteration (Gu 1992; Wood, Goude and Shaw 2015). The inner solver is `newton`, which on a penalised
likelihood is PIRLS. After each of its steps the outer parameters are estimated anew, until the next step is negligible.
"""

import math
from copy import copy
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.design.quadratic import total_quadratic
from sureline.families.distributions import theta_slopes
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Iterate, Local, SecondOrder, newton_iterates
from sureline.solvers.reml import Reml
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import Rows

MAX_STEPS, MAX_TUNED_STEPS = 200, 40
MAX_BINNED_SQUARES = 12  # steps of least squares, each of which should gain several digits
TRUST_RADIUS = 4.0  # how far one reweighting is trusted to move a log lambda
LONGEST_STEP = 2.0  # in log theta
NEGLIGIBLE = 1e-9  # extra variance, as a share of the Poisson variance


@dataclass
class Outer:
    """An objective for `newton` that changes as the outer parameters do. Its fields hold their latest values."""

    objective: Any  # a `Likelihood`, or Firth's
    shape: float | None = None  # None where it is not estimated
    reml: Reml | None = None  # None where no penalty is
    trust_radius: Vector | float = TRUST_RADIUS

    def __post_init__(self) -> None:
        self._rows: Rows[Block] = self.objective.rows
        self._changes: list[Vector] = []  # of log lambda, at each step

    def optimise(self, start: Vector, tolerance: float, most_steps: int = MAX_STEPS) -> Iterate:
        """Stop at a decrement below `tolerance` times the dispersion, or where rounding keeps it from falling."""
        first, previous = self._penalised(self.reml) if self.reml else self._reshaped(start), np.inf
        iterates = newton_iterates(self, start, first=first, retune=self._retuned)
        # The first choice of lambda is rough, so it is never the last.
        for iterate in islice(iterates, self.reml is not None, most_steps + 1):
            rounding = 1e-13 * (iterate.local.sums.hessian.diagonal() @ iterate.coef**2)
            dispersion = self.reml.dispersion if self.reml else 1.0
            if iterate.decrement <= tolerance * dispersion or previous / 2 < iterate.decrement < rounding:
                return iterate
            previous = iterate.decrement
        raise NotConvergedError

    def __call__(self, coef: Vector) -> Local:
        if self.reml is None or not self.reml.is_squares:
            return self.objective(coef)  # type: ignore[no-any-return]
        # Least squares keeps its Gram matrix, and needs no line search.
        sums, last = total_quadratic(self._rows, coef, hessian=False), self._penalised(self.reml)
        return replace(last, value=-np.inf, sums=replace(last.sums, value=sums.value, gradient=sums.gradient))

    def _retuned(self, coef: Vector, local: Local) -> Local:
        local = local if self.shape is None else self._reshaped(coef)
        if (last := self.reml) is None:
            return local
        working = last.working.smoothing.working(self.objective.rows, coef, local.sums, self.shape or 0.0, last)
        radius = self.trust_radius if len(self._changes) < MAX_TUNED_STEPS else 0.0
        self.reml = replace(last, working=working).optimised(radius)
        self._changes.append(self.reml.log_lambda - last.log_lambda)
        # The radius shrinks for a lambda that turns back, and otherwise recovers.
        self.trust_radius = np.minimum(1.5 * radius, np.maximum(radius, TRUST_RADIUS))
        if len(self._changes) > 2:
            recent = np.array(self._changes[-2:])
            self.trust_radius = np.where(recent.prod(axis=0) < 0, np.abs(recent).max(axis=0) / 2, self.trust_radius)
        return self._penalised(self.reml)

    def _reshaped(self, coef: Vector) -> Local:
        self.shape = best_shape(self._rows, coef, self.shape or 0.0)
        self.objective = replace(self.objective, rows=at_shape(self._rows, self.shape))
        return self(coef)

    def _penalised(self, reml: Reml) -> Local:
        """The objective at the working problem's coefficients, with the precision that was chosen there."""
        self.objective = replace(self.objective, penalty=reml.precision)
        coef, sums = reml.working.coef, reml.working.sums
        value = sums.value + float(coef @ (reml.precision @ coef)) / 2
        noise = reml.precision.diagonal(len(coef)) @ coef**2
        return Local(value, sums, lambda: SecondOrder(reml.gradient, reml.blocked_factor), 1e-12 * float(noise))


def pirls(rows: Rows[Block], fit: Reml, shape: float | None = None, *, is_fixed: bool = False) -> tuple[Reml, float]:
    """From one working problem to the last. The shape is estimated too, if there is one to start from."""
    smoothing = fit.working.smoothing
    # One step solves exact least squares, unless it gains so much that the rest is lost in rounding.
    if fit.is_squares and not smoothing.is_binned and fit.penalised_squares > 1e-6 * fit.working.squares:
        return fit, 0.0
    radius = 0.0 if is_fixed else np.inf if fit.is_squares else TRUST_RADIUS
    outer = Outer(Likelihood(rows, smoothing.free, expected=True), shape, fit, radius)
    most_steps = MAX_BINNED_SQUARES if fit.is_squares and smoothing.is_binned else MAX_STEPS
    outer.optimise(fit.working.coef, 0.05 if smoothing.is_binned else 1e-3, most_steps)
    return outer.reml or fit, outer.shape or 0.0


# The negative binomial's shape, 1 / theta, by maximum likelihood at given means.


def best_shape(rows: Rows[Block], coef: Vector, start: float) -> float:
    """Zero where the counts are no more spread than Poisson's. From a `start` of zero, moments give one."""
    shape, floor = start, 0.0
    if start == 0:
        if (bounds := _leaving_zero(rows, coef)) is None:
            return 0.0
        shape, floor = bounds
    at, low, high = -math.log(shape), -math.inf, math.inf
    for _ in range(MAX_STEPS):
        theta = math.exp(at)
        first, second = rows.sum(partial(_slopes, coef=coef, theta=theta)).tolist()
        slope, curvature = theta * first, -theta * (first + theta * second)
        low, high = (at, high) if slope > 0 else (low, at)
        step = slope / curvature if abs(slope) < LONGEST_STEP * curvature else math.copysign(LONGEST_STEP, slope)
        if abs(step) < 1e-5 or high - low < 1e-9:  # Newton's method leaves the square of its last step
            return math.exp(-min(max(at + step, low), high))
        if step > 0.5 and high == math.inf and start:  # perhaps on the way to the Poisson limit
            return best_shape(rows, coef, 0.0)
        if 1 / theta < floor:
            return 0.0
        at = at + step if low < at + step < high else (low + high) / 2
    raise NotConvergedError


def at_shape(rows: Rows[Block], shape: float) -> Rows[Block]:
    return rows.map(partial(_at_shape, shape=shape))


def _at_shape(block: Block, shape: float) -> Block:
    """A copy keeps the columns that the block has cached, none of which depends on the shape."""
    changed = copy(block)
    vars(changed)["outcome"] = replace(block.outcome, shape=shape)
    return changed


def shape_slopes(rows: Rows[Block], coef: Vector) -> Vector:
    """Derivatives by the shape: the loss's first and second, the constant's information's, and the gradient's."""
    return rows.sum(partial(_shape_slopes, coef=coef))


def _shape_slopes(block: Block, coef: Vector) -> Vector:
    mean, shape = np.exp(block.scores(coef)), block.outcome.shape
    theta = 1 / shape if shape else 1e6 * max(mean.max(initial=1), block.y.max(initial=1))
    first, second = (block.weight @ each for each in theta_slopes(block.y, mean, theta))
    spread = 1 + shape * mean
    own = theta**2 * first, -(theta**3) * (2 * first + theta * second), -block.weight @ (mean / spread) ** 2
    return np.concatenate([own, block.rmatvec(block.weight * (block.y - mean) * mean / spread**2)])


def _leaving_zero(rows: Rows[Block], coef: Vector) -> tuple[float, float] | None:
    """A first shape and the least that matters, unless the likelihood falls as the shape leaves zero."""
    excess, squares, total = rows.sum(partial(_moments, coef=coef)).tolist()
    return (excess / squares, NEGLIGIBLE * total / squares) if excess > NEGLIGIBLE * total else None


def _moments(block: Block, coef: Vector) -> Vector:
    mean = np.exp(block.scores(coef))
    return np.array([block.weight @ each for each in ((block.y - mean) ** 2 - block.y, mean**2, mean)])


def _slopes(block: Block, coef: Vector, theta: float) -> Vector:
    return np.array([block.weight @ each for each in theta_slopes(block.y, np.exp(block.scores(coef)), theta)])
