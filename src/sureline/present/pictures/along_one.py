"""A model along one number: the data, the curve, its band and the boundary."""

from dataclasses import replace

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Vector
from sureline.assess.observations import Observations
from sureline.design.block import Block
from sureline.formatting import format_value
from sureline.formula.tree import column
from sureline.model import Model, Prediction
from sureline.present.pictures.points import (
    binned_means,
    class_label,
    class_strips,
    few,
    gives_probability,
    legend_below,
    numbers_of,
    scatter,
    scatter_classes,
)
from sureline.present.pictures.style import BLUE, GREY, INK, LEVEL_COLOURS, MARKERS, VERMILION, label_axis, literal
from sureline.table.batch import Category
from sureline.table.table import Column


def grid_along(model: Model, feature: Column, block: Block | None = None) -> Vector:
    ends = [model.extents[feature.name].low, model.extents[feature.name].high]
    if block is not None and len(block):
        values = block.values(column(feature.name))
        ends += [values.min(), values.max()]
    grid = np.linspace(min(ends), max(ends), 600)
    for term in model.design.curved:
        if term.basis is not None and term.name == feature.name:
            grid = np.union1d(grid, np.clip(term.basis.centers, grid[0], grid[-1]))
    return grid


def draw_along_one(ax: Axes, model: Model, seen: Observations | None) -> None:
    """One number, perhaps with one category, whose levels each get a curve."""
    (feature,), categories = numbers_of(model), model.design.categories
    shown = None if seen is None else few(seen.sample)
    grid = grid_along(model, feature, shown)
    rows = model.rows_at({feature.name: grid})
    if categories:
        _draw_levels(ax, model, rows, shown)
    else:
        if seen is not None and shown is not None:
            _draw_rows(ax, model, seen, shown)
        _draw_curve(ax, model, rows, INK if model.outcome.classes else VERMILION, "fit", "95% band")
        _draw_boundary(ax, model, grid)
    label_axis(ax.xaxis, feature.name, feature.kind)
    if model.outcome.classes:
        ax.set_ylabel(
            f"P({class_label(model.outcome, 1)})" if gives_probability(model) else class_label(model.outcome, 1)
        )
        ax.set_ylim(-0.1, 1.1)
    else:
        label_axis(ax.yaxis, model.target, model.outcome.kind)
    legend_below(ax)


def _draw_rows(ax: Axes, model: Model, seen: Observations, shown: Block) -> None:
    x = shown.batch.number_matrix()[0]
    if not model.outcome.classes:
        scatter(ax, x, model.observed(shown), len(x), color=BLUE, label="rows")
        return
    scatter_classes(ax, shown, x, class_strips(shown))
    sample = seen.sample
    bins = int(min(np.sqrt(sample.weight.sum()) / 1.5, 30))
    if gives_probability(model) and bins >= 4:
        shares = binned_means(sample.batch.number_matrix()[0], model.observed(sample), sample.weight, bins)
        ax.plot(*shares, "o", markerfacecolor="white", markeredgecolor=INK, markersize=5, label="observed share")


def _draw_levels(ax: Axes, model: Model, rows: Block, shown: Block | None) -> None:
    ((name, levels),) = model.design.levels.items()
    for k, level in enumerate(levels):
        if shown is not None:
            mine = shown.levels[name] == k
            heights = class_strips(shown) if model.outcome.classes else model.observed(shown)
            x = shown.batch.number_matrix()[0]
            scatter(ax, x[mine], heights[mine], len(shown), color=LEVEL_COLOURS[k], marker=MARKERS[k])
        batch = replace(rows.batch, categories=(Category(np.full(len(rows), k), levels),))
        _draw_curve(ax, model, model.block(batch), LEVEL_COLOURS[k], literal(f"{name} = {level}"), None)


def _draw_curve(ax: Axes, model: Model, rows: Block, colour: str, label: str, band_label: str | None) -> None:
    grid, scores = rows.batch.number_matrix()[0], Prediction(model, rows).scores
    stepped = model.findings.verdict is not None
    ax.plot(grid, scores > 0 if stepped else model.response(scores), color=colour, linewidth=2, label=label)
    if model.uncertainty is not None:
        lower, upper = Prediction(model, rows).interval().T
        ax.fill_between(grid, lower, upper, color=colour, alpha=0.16, linewidth=0, label=band_label)


def _draw_boundary(ax: Axes, model: Model, grid: Vector) -> None:
    kind = numbers_of(model)[0].kind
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
    if visible and gives_probability(model):
        ax.axhline(0.5, color=GREY, linewidth=0.5, zorder=0)
