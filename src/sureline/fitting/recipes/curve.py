"""The recipe for Gaussian-basis curves, of a number or of a probability."""

import operator
from dataclasses import dataclass, field, replace
from functools import partial, reduce

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.picking import lowest_rows
from sureline.design.quadratic import total_quadratic
from sureline.design.terms import Term
from sureline.design.units import to_user_units
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.bases import candidate_terms, smoothness
from sureline.fitting.recipes.blame import blame
from sureline.fitting.recipes.existence import attempt_likelihood
from sureline.fitting.recipes.identify import Identified
from sureline.fitting.recipes.least_squares import solve_line
from sureline.fitting.recipes.straight import estimate_straight
from sureline.model.findings import CurveSummary
from sureline.notes.fit import AllStraight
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

    kept: Identified
    coef: Vector
    variation: float | None = None
    separation: Separation | None = None
    gram: Matrix = field(default_factory=lambda: np.empty((0, 0)))  # only where the estimate would be infinite


def wants_curves(problem: Problem) -> bool:
    return problem.spec.learner == "curve" or any(term[0].op == "s" for term in problem.formula.terms)


def estimate_curves(problem: Problem) -> Estimate:
    spec, candidates = problem.spec, candidate_terms(problem)
    given, alpha = spec.centers is not None or spec.width is not None, smoothness(spec)
    if candidates and alpha != "auto" and (given or alpha == 0):
        return estimate_straight(problem.with_terms(candidates[0]))
    if candidates:
        # Bases take the last slots, so the straight terms have the same ones with any basis or none.
        plain = problem.with_terms(tuple(term for term in candidates[0] if term.basis is None))
        straight = _fit_straight(plain)
        if problem.n > len(straight.kept.free) + 1:
            limits = _spacing_limits(problem, candidates[0]) if alpha == "auto" and not given else (np.inf,)
            fits = (_smooth(problem.with_terms(each), straight, limit) for each in candidates for limit in limits)
            best = next(fits)
            for fit in fits:
                if fit[1].criterion < best[1].criterion - WORTH_MORE_BASES:
                    best = fit
            return _estimate(*best, plain, straight)
    estimate = estimate_straight(replace(problem, spec=replace(spec, alpha=0.0)))
    return replace(estimate, problem=problem, notes=(AllStraight(), *estimate.notes))


def _fit_straight(plain: Problem) -> Straight:
    design, zero = plain.design, np.zeros(plain.design.n_slots)
    if len(design.candidates) == 0:
        variation = 2 * total_quadratic(plain.rows, zero).value if plain.family.is_quadratic else None
        return Straight(Identified.none(design), zero, variation)
    if plain.family.is_quadratic:
        kept, line, variation = solve_line(plain, design.candidates)
        return Straight(kept, line.solution.coef, variation)
    kept, result = attempt_likelihood(plain, design.candidates)
    if isinstance(result, Separation):
        return Straight(kept, zero, separation=result, gram=total_quadratic(plain.rows, zero, starting=True).hessian)
    return Straight(kept, _unless_sure_and_wrong(plain, result.coef, SURE))


def _unless_sure_and_wrong(problem: Problem, start: Vector, log_odds: float) -> Vector:
    """Such a row has a slope but no curvature, so a quadratic model promises a boundless gain. Zero is safe."""
    worst = lowest_rows(problem.rows, partial(signed_scores, line=start), 1).keys[0]
    return start if worst > -log_odds else np.zeros(len(start))


def _spacing_limits(problem: Problem, terms: tuple[Term, ...]) -> tuple[float, ...]:
    """For each way worth trying, the unevenness above which roughness is measured by spacing."""
    most = VERY_UNEVEN if problem.family.can_escape else np.inf
    in_doubt = any(term.basis is not None and UNEVEN < term.basis.unevenness <= most for term in terms)
    return (most, UNEVEN) if in_doubt else (most,)


def _smooth(problem: Problem, straight: Straight, spacing_limit: float) -> tuple[Problem, Smoothed]:
    design, data, alpha = problem.design, problem.data, smoothness(problem.spec)
    start, base = np.zeros(design.n_slots), np.zeros(design.n_slots)
    start[: len(straight.coef)] = straight.coef
    if straight.separation is not None:
        base[1:] = SEPARATED_RIDGE
        gram = straight.gram[: design.n_dense, : design.n_dense] / straight.gram[0, 0]
        base[: design.n_dense] *= gram.diagonal() - gram[0] ** 2 * design.intercept
    roughness = [(np.array(design.slots[term]), _roughness(term, spacing_limit)) for term in design.curved]
    strengths = None if alpha == "auto" else np.full(len(roughness), np.log(alpha * problem.outcome.weight_scale))
    task = Smoothing(problem.rows, straight.kept.free, roughness, base, strengths)
    if problem.family.is_quadratic:
        return problem, smooth_regression(task, start)
    if not data.is_small and abs(problem.sample.sign.mean()) < 0.98:
        # The sample's curve saves most of the passes over all rows.
        on_sample = replace(task, rows=LocalRows([problem.sample]), base=np.maximum(base, 1e-3))
        rough = smooth_classes(on_sample, start, with_drift=False)
        start = _unless_sure_and_wrong(problem, rough.solution.coef, ABSURDLY_SURE)  # as it can be beyond the sample
        return problem, smooth_classes(task, start, rough.log_strengths, with_drift=False)
    return problem, smooth_classes(task, start, with_drift=data.is_small)


def _roughness(term: Term, spacing_limit: float) -> Matrix:
    """A given basis has no straight term to fall back on, so its weights themselves are held small."""
    basis = term.basis
    assert basis is not None
    return basis.roughness(by_spacing=basis.unevenness > spacing_limit) if basis.span else np.eye(len(basis))


def _estimate(problem: Problem, fit: Smoothed, plain: Problem, straight: Straight) -> Estimate:
    """The weights of a chosen basis mean nothing singly. Its curve is centred, and its mean joins the intercept."""
    design, solution, edf = problem.design, fit.solution, fit.edf
    notes, separation = straight.kept.departures(), straight.separation
    if separation is not None:
        notes += (blame(plain, straight.kept.free, separation, "ridge"),)
    contrasts, shown = to_user_units(design, np.eye(design.n_slots)), set(solution.factor.free.tolist())
    means, curves = _means(problem, fit), []
    for term in design.curved:
        slots: Indices = np.concatenate([design.slots[each] for each in design.terms if each.curve == term.curve])
        curves.append(CurveSummary(term.name, float(edf[slots].sum()), term.size))
        if len(slots) > term.size:
            contrasts[0, slots] = means[slots]
            shown -= set(slots.tolist())
    return Estimate(
        problem,
        "reml" if smoothness(problem.spec) == "auto" else "penalised",
        solution,
        float(edf.sum()),
        to_user_units(design, solution.coef),
        contrasts.dot,
        np.array([slot for slot in design.names if slot in shown], dtype=np.intp),
        straight.kept.dropped,
        notes,
        variation=straight.variation,
        separation=separation.kind if separation else "none" if problem.family.can_escape else None,
        curves=tuple(curves),
        penalised=frozenset(np.flatnonzero(fit.penalty.diagonal()).tolist()),
    )


def _means(problem: Problem, fit: Smoothed) -> Vector:
    """Of each slot. The first row of a least-squares factor already holds them, if there is an intercept."""
    factor = fit.solution.factor
    if problem.family.is_quadratic:
        return factor.on_all_slots(factor.triangle[0] / factor.triangle[0, 0])
    return np.asarray(problem.rows.reduce(_column_sums, operator.add) / problem.total_weight)


def _column_sums(block: Block) -> Vector:
    return reduce(operator.add, (chunk.rmatvec(chunk.weight) for chunk in block.chunks(block.design.n_slots)))
