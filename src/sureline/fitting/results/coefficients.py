"""The coefficients' intervals and the terms' tests: Wald's, or the likelihood ratio's where that is affordable."""

from dataclasses import replace
from functools import partial
from itertools import pairwise

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import NotFiniteError
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families.several import ladder
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.results.statistics import Statistics
from sureline.inference.hypotheses import TermTest, from_chi_squared
from sureline.inference.profile import least_value, profile_terms
from sureline.inference.uncertainty import Coefficient, Uncertainty, finite
from sureline.language import _
from sureline.linalg.root import Root, dense_root
from sureline.model.findings import Errors, Intervals
from sureline.model.whole_terms import whole_terms
from sureline.policy import POLICY
from sureline.solvers.firth import HEAVY_ROWS
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.solution import NotConvergedError


def plain_coefficients(problem: Problem, user_coef: Vector, shown: Indices) -> list[Coefficient]:
    """Without standard errors."""
    copies, slots = np.divmod(shown, problem.design.n_slots)
    labels = (problem.outcome.classes or ())[1:] if problem.layout.copies > 1 else (None,)
    rows = zip(slots.tolist(), (user_coef[shown] * problem.outcome.scale).tolist(), copies.tolist(), strict=True)
    return [Coefficient(problem.design.name_of(slot), coef, label=labels[copy]) for slot, coef, copy in rows]


def coefficients(
    estimate: Estimate, uncertainty: Uncertainty | None, errors: Errors
) -> tuple[list[Coefficient], Intervals | None]:
    problem, shown = estimate.problem, estimate.shown
    plain = plain_coefficients(problem, _shown_values(estimate), shown)
    if uncertainty is None or estimate.method == "ridge":
        return plain, None
    coef = _shown_values(estimate)[shown] * problem.outcome.scale
    figures = uncertainty.for_terms.estimate(coef, lambda root: estimate.report(root)[shown] * problem.outcome.scale)
    if not uncertainty.corrections:  # then all have the same
        figures[-1] = np.nan
    wald = [
        Coefficient(a.name, a.coef, finite(std_err), finite(lower), finite(upper), finite(p_value), a.label, finite(df))
        for a, (std_err, lower, upper, p_value, df) in zip(plain, figures.T.tolist(), strict=True)
    ]
    if estimate.curves:
        held = iter(np.isin(shown, estimate.curves.penalised))
        return [replace(each, p_value=None) if next(held) else each for each in wald], "posterior"
    asked = problem.spec.inference
    if uncertainty.corrections or (uncertainty.df is not None and (asked != "profile" or estimate.objective is None)):
        return wald, "t"
    if estimate.objective is None or errors != "model" or asked == "wald":
        return wald, "wald"
    if not all(each.std_err for each in wald) or (asked == "auto" and not can_afford_profiles(estimate)):
        return wald, "wald"
    contrasts = estimate.report(np.eye(uncertainty.n_slots))[shown]
    try:
        estimate = over_dispersion(estimate)
        assert estimate.objective is not None
        return profile_terms(wald, contrasts, estimate.objective, estimate.solution, problem.layout), "profile"
    except (NotConvergedError, NotFiniteError):
        if asked == "profile":
            raise SurelineError(
                _(
                    "The profile likelihood could not be followed to the end of every interval. Use {option}.",
                    option=option("inference", "wald"),
                )
            ) from None
        return wald, "wald"


def roots_to_keep(estimate: Estimate, uncertainty: Uncertainty | None) -> Root:
    """Centring a curve, or sharing out a dropped term, is more than the model's design can repeat."""
    if uncertainty is None or len(estimate.shown) == 0 or not (estimate.curves or estimate.dropped):
        return None
    root = estimate.report(uncertainty.for_terms.root_by_slot)[estimate.shown] * estimate.problem.outcome.scale
    return dense_root(root) if estimate.shown.max() < estimate.problem.design.n_narrow else root


def _shown_values(estimate: Estimate) -> Vector:
    """Beside curves they are those that go with each curve centred."""
    return estimate.report(estimate.solution.coef) if estimate.curves else estimate.user_coef


def plain_cuts(problem: Problem, user_coef: Vector) -> tuple[Coefficient, ...]:
    """Between ordered classes."""
    if not (layout := problem.layout).parallel:
        return ()
    names = [f"{below}|{above}" for below, above in pairwise(problem.outcome.class_texts)]
    return tuple(map(Coefficient, names, (ladder(layout.n_scores) - layout.matrix(user_coef)[0]).tolist()))


def cuts(estimate: Estimate, uncertainty: Uncertainty | None) -> tuple[Coefficient, ...]:
    """With Wald's intervals. That a cut is zero means nothing, so they have no p-values."""
    plain, layout = plain_cuts(estimate.problem, _shown_values(estimate)), estimate.problem.layout
    if not plain or uncertainty is None or estimate.method == "ridge":
        return plain
    names, values = [each.name for each in plain], [each.coef for each in plain]
    figures = uncertainty.estimate(np.array(values), lambda root: layout.matrix(estimate.report(root))[0])
    return tuple(map(Coefficient, names, values, *(map(finite, each) for each in figures[:3].tolist())))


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


def ratio_tests(estimate: Estimate, terms: list[Coefficient]) -> tuple[TermTest, ...]:
    """Of whole terms, after profiling. They need the rows, where Wald's and F need only the saved model.

    A lone coefficient's profile has made its test already, unless its p-value underflowed.
    """
    design = estimate.problem.design
    if design.is_plain and not design.coded and len(terms) <= design.n_slots and all(each.p_value for each in terms):
        return ()
    estimate = over_dispersion(estimate)
    contrasts = estimate.report(np.eye(len(estimate.solution.coef)))[estimate.shown]
    objective, fit = estimate.objective, estimate.solution
    assert objective is not None
    best = objective(fit.coef).value
    losses: dict[frozenset[bytes], float] = {}

    def loss_without(zeros: Matrix) -> float:
        if (key := frozenset(each.tobytes() for each in zeros)) not in losses:
            losses[key] = least_value(objective, fit, zeros, best)
        return losses[key]

    tests = []
    for group in whole_terms(estimate.problem.formula, design, terms, estimate.notes):
        if group.df and (len(group.rows) > 1 or group.relatives or not terms[group.rows[0]].p_value):
            zeros = group.estimable(contrasts)
            try:
                rise = loss_without(zeros) - loss_without(zeros[: -group.df])
            except (NotConvergedError, NotFiniteError):
                continue  # it gets Wald's test, and is labelled so
            tests.append(from_chi_squared(group.name, group.df, 2 * rise, "likelihood ratio"))
    return tuple(tests)


def over_dispersion(estimate: Estimate) -> Estimate:
    """To profile as R does, with the dispersion held fixed. That is the same as dividing every weight by it."""
    objective, solution = estimate.objective, estimate.solution
    if not (estimate.problem.family.estimates_dispersion and isinstance(objective, Likelihood)):
        return estimate
    if not (dispersion := Statistics(estimate).dispersion):
        raise NotConvergedError
    factor = replace(solution.factor, triangle=solution.factor.triangle / dispersion**0.5)
    return replace(
        estimate,
        objective=replace(objective, rows=objective.rows.map(partial(_lighter, by=dispersion))),
        solution=replace(solution, factor=factor, loss=solution.loss / dispersion),
    )


def _lighter(block: Block, by: float) -> Block:
    roles = {**block.batch.roles, "weight": block.weight / (by * block.outcome.weight_scale)}
    return replace(block, batch=replace(block.batch, roles=roles))
