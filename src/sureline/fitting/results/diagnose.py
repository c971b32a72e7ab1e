"""What every straight fit is checked for."""

from sureline.design.block import Block
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.misses import notes_of_misses
from sureline.fitting.results.suitability import size_notes, wrong_model_notes
from sureline.inference.lack_of_fit import lack_of_fit
from sureline.inference.proportional_odds import proportional_odds
from sureline.model.findings import Errors
from sureline.notes import Note
from sureline.notes.outcomes import OddsNotProportional
from sureline.policy import POLICY

POOR_FIT = 0.002


def lack_of_fit_notes(estimate: Estimate, errors: Errors) -> tuple[Note, ...]:
    problem = estimate.problem
    design = problem.design
    if problem.earlier is not None:  # the tests need all the rows that were fitted
        return ()
    if problem.family.several_scores:
        return _proportional_odds_notes(estimate, errors)
    # The tests allow for overdispersion, but not for the other doubts that call for a sandwich.
    is_overdispersed = errors == "robust" and problem.spec.errors == "auto" and problem.weight_kind != "sampling"
    is_robust = errors in ("robust", "cluster") and not is_overdispersed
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
