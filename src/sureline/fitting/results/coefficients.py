"""The table of coefficients: Wald's intervals, or the profile likelihood's where they are affordable."""

from dataclasses import replace

import numpy as np

from sureline.errors import SurelineError
from sureline.fitting.estimate import Estimate
from sureline.inference.profile import profile_terms
from sureline.inference.uncertainty import Coefficient, Uncertainty, finite
from sureline.model.findings import Errors, Inference
from sureline.policy import POLICY
from sureline.solvers.firth import HEAVY_ROWS
from sureline.solvers.solution import NotConvergedError


def coefficients(
    estimate: Estimate, uncertainty: Uncertainty | None, errors: Errors
) -> tuple[list[Coefficient], Inference | None]:
    problem, shown = estimate.problem, estimate.shown
    names = [problem.design.names[slot] for slot in shown.tolist()]
    values = estimate.report(estimate.solution.coef) if estimate.curves else estimate.user_coef
    coef = values[shown] * problem.outcome.scale
    if uncertainty is None or estimate.method == "ridge":
        return list(map(Coefficient, names, coef.tolist())), None
    roots = estimate.report(uncertainty.root_by_slot)[shown] * problem.outcome.scale
    rows = zip(names, coef.tolist(), uncertainty.estimate(coef, roots).T.tolist(), strict=True)
    wald = [Coefficient(name, value, *map(finite, rest)) for name, value, rest in rows]
    if estimate.curves:
        held = (slot in estimate.penalised for slot in shown.tolist())
        return [replace(each, p_value=None) if next(held) else each for each in wald], "posterior"
    if uncertainty.df is not None:
        return wald, "t"
    asked = problem.spec.inference
    if estimate.objective is None or errors != "model" or asked == "wald":
        return wald, "wald"
    if asked == "auto" and not can_afford_profiles(estimate):
        return wald, "wald"
    contrasts = estimate.report(np.eye(uncertainty.n_slots))[shown]
    try:
        return profile_terms(wald, contrasts, estimate.objective, estimate.solution), "profile"
    except NotConvergedError:
        if asked == "profile":
            raise SurelineError(
                "The profile likelihood could not be followed to the end of every interval. Use inference='wald'."
            ) from None
        return wald, "wald"


def can_afford_profiles(estimate: Estimate) -> bool:
    data, p = estimate.problem.data, len(estimate.shown)
    if not data.is_small or estimate.problem.n > POLICY.profile_weight:
        return False
    n = data.n_rows
    one_pass = 7e-5 + n * (2e-8 + 2e-9 * p + 1e-10 * p**2)
    if estimate.method == "firth":
        heavy = min(n, HEAVY_ROWS)
        one_pass = 3 * one_pass + 1e-10 * heavy * min(heavy, p**2) * (p + 20)
    return 20 * p * one_pass < POLICY.profile_seconds
