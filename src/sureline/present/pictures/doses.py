"""An equation along one column: a logarithmic axis for doses, with the controls set apart, and the EC50 marked."""

import math
from typing import Any

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from sureline.formatting import format_number
from sureline.formula.equation import in_shape, parameters_of
from sureline.formula.functions import SHAPES
from sureline.formula.tree import LOG_BASES, call, column, number
from sureline.language import _
from sureline.present.pictures.along_one import draw_along_one
from sureline.present.pictures.style import INK
from sureline.present.pictures.text import label_axis, literal
from sureline.present.pictures.view import View, series_of, values_of


def draw_equation(ax: Axes, view: View) -> None:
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
    formatter, ticks = (
        ax.xaxis.get_major_formatter(),
        [each for each in ax.xaxis.get_major_locator()() if low <= each <= high],
    )
    ax.set_xscale("symlog", linthresh=low, linscale=0.13 * decades)
    ax.xaxis.set(major_locator=ticker.FixedLocator([0, *ticks]), minor_locator=ticker.NullLocator())
    ax.xaxis.set_major_formatter(formatter)
    ax.set_xlim(-0.4 * low, high)
    ax.axvspan(0.35 * low, 0.85 * low, -0.01, color="white", linewidth=0, zorder=3, clip_on=False)
    slash = {
        "marker": [(-1, -2), (1, 2)],
        "markersize": 8,
        "linestyle": "",
        "color": INK,
        "clip_on": False,
        "zorder": 4,
    }
    ax.plot([0.35 * low, 0.85 * low], [0, 0], transform=ax.get_xaxis_transform(), scaley=False, **slash)  # type: ignore[arg-type]


def _mark(ax: Axes, view: View) -> None:
    """On each curve, with its interval. One that lies beyond the axis is left to the summary."""
    model, name, every = view.model, view.names[0], series_of(ax, view)
    terms, (left, right) = {term.name: term for term in model.findings.terms}, ax.get_xlim()
    ax.set_ylim(ax.get_ylim())  # so that every dotted line reaches the axis
    for shape in model.formula.shapes:
        parts, key = in_shape(shape), SHAPES[shape.op].marked
        placed: Any = {column(name): float, call("^", number(10), column(name)): np.log10}.get(parts["x"])
        if key is None or placed is None or (leaf := parts[key]).op != "parameter":
            continue
        label: str | None = literal(_("{name}, with its 95% interval", name=leaf.value))
        for series in every:
            setting = {**view.held, **view.only, **series.setting}
            level = "".join(f"[{model.design.levels[each][int(setting[each])]}]" for each in leaf.columns)
            term = terms[f"{leaf.value}{level}"]
            with np.errstate(all="ignore"):
                x, low, high = (
                    np.nan if each is None else placed(each) for each in (term.coef, term.lower, term.upper)
                )
            if not max(left, model.extents[name].low) <= x <= right:
                continue
            if len(every) == 1:
                label = literal(
                    _("{name} = {value}, with its 95% interval", name=term.name, value=format_number(term.coef, 3))
                )
            height = view.predicted({name: x, **series.setting})[0][0, 0]
            if model.findings.inference is not None:
                ax.plot(
                    [np.fmax(low, left), np.fmin(high, right)],
                    [height] * 2,
                    color=INK,
                    linewidth=1.2,
                    zorder=4,
                    scalex=False,
                )
            colour = series.colour if series.label else INK
            ax.plot(x, height, "D", color="white", markeredgecolor=INK, markersize=6, zorder=5, label=label)
            ax.plot([x] * 2, [ax.get_ylim()[0], height], ":", color=colour, linewidth=1)
            label = None
