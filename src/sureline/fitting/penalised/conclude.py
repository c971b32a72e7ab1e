"""From a penalised estimate to a model."""

from dataclasses import replace

from sureline.fitting.estimate import Estimate
from sureline.fitting.penalised.applicability import has_bands
from sureline.fitting.penalised.recipe import estimate_penalised
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.shape import with_best_shape
from sureline.fitting.results.coefficients import coefficients, cuts
from sureline.fitting.results.conclude import assemble, conclude
from sureline.fitting.results.statistics import Statistics
from sureline.model import Findings, Model
from sureline.model.findings import Reading
from sureline.notes import Note
from sureline.notes.penalty import Penalised
from sureline.spec import Spec


def fit_penalised(problem: Problem, asked: Spec, note: Note | None) -> Model:
    """`note` says why the problem has a penalty that was not `asked` for."""
    estimate = with_best_shape(estimate_penalised, problem)
    estimate = replace(estimate, notes=(note, *estimate.notes)) if note else estimate
    return replace(conclude(estimate) if has_bands(problem) else _without_covariance(estimate), spec=asked)


def _without_covariance(estimate: Estimate) -> Model:
    problem, solution, statistics = estimate.problem, estimate.solution, Statistics(estimate)
    findings = Findings(
        estimate.method,
        Reading.of(problem.data),
        tuple(coefficients(estimate, None, "model")[0]),
        log_likelihood=None if problem.family.is_quadratic else statistics.log_likelihood,
        r_squared=statistics.r_squared,
        cuts=cuts(estimate, None),
        path=estimate.path,
        notes=(*estimate.notes, Penalised(bool(problem.spec.l1_ratio))),
    )
    return assemble(problem, solution.coef, estimate.user_coef, solution.moments, None, findings)
