"""How smooth each curve should be: restricted maximum likelihood (REML), from a Gram matrix alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.linalg import solve_triangular

from sureline.arrays import Indices, Matrix, Vector
from sureline.linalg.factor import Factor, cholesky

# Neighbouring Gaussians nearly repeat one another. A trace of ridge, far below anything that the data can
# tell, keeps both the penalty and the penalised Gram matrix positive definite in floating point.
TRACE_OF_PENALTY, TRACE_OF_GRAM = 1e-10, 1e-12
# The changes that are tried in the logarithm of a strength. Beyond, the profile is lost in rounding.
STEP = 0.25
CHANGES = np.arange(-14, 14 + STEP, STEP)
ENOUGH = 1e-3  # a gain in the criterion that is not worth another sweep


@dataclass(frozen=True)
class Penalty:
    """One curve's: its strength times `roughness`, plus a fixed part."""

    slots: slice
    roughness: Matrix
    fixed_root: Matrix
    weakest: float  # in logarithms, like every strength here
    strongest: float

    @classmethod
    def of(cls, slots: slice, roughness: Matrix, held: Matrix, gram: Matrix, ridge: Vector) -> "Penalty":
        """The rows of `held` are combinations to keep near zero, in proportion to the weight of the data."""
        support, own = gram.diagonal()[slots] + 1e-100, roughness.diagonal()
        ratios = np.log(support / own)[support > 1e-6 * support.max()]
        steadied = roughness + np.diag(TRACE_OF_PENALTY * own)
        fixed = np.vstack([np.diag(np.sqrt(TRACE_OF_GRAM * support + ridge)), held * np.sqrt(support.sum())])
        return cls(slots, steadied, fixed, ratios.min() - 14, max(ratios.max() + 10, np.log(gram[0, 0]) + 4))

    @cached_property
    def fixed(self) -> Matrix:
        return self.fixed_root.T @ self.fixed_root

    @cached_property
    def root(self) -> Matrix:
        """R, with R'R the roughness."""
        return np.asarray(np.linalg.cholesky(self.roughness).T, dtype=np.float64)

    @cached_property
    def _fixed_ratios(self) -> Vector:
        relative = solve_triangular(self.root, self.fixed_root.T, trans="T", check_finite=False)
        return np.maximum(np.linalg.eigvalsh(relative @ relative.T), 0)

    def log_determinants(self, strengths: Vector) -> Vector:
        own = np.log(np.exp(strengths)[:, None] + self._fixed_ratios).sum(axis=1)
        return np.asarray(own + 2 * np.log(self.root.diagonal()).sum())


@dataclass(frozen=True)
class Working:
    """Twice the loss near `coef`: squares + 2 gradient . step + step' gram step."""

    coef: Vector
    gradient: Vector
    gram: Matrix
    squares: float
    df: float | None  # residual, where the dispersion must be estimated
    free: Indices
    base: Vector  # a ridge on each coefficient outside the curves, usually none
    drift: Vector  # where the weights move with the coefficients, log det(gram + penalty) / 2 does so at this rate
    resolution: float  # the least share of the squares that the Gram matrix can tell from nothing

    def criterion(self, penalised_squares: Vector, log_determinants: Vector) -> Vector:
        """Twice the negative restricted log-likelihood, up to a constant."""
        if self.df is None:
            return penalised_squares + log_determinants
        floor = self.resolution * self.squares + 1e-300
        return np.asarray(self.df * np.log(np.maximum(penalised_squares, floor)) + log_determinants)


@dataclass(frozen=True)
class Choice:
    """A working problem, solved at some strengths."""

    problem: Working
    penalties: Sequence[Penalty]
    strengths: Vector
    penalty: Matrix
    factor: Factor
    step: Vector
    decrement: float  # twice the fall in the penalised loss that the step promises

    @classmethod
    def of(cls, problem: Working, penalties: Sequence[Penalty], strengths: Vector) -> "Choice | None":
        penalty = np.diag(problem.base)
        for each, strength in zip(penalties, strengths, strict=True):
            penalty[each.slots, each.slots] = np.exp(strength) * each.roughness + each.fixed
        if (factor := cholesky(problem.gram + penalty, problem.free)) is None:
            return None
        gradient = problem.gradient + penalty @ problem.coef
        step = -factor.solve(gradient)
        return cls(problem, penalties, strengths, penalty, factor, step, -float(gradient @ step))

    @cached_property
    def coef(self) -> Vector:
        return self.problem.coef + self.step

    @cached_property
    def change_of_loss(self) -> float:
        return float(self.step @ (self.problem.gradient + self.problem.gram @ self.step / 2))

    @cached_property
    def roughness(self) -> float:
        """Twice the penalty."""
        return float(self.coef @ self.penalty @ self.coef)

    @cached_property
    def squares(self) -> float:
        """With the penalty."""
        return self.problem.squares + 2 * self.change_of_loss + self.roughness

    @cached_property
    def log_determinants(self) -> float:
        priors = (each.log_determinants(at) for each, at in zip(self.penalties, self.strengths[:, None], strict=True))
        return self.factor.log_determinant - float(np.sum(list(priors)))

    @cached_property
    def criterion(self) -> float:
        drift = 2 * self.problem.drift @ self.step
        return float(self.problem.criterion(np.array(self.squares), self.log_determinants + drift))

    def best_change(self, j: int, least: float, most: float, inflation: float = 1.0) -> tuple[float, float]:
        """Of one strength while the others stay, and what it gains. The criterion can have several minima.

        Seen through its penalty's root, the curve's covariance has eigenvalues from 0 to 1. They give the criterion
        at every other strength with no more factoring. The noise is taken to be `inflation` times what it seems.
        """
        penalty, strength = self.penalties[j], self.strengths[j]
        root = np.exp(strength / 2) * penalty.root
        spread = root @ self.factor.root[penalty.slots]
        held, directions = np.linalg.eigh(spread @ spread.T)
        coef = root @ self.coef[penalty.slots] @ directions
        drift = spread @ (self.problem.drift @ self.factor.root) @ directions

        def criteria(changes: Vector) -> Vector:
            extra = np.expm1(changes)[:, None]
            stiffening = 1 + extra * np.clip(held, 0, 1)
            shrinkage = coef * extra / stiffening
            determinants = np.log(stiffening).sum(axis=1) - penalty.log_determinants(strength + changes)
            return self.problem.criterion(
                self.squares + shrinkage @ coef / inflation, determinants - 2 * shrinkage @ drift
            )

        best = float(np.clip(CHANGES, least, most)[np.argmin(criteria(np.clip(CHANGES, least, most)))])
        below, at, above, now = criteria(np.array([best - STEP, best, best + STEP, 0.0]))
        if below > at < above:  # the foot of the parabola
            best = float(np.clip(best + STEP / 2 * (below - above) / (below + above - 2 * at), least, most))
            at = criteria(np.array([best]))[0]
        return best, max(now - at, 0.0)


def choose_smoothness(best: Choice, reach: Vector, sweeps: int) -> Choice:
    """Move all the strengths at once, each to its own best within `reach` of where it is."""
    problem, penalties, start = best.problem, best.penalties, best.strengths
    weakest, strongest = np.transpose([(each.weakest, each.strongest) for each in penalties])
    low, high = np.clip(weakest, start - reach, start), np.clip(strongest, start, start + reach)
    for _ in range(sweeps):
        at = best.strengths
        changes, gains = np.transpose([best.best_change(j, low[j] - at[j], high[j] - at[j]) for j in range(len(at))])
        # Curves that can stand in for one another overshoot together. One alone cannot.
        for moves in (changes, changes * (gains >= gains.max() / 2), changes * (np.arange(len(at)) == gains.argmax())):
            trial = Choice.of(problem, penalties, at + moves)
            if trial is not None and trial.criterion <= best.criterion - gains.max() / 2 + ENOUGH / 10:
                best = trial
                break
        else:
            break
        if gains.sum() < ENOUGH or (len(at) == 1 and abs(changes[0]) < CHANGES[-1] / 2):
            break
    return best
