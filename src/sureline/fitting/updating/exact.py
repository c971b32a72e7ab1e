"""Updating least squares, whose loss is its own quadratic."""

from dataclasses import replace

import numpy as np

from sureline.design.quadratic import total_quadratic
from sureline.errors import SurelineError
from sureline.fitting.plan import LEAST_TUNED_ROWS, count_terms
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.recipes.identify import identify
from sureline.fitting.recipes.likelihood import as_estimate
from sureline.fitting.recipes.straight import total_squares
from sureline.fitting.rules import REFIT
from sureline.language import _, sentences
from sureline.model.findings import PenaltyPath
from sureline.notes.fit import StillWide
from sureline.solvers.solution import Solution

MOST_PASSES = 6


def update_least_squares(problem: Problem, before: PenaltyPath | None, streaming: bool) -> Estimate:
    """While there are more terms than rows, a ridge stands in, as one did `before`. It leaves no lasting mark."""
    if problem.spec.alpha != 0 or problem.design.eliminated or problem.data.n_rows < LEAST_TUNED_ROWS:
        return _least_squares(problem)
    n_terms, n_rows = count_terms(problem.design), problem.data.n_rows
    if n_terms <= max(problem.n, n_rows):
        plain = _least_squares(problem)
        if before is None or not plain.dropped or plain.solution.loss > 1e-12 * (plain.variation or 0):
            return plain
        n_rows = round(plain.edf)  # the others are copies, which settle nothing
    if before is not None and before.n_folds and not streaming:
        fault = _(
            "With more terms than rows the fit has a tuned penalty, which cannot be updated, and there would still be "
            "{terms:,} terms for {rows:,} rows.",
            terms=n_terms,
            rows=n_rows,
        )
        more = _("Or add at least {count:,} more in one update.", count=n_terms - n_rows)
        raise SurelineError(sentences(fault, REFIT, more))
    alpha = float(n_terms)  # as if the terms together explained half of the target's variance
    estimate = _least_squares(replace(problem, spec=replace(problem.spec, alpha=alpha)))
    n_penalised = len(estimate.shown) - problem.design.intercept
    path = PenaltyPath((alpha,), 0, (n_penalised,), n_penalised, {})
    return replace(estimate, path=path, notes=(StillWide(n_terms, n_rows), *estimate.notes))


def _least_squares(problem: Problem) -> Estimate:
    design, earlier = problem.design, problem.earlier
    assert earlier is not None
    coef = np.zeros(design.n_slots)
    if design.intercept:  # the earlier rows' mean, so that a far-off target loses no digits
        coef[0] = (earlier.hessian @ earlier.coef - earlier.gradient)[0] / earlier.hessian[0, 0]
    sums = earlier.added_to(total_quadratic(problem.rows, coef), coef)
    variation = total_squares(sums, design.intercept)
    kept, previous = identify(problem, sums.hessian), np.inf
    factor = kept.rank.factor
    # The first step solves it. The others take up rounding, and the last sums give the loss without cancelling.
    for passes in range(MOST_PASSES):
        gradient = sums.gradient + kept.penalty(problem.layout) @ coef
        step = factor.solve(gradient)
        decrement = float(gradient @ step)
        if passes and (decrement <= 1e-22 * sums.value / problem.n or decrement > previous / 4):
            break
        coef, previous = coef - step, decrement
        sums = earlier.added_to(total_quadratic(problem.rows, coef), coef)
    solution = Solution(coef, factor, max(sums.value, 0.0), sums.moments, (coef, sums))
    return replace(as_estimate(problem, kept, solution, kept.notes()), variation=variation)
