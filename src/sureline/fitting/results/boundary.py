"""Where a classifier of one feature changes its prediction."""

from dataclasses import replace

import numpy as np

from sureline.arrays import Vector
from sureline.inference.boundary import Crossing, crossings, fieller
from sureline.model import Model, Prediction
from sureline.notes.fit import UnboundedBoundary


def with_boundary(model: Model) -> Model:
    design, findings = model.design, model.findings
    if not model.family.kind.has_boundary or len(design.columns) != 1 or not design.numbers:
        return model
    is_corrected = model.uncertainty is not None and model.uncertainty.corrections  # each x then has its own t
    is_line = not is_corrected and design.is_plain and design.n_slots == 2 and not design.offsets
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

    margin = model.coef - [model.family.link(0.5), 0]
    if uncertainty is None:
        found = fieller(margin, None, 0)
    else:
        found = fieller(margin, uncertainty.root_by_slot @ uncertainty.root_by_slot.T, uncertainty.multiplier())
    return [Crossing(center + scale * c.x, in_user_units(c.lower), in_user_units(c.upper)) for c in found]


def _curved_boundary(model: Model) -> list[Crossing]:
    ((name, extent),) = model.extents.items()

    def band(x: Vector) -> tuple[Vector, Vector]:
        prediction = Prediction(model, model.rows_at({name: x}))
        return prediction.margins, prediction.half_widths() if model.uncertainty else np.zeros(len(x))

    knots = np.linspace(extent.low, extent.high, 100)
    for term in model.design.curved:  # crossings can crowd where the centres do
        assert term.basis is not None
        knots = np.union1d(knots, np.clip(term.basis.places[0], extent.low, extent.high))
    return crossings(band, np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots))
