"""Why a row cannot be predicted, or should not be trusted."""

from collections.abc import Iterator

import numpy as np

from sureline.design.block import Block
from sureline.formatting import format_value
from sureline.model.model import Model
from sureline.names import listed
from sureline.table.labels import label_text

FAR = 0.5  # of the training range's length, beyond either end


def obstacles(block: Block, row: int) -> Iterator[str]:
    design, batch = block.design, block.batch
    for feature, values in zip(design.numbers, batch.numbers, strict=True):
        if not np.isfinite(values[row]):
            yield f"{feature.name} is {'missing (NaN or blank)' if np.isnan(values[row]) else 'infinite (inf)'}"
    for feature, category, slots in zip(design.categories, batch.categories, block.level_slots, strict=True):
        if category.codes[row] < 0:
            yield f"{feature.name} is missing"
        elif slots[row] < 0:
            label = label_text(category.levels[category.codes[row]])
            known = listed(map(repr, feature.levels), 6)
            yield f"{feature.name} is {label!r}, which the model has not seen (it knows {known})"


def extrapolations(model: Model, block: Block) -> Iterator[tuple[int, str]]:
    """Rows with a value far outside the training range, such as 42000 typed for 4200."""
    for feature, extent, values in zip(model.design.numbers, model.extents, block.batch.numbers, strict=True):
        slack = FAR * (extent.high - extent.low)
        low, high = (format_value(end, feature.kind) for end in (extent.low, extent.high))
        far = np.isfinite(values) & ((values < extent.low - slack) | (values > extent.high + slack))
        for row in np.flatnonzero(far).tolist():
            value = format_value(float(values[row]), feature.kind)
            yield row, f"{feature.name} = {value} is far outside the training range, {low} to {high}"
