"""A model along one feature, over the rows: curves with bands for a number, or means with intervals for levels."""

import math
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from sureline.arrays import AnyArray, Indices, Vector
from sureline.assess.cells import codes_of, value_text
from sureline.assess.scores import observed_shares
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.terms import Grouping
from sureline.formatting import format_number
from sureline.formula.equation import in_shape, parameters_of
from sureline.formula.grammar import SHAPES
from sureline.formula.tree import LOG_BASES, call, column, number
from sureline.language import _
from sureline.model import Prediction
from sureline.present.pictures import style
from sureline.present.pictures.figure import annotate, most_rows, name_rows
from sureline.present.pictures.style import GREY, HOLLOW, INK, RULE, VERMILION, rug, scatter, sizes_for
from sureline.present.pictures.text import label_axis, literal
from sureline.present.pictures.view import Series, View, label_feature, label_response, series_of, values_of

MOST_LINES = 40  # of single levels
MOST_BANDS = 6  # more would hide the lines
RARE = 0.2  # a probability that stays below this would lie flat on an axis from 0 to 1


def grid_along(view: View) -> Vector:
    """Evenly spaced, and closer where the rows are, which is where a curve can bend sharply."""
    grid = view.grid(view.names[0], 500)
    if view.model.is_equation and grid[0] >= 0:  # its axis may become logarithmic
        grid = np.union1d(grid, np.geomspace(grid[0] or grid[-1] * 1e-12, grid[-1], 600))
    if view.shown is not None and len(view.shown):
        return np.union1d(grid, np.quantile(values_of(view.shown, view.names[0]), np.linspace(0, 1, 200)))
    return np.union1d(grid, grid[0] + (grid[10] - grid[0]) * np.geomspace(1e-3, 1, 40))


def draw_along_one(ax: Axes, view: View) -> None:
    model, name, every = view.model, view.names[0], series_of(ax, view)
    label_feature(ax.xaxis, view, name)
    label_response(ax.yaxis, view)
    is_share, grid, bands = model.family.kind.predicts_probability, grid_along(view), []
    if (shown := view.shown) is not None and not is_share:
        weight = shown.weight if model.weight_kind in ("count", "sampling") else np.ones(len(shown))
        _draw_points(ax, view, shown, view.heights(shown), every, view.rows_label, sizes_for(weight))
    for k, series in enumerate(every):
        if k == 0 or series.setting:
            x = _group_range(view, series, grid)
            mean, ends = view.predicted({name: x, **series.setting})
        if np.isnan(mean).all():  # no fitted row had these levels together
            continue
        colour = series.colour if series.label else INK if is_share else VERMILION
        label = series.label or view.fit_label
        ax.plot(x, mean[:, series.column], color=colour, linewidth=2, linestyle=style.dashes_of(k), label=label)
        if ends is not None and len(every) <= MOST_BANDS:
            bands.append((x, ends[:, series.column], colour))
    _draw_level_lines(ax, view, every, grid)
    _draw_bands(ax, bands, _("95% band") if len(every) == 1 else None)
    if is_share:
        _draw_outcomes(ax, view, every)
    if len(view.features) == 1:
        _draw_boundary(ax, view, grid)
    annotate(ax, view.note())


def _group_range(view: View, series: Series, grid: Vector) -> Vector:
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
        lower, upper = (scale.transform(each) for each in np.vstack([ends for _x, ends, _colour in bands]).T)
        low, high = np.fmin(drawn[0], np.nanmedian(lower)), np.fmax(drawn[1], np.nanmedian(upper))
        most = np.array([2 * low - high, 2 * high - low])
        if np.isfinite(most).all() and (np.nanmin(lower) < most[0] or np.nanmax(upper) > most[1]):
            limits = np.clip([min(low, np.nanmin(lower)), max(high, np.nanmax(upper))], *most)
            ax.set_ylim(*scale.inverted().transform(limits))


def _draw_boundary(ax: Axes, view: View, grid: Vector) -> None:
    findings = view.model.findings
    visible = [crossing for crossing in findings.boundary or () if grid[0] <= crossing.x <= grid[-1]]
    places = "; ".join(value_text(view.model, view.names[0], c.x) for c in visible[:3]) + "; …" * (len(visible) > 3)
    label = _("50% at {places}", places=places)
    if view.model.family.kind.takes_labels:
        label = _("boundary: {places}", places=places)
    for k, crossing in enumerate(visible):
        ax.axvline(crossing.x, color=VERMILION, linestyle="--", linewidth=1.2, label=None if k else label)
        if findings.inference is not None:
            lower, upper = np.array([crossing.lower, crossing.upper], dtype=np.float64)  # an open end is NaN
            ends = [np.fmax(lower, grid[0]), np.fmin(upper, grid[-1])]
            ax.plot(ends, [0.5, 0.5], color=VERMILION, linewidth=3, solid_capstyle="butt")
    if visible and view.model.gives_probability:
        ax.axhline(0.5, color=GREY, linewidth=0.5, zorder=0)


def _draw_outcomes(ax: Axes, view: View, every: list[Series]) -> None:
    """After the curves. Where those and the shares all stay low, the axis ends soon above them."""
    model, shown = view.model, view.shown
    has_strips = model.outcome.positive is not None
    if view.is_adjusted:  # shares that mix the held columns would seem to contradict the curve
        if shown is not None:
            rug(ax, values_of(shown, view.names[0]))
        return
    if shown is not None and model.family.kind.trials_role:
        sizes = sizes_for(shown.weight)
        label = _("observed, sized by trials") if np.ptp(sizes) else _("observed")
        _draw_points(ax, view, shown, shown.y, every, label, sizes)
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


def _draw_strips(ax: Axes, view: View, shown: Block, every: list[Series], top: float) -> None:
    model, heights = view.model, top * style.class_strips(shown.y)
    if len(every) == 1:
        style.scatter_classes(
            ax, values_of(shown, view.names[0]), heights, shown.y, model.target, model.outcome.class_texts
        )
    else:
        _draw_points(ax, view, shown, heights, every, "", sizes_for(np.ones(len(shown))))
    if top < 1:  # that strip is not at a probability of its own height
        ax.axhline(top, color=GREY, linewidth=0.6, linestyle="dotted")


def _draw_points(
    ax: Axes, view: View, shown: Block, heights: Vector, every: list[Series], label: str, sizes: Vector
) -> None:
    x = values_of(shown, view.names[0])
    for series in every:
        mine, look = series.has(shown), {"color": series.colour, "marker": series.marker}
        scatter(ax, x[mine], heights[mine], len(x), s=sizes[mine], label=None if series.label else label, **look)


def _draw_shares(ax: Axes, view: View, sample: Block, every: list[Series]) -> None:
    assert view.seen is not None
    scale, shares = ax.xaxis.get_transform(), observed_shares(view.model, sample)
    x, weight = scale.transform(values_of(sample, view.names[0])), sample.weight * view.seen.multiples(sample)
    for series in every if len(every) <= MOST_BANDS else ():
        mine = series.has(sample)
        bins = int(min(np.sqrt(sample.weight[mine].sum()) / 1.5, 30 if len(every) == 1 else 12))
        if bins >= 4:
            places, found = style.binned_means(x[mine], shares[mine, series.column], weight[mine], bins)
            colour = series.colour if series.label else INK
            ax.plot(scale.inverted().transform(places), found, "o", markeredgecolor=colour, gid="shares", **HOLLOW)
    if any(line.get_gid() == "shares" for line in ax.lines):
        ax.plot([], [], "o", markeredgecolor=INK, label=_("observed share"), **HOLLOW)


def levels_to_draw(view: View, n_series: int) -> dict[str, float]:
    """By name. Of too many, the highest and the lowest; with several classes, of the one that varies most."""
    if not view.names:
        return {_("all rows"): 0.0}
    codes = codes_of(view.model, view.names[0])
    names = [value_text(view.model, view.names[0], code) for code in codes]
    if len(names) <= (most := most_rows(names, n_series)):
        return dict(zip(names, codes, strict=True))
    groups = [{name: value} for name in view.names[1:] for value in codes_of(view.model, name)] or [{}]
    rows = (view.rows({view.names[0]: np.array(codes)} | each) for each in groups)
    fits = np.ma.masked_invalid([Prediction(view.model, each).response for each in rows]).mean(axis=0)
    fits = fits.reshape(len(names), -1)
    fit = fits[:, -1 if view.model.family.kind.is_ordered else np.ma.ptp(fits, axis=0).argmax()]
    order = np.argsort(-fit.filled(-np.inf))[: max(fit.count(), 1)].tolist()
    return {names[k]: codes[k] for k in [*order[: most - most // 2], *order[-(most // 2) :]]}


def draw_by_level(ax: Axes, view: View, levels: dict[str, float]) -> None:
    model, every = view.model, series_of(ax, view)
    names, codes, step = list(levels), np.array(list(levels.values())), 0.76 / len(every)
    is_share = model.family.kind.predicts_probability
    shown = view.shown if not is_share or (model.family.kind.trials_role and not view.is_adjusted) else None
    label_response(ax.xaxis, view)
    for k, series in enumerate(every):
        middles = -np.arange(len(names)) - step * (k - (len(every) - 1) / 2)
        mean, ends = view.predicted(dict.fromkeys(view.names[:1], codes) | series.setting)
        if shown is not None:
            own = values_of(shown, view.names[0]) if view.names else np.zeros(len(shown))
            mine = series.has(shown) & np.isin(own, codes)
            places = middles[(own[mine, None] == codes).argmax(axis=1)].astype(np.float64)
            places += np.random.default_rng(k).uniform(-0.3, 0.3, len(places)) * step
            label = None if series.label else view.rows_label
            scatter(ax, view.heights(shown)[mine], places, len(shown), color=series.colour, alpha=0.3, label=label)
        if ends is not None:
            colour = INK if shown is not None else series.colour
            ax.hlines(middles, *ends[:, series.column].T, color=colour, linewidth=2, gid="intervals")
        label = series.label or (view.fit_label if ends is None else _("{fit}, with 95% interval", fit=view.fit_label))
        look: Any = {"color": series.colour if series.label else "white", "markeredgecolor": INK, "markersize": 6.5}
        ax.plot(mean[:, series.column], middles, series.marker, label=label, **look)
    for k in range(1, len(names) if len(every) > 1 else 0):
        ax.axhline(0.5 - k, color=RULE, linewidth=0.6, zorder=0)
    name_rows(ax, names, view.names[0] if view.names else "")
    annotate(ax, view.note(shown is not None))
    if view.names and len(names) < (total := len(codes_of(model, view.names[0]))):
        ax.axhline(0.5 - (len(names) + 1) // 2, color=GREY, linewidth=0.8, linestyle="dotted")
        annotate(ax, _("{count} of {total:,} levels: the highest and the lowest", count=len(names), total=total))


def _draw_level_lines(ax: Axes, view: View, every: list[Series], grid: Vector) -> None:
    """Of the grouping that has slopes along the axis, or else the largest. Each line spans its level's own rows."""
    model, name, sample = view.model, view.names[0], view.sample
    free = view.groups | {*view.names[1:]}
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
                colour, mean = series.colour if series.label else GREY, Prediction(model, rows).response
                ax.plot(along, mean, color=colour, linewidth=0.7, alpha=0.6, gid="level", zorder=1.5)
                drawn.add(level)
    if drawn:
        counts = {"count": len(drawn), "total": grouping.n_levels}
        some = _("{count} of the {total:,} levels of {group}", group=grouping.name, **counts)
        label = some if len(drawn) < grouping.n_levels else _("each {group}", group=grouping.name)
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


def draw_equation(ax: Axes, view: View) -> None:
    """Doses get a logarithmic axis, with the controls set apart, and the EC50 is marked."""
    draw_along_one(ax, view)
    extent = view.model.extents[view.names[0]]
    doses = np.array([extent.low or extent.high / 1e4]) if view.shown is None else values_of(view.shown, view.names[0])
    least = float(doses[doses > 0].min(initial=extent.high))
    if _is_dose(view) and min(extent.low, doses.min(initial=0)) >= 0 and extent.high >= 10 * least > 0:
        _logarithmic_axis(ax, view, least, max(extent.high, doses.max()))
    _mark(ax, view)


def _is_dose(view: View) -> bool:
    """Whether the equation takes the column's logarithm, or raises it to a parameter, as Hill's does."""
    formula = view.model.formula
    assert formula.equation is not None
    nodes = (node for node in formula.equation.walk() if node.args and view.names[0] in node.args[0].columns)
    is_logged = any(node.op in LOG_BASES or (node.op == "^" and parameters_of(node.args[1])) for node in nodes)
    return is_logged and all(each.op != "power" for each in formula.shapes)


def _logarithmic_axis(ax: Axes, view: View, least: float, most: float) -> None:
    label_axis(ax.xaxis, view.names[0], log=True)
    decades = math.log10(most / least)
    low, high = least / 10 ** (0.04 * decades), most * 10 ** (0.04 * decades)
    ax.set_xlim(low, high)
    if view.model.extents[view.names[0]].low > 0:
        return
    # Zero has no logarithm, so the axis is straight from there to the least dose, and is drawn broken.
    formatter = ax.xaxis.get_major_formatter()
    ticks = [each for each in ax.xaxis.get_major_locator()() if low <= each <= high]
    ax.set_xscale("symlog", linthresh=low, linscale=0.13 * decades)
    ax.xaxis.set(major_locator=ticker.FixedLocator([0, *ticks]), minor_locator=ticker.NullLocator())
    ax.xaxis.set_major_formatter(formatter)
    ax.set_xlim(-0.4 * low, high)
    ax.axvspan(0.35 * low, 0.85 * low, -0.01, color="white", linewidth=0, zorder=3, clip_on=False)
    slash: Any = {"marker": [(-1, -2), (1, 2)], "markersize": 8, "linestyle": "", "color": INK, "clip_on": False}
    ax.plot([0.35 * low, 0.85 * low], [0, 0], transform=ax.get_xaxis_transform(), scaley=False, zorder=4, **slash)


def _mark(ax: Axes, view: View) -> None:
    """On each curve, with its interval. One that lies beyond the axis is left to the summary."""
    model, name, every = view.model, view.names[0], series_of(ax, view)
    terms, (left, right) = {term.name: term for term in model.findings.terms}, ax.get_xlim()
    ax.set_ylim(ax.get_ylim())  # so that every dotted line reaches the axis
    for shape in model.formula.shapes:
        parts, key = in_shape(shape), SHAPES[shape.op].marked
        placed: Any = {column(name): np.asarray, call("^", number(10), column(name)): np.log10}.get(parts["x"])
        if key is None or placed is None or (leaf := parts[key]).op != "parameter":
            continue
        label: str = _("{name}, with its 95% interval", name=leaf.value)
        for series in every:
            setting = {**view.held, **view.only, **series.setting}
            level = "".join(f"[{model.design.levels[each][int(setting[each])]}]" for each in leaf.columns)
            term = terms[f"{leaf.value}{level}"]
            with np.errstate(all="ignore"):
                x, low, high = placed(np.array([term.coef, term.lower, term.upper], dtype=np.float64))
            if not max(left, model.extents[name].low) <= x <= right:
                continue
            if len(every) == 1:
                label = _("{name} = {value}, with its 95% interval", name=term.name, value=format_number(term.coef, 3))
            height = view.predicted({name: x, **series.setting})[0][0, 0]
            if model.findings.inference is not None:
                ends = [np.fmax(low, left), np.fmin(high, right)]
                ax.plot(ends, [height] * 2, color=INK, linewidth=1.2, zorder=4, scalex=False)
            colour = series.colour if series.label else INK
            ax.plot(x, height, "D", color="white", markeredgecolor=INK, markersize=6, zorder=5, label=literal(label))
            ax.plot([x] * 2, [ax.get_ylim()[0], height], ":", color=colour, linewidth=1)
            label = ""
