"""Fitting curves: from the straight fit, by PIRLS and REML, with one set of bases after another."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import fft, special

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.bins import BinnedBlock, BinnedPart, Bins
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.gaussians import Basis, Surface
from sureline.design.quadratic import starting_quadratic, total_quadratic
from sureline.design.terms import Term
from sureline.fitting.curves.terms import (
    LARGEST_SIZE,
    MOST_BASES,
    SURFACE_WIDTHS,
    Curve,
    is_given,
    roughness_penalties,
    smoothness,
    with_bases,
)
from sureline.fitting.problem import Problem, kept_blocks
from sureline.fitting.straight.identify import Identified
from sureline.fitting.straight.recipe import attempt_likelihood, neutral_start, solve_least_squares
from sureline.policy import POLICY
from sureline.solvers.outer import pirls
from sureline.solvers.penalty import Precision
from sureline.solvers.reml import GRID_STEP, TIE, Reml, Smoothing
from sureline.solvers.separation import Separation
from sureline.solvers.solution import NotConvergedError
from sureline.table.rows import Rows, add_each
from sureline.table.sampling import thinned

# Where there is no finite estimate, a prior of about 5 in the score for a standard deviation,
# a level or a basis.
SEPARATED_RIDGE = 1 / 5**2
SURE = 7  # in log-odds
CHECKED_ROWS, TOLERATED_SHARE = 1000, 0.2  # of a standard error
LEAST_ERROR = 1e-5  # of the curves' size: what holding the bases off the straight line can cost
SURFACE_COST = 8  # it has about this many times the nodes of a curve
MOST_USED, MUCH_USED = 0.75, 0.4  # of its bases, as degrees of freedom
STRETCHES_PER_BASIS = 16
DOUBLINGS = 3
UNLIKELY, DOUBTFUL = 1e-3, 0.05
LEAST_RESIDUAL_DF = 2.0


@dataclass(frozen=True)
class StraightFit:
    """The fit without any bases. It settles which straight terms there are, and the curves start from it."""

    problem: Problem
    kept: Identified
    coef: Vector
    variation: float | None = None
    separation: Separation | None = None
    is_separated_by_curves: bool = False  # though not by the straight terms

    def start(self, problem: Problem) -> Vector:
        zeros = np.zeros((problem.layout.copies, problem.design.n_slots - self.problem.design.n_slots))
        return with_weights(self.problem, self.coef, zeros)

    def free(self, problem: Problem) -> Indices:
        bases, free = np.arange(problem.design.n_straight, problem.design.n_narrow), self.kept.free
        random = problem.design.random_spans.values()
        return problem.layout.free(np.r_[free + len(bases) * (free >= bases[0]), bases, *random])

    def ridge(self, design: Design) -> Vector:
        """By slot."""
        ridge = np.zeros(design.n_slots)
        if self.separation is not None or self.is_separated_by_curves:
            gram = starting_quadratic(self.problem.rows, self.problem.design.n_slots).hessian
            dense = gram[: design.n_dense, : design.n_dense] / gram[0, 0]
            ridge[1:] = SEPARATED_RIDGE
            ridge[: design.n_dense] *= dense.diagonal() - dense[0] ** 2 * design.intercept
            for term in design.curved:
                if isinstance(basis := term.basis, Surface):  # dozens of its Gaussians add up at any point
                    ridge[design.slots[term]] *= np.square(basis.values(*basis.places)).sum(axis=0).mean()
        ridge[design.n_narrow :] = 1 if design.random else ridge[design.n_narrow :]  # they are spherical here
        return ridge


def with_weights(problem: Problem, coef: AnyArray, weights: Matrix) -> Vector:
    """A problem's coefficients, with these in place of its bases' weights. They have a row for each copy."""
    design, layout = problem.design, problem.layout
    copies, cuts = np.split(coef, [layout.copies * design.n_slots])
    before, _, after = np.split(copies.reshape(layout.copies, -1), [design.n_straight, design.n_narrow], axis=1)
    return np.concatenate([np.hstack([before, weights, after]).ravel(), cuts])


def fit_straight(plain: Problem) -> StraightFit:
    design, family, zero = plain.design, plain.family, np.zeros(plain.layout.size)
    if len(design.candidates) == 0 and not design.absorbed:
        variation = 2 * total_quadratic(plain.rows, zero).value if family.is_quadratic else None
        return StraightFit(plain, Identified.none(design), zero, variation)
    if family.is_quadratic:
        kept, solution, _, variation = solve_least_squares(plain, design.candidates)
        return StraightFit(plain, kept, solution.coef, variation)
    kept, result = attempt_likelihood(plain, design.candidates)
    if isinstance(result, Separation):
        return StraightFit(plain, kept, neutral_start(plain, kept), separation=result)
    # A row that is sure and wrong has a slope but no curvature, so a quadratic model promises a boundless gain.
    coef = result.coef
    if family.kind.has_boundary and not design.offsets:
        worst = plain.rows.reduce(lambda block: (block.sign * block.scores(coef)).min(initial=0), min)
        coef = coef if worst > -family.link.from_log_odds(SURE) else zero
    return StraightFit(plain, kept, coef)


@dataclass(frozen=True)
class BinnedProblem(Problem):
    bins: Mapping[Term, Bins] = field(default_factory=dict)

    @cached_property
    def rows(self) -> Rows[Block]:
        rows = self.data.table.rows.map(partial(BinnedBlock, self.design, self.outcome, bins=self.bins))
        return kept_blocks(rows, self.data.n_rows * (3 + 2 * len(self.design.columns) + 3 * len(self.bins)))


@dataclass(frozen=True)
class CurveFit:
    """The curves, with one basis each."""

    resolutions: tuple[int, ...]
    bases: list[Term]
    problem: Problem
    reml: Reml

    @cached_property
    def sample(self) -> Block:
        return Block(self.problem.design, self.problem.outcome, thinned(self.problem.data.sample, CHECKED_ROWS))

    def refitted(self, log_lambda: Vector | None = None) -> "CurveFit":
        """With the best shape, if the family has one, and at any given `log_lambda`."""
        problem, shape = self.problem, self.problem.outcome.shape if self.problem.family.estimates_shape else None
        if log_lambda is None and shape is None:
            return self
        start = self.reml if log_lambda is None else replace(self.reml, log_lambda=log_lambda)
        reml, best = pirls(problem.rows, start, shape, is_fixed=log_lambda is not None)
        return replace(self, reml=reml, problem=problem if shape is None else problem.with_shape(best))

    def share_used(self, term: Term) -> float:
        """Degrees of freedom per basis, in the group with the most."""
        edf = self.reml.edf[self.problem.layout.places(np.array(self.problem.design.slots[term]))]
        return float(edf.reshape(-1, len(term.basis or ())).mean(axis=1).max())


def smooth(problem: Problem, straight: StraightFit, start: Vector, rival: Reml | None = None) -> Reml:
    """A fit that starts at its `rival`'s curves is left unfinished if its first pass promises nothing better."""
    rows, design, is_binned = problem.rows, problem.design, isinstance(problem, BinnedProblem)
    sums, ridge = total_quadratic(rows, start, expected=True), straight.ridge(design)
    choices = roughness_penalties(problem, sums.hessian, ridge, is_binned)
    ridge[design.n_straight : design.n_narrow] = 0  # it is in their own penalties
    n_straight, fixed = len(straight.problem.layout.free(straight.kept.free)), Precision.ridge(ridge, problem.layout)
    free, groups = straight.free(problem), None if sums.hessian.groupings else _many_groups(problem)
    smoothing = Smoothing(problem.family, problem.n, free, n_straight, fixed, _may_scale(problem), is_binned, groups)
    fit = Reml.first(smoothing.working(rows, start, sums, problem.outcome.shape, None), [each[0] for each in choices])
    has_second = any(each[1:] for each in choices)

    def second(fit: Reml) -> Reml:
        others = [each[1] if each[1:] else own for each, own in zip(choices, fit.penalties, strict=True)]
        return Reml.first(fit.working, others, fit)

    if rival is not None and not (fit.beats(rival) or (has_second and second(fit).beats(rival))):
        return fit
    fit = pirls(rows, fit)[0]
    if not has_second or (other := second(fit)).criterion > fit.criterion + TIE:
        return fit
    other = pirls(rows, other)[0]
    return fit if fit.beats(other) else other


def _many_groups(problem: Problem) -> Indices | None:
    """The slots of each group's bases, in the curve that has the most groups."""
    design = problem.design
    slots = max((np.reshape(design.slots[term], (-1, len(term.basis or ()))) for term in design.curved), key=len)
    return np.array([problem.layout.places(each) for each in slots]) if len(slots) >= POLICY.many_curves else None


def _may_scale(problem: Problem) -> bool:
    family = problem.family
    if family.estimates_shape:  # until it has one
        return problem.outcome.shape == 0
    has_dispersion = family.kind.trials_role is None or problem.total_weight > problem.n * (1 + 1e-9)
    return family.may_overdisperse and problem.spec.errors != "model" and has_dispersion


class Search:
    """For better bases: more of them for a curve, and another width for a surface. REML decides between them."""

    def __init__(self, plain: Problem, curves: Sequence[Curve], straight: StraightFit) -> None:
        self.plain, self.curves, self.straight = plain, curves, straight
        most = POLICY.exact_curve_rows * (SURFACE_COST if any(each.is_surface for each in curves) else 1)
        self.is_exact = is_given(plain.spec) or plain.data.n_rows <= most  # no curve is binned
        self._terms: dict[tuple[int, int], Term] = {}
        self._bins: dict[Term, Bins] = {}

    def best(self) -> CurveFit:
        best = self._fit(tuple(each.first_resolution for each in self.curves)).refitted()
        if smoothness(self.plain.spec) != "auto" or is_given(self.plain.spec):
            return self._unbinned_if_needed(best)
        for j in (j for j, each in enumerate(self.curves) if each.is_surface):
            best = self._best_width(best, j)
        best = self._unbinned_if_needed(best)
        if (grown := self._grown(best)) is not best:
            best = self._unbinned_if_needed(grown)
        return _leaving_residuals(best)

    def _unbinned_if_needed(self, fitted: CurveFit) -> CurveFit:
        """Data so precise that the bins would show beside the standard errors are fitted from their own rows."""
        if not isinstance(problem := fitted.problem, BinnedProblem):
            return fitted
        fit, binned = fitted.reml, BinnedBlock(problem.design, problem.outcome, fitted.sample.batch, bins=problem.bins)
        exact, near = (each.moves(fit.coef) for each in (fitted.sample, binned))
        error = np.mean(np.square(exact - near)) + LEAST_ERROR**2 * np.var(exact)
        if error * fit.working.sums.hessian[0, 0] <= TOLERATED_SHARE**2 * fit.dispersion * fit.edf.sum():
            return fitted
        self.is_exact = True
        return self._fit(fitted.resolutions, fitted).refitted()

    def _best_width(self, best: CurveFit, j: int) -> CurveFit:
        """Narrower for as long as that does better, or else wider."""
        first = best
        for direction in (1, -1):
            while 0 <= (resolution := best.resolutions[j] + direction) < len(SURFACE_WIDTHS):
                resolutions = *best.resolutions[:j], resolution, *best.resolutions[j + 1 :]
                if (trial := self._better(resolutions, best, ties=direction < 0)) is best:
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
        sizes = [each.size(resolutions[k] + (k == j)) for k, each in enumerate(self.curves)]
        total = sum(size * each.n_groups for size, each in zip(sizes, self.curves, strict=True))
        different = min(max(len(each.distinct) * each.n_groups for each in self.curves), self.plain.data.n_rows)
        most = LARGEST_SIZE if total <= different / 2 else LARGEST_SIZE // 2
        room = min(MOST_BASES / self.plain.layout.copies, different)
        return self.curves[j].size(resolutions[j]) < sizes[j] <= most and total <= room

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
        by_stretch = [np.bincount(stretch, each, size * n_groups) for each in by_row.reshape(-1, len(block))]
        sums.append(np.reshape(by_stretch, (2, -1, size)))
    return sums
