"""The likelihood with the random effects integrated out, and the optimiser that finds its maximum.

Each criterion has an exact gradient, and Newton's method uses the average information (Gilmour, Thompson and Cullis
1995, Biometrics 51), corrected by BFGS. A linear model's is `Profiled`, and a generalised model's is `Laplace`.

Laplace's approximation is the penalised loss at the effects' mode, plus half the log determinant of its Hessian. The
mode moves with the parameters, and one adjoint solve accounts for that (Kristensen et al. 2016, J. Statistical Software
70). Where each row has a single effect, adaptive Gauss-Hermite quadrature (Liu and Pierce 1994, Biometrika 81) takes
more points about each level's mode. Laplace's approximation is its case of one point.
"""

import math
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import NamedTuple, TypeVar

import numpy as np
from numpy.polynomial.hermite_e import hermegauss
from scipy import special

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.design.parts import level_forms
from sureline.design.quadratic import NotFiniteError, Quadratic, total_quadratic
from sureline.families import Family
from sureline.families.links import Derivatives
from sureline.linalg.factor import Factor, cholesky
from sureline.linalg.gram import Gram
from sureline.linalg.root import diagonal_of, of_eigenvalues
from sureline.solvers.newton import Local, SecondOrder, Trail, minimise
from sureline.solvers.outer import at_shape
from sureline.solvers.solution import NotConvergedError
from sureline.solvers.variances import MixedEquations, Slopes, Variances
from sureline.table.rows import Rows, add_each

FIXED_POINT_STEPS, RESTARTS = 8, 5
TRUSTED_SECANTS = 3.0  # in standard errors
MODE_TOLERANCE = 1e-8
STEP = 1e-4  # of central differences, in a score or the logarithm of the shape
# The points that leave an error far below a standard error, while a level's score is no more uncertain than this.
POINTS = {0.4: 5, 0.7: 11, 2.0: 25, math.inf: 61}


@dataclass(frozen=True)
class Profiled:
    """A linear model's criterion, with the coefficients and the residual variance profiled out. It needs no rows."""

    equations: MixedEquations
    sums: Quadratic
    start: Vector  # the coefficients at which those were taken, with every level's at zero
    df: float  # the number of observations, less that of the unpenalised coefficients if it is `restricted`
    restricted: bool = True

    @property
    def parameters(self) -> Vector:
        return self.equations.variances.theta

    def at(self, parameters: Vector) -> "Profiled":
        return replace(self, equations=replace(self.equations, variances=self.equations.variances.at(parameters)))

    def release(self) -> None:
        self.equations.release()

    @cached_property
    def _slope(self) -> Vector:
        return self.equations.variances.to_effects.T @ self.sums.gradient + self.equations.penalty @ self.start

    @cached_property
    def spherical(self) -> Vector:
        """By slot: the fixed coefficients, and u."""
        return self.start - self.equations.solve(self._slope)

    @cached_property
    def squares(self) -> float:
        """The penalised residual sum of squares."""
        at_start = 2 * self.sums.value + float(self.start @ (self.equations.penalty @ self.start))
        return max(at_start + float(self._slope @ (self.spherical - self.start)), 1e-15 * at_start, 1e-300)

    @property
    def dispersion(self) -> float:
        return self.squares / self.df

    @property
    def noise(self) -> float:
        return 1e-15 * self.df * (1 + self.sums.value / self.squares)

    @cached_property
    def _edf_and_squares(self) -> list[tuple[Matrix, Matrix]]:
        edfs = self.equations.restricted_edf if self.restricted else self.equations.edf
        effects = (each.own(self.spherical) for each in self.equations.variances.components)
        return [(edf, u @ u.T / self.dispersion) for edf, u in zip(edfs, effects, strict=True)]

    @cached_property
    def _slopes(self) -> Slopes:
        return Slopes(self.equations.variances, [edf - squares for edf, squares in self._edf_and_squares])

    @cached_property
    def value(self) -> float:
        factor = self.equations.factor if self.restricted else self.equations.levels
        fit = self.df * (1 + float(np.log(2 * np.pi * self.dispersion)))
        return (factor.log_determinant + fit) / 2 + self._slopes.below_floor

    @cached_property
    def gradient(self) -> Vector:
        return self._slopes.gradient

    @cached_property
    def _moves(self) -> Matrix:
        return self.equations.variances.moves(self.spherical)

    @cached_property
    def dispersion_slopes(self) -> Vector:
        """Of its logarithm."""
        return self._moves @ self.spherical / -self.squares

    @cached_property
    def _information(self) -> Matrix:
        shared = np.outer(self.dispersion_slopes, self.dispersion_slopes) * self.df / 2
        return self.equations.average_information(self._moves) / self.dispersion - shared

    def curvature(self, convex: bool = True) -> Matrix:
        return self._information + self._slopes.bending(convex)

    def rescaled(self) -> "Profiled":
        """Newton's method can only double a spread at each step, so a few fixed-point steps find its size first."""
        point = self
        for _ in range(FIXED_POINT_STEPS):
            before = point.equations.variances.components
            after = [each.scaled(*own) for each, own in zip(before, point._edf_and_squares, strict=True)]
            point.release()
            point = point.at(Variances(after).theta)
            if max(np.linalg.norm(a.inverse @ b.root, 2) for a, b in zip(before, after, strict=True)) < 1.5:
                break
        return point


class Mode(NamedTuple):
    spherical: Vector  # by slot: the fixed coefficients, and u
    coef: Vector  # the same, with b
    sums: Quadratic
    equations: MixedEquations
    slope: Vector  # of the penalised loss, which is all but zero for u

    def second_order(self) -> SecondOrder:
        return SecondOrder(self.slope, self.equations.levels)


class Quadrature(NamedTuple):
    """The first two are points x levels."""

    shifts: Matrix  # of each level's effect from its mode
    chances: Matrix  # their posterior probabilities
    shares: Vector  # how much of the determinant's slope each level keeps
    gain: float  # in log-likelihood, over Laplace's approximation
    mean: Vector  # of u less its mode
    squares: float  # what the sum of u^2 is expected to exceed that of the modes by


@dataclass(frozen=True)
class Laplace:
    """Its parameters are the fixed coefficients, theta, and the logarithm of any shape."""

    rows: Rows[Block]
    family: Family
    equations: MixedEquations  # with an earlier Gram matrix
    start: Vector  # by slot: the fixed coefficients, and a guess of u
    shape: float = 0.0  # a negative binomial's, or a gamma's dispersion; zero is not estimated
    n_points: int = 1
    noise = 10 * MODE_TOLERANCE

    @cached_property
    def parameters(self) -> Vector:
        log_shape = [math.log(self.shape)] if self.shape else []
        return np.concatenate([self.start[self.equations.fixed], self.equations.variances.theta, log_shape])

    def at(self, parameters: Vector) -> "Laplace":
        """The guess of u is the mode of this point's quadratic."""
        mode, start = self.mode, np.zeros(len(self.start))
        fixed, variances = mode.equations.fixed, mode.equations.variances
        start[fixed], theta, log_shape = np.split(parameters, [len(fixed), len(fixed) + len(variances.theta)])
        equations = replace(mode.equations, variances=variances.at(theta))
        slope = mode.sums.gradient + mode.sums.hessian @ (start - mode.coef)
        start -= equations.levels.solve(equations.variances.to_effects.T @ slope)
        equations.release()
        return replace(self, equations=equations, start=start, shape=math.exp(*log_shape) if self.shape else 0.0)

    def release(self) -> None:
        self.mode.equations.release()

    def with_points(self, is_cheap: bool) -> "Laplace":
        """As many as it needs, if it can have more than one; and some to spare where they cost little."""
        component, *others = self.equations.variances.components
        if others or len(component.standard) > 1:
            return self
        doubt = math.sqrt(component.blocks(self.mode.equations.inverse).mean()) * component.root.item()
        doubt *= 2 if is_cheap else 1
        changed = replace(self, n_points=next(n for most, n in POINTS.items() if doubt / self._unit <= most))
        vars(changed)["mode"] = self.mode
        return changed

    @property
    def _unit(self) -> float:
        """Of scores, over which a row's loss changes its curvature."""
        return 0.6 if self.family.link.steepness > 1 or self.family.is_log_linear else 1.0

    @cached_property
    def mode(self) -> Mode:
        variances, found = self.equations.variances, list[Mode]()
        rows = at_shape(self.rows, self.shape) if self.family.estimates_shape else self.rows

        def objective(spherical: Vector) -> Local:
            coef, u = variances.to_effects @ spherical, np.zeros(len(spherical))
            try:
                sums = total_quadratic(rows, coef)
            except NotFiniteError:
                if not found:
                    raise
                return Local(np.inf, found[0].sums, found[0].second_order)
            if self.family.estimates_dispersion:
                by = 1 / self.shape
                sums = Quadratic(sums.value * by, sums.gradient * by, sums.hessian * by, sums.moments)
            u[variances.slots] = spherical[variances.slots]
            slope = variances.to_effects.T @ sums.gradient + u
            found[:] = [mode := Mode(spherical, coef, sums, replace(self.equations, gram=sums.hessian), slope)]
            return Local(sums.value + float(u @ u) / 2, sums, mode.second_order)

        minimise(objective, self.start, MODE_TOLERANCE)
        return found[0]

    @property
    def sums(self) -> Quadratic:
        return self.mode.sums

    @cached_property
    def quadrature(self) -> Quadrature | None:
        if self.n_points == 1:
            return None
        (component,), mode = self.equations.variances.components, self.mode
        nodes, weights = (each[:, None] for each in hermegauss(self.n_points))
        variance, scale = component.blocks(mode.equations.inverse).ravel(), component.factor.item()
        moves, at_mode = nodes * np.sqrt(variance), mode.spherical[component.span]
        at_points = partial(_at_points, coef=mode.coef, shape=self.shape, shifts=scale * moves)
        losses, slopes = self.rows.sum(at_points)
        rises = losses - losses[self.n_points // 2] + moves * (at_mode + moves / 2) - nodes**2 / 2
        chances = weights / weights.sum() * np.exp(-np.fmin(rises, 700))
        totals = chances.sum(axis=0)
        chances /= totals
        slopes = np.where(chances > 1e-200, scale * slopes + at_mode + moves, 0)
        shares, mean = 1 - (chances * slopes * moves).sum(axis=0), (chances * moves).sum(axis=0)
        squares = 2 * mean @ at_mode + np.sum(chances * moves**2) - (1 - shares) @ variance
        return Quadrature(scale * moves, chances, shares, float(np.log(totals).sum()), mean, float(squares))

    @cached_property
    def _drift(self) -> list[AnyArray]:
        inverse = self.equations.variances.to_effects.around(self.mode.equations.inverse)
        share = partial(_drift, coef=self.mode.coef, shape=self.shape, inverse=inverse, quadrature=self.quadrature)
        return self.rows.reduce(share, add_each)

    @cached_property
    def _slope_and_adjoint(self) -> tuple[Vector, Vector]:
        """The whole criterion's slope by slot, while the mode is held; and that over the Hessian of u."""
        variances = self.equations.variances
        slope = self.mode.slope + variances.to_effects.T @ self._drift[0] + self.equations.penalty @ self.start
        if self.quadrature:
            slope[variances.slots] += self.quadrature.mean
        return slope, self.mode.equations.levels.solve(slope)

    @cached_property
    def _slopes(self) -> Slopes:
        equations, shortfalls = self.mode.equations, []
        for each, edf in zip(equations.variances.components, equations.edf, strict=True):
            u, adjoint = each.own(self.mode.spherical), each.own(self._slope_and_adjoint[1])
            beyond = self.quadrature.squares if self.quadrature else 0.0
            shortfalls.append(edf - u @ u.T - beyond + adjoint @ u.T + u @ adjoint.T)
        return Slopes(equations.variances, shortfalls)

    @cached_property
    def value(self) -> float:
        """Without the likelihood's constant, unless that depends on a shape."""
        mode, u = self.mode, self.mode.spherical[self.equations.variances.slots]
        penalties = u @ u + self.start @ (self.equations.penalty @ self.start)
        value = mode.sums.value + (penalties + mode.equations.levels.log_determinant) / 2 + self._slopes.below_floor
        value -= mode.slope @ self._slope_and_adjoint[1]  # by the step that was left to the mode
        return float(
            value - (self.quadrature.gain if self.quadrature else 0) - (self._drift[2][0] if self.shape else 0)
        )

    @cached_property
    def gradient(self) -> Vector:
        slope, adjoint = self._slope_and_adjoint
        moved = self.equations.variances.to_effects @ adjoint
        by_shape = [self._drift[2][1] - self._drift[1] @ moved] if self.shape else []
        by_fixed = (slope - self.sums.hessian @ moved)[self.equations.fixed]
        return np.concatenate([by_fixed, self._slopes.gradient, by_shape])

    @cached_property
    def _information(self) -> Matrix:
        equations = self.mode.equations
        return equations.average_information(equations.variances.moves(self.mode.spherical))

    def curvature(self, convex: bool = True) -> Matrix:
        p = len(self.equations.fixed)
        triangle = self.mode.equations.factor.triangle[-p:, -p:]
        by_shape = [self._drift[2][None, 2:]] if self.shape else []
        return diagonal_of(triangle.T @ triangle, self._information + self._slopes.bending(convex), *by_shape)


def _derivatives(block: Block, scores: Vector, shape: float) -> Derivatives:
    """Of each row's loss, with its weight. The curvature is the observed one."""
    loss, slope, curvature = block.family.derivatives_for(expected=False)(scores, block.y, shape)
    if not (block.is_weighted or block.family.estimates_dispersion):
        return loss, slope, curvature
    weight = block.weight / shape if block.family.estimates_dispersion else block.weight
    return loss * weight, slope * weight, curvature * weight


def _constants(block: Block, shape: float) -> Vector:
    """Each row's log-likelihood plus its loss."""
    own = block.family.constant(block.y, shape, block.trials)
    if block.family.estimates_dispersion:  # the gamma's is log y
        own = own * (1 / shape - 1) - math.log(shape) / shape - special.gammaln(1 / shape)
    return block.weight * own


def _at_points(block: Block, coef: Vector, shape: float, shifts: Matrix) -> AnyArray:
    """Each level's loss, and its slope, at each point."""
    ((part,),), scores, sums = block.random, block.scores(coef), np.empty((2, *shifts.shape))
    for k, shift in enumerate(shifts):
        loss, slope, _ = _derivatives(block, scores + part.times(shift[part.codes]), shape)
        sums[:, k] = np.bincount(part.codes, loss, part.size), part.rmatvec(slope)
    return sums


def _drift(block: Block, coef: Vector, shape: float, inverse: Gram, quadrature: Quadrature | None) -> list[AnyArray]:
    """What the determinant and the other points add to the loss's gradient. `inverse` is the covariance of b.

    With a shape there follow the gradient's derivative by its logarithm; and the likelihood's constant, with the
    criterion's own slope and information by that.
    """
    scores, family = block.scores(coef), block.family
    half_leverage = level_forms(block.random, inverse) / 2
    _, slope, curvature = _derivatives(block, scores, shape)
    if family.is_canonical:
        bend = curvature * family.log_curvature_slopes(scores, shape)[0]
    else:
        bend = np.subtract(*(_derivatives(block, scores + step, shape)[2] for step in (STEP, -STEP))) / (2 * STEP)

    def by_shape(scores: Vector) -> Matrix:
        return np.asarray(np.subtract(*(np.array(_derivatives(block, scores, each)) for each in shapes)) / (2 * STEP))

    shapes = shape * np.exp([STEP, -STEP])
    loss_change, slope_change, curvature_change = by_shape(scores) if shape else np.zeros(3)
    if quadrature is None:
        by_row = half_leverage * bend
    else:
        ((part,),) = block.random
        half_leverage *= quadrature.shares[part.codes]
        by_row, loss_change = half_leverage * bend - slope, 0.0
        for shift, chances in zip(quadrature.shifts, quadrature.chances, strict=True):
            moved, chance = scores + part.times((shift * (chances > 1e-200))[part.codes]), chances[part.codes]
            by_row += chance * _derivatives(block, moved, shape)[1]
            loss_change += chance * by_shape(moved)[0] if shape else 0.0
    if not shape:
        return [block.rmatvec(by_row)]
    own = loss_change - np.subtract(*(_constants(block, each) for each in shapes)) / (2 * STEP)
    figures = _constants(block, shape).sum(), own.sum() + half_leverage @ curvature_change, own @ (own / block.weight)
    return [block.rmatvec(by_row), block.rmatvec(slope_change), np.array(figures)]


# A negative log-likelihood at one value of its parameters. Its `curvature` is close to the Hessian.
C = TypeVar("C", Profiled, Laplace)


def minimum(start: C, tolerance: float) -> tuple[C, float]:
    """The last point, and the least value. `tolerance` is for the squared distance left, in standard errors."""
    for _ in range(RESTARTS):
        point, decrement = _stationary(start, tolerance)
        if (lower := _off_saddle(point, tolerance)) is None:
            return point, point.value - decrement / 2
        start = lower
    raise NotConvergedError


def _stationary(point: C, tolerance: float) -> tuple[C, float]:
    trail = Trail(TRUSTED_SECANTS)

    def objective(parameters: Vector) -> Local:
        try:
            trial = point if parameters is point.parameters else point.at(parameters)
            return Local(trial.value, trial.sums, partial(accepted, trial), trial.noise)
        except ArithmeticError:
            return Local(np.inf, point.sums, partial(accepted, point))

    def accepted(trial: C) -> SecondOrder:
        nonlocal point
        if trial is not point:
            point.release()
        point = trial
        return trail.second_order(trial.parameters, trial.gradient, positive_factor(trial.curvature()))

    decrement = minimise(objective, point.parameters, max(tolerance, point.noise)).decrement
    return point, decrement


def _off_saddle(point: C, tolerance: float) -> C | None:
    """The gradient vanishes wherever a variance does, even if the criterion falls on leaving there."""
    sizes = np.sqrt(point.curvature().diagonal())
    values, vectors = np.linalg.eigh(point.curvature(convex=False) / sizes / sizes[:, None])
    for length in (0.3, 0.03, 0.003) if values[0] < -1e-3 else ():
        trial = point.at(point.parameters + length * vectors[:, 0] / sizes)
        if trial.value < point.value - max(tolerance, point.noise):
            return trial
    return None


def positive_factor(hessian: Matrix) -> Factor:
    """With its eigenvalues made positive, as rounding or a direction that the data cannot tell may leave one not so."""
    everything, sizes = np.arange(len(hessian)), np.sqrt(np.abs(hessian.diagonal()).clip(1e-300))
    if (factor := cholesky(hessian + np.diag(1e-10 * sizes**2), everything)) is None:
        unit = of_eigenvalues(hessian / sizes / sizes[:, None], lambda values: np.abs(values) + 1e-8)
        factor = cholesky(unit * sizes * sizes[:, None], everything)
    if factor is None:
        raise NotConvergedError
    return factor


def observed_information(point: C, is_wanted: AnyArray, step: float = 1e-4) -> Matrix:
    """By differences of the exact gradient, in the rows and columns that are wanted. `step` is in standard errors."""
    hessian, wanted = point.curvature(), np.flatnonzero(is_wanted)
    steps = np.diag(max(step, point.noise**0.5) / np.sqrt(hessian.diagonal()))
    for j in wanted:
        hessian[j] = hessian[:, j] = (point.at(point.parameters + steps[j]).gradient - point.gradient) / steps[j, j]
    return hessian
