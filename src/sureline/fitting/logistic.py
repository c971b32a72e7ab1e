"""The recipe for logistic regression."""

from dataclasses import replace

import numpy as np

from sureline.errors import SurelineError
from sureline.fitting.diagnose import RIDGE_REMARK, lack_of_fit_remarks
from sureline.fitting.overlap import attempt_likelihood, describe_separation
from sureline.fitting.problem import Problem
from sureline.fitting.redundancy import Terms
from sureline.inference.profile import profile_terms
from sureline.inference.wald import Term, Uncertainty, wald_terms
from sureline.model import Model
from sureline.model.findings import Inference
from sureline.solvers.firth import HEAVY_ROWS, FirthLikelihood, firth_estimate
from sureline.solvers.logistic import Likelihood
from sureline.solvers.newton import Objective
from sureline.solvers.separation import Separation
from sureline.solvers.solution import NotConvergedError, Solution

PROFILE_BUDGET = 0.5  # seconds, by an estimate from the size alone, so that the choice is repeatable


def fit_logistic(problem: Problem) -> Model:
    attempt = attempt_likelihood(problem)
    terms, result, asked = attempt.terms, attempt.result, problem.settings.firth
    departures, remarks = terms.departures(), terms.remarks()
    if isinstance(result, Separation):
        fact = f"{describe_separation(problem, terms, result)}, so no finite maximum-likelihood estimate exists."
        if asked != "auto" and not asked:
            raise SurelineError(f"{fact} Leave firth='auto', or set a penalty with alpha.")
        sentence = (f"{fact} Firth's penalised estimate is shown instead.",)
        departures, remarks = (departures + sentence, remarks) if asked == "auto" else (departures, sentence + remarks)

    objective: Objective
    if isinstance(result, Separation) or (asked != "auto" and asked):
        objective = FirthLikelihood(replace(problem, many_passes=True).rows, terms.free)
        method, solution = "firth", firth_estimate(objective, problem.design.n_slots)
    else:
        objective = Likelihood(problem.rows, terms.free)
        method, solution = "mle" if terms.penalty is None else "ridge", result

    user_coef = terms.reported(solution.coef)
    uncertainty = Uncertainty(terms.free, solution.factor.inverse, problem.design.n_slots)
    inference: Inference | None = None
    if method == "ridge":
        rows, remarks = list(map(Term, terms.names, user_coef[terms.free].tolist())), (*remarks, RIDGE_REMARK)
    else:
        roots = terms.reported(uncertainty.root_by_slot)[terms.free]
        wald = wald_terms(terms.names, user_coef[terms.free], roots, uncertainty)
        rows, inference = _best_affordable(problem, terms, wald, objective, solution)
    if method == "mle":
        remarks += lack_of_fit_remarks(problem, solution)
    unknown = terms.penalty is not None  # a ridge fit exists either way, so nobody asked
    return problem.model(
        solution,
        user_coef,
        uncertainty,
        method=method,
        inference=inference,
        terms=tuple(rows),
        dropped_terms=terms.dropped,
        separation=result.kind if isinstance(result, Separation) else None if unknown else "none",
        log_likelihood=-solution.loss,
        departures=departures,
        remarks=remarks,
    )


def _best_affordable(
    problem: Problem, terms: Terms, wald: list[Term], objective: Objective, solution: Solution
) -> tuple[list[Term], Inference]:
    asked = problem.settings.inference
    if asked == "wald" or (asked == "auto" and not _can_afford_profiles(problem, len(wald), objective)):
        return wald, "wald"
    contrasts = terms.reported(np.eye(problem.design.n_slots))[terms.free]
    try:
        return profile_terms(wald, contrasts, objective, solution), "profile"
    except NotConvergedError:
        if asked == "profile":
            raise SurelineError(
                "The profile likelihood could not be followed to the end of every interval. Use inference='wald'."
            ) from None
        return wald, "wald"


def _can_afford_profiles(problem: Problem, p: int, objective: Objective) -> bool:
    data = problem.data
    # With vast weights a likelihood ratio is lost in the rounding of the likelihood, and Wald's is exact.
    if not data.is_small or data.weight > 1e8:
        return False
    n = data.n_rows
    one_pass = 7e-5 + n * (2e-8 + 2e-9 * p + 1e-10 * p**2)
    if isinstance(objective, FirthLikelihood):
        heavy = min(n, HEAVY_ROWS)
        one_pass = 3 * one_pass + 1e-10 * heavy * min(heavy, p**2) * (p + 20)
    return 20 * p * one_pass < PROFILE_BUDGET
