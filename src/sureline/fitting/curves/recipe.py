"""The recipe for curves: the straight fit, with more columns and a penalty on them."""

from dataclasses import replace
from functools import partial

import numpy as np

from sureline.design.units import to_user_units
from sureline.errors import SurelineError
from sureline.fitting.curves.pieces import allowing_for_clusters, centring, curves_to_test, has_run_away, pieces
from sureline.fitting.curves.search import CurveFit, Search, StraightFit, fit_straight
from sureline.fitting.curves.terms import FIRST_SIZE, Curve, find_curves, is_given, smoothness, with_bases
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.recipes.blame import blame
from sureline.fitting.recipes.straight import estimate_straight
from sureline.language import _
from sureline.notes import Note
from sureline.notes.fit import AllStraight, CurvesSeparate, FewBases, FollowsCopies, StaysStraight
from sureline.solvers.penalty import Precision

CRAMPED_FROM = 0.65  # of its bases, as degrees of freedom


def wants_curves(problem: Problem) -> bool:
    return problem.spec.learner == "curve" or bool(problem.formula.curves)


def estimate_curves(problem: Problem) -> Estimate:
    spec, alpha = problem.spec, smoothness(problem.spec)
    curves, unbent = find_curves(problem)
    if curves and alpha != "auto" and (is_given(spec) or alpha == 0):
        return estimate_straight(
            with_bases(problem, curves, [each.term(spec, each.first_resolution) for each in curves])
        )
    if curves:
        problem = problem.with_elimination()
        replaced = {line for each in curves for line in each.lines} if is_given(spec) else ()
        terms = tuple(term for term in problem.design.terms if term not in replaced)
        straight = fit_straight(problem.with_terms(terms) if replaced else problem)
        if problem.n > len(straight.kept.free) + 1:
            notes: tuple[Note, ...] = (StaysStraight(tuple(each.name for each in unbent)),) if unbent else ()
            fitted = Search(problem, curves, straight).best()
            if spec.firth and alpha == "auto" and straight.separation is None and has_run_away(fitted):
                straight, notes = replace(straight, is_separated_by_curves=True), (*notes, CurvesSeparate())
                fitted = Search(problem, curves, straight).best()
            return curve_estimate(fitted, straight, curves, notes)
    estimate = estimate_straight(replace(problem, spec=replace(spec, alpha=0.0)))
    return replace(estimate, problem=replace(estimate.problem, spec=spec), notes=(AllStraight(), *estimate.notes))


def curve_estimate(fitted: CurveFit, straight: StraightFit, bent: list[Curve], notes: tuple[Note, ...]) -> Estimate:
    curves, separation = list(pieces(fitted.problem.design)), straight.separation
    # A column of booleans has both levels, even where no row has one of them.
    weights = fitted.reml.working.sums.hessian.diagonal()
    for name in (each.test_name for each in curves if each.level and not weights[each.level]):
        raise SurelineError(
            _("There is no row for the curve {curve}, so there is only one group. Omit by=.", curve=name)
        )
    bias = fitted.reml.precision
    if smoothness(fitted.problem.spec) == "auto" and "cluster" in fitted.problem.roles:
        # A stiffer penalty for clustered rows stands for more noise, and not for a flatter truth.
        fitted, effects = allowing_for_clusters(fitted, curves)
        stiff = zip(fitted.reml.precision.penalties, effects, strict=True)
        bias = Precision([replace(each, blocks=each.blocks * effect) for each, effect in stiff])
    problem, fit = fitted.problem, fitted.reml
    design, layout, solution = problem.design, problem.layout, fit.solution
    notes += (*_few_bases_notes(fitted, bent), *straight.kept.departures())
    if separation is not None:
        notes += (blame(straight.problem, straight.kept.free, separation, "ridge" if problem.spec.firth else "none"),)
        if not problem.spec.firth:
            raise SurelineError(str(notes[-1]))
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
        layout.in_each_copy(partial(to_user_units, design), solution.coef),
        centring(fitted, chosen),
        layout.places(np.array([slot for slot in design.names if slot in shown], dtype=np.intp)),
        straight.kept.dropped,
        notes,
        variation=straight.variation,
        separation=separation.kind if separation else "none" if problem.family.can_escape else None,
        curves=tuple(each.summary(fitted) for each in curves),
        curves_to_test=curves_to_test(fitted, straight, curves),
        bias=bias,
        penalised=frozenset(np.flatnonzero(fit.precision.diagonal(layout.size)).tolist()),
    )


def _follows_copies(problem: Problem, edf: float) -> bool:
    """Copies of a row agree exactly, which makes the noise seem small. Whole numbers need not mean copies."""
    is_guessed = problem.weight_kind == "count" and problem.spec.weight_kind == "auto"
    is_rough = edf > min(problem.data.n_rows / 2, 30 * len(problem.design.curved)) and problem.n > problem.data.n_rows
    return is_guessed and is_rough and problem.family.estimates_dispersion and smoothness(problem.spec) == "auto"


def _few_bases_notes(fitted: CurveFit, curves: list[Curve]) -> tuple[Note, ...]:
    """For those that use most of their bases and cannot have more: a surface, or one of many curves."""
    labels = []
    for curve, term in zip(curves, fitted.bases, strict=True):
        size, used = term.size // curve.n_groups, fitted.share_used(term)
        is_capped = (curve.is_surface or curve.first_size < FIRST_SIZE) and 2 * size < len(curve.distinct)
        labels += [f"s({curve.label})"] if is_capped and used > CRAMPED_FROM else []
    return (FewBases(tuple(labels)),) if labels and not is_given(fitted.problem.spec) else ()
