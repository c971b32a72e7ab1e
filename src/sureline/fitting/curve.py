"""The recipe for Gaussian-basis curves, of a number or of a probability."""

import operator
from dataclasses import dataclass, field, replace
from functools import partial, reduce
from typing import Any

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.picking import lowest_rows
from sureline.design.quadratic import total_quadratic
from sureline.design.terms import Feature
from sureline.fitting.bases import candidate_features
from sureline.fitting.linear import Noise, fit_linear, solve_line
from sureline.fitting.logistic import fit_logistic
from sureline.fitting.overlap import attempt_likelihood, describe_separation
from sureline.fitting.problem import Problem
from sureline.fitting.redundancy import Terms
from sureline.inference.wald import Term, Uncertainty, wald_terms
from sureline.model import Model, Settings
from sureline.model.findings import CurveSummary
from sureline.solvers.factor import Factor
from sureline.solvers.margin import signed_scores
from sureline.solvers.reml import Smoothed, Smoothing, smooth_classes, smooth_regression
from sureline.solvers.separation import Separation
from sureline.table.rows import LocalRows

# Where the straight terms separate the classes, a prior of about 5 in log-odds for a standard deviation,
# a level or a basis.
SEPARATED_RIDGE = 1 / 5**2
# Where one basis is this many times wider than another, roughness may be measured by their spacing. For two classes
# it must be, past the second ratio: a penalty weak enough for the middle would let the tails separate.
UNEVEN, VERY_UNEVEN = 20, 500
SURE, ABSURDLY_SURE = 7, 30  # in log-odds
WORTH_MORE_BASES = 0.5  # in twice the log-likelihood; less is a tie, which the simpler basis wins


@dataclass(frozen=True)
class Straight:
    """The fit without any bases, from which each size of basis starts."""

    terms: Terms
    coef: Vector
    variation: float = 0.0
    separation: Separation | None = None
    gram: Matrix = field(default_factory=lambda: np.empty((0, 0)))  # only where the classes are separated


def fit_curve(problem: Problem) -> Model:
    settings = problem.settings
    fit_straight = fit_logistic if settings.classify else fit_linear
    candidates = candidate_features(problem)
    given = settings.centers is not None or settings.width is not None
    if candidates and settings.alpha != "auto" and (given or settings.alpha == 0):
        return fit_straight(problem.with_features(candidates[0]))
    if candidates:
        # Bases take the last slots, so the straight terms have the same ones with any basis or none.
        plain = problem.with_features(tuple(replace(feature, basis=None) for feature in candidates[0]))
        straight = _fit_straight(plain)
        if problem.data.weight > len(straight.terms.free) + 1:
            limits = _spacing_limits(settings, candidates[0]) if settings.alpha == "auto" and not given else (np.inf,)
            fits = (_smooth(problem.with_features(each), straight, limit) for each in candidates for limit in limits)
            best = next(fits)
            for fit in fits:
                if fit[1].criterion < best[1].criterion - WORTH_MORE_BASES:
                    best = fit
            return _model(*best, plain, straight)
    remark = "Every feature stays straight: there are too few rows or distinct values for a curve."
    model = fit_straight(replace(problem, settings=replace(settings, alpha=0.0)))
    findings = replace(model.findings, remarks=(remark, *model.findings.remarks))
    return replace(model, settings=settings, findings=findings)


def _fit_straight(plain: Problem) -> Straight:
    design = plain.design
    if len(design.terms) == 0:
        return Straight(Terms.none(design), np.zeros(design.n_slots))
    if not plain.settings.classify:
        line = solve_line(plain, design.terms)
        return Straight(line.terms, line.fit.solution.coef, line.variation)
    attempt = attempt_likelihood(plain, design.terms)
    if isinstance(attempt.result, Separation):
        zero = np.zeros(design.n_slots)
        gram = total_quadratic(plain.rows, zero).hessian
        return Straight(attempt.terms, zero, separation=attempt.result, gram=gram)
    return Straight(attempt.terms, _unless_sure_and_wrong(plain, attempt.result.coef, SURE))


def _unless_sure_and_wrong(problem: Problem, start: Vector, log_odds: float) -> Vector:
    """Such a row has a slope but no curvature, so a quadratic model promises a boundless gain. Zero is safe."""
    worst = lowest_rows(problem.rows, partial(signed_scores, line=start), 1).keys[0]
    return start if worst > -log_odds else np.zeros(len(start))


def _spacing_limits(settings: Settings, features: tuple[Feature, ...]) -> tuple[float, ...]:
    """For each way worth trying, the unevenness above which roughness is measured by spacing."""
    most = VERY_UNEVEN if settings.classify else np.inf
    in_doubt = any(f.basis is not None and UNEVEN < f.basis.unevenness <= most for f in features)
    return (most, UNEVEN) if in_doubt else (most,)


def _smooth(problem: Problem, straight: Straight, spacing_limit: float) -> tuple[Problem, Smoothed]:
    design, data, alpha = problem.design, problem.data, problem.settings.alpha
    start, base = np.zeros(design.n_slots), np.zeros(design.n_slots)
    start[: len(straight.coef)] = straight.coef
    if straight.separation is not None:
        base[1:] = SEPARATED_RIDGE
        gram = straight.gram[: design.n_dense, : design.n_dense] / straight.gram[0, 0]
        base[: design.n_dense] *= gram.diagonal() - gram[0] ** 2 * design.intercept
    roughness = [
        (np.array(design.slots[feature.name].bases), _roughness(feature, spacing_limit)) for feature in design.curves
    ]
    strengths = None if alpha == "auto" else np.full(len(roughness), np.log(float(alpha)))
    task = Smoothing(problem.rows, straight.terms.free, roughness, base, strengths)
    if not problem.settings.classify:
        return problem, smooth_regression(task, start)
    if not data.is_small and 0.01 < problem.sample.target.mean() < 0.99:
        # The sample's curve saves most of the passes over all rows.
        on_sample = replace(task, rows=LocalRows([problem.sample]), base=np.maximum(base, 1e-3))
        rough = smooth_classes(on_sample, start, with_drift=False)
        start = _unless_sure_and_wrong(problem, rough.solution.coef, ABSURDLY_SURE)  # as it can be beyond the sample
        return problem, smooth_classes(task, start, rough.log_strengths, with_drift=False)
    return problem, smooth_classes(task, start, with_drift=data.is_small)


def _roughness(feature: Feature, spacing_limit: float) -> Matrix:
    """A given basis has no straight term to fall back on, so its weights themselves are held small."""
    basis = feature.basis
    assert basis is not None
    return basis.roughness(by_spacing=basis.unevenness > spacing_limit) if feature.degree else np.eye(len(basis))


def _model(problem: Problem, fit: Smoothed, plain: Problem, straight: Straight) -> Model:
    design, solution, freedom = problem.design, fit.solution, fit.freedom
    found: dict[str, Any] = {"departures": straight.terms.departures()}
    uncertainty: Uncertainty | None
    if problem.settings.classify:
        uncertainty = Uncertainty(solution.factor.free, solution.factor.inverse, design.n_slots)
        found |= {"log_likelihood": -solution.loss, "separation": "none"}
        if straight.separation is not None:
            fact = describe_separation(plain, straight.terms, straight.separation)
            found["separation"] = straight.separation.kind
            found["departures"] += (f"{fact}. A light penalty on all terms keeps the curve finite.",)
    else:
        noise = Noise(problem, solution, float(freedom.sum()), straight.variation)
        uncertainty = noise.uncertainty
        found |= {**noise.findings(), "remarks": noise.remarks}
    curves = tuple(
        CurveSummary(f.name, float(freedom[_curve_slots(problem, f)].sum()), len(design.slots[f.name].bases))
        for f in design.curves
    )
    return problem.model(
        solution,
        design.to_user_units(solution.coef) * problem.outcome.scale,
        uncertainty,
        method="reml" if problem.settings.alpha == "auto" else "penalised",
        inference=None if uncertainty is None else "posterior",
        terms=tuple(_shown_terms(problem, fit, uncertainty)),
        dropped_terms=straight.terms.dropped,
        curves=curves,
        **found,
    )


def _curve_slots(problem: Problem, feature: Feature) -> Indices:
    slots = problem.design.slots[feature.name]
    return np.array([*slots.powers, *slots.bases])


def _means(problem: Problem, factor: Factor) -> Vector:
    """Of each slot. The first row of a regression's factor already holds them, if there is an intercept."""
    if problem.settings.classify:
        return np.asarray(problem.rows.reduce(_column_sums, operator.add) / problem.data.weight)
    return factor.on_all_slots(factor.triangle[0] / factor.triangle[0, 0])


def _column_sums(block: Block) -> Vector:
    return reduce(operator.add, (chunk.rmatvec(chunk.weight) for chunk in block.chunks(16)))


def _shown_terms(problem: Problem, fit: Smoothed, uncertainty: Uncertainty | None) -> list[Term]:
    """The weights of a chosen basis mean nothing singly. Its curve is centred, and its mean joins the intercept."""
    design = problem.design
    contrasts = design.to_user_units(np.eye(design.n_slots))
    shown = set(fit.solution.factor.free.tolist())
    means = _means(problem, fit.solution.factor)
    for feature in design.curves:
        if feature.degree:
            slots = _curve_slots(problem, feature)
            contrasts[0, slots] = means[slots]
            shown -= set(slots.tolist())
    order = [slot for slot in design.names if slot in shown]
    names, contrasts = [design.names[slot] for slot in order], contrasts[order] * problem.outcome.scale
    coef = contrasts @ fit.solution.coef
    if uncertainty is None:
        return list(map(Term, names, coef.tolist()))
    terms = wald_terms(names, coef, contrasts @ uncertainty.root_by_slot, uncertainty)
    penalised = fit.penalty.diagonal()[order] > 0
    return [replace(term, p_value=None) if held else term for term, held in zip(terms, penalised, strict=True)]
