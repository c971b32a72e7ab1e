"""A model over two numbers: contours, or the perceptron's line with its margin or its witnesses."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap

from sureline.arrays import Matrix
from sureline.assess.observations import Observations
from sureline.model import Model, Prediction
from sureline.present.pictures.along_one import grid_along
from sureline.present.pictures.points import (
    class_label,
    few,
    gives_probability,
    legend_below,
    numbers_of,
    scatter,
    scatter_classes,
)
from sureline.present.pictures.style import INK, VERMILION, label_axis, literal

CLASS_SHADES = LinearSegmentedColormap.from_list("classes", ["#B5D6EA", "#FFFFFF", "#F8E0AE"])


def draw_over_two(ax: Axes, model: Model, seen: Observations | None) -> None:
    first, second = numbers_of(model)
    shown = None if seen is None else few(seen.sample)
    ends = (grid_along(model, feature, shown)[[0, -1]] for feature in (first, second))
    pads = ((low, high, 0.05 * (high - low) or 1) for low, high in ends)
    across, up = np.meshgrid(*(np.linspace(low - pad, high + pad, 160) for low, high, pad in pads))
    scores = Prediction(model, model.rows_at({first.name: across.ravel(), second.name: up.ravel()})).scores.reshape(
        across.shape
    )
    if not model.outcome.classes:
        shading = ax.contourf(across, up, model.response(scores), levels=12, cmap="viridis", alpha=0.55)
        ax.figure.colorbar(shading, ax=ax, label=literal(model.outcome.name))
        if shown is not None:
            x, y = shown.batch.number_matrix()
            scatter(ax, x, y, len(x), c=model.observed(shown), cmap="viridis", norm=shading.norm).set(
                alpha=1, edgecolor="white", linewidth=0.4
            )
    else:
        (_draw_probability if gives_probability(model) else _draw_margin)(ax, model, across, up, scores)
        _contour(ax, across, up, scores, [0.0], "solid", "boundary")
        if seen is not None and shown is not None:
            scatter_classes(ax, shown, *shown.batch.number_matrix())
            _ring_witnesses(ax, model, seen)
        legend_below(ax)
    label_axis(ax.xaxis, first.name, first.kind)
    label_axis(ax.yaxis, second.name, second.kind)


def _draw_probability(ax: Axes, model: Model, across: Matrix, up: Matrix, scores: Matrix) -> None:
    levels = [0, 0.05, 0.25, 0.5, 0.75, 0.95, 1]
    shading = ax.contourf(across, up, model.response(scores), levels=levels, cmap=CLASS_SHADES)
    ax.figure.colorbar(shading, ax=ax, label=f"P({class_label(model.outcome, 1)})", spacing="proportional")
    ax.contour(across, up, model.response(scores), levels=levels[1:-1], colors="#999999", linewidths=0.5)


def _draw_margin(ax: Axes, model: Model, across: Matrix, up: Matrix, scores: Matrix) -> None:
    reach = np.abs(scores).max() + 1
    ax.contourf(across, up, scores, levels=[-reach, 0, reach], colors=["#E6F1F7", "#FDF5E5"])
    verdict = model.findings.verdict
    if verdict is not None and verdict.margin is not None:
        edge = verdict.margin * float(np.hypot(*model.user_coef[1:]))
        _contour(ax, across, up, scores, [-edge, edge], "dashed", f"margin {verdict.margin:.3g}")


def _contour(ax: Axes, across: Matrix, up: Matrix, scores: Matrix, levels: list[float], style: str, label: str) -> None:
    width = 1.8 if style == "solid" else 1
    ax.contour(across, up, scores, levels=levels, colors=INK, linestyles=style, linewidths=width)
    ax.plot([], [], color=INK, linestyle=style, linewidth=width, label=label)


def _ring_witnesses(ax: Axes, model: Model, seen: Observations) -> None:
    verdict = model.findings.verdict
    # The witnesses are known by their positions, which mean nothing in another table.
    if verdict is not None and verdict.witness and seen.data.n_rows == model.findings.reading.n_rows:
        x, y = seen.at(verdict.witness).batch.number_matrix()
        ax.plot(
            x,
            y,
            "o",
            markersize=13,
            markerfacecolor="none",
            markeredgecolor=VERMILION,
            markeredgewidth=2,
            label="no line separates these",
        )
