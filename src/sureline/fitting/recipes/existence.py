"""Finding the maximum of the likelihood, or finding out that there is none."""

from contextlib import suppress
from dataclasses import replace
from itertools import islice

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.design.quadratic import starting_quadratic
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.identify import Identified, identify
from sureline.fitting.recipes.warm_start import start_from_gram, start_from_sample
from sureline.language import _
from sureline.names import listed
from sureline.policy import POLICY
from sureline.solvers.likelihood import Likelihood, MaybeInfiniteError, has_settled, maximum_likelihood
from sureline.solvers.newton import newton_iterates
from sureline.solvers.separation import Separation, find_separation, has_pure_level, one_sided
from sureline.solvers.solution import LevelsApartError, NotConvergedError, Solution
from sureline.table.rows import LocalRows
from sureline.table.sampling import thinned

# How far any one term may still move a score. Standard errors are then right to half of this, and the
# coefficients, which take that last step, to its square.
SMALL_TOLERANCE, LARGE_TOLERANCE = 1e-9, 2e-6
FURTHER_STEPS = 40  # of Newton's method, before an estimate beside absorbed levels is called infinite


def attempt_likelihood(problem: Problem, candidates: Indices | None = None) -> tuple[Identified, Solution | Separation]:
    design, layout, family, is_small = problem.design, problem.layout, problem.family, problem.data.is_small
    has_ridge = candidates is None and problem.spec.alpha not in (0, "auto")
    exists = not family.can_escape or (has_ridge and len(design.absorbed_terms) < 2)
    is_separated = not exists and bool(design.coded) and not design.absorbed and has_pure_level(problem.rows, family)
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
