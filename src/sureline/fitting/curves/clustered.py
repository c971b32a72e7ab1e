"""Smoothness where rows are related. REML takes them as independent, and would draw each cluster's own noise."""

import numpy as np

from sureline.arrays import Vector
from sureline.fitting.curves.report import Piece, pieces
from sureline.fitting.problem import Problem
from sureline.inference.sandwich import cluster_meat
from sureline.solvers.reml import Smoothed, Smoothing, refit

FIRST_STIFFENING = 12.0  # in the logarithm of a strength, which divides the degrees of freedom by about 20
ROUNDS, SETTLED = 10, 0.05


def stiffened(problem: Problem, task: Smoothing, independent: Smoothed) -> tuple[Smoothed, Vector]:
    """REML with each curve's likelihood divided by its design effect. Also gives those, by coefficient.

    A rough curve hides how much clusters vary, so this starts from stiff ones, and loosens them as far as is safe.
    """
    weakest, curves = independent.choice.strengths, list(pieces(problem.design))
    strongest = np.maximum([each.strongest for each in independent.choice.penalties], weakest)
    fit = refit(task, independent, np.minimum(weakest + FIRST_STIFFENING, strongest))
    for _ in range(ROUNDS):
        at, effects = fit.choice.strengths, _design_effects(problem, fit, curves)
        bounds = zip(weakest - at, strongest - at, effects, strict=True)
        changes = np.array([fit.choice.best_change(j, *each)[0] for j, each in enumerate(bounds)])
        if np.abs(changes).max() < SETTLED:
            break
        fit = refit(task, fit, at + changes)
    by_slot = np.ones(problem.layout.size)
    for curve, effect in zip(curves, effects, strict=True):
        by_slot[curve.slots] = effect
    return fit, by_slot


def _design_effects(problem: Problem, fit: Smoothed, curves: list[Piece]) -> Vector:
    """How many times more each curve varies from sample to sample than it would with independent rows."""
    root = fit.choice.factor.root
    meat, count = cluster_meat(problem.rows, fit.solution, problem.data.table.origin.labels)
    information, effects = fit.dispersion * root.T @ fit.sums.hessian @ root, []
    for curve in curves:
        shape = curve.shape(fit)
        spread = root[shape.slots].T @ shape.gram @ root[shape.slots]
        left = max(1 - (1 + shape.rank) / count, 0.25)  # of the clusters' variance, in the residuals
        effects.append(np.sum(spread * meat) / np.sum(spread * information) / left)
    return np.fmax(effects, 1.0)
