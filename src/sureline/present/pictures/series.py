"""What a picture's colours stand for: the levels of a column, or the target's classes."""

from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis

from sureline.arrays import Mask
from sureline.design.block import Block
from sureline.present.pictures.columns import (
    levels_of,
    values_of,
)
from sureline.present.pictures.layout import title_legend
from sureline.present.pictures.style import BLUE, class_colours, colour_of, marker_of
from sureline.present.pictures.text import literal
from sureline.present.pictures.ticks import label_axis
from sureline.present.pictures.view import View


@dataclass(frozen=True)
class Series:
    label: str = ""  # none where it is the only one
    colour: str = BLUE
    marker: str = "o"
    setting: dict[str, float] = field(default_factory=dict)
    column: int = 0  # of the view's predictions

    def has(self, block: Block) -> Mask:
        mine = np.ones(len(block), dtype=bool)
        for name, value in self.setting.items():
            mine &= values_of(block, name) == value
        return mine


def series_of(ax: Axes, view: View) -> list[Series]:
    """One for each class, or for each level of the view's second column. The legend gets their title."""
    model = view.model
    if model.family.several_scores:
        title_legend(ax, literal(model.target))
        labels = model.outcome.class_texts
        colours = class_colours(len(labels), model.family.kind.is_ordered)
        return [Series(literal(label), colours[k], marker_of(k), column=k) for k, label in enumerate(labels)]
    if len(view.names) < 2:
        return [Series()]
    name, remarks = view.names[1], ["medians"] * (model.inverse is not None) + ["rows adjusted"] * view.moves_rows
    title_legend(ax, literal(f"{name} ({'; '.join(remarks)})" if remarks else name))
    levels = enumerate(levels_of(model, name).items())
    return [Series(literal(label), colour_of(k), marker_of(k), {name: value}) for k, (label, value) in levels]


def label_response(axis: Axis, view: View) -> None:
    model = view.model
    is_number = not model.family.kind.predicts_probability
    label_axis(axis, view.quantity, model.outcome.kind if is_number else "number", log=view.target_is_logged)


def label_feature(axis: Axis, view: View, name: str) -> None:
    label_axis(axis, name, view.features[name].kind, log=view.is_logged(name), whole=view.is_whole(name))
