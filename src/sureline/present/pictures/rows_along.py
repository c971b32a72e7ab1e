"""The rows under a curve: numbers as points, and classes as strips and observed shares."""

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.present.pictures.columns import (
    observed_shares,
    values_of,
)
from sureline.present.pictures.marks import binned_means, class_strips, rug, scatter, scatter_classes, sizes_for
from sureline.present.pictures.series import Series
from sureline.present.pictures.style import GREY, HOLLOW, INK
from sureline.present.pictures.view import View

MOST_BANDS = 6  # more would hide the lines
RARE = 0.2  # a probability that stays below this would lie flat on an axis from 0 to 1


def draw_numbers(ax: Axes, view: View, shown: Block, every: list[Series]) -> None:
    sizes = sizes_for(shown.weight if view.model.weight_kind in ("count", "sampling") else np.ones(len(shown)))
    _draw_points(ax, view, shown, view.heights(shown), every, "rows, adjusted" if view.moves_rows else "rows", sizes)


def draw_outcomes(ax: Axes, view: View, every: list[Series]) -> None:
    """After the curves. Where those and the shares all stay low, the axis ends soon above them."""
    model, shown = view.model, view.shown
    has_strips = model.outcome.positive is not None
    if view.is_adjusted:  # shares that mix the held columns would seem to contradict the curve
        if shown is not None:
            rug(ax, values_of(shown, view.names[0]))
        return
    if shown is not None and model.family.kind.trials_role:
        _draw_proportions(ax, view, shown, every)
    elif view.sample is not None and model.gives_probability:
        _draw_shares(ax, view, view.sample, every)
    highest = max((np.nanmax(line.get_ydata(), initial=0) for line in ax.lines), default=1)
    if model.family.kind.trials_role and shown is not None:
        highest = max(highest, shown.y.max(initial=0))
    top = 1.3 * highest if 0 < highest < RARE else 1.0
    if shown is not None and model.family.several_scores:
        rug(ax, values_of(shown, view.names[0]))
    elif shown is not None and has_strips:
        _draw_strips(ax, view, shown, every, top)
    margin = 0.1 if has_strips else 0.04
    ax.set_ylim(-margin * top, (1 + margin) * top)


def _draw_proportions(ax: Axes, view: View, shown: Block, every: list[Series]) -> None:
    sizes = sizes_for(shown.weight)
    _draw_points(ax, view, shown, shown.y, every, "observed, sized by trials" if np.ptp(sizes) else "observed", sizes)


def _draw_strips(ax: Axes, view: View, shown: Block, every: list[Series], top: float) -> None:
    model, heights = view.model, top * class_strips(shown.y)
    if len(every) == 1:
        scatter_classes(ax, values_of(shown, view.names[0]), heights, shown.y, model.target, model.outcome.class_texts)
    else:
        _draw_points(ax, view, shown, heights, every, "", sizes_for(np.ones(len(shown))))
    if top < 1:  # that strip is not at a probability of its own height
        ax.axhline(top, color=GREY, linewidth=0.6, linestyle="dotted")


def _draw_points(
    ax: Axes, view: View, shown: Block, heights: Vector, every: list[Series], label: str, sizes: Vector
) -> None:
    x = values_of(shown, view.names[0])
    for series in every:
        mine, style = series.has(shown), {"color": series.colour, "marker": series.marker}
        scatter(ax, x[mine], heights[mine], len(x), s=sizes[mine], label=None if series.label else label, **style)


def _draw_shares(ax: Axes, view: View, sample: Block, every: list[Series]) -> None:
    assert view.seen is not None
    scale, shares = ax.xaxis.get_transform(), observed_shares(view.model, sample)
    x, weight = scale.transform(values_of(sample, view.names[0])), sample.weight * view.seen.multiples(sample)
    for series in every if len(every) <= MOST_BANDS else ():
        mine = series.has(sample)
        bins = int(min(np.sqrt(sample.weight[mine].sum()) / 1.5, 30 if len(every) == 1 else 12))
        if bins >= 4:
            places, found = binned_means(x[mine], shares[mine, series.column], weight[mine], bins)
            colour = series.colour if series.label else INK
            ax.plot(scale.inverted().transform(places), found, "o", markeredgecolor=colour, gid="shares", **HOLLOW)
    if any(line.get_gid() == "shares" for line in ax.lines):
        ax.plot([], [], "o", markeredgecolor=INK, label="observed share", **HOLLOW)
