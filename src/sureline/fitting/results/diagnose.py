"""What every straight fit is checked for, as notes that say what to try: lack of fit, and the wrong family."""

from dataclasses import replace

import numpy as np
from scipy import special

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.design.terms import Term
from sureline.fitting.problem import Estimate, Problem
from sureline.fitting.results.covariance import is_robust_for_overdispersion
from sureline.formula.tree import Formula, Node, call, column
from sureline.inference.lack_of_fit import Miss, lack_of_fit, proportional_odds
from sureline.model.findings import Errors
from sureline.notes import Note
from sureline.notes.fit import FewRowsPerTerm, SmallStrata
from sureline.notes.outcomes import (
    LackOfFit,
    Looks,
    MissedInteraction,
    OddsNotProportional,
    ReplicatesMissed,
    WrongModel,
)
from sureline.policy import POLICY

POOR_FIT = 0.002
MOST_TERMS_WRITTEN_OUT = 8
MOST_CODES = 7
UNEQUAL_BELOW = 0.002  # the p-value of a spread that follows the mean
UNEQUAL_RATIO = 2.5  # and the least ratio of variances, between the upper and lower thirds
MANY = 10  # terms or strata
SMALL_STRATUM = 10  # observations; with m of them, coefficients are about m / (m - 1) times too large


def lack_of_fit_notes(estimate: Estimate, errors: Errors) -> tuple[Note, ...]:
    problem = estimate.problem
    design = problem.design
    if problem.earlier is not None:  # the tests need all the rows that were fitted
        return ()
    if problem.family.several_scores:
        return _proportional_odds_notes(estimate, errors)
    # The tests allow for overdispersion, but not for the other doubts that call for a sandwich.
    is_robust = errors in ("robust", "cluster") and not is_robust_for_overdispersion(problem, errors)
    if design.n_slots > POLICY.lack_of_fit_terms or design.curved or design.eliminated or is_robust:
        return ()
    scaled = errors != "model" or problem.family.estimates_dispersion
    # Copies of a measurement agree exactly, which would make its noise seem small.
    counted = problem.weight_kind == "count" and not problem.family.estimates_dispersion
    return notes_of_misses(problem, lack_of_fit(problem.checked, estimate.solution, scaled, POOR_FIT, counted))


def suitability_notes(estimate: Estimate) -> tuple[Note, ...]:
    problem = estimate.problem
    if estimate.method != "ols" or problem.formula.target.op != "column" or not problem.design.terms:
        return size_notes(estimate)
    is_weighted_for_spread = problem.weight_kind == "precision"
    return size_notes(estimate) + wrong_model_notes(problem.checked, estimate.solution.coef, is_weighted_for_spread)


def _proportional_odds_notes(estimate: Estimate, errors: Errors) -> tuple[Note, ...]:
    problem, free = estimate.problem, estimate.solution.factor.free
    slots = free[free < problem.design.n_slots]
    if not problem.family.kind.is_ordered or len(slots) > POLICY.lack_of_fit_terms or errors != "model":
        return ()
    block = Block(problem.design, problem.outcome, problem.data.subset(POLICY.proportional_odds_rows))
    p_value, term = proportional_odds(block, estimate.solution.coef, slots)
    return (OddsNotProportional(term, p_value),) if p_value < POOR_FIT else ()


def notes_of_misses(problem: Problem, misses: list[Miss]) -> tuple[Note, ...]:
    notes: list[Note] = [
        ReplicatesMissed(miss.p_value)
        if miss.by_replicates
        else LackOfFit(problem.family.model, miss.p_value, _curve_to_try(problem, miss.bent))
        for miss in misses
        if not miss.crossed
    ]
    if crossed := [miss for miss in misses if miss.crossed]:
        pairs = [tuple(_factor(problem.formula, term) for term in miss.crossed) for miss in crossed]
        names = tuple((miss.crossed[0].name, miss.crossed[1].name) for miss in crossed)
        notes.insert(0, MissedInteraction(names, crossed[0].p_value, _formula_with(problem, pairs)))
    return tuple(notes)


def _curve_to_try(problem: Problem, bent: Term | None) -> str | None:
    if problem.spec.formula is None:
        return None
    names = list(problem.design.numbers)
    if bent is not None:
        return call("s", bent.numbers[0].expression).text()
    return call("s", column(names[0])).text() if len(names) == 1 else "s()"


def _factor(formula: Formula, term: Term) -> Node:
    """A main effect as the formula writes it."""
    if term.numbers:
        return term.numbers[0].expression
    as_labels = call("C", column(term.name))
    return as_labels if (as_labels,) in formula.terms else column(term.name)


def _formula_with(problem: Problem, pairs: list[tuple[Node, ...]]) -> str:
    spec, formula = problem.spec, problem.formula
    added = "".join(f" + {a.text()}:{b.text()}" for a, b in pairs)
    if spec.formula is not None and not formula.absorbed:
        return spec.formula.strip() + added
    is_every_column = spec.formula is None and not spec.features and spec.degree == 1 and formula.intercept
    if is_every_column and len(formula.terms) > MOST_TERMS_WRITTEN_OUT:
        return f"{formula.target.text()} ~ .{added}"
    return str(replace(formula, terms=(*formula.terms, *pairs)))


def size_notes(estimate: Estimate) -> tuple[Note, ...]:
    """Of a fit with too many terms for its rows, and no penalty to make up for it."""
    problem, design = estimate.problem, estimate.problem.design
    if estimate.method not in ("ols", "mle", "firth") or design.absorbed or problem.earlier is not None:
        return ()
    plain = [term for term in design.coded if not term.numbers]
    if problem.family.kind.predicts_probability and plain and len(design.terms) > 1:
        strata = max(plain, key=lambda term: term.size)
        n_levels = strata.size - len(strata.empty)
        if n_levels >= MANY and (size := problem.total_weight / n_levels) < SMALL_STRATUM:
            return (SmallStrata(strata.name, n_levels, size, estimate.method == "firth"),)
    # Least squares' squared error on new rows is about n / (n - p) times the noise. Levels alone are only means.
    n_terms = round(estimate.edf / problem.layout.copies)
    if n_terms - sum(term.n_coefficients for term in plain) >= MANY and n_terms >= 2 / 3 * problem.n:
        return (FewRowsPerTerm(n_terms, round(problem.n)),)
    return ()


def wrong_model_notes(block: Block, coef: Vector, is_weighted_for_spread: bool) -> tuple[Note, ...]:
    """Whether least squares was fitted to counts, proportions or class codes, and it shows. `block` may be a sample."""
    y = block.y * block.outcome.scale
    low, high = float(y.min()), float(y.max())
    if low < 0 or block.outcome.kind != "number":
        return ()
    is_whole = bool((y == np.rint(y)).all())
    if not (is_whole or high <= 1 or 90 <= high <= 100):
        return ()
    fitted = block.scores(coef) * block.outcome.scale
    squares = (y - fitted) ** 2
    if squares.mean() <= 0.005 * y.var():  # a line this good is a calibration, whatever the values look like
        return ()
    looks = _impossible(y, fitted, is_whole)
    if looks is not None:
        return (WrongModel(block.outcome.name, looks, "impossible"),)
    if is_weighted_for_spread:
        return ()
    if is_whole and low <= 10 and _grows_with(squares, fitted):
        return (WrongModel(block.outcome.name, "counts", "spread"),)
    if not is_whole and high <= 1 and _grows_with(squares, fitted * (1 - fitted)):
        return (WrongModel(block.outcome.name, "proportions", "spread"),)
    return ()


def _impossible(y: Vector, fitted: Vector, is_whole: bool) -> Looks | None:
    """What the target looks like, if some predictions are no such thing."""
    low, high = y.min(), y.max()
    slack = 0.005 * (high - low)
    negative, top = np.mean(fitted < -slack), fitted.max() - slack
    if high <= 1:
        return "proportions" if negative or top > 1 else None
    if 90 <= high <= 100 and top > 100:
        return "proportions"
    if not is_whole:
        return None
    is_coded = low <= 1 and high - low < MOST_CODES and 3 <= len(np.unique(y)) == high - low + 1 <= len(y) / 3
    if is_coded and (top > high or (low == 1 and fitted.min() < low - slack)):
        return "class codes"
    return "counts" if negative > (0 if low <= 1 else 0.05) else None


def _grows_with(squares: Vector, size: Vector) -> bool:
    """A rank test of the squared residuals, and a ratio large enough to matter."""
    n = len(size)
    if n < 20 or np.ptp(size) <= 1e-9 * np.abs(size).max():
        return False
    lower, upper = np.quantile(size, [1 / 3, 2 / 3])
    if squares[size >= upper].mean() < UNEQUAL_RATIO * squares[size <= lower].mean():
        return False
    ranks = [np.searchsorted(np.sort(each), each) for each in (squares, size)]
    return bool(special.ndtr(-np.asarray(np.corrcoef(ranks))[0, 1] * np.sqrt(n - 1)) < UNEQUAL_BELOW)
