"""Updating by maximum likelihood, where the earlier rows' quadratic is only near their loss.

What it misses as the estimate moves is of the third order. New rows like the earlier ones miss the same in proportion,
and can be measured, so that much is put back. What cannot be put back is estimated, and too much is refused.
"""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import starting_quadratic, total_quadratic
from sureline.errors import SurelineError
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.rules import REFIT
from sureline.fitting.straight.identify import Identified, identify
from sureline.fitting.straight.recipe import as_estimate, with_expected_information
from sureline.fitting.updating.growth import Growth
from sureline.language import _, sentences
from sureline.linalg.factor import cholesky
from sureline.linalg.gram import Gram
from sureline.model import Model
from sureline.solvers.likelihood import Likelihood, MaybeInfiniteError, maximum_likelihood
from sureline.solvers.memory import Earlier
from sureline.solvers.outer import shape_slopes
from sureline.solvers.separation import lacking_sides
from sureline.solvers.solution import NotConvergedError, Solution

TOLERANCE = 1e-7
MOST_ERROR = 0.1  # in standard errors
ROWS_A_TERM = 100
MARGIN_FOR_FEW_ROWS = 4  # below that, new rows stand in poorly: simulated errors reached this multiple of the estimate
MAX_ROUNDS, SHAPE_TOLERANCE = 100, 1e-5
# Rows differ in their means, so a share of the shape's pull is missed. By simulation it is larger once the shape moves
# by more than chance, since such moves add up from update to update.
DRIFTS, MISSED = (1.5, 4.0), (0.1, 0.7)


def update_likelihood(problem: Problem, growth: Growth, plain: Gram | None) -> tuple[Estimate, float, Vector | None]:
    """Also gives the new memory's `error` and `by_shape`. `plain` is Z'WZ of all the rows, for a penalty."""
    earlier, memory, n_slots = problem.earlier, growth.model.memory, problem.design.n_slots
    assert earlier is not None
    assert memory is not None
    gram = starting_quadratic(problem.rows, n_slots).hessian if plain is None else plain
    by_slot = replace(earlier, hessian=Gram(earlier.information[:n_slots, :n_slots]))
    kept = identify(replace(problem, earlier=by_slot), gram + by_slot.hessian if plain is None else gram)
    solution = _maximum(problem, kept, earlier.coef)
    by_shape, error = None, 0.0
    if problem.family.estimates_shape:
        problem, solution, by_shape, error = _new_shape(problem, growth, kept, solution)
    corrected, remaining = _corrected(problem, growth, solution)
    error += remaining
    error *= MARGIN_FOR_FEW_ROWS if _had_few_rows(growth.model) else 1
    assert solution.sums is not None
    error += memory.error * math.sqrt(earlier.hessian[0, 0] / solution.sums[1].hessian[0, 0])
    if not error <= MOST_ERROR:
        raise SurelineError(_too_far(problem, growth))
    problem = replace(problem, earlier=corrected)
    solution = _maximum(problem, kept, solution.coef)
    return as_estimate(problem, kept, solution, kept.notes()), error, by_shape


def _maximum(problem: Problem, kept: Identified, start: Vector) -> Solution:
    layout, rows = problem.layout, problem.rows
    likelihood = Likelihood(rows, layout.free(kept.free), kept.penalty(layout))
    start = _on_free(likelihood, start)
    try:
        solution = maximum_likelihood(
            likelihood, problem.design, layout, start, tolerance=TOLERANCE, exists=False, link=problem.family.link
        )
    except MaybeInfiniteError:
        if lacking_sides(rows, problem.family).any():
            fault = _("With the new rows some coefficient has no finite estimate, as a new level has only one outcome.")
        else:
            fault = _("With the new rows some coefficient has no finite estimate, as they are separated.")
        remedy = _("Firth's estimate needs every row. Wait for more rows, or fit them all together.")
        raise SurelineError(sentences(fault, remedy)) from None
    return solution if problem.family.is_canonical else with_expected_information(likelihood, solution)


def _on_free(likelihood: Likelihood, coef: Vector) -> Vector:
    """The same scores of the earlier rows, should a slot that had a coefficient now be redundant."""
    if not np.delete(coef, likelihood.free).any():
        return coef
    local = likelihood(coef)
    return local.second_order().factor.solve(local.sums.hessian @ coef)


def _corrected(problem: Problem, growth: Growth, solution: Solution) -> tuple[Earlier, float]:
    """The earlier rows' quadratic about the new estimate, and the error that may remain."""
    earlier, model, places = problem.earlier, growth.model, np.ix_(growth.places, growth.places)
    assert earlier is not None
    assert solution.sums is not None
    alike = problem.data.table.rows.map(partial(Block, model.design, problem.outcome)).map(Block.known_rows)
    coef, moved = solution.coef[growth.places], earlier.at(solution.coef)
    step, hessian = coef - model.coef, earlier.hessian[places]
    before, after = total_quadratic(alike, model.coef), total_quadratic(alike, coef)
    squares, new_squares = float(step @ hessian @ step), float(step @ before.hessian @ step)
    ratio = squares / new_squares if new_squares > 0 else 0.0
    n_alike = alike.sum(len)
    share = _trust(model, n_alike)

    def grown(change: Gram) -> Matrix:
        matrix = np.zeros((len(earlier.hessian),) * 2)
        matrix[places] = share * ratio * np.asarray(change)
        return matrix

    gradient = moved.gradient.copy()
    gradient[growth.places] += ratio * (after.gradient - before.gradient - before.hessian @ step)
    corrected = replace(moved, gradient=gradient)
    change = information = grown(after.hessian - before.hessian)
    if not problem.family.is_canonical:
        ends = [total_quadratic(alike, each, expected=True).hessian for each in (coef, model.coef)]
        information = grown(ends[0] - ends[1])
    if cholesky(solution.sums[1].hessian + 2 * change, solution.factor.free) is not None:
        corrected = replace(corrected, hessian=moved.hessian + change, information=moved.information + information)
    total = solution.sums[1].hessian[places].diagonal()
    return corrected, _remaining_error(model, step, hessian, np.asarray(before.hessian) * ratio, total, n_alike)


def _remaining_error(model: Model, step: Vector, hessian: Matrix, stand_in: Matrix, total: Vector, n: int) -> float:
    """The third-order term in the worst direction, times how far `n` new rows fail to stand in for the earlier.

    The directions are the constant and each level. For each, the term is half the weighted squares of its rows' moves.
    """
    design, layout, diagonal = model.design, model.layout, hessian.diagonal()
    slots = layout.places(np.flatnonzero((design.input_of_slot == 0) & (diagonal[: design.n_slots] > 0)))
    weights, constants = diagonal[slots], layout.places(np.zeros(1, dtype=np.intp))
    moves = np.maximum(np.square((hessian @ step)[slots] / weights), step @ hessian @ step / diagonal[constants].sum())
    unlike = np.abs(1 - stand_in.diagonal()[slots] / weights) + _distance(hessian, stand_in, n)
    share = _trust(model, n)
    missed = share * np.minimum(unlike, 2) + (1 - share) / 2 + np.sqrt(moves) / 2
    return float((weights * moves / 2 * missed / np.sqrt(total[slots])).max())


def _trust(model: Model, n: int) -> float:
    """A few rows show the curvature only along themselves, and cannot show how like the others they are."""
    return min(1.0, n / (10 * max(len(model.findings.terms), 1)))


def _distance(hessian: Matrix, stand_in: Matrix, n: int) -> float:
    """Mahalanobis's, between the mean rows of the two, beyond what chance gives `n` rows."""
    if stand_in[0, 0] == 0:
        return 1.0
    apart = stand_in[0] / stand_in[0, 0] - hessian[0] / hessian[0, 0]
    solved, _, rank, _ = np.linalg.lstsq(hessian / hessian[0, 0], apart, rcond=1e-10)
    return math.sqrt(max(apart @ solved - 4 * rank / n, 0))


def _had_few_rows(model: Model) -> bool:
    return model.findings.reading.weight < ROWS_A_TERM * len(model.findings.terms)


def _too_far(problem: Problem, growth: Growth) -> str:
    reading, n_terms = growth.model.findings.reading, len(growth.model.findings.terms)
    cause = (
        _(
            "The earlier fit had {rows:,} rows for {terms:,} terms, and needs about {needed} for each.",
            rows=reading.n_rows,
            terms=n_terms,
            needed=ROWS_A_TERM,
        )
        if _had_few_rows(growth.model)
        else _("The new rows disagree with the earlier ones, or the earlier ones had few events or a rare level.")
    )
    fault = _(
        "An update of this {model} model is approximate, and these rows move the estimate so far that it could be off "
        "by over a tenth of a standard error.",
        model=problem.family.model,
    )
    return sentences(fault, cause, REFIT)


def _new_shape(
    first: Problem, growth: Growth, kept: Identified, solution: Solution
) -> tuple[Problem, Solution, Vector, float]:
    """The negative binomial's shape and the coefficients take turns. Gives all rows' `shape_slopes`, and an error.

    A row's weight is 1 / v, where v = 1 / mean + shape. The earlier rows' loss is taken to depend on a typical v as
    that of a variance does, a log v + b / v, with the two derivatives that they left behind.
    """
    earlier, memory = first.earlier, first.memory
    assert earlier is not None
    assert memory is not None
    assert memory.by_shape is not None
    (slope, curvature, fall), across = memory.by_shape[:3], growth.vector(memory.by_shape[3:])
    start = -earlier.information[0, 0] / fall
    a, b = start * (start * curvature + 2 * slope), start**2 * (start * curvature + slope)
    problem, v = first, start
    for _round in range(MAX_ROUNDS):
        ratio, step = start / v, solution.coef - earlier.coef
        rise = earlier.hessian @ step / start
        moved = (across - rise / 2) @ step * ratio**2
        old = np.r_[(a - b / v) / v + moved, (2 * b / v - a) / v**2, fall * ratio**2, (across - rise) * ratio**2]
        slopes = old + shape_slopes(problem.rows, solution.coef)
        shape = max(problem.outcome.shape + _shape_step(slopes[0], slopes[1], v), 0.0)
        if abs(shape - problem.outcome.shape) <= SHAPE_TOLERANCE * v:
            pull = (across - rise) * (v - start) * ratio  # all that the shape did to the earlier rows' gradient
            size = math.sqrt(max(pull @ solution.factor.solve(pull), 0))
            drift = abs(v - start) * math.sqrt(max(curvature, 0))  # in the earlier shape's standard errors
            return problem, solution, slopes, size * float(np.interp(drift, DRIFTS, MISSED))
        v = start + shape - first.outcome.shape
        ratio = start / v
        at_shape = replace(
            earlier,
            loss=earlier.loss - a * math.log(ratio) + b / v - b / start,
            gradient=earlier.gradient + across * (v - start) * ratio,
            hessian=earlier.hessian * ratio,
            information=earlier.information * ratio,
        )
        spread = replace(memory, pearson=memory.pearson * ratio)
        problem = replace(first, outcome=replace(first.outcome, shape=shape), earlier=at_shape, memory=spread)
        solution = _maximum(problem, kept, solution.coef)
    raise NotConvergedError


def _shape_step(slope: float, curvature: float, v: float) -> float:
    """To the least of a log v + b / v, at most halving or doubling v."""
    curvature += 2 * slope / v
    return float(np.clip(-slope / curvature if curvature > 0 else -np.sign(slope) * v, -v / 2, v))
