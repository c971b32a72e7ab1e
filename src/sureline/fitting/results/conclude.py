"""From an estimate to a model."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.quadratic import starting_quadratic
from sureline.fitting.draft import Draft
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.results.coefficients import coefficients, cuts, ratio_tests, roots_to_keep
from sureline.fitting.results.covariance import Covariance, choose_errors, cluster_notes, is_robust_for_overdispersion
from sureline.fitting.results.diagnose import lack_of_fit_notes, size_notes, suitability_notes
from sureline.fitting.results.extents import extents_and_steps, fingerprint
from sureline.fitting.results.statistics import Statistics
from sureline.inference.boundary import Crossing, crossings, fieller
from sureline.inference.flatness import flatness_test
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Uncertainty, finite
from sureline.linalg.factor import eliminate
from sureline.linalg.gram import Gram
from sureline.model import Findings, Goodness, Inference, Model, Prediction
from sureline.model.findings import Errors, Reading
from sureline.notes import Note
from sureline.notes.fit import ExactFit, MoreTermsThanRows, NoResidualDf, Shrunk, UnboundedBoundary
from sureline.notes.outcomes import (
    NoExtraSpread,
    Overdispersed,
    OverdispersedWithinLevels,
    RatesNotPoisson,
    UnevenSpread,
)
from sureline.notes.reading import LikelyTypo, OneLevel
from sureline.policy import POLICY
from sureline.solvers.factorise import INFLATION_LIMIT, row_triangle, row_weights
from sureline.solvers.memory import Curvature, Memory
from sureline.solvers.outer import shape_slopes
from sureline.table.labels import likely_typos


def conclude(estimate: Estimate) -> Model:
    return draft_of(estimate).finished()


def draft_of(estimate: Estimate) -> Draft:
    statistics, problem = Statistics(estimate), estimate.problem
    errors = choose_errors(statistics)
    notes = (*estimate.notes, *size_notes(estimate), *_spread_notes(statistics, errors))
    findings = Findings(estimate.method, Reading.of(problem.data), (), cuts=cuts(estimate, None), notes=notes)
    draft = Draft(_outline(problem, estimate.solution.coef, estimate.user_coef, findings))
    rest = partial(_concluded, statistics, errors)
    # Clusters can warn, profiles that were asked for can fail, and Firth's can find a higher maximum.
    cannot_wait = errors == "cluster" or problem.spec.inference == "profile" or estimate.method == "firth"
    return draft.now(rest) if cannot_wait else draft.later(rest)


def _concluded(statistics: Statistics, errors: Errors, outline: Model) -> Model:
    estimate, covariance = statistics.estimate, Covariance(statistics, errors)
    uncertainty, findings = infer(covariance)
    model = replace(outline, uncertainty=uncertainty, memory=remember(covariance))
    return _described(model, estimate.problem, findings, estimate.solution.moments, estimate.target_sums)


def _spread_notes(statistics: Statistics, errors: Errors) -> tuple[Note, ...]:
    """Why the errors are not the model's own, though no others were asked for."""
    estimate, problem = statistics.estimate, statistics.estimate.problem
    is_uneven = is_robust_for_overdispersion(problem, errors)
    if not (is_uneven or (errors == "scaled" and problem.spec.errors == "auto")):
        return ()
    if problem.weight_kind == "exposure":
        return (RatesNotPoisson(),)
    kind = UnevenSpread if is_uneven else OverdispersedWithinLevels if estimate.mixed else Overdispersed
    return (kind(problem.family.name, statistics.pearson / statistics.df, statistics.has_fractions),)


def infer(covariance: Covariance) -> tuple[Uncertainty | None, Findings]:
    statistics, errors, uncertainty = covariance.statistics, covariance.errors, covariance.uncertainty()
    estimate, problem = statistics.estimate, statistics.estimate.problem
    terms, intervals = coefficients(estimate, uncertainty, errors)
    n_clusters = round(uncertainty.df + 1) if errors == "cluster" and uncertainty and uncertainty.df else None
    notes: list[Note] = []
    if uncertainty is None:
        notes.append(NoResidualDf(problem.n if problem.n < problem.data.n_rows else None))
    elif statistics.is_exact:
        notes.append(ExactFit())
    checks = () if notes or estimate.method not in ("ols", "mle") else lack_of_fit_notes(estimate, errors)
    notes += [
        *estimate.notes,
        *suitability_notes(estimate),
        *checks,
        *(cluster_notes(problem, terms, n_clusters) if intervals and n_clusters else ()),
        *([Shrunk()] if estimate.method == "ridge" else []),
        *(statistics.singletons.notes if statistics.singletons else ()),
        *_spread_notes(statistics, errors),
    ]
    is_quasi = errors == "scaled" or is_robust_for_overdispersion(problem, errors)
    # A quasi-likelihood has no AIC, and a ridge fit no fair one.
    has_criteria = estimate.method != "ridge" and (not is_quasi or problem.family.estimates_dispersion)
    has_dispersion = is_quasi or (problem.family.estimates_dispersion and not problem.family.is_quadratic)
    goodness = Goodness(
        statistics.n_parameters,
        finite(estimate.solution.loss),
        statistics.log_likelihood,
        aic=statistics.criterion(2) if has_criteria else None,
        bic=statistics.criterion(math.log(problem.n)) if has_criteria else None,
        dispersion=statistics.dispersion if has_dispersion else None,
        residual_sd=statistics.residual_sd,
        r_squared=statistics.r_squared,
    )
    tests = ratio_tests(estimate, terms) if intervals == "profile" else _flatness_tests(statistics, uncertainty, errors)
    findings = Findings(
        estimate.method,
        Reading.of(problem.data),
        tuple(terms),
        goodness,
        Inference(intervals, tests, roots_to_keep(estimate, uncertainty)) if intervals else None,
        errors=errors,
        dropped_terms=estimate.dropped,
        separation=estimate.separation,
        curves=estimate.curves.summaries if estimate.curves else (),
        cuts=cuts(estimate, uncertainty),
        notes=tuple(notes),
    )
    return uncertainty, findings


def _flatness_tests(statistics: Statistics, uncertainty: Uncertainty | None, errors: str) -> tuple[TermTest, ...]:
    estimate = statistics.estimate
    if uncertainty is None or estimate.curves is None:
        return ()
    dispersion = statistics.dispersion if errors == "scaled" else 1.0 if errors == "model" else None
    coef, is_squares = estimate.solution.coef, estimate.problem.family.is_quadratic
    return tuple(flatness_test(each, coef, uncertainty, is_squares, dispersion) for each in estimate.curves.to_test)


def assemble(
    problem: Problem,
    coef: Vector,
    user_coef: Vector,
    moments: Matrix,
    uncertainty: Uncertainty | None,
    findings: Findings,
) -> Model:
    """The model of a recipe that makes its own findings."""
    model = replace(_outline(problem, coef, user_coef, findings), uncertainty=uncertainty)
    return _described(model, problem, findings, moments)


def _outline(problem: Problem, coef: Vector, user_coef: Vector, findings: Findings) -> Model:
    """Enough to predict with, and to warn."""
    return Model(
        problem.spec,
        problem.formula,
        problem.roles,
        problem.weight_kind,
        problem.inputs,
        problem.data.table.origin.named,
        problem.outcome,
        problem.design,
        extents={},
        steps={},
        user_coef=user_coef * problem.outcome.scale,
        coef=coef,
        uncertainty=None,
        findings=replace(findings, notes=_all_notes(problem, findings.notes)),
    )


def _described(
    model: Model, problem: Problem, findings: Findings, moments: Matrix, target_sums: tuple[float, float] | None = None
) -> Model:
    """Adds what every fit reports about its data."""
    data, (extents, steps) = problem.data, extents_and_steps(problem, moments)
    typos = [
        LikelyTypo(column.name, rare, common)
        for column, counts in zip(data.table.categories, data.levels, strict=True)
        for rare, common in likely_typos(counts).items()
    ]
    poisson = [NoExtraSpread()] if problem.family.estimates_shape and not problem.outcome.shape else []
    findings = replace(
        findings,
        dropped_terms=(*data.left_out, *findings.dropped_terms),
        fingerprint=fingerprint(problem, target_sums) if problem.earlier is None else None,
        notes=_all_notes(problem, (*findings.notes, *poisson, *typos)),
    )
    return replace(model, extents=extents, steps=steps, findings=findings)


def _all_notes(problem: Problem, of_fit: tuple[Note, ...]) -> tuple[Note, ...]:
    """With those of reading the table, and the warnings first."""
    data, design = problem.data, problem.design
    used = {each.name for term in design.terms for each in term.categories if term.n_coefficients}
    lone = [OneLevel(name, *only) for name, only in design.levels.items() if len(only) == 1 and name not in used]
    notes = [*data.left_out.values(), *of_fit, *lone, *data.table.origin.notes]
    return tuple(sorted(notes, key=lambda note: not note.warns))


def with_boundary(model: Model) -> Model:
    """Where a classifier of one feature changes its prediction."""
    design, findings = model.design, model.findings
    if not model.family.kind.has_boundary or len(design.columns) != 1 or not design.numbers:
        return model
    is_corrected = model.uncertainty is not None and model.uncertainty.corrections  # each x then has its own t
    is_line = not is_corrected and design.is_plain and design.n_slots == 2 and not design.offsets
    found, notes = _straight_boundary(model) if is_line else _curved_boundary(model), findings.notes
    if findings.inference is None:
        found = [Crossing(crossing.x) for crossing in found]
    elif any(crossing.lower is None or crossing.upper is None for crossing in found):
        notes += (UnboundedBoundary(design.columns[0].name),)
    return model.with_findings(boundary=tuple(found), notes=notes)


def _straight_boundary(model: Model) -> list[Crossing]:
    (center,), (scale,), uncertainty = model.design.centers.tolist(), model.design.scales.tolist(), model.uncertainty
    root, multiplier = (uncertainty.root_by_slot, uncertainty.multiplier()) if uncertainty else (np.zeros((2, 1)), 0.0)
    return fieller(model.coef - [model.family.link(0.5), 0], root @ root.T, float(multiplier), center, scale)


def _curved_boundary(model: Model) -> list[Crossing]:
    ((name, extent),) = model.extents.items()

    def band(x: Vector) -> tuple[Vector, Vector]:
        prediction = Prediction(model, model.rows_at({name: x}))
        return prediction.margins, prediction.band()[1]

    knots = np.linspace(extent.low, extent.high, 100)
    for term in model.design.curved:  # crossings can crowd where the centres do
        assert term.basis is not None
        knots = np.union1d(knots, np.clip(term.basis.places[0], extent.low, extent.high))
    return crossings(band, np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots))


def remember(covariance: Covariance) -> Memory | None:
    """What an update will need, which most fits have at hand. None if there can be no update."""
    statistics, errors, estimate = covariance.statistics, covariance.errors, covariance.statistics.estimate
    problem, solution = estimate.problem, estimate.solution
    is_exact, is_ridge = problem.family.is_quadratic, estimate.method == "ridge"
    if solution.sums is None or estimate.curves or estimate.mixed or _is_tuned_for_good(estimate):
        return None
    has_meat = is_robust_for_overdispersion(problem, errors)
    if errors not in ("model", "scaled") and not (has_meat and estimate.method == "mle"):
        return None
    if estimate.method == "firth" or (problem.design.absorbed and not is_exact):
        return None
    (at, sums), plain = solution.sums, None
    if is_ridge and not is_exact and problem.earlier is None:
        plain = Curvature.of(starting_quadratic(problem.rows, problem.design.n_slots).hessian)
    has_shape = problem.family.estimates_shape and problem.earlier is None
    return Memory(
        Curvature.of(sums.hessian, _triangle(estimate, sums.hessian) if is_exact else None),
        solution.loss,
        statistics.pearson if statistics.has_dispersion else 0.0,
        statistics.constant,
        statistics.has_dispersion,
        None if solution.information is None else Curvature.of(solution.information),
        sums.gradient + sums.hessian @ (solution.coef - at) if is_ridge else None,
        plain,
        by_shape=shape_slopes(problem.rows, solution.coef) if has_shape else None,
        meat=Curvature.of(covariance.row_sums.grams[0]) if has_meat else None,
    )


def _is_tuned_for_good(estimate: Estimate) -> bool:
    """The default ridge of least squares lasts only until there are enough rows."""
    problem = estimate.problem
    is_default = any(isinstance(note, MoreTermsThanRows) for note in estimate.notes)
    return problem.spec.alpha == "auto" and not (is_default and problem.family.is_quadratic)


def _triangle(estimate: Estimate, gram: Gram) -> Matrix | None:
    """Where the fit itself needed QR."""
    problem, factor, width = estimate.problem, estimate.solution.factor, estimate.problem.design.n_narrow
    if factor.inflation <= INFLATION_LIMIT or problem.data.n_rows * width**2 >= POLICY.costly_qr_work:
        return None
    if len(factor.free) == len(gram) == width and estimate.method == "ols" and (np.diff(factor.free) > 0).all():
        return factor.triangle
    return row_triangle(problem.rows, np.arange(width), row_weights, eliminate(gram)[0])
