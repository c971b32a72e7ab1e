"""BFGS, which brings a large fit near its maximum for the cost of a few gradients."""

from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.quadratic import total_quadratic
from sureline.linalg.factor import Factor
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import bfgs_solve


def quasi_newton(
    likelihood: Likelihood, coef: Vector, guess: Factor, at_zero: float, *, tolerance: float, passes: int
) -> Vector:
    """Close in on the maximum with gradients alone: BFGS, from a `guess` at the Hessian.

    This only saves Newton steps. It gives up as soon as progress is slow, and the answer never depends on it.
    `at_zero` is about the loss with no coefficients; a start that is worse is dropped.
    """
    history: list[tuple[Vector, Vector]] = []  # steps, and the changes of gradient that they made
    last: tuple[float, Vector, Vector] | None = None
    sizes, scale = [np.inf, np.inf], 1.0
    for _ in range(passes):
        sums = total_quadratic(likelihood.rows, coef, hessian=False)
        shrinkage = likelihood.penalty_gradient(coef)
        value, gradient = sums.value + float(shrinkage @ coef) / 2, sums.gradient + shrinkage
        if last is None and value > at_zero + 0.001 * abs(at_zero):  # a far-off row is badly fitted
            return np.zeros(len(coef))
        if last is not None:
            if value > last[0] + 1e-12 * abs(last[0]):
                return last[1]
            if (coef - last[1]) @ (gradient - last[2]) > 0:
                history.append((coef - last[1], change := gradient - last[2]))
                scale = float(history[-1][0] @ change / (change @ guess.solve(change)))
        last = value, coef, gradient
        step = -bfgs_solve(history, gradient, partial(_scaled_solve, guess, scale))
        coef = coef + step
        size = float(np.abs(step).max())
        expected_next = size * (size / sizes[-1] if len(sizes) > 2 else 1)
        if expected_next <= tolerance or size > sizes[-2] > 0:
            break
        sizes.append(size)
    return coef


def _scaled_solve(guess: Factor, scale: float, gradient: Vector) -> Vector:
    return scale * guess.solve(gradient)
