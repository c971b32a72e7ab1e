"""What every straight fit is checked for, and where a classifier's boundary lies."""

from dataclasses import replace

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.problem import Problem
from sureline.inference.boundary import Crossing, crossings, fieller
from sureline.inference.lack_of_fit import lack_of_fit
from sureline.model import Model
from sureline.solvers.solution import Solution
from sureline.table.survey import thinned

MOST_TERMS_TO_CHECK, MOST_ROWS_TO_CHECK = 60, 2000
POOR_FIT = 0.002

RIDGE_REMARK = (
    "A ridge penalty biases the coefficients towards zero, so they have no standard errors or p-values. "
    "Intervals for predictions treat the penalty as a prior."
)


def lack_of_fit_remarks(problem: Problem, fit: Solution) -> tuple[str, ...]:
    data = problem.data
    if problem.design.n_slots > MOST_TERMS_TO_CHECK or not problem.design.numbers or problem.design.curves:
        return ()
    rows = thinned(data.sample, MOST_ROWS_TO_CHECK)
    block = problem.sample if rows is data.sample else Block(problem.design, problem.outcome, rows)
    p_value = lack_of_fit(block, fit)
    if not p_value < POOR_FIT:
        return ()
    if problem.outcome.classes:
        fault, curve = "the probabilities are badly calibrated as a plain sigmoid", "GaussianBasisClassifier"
    else:
        fault, curve = "the residuals follow a bend that the model misses", "GaussianBasisRegression"
    evidence = "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.1g}"
    return (f"Lack of fit: {fault} ({evidence}). Try --model curve ({curve}), or add another feature.",)


def with_boundary(model: Model) -> Model:
    design = model.design
    if not model.is_classifier or len(design.features) > 1 or not design.numbers:
        return model
    remarks: tuple[str, ...] = ()
    found = _straight_boundary(model) if design.n_slots == 2 and not design.curves else _curved_boundary(model)
    if model.findings.inference is None:
        found = [Crossing(crossing.x) for crossing in found]
    elif any(crossing.lower is None or crossing.upper is None for crossing in found):
        remarks = (
            f"The 95% interval of a boundary is unbounded: the data cannot rule out that {design.features[0].name} "
            "makes no difference there, so the boundary could lie anywhere on the open side.",
        )
    findings = replace(model.findings, boundary=tuple(found), remarks=(*model.findings.remarks, *remarks))
    return replace(model, findings=findings)


def _straight_boundary(model: Model) -> list[Crossing]:
    (feature,), uncertainty = model.design.features, model.uncertainty

    def in_user_units(u: float | None) -> float | None:
        return None if u is None else feature.center + feature.scale * u

    if uncertainty is None:
        found = fieller(model.coef, None, 0)
    else:
        found = fieller(model.coef, uncertainty.root_by_slot @ uncertainty.root_by_slot.T, uncertainty.multiplier())
    return [
        Crossing(feature.center + feature.scale * c.x, in_user_units(c.lower), in_user_units(c.upper)) for c in found
    ]


def _curved_boundary(model: Model) -> list[Crossing]:
    (feature,), (extent,) = model.design.features, model.extents

    def band(x: Vector) -> tuple[Vector, Vector]:
        block = model.rows_at({feature.name: x})
        return model.scores(block), model.half_widths(block)

    knots = np.linspace(extent.low, extent.high, 100)
    if feature.basis is not None:  # crossings can crowd where the centres do
        knots = np.union1d(knots, np.clip(feature.basis.centers, extent.low, extent.high))
    return crossings(band, np.interp(np.arange(4 * len(knots) - 3) / 4, np.arange(len(knots)), knots))
