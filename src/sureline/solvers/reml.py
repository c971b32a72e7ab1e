"""Curves at their REML smoothness: for a number, and by Laplace's approximation for two classes."""

import operator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import total_quadratic
from sureline.solvers.factor import cholesky
from sureline.solvers.firth import leverages
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import minimise
from sureline.solvers.smoothness import Curve, Working, choose_smoothness, total_penalty
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows

MAX_UPDATES = 40


@dataclass(frozen=True)
class Smoothing:
    """What is to be fitted: unpenalised `straight` slots, and a roughness matrix for each curve's slots."""

    rows: Rows[Block]
    straight: Indices
    roughness: list[tuple[Indices, Matrix]]
    base: Vector
    log_strengths: Vector | None  # None to choose them

    @property
    def free(self) -> Indices:
        return np.concatenate([self.straight, *(slots for slots, _ in self.roughness)])

    def curves(self, gram: Matrix) -> list[Curve]:
        return [Curve.of(slots, roughness, gram, self.base[slots]) for slots, roughness in self.roughness]


@dataclass(frozen=True)
class Smoothed:
    solution: Solution
    penalty: Matrix
    log_strengths: Vector
    criterion: float  # lower is better, also between bases

    @property
    def edf(self) -> Vector:
        """Each slot's effective degrees of freedom."""
        root = self.solution.factor.root
        return np.asarray(root.any(axis=1) - ((self.penalty @ root) * root).sum(axis=1))


def smooth_regression(task: Smoothing, start: Vector) -> Smoothed:
    """One pass. `start` is the straight fit, so that the sums hold only what it leaves."""
    sums = total_quadratic(task.rows, start)
    curves = task.curves(sums.hessian)
    df = max(sums.hessian[0, 0] - len(task.straight), 0.0)
    no_drift = np.zeros(len(start))
    problem = Working(sums.hessian, -sums.gradient, 2 * sums.value, task.straight, task.base, df, no_drift)
    log_strengths, criterion = task.log_strengths, 0.0
    if log_strengths is None:
        log_strengths, criterion = choose_smoothness(problem, curves)
    penalty = total_penalty(curves, log_strengths, task.base)
    factor = cholesky(sums.hessian + penalty, task.free)
    if factor is None:
        raise NotConvergedError
    step = -factor.solve(sums.gradient)
    loss = max(sums.value + float(step @ (sums.gradient + sums.hessian @ step / 2)), 0.0)
    return Smoothed(Solution(start + step, factor, loss, sums.moments), penalty, log_strengths, criterion)


def smooth_classes(task: Smoothing, start: Vector, guess: Vector | None = None, *, with_drift: bool) -> Smoothed:
    """Alternate: choose the smoothness for the quadratic model at the current fit, then refit.

    `guess` is at the log strengths. The drift of the weights costs a pass for each update, and matters
    only where rows are few.
    """
    sums = total_quadratic(task.rows, start)
    curves = task.curves(sums.hessian)

    def propose(coef: Vector, gradient: Vector, gram: Matrix, drift: Vector, near: Vector | None) -> Vector:
        problem = Working(gram, gram @ coef - gradient, 0.0, task.straight, task.base, None, drift)
        return choose_smoothness(problem, curves, near)[0]

    def refit(log_strengths: Vector, coef: Vector) -> tuple[Smoothed, Vector, Matrix]:
        penalty = total_penalty(curves, log_strengths, task.base)
        last = minimise(Likelihood(task.rows, task.free, penalty, inflation_limit=np.inf), coef, 1e-7)
        priors = sum(map(Curve.log_determinant, curves, log_strengths))
        criterion = 2 * last.local.value + last.second_order.factor.log_determinant - priors
        fit = Smoothed(last.solution(), penalty, log_strengths, criterion)
        return fit, last.local.sums.gradient + last.local.sums.hessian @ last.step, last.local.sums.hessian

    if task.log_strengths is not None:
        return refit(task.log_strengths, start)[0]
    weakest, strongest = np.transpose([(curve.weakest, curve.strongest) for curve in curves])
    drift = np.zeros(len(start))
    guess = propose(start, sums.gradient, sums.hessian, drift, None) if guess is None else guess
    best, gradient, gram = refit(np.clip(guess, weakest, strongest), start)
    for _ in range(MAX_UPDATES):
        coef, root = best.solution.coef, best.solution.factor.root
        if with_drift:
            drift = task.rows.reduce(partial(leverages, coef=coef, root=root, heavy_rows=1), operator.add).gradient
        change = np.clip(propose(coef, gradient, gram, drift, best.log_strengths) - best.log_strengths, -5, 5)
        before, stride = best, 1.0
        # The proposal is only a direction: shorten it until it helps, or repeat it for as long as it does.
        while np.abs(stride * change).max() > 0.1:
            trial = None
            with suppress(NotConvergedError):  # so weak a penalty that the classes all but separate
                trial = refit(np.clip(best.log_strengths + stride * change, weakest, strongest), best.solution.coef)
            if trial is not None and trial[0].criterion < best.criterion - 1e-3:
                best, gradient, gram = trial
                if stride < 1 or not with_drift:
                    break
                stride = min(2 * stride, 5 / np.abs(change).max())
            elif best is before:
                stride /= 3
            else:
                break
        if before.criterion - best.criterion < 0.01:
            return best
    raise NotConvergedError
