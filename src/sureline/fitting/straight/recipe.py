"""The recipe for a model without curves: least squares, maximum likelihood, or Firth's estimate where that has none."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.jacobians import grouping_for
from sureline.design.quadratic import Quadratic, starting_quadratic, total_quadratic
from sureline.errors import SurelineError
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.straight.blame import blame
from sureline.fitting.straight.identify import Identified, identify
from sureline.fitting.straight.warm_start import start_from_gram, start_from_sample
from sureline.language import _
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.fit import Remedy
from sureline.policy import POLICY
from sureline.solvers.factorise import INFLATION_LIMIT
from sureline.solvers.firth import TOLERANCE, FirthLikelihood, SeveralFirthLikelihood, firth_estimate
from sureline.solvers.least_squares import least_squares
from sureline.solvers.likelihood import Likelihood, MaybeInfiniteError, has_settled, maximum_likelihood
from sureline.solvers.newton import Objective, minimise, newton_iterates
from sureline.solvers.outer import Outer, best_shape
from sureline.solvers.separation import (
    Kind,
    Separation,
    find_separation,
    lacking_sides,
    one_sided,
    separates_completely,
)
from sureline.solvers.solution import LevelsApartError, NotConvergedError, Solution
from sureline.table.rows import LocalRows, Rows
from sureline.table.sampling import thinned
from sureline.table.survey import pilot

# How far any one term may still move a score. Standard errors are then right to half of this, and the
# coefficients, which take that last step, to its square.
SMALL_TOLERANCE, LARGE_TOLERANCE = 1e-9, 2e-6
FURTHER_STEPS = 40  # of Newton's method, before an estimate beside absorbed levels is called infinite
MOST_INFLATION = 0.01  # of the predicted total of counts, by a penalty that was not asked for


def estimate_straight(problem: Problem) -> Estimate:
    return (estimate_least_squares if problem.family.is_quadratic else estimate_likelihood)(problem)


def middle_start(problem: Problem) -> Vector:
    """The intercept near the target's median, so that a far-off target loses no digits."""
    start = np.zeros(problem.design.n_slots)
    if problem.design.intercept:
        y = problem.outcome.observe(pilot(problem.data))
        start[0] = np.sort(y)[len(y) // 2]
    return start


def solve_least_squares(
    problem: Problem, candidates: Indices | None = None
) -> tuple[Identified, Solution, Vector, float]:
    """Also gives the coefficients in the user's units, and the `total_squares`."""
    design, start = problem.design, middle_start(problem)
    sums = total_quadratic(problem.rows, start)
    kept = identify(problem, sums.hessian, candidates)
    every_digit = problem.data.n_rows * len(kept.free) <= POLICY.every_digit_cells
    fit = least_squares(
        problem.rows,
        design,
        start,
        sums,
        kept.rank.factor,
        penalty=kept.penalty(problem.layout),
        every_digit=every_digit,
    )
    return kept, *fit, total_squares(sums, design.intercept)


def total_squares(sums: Quadratic, intercept: bool) -> float:
    """The target's, about its mean or without an intercept about zero. `sums` are at a constant fit."""
    return float(2 * sums.value - intercept * sums.gradient[0] ** 2 / sums.hessian[0, 0])


def estimate_least_squares(problem: Problem) -> Estimate:
    kept, solution, user_coef, variation = solve_least_squares(problem)
    estimate = as_estimate(problem, kept, solution, kept.notes(), kept.without_dropped(user_coef))
    return replace(estimate, variation=variation, target_sums=_target_sums(problem, solution))


def _target_sums(problem: Problem, solution: Solution) -> tuple[float, float] | None:
    """From those about the constant at which `solve_least_squares` started, unless weights or an offset are in them."""
    if solution.sums is None or problem.sample.is_weighted or problem.design.offsets:
        return None
    start, sums = solution.sums
    constant, beyond = float(start[0]), -float(sums.gradient[0])
    total = problem.data.n_rows * constant + beyond
    return total, 2 * sums.value + constant * (total + beyond)


def estimate_likelihood(problem: Problem) -> Estimate:
    kept, result = attempt_likelihood(problem)
    layout, notes, firth = problem.layout, kept.notes(), problem.spec.firth
    free = layout.free(kept.free)
    strength = 1.0
    if isinstance(result, Separation):
        remedy: Remedy = "firth as asked"
        if firth == "auto":
            strength = _firth_strength(problem, len(free))
            remedy = "firth" if strength == 1 else "weak firth"
        note = blame(problem, kept.free, result, remedy)
        notes = (*notes, note) if note.warns else (note, *notes)
    objective: Objective
    if isinstance(result, Separation) or (firth != "auto" and firth):
        rows = replace(problem, many_passes=True).rows
        kind = SeveralFirthLikelihood if problem.family.several_scores else FirthLikelihood
        objective = penalised = kind(rows, free, problem.family, problem.design, strength=strength)
        near = result.start if isinstance(result, Separation) else None
        known = problem.start if near is None else near
        start = neutral_start(problem, kept) if known is None else known
        solution = _firth_by_quicker_rows(problem, kept, penalised, start) or firth_estimate(
            penalised, start, near is not None
        )
    else:
        objective, solution = Likelihood(problem.rows, free, kept.penalty(layout)), result
    if problem.family.estimates_shape:
        problem, objective, solution = _with_best_shape(problem, objective, solution.coef)
    estimate = as_estimate(problem, kept, solution, notes)
    return replace(
        estimate,
        method="firth" if isinstance(objective, FirthLikelihood) else estimate.method,
        objective=None if problem.design.eliminated else objective,
        separation=_kind(problem, result, solution) if isinstance(result, Separation) else estimate.separation,
    )


def _firth_by_quicker_rows(
    problem: Problem, kept: Identified, objective: FirthLikelihood, start: Vector
) -> Solution | None:
    """For many classes. The estimate is the same in any coordinates, and whitened numbers spare QR at every step."""
    if not isinstance(objective, SeveralFirthLikelihood) or problem.layout.parallel:
        return None
    factor, n_dense = kept.rank.factor, problem.design.n_dense
    whitening, slots = np.eye(n_dense), factor.free[factor.free < n_dense]
    is_collinear = len(slots) > 1 and factor.inflation > INFLATION_LIMIT and not objective.is_tiny
    if is_collinear:
        triangle = np.asarray(np.linalg.qr(factor.triangle[:, factor.free < n_dense], mode="r"))
        whitening[np.ix_(slots, slots)] = np.linalg.inv(triangle) * triangle[0, 0]
    if (rows := _quicker_rows(problem, kept.free, whitening if is_collinear else None)) is None:
        return None

    def times(matrix: AnyArray, coef: Vector) -> Vector:
        return problem.layout.in_each_copy(lambda each: np.r_[matrix @ each[:n_dense], each[n_dense:]], coef)

    last = minimise(replace(objective, rows=rows), times(np.linalg.inv(whitening), start), TOLERANCE)
    return objective.solution(times(whitening, last.coef + last.step))


def _quicker_rows(problem: Problem, slots: Indices, whitening: Matrix | None = None) -> Rows[Block] | None:
    """Those of a small table, with any `whitening`, and a block for each level of a large category if that pays."""
    if not problem.data.is_small or not isinstance(rows := problem.rows, LocalRows) or problem.sample.is_sparse:
        return None
    if (grouping := grouping_for(problem.sample, slots)) is None and whitening is None:
        return None
    quicker = partial(replace, compiled=False, grouping=grouping, whitening=whitening)
    return LocalRows(list(rows.each(quicker)), rows.threads)


def _with_best_shape(problem: Problem, objective: Objective, coef: Vector) -> tuple[Problem, Objective, Solution]:
    """From the fit at another shape, usually the Poisson one. Whether an estimate exists does not depend on it."""
    is_small = problem.data.is_small
    outer = Outer(
        objective, problem.outcome.shape or (0.0 if is_small else best_shape(LocalRows([problem.sample]), coef, 0.0))
    )
    solution = outer.optimise(coef, 1e-17 if is_small else 1e-4).solution()
    if isinstance(outer.objective, FirthLikelihood):
        solution = firth_estimate(outer.objective, solution.coef)
    else:
        solution = with_expected_information(outer.objective, solution)
    return problem.with_shape(outer.shape or 0.0), outer.objective, solution


def _firth_strength(problem: Problem, n_coefficients: int) -> float:
    """For counts, Firth's penalty adds half an event for each coefficient, which swamps a table of sparse levels.

    A lower power of Jeffreys's prior keeps the estimate as finite (Kosmidis and Firth 2021), and adds less.
    """
    if not problem.family.kind.is_count:
        return 1.0
    allowed = max(MOST_INFLATION * problem.rows.sum(total_events), 1.0)
    return min(allowed / (n_coefficients / 2), 1.0)


def total_events(block: Block) -> float:
    return float(block.weight @ block.y)


def _kind(problem: Problem, found: Separation, firth: Solution) -> Kind:
    """Where the linear programs were spared, Firth's own estimate may prove the separation complete."""
    if found.direction.any() or found.start is not None:
        return found.kind
    return "complete" if separates_completely(problem.rows, firth.coef) else found.kind


def as_estimate(
    problem: Problem, kept: Identified, solution: Solution, notes: tuple[Note, ...], user_coef: Vector | None = None
) -> Estimate:
    layout = problem.layout
    report = partial(layout.in_each_copy, kept.report)
    # A ridge fit exists either way, so then nobody asked.
    checked = kept.ridge is None and problem.family.can_escape
    return Estimate(
        problem,
        "ridge" if kept.ridge is not None else "ols" if problem.family.is_quadratic else "mle",
        solution,
        float(kept.penalty(layout).edf(solution.factor).sum()),
        report(solution.coef) if user_coef is None else user_coef,
        report,
        layout.places(kept.free[1:] if layout.parallel else kept.free),  # cuts stand for the intercept
        kept.dropped,
        notes,
        separation="none" if checked else None,
    )


def neutral_start(problem: Problem, kept: Identified) -> Vector:
    """Where the plain estimate is infinite. Zero is no natural place for counts, whose scale is their own."""
    if problem.family.kind.predicts_probability and not problem.design.offsets:
        return np.zeros(problem.layout.size)
    sums = starting_quadratic(problem.rows, problem.design.n_slots)
    return problem.layout.padded(-kept.rank.factor.solve(sums.gradient))


def attempt_likelihood(problem: Problem, candidates: Indices | None = None) -> tuple[Identified, Solution | Separation]:
    design, layout, family, is_small = problem.design, problem.layout, problem.family, problem.data.is_small
    has_ridge = candidates is None and problem.spec.alpha not in (0, "auto")
    exists = not family.can_escape or (has_ridge and len(design.absorbed_terms) < 2)
    is_separated = not exists and design.coded and not design.absorbed and lacking_sides(problem.rows, family).any()
    zero, known = np.zeros(layout.size), problem.start if candidates is None else None
    if is_small or design.eliminated:
        sums = starting_quadratic(problem.rows, design.n_slots)
        kept = identify(problem, sums.hessian, candidates)
        start = zero if known is None else known
        if known is None and not is_separated:
            start = start_from_gram(problem, kept, sums, SMALL_TOLERANCE / 20)
    else:
        kept, start = start_from_sample(problem, candidates, LARGE_TOLERANCE / 10, known)
        if not exists and (plain := _plainly_separated(problem, kept.free, start)):
            return kept, plain
    if is_separated:
        return kept, find_separation(problem.rows, problem.sample, kept.free, zero)
    likelihood = Likelihood(problem.rows, layout.free(kept.free), kept.penalty(layout))
    try:
        if kept.ridge is None and (blocked := _quicker_rows(problem, kept.free)):
            start = _maximum(problem, replace(likelihood, rows=blocked), start, exists).coef
        return kept, _maximum(problem, likelihood, start, exists)
    except MaybeInfiniteError as error:
        if design.absorbed:
            return kept, _maximum_or_refusal(problem, likelihood, error.coef, kept.rank.factor.inflation)
        separation = find_separation(problem.rows, problem.sample, kept.free, error.coef)
        if separation.kind != "none":
            return kept, separation
    # From zero, since the start may be what went wrong.
    return kept, _maximum(problem, likelihood, zero, exists=True)


def _plainly_separated(problem: Problem, slots: Indices, start: Vector) -> Separation | None:
    """In a large table: by single slots, while the classes overlap otherwise. No other cause is searched for."""
    if problem.family.several_scores:
        return None
    few = Block(problem.design, problem.outcome, thinned(problem.data.sample, 10 * len(slots) + 200))
    # What is one-sided in all the rows is so in some, which usually saves the pass.
    for rows in LocalRows([few]), LocalRows([problem.sample]), problem.rows:
        if len(alone := one_sided(rows, few, slots)) == 0:
            return None
    if len(slots) >= POLICY.separation_terms or find_separation(LocalRows([few]), few, slots, start).kind == "complete":
        return None
    return Separation("quasi", np.zeros(len(start)), alone, np.where(np.isin(range(len(start)), alone), 0, start))


def _maximum(problem: Problem, likelihood: Likelihood, start: Vector, exists: bool) -> Solution:
    """Standard errors come from the expected information, where a family of one score has two."""
    design, layout, link, is_small = problem.design, problem.layout, problem.family.link, problem.data.is_small
    tolerance, scoring = SMALL_TOLERANCE if is_small else LARGE_TOLERANCE, replace(likelihood, expected=True)
    if not problem.family.is_canonical and not is_small:  # a good start needs only the one pass that gives it
        with suppress(NotConvergedError):
            first = next(newton_iterates(scoring, start))
            if has_settled(problem.rows, design, layout, first, tolerance, link):
                return first.solution()
    solution = maximum_likelihood(likelihood, design, layout, start, tolerance=tolerance, exists=exists, link=link)
    return solution if problem.family.is_canonical else with_expected_information(likelihood, solution)


def with_expected_information(likelihood: Likelihood, solution: Solution) -> Solution:
    scoring = replace(likelihood, expected=True)(solution.coef)
    return replace(solution, factor=scoring.second_order().factor, information=scoring.sums.hessian)


def _maximum_or_refusal(problem: Problem, likelihood: Likelihood, coef: Vector, inflation: float) -> Solution:
    """For absorbed levels, where Firth's penalty would bias the terms as it adds half an event to every level.

    `inflation` is that of the terms under even weights. It grows without bound as an estimate runs off.
    """
    design, step, moves = problem.design, *np.zeros((2, len(coef)))
    with suppress(NotConvergedError):
        for iterate in islice(newton_iterates(likelihood, coef), FURTHER_STEPS):
            step, moves = iterate.step, np.abs(iterate.step) * design.reach(*iterate.local.sums.moments[:2])
            if iterate.second_order.factor.inflation > max(1e10, 1e4 * inflation):
                break
            if has_settled(problem.rows, design, problem.layout, iterate, 1e-6, problem.family.link):
                return iterate.solution()
    names = [name for slot, name in design.names.items() if moves[slot] > 0.01]
    if not names:
        raise LevelsApartError(step)
    raise SurelineError(
        _(
            "There is no finite estimate for {terms}: within the levels of {column}, that picks out rows whose counts "
            "are all zero. Leave out those rows or the term, or merge it with another level.",
            terms=listed(names, 8),
            column=listed(problem.formula.absorbed),
        )
    )
