"""A model along one number: the data, the curve, its band and the boundary."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Vector
from sureline.assess.observations import Observations, observed_values
from sureline.design.block import Block
from sureline.design.terms import Feature
from sureline.formatting import format_value
from sureline.model import Model
from sureline.present.pictures.points import (
    binned_means,
    class_label,
    class_strips,
    few,
    legend_below,
    scatter,
    scatter_classes,
)
from sureline.present.pictures.style import BLUE, GREY, INK, LEVEL_COLOURS, MARKERS, VERMILION, label_axis, literal
from sureline.table.batch import Category


def grid_along(model: Model, feature: Feature, block: Block | None = None) -> Vector:
    j = model.design.numbers.index(feature)
    ends = [model.extents[j].low, model.extents[j].high]
    if block is not None and len(block):
        ends += [block.extent[0][j], block.extent[1][j]]
    grid = np.linspace(min(ends), max(ends), 600)
    return grid if feature.basis is None else np.union1d(grid, np.clip(feature.basis.centers, grid[0], grid[-1]))


def draw_along_one(ax: Axes, model: Model, seen: Observations | None) -> None:
    """One number, perhaps with one category, whose levels each get a curve."""
    (feature,), categories = model.design.numbers, model.design.categories
    shown = None if seen is None else few(seen.sample)
    grid = grid_along(model, feature, shown)
    rows = model.rows_at({feature.name: grid})
    if categories:
        _draw_levels(ax, model, rows, shown)
    else:
        if seen is not None and shown is not None:
            _draw_rows(ax, model, seen, shown)
        _draw_curve(ax, model, rows, INK if model.is_classifier else VERMILION, "fit", "95% band")
        _draw_boundary(ax, model, grid)
    label_axis(ax.xaxis, feature.name, feature.kind)
    if model.is_classifier:
        ax.set_ylabel(
            f"P({class_label(model.outcome, 1)})" if model.gives_probability else class_label(model.outcome, 1)
        )
        ax.set_ylim(-0.1, 1.1)
    else:
        label_axis(ax.yaxis, model.outcome.name, model.outcome.kind)
    legend_below(ax)


def _draw_rows(ax: Axes, model: Model, seen: Observations, shown: Block) -> None:
    x = shown.batch.number_matrix()[0]
    if not model.is_classifier:
        scatter(ax, x, observed_values(shown), len(x), color=BLUE, label="rows")
        return
    scatter_classes(ax, shown, x, class_strips(shown))
    sample = seen.sample
    bins = int(min(np.sqrt(sample.weight.sum()) / 1.5, 30))
    if model.gives_probability and bins >= 4:
        shares = binned_means(sample.batch.number_matrix()[0], observed_values(sample), sample.weight, bins)
        ax.plot(*shares, "o", markerfacecolor="white", markeredgecolor=INK, markersize=5, label="observed share")


def _draw_levels(ax: Axes, model: Model, rows: Block, shown: Block | None) -> None:
    (category,) = model.design.categories
    for k, level in enumerate(category.levels):
        if shown is not None:
            mine = shown.level_slots[0] == model.design.slots[category.name].levels[k]
            heights = class_strips(shown) if model.is_classifier else observed_values(shown)
            x = shown.batch.number_matrix()[0]
            scatter(ax, x[mine], heights[mine], len(shown), color=LEVEL_COLOURS[k], marker=MARKERS[k])
        batch = replace(rows.batch, categories=(Category(np.full(len(rows), k), category.levels),))
        _draw_curve(ax, model, model.block(batch), LEVEL_COLOURS[k], literal(f"{category.name} = {level}"), None)


def _draw_curve(ax: Axes, model: Model, rows: Block, colour: str, label: str, band_label: str | None) -> None:
    grid, scores = rows.batch.number_matrix()[0], model.scores(rows)
    stepped = model.is_classifier and not model.gives_probability
    ax.plot(grid, scores > 0 if stepped else model.response(scores), color=colour, linewidth=2, label=label)
    if model.uncertainty is not None:
        lower, upper = model.interval(rows, scores).T
        ax.fill_between(grid, lower, upper, color=colour, alpha=0.16, linewidth=0, label=band_label)


def _draw_boundary(ax: Axes, model: Model, grid: Vector) -> None:
    kind = model.design.numbers[0].kind
    visible = [crossing for crossing in model.findings.boundary or () if grid[0] <= crossing.x <= grid[-1]]
    places = ", ".join(format_value(crossing.x, kind, 4) for crossing in visible[:3]) + ", …" * (len(visible) > 3)
    for k, crossing in enumerate(visible):
        ax.axvline(
            crossing.x, color=VERMILION, linestyle="--", linewidth=1.2, label=None if k else f"boundary: {places}"
        )
        if model.findings.inference is not None:
            ends = [
                grid[0] if crossing.lower is None else crossing.lower,
                grid[-1] if crossing.upper is None else crossing.upper,
            ]
            ax.plot(np.clip(ends, grid[0], grid[-1]), [0.5, 0.5], color=VERMILION, linewidth=3, solid_capstyle="butt")
    if visible and model.gives_probability:
        ax.axhline(0.5, color=GREY, linewidth=0.5, zorder=0)
