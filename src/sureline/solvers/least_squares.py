"""Least squares: one solve, then refinement for as long as the error bound asks."""

import operator
from dataclasses import dataclass
from fractions import Fraction
from functools import partial

import numpy as np

from sureline.arrays import EPSILON, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.exact import Double, exact_residuals
from sureline.design.quadratic import Quadratic
from sureline.design.split_root import row_lengths
from sureline.design.units import to_user_units
from sureline.solvers.factor import Factor
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows

MAX_REFINEMENTS = 20


@dataclass(frozen=True)
class LeastSquares:
    solution: Solution
    user_coef: Vector  # turned to the user's units before rounding, as the turn can cancel many digits
    refinements: int


def least_squares(
    rows: Rows[Block],
    design: Design,
    start: Vector,
    sums: Quadratic,
    factor: Factor,
    *,
    penalty: Matrix | None,
    every_digit: bool,
) -> LeastSquares:
    """Solve from the `sums` taken at `start`, on which `penalty` is zero.

    Each coefficient ends within 1e-10 of its size or its standard error, whichever is greater; with
    `every_digit`, within rounding of its size.
    """
    step = -factor.solve(sums.gradient)
    coef = Double.of(start) + Double.of(step)
    squares = _squares_after(step, 2 * sums.value, sums.gradient, penalty, start)
    user_coef = to_user_units(design, coef.high)
    # Errors are lengths in the space of fitted values; `spread` turns one into a bound on each coefficient.
    spread = row_lengths(to_user_units(design, factor.root))[factor.free]
    size = np.sqrt(2 * sums.value + np.square(factor.norms * step[factor.free]).sum())

    def is_accurate(error: float) -> bool:
        allowed = np.abs(user_coef[factor.free]) / spread
        if every_digit:
            return bool(error <= EPSILON * allowed.min())
        return bool(error <= 1e-10 * max(allowed.min(), np.sqrt(squares / sums.hessian[0, 0])))

    offset = abs(start[0]) * factor.norms[0]
    error = EPSILON * (np.sqrt(factor.inflation) * size + offset)
    done = is_accurate(error) and EPSILON * size**2 <= 1e-10 * squares
    refinements, length = 0, np.inf
    while not done:
        residuals = rows.reduce(partial(exact_residuals, coef=coef), operator.add)
        gradient = residuals.gradient.high
        step = -factor.solve(gradient if penalty is None else gradient + penalty @ coef.high)
        squares = _squares_after(step, residuals.squares, gradient, penalty, coef.high)
        coef += Double.of(step)
        user_coef = _exactly_in_user_units(design, coef)
        refinements += 1
        previous, length = length, float(np.linalg.norm(factor.triangle @ step[factor.free]))
        error = length * min(1.0, 10 * EPSILON * factor.inflation)
        stalled = not length < previous / 2 or refinements == MAX_REFINEMENTS
        if stalled and not error <= 1e-9 * size:
            raise NotConvergedError
        done = stalled or is_accurate(error) or error <= 1e-27 * size
    return LeastSquares(Solution(coef.high, factor, squares / 2, sums.moments, (start, sums)), user_coef, refinements)


def _squares_after(step: Vector, squares: float, gradient: Vector, penalty: Matrix | None, coef: Vector) -> float:
    """The residual sum of squares after a Newton step from `coef`, without another pass."""
    change = gradient if penalty is None else gradient - penalty @ (coef + step)
    return max(squares + float(change @ step), 0.0)


def _exactly_in_user_units(design: Design, coef: Double) -> Vector:
    if design.is_plain:  # the scales are powers of two, so only the intercept's sum can round
        user = to_user_units(design, coef.high)
        user[0] = (
            (Double.of(np.append(1, -design.centers / design.scales)) * coef[: design.n_dense]).summed(np.sum).high
        )
        return user
    exact = coef[: design.n_narrow if design.absorbed else None]  # absorbed levels are many, and are not shown
    fractions = [Fraction(high) + Fraction(low) for high, low in zip(exact.high, exact.low, strict=True)]
    return to_user_units(
        design, np.concatenate([np.array(fractions, dtype=object), coef.high[len(fractions) :]])
    ).astype(np.float64)
