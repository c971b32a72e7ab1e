"""A model of many features: a chart of its terms, and each curve's effect."""

from dataclasses import dataclass

import numpy as np
from matplotlib import ticker
from matplotlib.axes import Axes

from sureline.assess.observations import Observations
from sureline.design.terms import Scaled
from sureline.formula.tree import column
from sureline.model import Model, Prediction
from sureline.present.pictures.along_one import grid_along
from sureline.present.pictures.points import class_label, few, gives_probability, numbers_of
from sureline.present.pictures.style import BLUE, GREY, INK, label_axis, literal
from sureline.table.table import Column

MOST_BARS, MOST_CURVES = 25, 8


@dataclass(frozen=True)
class Bar:
    label: str
    effect: float
    lower: float
    upper: float


def bent_features(model: Model) -> list[Column]:
    return [feature for feature in numbers_of(model) if Scaled(column(feature.name)).name not in model.steps]


def bars(model: Model) -> list[Bar]:
    """Each straight term's effect over a sensible step, which makes terms in different units comparable."""
    steps = model.steps
    found = []
    for term in model.findings.terms:
        if term.name in steps:
            step = steps[term.name]
            label = literal(term.name, 36) + ("" if step is None else f"  (+{step:g})")
            values = [term.coef if value is None else value for value in (term.coef, term.lower, term.upper)]
            found.append(Bar(label, *(value * (step or 1) for value in values)))
    return found


def draw_bars(ax: Axes, model: Model, every: list[Bar]) -> None:
    largest = sorted(range(len(every)), key=lambda k: -abs(every[k].effect))[:MOST_BARS]
    shown = [every[k] for k in sorted(largest)]
    values = np.array([[bar.effect, bar.lower, bar.upper] for bar in shown])
    if gives_probability(model):
        values = np.exp(np.clip(values, -100, 100))
        ax.set_xscale("log")
        ax.xaxis.set_major_locator(
            ticker.LogLocator(subs=(1, 2, 5) if values.max() / values.min() < 300 else (1,), numticks=9)
        )
        ax.xaxis.set_major_formatter(ticker.FuncFormatter(lambda x, _: f"{x:g}"))
        ax.xaxis.set_minor_formatter(ticker.NullFormatter())
        what = f"odds ratio for {class_label(model.outcome, 1)}"
    else:
        what = "change in the score" if model.outcome.classes else f"change in {literal(model.outcome.name)}"
    heights = -np.arange(len(shown))
    ax.axvline(1 if gives_probability(model) else 0, color=GREY, linewidth=0.8)
    ax.hlines(heights, values[:, 1], values[:, 2], color=BLUE, linewidth=2)
    ax.plot(values[:, 0], heights, "o", color=INK, markersize=5)
    ax.set_yticks(heights, [bar.label for bar in shown])
    ax.set_ylim(0.4 - len(shown), 0.6)
    what += ", with 95% interval" if model.findings.inference else ""
    ax.set_xlabel(what + (f"\n(the {len(shown)} largest of {len(every):,} terms)" if len(shown) < len(every) else ""))


def draw_effect(ax: Axes, model: Model, feature: Column, seen: Observations | None) -> None:
    """The curve about its own mean, so that the band shows its shape's uncertainty and not the intercept's."""
    grid = grid_along(model, feature)
    x = grid if seen is None else few(seen.sample, 1000).batch.number_matrix()[numbers_of(model).index(feature)]
    on_grid, on_rows = model.rows_at({feature.name: grid}), model.rows_at({feature.name: x})
    effect = Prediction(model, on_grid).scores - Prediction(model, on_rows).scores.mean()
    effect *= model.outcome.scale
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.plot(grid, effect, color=BLUE, linewidth=2)
    if model.uncertainty is not None:
        root = model.uncertainty.root_by_slot
        spread = np.linalg.norm(on_grid.matvec(root) - on_rows.matvec(root).mean(axis=0), axis=1)
        reach = model.uncertainty.multiplier() * model.outcome.scale * spread
        ax.fill_between(grid, effect - reach, effect + reach, color=BLUE, alpha=0.18, linewidth=0)
    if seen is not None:
        ax.plot(x, np.full(len(x), 0.02), "|", color=INK, alpha=0.25, markersize=6, transform=ax.get_xaxis_transform())
    label_axis(ax.xaxis, feature.name, feature.kind)
    ax.set_ylabel("effect on the log-odds" if model.outcome.classes else f"effect on {literal(model.outcome.name, 24)}")
