"""Least squares: one solve, then refinement for as long as the error bound asks."""

import math
from fractions import Fraction
from functools import partial, reduce
from typing import Any

import numpy as np

from sureline.arrays import EPSILON, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.quadratic import Quadratic
from sureline.design.terms import Scaled
from sureline.design.units import to_user_units
from sureline.linalg.exact import Double, SlicedMatrix, exact_sum
from sureline.linalg.factor import Factor
from sureline.linalg.root import row_lengths
from sureline.solvers.penalty import Precision
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows, add_each

MAX_REFINEMENTS = 20


def least_squares(
    rows: Rows[Block],
    design: Design,
    start: Vector,
    sums: Quadratic,
    factor: Factor,
    *,
    penalty: Precision,
    every_digit: bool,
) -> tuple[Solution, Vector]:
    """Solve from the `sums` taken at `start`, on which `penalty` is zero.

    Each coefficient ends within 1e-10 of its size or its standard error, whichever is greater; with
    `every_digit`, within rounding of its size. They are also given in the user's units, to which they are turned before
    rounding, as the turn can cancel many digits.
    """
    step = -factor.solve(sums.gradient)
    coef = exact_sum(start, step)
    squares = _squares_after(step, 2 * sums.value, sums.gradient, penalty, start)
    user_coef = to_user_units(design, coef.high)
    size = np.sqrt(2 * sums.value + np.square(factor.norms * step[factor.free]).sum())

    def is_accurate(error: float) -> bool:
        """Errors are lengths in the space of fitted values; `spreads` turn one into a bound on each coefficient."""
        if not every_digit and error <= 1e-10 * np.sqrt(squares / sums.hessian[0, 0]):
            return True
        spreads = row_lengths(to_user_units(design, factor.root))[factor.free]
        return bool(error <= (EPSILON if every_digit else 1e-10) * (np.abs(user_coef[factor.free]) / spreads).min())

    offset = abs(start[0]) * factor.norms[0]
    error = EPSILON * (np.sqrt(factor.inflation) * size + offset)
    done = not every_digit and is_accurate(error) and EPSILON * size**2 <= 1e-10 * squares
    refinements, length = 0, np.inf
    while not done:
        before, exact_gradient = rows.reduce(partial(_exact_sums, coef=coef), add_each)
        gradient = exact_gradient.high
        step = -factor.solve(gradient + penalty @ coef.high)
        squares = _squares_after(step, before, gradient, penalty, coef.high)
        coef += Double.of(step)
        user_coef = _exactly_in_user_units(design, coef)
        refinements += 1
        previous, length = length, float(np.linalg.norm(factor.coordinates(step)))
        error = length * min(1.0, 10 * EPSILON * factor.inflation)
        stalled = not length < previous / 2 or refinements == MAX_REFINEMENTS
        if stalled and not error <= 1e-9 * size:
            raise NotConvergedError
        done = stalled or is_accurate(error) or error <= 1e-27 * size
    return Solution(coef.high, factor, squares / 2, sums.moments, (start, sums)), user_coef


def _squares_after(step: Vector, squares: float, gradient: Vector, penalty: Precision, coef: Vector) -> float:
    """The residual sum of squares after a Newton step from `coef`, without another pass."""
    change = gradient - penalty @ (coef + step)
    return max(squares + float(change @ step), 0.0)


def _exactly_in_user_units(design: Design, coef: Double) -> Vector:
    if design.is_plain:  # the scales are powers of two, so only the intercept's sum can round
        user = to_user_units(design, coef.high)
        shares = Double.of(-design.centers / design.scales) * coef[1 : design.n_dense]
        user[0] = math.fsum([coef.high[0], coef.low[0], *shares.high.tolist(), *shares.low.tolist()])
        return user
    exact = coef[: design.n_narrow if design.absorbed else None]  # absorbed levels are many, and are not shown
    fractions = [Fraction(high) + Fraction(low) for high, low in zip(exact.high, exact.low, strict=True)]
    return to_user_units(
        design, np.concatenate([np.array(fractions, dtype=object), coef.high[len(fractions) :]])
    ).astype(np.float64)


def _exact_sums(block: Block, *, coef: Double) -> list[Any]:
    """The residual sum of squares, and the gradient of half of it as a `Double`."""
    design = block.design
    chunks = block.chunks(max(4 * (design.n_dense + design.n_narrow - design.n_straight), 32))
    return reduce(add_each, (_chunk_sums(chunk, coef) for chunk in chunks))


def _chunk_sums(block: Block, coef: Double) -> list[Any]:
    design = block.design
    gradient = Double.of(np.zeros(design.n_slots))
    if len(block) == 0:
        return [0.0, gradient]
    inputs = _inputs(block)
    dense_slots, dense = np.arange(design.n_dense), inputs[: design.n_dense]
    if design.curved:
        bases = np.arange(design.n_straight, design.n_narrow)
        values = block.dense(bases).T
        dense_slots = np.concatenate([dense_slots, bases])
        dense = Double(np.vstack([dense.high, values]), np.vstack([dense.low, np.zeros(values.shape)]))
    sliced = SlicedMatrix(dense)
    starts = [design.slots[term].start for term in design.coded]
    coded = [
        (start + block.cells(term), inputs[design.input_of_slot[start]] if term.numbers else None)
        for term, start in zip(design.coded, starts, strict=True)
    ]
    error = sliced.transposed_times(coef[dense_slots])
    error += Double.of(-block.y) if block.offset is None else exact_sum(block.offset, -block.y)
    for slots, column in coded:
        error += coef[slots] if column is None else column * coef[slots]
    weighted = error * Double.of(block.weight) if block.is_weighted else error
    total = sliced.times(weighted)
    gradient.high[dense_slots], gradient.low[dense_slots] = total.high, total.low
    for slots, column in coded:
        products = weighted if column is None else column * weighted
        gradient += products.summed(partial(np.bincount, slots, minlength=design.n_slots))
    return [float(weighted.high @ error.high), gradient]


def _inputs(block: Block) -> Double:
    """`Block.standard` without its rounding. Even rounding a power to float64 would cost NIST's Filip six digits."""

    def standardise(number: Scaled) -> Double:
        return exact_sum(block.values(number.expression) / number.scale, np.array(-number.center / number.scale))

    design, plain = block.design, np.empty((1 + len(block.design.multiplied), len(block)))
    plain[0] = 1
    if design.multiplied:
        np.divide(block.inputs, design.scales[:, None], out=plain[1:], dtype=np.float64)
    inputs = exact_sum(plain, np.concatenate([[0.0], -design.centers / design.scales])[:, None])
    for k, (term, single) in enumerate(zip(design.multiplied, design.singles, strict=True), start=1):
        if single is None:
            product = term.multiplier(standardise)
            inputs.high[k], inputs.low[k] = product.high, product.low
    return inputs
