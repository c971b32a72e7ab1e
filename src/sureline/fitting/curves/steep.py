"""Curves that separate the outcomes, or nearly.

They are steep, but their standard errors are larger still (the Hauck-Donner effect). The band then runs from 0 to 1,
and Wald's test calls the strongest effects flat.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from sureline.design.block import Block
from sureline.fitting.curves.binning import CHECKED_ROWS
from sureline.fitting.curves.report import Piece
from sureline.fitting.curves.straight import Straight
from sureline.fitting.problem import Problem
from sureline.inference.flatness import FittedCurve
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import minimise
from sureline.solvers.reml import Smoothed
from sureline.solvers.solution import NotConvergedError
from sureline.table.sampling import thinned

STEEP = 8.0  # a rise in the score, over the middle 80% of the curve's rows
CERTAIN = 5.0  # in log-odds


def has_run_away(problem: Problem, fit: Smoothed, straight: Straight) -> bool:
    """Whether most rows are given their class for certain, though the band leaves it in doubt."""
    if not problem.family.kind.has_boundary or straight.separation is not None:
        return False
    sample = _sample(problem)
    sizes = np.abs(scores := sample.matvec(fit.solution.coef))
    if np.median(sizes) <= CERTAIN or min(scores.max(), -scores.min()) <= CERTAIN:  # one class may just be rare
        return False
    errors = np.linalg.norm(sample.matvec(fit.solution.factor.root), axis=1)
    return bool(np.mean((sizes > CERTAIN) & (sizes < 2 * errors)) > 0.5)


def shapes(problem: Problem, fit: Smoothed, straight: Straight, curves: Sequence[Piece]) -> tuple[FittedCurve, ...]:
    """For the tests of flatness. A steep curve gets a likelihood ratio too, which costs another fit."""
    found = [each.shape(fit) for each in curves]
    if problem.family.can_escape:
        sample = _sample(problem)
        for k, curve in enumerate(curves):
            if _rise(sample, fit, curve) > STEEP:
                with suppress(NotConvergedError):
                    found[k] = replace(found[k], ratio=_ratio(problem, fit, straight, curve))
    return tuple(found)


def _sample(problem: Problem) -> Block:
    return Block(problem.design, problem.outcome, thinned(problem.data.sample, CHECKED_ROWS))


def _rise(sample: Block, fit: Smoothed, curve: Piece) -> float:
    own = np.zeros(sample.design.n_slots)
    own[curve.slots] = fit.solution.coef[curve.slots]
    values = sample.matvec(own)
    values = values[values != 0]  # its own group's
    return float(np.ptp(np.quantile(values, [0.1, 0.9]))) if len(values) else 0.0


def _ratio(problem: Problem, fit: Smoothed, straight: Straight, curve: Piece) -> float:
    """Of the penalised likelihood, which is what Wald's statistic approximates. The others keep their smoothness."""
    start, free = straight.start(problem), np.setdiff1d(fit.solution.factor.free, curve.slots)
    start[curve.slots] = 0
    flat = minimise(Likelihood(problem.rows, free, fit.choice.penalty, np.inf, expected=True), start, 0.01)
    return 2 * (flat.local.value - fit.solution.loss) - flat.decrement - fit.choice.roughness
