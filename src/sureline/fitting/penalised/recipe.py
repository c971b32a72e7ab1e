"""The recipe for a lasso, an elastic net, and a ridge that is tuned or too wide to factor."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Mask, Vector
from sureline.design.units import to_user_units
from sureline.fitting.estimate import Estimate
from sureline.fitting.penalised.applicability import has_bands
from sureline.fitting.penalised.folds import Folds, choose_folds
from sureline.fitting.penalised.formulation import Formulation, formulate
from sureline.fitting.penalised.record import record, standardised
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.straight import estimate_straight
from sureline.model.findings import Method
from sureline.notes import Note
from sureline.notes.fit import EmptyCells
from sureline.notes.penalty import NothingPredicts
from sureline.solvers.factor import Factor
from sureline.solvers.penalised.coefficients import to_family
from sureline.solvers.penalised.newton import Fits
from sureline.solvers.penalised.path import History, follow, tune
from sureline.solvers.solution import Solution

# On the way to a given penalty. Many make a better picture, and few save passes.
SMALL_STEPS, LARGE_STEPS = 30, 10


def estimate_penalised(problem: Problem) -> Estimate:
    spec, design, layout = problem.spec, problem.design, problem.layout
    folds = choose_folds(problem) if spec.alpha == "auto" else Folds(0)
    formulation = formulate(problem, folds)
    fits = _fits(problem, formulation)
    start = np.zeros(formulation.layout.size)
    start[0] = formulation.start
    steepest = fits.begin(start)
    history = History(partial(standardised, formulation), list(fits.points))
    if spec.alpha == "auto":
        point = tune(fits, history, steepest, _curvature(problem, fits), wide=problem.n < len(design.candidates))
    else:
        point = follow(fits, history, spec.alpha, steepest, SMALL_STEPS if problem.data.is_small else LARGE_STEPS)
    coef = to_family(layout, formulation.layout.in_each_copy(formulation.to_slots, point.coef))
    path = record(problem, formulation, history)
    notes: list[Note] = [NothingPredicts()] if path.n_folds and not history.chosen and path.n_terms else []
    if has_bands(problem):
        estimate = estimate_straight(replace(problem, spec=replace(spec, alpha=path.alpha), start=coef))
        return replace(estimate, problem=problem, path=path, notes=(*estimate.notes, *notes))
    if empty := [design.slot_names[slot] for slot in design.empty_slots]:
        notes.append(EmptyCells(tuple(empty)))
    report = partial(layout.in_each_copy, partial(to_user_units, design))
    shown = layout.places(design.candidates[1:] if layout.parallel else design.candidates)
    if design.n_unlisted:
        shown = shown[(coef[shown] != 0) | (shown % design.n_slots == 0)]
    method: Method = "lasso" if spec.l1_ratio == 1 else "elastic net" if spec.l1_ratio else "ridge"
    no_factor = Factor(np.empty(0, np.intp), np.empty((0, 0)), layout.size)
    return Estimate(
        problem,
        method,
        Solution(
            coef, no_factor, max(point.loss, 0.0) if problem.family.is_quadratic else point.loss, formulation.moments
        ),
        math.nan,
        report(coef),
        report,
        shown,
        notes=tuple(notes),
        variation=2 * history.without_terms[-1].loss if problem.family.is_quadratic else None,
        path=path,
    )


def _fits(problem: Problem, formulation: Formulation) -> Fits:
    outcome, ratio, total = problem.outcome, problem.spec.l1_ratio, problem.total_weight
    shares: Vector = 1 - formulation.fold_weights / total
    return formulation.fits(
        formulation.loss,
        formulation.layout.padded(formulation.spreads),
        _free(problem, formulation),
        # The solver's target, and so its coefficients, are the user's over `scale`.
        ratio * outcome.weight_scale / outcome.scale,
        (1 - ratio) * outcome.weight_scale,
        [*shares.tolist(), 1.0],
        problem.data.table.threads if problem.design.n_slots > 100 else 1,
        1e-13 * total * _size_of_slopes(problem),
    )


def _free(problem: Problem, formulation: Formulation) -> Mask:
    by_column = formulation.spreads > 0
    by_column[0] = problem.design.intercept
    free = formulation.layout.padded(by_column, 1).astype(bool)
    free[0] &= formulation.layout.copies == 1  # only the differences between the classes' intercepts count
    return free


def _curvature(problem: Problem, fits: Fits) -> float:
    """Of the loss along a standardised term, roughly, where no term is kept."""
    if problem.family.is_quadratic:
        return problem.total_weight
    # A difference is exact enough for choosing where the path runs.
    whole, step = fits.points[-1], 1e-4 * np.eye(1, len(fits.spreads))[0]
    (moved,) = fits.loss.at([len(fits.points) - 1], [whole.coef + step])
    return max(float(moved.gradient[0] - whole.gradient[0]) / step[0], fits.rounding)


def _size_of_slopes(problem: Problem) -> float:
    """Of what is subtracted to give a row's slope, which sets its rounding."""
    family = problem.family
    if family.takes_labels or (family.estimates_dispersion and not family.is_quadratic):
        return 1.0
    return float(np.abs(problem.sample.y).mean()) + 1.0 * family.is_quadratic or 1.0
