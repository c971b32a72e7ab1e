"""Whether one model is a special case of another where either is an equation, however the two are written.

A model keeps no rows, so the smaller one's predictions are made up over the range of its columns. It is nested if the
larger one can be fitted to them exactly.
"""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import linalg

from sureline.assess.validation import with_model_errors
from sureline.errors import SurelineError
from sureline.inference.hypotheses import TermTest, wald
from sureline.linalg.root import dense_root
from sureline.model import Model, Prediction
from sureline.table.rows import LocalRows
from sureline.table.table import Column, Table


def as_special_case(smaller: Model, larger: Model) -> tuple[Model, Any, Any] | None:
    """The larger model with the coefficients that make it the smaller, and the made-up rows as each reads them."""
    design, names = larger.design, {each.name for each in larger.design.columns}
    if smaller.family != larger.family or smaller.roles.get("weight") != larger.roles.get("weight"):
        return None
    if smaller.design.curved or design.curved or not {each.name for each in smaller.design.columns} <= names:
        return None
    rng, count = np.random.default_rng(0), 40 + 6 * len(larger.coef)
    levels = {name: rng.permutation(count) % len(each) for name, each in design.levels.items()}
    numbers = {"": np.zeros(count)}  # which sets the number of rows
    for name, extent in larger.extents.items():
        shares = rng.random(count) ** rng.choice([1, 5], count)  # doses crowd at the low end
        numbers[name] = extent.low + (extent.high - extent.low) * (shares.round() if extent.is_binary else shares)
    try:
        for name in smaller.design.numbers.keys() & levels.keys():  # x in one, and C(x) in the other
            numbers[name] = np.array(design.levels[name], dtype=np.float64)[levels[name]]
        own_levels = {
            name: np.array([each.index(level) for level in design.levels[name]])[levels[name]]
            for name, each in smaller.design.levels.items()
        }
    except (KeyError, ValueError):
        return None
    own, rows = smaller.rows_at(numbers, own_levels), larger.rows_at(numbers, levels)
    y = Prediction(smaller, own).scores * smaller.outcome.scale
    is_usable = np.isfinite(y)
    batch = replace(rows.batch, roles={"target": y}).take(is_usable)
    table = Table(design.columns, LocalRows([batch]), {"target": Column(larger.outcome.name)}, whole=batch)
    try:
        found = with_model_errors(replace(larger, weight_kind=None), table)
    except SurelineError:
        return None
    misses = np.abs(Prediction(found, found.block(batch)).scores * found.outcome.scale - y[is_usable])
    is_exact = misses.max() <= 1e-7 * np.ptp(y[is_usable]) + 1e-12 * np.abs(y[is_usable]).max()
    return (found, own.take(is_usable), batch) if is_exact else None


def wald_test_of_case(smaller: Model, larger: Model, found: Model, own: Any, batch: Any) -> TermTest | None:
    """That the larger's coefficients differ from the special case only in ways that the smaller's could too."""
    uncertainty, slots = larger.uncertainty, larger.parameters.candidates
    assert uncertainty is not None
    if found.design.levels != larger.design.levels:
        return None
    theirs = Prediction(smaller, own).jacobian.dense(smaller.parameters.candidates)
    ours = larger.mean.jacobian(larger.block(batch), found.coef).dense(slots)
    lengths = np.linalg.norm(ours, axis=0)
    if not lengths.all() or np.linalg.matrix_rank(ours / lengths) < len(slots):
        return None
    allowed = np.linalg.lstsq(ours / lengths, theirs / np.linalg.norm(theirs, axis=0))[0]
    contrasts = linalg.null_space(allowed.T).T * lengths
    values = contrasts @ (larger.coef - found.coef)[slots]

    def combine(root: Any) -> Any:
        return contrasts @ dense_root(root[slots])

    return uncertainty.test("", values, combine, wald(values, combine(uncertainty.root_by_slot), 0), "F")
