"""Finding the maximum of the likelihood, or finding out that there is none."""

from contextlib import suppress
from dataclasses import replace

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.design.quadratic import starting_quadratic
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.identify import Identified, identify
from sureline.fitting.recipes.level_likelihood import despite_doubt, with_matching_totals
from sureline.fitting.recipes.warm_start import start_from_gram, start_from_sample
from sureline.policy import POLICY
from sureline.solvers.likelihood import DoubtfulError, Likelihood, has_settled, maximum_likelihood
from sureline.solvers.newton import newton_iterates
from sureline.solvers.one_sided import has_pure_level, one_sided
from sureline.solvers.separation import Separation, find_separation
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import LocalRows
from sureline.table.sampling import thinned

# How far any one term may still move a score. Standard errors are then right to half of this, and the
# coefficients, which take that last step, to its square.
SMALL_TOLERANCE, LARGE_TOLERANCE = 1e-9, 2e-6


def attempt_likelihood(problem: Problem, candidates: Indices | None = None) -> tuple[Identified, Solution | Separation]:
    design, layout, family, is_small = problem.design, problem.layout, problem.family, problem.data.is_small
    exists = not family.can_escape or (candidates is None and problem.spec.alpha not in (0, "auto"))
    is_separated = not exists and bool(design.coded) and not design.absorbed and has_pure_level(problem.rows, family)
    zero, known = np.zeros(layout.size), problem.start if candidates is None else None
    if is_small or design.eliminated:
        sums = starting_quadratic(problem.rows, design.n_slots)
        kept = identify(problem, sums.hessian, candidates)
        start = zero if known is None else known
        if known is None and not is_separated:
            start = start_from_gram(problem, kept, sums, SMALL_TOLERANCE / 20)
            if design.eliminated and (design.absorbed or not kept.dropped):
                start = with_matching_totals(problem, start)
    else:
        kept, start = start_from_sample(problem, candidates, LARGE_TOLERANCE / 10, known)
        if not exists and (plain := _plainly_separated(problem, kept.free, start)):
            return kept, plain
    if is_separated:
        return kept, find_separation(problem.rows, problem.sample, kept.free, zero)
    likelihood = Likelihood(problem.rows, layout.free(kept.free), kept.penalty(layout))
    try:
        return kept, _maximum(problem, likelihood, start, exists)
    except DoubtfulError as doubt:
        if design.absorbed:
            return kept, despite_doubt(problem, likelihood, doubt.coef, kept.rank.factor.inflation)
        separation = find_separation(problem.rows, problem.sample, kept.free, doubt.coef)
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
