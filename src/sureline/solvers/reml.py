"""Restricted maximum likelihood (REML) for the penalties' parameters, in one working problem of PIRLS.

The criterion is that of Wood (2011, JRSS B 73): the penalised deviance, plus log det(Z'WZ + S) - log det(S), where S is
the total precision. It needs only the Gram matrix, so trying another log lambda costs no pass over the rows.
"""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import Quadratic
from sureline.families import Family
from sureline.linalg.factor import Factor, cholesky
from sureline.linalg.gram import Blocks, Gram
from sureline.linalg.root import placed
from sureline.linalg.sparse import Sum, compressed, stacked
from sureline.solvers.firth import leverages
from sureline.solvers.likelihood import pearson_chi_squared, shows_overdispersion
from sureline.solvers.penalty import Precision, Roughness
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.table.rows import Rows

GRID_STEP = 0.25
GRID = np.arange(-14, 14 + GRID_STEP, GRID_STEP)  # of changes in a log lambda; beyond, the profile is lost in rounding
SWEEPS, FEW_SWEEPS = 30, 3  # over the penalties; few, where the next reweighting will move them anyway
ENOUGH, TIE = 1e-3, 0.5  # gains in the criterion: one that is worth no other sweep, and one that is worth no more terms
NO_FREEDOM = 1e-3  # effective degrees of freedom


@dataclass(frozen=True)
class Smoothing:
    """What stays the same from one working problem to the next."""

    family: Family
    n: float
    free: Indices
    n_unpenalised: int
    ridge: Precision  # on slots outside the curves
    may_scale: bool  # counts that are overdispersed, and have no shape to say so, are smoothed as such
    is_binned: bool  # the Gram matrix is close, and the gradient all but exact
    groups: Indices | None = None  # groups x slots: the bases of many groups' curves, which never share a row

    def working(self, rows: Rows[Block], coef: Vector, sums: Quadratic, shape: float, last: "Reml | None") -> "Working":
        family, drift, squares = self.family, np.zeros(len(coef)), 2 * sums.value
        is_scaled, df = family.estimates_dispersion, max(self.n - self.n_unpenalised, 1e-6)
        if not family.is_quadratic and (is_scaled or (self.may_scale and not shape)):
            squares = pearson_chi_squared(rows, coef)
            left = df if last is None else max(self.n - last.edf.sum(), 1.0)
            is_scaled = is_scaled or shows_overdispersion(squares, left)
        # The drift costs more than a pass, and matters only where rows are few.
        if last is not None and family.can_escape and not (family.several_scores or self.is_binned):
            share = partial(leverages, coef=coef, root=last.factor.root, heavy_rows=1)
            drift = rows.sum(share).gradient
        return Working(self, coef, sums, drift, squares * is_scaled, df if is_scaled else None)


@dataclass(frozen=True)
class Working:
    """Weighted least squares in place of the loss: near `coef`, twice that is squares + 2 g . step + step' H step."""

    smoothing: Smoothing
    coef: Vector
    sums: Quadratic  # with g and H
    drift: Vector  # the gradient of log det(H + S) / 2 by the coefficients, on which the weights depend
    squares: float
    df: float | None  # residual, where the dispersion must be estimated

    @cached_property
    def blocked_hessian(self) -> Gram:
        """With a block for each of the `groups`, so that factoring it does not cost the cube of their number."""
        hessian, slots = self.sums.hessian, self.smoothing.groups
        if slots is None:
            return hessian
        whole, rest = hessian.rest, np.delete(np.arange(len(hessian)), slots.ravel())
        crossed, own = compressed(whole[np.ix_(slots.ravel(), rest)]), stacked(whole[slots[..., None], slots[:, None]])
        return Gram(whole[np.ix_(rest, rest)], (Blocks(slots, Sum.of(crossed), Sum.of(own)),))

    def criterion(self, penalised_squares: AnyArray | float, log_determinants: AnyArray | float) -> AnyArray:
        """Twice the negative restricted log-likelihood, up to a constant, with any dispersion profiled out."""
        if self.df is None:
            return np.asarray(penalised_squares + log_determinants)
        resolution = 1e-4 if self.smoothing.is_binned else 1e-13  # the least share of the squares that H can tell
        floor = resolution * self.squares + 1e-300
        return np.asarray(self.df * np.log(np.maximum(penalised_squares, floor)) + log_determinants)


@dataclass(frozen=True)
class Reml:
    """A working problem, solved at some log lambda for each penalty."""

    working: Working
    penalties: Sequence[Roughness]
    log_lambda: Vector

    @classmethod
    def first(cls, working: Working, penalties: Sequence[Roughness], near: "Reml | None" = None) -> "Reml":
        """Optimised from the middle of each penalty's bounds, or from where `near` has the same penalty."""
        known = dict(zip(near.penalties, near.log_lambda, strict=True)) if near else {}
        working = replace(working, drift=0 * working.drift)
        fit = cls(working, penalties, np.array([known.get(each, sum(each.bounds) / 2) for each in penalties]))
        # Columns that repeat the unpenalised ones, as a curve's do over two values of x, leave the criterion flat.
        new = (penalties[j] for j in fit.estimated if penalties[j] not in known)
        if idle := [each for each in new if fit.edf[each.slots].sum() < NO_FREEDOM]:
            stiff = [replace(each, bounds=(each.bounds[1],) * 2) if each in idle else each for each in penalties]
            return cls.first(working, stiff, near)
        return fit.optimised(np.inf, extra_sweeps=1)

    @property
    def estimated(self) -> list[int]:
        return [j for j, each in enumerate(self.penalties) if each.bounds[0] < each.bounds[1]]

    @property
    def is_squares(self) -> bool:
        return self.working.smoothing.family.is_quadratic

    @cached_property
    def precision(self) -> Precision:
        return Precision([*map(Roughness.at, self.penalties, self.log_lambda), *self.working.smoothing.ridge.penalties])

    @cached_property
    def blocked_factor(self) -> Factor:
        """Of H + S, for the search."""
        return self._factor_with(self.working.blocked_hessian)

    @cached_property
    def factor(self) -> Factor:
        """The same, for the fit that is chosen, whose bases are all in the rest."""
        working = self.working
        return self.blocked_factor if working.smoothing.groups is None else self._factor_with(working.sums.hessian)

    def _factor_with(self, hessian: Gram) -> Factor:
        if (factor := cholesky(self.precision.added_to(hessian), self.working.smoothing.free)) is None:
            raise NotConvergedError
        return factor

    @cached_property
    def gradient(self) -> Vector:
        return np.asarray(self.working.sums.gradient + self.precision @ self.working.coef)

    @cached_property
    def step(self) -> Vector:
        return -self.blocked_factor.solve(self.gradient)

    @cached_property
    def coef(self) -> Vector:
        return self.working.coef + self.step

    @cached_property
    def change_of_loss(self) -> float:
        return float(self.step @ (self.working.sums.gradient + self.working.blocked_hessian @ self.step / 2))

    @cached_property
    def roughness(self) -> float:
        """Twice the penalty."""
        return float(self.coef @ (self.precision @ self.coef))

    @property
    def penalised_squares(self) -> float:
        return self.working.squares + 2 * self.change_of_loss + self.roughness

    @property
    def dispersion(self) -> float:
        squares, df = self.penalised_squares if self.is_squares else self.working.squares, self.working.df
        return 1.0 if df is None else max(squares, 0.0) / df

    @cached_property
    def log_determinants(self) -> float:
        priors = sum(map(Roughness.log_determinant, self.penalties, self.log_lambda))
        return self.blocked_factor.log_determinant - priors

    @cached_property
    def criterion(self) -> float:
        drift = 2 * self.working.drift @ self.step
        return float(self.working.criterion(self.penalised_squares, self.log_determinants + drift))

    @cached_property
    def solution(self) -> Solution:
        """The last step is small enough to take unseen."""
        loss = self.working.sums.value + self.change_of_loss
        return Solution(self.coef, self.factor, max(loss, 0.0) if self.is_squares else loss, self.working.sums.moments)

    @cached_property
    def edf(self) -> Vector:
        return self.precision.edf(self.blocked_factor)

    @cached_property
    def ranks(self) -> Vector:
        return self.precision.ranks(self.blocked_factor)

    def beats(self, other: "Reml") -> bool:
        """Whatever their columns."""
        if self.is_squares:
            return self.criterion < other.criterion - TIE
        misfit = 2 * (self.solution.loss - other.solution.loss) + self.roughness - other.roughness
        return misfit / max(self.dispersion, other.dispersion) + self.log_determinants - other.log_determinants < -TIE

    def optimised(self, trust_radius: Vector | float, extra_sweeps: int = 0) -> "Reml":
        """In each sweep, every log lambda moves at once to its own best, within the trust radius of its start."""
        best, start, bounds = self, self.log_lambda, np.transpose([each.bounds for each in self.penalties])
        low, high = np.clip(bounds[0], start - trust_radius, start), np.clip(bounds[1], start, start + trust_radius)
        for _ in range((SWEEPS if self.is_squares else FEW_SWEEPS + extra_sweeps) * (low < high).any()):
            changes, gains = best.best_changes(low - best.log_lambda, high - best.log_lambda)
            if (better := best._moved(changes, gains)) is None:
                break
            best = better
            if gains.sum() < ENOUGH or (len(self.estimated) == 1 and np.abs(changes).max() < GRID[-1] / 2):
                break
        return best

    def _moved(self, changes: Vector, gains: Vector) -> "Reml | None":
        """Terms that can stand in for one another overshoot together. One alone cannot."""
        for is_moved in True, gains >= gains.max() / 2, np.arange(len(gains)) == gains.argmax():
            trial = replace(self, log_lambda=self.log_lambda + changes * is_moved)
            with suppress(NotConvergedError):
                if trial.criterion <= self.criterion - gains.max() / 2 + ENOUGH / 10:
                    return trial
        return None

    def best_changes(self, least: Vector, most: Vector, design_effects: Vector | None = None) -> Matrix:
        """Of each log lambda while the others stay, and below them what each gains.

        The noise counts `design_effects` times.
        """
        found, sizes = np.zeros((2, len(least))), np.array([len(each.slots) for each in self.penalties])
        effects = np.ones(len(least)) if design_effects is None else design_effects
        for size in set(sizes[least < most]):
            own = np.flatnonzero((sizes == size) & (least < most)).tolist()
            criteria = self._profiles([self.penalties[j] for j in own], self.log_lambda[own, None], effects[own, None])
            found[:, own] = _least(criteria, least[own, None], most[own, None])
        return found

    def _profiles(self, alike: list[Roughness], log_lambda: Matrix, effects: Matrix) -> Callable[[Matrix], Matrix]:
        """The criterion after changes to each log lambda alone, with a row for each of these penalties of one size.

        Seen through its penalty's root, a term's covariance has eigenvalues from 0 to 1 (the Demmler-Reinsch basis).
        They give the criterion at any other lambda with no more factoring.
        """
        slots, fixed = np.array([p.slots for p in alike]), np.array([p.fixed_eigenvalues for p in alike])[:, None]
        roots = np.exp(log_lambda / 2)[..., None] * [each.root for each in alike]
        spread = roots @ self._covariance_root[slots]
        shrunk, directions = np.linalg.eigh(spread @ spread.mT)
        moves = np.column_stack([self.coef, self.blocked_factor.solve(self.working.drift)])
        coef, drift = np.split(directions.mT @ (roots @ moves[slots]), 2, axis=2)

        def criteria(changes: Matrix) -> Matrix:
            extra = np.expm1(changes)[..., None]
            stiffening = 1 + extra * np.clip(shrunk, 0, 1)[:, None]
            shrinkage = coef.mT * extra / stiffening
            determinants = np.log(stiffening / (np.exp(log_lambda + changes)[..., None] + fixed)).sum(axis=2)
            squares = self.penalised_squares + (shrinkage @ coef)[..., 0] / effects
            return self.working.criterion(squares, determinants - 2 * (shrinkage @ drift)[..., 0])

        return criteria

    @cached_property
    def _covariance_root(self) -> Matrix:
        """By slot. It is right within any one curve."""
        factor, groups = self.blocked_factor, self.working.smoothing.groups
        if groups is None:
            return np.asarray(factor.rest.root)
        return np.hstack([factor.loadings, placed(stacked(factor.pivots[0].inverses), groups.ravel(), factor.n_slots)])


def _least(criteria: Callable[[Matrix], Matrix], least: Matrix, most: Matrix) -> Matrix:
    """Where each row's criterion is least, and by how much it is below that at zero. It can have several minima."""
    grid = np.clip(GRID[(least.min() - GRID_STEP < GRID) & (most.max() + GRID_STEP > GRID)], least, most)
    best = np.take_along_axis(grid, criteria(grid).argmin(axis=1, keepdims=True), axis=1)
    below, at, above, now = criteria(np.hstack([best - GRID_STEP, best, best + GRID_STEP, 0 * best])).T[..., None]
    bend = np.where((below > at) & (at < above), below + above - 2 * at, np.inf)
    best = np.clip(best + GRID_STEP / 2 * (below - above) / bend, least, most)  # the foot of the parabola
    return np.hstack([best, np.maximum(now - criteria(best), 0)]).T
