"""Restricted maximum likelihood (REML) for the penalties' parameters, in one working problem of PIRLS.

The criterion is that of Wood (2011, JRSS B 73): the penalised deviance, plus log det(Z'WZ + S) - log det(S), where S is
the total precision. It needs only the Gram matrix, so trying another log lambda costs no pass over the rows.
"""

import operator
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import Quadratic
from sureline.families import Family
from sureline.linalg.factor import Factor, cholesky
from sureline.solvers.firth import leverages
from sureline.solvers.likelihood import pearson_chi_squared, shows_overdispersion
from sureline.solvers.penalty import Penalty, Precision, Roughness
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
    may_scale: bool  # counts that are overdispersed, and have no shape to say so, are smoothed as such
    is_binned: bool  # the Gram matrix is close, and the gradient all but exact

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
            drift = rows.reduce(share, operator.add).gradient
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
    penalties: Sequence[Penalty]
    log_lambda: Vector

    @classmethod
    def first(cls, working: Working, penalties: Sequence[Penalty], near: "Reml | None" = None) -> "Reml":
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
        return Precision([each.at(at) for each, at in zip(self.penalties, self.log_lambda, strict=True)])

    @cached_property
    def factor(self) -> Factor:
        if (
            factor := cholesky(self.precision.added_to(self.working.sums.hessian), self.working.smoothing.free)
        ) is None:
            raise NotConvergedError
        return factor

    @cached_property
    def gradient(self) -> Vector:
        return np.asarray(self.working.sums.gradient + self.precision @ self.working.coef)

    @cached_property
    def step(self) -> Vector:
        return -self.factor.solve(self.gradient)

    @cached_property
    def coef(self) -> Vector:
        return self.working.coef + self.step

    @cached_property
    def change_of_loss(self) -> float:
        return float(self.step @ (self.working.sums.gradient + self.working.sums.hessian @ self.step / 2))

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
        priors = (each.log_determinant(at) for each, at in zip(self.penalties, self.log_lambda, strict=True))
        return self.factor.log_determinant - float(sum(priors))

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
        return self.precision.edf(self.factor)

    def rank(self, slots: Indices) -> float:
        """For a test of these slots: their share of the trace of 2F - FF, where F = (H + S)^-1 H (Wood 2013)."""
        root = self.factor.loadings
        shrunk = root[slots] @ self._penalised_root.T @ root
        return float(root[slots].any(axis=1).sum() - np.sum(shrunk * self._penalised_root[slots]))

    @cached_property
    def _penalised_root(self) -> Matrix:
        return self.precision @ self.factor.loadings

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
            at = best.log_lambda
            changes, gains = np.transpose(
                [best.best_change(j, *ends) for j, ends in enumerate(zip(low - at, high - at, strict=True))]
            )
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

    @cached_property
    def _whitened_drift(self) -> Vector:
        return self.factor.whiten(self.working.drift)[: len(self.factor.triangle)]

    def best_change(self, j: int, least: float, most: float, design_effect: float = 1.0) -> tuple[float, float]:
        """Of one log lambda while the others stay, and what it gains. The criterion can have several minima.

        Seen through its penalty's root, the term's covariance has eigenvalues from 0 to 1 (the Demmler-Reinsch basis).
        They give the criterion at any other lambda with no more factoring. The noise counts `design_effect` times.
        """
        penalty, log_lambda = self.penalties[j], self.log_lambda[j]
        if least == most or not isinstance(penalty, Roughness):
            return 0.0, 0.0
        root, (slots,) = np.exp(log_lambda / 2) * penalty.root, penalty.slots
        spread = root @ self.factor.rest.root[slots]
        shrunk, directions = np.linalg.eigh(spread @ spread.T)
        coef = root @ self.coef[slots] @ directions
        drift = spread @ self._whitened_drift @ directions

        def criteria(changes: Vector) -> Vector:
            extra = np.expm1(changes)[:, None]
            stiffening = 1 + extra * np.clip(shrunk, 0, 1)
            shrinkage = coef * extra / stiffening
            determinants = np.log(stiffening).sum(axis=1) - penalty.log_determinant(log_lambda + changes)
            squares = self.penalised_squares + shrinkage @ coef / design_effect
            return self.working.criterion(squares, determinants - 2 * shrinkage @ drift)

        grid = np.clip(GRID, least, most)
        best = float(grid[np.argmin(criteria(grid))])
        below, at, above, now = criteria(np.array([best - GRID_STEP, best, best + GRID_STEP, 0.0]))
        if below > at < above:  # the foot of the parabola
            best = float(np.clip(best + GRID_STEP / 2 * (below - above) / (below + above - 2 * at), least, most))
            at = criteria(np.array([best]))[0]
        return best, max(now - at, 0.0)
