"""Fitting the curves with one set of bases, and looking for a better set."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.bins import Bins
from sureline.design.gaussians import Basis, Surface
from sureline.design.terms import Term
from sureline.fitting.curves.bases import (
    LARGEST_SIZE,
    MOST_BASES,
    SURFACE_WIDTHS,
    Curve,
    given_basis,
    is_given,
    smoothness,
    with_bases,
)
from sureline.fitting.curves.binning import BinnedProblem, binned, is_faithful
from sureline.fitting.curves.growth import doublings_to_try
from sureline.fitting.curves.straight import Straight
from sureline.fitting.problem import Problem
from sureline.policy import POLICY
from sureline.solvers.reml import Roughness, Smoothed, Smoothing, smooth
from sureline.solvers.solution import NotConvergedError

# Where one basis is this many times wider than another, roughness may be measured by their spacing. Where an estimate
# can be infinite it must be, past the second ratio: a penalty weak enough for the middle would let the tails escape.
UNEVEN, VERY_UNEVEN = 20, 500
# The bases could make a straight line too, and the spread within bins would then seem to tell the two apart. A faint
# penalty, which still far outweighs that spread, leaves the line to the straight terms.
FAINT, FAINT_FOR_SURFACE = 0.005, 0.03
SURFACE_COST = 8  # it has about this many times the nodes of a curve


@dataclass(frozen=True)
class Fitted:
    levels: tuple[int, ...]
    bases: list[Term]  # for each curve
    problem: Problem
    smoothed: Smoothed


@dataclass(frozen=True)
class Search:
    plain: Problem
    curves: Sequence[Curve]
    straight: Straight
    is_exact: bool  # no curve is binned
    _terms: dict[tuple[int, int], Term] = field(default_factory=dict)
    _bins: dict[Term, Bins] = field(default_factory=dict)

    @classmethod
    def of(cls, plain: Problem, curves: Sequence[Curve], straight: Straight) -> "Search":
        most = POLICY.exact_curve_rows * (SURFACE_COST if any(each.is_surface for each in curves) else 1)
        return cls(plain, curves, straight, is_given(plain.spec) or plain.data.n_rows <= most)

    def best(self) -> Fitted:
        best = self._fit(tuple(each.first_level for each in self.curves))
        if smoothness(self.plain.spec) == "auto" and not is_given(self.plain.spec):
            for j in (j for j, each in enumerate(self.curves) if each.is_surface):
                best = self._best_width(best, j)
            best = self._grown(best)
        if isinstance(best.problem, BinnedProblem) and not is_faithful(best.problem, best.smoothed):
            return replace(self, is_exact=True)._fit(best.levels, best)
        return best

    def _best_width(self, best: Fitted, j: int) -> Fitted:
        """Narrower for as long as that does better, or else wider."""
        first = best
        for direction in (1, -1):
            while 0 <= (level := best.levels[j] + direction) < len(SURFACE_WIDTHS):
                trial = self._better((*best.levels[:j], level, *best.levels[j + 1 :]), best, ties=direction < 0)
                if trial is best:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _grown(self, best: Fitted) -> Fitted:
        tried = {best.levels}
        while growing := [j for j in range(len(self.curves)) if self._has_room(best.levels, j)]:
            start, levels = best, list(best.levels)
            doublings = doublings_to_try(best.problem, best.smoothed, [best.bases[j] for j in growing])
            if self.is_exact:  # a trial costs little, so go on while it pays
                doublings = [max(each, best.levels[j] > 0) for j, each in zip(growing, doublings, strict=True)]
            for doubling in range(max(doublings)):
                for j, wanted in zip(growing, doublings, strict=True):
                    levels[j] += wanted > doubling and self._has_room(levels, j)
                if (finer := tuple(levels)) not in tried:
                    tried.add(finer)
                    if (best := self._better(finer, best)) is not start:
                        break
            if best is start:
                break
        return best

    def _has_room(self, levels: Sequence[int], j: int) -> bool:
        """With more bases than there are different rows, the curves can pass through all of them."""
        curve = self.curves[j]
        sizes = [each.size(level + (each is curve)) for each, level in zip(self.curves, levels, strict=True)]
        total = sum(size * each.n_groups for size, each in zip(sizes, self.curves, strict=True))
        different = min(max(len(each.distinct) * each.n_groups for each in self.curves), self.plain.data.n_rows)
        most = LARGEST_SIZE if total <= different / 2 else LARGEST_SIZE // 2
        return curve.size(levels[j]) < sizes[j] <= most and total <= min(MOST_BASES, different)

    def _better(self, levels: tuple[int, ...], best: Fitted, ties: bool = False) -> Fitted:
        with suppress(NotConvergedError):
            trial, family = self._fit(levels, best), self.plain.family
            wins = (
                not best.smoothed.beats(trial.smoothed, family) if ties else trial.smoothed.beats(best.smoothed, family)
            )
            return trial if wins else best
        return best

    def _term(self, j: int, level: int) -> Term:
        if (j, level) not in self._terms:
            curve, spec = self.curves[j], self.plain.spec
            basis = given_basis(spec, curve.distinct.keys) if is_given(spec) else curve.basis(level)
            self._terms[j, level] = term = curve.term(basis)
            if not self.is_exact:
                self._bins[term] = Bins.of(basis, curve.distinct)
        return self._terms[j, level]

    def _fit(self, levels: tuple[int, ...], near: Fitted | None = None) -> Fitted:
        """Where the bins steer too poorly, the rows themselves must."""
        bases = [self._term(j, level) for j, level in enumerate(levels)]
        problem = with_bases(self.plain, self.curves, bases)
        start = self.straight.start(problem) if near is None else self._moved(near, problem, bases)
        if not self.is_exact:
            with suppress(NotConvergedError):
                quick = binned(problem, {term: self._bins[term] for term in bases})
                return Fitted(levels, bases, quick, self._smooth(quick, start))
        return Fitted(levels, bases, problem, self._smooth(problem, start))

    def _smooth(self, problem: Problem, start: Vector) -> Smoothed:
        alpha, layout = smoothness(problem.spec), problem.layout
        task = Smoothing(
            problem.rows,
            problem.family,
            problem.n,
            layout.free(self.straight.kept.free),
            [each for term in problem.design.curved for each in _roughness(problem, term)],
            layout.padded(self.straight.ridge(problem.design)),
            None if alpha == "auto" else float(np.log(alpha * problem.outcome.weight_scale)),
            self._may_scale,
            isinstance(problem, BinnedProblem),
        )
        return smooth(task, start)

    def _moved(self, near: Fitted, problem: Problem, bases: list[Term]) -> Vector:
        """The same curves, as nearly as the new bases can make them."""
        old, design, coef = near.problem.design, problem.design, near.smoothed.solution.coef
        start = np.r_[coef[: old.n_straight], np.zeros(design.n_slots - design.n_straight), coef[old.n_slots :]]
        for curve, before, after in zip(self.curves, near.bases, bases, strict=True):
            assert before.basis is not None
            assert after.basis is not None
            weights = coef[old.slots[before]].reshape(curve.n_groups, -1).T
            if before is not after:
                points = np.hstack([after.basis.places, curve.distinct.points[:, :: len(curve.distinct) // 1000 + 1]])
                values = after.basis.values(*points)
                gram, sums = values @ values.T, values @ (before.basis.values(*points).T @ weights)
                weights = np.linalg.solve(gram + 1e-8 * np.diag(gram.diagonal()), sums)
            start[design.slots[after]] = weights.T.ravel()
        return np.asarray(start)

    @cached_property
    def _may_scale(self) -> bool:
        problem, family = self.plain, self.plain.family
        if family.estimates_shape:  # until it has one
            return problem.outcome.shape == 0
        has_dispersion = family.trials_role is None or problem.total_weight > problem.n * (1 + 1e-9)
        return family.may_overdisperse and problem.spec.errors != "model" and has_dispersion


def _roughness(problem: Problem, term: Term) -> list[Roughness]:
    """For each group."""
    basis, slots = term.basis, problem.design.slots[term]
    assert basis is not None
    most = VERY_UNEVEN if problem.family.can_escape else np.inf
    if is_given(problem.spec):  # it has no straight term to fall back on, so its weights themselves are held small
        matrices = [np.eye(len(basis))]
    elif smoothness(problem.spec) != "auto" or basis.unevenness <= UNEVEN:
        matrices = [basis.roughness(by_spacing=False)]
    else:
        matrices = [basis.roughness(by_spacing=each) for each in (True, False)[: 1 + (basis.unevenness <= most)]]
    held = _slopes(basis) * (0 if basis.is_given else FAINT_FOR_SURFACE if term.numbers[1:] else FAINT)
    return [Roughness(slice(start, start + len(basis)), held, *matrices) for start in slots[:: len(basis)]]


def _slopes(basis: Basis | Surface) -> Matrix:
    """Each Gaussian's covariance with each standardised feature, over the centres."""
    centred = basis.places - basis.places.mean(axis=1, keepdims=True)
    centred /= np.abs(centred).max(axis=1, keepdims=True) + 1e-300
    return np.asarray(centred / (centred.std(axis=1, keepdims=True) + 1e-300) @ basis.values(*basis.places).T) / len(
        basis
    )
