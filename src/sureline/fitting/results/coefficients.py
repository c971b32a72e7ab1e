"""The table of coefficients: Wald's intervals, or the profile likelihood's where they are affordable."""

from dataclasses import replace
from itertools import pairwise

import numpy as np

from sureline.arrays import Matrix
from sureline.errors import SurelineError
from sureline.families.ordinal import ladder
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.dispersed import over_dispersion
from sureline.inference.profile import profile_terms
from sureline.inference.uncertainty import Coefficient, Uncertainty, finite
from sureline.linalg.root import dense_root
from sureline.model.findings import Errors, Intervals
from sureline.policy import POLICY
from sureline.solvers.firth import HEAVY_ROWS
from sureline.solvers.solution import NotConvergedError


def coefficients(
    estimate: Estimate, uncertainty: Uncertainty | None, errors: Errors
) -> tuple[list[Coefficient], Intervals | None]:
    problem, shown = estimate.problem, estimate.shown
    copies, slots = np.divmod(shown, problem.design.n_slots)
    names, classes = [problem.design.name_of(slot) for slot in slots.tolist()], problem.outcome.classes or ()
    labels = [classes[k + 1] if problem.layout.copies > 1 else None for k in copies.tolist()]
    values = estimate.report(estimate.solution.coef) if estimate.curves else estimate.user_coef
    coef = values[shown] * problem.outcome.scale
    if uncertainty is None or estimate.method == "ridge":
        return [Coefficient(*row[:2], label=row[2]) for row in zip(names, coef.tolist(), labels, strict=True)], None
    figures = uncertainty.estimate(coef, lambda root: estimate.report(root)[shown] * problem.outcome.scale)
    if not uncertainty.corrections:  # then all have the same
        figures[-1] = np.nan
    rows = zip(names, coef.tolist(), figures.T.tolist(), labels, strict=True)
    wald = [
        Coefficient(name, value, finite(std_err), finite(lower), finite(upper), finite(p_value), label, finite(df))
        for name, value, (std_err, lower, upper, p_value, df), label in rows
    ]
    if estimate.curves:
        held = (slot in estimate.penalised for slot in shown.tolist())
        return [replace(each, p_value=None) if next(held) else each for each in wald], "posterior"
    asked = problem.spec.inference
    if uncertainty.corrections or (uncertainty.df is not None and (asked != "profile" or estimate.objective is None)):
        return wald, "t"
    if estimate.objective is None or errors != "model" or asked == "wald":
        return wald, "wald"
    if asked == "auto" and not can_afford_profiles(estimate):
        return wald, "wald"
    contrasts = estimate.report(np.eye(uncertainty.n_slots))[shown]
    try:
        estimate, one_score = over_dispersion(estimate), not problem.family.several_scores
        assert estimate.objective is not None
        return profile_terms(wald, contrasts, estimate.objective, estimate.solution, one_score), "profile"
    except NotConvergedError:
        if asked == "profile":
            raise SurelineError(
                "The profile likelihood could not be followed to the end of every interval. Use inference='wald'."
            ) from None
        return wald, "wald"


def roots_to_keep(estimate: Estimate, uncertainty: Uncertainty | None) -> Matrix | None:
    """Centring a curve, or sharing out a dropped term, is more than the model's design can repeat."""
    if uncertainty is None or len(estimate.shown) == 0 or not (estimate.curves or estimate.dropped):
        return None
    if estimate.problem.design.eliminated and not estimate.problem.design.absorbed:
        return None  # it would be levels x levels
    return dense_root(estimate.report(uncertainty.root_by_slot)[estimate.shown] * estimate.problem.outcome.scale)


def cuts(estimate: Estimate, uncertainty: Uncertainty | None) -> tuple[Coefficient, ...]:
    """Between ordered classes, with Wald's intervals. That a cut is zero means nothing, so they have no p-values."""
    layout, labels = estimate.problem.layout, estimate.problem.outcome.class_texts
    if not layout.parallel:
        return ()
    names = [f"{below}|{above}" for below, above in pairwise(labels)]
    values = ladder(layout.n_scores) - layout.matrix(estimate.user_coef)[0]
    if uncertainty is None or estimate.method == "ridge":
        return tuple(map(Coefficient, names, values.tolist()))
    figures = uncertainty.estimate(values, lambda root: layout.matrix(estimate.report(root))[0])
    return tuple(map(Coefficient, names, values.tolist(), *(map(finite, each) for each in figures[:3].tolist())))


def can_afford_profiles(estimate: Estimate) -> bool:
    problem, p = estimate.problem, len(estimate.shown)
    # Vast weights or counts leave a likelihood ratio lost in rounding, and make Wald's exact.
    if not problem.data.is_small or max(problem.total_weight, abs(estimate.solution.loss) / 20) > POLICY.profile_weight:
        return False
    n, layout = problem.data.n_rows, problem.layout
    one_pass = 7e-5 + n * (2e-8 + 2e-9 * p + 1e-10 * p**2)
    if problem.family.several_scores:
        one_pass += (1e-5 + 2e-8 * n) * (3 * layout.n_scores + layout.copies**2)
    if estimate.method == "firth":
        heavy = min(n, HEAVY_ROWS)
        one_pass = (7 if layout.parallel else 3) * one_pass + 1e-10 * heavy * min(heavy, p**2) * (p + 20)
    return 20 * p * one_pass < POLICY.profile_seconds
