"""Looking for better bases: more of them for a curve, and another width for a surface. REML decides between them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import partial
from typing import Any

import numpy as np
from scipy import fft, special

from sureline.arrays import AnyArray, Vector
from sureline.design.bins import BinnedPart, Bins
from sureline.design.block import Block
from sureline.design.gaussians import Basis
from sureline.design.terms import Term
from sureline.fitting.curves.fitted import BinnedProblem, CurveFit, StraightFit, smooth, with_weights
from sureline.fitting.curves.terms import (
    LARGEST_SIZE,
    MOST_BASES,
    SURFACE_WIDTHS,
    Curve,
    is_given,
    smoothness,
    with_bases,
)
from sureline.fitting.problem import Problem
from sureline.policy import POLICY
from sureline.solvers.reml import GRID_STEP, Reml
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import add_each

SURFACE_COST = 8  # it has about this many times the nodes of a curve
MOST_USED, MUCH_USED = 0.75, 0.4  # of its bases, as degrees of freedom
STRETCHES_PER_BASIS = 16
DOUBLINGS = 3
UNLIKELY, DOUBTFUL = 1e-3, 0.05
LEAST_RESIDUAL_DF = 2.0


@dataclass(frozen=True)
class Search:
    plain: Problem
    curves: Sequence[Curve]
    straight: StraightFit
    is_exact: bool  # no curve is binned
    _terms: dict[tuple[int, int], Term] = field(default_factory=dict)
    _bins: dict[Term, Bins] = field(default_factory=dict)

    @classmethod
    def of(cls, plain: Problem, curves: Sequence[Curve], straight: StraightFit) -> "Search":
        most = POLICY.exact_curve_rows * (SURFACE_COST if any(each.is_surface for each in curves) else 1)
        return cls(plain, curves, straight, is_given(plain.spec) or plain.data.n_rows <= most)

    def best(self) -> CurveFit:
        best = self._fit(tuple(each.first_resolution for each in self.curves)).refitted()
        if smoothness(self.plain.spec) != "auto" or is_given(self.plain.spec):
            return self._unbinned_if_needed(best)[1]
        for j in (j for j, each in enumerate(self.curves) if each.is_surface):
            best = self._best_width(best, j)
        search, best = self._unbinned_if_needed(best)
        if (grown := search._grown(best)) is not best:
            best = search._unbinned_if_needed(grown)[1]
        return _leaving_residuals(best)

    def _unbinned_if_needed(self, fitted: CurveFit) -> tuple["Search", CurveFit]:
        """Data so precise that the bins would show are fitted from their own rows."""
        if fitted.has_accurate_bins():
            return self, fitted
        exact = replace(self, is_exact=True)
        return exact, exact._fit(fitted.resolutions, fitted).refitted()

    def _best_width(self, best: CurveFit, j: int) -> CurveFit:
        """Narrower for as long as that does better, or else wider."""
        first = best
        for direction in (1, -1):
            while 0 <= (resolution := best.resolutions[j] + direction) < len(SURFACE_WIDTHS):
                trial = self._better(
                    (*best.resolutions[:j], resolution, *best.resolutions[j + 1 :]), best, ties=direction < 0
                )
                if trial is best:
                    break
                best = trial
            if best is not first:
                break
        return best

    def _grown(self, best: CurveFit) -> CurveFit:
        tried = {best.resolutions}
        while growing := [j for j in range(len(self.curves)) if self._has_room(best.resolutions, j)]:
            start, resolutions = best, list(best.resolutions)
            doublings = _doublings_to_try(best, [best.bases[j] for j in growing])
            if self.is_exact:  # a trial costs little, so go on while it pays
                doublings = [max(each, best.resolutions[j] > 0) for j, each in zip(growing, doublings, strict=True)]
            for doubling in range(max(doublings)):
                for j, wanted in zip(growing, doublings, strict=True):
                    resolutions[j] += wanted > doubling and self._has_room(resolutions, j)
                if not self.is_exact and doubling + 1 < max(doublings):  # each trial costs a pass over many rows
                    continue
                if (finer := tuple(resolutions)) not in tried:
                    tried.add(finer)
                    if (best := self._better(finer, best, is_finer=True)) is not start:
                        break
            if best is start:
                break
        return best

    def _has_room(self, resolutions: Sequence[int], j: int) -> bool:
        """With more bases than there are different rows, the curves can pass through all of them."""
        curve = self.curves[j]
        sizes = [
            each.size(resolution + (each is curve)) for each, resolution in zip(self.curves, resolutions, strict=True)
        ]
        total = sum(size * each.n_groups for size, each in zip(sizes, self.curves, strict=True))
        different = min(max(len(each.distinct) * each.n_groups for each in self.curves), self.plain.data.n_rows)
        most = LARGEST_SIZE if total <= different / 2 else LARGEST_SIZE // 2
        return curve.size(resolutions[j]) < sizes[j] <= most and total <= min(
            MOST_BASES / self.plain.layout.copies, different
        )

    def _better(
        self, resolutions: tuple[int, ...], best: CurveFit, *, ties: bool = False, is_finer: bool = False
    ) -> CurveFit:
        """A tie goes to the simpler, which with `ties` is the new one."""
        with suppress(NotConvergedError):
            trial = self._fit(resolutions, best, best.reml if is_finer else None)
            if not best.reml.beats(trial.reml) if ties else trial.reml.beats(best.reml):
                return trial.refitted()
        return best

    def _term(self, j: int, resolution: int) -> Term:
        if (j, resolution) not in self._terms:
            self._terms[j, resolution] = term = self.curves[j].term(self.plain.spec, resolution)
            if term.basis and not self.is_exact:
                self._bins[term] = Bins.of(term.basis, self.curves[j].distinct)
        return self._terms[j, resolution]

    def _fit(self, resolutions: tuple[int, ...], near: CurveFit | None = None, rival: Reml | None = None) -> CurveFit:
        """From the coefficients and at the shape of `near`. A binned fit that fails is made from the exact rows."""
        bases = [self._term(j, resolution) for j, resolution in enumerate(resolutions)]
        plain = self.plain.with_shape(near.problem.outcome.shape) if near else self.plain
        problem = with_bases(plain, self.curves, bases)
        start = self._projected(near, bases) if near else self.straight.start(problem)
        if not self.is_exact:
            same = {each.name: getattr(problem, each.name) for each in fields(Problem)}
            binned = BinnedProblem(**same, bins={term: self._bins[term] for term in bases})
            with suppress(NotConvergedError):
                return CurveFit(resolutions, bases, binned, smooth(binned, self.straight, start, rival))
        return CurveFit(resolutions, bases, problem, smooth(problem, self.straight, start))

    def _projected(self, near: CurveFit, bases: list[Term]) -> Vector:
        """The same curves, as nearly as the new bases can make them."""
        old, layout, weights = near.problem.design, near.problem.layout, []
        for term in old.curved:
            j = near.bases.index(term)
            (before, after), distinct = (term.basis, bases[j].basis), self.curves[j].distinct
            assert before is not None
            assert after is not None
            own: Any = near.reml.coef[layout.places(np.array(old.slots[term]))].reshape(-1, len(before)).T
            if before is not after:
                points = np.hstack([after.places, distinct.points[:, :: len(distinct) // 1000 + 1]])
                values = after.values(*points)
                gram, sums = values @ values.T, values @ (before.values(*points).T @ own)
                own = np.linalg.solve(gram + 1e-8 * np.diag(gram.diagonal()), sums)
            weights.append(own.T.reshape(layout.copies, -1))
        return with_weights(near.problem, near.reml.coef, np.hstack(weights))


def _leaving_residuals(fitted: CurveFit) -> CurveFit:
    """On a handful of rows REML can prefer a curve through all of them, which leaves nothing to estimate the noise."""
    fit, n = fitted.reml, fitted.problem.n
    if not fitted.problem.family.estimates_dispersion:
        return fitted
    least = min(LEAST_RESIDUAL_DF, (n - fit.working.smoothing.n_unpenalised) / 2)
    stiffest = np.array([each.bounds[1] for each in fit.penalties])
    while n - fit.edf.sum() < least and (fit.log_lambda < stiffest).any():
        fit = replace(fit, log_lambda=np.minimum(fit.log_lambda + GRID_STEP, stiffest))
    return fitted if fit is fitted.reml else fitted.refitted(fit.log_lambda)


def _doublings_to_try(fitted: CurveFit, terms: Sequence[Term]) -> list[int]:
    """More bases are tried if a curve uses most of its own, or if the residuals have waves too short for them."""
    sums = fitted.problem.rows.reduce(partial(_residuals, coef=fitted.reml.coef, terms=terms), add_each)
    doublings, is_cheap = [], not isinstance(fitted.problem, BinnedProblem)
    for term, (slopes, variances) in zip(terms, sums, strict=True):
        used = fitted.share_used(term)
        p_values = _p_values(slopes, variances * fitted.reml.dispersion, len(term.basis or ()))
        is_full = used > MOST_USED or (used > MUCH_USED and (is_cheap or p_values[0] < DOUBTFUL))
        doublings.append(max([int(is_full), *(k + 1 for k, p in enumerate(p_values) if p < UNLIKELY)]))
    return doublings


def _p_values(slopes: AnyArray, variances: AnyArray, size: int) -> list[float]:
    """For each doubling of the basis, a test of the residuals' periodogram at the frequencies that it would add."""
    scores = np.where(variances > 0, slopes / np.sqrt(variances), 0.0)
    power = np.square(fft.dct(scores, norm="ortho")) / np.mean(variances > 0, axis=1, keepdims=True)
    p_values = []
    for doubling in range(1, DOUBLINGS + 1):
        first, last = (size << doubling) * 3 // 8, (size << doubling) * 3 // 4
        # Rows that share few values repeat their waves at every higher frequency.
        band = power[np.count_nonzero(variances, axis=1) > first, first:last]
        together = special.chdtrc(last - first, band.sum(axis=1).max(initial=0))
        alone = special.chdtrc(1, band.max(initial=0)) * (last - first)
        p_values.append(float(min(together, alone)) * len(power))
    return p_values


def _residuals(block: Block, coef: Vector, terms: Sequence[Term]) -> list[AnyArray]:
    """The loss's slopes and their variances, summed by class, by group and by even stretches of the centres' scale."""
    if block.family.several_scores:
        slopes = block.several.slopes(block.scores(coef), block.y)[1].T
        slopes = slopes.sum(axis=0, keepdims=True) if block.layout.parallel else slopes
        by_row = np.array([slopes, slopes**2]) * block.weight
    else:
        by_row = np.array([each * block.weight for each in block.derivatives(coef)[1:]])
    sums = []
    for term in terms:
        assert isinstance(term.basis, Basis)
        size, n_groups = STRETCHES_PER_BASIS * len(term.basis), term.size // len(term.basis)
        start = block.design.slots[term].start
        part = None if block.is_bulky else next(each for each in block.parts if each.slots.start == start)
        x = part.bins.nodes[0] if isinstance(part, BinnedPart) else block.features(term)[0]
        stretch = np.interp(x, term.basis.centers, np.linspace(0, size - 1e-3, len(term.basis))).astype(np.intp)
        stretch = stretch[part.nodes] if isinstance(part, BinnedPart) else stretch
        stretch += size * block.cells(term) if term.categories else 0
        sums.append(
            np.reshape(
                [np.bincount(stretch, each, size * n_groups) for each in by_row.reshape(-1, len(block))], (2, -1, size)
            )
        )
    return sums
