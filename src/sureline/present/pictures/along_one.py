"""A model along one number: the rows, a curve and its band for each group or class, and any boundary."""

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import AnyArray, Vector
from sureline.formatting import digits_between, format_amount
from sureline.present.pictures.columns import (
    values_of,
)
from sureline.present.pictures.layout import annotate
from sureline.present.pictures.rows_along import MOST_BANDS, draw_numbers, draw_outcomes
from sureline.present.pictures.series import Series, label_feature, label_response, series_of
from sureline.present.pictures.style import GREY, INK, VERMILION, dashes_of
from sureline.present.pictures.view import View


def grid_along(view: View) -> Vector:
    """Evenly spaced, and closer where the rows are, which is where a curve can bend sharply."""
    grid = view.grid(view.names[0], 500)
    if view.shown is not None and len(view.shown):
        return np.union1d(grid, np.quantile(values_of(view.shown, view.names[0]), np.linspace(0, 1, 200)))
    return np.union1d(grid, grid[0] + (grid[10] - grid[0]) * np.geomspace(1e-3, 1, 40))


def draw_along_one(ax: Axes, view: View) -> None:
    model, name, every = view.model, view.names[0], series_of(ax, view)
    label_feature(ax.xaxis, view, name)
    label_response(ax.yaxis, view)
    is_share, grid, bands = model.family.kind.predicts_probability, grid_along(view), []
    if view.shown is not None and not is_share:
        draw_numbers(ax, view, view.shown, every)
    for k, series in enumerate(every):
        if k == 0 or series.setting:
            x = _own_stretch(view, series, grid)
            mean, ends = view.predicted({name: x, **series.setting})
        if np.isnan(mean).all():  # no fitted row had these levels together
            continue
        colour = series.colour if series.label else INK if is_share else VERMILION
        label = series.label or ("median" if model.inverse else "fit")
        ax.plot(x, mean[:, series.column], color=colour, linewidth=2, linestyle=dashes_of(k), label=label)
        if ends is not None and len(every) <= MOST_BANDS:
            bands.append((x, ends[:, series.column], colour))
    _draw_bands(ax, bands, "95% band" if len(every) == 1 else None)
    if is_share:
        draw_outcomes(ax, view, every)
    if len(view.features) == 1:
        _draw_boundary(ax, view, grid)
    annotate(ax, view.note())


def _own_stretch(view: View, series: Series, grid: Vector) -> Vector:
    """A group's curve ends where its rows do."""
    if view.sample is None or not (series.setting or view.only):
        return grid
    own = values_of(view.sample, view.names[0])[series.has(view.sample)]
    return np.unique(grid.clip(own.min(), own.max())) if len(own) and np.ptp(own) else grid


def _draw_bands(ax: Axes, bands: list[tuple[Vector, AnyArray, str]], label: str | None) -> None:
    """A band that flares where rows are few runs off the picture, rather than flatten the rest of it."""
    scale = ax.yaxis.get_transform()
    drawn = scale.transform(np.array(ax.get_ylim()))
    for x, ends, colour in bands:
        ax.fill_between(x, *ends.clip(-1e100, 1e100).T, color=colour, alpha=0.16, linewidth=0, label=label)
    if bands:
        lower, upper = (scale.transform(each) for each in np.vstack([ends for _, ends, _ in bands]).T)
        low, high = np.fmin(drawn[0], np.nanmedian(lower)), np.fmax(drawn[1], np.nanmedian(upper))
        most = np.array([2 * low - high, 2 * high - low])
        if np.isfinite(most).all() and (np.nanmin(lower) < most[0] or np.nanmax(upper) > most[1]):
            limits = np.clip([min(low, np.nanmin(lower)), max(high, np.nanmax(upper))], *most)
            ax.set_ylim(*scale.inverted().transform(limits))


def _draw_boundary(ax: Axes, view: View, grid: Vector) -> None:
    findings, kind = view.model.findings, view.features[view.names[0]].kind
    visible = [crossing for crossing in findings.boundary or () if grid[0] <= crossing.x <= grid[-1]]
    extent = view.model.extents[view.names[0]]
    digits = digits_between(extent.low, extent.high)
    places = "; ".join(format_amount(each.x, kind, digits) for each in visible[:3]) + "; …" * (len(visible) > 3)
    label = f"{'boundary:' if view.model.family.kind.takes_labels else '50% at'} {places}"
    for k, crossing in enumerate(visible):
        ax.axvline(crossing.x, color=VERMILION, linestyle="--", linewidth=1.2, label=None if k else label)
        if findings.inference is not None:
            ends = [
                grid[0] if crossing.lower is None else crossing.lower,
                grid[-1] if crossing.upper is None else crossing.upper,
            ]
            ax.plot(np.clip(ends, grid[0], grid[-1]), [0.5, 0.5], color=VERMILION, linewidth=3, solid_capstyle="butt")
    if visible and view.model.gives_probability:
        ax.axhline(0.5, color=GREY, linewidth=0.5, zorder=0)
