"""The rows that move a fit most, as a table of text."""

import numpy as np

from sureline.arrays import Vector
from sureline.assess.influence import most_influential
from sureline.assess.observations import Observations
from sureline.design.block import Block
from sureline.formatting import Kind, digits_between, format_amount, format_number
from sureline.formula.tree import column
from sureline.language import _
from sureline.model import Prediction
from sureline.table.labels import label_text

INFLUENTIAL_ROWS, MOST_FEATURES_SHOWN = 5, 6


def influential_table(seen: Observations) -> list[list[str]] | None:
    model = seen.model
    if (picked := most_influential(seen, INFLUENTIAL_ROWS)) is None:
        return None
    block, locate = picked.block, seen.data.table.origin.locate
    columns: list[tuple[str, list[str]]] = [(_("place"), [locate(int(at)) for at in block.batch.positions])]
    columns.append((_("Cook's distance"), [format_number(-key, 2) for key in picked.keys]))
    columns += _observed_and_fitted(seen, block)
    for feature in model.design.columns[:MOST_FEATURES_SHOWN]:
        if feature.kind == "category":
            labels = block.batch.categories[model.design.categories[feature.name]]
            columns.append((feature.name, [label_text(labels.levels[code]) for code in labels.codes]))
        else:
            extent = model.extents[feature.name]
            digits = digits_between(extent.low, extent.high) + 2
            columns.append((feature.name, _cells(block.values(column(feature.name)), feature.kind, digits)))
    return [list(row) for row in zip(*([name, *cells] for name, cells in columns), strict=True)]


def _observed_and_fitted(seen: Observations, block: Block) -> list[tuple[str, list[str]]]:
    model, digits = seen.model, 4
    outcome, fitted = model.outcome, Prediction(model, block).response
    name: str = _("fitted")
    if outcome.classes:
        observed, name = [label_text(outcome.classes[int(k)]) for k in block.y], f"P({label_text(outcome.classes[1])})"
        if model.family.several_scores:
            fitted, name = fitted[np.arange(len(block)), block.y.astype(np.intp)], _("its probability")
    elif model.family.kind.trials_role:
        observed = [
            _("{successes:.0f} of {trials:.0f}", successes=share * n, trials=n)
            for share, n in zip(block.y, block.trials, strict=True)
        ]
    else:
        every = model.observed(seen.sample)
        digits = digits_between(every.min(), every.max())
        observed = _cells(model.observed(block), outcome.kind, digits + 2)
    kind = outcome.kind if model.family.is_quadratic else "number"
    return [(model.target, observed), (name, _cells(fitted, kind, digits))]


def _cells(values: Vector, kind: Kind, digits: int) -> list[str]:
    return [format_amount(value, kind, digits) for value in values.tolist()]
