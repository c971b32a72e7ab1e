"""Fitting the curves with one set of bases, and looking for a better set."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.bins import Bins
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
from sureline.fitting.curves.clustered import stiffened
from sureline.fitting.curves.growth import doublings_to_try
from sureline.fitting.curves.penalties import smoothing
from sureline.fitting.curves.straight import Straight
from sureline.fitting.problem import Problem
from sureline.policy import POLICY
from sureline.solvers.reml import Smoothed, smooth
from sureline.solvers.solution import NotConvergedError

SURFACE_COST = 8  # it has about this many times the nodes of a curve


@dataclass(frozen=True)
class Fitted:
    levels: tuple[int, ...]
    bases: list[Term]  # for each curve
    problem: Problem
    smoothed: Smoothed
    design_effects: Vector | float = 1.0  # of clusters, by coefficient

    @property
    def bias(self) -> Matrix:
        """A stiffer penalty for clustered rows stands for more noise, and not for a flatter truth."""
        return self.smoothed.choice.penalty * self.design_effects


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
        is_tuned = smoothness(self.plain.spec) == "auto"
        if is_tuned and not is_given(self.plain.spec):
            for j in (j for j, each in enumerate(self.curves) if each.is_surface):
                best = self._best_width(best, j)
            search, best = self._faithful(best)
            best = best if (grown := search._grown(best)) is best else search._faithful(grown)[1]
        else:
            best = self._faithful(best)[1]
        if is_tuned and "cluster" in self.plain.roles:
            smoothed, effects = stiffened(best.problem, smoothing(best.problem, self.straight), best.smoothed)
            return replace(best, smoothed=smoothed, design_effects=effects)
        return best

    def _faithful(self, fitted: Fitted) -> tuple["Search", Fitted]:
        """Data so precise that the bins would show are fitted from their own rows."""
        if not isinstance(fitted.problem, BinnedProblem) or is_faithful(fitted.problem, fitted.smoothed):
            return self, fitted
        exact = replace(self, is_exact=True)
        return exact, exact._fit(fitted.levels, fitted)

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
                if not self.is_exact and doubling + 1 < max(doublings):  # each trial costs a pass over many rows
                    continue
                if (finer := tuple(levels)) not in tried:
                    tried.add(finer)
                    if (best := self._better(finer, best, is_finer=True)) is not start:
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

    def _better(self, levels: tuple[int, ...], best: Fitted, *, ties: bool = False, is_finer: bool = False) -> Fitted:
        """A tie goes to the simpler, which with `ties` is the new one."""
        with suppress(NotConvergedError):
            trial = self._fit(levels, best, best.smoothed if is_finer else None)
            wins = not best.smoothed.beats(trial.smoothed) if ties else trial.smoothed.beats(best.smoothed)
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

    def _fit(self, levels: tuple[int, ...], near: Fitted | None = None, rival: Smoothed | None = None) -> Fitted:
        """Where the bins steer too poorly, the rows themselves must."""
        bases = [self._term(j, level) for j, level in enumerate(levels)]
        problem = with_bases(self.plain, self.curves, bases)
        start = self.straight.start(problem) if near is None else self._moved(near, problem, bases)
        if not self.is_exact:
            with suppress(NotConvergedError):
                quick = binned(problem, {term: self._bins[term] for term in bases})
                return Fitted(levels, bases, quick, smooth(smoothing(quick, self.straight), start, rival))
        return Fitted(levels, bases, problem, smooth(smoothing(problem, self.straight), start))

    def _moved(self, near: Fitted, problem: Problem, bases: list[Term]) -> Vector:
        """The same curves, as nearly as the new bases can make them."""
        old, design, coef = near.problem.design, problem.design, near.smoothed.solution.coef
        start = np.r_[coef[: old.n_straight], np.zeros(design.n_slots - design.n_straight), coef[old.n_slots :]]
        for curve, before, after in zip(self.curves, near.bases, bases, strict=True):
            assert before.basis is not None
            assert after.basis is not None
            weights: Any = coef[old.slots[before]].reshape(curve.n_groups, -1).T
            if before is not after:
                points = np.hstack([after.basis.places, curve.distinct.points[:, :: len(curve.distinct) // 1000 + 1]])
                values = after.basis.values(*points)
                gram, sums = values @ values.T, values @ (before.basis.values(*points).T @ weights)
                weights = np.linalg.solve(gram + 1e-8 * np.diag(gram.diagonal()), sums)
            start[design.slots[after]] = weights.T.ravel()
        return np.asarray(start)
