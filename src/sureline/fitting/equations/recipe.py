"""The recipe for an equation. At its minimum it is a linear model in its derivatives, and is concluded as one."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.quadratic import Quadratic
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.equations.diagnose import check_identified, check_peak, diagnoses, is_singular, opened_where_flat
from sureline.fitting.equations.solve import Grouped, Solver, Starts, find_starts, with_values
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.results.conclude import assemble, infer
from sureline.fitting.results.covariance import Covariance, choose_errors
from sureline.fitting.results.statistics import Statistics
from sureline.fitting.straight.recipe import middle_start, total_squares
from sureline.inference.uncertainty import LEVEL, Coefficient
from sureline.language import _
from sureline.linalg.factor import Factor, cholesky
from sureline.linalg.gram import Blocks, Gram
from sureline.linalg.root import row_lengths
from sureline.model import Model
from sureline.model.findings import Inference
from sureline.model.mean import Tangent
from sureline.names import listed
from sureline.policy import POLICY
from sureline.solvers.factorise import row_triangle, row_weights
from sureline.solvers.nonlinear import RIDGE, Minima
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.spec import Spec
from sureline.table.batch import Batch
from sureline.table.rows import add_each
from sureline.table.sampling import by_chance, gather

MOST_SHARED = 100  # coefficients outside the column with the most groups
MOST_IN_SANDWICH = 1000
MOST_RESTARTS = 2
JOINT_SLOTS = 40  # up to here, every group is fitted again at each point of a profile
PILOT_ROWS = 4000  # of a large table, which settle a start for all its rows
PROFILE_ROWS, PROFILE_GROUP_ROWS, MOST_HELD = 20_000, 256, 2_000_000  # a profile needs the rows in memory


def fit_equation(problem: Problem, needs_profile: bool = False) -> Model:
    problem = replace(problem, outcome=replace(problem.outcome, scale=1.0))  # the parameters are in the user's units
    grouped, n_rows, asked = _grouped(problem), problem.data.n_rows, problem.spec.inference
    rows = _rows_held(problem, grouped, needs_profile or asked == "profile")
    df = problem.n - len(grouped.equation.design.candidates)
    quantile = special.stdtrit(df, (1 + LEVEL) / 2) if df > 0 else 0.0
    solver, coef, fit, rival = _minimum(problem, grouped, rows, quantile**2 / max(df, 1))
    grouped, middle = solver.grouped, middle_start(problem)[0]
    sums = problem.rows.sum(partial(_about_constant, middle))
    variation, weight = total_squares(sums, intercept=True), sums.hessian[0, 0]
    ends, is_profile, is_exact = None, False, False
    for attempt in range(MOST_RESTARTS + 1):
        _check_settled(grouped, fit)
        statistics = Statistics(_estimate(problem, grouped, coef, fit, sums))
        if df <= 0:
            break
        # Even a curve through every point leaves its slope open, if they jump from nothing to all.
        is_exact = statistics.pearson <= 1e-24 * (variation + weight * middle**2)
        variance = 1e-12 * (variation / weight or middle**2 or 1) if is_exact else statistics.pearson / df
        errors = quantile * np.sqrt(variance) * row_lengths(statistics.estimate.solution.factor.root)
        is_vague = (errors > grouped.box.units(coef) / 2)[~grouped.box.is_linear].any()
        is_profile = not (is_exact or asked == "wald" or _has_sandwich(problem)) and len(rows) == n_rows
        if is_vague and len(rows) < n_rows <= MOST_HELD:
            return fit_equation(problem, needs_profile=True)
        if not (is_profile or is_vague) or len(rows) < n_rows:
            break
        is_profile |= is_exact
        is_joint = grouped.rest.size and len(coef) <= JOINT_SLOTS
        profiler = Solver.of(replace(grouped, column=None), rows, solver.tolerance) if is_joint else solver
        ends, lowest = profiler.profiles(coef, errors, quantile**2 * variance)
        # A profile can stray into a lower minimum than the search found.
        fall = fit.squares - solver.products(lowest[grouped.slots], np.arange(len(grouped.slots)))[:, -1, -1]
        if attempt == MOST_RESTARTS or not min(fall.sum(), fall.max()) > 0.01 * variance:
            break
        coef, fit = solver.solve(grouped.in_order(lowest))
    uncertainty, findings = infer(Covariance(statistics, choose_errors(statistics)))
    if ends is not None:
        ends = opened_where_flat(ends, statistics, grouped, rows)
        # Where the derivatives are dependent, an open parameter's standard error would be only that of the ridge.
        is_dependent = is_singular(fit.products[:, : grouped.n_own, : grouped.n_own])
        lacks_error = np.isnan(ends).any(axis=1) & np.isin(np.arange(len(ends)), grouped.own[is_dependent]) | is_exact
        by_slot = zip(findings.terms, grouped.equation.design.candidates, strict=True)
        terms = (_with_ends(term, ends[slot].tolist(), is_profile, lacks_error[slot]) for term, slot in by_slot)
        findings = replace(findings, terms=tuple(terms), inference=Inference("F profile" if is_profile else "t"))
    model = replace(assemble(problem, coef, coef, sums.moments, uncertainty, findings), steps={})
    notes = diagnoses(model, statistics, grouped, rows, rival, ends)
    return model.with_findings(notes=(*notes, *model.findings.notes))


def _about_constant(middle: float, rows: Block) -> Quadratic:
    """`block_quadratic` of the intercept alone, which spares the Gram matrix of every group."""
    weighted = rows.weight * (misses := middle - rows.y)
    gram, moments = Gram(np.array([[rows.weight.sum()]])), replace(rows, compiled=False).moments
    return Quadratic(float(weighted @ misses) / 2, weighted.sum(keepdims=True), gram, moments)


def _minimum(problem: Problem, grouped: Grouped, rows: Block, share: float) -> tuple[Solver, Vector, Minima, Vector]:
    """Search the `rows` that are held, and finish on all. The last result is any rival minimum, by slot."""
    starts, n_rows = find_starts(grouped, rows), problem.data.n_rows
    grouped = replace(grouped, sizes=starts.sizes)
    # A user's own equation is refined to the last digit where that takes milliseconds.
    solver = Solver.of(grouped, rows, 1e-24 if n_rows <= 1000 and not grouped.shapes else 1e-15)
    coef, fit = solver.solve(starts.best)
    check_peak(grouped, rows, fit)
    check_identified(solver, rows, fit)
    if len(rows) < n_rows:
        solver = Solver(grouped, problem.rows.map(grouped.stack), n_rows, 1e-14)
        coef, fit = solver.solve(coef)
    return solver, *_lower_of_two(solver, coef, fit, starts, share)


def _grouped(problem: Problem) -> Grouped:
    """Refuses what is past the limits."""
    for (each,) in problem.formula.terms:
        if each.op == "column" and each.name not in problem.design.numbers:
            raise SurelineError(
                _(
                    "{column!r} holds labels, so it cannot be part of the arithmetic. For a parameter that differs "
                    "among them, write it as in a[{column}].",
                    column=each.name,
                )
            )
    grouped = _with_bounds_and_start(Grouped.of(problem.formula, problem.design), problem.spec)
    design = grouped.equation.design
    if grouped.rest.size > MOST_SHARED:
        raise SurelineError(
            _(
                "Besides those for each {column}, the equation has {count:,} coefficients, and the limit is {most}. "
                "Make one column of the combinations, and group by that.",
                column=grouped.column,
                count=grouped.rest.size,
                most=MOST_SHARED,
            )
        )
    if _has_sandwich(problem) and len(design.candidates) > MOST_IN_SANDWICH:
        raise SurelineError(
            _(
                "Robust and clustered errors are limited to {most:,} of an equation's coefficients, and this has "
                "{count:,}. Fit fewer groups at a time.",
                most=MOST_IN_SANDWICH,
                count=len(design.candidates),
            )
        )
    return grouped


def _with_bounds_and_start(grouped: Grouped, spec: Spec) -> Grouped:
    design, lower, upper, start = grouped.equation.design, grouped.lower, grouped.upper, grouped.start
    for slots, (low, high) in _by_slots(design, "bounds", spec.bounds):
        lower = with_values(lower, slots, -np.inf if low is None else low)
        upper = with_values(upper, slots, np.inf if high is None else high)
    for slots, value in _by_slots(design, "start", spec.start):
        start = with_values(start, slots, value)
    grouped = replace(grouped, lower=lower, upper=upper, start=start)
    if outside := np.flatnonzero((start < lower) | (start > upper)).tolist():
        name = design.names[outside[0]]
        raise SurelineError(_("The start of {name} is outside its bounds. Move it inside.", name=name))
    if negative := np.flatnonzero(grouped.box.is_positive & ((start <= 0) | (upper <= 0))).tolist():
        name = design.names[negative[0]]
        raise SurelineError(_("{name} is above zero, and so must its start and its upper bound be.", name=name))
    return grouped


def _by_slots(design: Design, keyword: str, given: Mapping[str, Any]) -> Iterator[tuple[Indices, Any]]:
    """What an option gives each parameter. One group's comes last, to override that of all the groups."""
    slots = {name: [slot] for slot, name in design.names.items()}
    slots |= {term.name: list(design.slots[term]) for term in design.terms}
    for name in sorted(given, key=lambda name: "[" in name):
        if name not in slots:
            raise SurelineError(
                _(
                    "{option} names {name!r}, which is no parameter. The parameters are {names}.",
                    option=option(keyword),
                    name=name,
                    names=listed(design.names.values(), 12),
                )
            )
        yield np.array(slots[name]), given[name]


def _has_sandwich(problem: Problem) -> bool:
    return problem.spec.errors == "robust" or "cluster" in problem.roles or problem.weight_kind == "sampling"


def _rows_held(problem: Problem, grouped: Grouped, is_asked: bool) -> Block:
    """All of them where profiles are affordable or asked for, and else a fair share of each group's."""
    data = problem.data
    block = partial(Block, problem.design, problem.outcome)
    if is_asked and data.n_rows > MOST_HELD:
        raise SurelineError(
            _(
                "Profile intervals are limited to {most:,} rows. Omit {option}.",
                most=MOST_HELD,
                option=option("inference", "profile"),
            )
        )
    if is_asked or data.n_rows <= min(max(PROFILE_ROWS, PROFILE_GROUP_ROWS * len(grouped.slots)), MOST_HELD):
        return block(data.sample if data.is_small else gather(data.table.rows))
    if not problem.design.categories:
        return block(data.subset(PILOT_ROWS))
    return block(gather(problem.rows, partial(_fair_share, problem.rows.reduce(_level_counts, add_each))))


def _level_counts(rows: Block) -> list[AnyArray]:
    return [np.bincount(codes, minlength=len(rows.design.levels[name])) for name, codes in rows.levels.items()]


def _fair_share(counts: list[AnyArray], rows: Block) -> Batch:
    each = zip(counts, rows.levels.values(), strict=True)
    return by_chance(
        rows.batch, np.max([max(PILOT_ROWS / len(n), PROFILE_GROUP_ROWS) / n[at] for n, at in each], axis=0)
    )


def _lower_of_two(
    solver: Solver, coef: Vector, fit: Minima, starts: Starts, share: float
) -> tuple[Vector, Minima, Vector]:
    """With the other minimum by slot, where it raises the squares by less than this `share`, and else NaN.

    Of two that are about as good, the one that the user's start leads to is the fit.
    """
    grouped, rival = solver.grouped, np.full(len(coef), np.nan)
    own = grouped.own
    if not len(groups := np.flatnonzero(~np.isnan(starts.second[own]).any(axis=1))):
        return coef, fit, rival
    other = solver.own(with_values(coef, own[groups], starts.second[own[groups]]), groups)
    size = np.vecdot(fit.products.diagonal(0, 1, 2)[:, :-1], fit.theta**2).sum()  # beside which rounding is measured
    rise = (other.squares - fit.squares[groups]) / (share * fit.squares.sum() + 1e-20 * size)
    is_close = other.is_settled & (np.abs(rise) < 1)
    is_taken = other.is_settled & (rise < np.where(starts.is_second_given[own[groups, 0]], 1, -1e-4))
    theirs, ours = other.theta[:, : grouped.n_own], coef[own[groups]]
    rival[own[groups[is_close]]] = np.where(is_taken[:, None], ours, theirs)[is_close]
    if is_taken.any():
        coef, fit = solver.solve(with_values(coef, own[groups[is_taken]], theirs[is_taken]))
    return coef, fit, rival


def _check_settled(grouped: Grouped, fit: Minima) -> None:
    if not fit.is_settled.all():
        own = grouped.own[~fit.is_settled]
        raise SurelineError(
            _(
                "The fit did not converge for {names}, so there is no result. Put a number in the place of a "
                "parameter that the data say little of, or give {bounds}. Count years from the first, "
                "as in year - 1990.",
                names=listed(grouped.equation.design.names[slot] for slot in own.ravel().tolist()),
                bounds=option("bounds"),
            )
        )


def _estimate(problem: Problem, grouped: Grouped, coef: Vector, fit: Minima, sums: Quadratic) -> Estimate:
    equation = grouped.equation
    tangent = partial(Tangent, equation=equation, columns=problem.design, coef=coef)
    problem, shown = replace(problem, design=equation.design, block=tangent), equation.design.candidates
    solution = Solution(coef, _factor(problem, grouped, fit), fit.squares.sum() / 2, sums.moments)
    variation = total_squares(sums, intercept=True)
    return Estimate(problem, "nls", solution, len(shown), coef, lambda by_slot: by_slot, shown, variation=variation)


def _factor(problem: Problem, grouped: Grouped, fit: Minima) -> Factor:
    """Of J'WJ. A parameter that has run off leaves that singular, so it gets a ridge, and a vast variance."""
    slots, k, free = grouped.slots, grouped.n_own, problem.design.candidates
    grams, is_dense = fit.products[:, :-1, :-1].copy(), len(free) < POLICY.many_levels or _has_sandwich(problem)
    is_doubtful, diagonals = is_singular(grams[:, :k, :k]), np.einsum("bii->bi", grams)
    diagonals += 1e-24 * (fit.squares.sum() + 1e-200) / grouped.box_of(slots).units(fit.theta) ** 2
    for ridge in (10 * RIDGE * is_doubtful[:, None], 100 * RIDGE):
        diagonals *= 1 + ridge
        own = np.concatenate([np.zeros((len(slots), k, 1)), grams[:, :k, k:], grams[:, :k, :k]], axis=2)
        gram = Gram(
            np.pad(grams[:, k:, k:].sum(axis=0), (1, 0)), (Blocks.of(slots[:, :k], own, 1 + grouped.rest.size),)
        )
        if (factor := cholesky(np.asarray(gram) if is_dense else gram, free)) is not None:
            if is_dense and not is_doubtful.any() and 1e6 < factor.inflation < 1e12:
                return factor.with_rest(row_triangle(problem.rows, free, row_weights))
            return factor
    raise NotConvergedError


def _with_ends(term: Coefficient, profiled: list[float], is_profile: bool, lacks_error: bool) -> Coefficient:
    """What the profile leaves open is open under any errors. A parameter that has run off has no standard error."""
    is_open = np.isnan(profiled).tolist()
    ends = profiled if is_profile else (term.lower, term.upper)
    low, high = (None if open_end else end for end, open_end in zip(ends, is_open, strict=True))
    most = 30 * (abs(term.coef) if any(is_open) else profiled[1] - profiled[0])
    if lacks_error or all(is_open) or (term.std_err or 0) > most:
        return Coefficient(term.name, term.coef, None, *((low, high) if is_profile else (None, None)))
    return replace(term, lower=low, upper=high)
