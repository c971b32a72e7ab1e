"""The recipe for maximum likelihood, and for Firth's estimate where that has none."""

import operator
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.design.quadratic import starting_quadratic
from sureline.errors import SurelineError
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.blame import blame
from sureline.fitting.recipes.existence import attempt_likelihood, with_expected_information
from sureline.fitting.recipes.identify import Identified
from sureline.model.findings import Method
from sureline.notes import Note
from sureline.notes.fit import Remedy
from sureline.solvers.firth import FirthLikelihood, firth_estimate, grouping_for
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Objective
from sureline.solvers.outer import Outer
from sureline.solvers.separation import Kind, Separation, separates_completely
from sureline.solvers.solution import Solution
from sureline.solvers.theta import best_shape
from sureline.table.rows import LocalRows

MOST_INFLATION = 0.01  # of the predicted total of counts, by a penalty that was not asked for


def estimate_likelihood(problem: Problem) -> Estimate:
    kept, result = attempt_likelihood(problem)
    layout, notes, firth = problem.layout, kept.notes(), problem.spec.firth
    free = layout.free(kept.free)
    strength = 1.0
    if isinstance(result, Separation):
        remedy: Remedy = "firth as asked" if firth else "none"
        if firth == "auto":
            strength = _firth_strength(problem, len(free))
            remedy = "firth" if strength == 1 else "weak firth"
        note = blame(problem, kept.free, result, remedy)
        if not firth:
            raise SurelineError(str(note))
        notes = (*notes, note) if note.warns else (note, *notes)
    objective: Objective
    method: Method
    if isinstance(result, Separation) or (firth != "auto" and firth):
        rows = replace(problem, many_passes=True).rows
        objective = penalised = FirthLikelihood(rows, free, problem.family, problem.design, strength=strength)
        near = result.start if isinstance(result, Separation) else None
        start = _firth_start(problem, kept) if near is None else near
        grouping = grouping_for(problem.sample, kept.free) if problem.data.is_small else None
        method, solution = "firth", firth_estimate(penalised, start, near is not None, grouping)
    else:
        objective = Likelihood(problem.rows, free, kept.penalty(layout))
        method, solution = "mle" if kept.ridge is None else "ridge", result
    if problem.family.estimates_shape:
        problem, objective, solution = _with_best_shape(problem, objective, solution.coef)
    estimate = replace(
        as_estimate(problem, kept, method, solution, notes), objective=None if problem.design.eliminated else objective
    )
    return (
        replace(estimate, separation=_kind(problem, result, solution)) if isinstance(result, Separation) else estimate
    )


def _with_best_shape(problem: Problem, objective: Objective, coef: Vector) -> tuple[Problem, Objective, Solution]:
    """From the fit at another shape, usually the Poisson one. Whether an estimate exists does not depend on it."""
    is_small = problem.data.is_small
    outer = Outer(
        objective, problem.outcome.shape or (0.0 if is_small else best_shape(LocalRows([problem.sample]), coef, 0.0))
    )
    solution = outer.optimise(coef, 1e-17 if is_small else 1e-8).solution()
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
    allowed = max(MOST_INFLATION * problem.rows.reduce(_events, operator.add), 1.0)
    return min(allowed / (n_coefficients / 2), 1.0)


def _events(block: Block) -> float:
    return float(block.weight @ block.y)


def _kind(problem: Problem, found: Separation, firth: Solution) -> Kind:
    """Where the linear programs were spared, Firth's own estimate may prove the separation complete."""
    if found.direction.any() or found.start is not None:
        return found.kind
    return "complete" if separates_completely(problem.rows, firth.coef) else found.kind


def as_estimate(
    problem: Problem, kept: Identified, method: Method, solution: Solution, notes: tuple[Note, ...]
) -> Estimate:
    layout = problem.layout
    report = partial(layout.in_each_copy, kept.report)
    # A ridge fit exists either way, so then nobody asked.
    checked = kept.ridge is None and problem.family.can_escape
    return Estimate(
        problem,
        method,
        solution,
        float(kept.penalty(layout).edf(solution.factor).sum()),
        report(solution.coef),
        report,
        layout.places(kept.free[1:] if layout.parallel else kept.free),  # cuts stand for the intercept
        kept.dropped,
        notes,
        separation="none" if checked else None,
    )


def _firth_start(problem: Problem, kept: Identified) -> Vector:
    """Zero is no natural place for counts, whose scale is their own."""
    if problem.start is not None:
        return problem.start
    if problem.family.kind.predicts_probability and not problem.design.offsets:
        return np.zeros(problem.layout.size)
    sums = starting_quadratic(problem.rows, problem.design.n_slots)
    return problem.layout.padded(-kept.rank.factor.solve(sums.gradient))
