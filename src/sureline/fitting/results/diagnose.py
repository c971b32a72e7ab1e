"""What every straight fit is checked for, and where a boundary lies."""

from dataclasses import replace

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.misses import notes_of_misses
from sureline.fitting.results.suitability import wrong_model_notes
from sureline.inference.boundary import Crossing, crossings, fieller
from sureline.inference.lack_of_fit import lack_of_fit
from sureline.inference.proportional_odds import proportional_odds
from sureline.model import Model, Prediction
from sureline.model.findings import Errors
from sureline.notes import Note
from sureline.notes.fit import UnboundedBoundary
from sureline.notes.outcomes import OddsNotProportional
from sureline.policy import POLICY
from sureline.table.subset import subset

POOR_FIT = 0.002


def lack_of_fit_notes(estimate: Estimate, errors: Errors) -> tuple[Note, ...]:
    problem = estimate.problem
    design = problem.design
    if problem.earlier is not None:  # the tests need all the rows that were fitted
        return ()
    if problem.family.several_scores:
        return _proportional_odds_notes(estimate, errors)
    # The test rests on the family's variance, which robust errors doubt.
    is_robust = errors in ("robust", "cluster")
    if design.n_slots > POLICY.lack_of_fit_terms or design.curved or design.eliminated or is_robust:
        return ()
    scaled = errors == "scaled" or problem.family.estimates_dispersion
    return notes_of_misses(problem, lack_of_fit(problem.checked, estimate.solution, scaled, POOR_FIT))


def suitability_notes(estimate: Estimate) -> tuple[Note, ...]:
    problem = estimate.problem
    if estimate.method != "ols" or problem.formula.target.op != "column" or not problem.design.terms:
        return ()
    return wrong_model_notes(problem.checked, estimate.solution.coef, problem.weight_kind == "precision")


def _proportional_odds_notes(estimate: Estimate, errors: Errors) -> tuple[Note, ...]:
    problem, free = estimate.problem, estimate.solution.factor.free
    slots = free[free < problem.design.n_slots]
    if not problem.family.is_ordered or len(slots) > POLICY.lack_of_fit_terms or errors != "model":
        return ()
    block = Block(problem.design, problem.outcome, subset(problem.data, POLICY.proportional_odds_rows))
    p_value, term = proportional_odds(block, estimate.solution.coef, slots)
    return (OddsNotProportional(term, p_value),) if p_value < POOR_FIT else ()


def with_boundary(model: Model) -> Model:
    design, findings = model.design, model.findings
    if not model.family.has_boundary or len(design.columns) != 1 or not design.numbers:
        return model
    is_line = design.is_plain and design.n_slots == 2 and not design.offsets
    found, notes = _straight_boundary(model) if is_line else _curved_boundary(model), findings.notes
    if findings.inference is None:
        found = [Crossing(crossing.x) for crossing in found]
    elif any(crossing.lower is None or crossing.upper is None for crossing in found):
        notes += (UnboundedBoundary(design.columns[0].name),)
    return replace(model, findings=replace(findings, boundary=tuple(found), notes=notes))


def _straight_boundary(model: Model) -> list[Crossing]:
    (center,), (scale,), uncertainty = model.design.centers.tolist(), model.design.scales.tolist(), model.uncertainty

    def in_user_units(u: float | None) -> float | None:
        return None if u is None else center + scale * u

    if uncertainty is None:
        found = fieller(model.coef, None, 0)
    else:
        found = fieller(model.coef, uncertainty.root_by_slot @ uncertainty.root_by_slot.T, uncertainty.multiplier())
    return [Crossing(center + scale * c.x, in_user_units(c.lower), in_user_units(c.upper)) for c in found]


def _curved_boundary(model: Model) -> list[Crossing]:
    ((name, extent),) = model.extents.items()

    def band(x: Vector) -> tuple[Vector, Vector]:
        prediction = Prediction(model, model.rows_at({name: x}))
        return prediction.scores, prediction.half_widths() if model.uncertainty else np.zeros(len(x))

    knots = np.linspace(extent.low, extent.high, 100)
    for term in model.design.curved:  # crossings can crowd where the centres do
        assert term.basis is not None
        knots = np.union1d(knots, np.clip(term.basis.places[0], extent.low, extent.high))
    return crossings(band, np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots))
