"""A model over two numbers: contours, a boundary with its band, the regions of classes, or the perceptron's line."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, LogNorm, Normalize
from matplotlib.ticker import MaxNLocator

from sureline.arrays import AnyArray, Matrix
from sureline.language import _
from sureline.model import PerceptronModel
from sureline.present.pictures import style
from sureline.present.pictures.figure import annotate, title_legend
from sureline.present.pictures.style import BLUE, GREY, INK, ORANGE, VERMILION, scatter
from sureline.present.pictures.text import literal
from sureline.present.pictures.view import View, label_feature, label_response, values_of

CLASS_SHADES = LinearSegmentedColormap.from_list("classes", ["#B5D6EA", "#FFFFFF", "#F8E0AE"])
RARE_SHADES = LinearSegmentedColormap.from_list("rare", ["#FFFFFF", "#F3CB7A"])
SHARE_COLOURS = LinearSegmentedColormap.from_list("shares", [BLUE, "#FFFFFF", ORANGE])

Mesh = tuple[Matrix, Matrix]


def draw_over_two(ax: Axes, view: View) -> None:
    model, (first, second) = view.model, view.names
    across, up = np.meshgrid(view.grid(first, 140, 0.04), view.grid(second, 140, 0.04))
    prediction, mesh = view.prediction({first: across.ravel(), second: up.ravel()}), (across, up)
    label_feature(ax.xaxis, view, first)
    label_feature(ax.yaxis, view, second)
    if model.family.several_scores:
        _draw_regions(ax, view, mesh, prediction.probabilities.T.reshape(-1, *across.shape))
    elif model.family.kind.has_boundary:
        scores = prediction.margins.reshape(across.shape)
        if model.gives_probability:
            _draw_probability(ax, view, mesh, prediction.response.reshape(across.shape))
        else:
            _draw_margin(ax, view, mesh, scores)
        _contour(ax, mesh, scores, [0.0], "solid", _("boundary") if model.family.kind.takes_labels else "50%")
        if model.uncertainty is not None:
            _draw_band(ax, mesh, scores, prediction.band()[1].reshape(across.shape))
    else:
        _draw_surface(ax, view, mesh, prediction.response.reshape(across.shape))
    if view.shown is not None and model.family.kind.predicts_probability:
        _draw_outcomes(ax, view)
    annotate(ax, view.note())


def _draw_surface(ax: Axes, view: View, mesh: Mesh, mean: Matrix) -> None:
    shown, is_logged = view.shown, view.target_is_logged
    heights = np.empty(0) if shown is None else view.heights(shown)
    # Far from the rows, a rate or a polynomial can dwarf all that was observed.
    spanned = heights if len(heights) and np.ptp(heights) > 0 else mean[np.isfinite(mean)]
    low, high = spanned.min(), spanned.max() + 1e-6 * (abs(spanned.max()) or 1) * (np.ptp(spanned) == 0)
    levels = (np.geomspace if is_logged else np.linspace)(low, high, 15)
    norm = (LogNorm if is_logged else Normalize)(low, high)
    shading = ax.contourf(*mesh, mean, levels=levels, norm=norm, cmap="viridis", alpha=0.6, extend="both")
    label_response(axis := ax.figure.colorbar(shading, ax=ax).ax.yaxis, view)
    if view.model.inverse is not None:
        axis.set_label_text(_("median {target}", target=axis.get_label_text()))
    if shown is not None:
        x, y = (values_of(shown, name) for name in view.names)
        edge = {"edgecolors": "white", "linewidths": 0.4 * (len(x) < 1500)}
        scatter(ax, x, y, len(x), c=heights, cmap="viridis", norm=norm, alpha=1, **edge)


def _draw_regions(ax: Axes, view: View, mesh: Mesh, shares: AnyArray) -> None:
    """Each class where it is the likeliest."""
    labels, (runner_up, top) = view.model.outcome.class_texts, np.sort(shares, axis=0)[-2:]
    colours = style.class_colours(len(labels), view.model.family.kind.is_ordered)
    for label, colour, own in zip(labels, colours, shares, strict=True):
        with np.errstate(all="ignore"):  # logarithms are nearly straight between the points of the mesh
            lead = np.log(own / np.where(own == top, runner_up, top)).clip(-700, 700)
        if (lead > 0).any():
            ax.contourf(*mesh, lead, levels=[0, 701], colors=[colour], alpha=0.17).set_gid(f"region {label}")
            ax.contour(*mesh, lead, levels=[0], colors=INK, linewidths=0.8)
        if view.shown is None:
            ax.fill([], [], color=colour, alpha=0.3, linewidth=0, label=literal(label))
    title_legend(ax, _("{target}, shaded where likeliest", target=view.model.target))


def _draw_probability(ax: Axes, view: View, mesh: Mesh, probability: Matrix) -> None:
    if 0 < (highest := np.nanmax(probability)) < 0.25:  # the usual levels would be all one shade
        levels = MaxNLocator(6, steps=[1, 2, 5, 10]).tick_values(0, highest)
        shading = ax.contourf(*mesh, probability, levels=levels, cmap=RARE_SHADES)
    else:
        shading = ax.contourf(*mesh, probability, levels=[0, 0.05, 0.25, 0.5, 0.75, 0.95, 1], cmap=CLASS_SHADES)
    ax.figure.colorbar(shading, ax=ax, label=literal(view.quantity), spacing="proportional")


def _draw_band(ax: Axes, mesh: Mesh, scores: Matrix, half_widths: Matrix) -> None:
    """Where the interval of the probability holds one half."""
    ratio = scores / np.maximum(half_widths, 1e-100)
    if np.nanmin(ratio) < 1 and np.nanmax(ratio) > -1:
        ax.contourf(*mesh, ratio, levels=[-1, 1], colors=[INK], alpha=0.16).set_gid("band")
        ax.contour(*mesh, ratio, levels=[-1, 1], colors=GREY, linewidths=0.5, linestyles="solid")
        ax.fill([], [], color=INK, alpha=0.16, linewidth=0, label=_("95% band"))


def _draw_margin(ax: Axes, view: View, mesh: Mesh, scores: Matrix) -> None:
    limit, model = np.nanmax(np.abs(scores)) + 1, view.model
    ax.contourf(*mesh, scores, levels=[-limit, 0, limit], colors=["#E6F1F7", "#FDF5E5"])
    if isinstance(model, PerceptronModel) and (margin := model.verdict.margin) is not None:
        edge = margin * float(np.linalg.norm(model.user_coef[1:]))
        _contour(ax, mesh, scores, [-edge, edge], "dashed", _("margin {margin:.3g}", margin=margin))


def _contour(ax: Axes, mesh: Mesh, scores: Matrix, levels: list[float], dashes: str, label: str) -> None:
    if any(np.nanmin(scores) < level < np.nanmax(scores) for level in levels):
        width = 1.8 if dashes == "solid" else 1
        ax.contour(*mesh, scores, levels=levels, colors=INK, linestyles=dashes, linewidths=width).set_gid(label)
        ax.plot([], [], color=INK, linestyle=dashes, linewidth=width, label=label)


def _draw_outcomes(ax: Axes, view: View) -> None:
    model, shown, seen = view.model, view.shown, view.seen
    assert shown is not None
    assert seen is not None
    x, y = (values_of(shown, name) for name in view.names)
    if not model.family.kind.takes_labels:
        look = {"cmap": SHARE_COLOURS, "vmin": 0, "vmax": 1, "alpha": 1, "edgecolors": INK, "linewidths": 0.5}
        scatter(ax, x, y, len(x), c=shown.y, s=style.sizes_for(shown.weight), label=_("observed share"), **look)
        return
    classes = model.outcome.class_texts
    style.scatter_classes(ax, x, y, shown.y, model.target, classes, model.family.kind.is_ordered)
    if model.outcome.positive is not None and style.class_labels(model.target, classes) == classes:
        title_legend(ax, model.target)
    # The witnesses are known by their positions, which mean nothing in another table.
    if (
        isinstance(model, PerceptronModel)
        and model.verdict.witness
        and seen.data.n_rows == model.findings.reading.n_rows
    ):
        witnesses = seen.at(model.verdict.witness)
        x, y = (values_of(witnesses, name) for name in view.names)
        ax.plot(x, y, "o", markersize=13, mew=2, label=_("no line separates these"), mfc="none", mec=VERMILION)
