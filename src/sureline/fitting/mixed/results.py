"""From the best variances to the coefficients' covariance, and what a model keeps of its levels."""

import math
import operator
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.quadratic import Quadratic
from sureline.families.links import BinaryLink
from sureline.fitting.problem import Estimate, Mixed, Problem
from sureline.fitting.recipes.likelihood import total_events
from sureline.fitting.results.covariance import choose_errors
from sureline.fitting.results.statistics import Statistics
from sureline.inference.satterthwaite import Satterthwaite
from sureline.inference.uncertainty import Uncertainty
from sureline.linalg.root import placed
from sureline.model.findings import Method
from sureline.model.random import RandomEffects
from sureline.solvers.solution import Solution
from sureline.solvers.variances import Equations

KEPT_COVARIANCES = 200_000  # between each random effect and those of the crossed groupings


@dataclass(frozen=True)
class Optimum:
    """What the linear and the generalised fit both find."""

    method: Method
    equations: Equations
    spherical: Vector
    at: Vector  # the coefficients at which the `sums` were taken
    sums: Quadratic
    theta_root: Matrix  # of the covariance of theta
    slopes: Vector  # of the logarithm of a dispersion that was profiled out, by theta
    turn: Matrix  # from the equations' `loadings` to a root of the fixed coefficients' covariance
    log_likelihood: float  # without the likelihood's constant, if no parameter is in that
    shape: float = 0.0
    df: float | None = None  # of a dispersion
    dispersion: float = 1.0  # which the equations lack
    restricted: float | None = None  # the log-likelihood of REML
    gain: float | None = None  # of quadrature over Laplace's approximation
    joint_root: Matrix | None = None  # of a generalised model: as `turn`, and then of theta, in the same columns

    @cached_property
    def coef(self) -> Vector:
        return self.equations.variances.reported @ self.spherical

    @property
    def solution(self) -> Solution:
        step, sums = self.coef - self.at, self.sums
        loss = float(sums.value + step @ (sums.gradient + sums.hessian @ step / 2))
        return Solution(self.coef, self.equations.factor, loss, sums.moments, (self.at, sums))

    @cached_property
    def fixed_edf(self) -> float:
        loadings, penalty = self.equations.loadings, self.equations.penalty
        return float(loadings.shape[1] - (np.vdot(loadings, penalty @ loadings) if penalty.penalties else 0))

    @property
    def edf(self) -> float:
        """With the levels' own."""
        return self.fixed_edf + float(sum(each.trace() for each in self.equations.restricted_edf))


def with_random_effects(estimate: Estimate, found: Optimum) -> Estimate:
    """`estimate` has all that a fit without them would."""
    problem, statistics, equations = estimate.problem, Statistics(estimate), found.equations
    design, family, scale = problem.design, problem.family, problem.outcome.scale
    is_scaled = not family.estimates_dispersion and choose_errors(statistics) != "model"
    turn, df, extra = found.turn * math.sqrt(found.dispersion), found.df, 1.0
    if is_scaled:  # only the rows' own share of each variance is too small, and not that of the levels
        df, extra, of_levels = statistics.df, statistics.dispersion or 1.0, equations.loadings[design.n_narrow :]
        turn = turn @ np.linalg.cholesky(extra * np.eye(len(turn)) - (extra - 1) * of_levels.T @ of_levels)
    loadings = equations.loadings @ turn
    root = loadings[: design.n_narrow]
    shown = estimate.report(placed(root, np.arange(len(root)), design.n_slots))[estimate.shown] * scale

    slopes = equations.variances.forms(equations.loadings) + np.multiply.outer(found.slopes, np.eye(len(turn)))
    slopes = np.tensordot(found.theta_root.T, slopes, axes=1).reshape(-1, len(turn))
    correction = Satterthwaite(root, design.n_slots, shown, slopes, 1 / df if df else 0.0, family.is_quadratic)
    uncertainty = Uncertainty(equations.fixed, root[equations.fixed], design.n_slots, df, (correction,))

    constant = 0.0 if found.shape else statistics.constant
    constant = constant / 2 - problem.n * math.log(scale) if family.is_quadratic else constant
    log_likelihood, criterion = found.log_likelihood + constant, None
    if found.restricted is not None and not estimate.curves:  # its determinant is in the user's units
        in_units = np.linalg.slogdet(shown)[1] - np.linalg.slogdet(root[equations.fixed])[1]
        criterion = float(-2 * (found.restricted + constant + in_units))
    effects = replace(
        _random_effects(equations, loadings, found.dispersion, extra),
        latent_sd=0.0 if family.is_quadratic else _latent_sd(problem, found.shape, extra),
        reml_criterion=criterion,
        laplace=None if found.gain is None else log_likelihood - found.gain,
        covariance_errors=_covariance_errors(found),
    )
    dispersion = found.dispersion if family.is_quadratic else found.shape if family.estimates_dispersion else None
    n_parameters = found.fixed_edf + effects.n_parameters
    mixed = Mixed(effects, uncertainty, "scaled" if is_scaled else "model", log_likelihood, n_parameters, dispersion)
    return replace(estimate, mixed=mixed)


def _covariance_errors(found: Optimum) -> Matrix | None:
    """Each covariance is a quadratic in theta, so a central difference is exact."""
    if found.joint_root is None:
        return None
    variances, root = found.equations.variances, np.linalg.cholesky(found.joint_root @ found.joint_root.T)

    def covariances(theta: Vector) -> Vector:
        factors = (each.standard @ each.exact for each in variances.at(theta).components)
        return np.concatenate([(each @ each.T).ravel() for each in factors])

    steps = root[len(found.turn) :].T
    return np.array([covariances(variances.theta + each) - covariances(variances.theta - each) for each in steps]).T / 2


def _latent_sd(problem: Problem, shape: float, extra: float) -> float:
    """For a log link, by the lognormal approximation of Nakagawa, Johnson and Schielzeth (2017)."""
    if isinstance(link := problem.family.link, BinaryLink):
        return math.sqrt(link.variance * extra)
    mean = problem.rows.reduce(total_events, operator.add) / problem.n
    return math.sqrt(math.log1p(shape + extra / mean * problem.family.kind.is_count))


def _random_effects(equations: Equations, loadings: Matrix, dispersion: float, extra: float) -> RandomEffects:
    """Many crossed levels are too many to keep the covariances of. Then those of the smallest groupings are kept,
    and of the others' means, which is most of what the levels of two groupings share.
    """
    variances, gram = equations.variances, equations.gram
    n_random, sums = len(gram) - variances.slots.start, []
    room = KEPT_COVARIANCES // n_random
    for each in sorted(variances.components[: -len(gram.groupings)], key=lambda each: each.n_levels):
        size = each.span.stop - each.span.start
        own = np.eye(size) if (room := room - size) >= 0 else np.eye(len(each.standard)).repeat(each.n_levels, axis=0)
        sums.append(placed(own, np.r_[each.span], len(gram)))
    shared = np.empty((len(gram), 0))
    if sums:
        shared = equations.levels.unwhiten(np.linalg.qr(equations.levels.whiten(np.hstack(sums)))[0])
    to_effects, spread = variances.reported, math.sqrt(dispersion * extra)
    inverse, shared, blocks = to_effects.around(equations.inverse), to_effects @ shared, []
    for each in variances.components:
        slots = np.r_[each.span].reshape(-1, each.n_levels).T
        own, columns = each.blocks(inverse), slots
        for k, grouping in enumerate(inverse.groupings):
            if grouping.slots[0, 0] == each.span.start:
                outer = [inverse.groupings[j].slots[levels] for j, levels, _ in inverse.enclosing(k)]
                columns = np.hstack([*outer[::-1], slots])
                own = grouping.local
        blocks.append((own - shared[slots] @ shared[columns].mT).reshape(each.n_levels, -1).T * spread**2)
    return RandomEffects(
        tuple(each.reported * math.sqrt(dispersion) for each in variances.components),
        np.hstack([to_effects @ loadings, shared * spread])[variances.slots].T,
        tuple(blocks),
        len(variances.theta),
    )
