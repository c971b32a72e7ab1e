"""The recipe for random effects: REML for a linear model, and Laplace's approximation or quadrature for the others."""

import math
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.quadratic import Quadratic, total_quadratic
from sureline.design.units import to_user_units
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.curves.fitted import CurveFit, StraightFit, fit_straight
from sureline.fitting.curves.recipe import curve_estimate, wants_curves
from sureline.fitting.curves.search import Search
from sureline.fitting.curves.terms import Curve, find_curves
from sureline.fitting.mixed.results import Optimum, with_random_effects
from sureline.fitting.problem import Estimate, Problem, kept_blocks
from sureline.fitting.recipes.blame import blame
from sureline.fitting.recipes.identify import identify
from sureline.fitting.recipes.straight import middle_start
from sureline.fitting.results.statistics import target_sums
from sureline.language import _
from sureline.linalg.gram import Gram
from sureline.linalg.root import placed
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.fit import StaysStraight
from sureline.solvers.laplace import Laplace
from sureline.solvers.likelihood import pearson_chi_squared
from sureline.solvers.penalty import NO_PENALTY, Precision
from sureline.solvers.solution import NotConvergedError
from sureline.solvers.variances import (
    Equations,
    Profiled,
    Variances,
    minimum,
    observed_information,
    own_blocks,
    positive_factor,
)

# Squared distances from the optimum, in standard errors.
TOLERANCE, LARGE_TOLERANCE = 1e-9, 1e-6
LAPLACE_TOLERANCE, LARGE_LAPLACE_TOLERANCE, ROUGH = 1e-5, 1e-3, 0.1
VALUE_TOLERANCE = 1e-4  # where only the least value is wanted, whose error is then far smaller still
CURVE_ROUNDS, CURVES_SETTLED = 6, 0.01
INFLATED = 1.5  # the root of a variance inflation factor, above which a second start is tried
LARGEST_SPREAD = 20.0  # of a probability's score; beyond, every row is certain
MOST_DIFFERENCED, MANY_ROWS = 60, 40  # fixed coefficients; and rows to an effective random effect


def estimate_mixed(problem: Problem) -> Estimate:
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
        notes += (blame(plain, straight.kept.free, separation, "ridge" if problem.spec.firth else "none"),)
        if not problem.spec.firth:
            raise SurelineError(str(notes[-1]))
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
    return _finished(estimate, problem, found)


def _finished(estimate: Estimate, problem: Problem, found: Optimum) -> Estimate:
    n_fixed, problem = problem.design.n_narrow, problem.with_shape(found.shape * problem.family.estimates_shape)
    user_coef = placed(estimate.user_coef[:n_fixed], np.arange(n_fixed), problem.design.n_slots)
    return with_random_effects(replace(estimate, problem=problem, user_coef=user_coef), found)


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
    return _finished(replace(estimate, variation=None, bias=None), bent, found)


def _curves_given(problem: Problem, straight: StraightFit, curves: list[Curve], found: Optimum) -> CurveFit:
    design, equations, family = problem.design, found.equations, problem.family
    unit = math.sqrt(found.shape) if family.estimates_dispersion and found.shape else 1.0
    pairs = zip(design.random, equations.variances.components, strict=True)
    design = replace(design, random=tuple(replace(each, factor=own.factor / unit) for each, own in pairs))
    spherical = replace(problem, design=design).with_shape(found.shape * family.estimates_shape)
    start = np.concatenate([straight.coef, found.spherical[equations.variances.slots] * unit])
    return Search.of(spherical, curves, replace(straight, problem=spherical, coef=start)).best()


def _optimum(
    problem: Problem, fixed: Indices, penalty: Precision, start: Vector, sums: Quadratic | None = None
) -> Optimum:
    """`start` has every level's effects at zero."""
    sums = sums or total_quadratic(problem.rows, start, expected=True)
    equations = Equations(_first_variances(problem, sums.hessian), sums.hessian, fixed, penalty)
    if not problem.design.curved:
        _check_unexplained(problem, replace(equations, penalty=NO_PENALTY) if penalty.penalties else equations)
    search = partial(_linear, sums=sums) if problem.family.is_quadratic else _generalised
    found = search(problem, equations, start)
    # Uncorrelated effects on columns that are nearly alike, as in (year || g), can have a second maximum far out.
    far = Variances([each.inflated(sums.hessian) for each in equations.variances.components])
    if far.theta.max() > INFLATED:
        with suppress(NotConvergedError, SurelineError):
            found = max(found, search(problem, replace(equations, variances=far), start), key=partial(_merit, problem))
    return found


def _merit(problem: Problem, found: Optimum) -> float:
    if found.restricted is not None:
        return found.restricted
    return found.log_likelihood - (target_sums(problem)[0] if problem.family.estimates_shape and not found.shape else 0)


def _linear(problem: Problem, equations: Equations, start: Vector, sums: Quadratic) -> Optimum:
    is_penalised = equations.penalty.diagonal(len(start))[equations.fixed] > 0
    point = Profiled(equations, sums, start, problem.n - np.count_nonzero(~is_penalised))
    if point.df > 0 and point.squares < 1e-4 * sums.value:  # the fixed terms explain so much that digits are lost
        start = placed(point.spherical[equations.fixed], equations.fixed, len(start))
        point = replace(point, sums=total_quadratic(problem.rows, start), start=start)
    tolerance = TOLERANCE if problem.data.is_small else LARGE_TOLERANCE
    point = _unless_exact(problem, point, lambda: point.rescaled())
    point = _unless_exact(problem, point, lambda: minimum(point, tolerance)[0])
    variances = point.equations.variances
    theta_root = positive_factor(observed_information(point, variances.has_few_levels)).root
    plain, least = minimum(replace(point, df=problem.n, restricted=False), VALUE_TOLERANCE)
    roughness = float(plain.spherical @ (equations.penalty @ plain.spherical)) / plain.dispersion
    return Optimum(
        "restricted",
        point.equations,
        point.spherical,
        point.start,
        point.sums,
        theta_root,
        point.dispersion_slopes,
        np.eye(len(equations.fixed)),
        roughness / 2 - least,
        df=point.df,
        dispersion=point.dispersion,
        restricted=-point.value,
    )


def _unless_exact(problem: Problem, start: Profiled, search: Callable[[], Profiled]) -> Profiled:
    """Where the levels leave no residual, their variance over the rows' runs off to infinity."""
    if start.df > 0 and start.sums.value > 1e-26 * problem.n * (1 + start.start[0] ** 2):
        with suppress(NotConvergedError):
            if (point := search()).squares > 1e-12 * point.sums.value:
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


def _generalised(problem: Problem, equations: Equations, start: Vector) -> Optimum:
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
    whitened = mode.equations.factor.triangle[-p:, -p:] @ root[:p]
    return Optimum(
        "quadrature" if point.quadrature else "laplace",
        mode.equations,
        mode.spherical,
        mode.coef,
        mode.sums,
        np.linalg.cholesky(root[p : p + m] @ root[p : p + m].T),
        np.zeros(m),
        np.linalg.cholesky(whitened @ whitened.T),
        float(point.start @ (equations.penalty @ point.start)) / 2 - point.value,
        point.shape,
        problem.n - p if family.estimates_dispersion else None,
        gain=laplace - point.value if point.quadrature else None,
        joint_root=np.vstack([whitened, root[p : p + m]]),
    )


def _with_shape(poisson: Laplace, problem: Problem) -> Laplace:
    """The best of a few shapes to start from, which is zero where the likelihood falls on leaving there."""
    slight = 1e-3 * problem.total_weight / poisson.sums.hessian[0, 0]
    trials = [replace(poisson, start=poisson.mode.spherical, shape=each) for each in (slight, 30 * slight, 0.05, 0.5)]
    best = min(trials, key=lambda each: each.value)
    return best if best.value < poisson.value - target_sums(problem)[0] else poisson


def _first_variances(problem: Problem, gram: Gram) -> Variances:
    for grouping, span in problem.design.random_spans.items():
        squares = own_blocks(gram, span, len(grouping.names)).sum(axis=0)
        sizes = np.sqrt(squares.diagonal()).clip(1e-300)
        if np.linalg.eigvalsh(squares / sizes / sizes[:, None] * grouping.is_correlated)[0] < 1e-13:
            raise SurelineError(
                _(
                    "The random effects of {group} ({names}) repeat one another. Leave one of them out.",
                    group=grouping.name,
                    names=listed(grouping.names),
                )
            )
    return Variances.of(problem.design, gram)


def _check_unexplained(problem: Problem, equations: Equations) -> None:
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
