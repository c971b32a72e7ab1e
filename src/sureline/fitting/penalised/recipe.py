"""The recipe for a lasso, an elastic net, and a ridge that is tuned or too wide to factor."""

import math
import operator
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import Mask, Matrix, Vector
from sureline.design.units import to_user_units
from sureline.fitting.penalised.folds import Folds, choose_folds
from sureline.fitting.penalised.formulation import Formulation, formulate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.straight import estimate_straight
from sureline.fitting.results.coefficients import plain_coefficients, plain_cuts
from sureline.fitting.results.conclude import assemble, conclude
from sureline.fitting.results.statistics import target_sums
from sureline.fitting.ridge import keeps_covariance
from sureline.inference.uncertainty import finite
from sureline.model import Findings, Goodness, Model, PathModel
from sureline.model.findings import Measure, PenaltyPath, Reading
from sureline.notes import Note
from sureline.notes.fit import EmptyCells, NothingPredicts, Penalised
from sureline.solvers.penalised.losses import Folded, to_family
from sureline.solvers.penalised.path import FoldFits, History, follow, tune
from sureline.solvers.solution import NotConvergedError
from sureline.solvers.theta import best_shape
from sureline.spec import Spec
from sureline.table.labels import label_text

# On the way to a given penalty. Many make a better picture, and few save passes.
SMALL_STEPS, LARGE_STEPS = 30, 10
MAX_ROUNDS, TUNED_ROUNDS = 200, 6
MOST_TRACES = 40


@dataclass(frozen=True)
class PathFit:
    """The fit at the chosen penalty. Coordinate descent factors nothing, so it has no covariance."""

    problem: Problem
    coef: Vector
    loss: float
    null_loss: float  # with no terms
    moments: Matrix
    path: PenaltyPath


def fit_penalised(problem: Problem, asked: Spec, note: Note | None) -> Model:
    """`note` says why the problem has a penalty that was not `asked` for."""
    found = _with_best_shape(problem) if problem.family.estimates_shape else follow_path(problem)
    problem, path = found.problem, found.path
    first = [note] if note else []
    last = [NothingPredicts()] if path.n_folds and not path.chosen and path.n_terms else []
    if not keeps_covariance(problem):
        return PathModel.of(_without_covariance(found, [*first, *last]), spec=asked, path=path)
    ridge = estimate_straight(replace(problem, spec=replace(problem.spec, alpha=path.alpha), start=found.coef))
    problem = replace(ridge.problem, spec=problem.spec, start=None)
    model = conclude(replace(ridge, problem=problem, notes=(*first, *ridge.notes, *last)))
    return PathModel.of(model, spec=asked, path=path)


def _without_covariance(found: PathFit, notes: list[Note]) -> Model:
    problem, design, layout, ratio = (
        found.problem,
        found.problem.design,
        found.problem.layout,
        found.problem.spec.l1_ratio,
    )
    user_coef = layout.in_each_copy(partial(to_user_units, design), found.coef)
    shown = layout.places(design.candidates[1:] if layout.parallel else design.candidates)
    if design.n_unlisted:
        shown = shown[(found.coef[shown] != 0) | (shown % design.n_slots == 0)]
    if empty := [design.slot_names[slot] for slot in design.empty_slots]:
        notes.append(EmptyCells(tuple(empty)))
    findings = Findings(
        "lasso" if ratio == 1 else "elastic net" if ratio else "ridge",
        Reading.of(problem.data),
        tuple(plain_coefficients(problem, user_coef, shown)),
        _goodness(found),
        cuts=plain_cuts(problem, user_coef),
        notes=(*notes, Penalised(bool(ratio))),
    )
    return assemble(problem, found.coef, user_coef, found.moments, None, findings)


def _goodness(found: PathFit) -> Goodness:
    problem, family = found.problem, found.problem.family
    if family.is_quadratic:
        return Goodness(r_squared=max(1 - max(found.loss, 0) / found.null_loss, 0.0) if found.null_loss > 0 else None)
    if problem.weight_kind == "sampling":
        return Goodness()
    constant = 0.0 if family.kind.takes_labels else float(target_sums(problem)[0])
    return Goodness(log_likelihood=finite(family.log_likelihood(found.loss, constant, problem.n)))


def _with_best_shape(problem: Problem) -> PathFit:
    """The path and the negative binomial's shape take turns. A tuned penalty moves a little at each, so few will do."""
    is_tuned, last_change = problem.spec.alpha == "auto", math.inf
    for rounds in range(MAX_ROUNDS):
        found, shape = follow_path(problem), problem.outcome.shape
        better = best_shape(problem.rows, found.coef, shape)
        change = abs(better - shape) / max(better, shape, 1e-300)
        tolerance = 1e-3 if is_tuned else 1e-9 if problem.data.is_small else 1e-6
        if change <= tolerance or last_change <= change < 1e-5 or (is_tuned and rounds == TUNED_ROUNDS):
            return found
        problem, last_change = problem.with_shape(better), change
    raise NotConvergedError


def follow_path(problem: Problem) -> PathFit:
    spec, design, layout = problem.spec, problem.design, problem.layout
    folds = choose_folds(problem) if spec.alpha == "auto" else Folds(0)
    formulation = formulate(problem, folds)
    fits = _fits(problem, formulation)
    start = np.zeros(formulation.layout.size)
    start[0] = formulation.start
    max_gradient = fits.begin(start)
    history = History(partial(standardised, formulation), list(fits.points))
    if spec.alpha == "auto":
        point = tune(fits, history, max_gradient, _curvature(problem, fits), wide=problem.n < len(design.candidates))
    else:
        point = follow(fits, history, spec.alpha, max_gradient, SMALL_STEPS if problem.data.is_small else LARGE_STEPS)
    coef = to_family(layout, formulation.layout.in_each_copy(formulation.to_slots, point.coef))
    path, null_loss = record(problem, formulation, history), history.without_terms[-1].loss
    return PathFit(problem, coef, point.loss, null_loss, formulation.moments, path)


def _fits(problem: Problem, formulation: Formulation) -> FoldFits:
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


def _curvature(problem: Problem, fits: FoldFits) -> float:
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
    if family.kind.takes_labels or (family.estimates_dispersion and not family.is_quadratic):
        return 1.0
    return float(np.abs(problem.sample.y).mean()) + 1.0 * family.is_quadratic or 1.0


def standardised(formulation: Formulation, coef: Vector) -> Vector:
    """The penalised coefficients by slot, per standard deviation."""
    layout = formulation.layout
    return np.concatenate(
        [formulation.to_slots(layout.column(coef, k)) * formulation.slot_spreads for k in range(layout.copies)]
    )


def record(problem: Problem, formulation: Formulation, history: History) -> PenaltyPath:
    design, outcome, copies = problem.design, problem.outcome, formulation.layout.copies
    # The largest at the chosen penalty, and then of those that come in later.
    ranked = [
        kept[np.argsort(-np.abs(values))] for kept, values in (history.largest[history.chosen], history.largest[-1])
    ]
    places = np.array(list(dict.fromkeys(np.concatenate(ranked).tolist()))[:MOST_TRACES], dtype=np.intp)
    labels = [f" ({label_text(label)})" for label in outcome.classes or ()] if copies > 1 else [""]
    names = (design.name_of(place % design.n_slots) + labels[place // design.n_slots] for place in places.tolist())
    traces = (tuple(float(f"{x:.5g}") for x in trace) for trace in (history.traces(places) * outcome.scale).tolist())
    n_terms = copies * (len(design.candidates) - design.intercept)
    path = PenaltyPath(
        tuple(history.alphas), history.chosen, tuple(history.n_kept), n_terms, dict(zip(names, traces, strict=True))
    )
    return _with_scores(path, problem, formulation, history) if np.count_nonzero(formulation.fold_weights) > 1 else path


def _with_scores(path: PenaltyPath, problem: Problem, formulation: Formulation, history: History) -> PenaltyPath:
    family, weights = problem.family, formulation.fold_weights
    sums = np.array([[point.held_out for point in history.without_terms[:-1]], *history.held_out])
    measure: Measure = "log loss"
    if family.is_quadratic:
        measure, sums = "mean squared error", 2 * np.maximum(sums, 0) * np.float64(problem.outcome.scale) ** 2
    elif family.is_log_linear:
        least = formulation.rows.reduce(partial(_least_losses, n_folds=len(weights)), operator.add)
        measure, sums = "mean deviance", 2 * (sums - least)
    scores, used = sums.sum(axis=1) / weights.sum(), weights > 0
    variances = np.average((sums[:, used] / weights[used] - scores[:, None]) ** 2, axis=1, weights=weights[used])
    std_errs = np.sqrt(variances) / math.sqrt(used.sum() - 1)
    return replace(
        path,
        n_folds=len(weights),
        measure=measure,
        scores=tuple(map(finite, scores[1:])),
        std_errs=tuple(map(finite, std_errs[1:])),
        baseline=finite(scores[0]),
    )


def _least_losses(piece: Folded, n_folds: int) -> Vector:
    """Of each fold, were every row fitted exactly."""
    block, family, shape = piece.block, piece.block.family, piece.block.outcome.shape
    score = family.start(block.y)
    least = family.derivatives(score, block.y, shape)[0] - family.deviance(block.y, family.mean(score), shape) / 2
    return np.asarray(np.bincount(piece.folds, block.weight * least, n_folds)[:n_folds], dtype=np.float64)
