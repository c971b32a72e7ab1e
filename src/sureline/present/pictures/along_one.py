"""A model along one number: the rows, a curve and its band for each group or class, and any boundary."""

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import AnyArray, Vector
from sureline.design.block import Block
from sureline.formatting import format_value
from sureline.present.pictures.layout import annotate
from sureline.present.pictures.marks import binned_means, class_strips, rug, scatter, scatter_classes, sizes_for
from sureline.present.pictures.series import Series, label_feature, label_response, series_of
from sureline.present.pictures.style import GREY, HOLLOW, INK, VERMILION, dashes_of
from sureline.present.pictures.view import View, classes_of, gives_probability, observed_shares, values_of

MOST_BANDS = 6  # more would hide the lines
RARE = 0.2  # a probability that stays below this would lie flat on an axis from 0 to 1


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
    is_share, grid, bands = model.family.ratio == "odds", grid_along(view), []
    if view.shown is not None and not is_share:
        _draw_numbers(ax, view, view.shown, every)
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
        _draw_outcomes(ax, view, every)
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


def _draw_numbers(ax: Axes, view: View, shown: Block, every: list[Series]) -> None:
    sizes = sizes_for(shown.weight if view.model.weight_kind in ("count", "sampling") else np.ones(len(shown)))
    _draw_points(ax, view, shown, view.heights(shown), every, "rows, adjusted" if view.moves_rows else "rows", sizes)


def _draw_outcomes(ax: Axes, view: View, every: list[Series]) -> None:
    """After the curves. Where those and the shares all stay low, the axis ends soon above them."""
    model, shown, has_strips = view.model, view.shown, False
    if view.is_adjusted:  # shares that mix the held columns would seem to contradict the curve
        if shown is not None:
            rug(ax, values_of(shown, view.names[0]))
        return
    if shown is not None and model.family.trials_role:
        _draw_proportions(ax, view, shown, every)
    elif view.sample is not None and gives_probability(model):
        _draw_shares(ax, view, view.sample, every)
    highest = max((np.nanmax(line.get_ydata(), initial=0) for line in ax.lines), default=1)
    if model.family.trials_role and shown is not None:
        highest = max(highest, shown.y.max(initial=0))
    top = 1.3 * highest if 0 < highest < RARE else 1.0
    if shown is not None and model.family.several_scores:
        rug(ax, values_of(shown, view.names[0]))
    elif shown is not None and (has_strips := model.family.takes_labels):
        _draw_strips(ax, view, shown, every, top)
    margin = 0.1 if has_strips else 0.04
    ax.set_ylim(-margin * top, (1 + margin) * top)


def _draw_proportions(ax: Axes, view: View, shown: Block, every: list[Series]) -> None:
    sizes = sizes_for(shown.weight)
    _draw_points(ax, view, shown, shown.y, every, "observed, sized by trials" if np.ptp(sizes) else "observed", sizes)


def _draw_strips(ax: Axes, view: View, shown: Block, every: list[Series], top: float) -> None:
    model, heights = view.model, top * class_strips(shown.y)
    if len(every) == 1:
        scatter_classes(ax, values_of(shown, view.names[0]), heights, shown.y, model.target, classes_of(model))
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


def _draw_boundary(ax: Axes, view: View, grid: Vector) -> None:
    findings, kind = view.model.findings, view.features[view.names[0]].kind
    visible = [crossing for crossing in findings.boundary or () if grid[0] <= crossing.x <= grid[-1]]
    places = ", ".join(format_value(crossing.x, kind, 4) for crossing in visible[:3]) + ", …" * (len(visible) > 3)
    label = f"{'boundary:' if view.model.family.takes_labels else '50% at'} {places}"
    for k, crossing in enumerate(visible):
        ax.axvline(crossing.x, color=VERMILION, linestyle="--", linewidth=1.2, label=None if k else label)
        if findings.inference is not None:
            ends = [
                grid[0] if crossing.lower is None else crossing.lower,
                grid[-1] if crossing.upper is None else crossing.upper,
            ]
            ax.plot(np.clip(ends, grid[0], grid[-1]), [0.5, 0.5], color=VERMILION, linewidth=3, solid_capstyle="butt")
    if visible and gives_probability(view.model):
        ax.axhline(0.5, color=GREY, linewidth=0.5, zorder=0)
