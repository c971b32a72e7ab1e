"""The recipe for random effects: REML for a linear model, and Laplace's approximation or quadrature for the others.

From the best variances follow the coefficients' covariance, and what a model keeps of its levels.
"""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import compress

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.quadratic import Quadratic, total_quadratic
from sureline.design.terms import Grouping
from sureline.design.units import to_user_units
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families.links import BinaryLink
from sureline.fitting.curves.recipe import curve_estimate, wants_curves
from sureline.fitting.curves.search import CurveFit, Search, StraightFit, fit_straight
from sureline.fitting.curves.terms import Curve, find_curves
from sureline.fitting.draft import Draft
from sureline.fitting.groupings import with_boundary_notes
from sureline.fitting.problem import Estimate, Mixed, Problem, kept_blocks
from sureline.fitting.results.conclude import draft_of
from sureline.fitting.results.covariance import choose_errors
from sureline.fitting.results.statistics import Statistics, target_sums
from sureline.fitting.straight.blame import blame
from sureline.fitting.straight.identify import identify
from sureline.fitting.straight.recipe import middle_start, total_events
from sureline.inference.corrections import Satterthwaite
from sureline.inference.uncertainty import Uncertainty
from sureline.language import _
from sureline.linalg.gram import Gram
from sureline.linalg.root import diagonal_of, placed, square_root
from sureline.model import MixedModel
from sureline.model.findings import Method
from sureline.model.random import RandomEffects
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.fit import StaysStraight
from sureline.solvers.likelihood import pearson_chi_squared
from sureline.solvers.marginal import Laplace, Profiled, minimum, observed_information, positive_factor
from sureline.solvers.penalty import NO_PENALTY, Precision
from sureline.solvers.solution import NotConvergedError, Solution
from sureline.solvers.variances import Component, MixedEquations, Variances, own_blocks

# Squared distances from the optimum, in standard errors.
TOLERANCE, LARGE_TOLERANCE = 1e-9, 1e-6
LAPLACE_TOLERANCE, LARGE_LAPLACE_TOLERANCE, ROUGH = 1e-5, 1e-3, 0.1
VALUE_TOLERANCE = 1e-4  # where only the least value is wanted, whose error is then far smaller still
CURVE_ROUNDS, CURVES_SETTLED = 6, 0.01
INFLATED = 1.5  # the root of a variance inflation factor, above which a second start is tried
LARGEST_SPREAD = 20.0  # of a probability's score; beyond, every row is certain
MOST_DIFFERENCED, MANY_ROWS = 60, 40  # fixed coefficients; and rows to an effective random effect
KEPT_COVARIANCES = 200_000  # between each random effect and those of the crossed groupings


@dataclass(frozen=True)
class Optimum:
    """What the linear and the generalised fit both find."""

    method: Method
    equations: MixedEquations
    spherical: Vector
    at: Vector  # the coefficients at which the `sums` were taken
    sums: Quadratic
    # Of the joint covariance of the fixed coefficients, in the coordinates of the equations' `loadings`, and of theta.
    root: Matrix  # the fixed coefficients' rows use only as many columns as there are of them
    log_likelihood: float  # without the likelihood's constant, if no parameter is in that
    shape: float = 0.0
    df: float | None = None  # of a dispersion
    dispersion: float = 1.0  # which the equations lack
    restricted: float | None = None  # the log-likelihood of REML
    gain: float | None = None  # of quadrature over Laplace's approximation
    slopes: Vector | float = 0.0  # of the logarithm of a dispersion that was profiled out, by theta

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


def draft_mixed(problem: Problem) -> Draft:
    estimate = _estimate(problem)
    assert estimate.mixed is not None
    return draft_of(estimate).now(partial(MixedModel.of, random=estimate.mixed.effects)).later(with_boundary_notes)


def _estimate(problem: Problem) -> Estimate:
    design, plain = problem.design, replace(problem, design=replace(problem.design, random=()))
    curves, unbent = find_curves(plain) if wants_curves(plain) else ([], [])
    notes: tuple[Note, ...] = (StaysStraight(tuple(each.name for each in unbent)),) if unbent else ()
    sums = None
    if problem.family.is_quadratic and not curves:  # one pass gives all that is needed
        sums = total_quadratic(problem.rows, start := middle_start(problem))
        kept = identify(plain, Gram(sums.hessian[: design.n_narrow, : design.n_narrow]))
        straight = StraightFit(plain, kept, start[: design.n_narrow])
    else:
        straight = fit_straight(plain)
    if (separation := straight.separation) is not None and not curves:
        notes += (blame(plain, straight.kept.free, separation, "ridge"),)
    kept, start = straight.kept, np.pad(straight.coef, (0, design.n_slots - design.n_narrow))
    found = _optimum(problem, kept.free, Precision.ridge(straight.ridge(plain.design)), start, sums)
    if curves:
        return _with_curves(problem, straight, curves, found, notes)
    estimate = Estimate(
        problem,
        found.method,
        found.solution,
        found.edf,
        kept.report(found.coef[: design.n_narrow]),
        lambda by_slot: kept.report(by_slot[: design.n_narrow]),
        kept.free,
        kept.dropped,
        (*notes, *kept.notes()),
        separation=separation.kind if separation else "none" if problem.family.can_escape else None,
    )
    return _with_random_effects(estimate, problem, found)


def _with_curves(
    problem: Problem, straight: StraightFit, curves: list[Curve], found: Optimum, notes: tuple[Note, ...]
) -> Estimate:
    """In turn: the curves are found beside spherical effects, which bear a plain ridge; and then the variances."""
    for _round in range(CURVE_ROUNDS):
        fitted = _curves_given(problem, straight, curves, found)
        bent = problem.with_terms(fitted.problem.design.terms)
        fixed, n_fixed = fitted.reml.factor.free, bent.design.n_narrow
        penalty = Precision([each for each in fitted.reml.precision.penalties if each.slots.max() < n_fixed])
        start = np.pad(fitted.reml.coef[:n_fixed], (0, bent.design.n_slots - n_fixed))
        before, found = found, _optimum(bent, fixed[fixed < n_fixed], penalty, start)
        pairs = zip(before.equations.variances.components, found.equations.variances.components, strict=True)
        if all(np.abs(a.root - b.root).max() <= CURVES_SETTLED * (b.root.max() + b.weight**-0.5) for a, b in pairs):
            break
    estimate = curve_estimate(fitted, straight, curves, notes)
    user_coef = to_user_units(bent.design, found.coef)
    estimate = replace(estimate, method=found.method, solution=found.solution, edf=found.edf, user_coef=user_coef)
    return _with_random_effects(replace(estimate, variation=None), bent, found)


def _curves_given(problem: Problem, straight: StraightFit, curves: list[Curve], found: Optimum) -> CurveFit:
    design, equations, family = problem.design, found.equations, problem.family
    unit = math.sqrt(found.shape) if family.estimates_dispersion and found.shape else 1.0
    pairs = zip(design.random, equations.variances.components, strict=True)
    design = replace(design, random=tuple(replace(each, factor=own.factor / unit) for each, own in pairs))
    spherical = replace(problem, design=design).with_shape(found.shape * family.estimates_shape)
    start = np.concatenate([straight.coef, found.spherical[equations.variances.slots] * unit])
    return Search(spherical, curves, replace(straight, problem=spherical, coef=start)).best()


def _optimum(
    problem: Problem, fixed: Indices, penalty: Precision, start: Vector, sums: Quadratic | None = None
) -> Optimum:
    """`start` has every level's effects at zero."""
    sums = sums or total_quadratic(problem.rows, start, expected=True)
    components = [_first_component(sums.hessian, *each) for each in problem.design.random_spans.items()]
    equations = MixedEquations(Variances(components), sums.hessian, fixed, penalty)
    if not problem.design.curved:
        _check_unexplained(problem, replace(equations, penalty=NO_PENALTY) if penalty.penalties else equations)
    search = partial(_linear, sums=sums) if problem.family.is_quadratic else _generalised
    found = search(problem, equations, start)
    # Uncorrelated effects on columns that are nearly alike, as in (year || g), can have a second maximum far out.
    far = Variances([each.inflated(sums.hessian) for each in components])
    if far.theta.max() > INFLATED:
        with suppress(NotConvergedError, SurelineError):
            found = max(found, search(problem, replace(equations, variances=far), start), key=partial(_merit, problem))
    return found


def _merit(problem: Problem, found: Optimum) -> float:
    if found.restricted is not None:
        return found.restricted
    return found.log_likelihood - (target_sums(problem)[0] if problem.family.estimates_shape and not found.shape else 0)


def _linear(problem: Problem, equations: MixedEquations, start: Vector, sums: Quadratic) -> Optimum:
    """By REML. A second search, by maximum likelihood, gives the log-likelihood by which models are compared."""
    is_penalised = equations.penalty.diagonal(len(start))[equations.fixed] > 0
    point = Profiled(equations, sums, start, problem.n - np.count_nonzero(~is_penalised))
    if point.df > 0 and point.squares < 1e-4 * sums.value:  # the fixed terms explain so much that digits are lost
        start = placed(point.spherical[equations.fixed], equations.fixed, len(start))
        point = replace(point, sums=total_quadratic(problem.rows, start), start=start)
    point = _minimum_unless_exact(problem, point)
    theta_root = positive_factor(observed_information(point, equations.variances.has_few_levels)).root
    plain, least = minimum(replace(point, df=problem.n, restricted=False), VALUE_TOLERANCE)
    roughness = float(plain.spherical @ (equations.penalty @ plain.spherical)) / plain.dispersion
    return Optimum(
        "restricted",
        point.equations,
        point.spherical,
        point.start,
        point.sums,
        diagonal_of(np.eye(len(equations.fixed)), theta_root),
        roughness / 2 - least,
        df=point.df,
        dispersion=point.dispersion,
        restricted=-point.value,
        slopes=point.dispersion_slopes,
    )


def _minimum_unless_exact(problem: Problem, start: Profiled) -> Profiled:
    """Where the levels leave no residual, their variance over the rows' runs off to infinity."""
    tolerance, least = TOLERANCE if problem.data.is_small else LARGE_TOLERANCE, 1e-12 * start.sums.value
    if start.df > 0 and start.sums.value > 1e-26 * problem.n * (1 + start.start[0] ** 2):
        with suppress(NotConvergedError):
            if (point := start.rescaled()).squares > least and (point := minimum(point, tolerance)[0]).squares > least:
                return point
        vast = [1e4 * each.basis.trace(axis1=1, axis2=2) for each in start.equations.variances.components]
        if start.at(np.concatenate(vast)).squares > 1e-6 * start.sums.value:
            raise NotConvergedError
    raise SurelineError(
        _(
            "The terms and the levels of {groups} fit {target} exactly, so the rows have no spread of their own to "
            "estimate. If each level has one value that its rows repeat, keep one row for each level, and fit them "
            "without random effects.",
            groups=listed(each.name for each in problem.design.random),
            target=problem.outcome.name,
        )
    )


def _generalised(problem: Problem, equations: MixedEquations, start: Vector) -> Optimum:
    family, design, p = problem.family, problem.design, len(equations.fixed)
    width = 3 + design.n_dense + 3 * len(design.columns) + design.n_narrow - design.n_straight
    rows = kept_blocks(problem.rows, problem.data.n_rows * width)
    point = Laplace(rows, family, replace(equations, needs_crosses=True), start)
    if family.estimates_dispersion:
        point = replace(point, shape=max(pearson_chi_squared(rows, start) / problem.n / 2, 1e-12))
    tolerance = LAPLACE_TOLERANCE if problem.data.is_small else LARGE_LAPLACE_TOLERANCE
    try:
        if family.estimates_shape:
            point = _with_shape(minimum(point, ROUGH)[0], problem)
        point, laplace = minimum(point, tolerance)
        while (finer := point.with_points(problem.data.is_small)).n_points > point.n_points:
            point = minimum(finer, tolerance)[0]
    finally:
        _check_finite(problem, point, np.abs(equations.variances.theta).max())
    mode, m = point.mode, len(equations.variances.theta)
    # Each difference costs an evaluation. With many rows to a level, the determinant adds little to the fixed terms'.
    is_costly = p > MOST_DIFFERENCED or not (
        problem.data.is_small or sum(map(np.trace, mode.equations.edf)) > problem.n / MANY_ROWS
    )
    hessian = observed_information(point, np.arange(len(point.parameters)) >= p * is_costly, 0.01)
    root = positive_factor(hessian).root
    root = np.vstack([mode.equations.factor.triangle[-p:, -p:] @ root[:p], root[p : p + m]])
    return Optimum(
        "quadrature" if point.quadrature else "laplace",
        mode.equations,
        mode.spherical,
        mode.coef,
        mode.sums,
        np.linalg.cholesky(root @ root.T),
        float(point.start @ (equations.penalty @ point.start)) / 2 - point.value,
        point.shape,
        problem.n - p if family.estimates_dispersion else None,
        gain=laplace - point.value if point.quadrature else None,
    )


def _with_shape(poisson: Laplace, problem: Problem) -> Laplace:
    """The best of a few shapes to start from, which is zero where the likelihood falls on leaving there."""
    slight = 1e-3 * problem.total_weight / poisson.sums.hessian[0, 0]
    trials = [replace(poisson, start=poisson.mode.spherical, shape=each) for each in (slight, 30 * slight, 0.05, 0.5)]
    best = min(trials, key=lambda each: each.value)
    return best if best.value < poisson.value - target_sums(problem)[0] else poisson


def _first_component(gram: Gram, grouping: Grouping, span: slice) -> Component:
    squares = own_blocks(gram, span, len(grouping.names)).mean(axis=0) * grouping.is_correlated
    sizes = np.sqrt(squares.diagonal()).clip(1e-300)
    if np.linalg.eigvalsh(squares / sizes / sizes[:, None])[0] < 1e-13:
        raise SurelineError(
            _(
                "The random effects of {group} ({names}) repeat one another. Leave one of them out.",
                group=grouping.name,
                names=listed(grouping.names),
            )
        )
    return Component.of(span, grouping.is_correlated, squares)


def _check_unexplained(problem: Problem, equations: MixedEquations) -> None:
    """The likelihood is flat in a variance if the fixed terms already give each level that effect."""
    for k, grouping in enumerate(problem.design.random):
        turn = np.linalg.inv(equations.variances.components[k].standard)
        left, given = ((turn.T @ each[k] @ turn).diagonal() for each in (equations.restricted_edf, equations.edf))
        for name in compress(grouping.names, left < 1e-9 * given):
            raise SurelineError(
                _(
                    "The fixed terms already give each level of {group} its own {name}, so no spread is left for a "
                    "random one. Keep {group} either as a term or after the bar.",
                    group=grouping.name,
                    name=name,
                )
            )


def _check_finite(problem: Problem, point: Laplace, first: float) -> None:
    """The terms may part the classes within every level, though not over all the rows. Then nothing stays finite.

    `first` is the largest spread that the search began with.
    """
    for grouping, component in zip(problem.design.random, point.equations.variances.components, strict=True):
        if problem.family.kind.predicts_probability and np.linalg.norm(component.root, 2) > LARGEST_SPREAD * first:
            raise SurelineError(
                _(
                    "Within nearly every level of {group}, the terms predict {target} perfectly, so the spread between "
                    "levels has no finite estimate. Leave out its random effects, and give {cluster}.",
                    group=grouping.name,
                    target=problem.outcome.name,
                    cluster=option("cluster", grouping.categories[-1].name),
                )
            )


def _with_random_effects(estimate: Estimate, problem: Problem, found: Optimum) -> Estimate:
    """`estimate` has all that a fit without them would."""
    n_fixed, problem = problem.design.n_narrow, problem.with_shape(found.shape * problem.family.estimates_shape)
    user_coef = placed(estimate.user_coef[:n_fixed], np.arange(n_fixed), problem.design.n_slots)
    estimate = replace(estimate, problem=problem, user_coef=user_coef)
    statistics, equations, p = Statistics(estimate), found.equations, len(found.equations.fixed)
    design, family, scale = problem.design, problem.family, problem.outcome.scale
    is_scaled = not family.estimates_dispersion and choose_errors(statistics) != "model"
    turn, df, extra = found.root[:p, :p] * math.sqrt(found.dispersion), found.df, 1.0
    if is_scaled:  # only the rows' own share of each variance is too small, and not that of the levels
        df, extra, of_levels = statistics.df, statistics.dispersion or 1.0, equations.loadings[design.n_narrow :]
        turn = turn @ np.linalg.cholesky(extra * np.eye(p) - (extra - 1) * of_levels.T @ of_levels)
    loadings = equations.loadings @ turn
    root = loadings[: design.n_narrow]
    shown = estimate.report(placed(root, np.arange(len(root)), design.n_slots))[estimate.shown] * scale

    slopes = equations.variances.forms(equations.loadings) + np.multiply.outer(found.slopes, np.eye(p))
    slopes = np.tensordot(square_root(found.root[p:]).T, slopes, axes=1).reshape(-1, p)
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
        covariance_errors=None if family.is_quadratic else _covariance_errors(equations.variances, found.root[p:]),
    )
    dispersion = found.dispersion if family.is_quadratic else found.shape if family.estimates_dispersion else None
    n_parameters = found.fixed_edf + effects.n_parameters
    mixed = Mixed(effects, uncertainty, "scaled" if is_scaled else "model", log_likelihood, n_parameters, dispersion)
    return replace(estimate, mixed=mixed)


def _covariance_errors(variances: Variances, theta_root: Matrix) -> Matrix:
    """Each covariance is a quadratic in theta, so a central difference is exact."""

    def covariances(theta: Vector) -> Vector:
        factors = (each.standard @ each.exact for each in variances.at(theta).components)
        return np.concatenate([(each @ each.T).ravel() for each in factors])

    theta = variances.theta
    return np.array([covariances(theta + step) - covariances(theta - step) for step in theta_root.T]).T / 2


def _latent_sd(problem: Problem, shape: float, extra: float) -> float:
    """For a log link, by the lognormal approximation of Nakagawa, Johnson and Schielzeth (2017)."""
    if isinstance(link := problem.family.link, BinaryLink):
        return math.sqrt(link.variance * extra)
    mean = problem.rows.sum(total_events) / problem.n
    return math.sqrt(math.log1p(shape + extra / mean * problem.family.kind.is_count))


def _random_effects(equations: MixedEquations, loadings: Matrix, dispersion: float, extra: float) -> RandomEffects:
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
