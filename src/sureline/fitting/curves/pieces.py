"""What is told of fitted curves. The weights of a chosen basis mean nothing singly, so each is told as a whole."""

import operator
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.terms import Term
from sureline.design.units import by_key, key_of, to_user_units
from sureline.fitting.curves.search import Fitted, Straight
from sureline.fitting.problem import Problem
from sureline.inference.flatness import FittedCurve
from sureline.inference.sandwich.meat import summed_scores
from sureline.model.findings import CurveSummary
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import minimise
from sureline.solvers.reml import Reml
from sureline.solvers.solution import NotConvergedError

STEEP = 8.0  # a rise in the score, over the middle 80% of the curve's rows
CERTAIN = 5.0  # in log-odds
FIRST_STIFFENING = 12.0  # in log lambda, which divides the degrees of freedom by about 20
ROUNDS, SETTLED = 10, 0.05


@dataclass(frozen=True)
class Piece:
    """One curve, or one group's."""

    name: str
    test_name: str
    slots: Indices  # its straight terms' and then its bases'
    n_bases: int
    level: int  # the slot of the constant over its rows

    def summary(self, fit: Reml) -> CurveSummary:
        return CurveSummary(self.name, max(float(fit.edf[self.slots].sum()), 0.0), self.n_bases)

    def shape(self, fit: Reml) -> FittedCurve:
        gram, slots = fit.working.sums.hessian.rest, self.slots
        sums = gram[self.level, slots]
        centred = gram[np.ix_(slots, slots)] - np.outer(sums, sums) / gram[self.level, self.level]
        return FittedCurve(self.test_name, slots, centred, fit.rank(slots))


def pieces(design: Design) -> Iterator[Piece]:
    for term in design.curved:
        size, name = len(term.basis or ()), ", ".join(each.name for each in term.numbers)
        bases = np.reshape(design.slots[term], (-1, size))
        lines = [design.slots[each] for each in design.terms if each.curve == term.curve and each.basis is None]
        if not term.categories:
            yield Piece(name, f"s({name})", np.r_[*lines, bases[0]], size, 0)
        for group in term.categories:
            for k, slot in enumerate(design.slots[_levels(design, term)]):
                label, own = f"{group.name}[{group.levels[k]}]", [each[k : k + 1] for each in lines]
                yield Piece(f"{name}:{label}", f"s({name}):{label}", np.r_[*own, bases[k]], size, slot)


def centring(problem: Problem, fit: Reml, chosen: Sequence[Piece]) -> Matrix:
    """From the solver's coefficients to those shown: each curve's mean joins the intercept, or its group's level.

    The mean is over the rows of all the groups, so that their levels compare them at equal x.
    """
    design, moved = problem.design, np.eye(problem.layout.size)
    sums = (
        fit.working.sums.hessian[0] if problem.family.is_quadratic else problem.rows.reduce(_column_sums, operator.add)
    )
    # Without an intercept, the levels of one category stand for it.
    whole = (term for term in design.coded if not term.numbers and not any(c.contrasts for c in term.categories))
    constant = [0] if design.intercept else next((design.slots[term] for term in whole), [0])
    for piece in chosen:
        moved[piece.slots, piece.slots] = 0
        levels = np.array([piece.level] if piece.level else constant)
        groups = [each for each in chosen if design.owners[each.slots[-1]] is design.owners[piece.slots[-1]]]
        moved[levels[:, None], piece.slots] = sum(sums[each.slots] for each in groups) / sums[0]
    moved[: design.n_slots] = to_user_units(design, moved[: design.n_slots])
    return moved


def _levels(design: Design, term: Term) -> Term:
    return by_key(design.terms)[key_of((), [term.categories[0].name])]


def _column_sums(block: Block) -> Vector:
    return block.rmatvec(block.weight)


def has_run_away(fitted: Fitted) -> bool:
    """Whether most rows are given their class for certain, though the band leaves it in doubt."""
    if not fitted.problem.family.kind.has_boundary:
        return False
    sizes = np.abs(scores := fitted.sample.matvec(fitted.reml.coef))
    if np.median(sizes) <= CERTAIN or min(scores.max(), -scores.min()) <= CERTAIN:  # one class may just be rare
        return False
    errors = np.sqrt(fitted.sample.squared_lengths(fitted.reml.factor.root))
    return bool(np.mean((sizes > CERTAIN) & (sizes < 2 * errors)) > 0.5)


def shapes(fitted: Fitted, straight: Straight, curves: Sequence[Piece]) -> tuple[FittedCurve, ...]:
    """For the tests of flatness.

    A curve that nearly separates the outcomes is steep, but its standard errors are larger still (the Hauck-Donner
    effect), so Wald's test would call it flat. It gets a likelihood ratio too, which costs another fit.
    """
    found = [each.shape(fitted.reml) for each in curves]
    for k, curve in enumerate(found):
        if fitted.problem.family.can_escape and _rise(fitted, curve.slots) > STEEP:
            with suppress(NotConvergedError):
                found[k] = replace(curve, ratio=_ratio(fitted, straight, curve.slots))
    return tuple(found)


def _rise(fitted: Fitted, slots: Indices) -> float:
    own = np.zeros(len(fitted.reml.coef))
    own[slots] = fitted.reml.coef[slots]
    values = fitted.sample.moves(own)
    values = values[values != 0]  # its own group's
    return float(np.ptp(np.quantile(values, [0.1, 0.9]))) if len(values) else 0.0


def _ratio(fitted: Fitted, straight: Straight, slots: Indices) -> float:
    """Of the penalised likelihood, which is what Wald's statistic approximates. The others keep their smoothness."""
    problem, fit = fitted.problem, fitted.reml
    start, free = straight.start(problem), np.setdiff1d(fit.factor.free, slots)
    start[slots] = 0
    flat = minimise(Likelihood(problem.rows, free, fit.precision, np.inf, expected=True), start, 0.01)
    return 2 * (flat.local.value - fit.solution.loss) - flat.decrement - fit.roughness


def stiffened(fitted: Fitted, curves: Sequence[Piece]) -> tuple[Fitted, Vector]:
    """REML takes clustered rows as independent, and would draw each cluster's own noise.

    So each curve's likelihood is divided by its design effect, which this also gives. A rough curve hides how much
    clusters vary, so this starts from stiff ones, and loosens them as far as is safe.
    """
    low = fitted.reml.log_lambda
    high = np.maximum([each.bounds[1] for each in fitted.reml.penalties], low)
    fitted, effects = fitted.refitted(np.minimum(low + FIRST_STIFFENING, high)), np.ones(len(low))
    for _ in range(ROUNDS):
        at, effects[: len(curves)] = fitted.reml.log_lambda, _design_effects(fitted.problem, fitted.reml, curves)
        changes = np.array(
            [fitted.reml.best_change(j, *each)[0] for j, each in enumerate(np.c_[low - at, high - at, effects])]
        )
        if np.abs(changes).max() < SETTLED:
            break
        fitted = fitted.refitted(at + changes)
    return fitted, effects


def _design_effects(problem: Problem, fit: Reml, curves: Sequence[Piece]) -> Vector:
    """How many times more each curve varies from sample to sample than it would with independent rows."""
    root = fit.factor.root
    sums = summed_scores(problem.rows, fit.solution.coef, problem.data.table.origin.labels)
    meat, count = sums.gram(root), len(sums.keys)
    information, effects = fit.dispersion * root.T @ fit.working.sums.hessian @ root, []
    for curve in curves:
        shape = curve.shape(fit)
        spread = root[shape.slots].T @ shape.gram @ root[shape.slots]
        left = max(1 - (1 + shape.rank) / count, 0.25)  # of the clusters' variance, in the residuals
        effects.append(np.sum(spread * meat) / np.sum(spread * information) / left)
    return np.fmax(effects, 1.0)
