"""From an estimate to a model."""

import math
from dataclasses import replace

from sureline.arrays import Matrix, Vector
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.results.clusters import cluster_notes, count_clusters
from sureline.fitting.results.coefficients import coefficients, cuts, roots_to_keep
from sureline.fitting.results.covariance import choose_errors, uncertainty_of
from sureline.fitting.results.diagnose import lack_of_fit_notes, suitability_notes
from sureline.fitting.results.extents import extents_and_steps
from sureline.fitting.results.fingerprint import fingerprint
from sureline.fitting.results.ratio_tests import ratio_tests
from sureline.fitting.results.remember import remember
from sureline.fitting.results.statistics import Statistics
from sureline.inference.flatness import flatness_test
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Uncertainty, finite
from sureline.model import Findings, Goodness, Inference, Model
from sureline.model.findings import Reading
from sureline.model.memory import Memory
from sureline.notes import Note
from sureline.notes.columns import LikelyTypo
from sureline.notes.fit import ExactFit, NoResidualDf, Shrunk
from sureline.notes.levels import Singletons
from sureline.notes.outcomes import NoExtraSpread, Overdispersed, UnevenSpread
from sureline.table.labels import likely_typos


def conclude(estimate: Estimate) -> Model:
    problem, statistics = estimate.problem, Statistics(estimate)
    errors = choose_errors(statistics)
    uncertainty = uncertainty_of(statistics, errors)
    terms, intervals = coefficients(estimate, uncertainty, errors)
    n_clusters = count_clusters(errors, uncertainty)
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
        *(cluster_notes(estimate, terms, n_clusters) if intervals else ()),
        *([Shrunk()] if estimate.method == "ridge" else []),
    ]
    if statistics.lone_levels is not None:
        notes.append(Singletons(str(problem.formula.absorbed), int(statistics.lone_levels.sum())))
    if errors == "scaled" and problem.spec.errors == "auto":
        notes.append(Overdispersed(problem.family.name, statistics.pearson / statistics.df, statistics.has_fractions))
    is_uneven = errors == "robust" and problem.spec.errors == "auto" and problem.weight_kind != "sampling"
    if is_uneven:
        notes.append(UnevenSpread(problem.family.name, statistics.pearson / statistics.df, statistics.has_fractions))
    is_quasi = errors == "scaled" or is_uneven
    # A quasi-likelihood has no AIC, and a ridge fit no fair one.
    has_criteria = estimate.method != "ridge" and (not is_quasi or problem.family.estimates_dispersion)
    has_dispersion = is_quasi or (problem.family.estimates_dispersion and not problem.family.is_quadratic)
    goodness = Goodness(
        estimate.edf,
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
        n_clusters=n_clusters,
        dropped_terms=estimate.dropped,
        separation=estimate.separation,
        curves=estimate.curves,
        path=estimate.path,
        cuts=cuts(estimate, uncertainty),
        notes=tuple(notes),
    )
    solution = estimate.solution
    memory = remember(statistics, errors)
    return assemble(problem, solution.coef, estimate.user_coef, solution.moments, uncertainty, findings, memory)


def _flatness_tests(statistics: Statistics, uncertainty: Uncertainty | None, errors: str) -> tuple[TermTest, ...]:
    if uncertainty is None or not (estimate := statistics.estimate).shapes:
        return ()
    dispersion = statistics.dispersion if errors == "scaled" else 1.0 if errors == "model" else None
    coef, is_squares = estimate.solution.coef, estimate.problem.family.is_quadratic
    return tuple(flatness_test(each, coef, uncertainty, is_squares, dispersion) for each in estimate.shapes)


def assemble(
    problem: Problem,
    coef: Vector,
    user_coef: Vector,
    moments: Matrix,
    uncertainty: Uncertainty | None,
    findings: Findings,
    memory: Memory | None = None,
) -> Model:
    """Adds what every fit reports about its data."""
    data, origin = problem.data, problem.data.table.origin
    typos = [
        LikelyTypo(column.name, rare, common)
        for column, counts in zip(data.table.categories, data.levels, strict=True)
        for rare, common in likely_typos(counts).items()
    ]
    poisson = [NoExtraSpread()] if problem.family.estimates_shape and not problem.outcome.shape else []
    notes = sorted(
        [*data.left_out.values(), *findings.notes, *poisson, *typos, *origin.notes], key=lambda note: not note.warns
    )
    return Model(
        problem.spec,
        problem.formula,
        problem.roles,
        problem.weight_kind,
        problem.inputs,
        origin.named,
        problem.outcome,
        problem.design,
        *extents_and_steps(problem, moments),
        user_coef * problem.outcome.scale,
        coef,
        uncertainty,
        replace(
            findings,
            dropped_terms=(*data.left_out, *findings.dropped_terms),
            fingerprint=fingerprint(problem) if problem.earlier is None else None,
            notes=tuple(notes),
        ),
        memory,
    )
