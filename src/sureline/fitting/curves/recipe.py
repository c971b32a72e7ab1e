"""The recipe for curves: the straight fit, with more columns and a penalty on them.

The weights of a chosen basis mean nothing singly, so each curve is told as a whole.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, repeat

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.design.design import Design
from sureline.design.terms import Term
from sureline.design.units import by_key, key_of, to_user_units
from sureline.errors import SurelineError
from sureline.fitting.curves.search import CurveFit, Search, StraightFit, fit_straight
from sureline.fitting.curves.terms import FIRST_SIZE, Curve, find_curves, is_given, smoothness, with_bases
from sureline.fitting.problem import Curves, Estimate, Problem
from sureline.fitting.straight.blame import blame
from sureline.fitting.straight.recipe import estimate_straight
from sureline.inference.clusters import summed_scores
from sureline.inference.flatness import FittedCurve
from sureline.language import _
from sureline.linalg.root import mapped, placed
from sureline.model.findings import CurveSummary
from sureline.notes import Note
from sureline.notes.fit import AllStraight, CurvesSeparate, FewBases, FollowsCopies, StaysStraight
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import minimise
from sureline.solvers.penalty import Precision
from sureline.solvers.solution import NotConvergedError
from sureline.table.batch import CLUSTER_ROLES, Role

CRAMPED_FROM = 0.65  # of its bases, as degrees of freedom
STEEP = 8.0  # a rise in the log-odds or log rate, over the middle 80% of the curve's rows
CERTAIN = 5.0  # in log-odds
FIRST_STIFFENING = 12.0  # in log lambda, which divides the degrees of freedom by about 20
ROUNDS, SETTLED = 10, 0.05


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
            if spec.firth and alpha == "auto" and straight.separation is None and _has_run_away(fitted):
                straight, notes = replace(straight, is_separated_by_curves=True), (*notes, CurvesSeparate())
                fitted = Search(problem, curves, straight).best()
            return curve_estimate(fitted, straight, curves, notes)
    estimate = estimate_straight(replace(problem, spec=replace(spec, alpha=0.0)))
    return replace(estimate, problem=replace(estimate.problem, spec=spec), notes=(AllStraight(), *estimate.notes))


def curve_estimate(fitted: CurveFit, straight: StraightFit, bent: list[Curve], notes: tuple[Note, ...]) -> Estimate:
    curves, separation = list(_pieces(fitted.problem.design)), straight.separation
    # A column of booleans has both levels, even where no row has one of them.
    weights = fitted.reml.working.sums.hessian.diagonal()
    for name in (each.test_name for each in curves if each.level and not weights[each.level]):
        raise SurelineError(
            _("There is no row for the curve {curve}, so there is only one group. Omit by=.", curve=name)
        )
    bias = fitted.reml.precision
    if smoothness(fitted.problem.spec) == "auto" and "cluster" in fitted.problem.roles:
        # A stiffer penalty for clustered rows stands for more noise, and not for a flatter truth.
        fitted, effects = _allowing_for_clusters(fitted, curves)
        stiff = zip(fitted.reml.precision.penalties, chain(effects, repeat(1.0)), strict=False)  # a ridge comes last
        bias = Precision([replace(each, blocks=each.blocks * effect) for each, effect in stiff])
    problem, fit = fitted.problem, fitted.reml
    design, layout, solution = problem.design, problem.layout, fit.solution
    notes += (*_few_bases_notes(fitted, bent), *straight.kept.departures())
    if separation is not None:
        notes += (blame(straight.problem, straight.kept.free, separation, "ridge"),)
    if _follows_copies(problem, fit.edf.sum()):
        notes += (FollowsCopies(problem.roles["weight"].name),)
    chosen = [] if is_given(problem.spec) else curves
    hidden = {slot for each in chosen for slot in each.slots.tolist()} | ({0} if layout.parallel else set())
    shown = set(solution.factor.free.tolist()) - hidden
    summaries, to_test = tuple(each.summary(fitted) for each in curves), _curves_to_test(fitted, straight, curves)
    return Estimate(
        problem,
        "reml" if smoothness(problem.spec) == "auto" else "penalised",
        solution,
        float(fit.edf.sum()),
        layout.in_each_copy(partial(to_user_units, design), solution.coef),
        _centring(fitted, chosen),
        layout.places(np.array([slot for slot in design.names if slot in shown], dtype=np.intp)),
        straight.kept.dropped,
        notes,
        variation=straight.variation,
        separation=separation.kind if separation else "none" if problem.family.can_escape else None,
        curves=Curves(summaries, to_test, bias, np.flatnonzero(fit.precision.diagonal(layout.size))),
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


@dataclass(frozen=True)
class OneCurve:
    """One curve, or one group's."""

    name: str
    test_name: str
    slots: Indices  # its straight terms' and then its bases'
    term: Term  # of its bases
    level: int  # the slot of the constant over its rows

    def summary(self, fitted: CurveFit) -> CurveSummary:
        edf = fitted.reml.edf[fitted.problem.layout.places(self.slots)].sum()
        return CurveSummary(self.name, max(float(edf), 0.0), len(self.term.basis or ()))

    def to_test(self, fitted: CurveFit) -> FittedCurve:
        """With many classes, of all their copies together."""
        gram, layout = fitted.reml.working.sums.hessian, fitted.problem.layout
        slots, levels = layout.places(self.slots), layout.places(np.array([self.level]))
        is_in_rest = levels.max() < gram.width
        sums = gram.rest[:, levels] if is_in_rest else gram @ placed(np.eye(len(levels)), levels, layout.size)
        centred = gram[np.ix_(slots, slots)] - sums[slots] @ np.linalg.solve(sums[levels], sums[slots].T)
        return FittedCurve(self.test_name, slots, centred, float(fitted.reml.ranks[slots].sum()))


def _pieces(design: Design) -> Iterator[OneCurve]:
    for term in design.curved:
        size, name = len(term.basis or ()), ", ".join(each.name for each in term.numbers)
        bases = np.reshape(design.slots[term], (-1, size))
        lines = [design.slots[each] for each in design.terms if each.curve == term.curve and each.basis is None]
        if not term.categories:
            yield OneCurve(name, f"s({name})", np.r_[*lines, bases[0]], term, 0)
        for group in term.categories:
            for k, slot in enumerate(design.slots[by_key(design.terms)[key_of((), [group.name])]]):
                label, own = f"{group.name}[{group.levels[k]}]", [each[k : k + 1] for each in lines]
                yield OneCurve(f"{name}:{label}", f"s({name}):{label}", np.r_[*own, bases[k]], term, slot)


def _centring(fitted: CurveFit, chosen: Sequence[OneCurve]) -> Callable[[AnyArray], AnyArray]:
    """From the solver's coefficients to those shown: each curve's mean joins the intercept, or its group's level.

    The mean is over the rows of all the groups, so that their levels compare them at equal x.
    """
    problem, design, gram = fitted.problem, fitted.problem.design, fitted.reml.working.sums.hessian
    sums = gram[0] if problem.family.is_quadratic else problem.rows.sum(lambda b: b.rmatvec(b.weight))
    # Without an intercept, the levels of one category stand for it.
    whole = (term for term in design.coded if not term.numbers and not any(c.contrasts for c in term.categories))
    constant = [0] if design.intercept else next((design.slots[term] for term in whole), [0])
    means = {term: sum(sums[each.slots] for each in chosen if each.term is term) / sums[0] for term in design.curved}

    def centred(by_slot: AnyArray) -> AnyArray:
        moved = by_slot.copy()
        for piece in chosen:
            moved[piece.level or constant] += means[piece.term] @ by_slot[piece.slots]
            moved[piece.slots] = 0
        return to_user_units(design, moved)

    return partial(mapped, partial(problem.layout.in_each_copy, centred))


def _has_run_away(fitted: CurveFit) -> bool:
    """Whether most rows are given their class for certain, though the band leaves it in doubt."""
    sample, fit = fitted.sample, fitted.reml
    if not (sample.family.kind.has_boundary or sample.layout.copies > 1):
        return False
    rows, with_root = np.arange(len(sample)), np.column_stack([fit.coef, fit.factor.loadings])
    scores = np.insert(sample.moves(with_root).reshape(len(rows), sample.layout.copies, -1), 0, 0.0, axis=1)
    second, first = np.argsort(scores[..., 0], axis=1).T[-2:]
    lead = scores[rows, first] - scores[rows, second]
    is_certain = lead[:, 0] > sample.family.link.from_log_odds(CERTAIN)
    is_doubtful = lead[:, 0] < 2 * np.linalg.norm(lead[:, 1:], axis=1)
    share = float(np.average(is_certain & is_doubtful, weights=sample.weight))
    return len(set(first[is_certain])) > 1 and share > 0.5  # one class may just be rare


def _curves_to_test(fitted: CurveFit, straight: StraightFit, curves: Sequence[OneCurve]) -> tuple[FittedCurve, ...]:
    """For the tests of flatness.

    A curve that nearly separates the outcomes is steep, but its standard errors are larger still (the Hauck-Donner
    effect), so Wald's test would call it flat. It gets a likelihood ratio too, which costs another fit.
    """
    found, family = [each.to_test(fitted) for each in curves], fitted.problem.family
    for k, curve in enumerate(found):
        if family.can_escape and _rise(fitted, curve.slots) > 2 * family.link.from_log_odds(STEEP / 2):
            with suppress(NotConvergedError):
                found[k] = replace(curve, ratio=_ratio(fitted, straight, curve.slots))
    return tuple(found)


def _rise(fitted: CurveFit, slots: Indices) -> float:
    """The greatest, between any two classes."""
    own = np.zeros(len(fitted.reml.coef))
    own[slots] = fitted.reml.coef[slots]
    values = fitted.sample.moves(own).reshape(len(fitted.sample), -1)[:, : fitted.problem.layout.copies]
    values = np.insert(values[values.any(axis=1)], 0, 0.0, axis=1)  # in its own group's rows
    between = values[:, None] - values[:, :, None]
    return float(np.ptp(np.quantile(between, [0.1, 0.9], axis=0), axis=0).max()) if len(values) else 0.0


def _ratio(fitted: CurveFit, straight: StraightFit, slots: Indices) -> float:
    """Of the penalised likelihood, which is what Wald's statistic approximates. The others keep their smoothness."""
    problem, fit = fitted.problem, fitted.reml
    start, free = straight.start(problem), np.setdiff1d(fit.factor.free, slots)
    start[slots] = 0
    flat = minimise(Likelihood(problem.rows, free, fit.precision, np.inf, expected=True), start, 0.01)
    return 2 * (flat.local.value - fit.solution.loss) - flat.decrement - fit.roughness


def _allowing_for_clusters(fitted: CurveFit, curves: Sequence[OneCurve]) -> tuple[CurveFit, Vector]:
    """REML takes clustered rows as independent, and would draw each cluster's own noise.

    So each curve's likelihood is divided by its design effect, which this also gives. A rough curve hides how much
    clusters vary, so this starts from stiff ones, and loosens them as far as is safe. Of two ways of clustering, the
    one with the greater effect counts.
    """
    low, roles = fitted.reml.log_lambda, [role for role in CLUSTER_ROLES if role in fitted.problem.roles]
    high = np.maximum([each.bounds[1] for each in fitted.reml.penalties], low)
    fitted = fitted.refitted(np.minimum(low + FIRST_STIFFENING, high))
    for _round in range(ROUNDS):
        at = fitted.reml.log_lambda
        effects = np.max([_design_effects(fitted, curves, role) for role in roles], axis=0)
        changes = fitted.reml.best_changes(low - at, high - at, effects)[0]
        if np.abs(changes).max() < SETTLED:
            break
        fitted = fitted.refitted(at + changes)
    return fitted, effects


def _design_effects(fitted: CurveFit, curves: Sequence[OneCurve], role: Role) -> Vector:
    """How many times more each curve varies from sample to sample than it would with independent rows."""
    problem, fit, root = fitted.problem, fitted.reml, fitted.reml.factor.loadings
    sums = summed_scores(problem.rows, fit.solution.coef, (role,), problem.data.table.origin.labels)
    meat, count = sums.gram(root), len(sums.keys)
    information, effects = fit.dispersion * root.T @ fit.working.sums.hessian @ root, []
    for curve in curves:
        own = curve.to_test(fitted)
        spread = root[own.slots].T @ own.gram @ root[own.slots]
        left = max(1 - (1 + own.rank) / count, 0.25)  # of the clusters' variance, in the residuals
        effects.append(np.sum(spread * meat) / np.sum(spread * information) / left)
    return np.fmax(effects, 1.0)
