"""Finding the maximum of the likelihood, or finding out that there is none, and why."""

from typing import Literal

import numpy as np

from sureline.arrays import Indices
from sureline.design.quadratic import total_quadratic
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.identify import Identified, identify
from sureline.fitting.recipes.warm_start import start_from_sample
from sureline.notes.fit import Separated
from sureline.solvers.likelihood import DoubtfulError, Likelihood, maximum_likelihood
from sureline.solvers.separation import Separation, find_separation, has_pure_level, needed_terms
from sureline.solvers.solution import Solution

# How far any one term may still move a score. Standard errors are then right to half of this, and the
# coefficients, which take that last step, to its square.
SMALL_TOLERANCE, LARGE_TOLERANCE = 1e-9, 2e-6


def attempt_likelihood(problem: Problem, candidates: Indices | None = None) -> tuple[Identified, Solution | Separation]:
    design, zero = problem.design, np.zeros(problem.design.n_slots)
    exists = not problem.family.can_escape or (candidates is None and problem.spec.alpha not in (0, "auto"))
    is_separated = not exists and bool(design.coded) and has_pure_level(problem.rows)
    if problem.data.is_small or is_separated:
        sums = total_quadratic(problem.rows, zero, starting=True)
        kept = identify(problem, sums.hessian, candidates)
        start = -kept.rank.factor.solve(sums.gradient)
    else:
        kept, start = start_from_sample(problem, candidates, LARGE_TOLERANCE / 10)
    if is_separated:
        return kept, find_separation(problem.rows, problem.sample, kept.free, zero)
    likelihood = Likelihood(problem.rows, kept.free, kept.penalty)
    tolerance = SMALL_TOLERANCE if problem.data.is_small else LARGE_TOLERANCE
    try:
        return kept, maximum_likelihood(likelihood, design, start, tolerance=tolerance, exists=exists)
    except DoubtfulError as doubt:
        separation = find_separation(problem.rows, problem.sample, kept.free, doubt.coef)
        if separation.kind != "none":
            return kept, separation
    # From zero, since the start may be what went wrong.
    return kept, maximum_likelihood(likelihood, design, zero, tolerance=tolerance, exists=True)


def separation_note(
    problem: Problem,
    kept: Identified,
    separation: Separation,
    remedy: Literal["firth", "firth as asked", "ridge", "none"],
) -> Separated:
    """Names the columns or levels that are responsible."""
    design, alone, classes = problem.design, separation.one_sided, problem.family.takes_labels
    if separation.kind == "complete":
        by_number = [design.slot_names[slot] for slot in alone[alone < design.n_dense].tolist()]
        names = by_number or needed_terms(problem.rows, kept.free, separation.direction)
        return Separated("complete", tuple(names), classes, remedy)
    moving = np.flatnonzero(np.abs(separation.direction) > 1e-6 * np.abs(separation.direction).max())
    # To move a pure reference level, all the others must move together; they are not to blame.
    blamed = {name for slot in alone.tolist() for name in design.owners[slot].columns}
    others = (slot for slot in moving.tolist() if slot and not blamed.issuperset(design.owners[slot].columns))
    slots = sorted({*alone.tolist(), *others})
    by_levels = len(alone) == len(slots) and (alone >= design.n_dense).all()
    return Separated("levels" if by_levels else "quasi", tuple(design.slot_names[k] for k in slots), classes, remedy)
