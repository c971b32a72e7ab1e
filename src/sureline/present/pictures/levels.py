"""Random effects: each level's line beside the average one, and the levels' effects with their intervals."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Indices, Vector
from sureline.design.design import Design
from sureline.design.groupings import Grouping
from sureline.language import _
from sureline.model import Model, Prediction
from sureline.model.random import Spread
from sureline.present.pictures.figure import Drawing, annotate, chart_height, name_rows
from sureline.present.pictures.style import BLUE, GREY, INK
from sureline.present.pictures.text import label_axis, literal
from sureline.present.pictures.view import Series, View, values_of

MOST_LINES, MOST_NAMED, MOST_BARS, MOST_PANELS = 40, 30, 150, 6
REACH = 1.96  # standard errors, for 95%


def draw_level_lines(ax: Axes, view: View, every: list[Series], grid: Vector) -> None:
    """Of the grouping that has slopes along the axis, or else the largest. Each line spans its level's own rows."""
    model, name, sample = view.model, view.names[0], view.sample
    free = model.design.only_groups | {*view.names[1:]}
    spreads = [each for each in model.spreads if each.sd.any() and free >= {c.name for c in each.grouping.categories}]
    if not spreads or (sample is None and len(every) > 1):  # only the rows say which series a level is in
        return
    spread = max(spreads, key=lambda s: any(name in term.columns for e in s.grouping.effects for term in e.terms))
    grouping, drawn = spread.grouping, set()
    has_all_rows = view.seen is not None and view.seen.data.is_small
    for series in every:
        levels, codes, x = np.arange(grouping.n_levels), None, grid
        if sample is not None:
            codes, x = sample.groups[grouping][series.has(sample)], values_of(sample, name)[series.has(sample)]
            levels = np.unique(codes[codes >= 0])
        for level in _evenly(levels[np.argsort(spread.estimates[0, levels])], MOST_LINES // len(every)).tolist():
            own = x[codes == level] if has_all_rows else grid
            if len(along := np.unique(grid[np.r_[: len(grid) : 6, -1]].clip(own.min(), own.max()))) > 1:
                rows = view.rows({name: along, **series.setting, **_codes(model.design, grouping, level)})
                colour = series.colour if series.label else GREY
                ax.plot(
                    along,
                    Prediction(model, rows).response,
                    color=colour,
                    linewidth=0.7,
                    alpha=0.6,
                    gid="level",
                    zorder=1.5,
                )
                drawn.add(level)
    if drawn:
        label = _("each {group}", group=grouping.name)
        if len(drawn) < grouping.n_levels:
            label = _(
                "{count} of the {total:,} levels of {group}",
                count=len(drawn),
                total=grouping.n_levels,
                group=grouping.name,
            )
        ax.plot([], [], color=GREY, linewidth=0.7, label=literal(label))


def _evenly(ranked: Indices, most: int) -> Indices:
    """The middle one of each of `most` equal runs, so that they spread as all do."""
    return ranked if len(ranked) <= most else ranked[((np.arange(most) + 0.5) * len(ranked) / most).astype(np.intp)]


def _codes(design: Design, grouping: Grouping, level: int) -> dict[str, int]:
    """Of the columns that name this level, and the levels that it lies within."""
    codes: dict[str, int] = {}
    for each in design.random[design.random.index(grouping) :: -1]:
        cell = np.unravel_index(level if each.cells is None else each.cells[level], each.shape)
        codes |= zip((category.name for category in each.categories), map(int, cell), strict=True)
        if each.parents is None:
            break
        level = each.parents[level]
    return codes


def level_drawings(model: Model) -> list[Drawing]:
    """A caterpillar plot for each effect that varies."""
    drawings = []
    for spread in model.spreads:
        grouping = spread.grouping
        names = list(grouping.levels) if grouping.n_levels <= MOST_NAMED else []
        for k in np.flatnonzero(spread.sd).tolist():
            caption = _(
                "How far each {group} is from the average in {name}, with its 95% interval.",
                group=grouping.name,
                name=grouping.names[k],
            )
            height = partial(chart_height, names, 1, 0.17, 0.2) if names else None
            drawings.append(Drawing(partial(_draw_effects, spread=spread, k=k, names=names), height, caption=caption))
    return drawings[:MOST_PANELS]


def _draw_effects(ax: Axes, spread: Spread, k: int, names: list[str]) -> None:
    """Levels that have names keep one order in every panel. Too many to name are ranked afresh in each."""
    grouping, order = spread.grouping, np.argsort(-spread.estimates[0 if names else k], kind="stable")
    ranks = np.unique(np.linspace(0, len(order) - 1, MOST_BARS).round().astype(np.intp))
    middle, reach = spread.estimates[k, order[ranks]], REACH * spread.errors[k, order[ranks]]
    places = -ranks if names else ranks + 1
    ax.axvline(0, color=GREY, linewidth=0.8)
    ax.hlines(places, middle - reach, middle + reach, color=BLUE, linewidth=1.4 if names else 0.7, alpha=0.6)
    ax.plot(middle, places, "o", color=BLUE if names else INK, markersize=4.5 if names else 2)
    label_axis(ax.xaxis, _("{name}: difference from the average", name=grouping.names[k]))
    annotate(ax, _("with 95% intervals"))
    if names:
        name_rows(ax, [names[at] for at in order], grouping.name)
        return
    label_axis(ax.yaxis, _("{group}, by rank", group=grouping.name), whole=True)
    ax.invert_yaxis()
    if len(ranks) < len(order):
        annotate(ax, _("{count} of {total:,} levels, evenly by rank", count=len(ranks), total=len(order)))
