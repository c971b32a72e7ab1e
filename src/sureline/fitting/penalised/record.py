"""A path as the model keeps it: in the user's names and units."""

import math
import operator
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.fitting.penalised.formulation import Formulation
from sureline.fitting.problem import Problem
from sureline.inference.uncertainty import finite
from sureline.model.path import Measure, PenaltyPath
from sureline.solvers.penalised.losses import Folded
from sureline.solvers.penalised.path import History
from sureline.table.labels import label_text

MOST_TRACES = 40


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
    elif family.ratio == "rate":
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
