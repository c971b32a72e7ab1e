"""The recipe for a model with Gaussian-basis curves."""

from dataclasses import replace

import numpy as np

from sureline.design.units import to_user_units
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.curves.bases import FIRST_SIZE, Curve, find_curves, given_basis, is_given, smoothness, with_bases
from sureline.fitting.curves.growth import share_used
from sureline.fitting.curves.report import centring, pieces
from sureline.fitting.curves.search import Fitted, Search
from sureline.fitting.curves.steep import has_run_away, shapes
from sureline.fitting.curves.straight import Straight, fit_straight
from sureline.fitting.estimate import Estimate
from sureline.fitting.problem import Problem
from sureline.fitting.recipes.blame import blame
from sureline.fitting.recipes.straight import estimate_straight
from sureline.notes import Note
from sureline.notes.curves import CurvesSeparate, FewBases, FollowsCopies, StaysStraight
from sureline.notes.fit import AllStraight

CRAMPED_FROM = 0.65  # of its bases, as degrees of freedom


def wants_curves(problem: Problem) -> bool:
    return problem.spec.learner == "curve" or bool(problem.formula.curves)


def estimate_curves(problem: Problem) -> Estimate:
    _check(problem)
    spec, alpha = problem.spec, smoothness(problem.spec)
    curves, unbent = find_curves(problem)
    if curves and alpha != "auto" and (is_given(spec) or alpha == 0):
        bases = [
            given_basis(spec, each.distinct.keys) if is_given(spec) else each.basis(each.first_level) for each in curves
        ]
        return estimate_straight(
            with_bases(problem, curves, [each.term(basis) for each, basis in zip(curves, bases, strict=True)])
        )
    if curves:
        replaced = {line for each in curves for line in each.lines} if is_given(spec) else ()
        terms = tuple(term for term in problem.design.terms if term not in replaced)
        straight = fit_straight(problem.with_terms(terms) if replaced else problem)
        if problem.n > len(straight.kept.free) + 1:
            notes: tuple[Note, ...] = (StaysStraight(tuple(each.name for each in unbent)),) if unbent else ()
            fitted = Search.of(problem, curves, straight).best()
            if spec.firth and alpha == "auto" and has_run_away(fitted.problem, fitted.smoothed, straight):
                straight, notes = replace(straight, is_parted_by_curves=True), (*notes, CurvesSeparate())
                fitted = Search.of(problem, curves, straight).best()
            return _estimate(fitted, straight, notes + _cramped(fitted, curves))
    estimate = estimate_straight(replace(problem, spec=replace(spec, alpha=0.0)))
    return replace(estimate, problem=problem, notes=(AllStraight(), *estimate.notes))


def _check(problem: Problem) -> None:
    spec = problem.spec
    if problem.layout.copies > 1:
        raise SurelineError(
            f"The target {problem.outcome.name!r} has {problem.layout.copies + 1} classes, and a curve is for two. Fit "
            f"one against the rest with {option('positive')}, rank them with {option('model', 'ordinal')}, or write "
            "poly(x, 3) for s(x)."
        )
    for name, is_set in (("firth", spec.firth is True), ("inference", spec.inference == "profile")):
        if is_set:
            raise SurelineError(
                f"A curve's penalty gives its estimate and its band, so {option(name, getattr(spec, name))} cannot go "
                "with s(). Omit it."
            )


def _estimate(fitted: Fitted, straight: Straight, notes: tuple[Note, ...]) -> Estimate:
    problem, fit, separation = fitted.problem, fitted.smoothed, straight.separation
    design, layout, solution = problem.design, problem.layout, fit.solution
    notes += straight.kept.departures()
    if separation is not None:
        notes += (blame(straight.problem, straight.kept.free, separation, "ridge" if problem.spec.firth else "none"),)
        if not problem.spec.firth:
            raise SurelineError(str(notes[-1]))
    curves = list(pieces(design))
    # A column of booleans has both levels, even where no row has one of them.
    for empty in (each for each in curves if each.level and not fit.sums.hessian[each.level, each.level]):
        raise SurelineError(f"There is no row for the curve {empty.test_name}, so there is only one group. Omit by=.")
    if _follows_copies(problem, fit.edf.sum()):
        notes += (FollowsCopies(problem.roles["weight"].name),)
    chosen = [] if is_given(problem.spec) else curves
    hidden = {slot for each in chosen for slot in each.slots.tolist()} | ({0} if layout.parallel else set())
    shown = set(solution.factor.free.tolist()) - hidden
    return Estimate(
        problem,
        "reml" if smoothness(problem.spec) == "auto" else "penalised",
        solution,
        float(fit.edf.sum()),
        np.r_[to_user_units(design, solution.coef[: design.n_slots]), solution.coef[design.n_slots :]],
        centring(problem, fit, chosen).dot,
        np.array([slot for slot in design.names if slot in shown], dtype=np.intp),
        straight.kept.dropped,
        notes,
        variation=straight.variation,
        separation=separation.kind if separation else "none" if problem.family.can_escape else None,
        curves=tuple(each.summary(fit) for each in curves),
        shapes=shapes(problem, fit, straight, curves),
        bias=fitted.bias,
        penalised=frozenset(np.flatnonzero(fit.choice.penalty.diagonal()).tolist()),
    )


def _follows_copies(problem: Problem, edf: float) -> bool:
    """Copies of a row agree exactly, which makes the noise seem small. Whole numbers need not mean copies."""
    is_guessed = problem.weight_kind == "count" and problem.spec.weight_kind == "auto"
    is_rough = edf > min(problem.data.n_rows / 2, 30 * len(problem.design.curved)) and problem.n > problem.data.n_rows
    return is_guessed and is_rough and problem.family.estimates_dispersion and smoothness(problem.spec) == "auto"


def _cramped(fitted: Fitted, curves: list[Curve]) -> tuple[Note, ...]:
    """A surface cannot grow, and nor can one of many curves."""
    labels = []
    for curve, term in zip(curves, fitted.bases, strict=True):
        size, used = term.size // curve.n_groups, share_used(fitted.problem, fitted.smoothed, term)
        is_capped = (curve.is_surface or curve.first_size < FIRST_SIZE) and 2 * size < len(curve.distinct)
        labels += [f"s({curve.label})"] if is_capped and used > CRAMPED_FROM else []
    return (FewBases(tuple(labels)),) if labels and not is_given(fitted.problem.spec) else ()
