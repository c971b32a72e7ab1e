"""A model's parts: a chart of its terms, each curve's effect, a penalty's path, and each level's random effects."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sureline.assess.associations import prominence
from sureline.formatting import format_number
from sureline.language import _
from sureline.linalg.root import dense_root
from sureline.model import Model, Prediction
from sureline.model.findings import PenaltyPath
from sureline.model.random import Spread
from sureline.present.methods import LOSSES, measure
from sureline.present.pictures.along_one import grid_along
from sureline.present.pictures.figure import Drawing, annotate, chart_height, most_rows, name_rows, title_legend
from sureline.present.pictures.style import BLUE, GREY, HOLLOW, INK, RULE, colour_of, marker_of, rug
from sureline.present.pictures.text import label_axis, literal, text_width, tick_ratios
from sureline.present.pictures.view import View, label_feature, values_of
from sureline.table.labels import label_text

MOST_NAMED = 8
MOST_LEVELS_NAMED, MOST_BARS, MOST_PANELS = 30, 150, 6
REACH = 1.96  # standard errors, for 95%


@dataclass(frozen=True)
class Row:
    label: str
    # By class, or under "" where there is only one: the effect and the ends of its interval.
    effects: dict[str, list[float]]
    starts_feature: bool = True
    is_reference: bool = False

    @property
    def is_heading(self) -> bool:
        return not (self.effects or self.is_reference)


@dataclass(frozen=True)
class Chart:
    """Each straight term's effect over a sensible step, which makes terms in different units comparable."""

    rows: list[Row]
    n_shown: int
    n_terms: int

    @classmethod
    def of(cls, model: Model) -> "Chart":
        every: dict[str, dict[str, list[float]]] = {}
        for each in model.findings.terms:
            if each.name in model.steps:
                step, label = model.steps[each.name] or 1, "" if each.label is None else label_text(each.label)
                values = [step * (each.coef if x is None else x) for x in (each.coef, each.lower, each.upper)]
                every.setdefault(each.name, {})[label] = values
        names = [model.design.names.get(model.design.slots[term][-1], "") for term in model.design.terms]
        most = most_rows(names, model.layout.copies)
        ranked, rows = _ranked(model, every), []
        largest = set(ranked[:most])
        has_headings = any(text_width(name + each[0], 9) > 200 for name, each in model.design.levels.items())
        for term in model.design.terms:
            if not term.categories and term.name in largest:
                rows.append(Row(f"{term.name}  (+{model.steps[term.name]:,.15g})", every[term.name]))
            elif len(term.categories) == 1 and not (term.numbers or term.absorbed):
                levels = term.categories[0].levels
                cells = ((level, name) for level, (name, _is_free) in zip(levels, term.cells(), strict=True))
                own = [Row(level, every[name], False) for level, name in cells if name in largest]
                rows += [*_reference_rows(term.name, levels[0], has_headings), *own] if own else []
        return cls(rows, len(largest), len(every))

    @property
    def classes(self) -> list[str]:
        return list(dict.fromkeys(label for row in self.rows for label in row.effects))


def _ranked(model: Model, effects: dict[str, dict[str, list[float]]]) -> list[str]:
    """The terms that stand out, and each category's highest and lowest level, before any other. No lasso's zeros."""
    coefficients, design = model.findings.terms, model.design
    sizes: dict[str, float] = {}
    for each, size in zip(coefficients, prominence(model, coefficients).tolist(), strict=True):
        sizes[each.name] = max(sizes.get(each.name, 0), size)
    keys = {}
    for term in design.terms:
        slots = () if term.absorbed else design.slots[term]
        names = [name for slot in slots if (name := design.names.get(slot, "")) in effects]
        names.sort(key=lambda name: max((each[0] for each in effects[name].values()), key=abs))
        for k, name in enumerate(names):
            is_weak = model.findings.inference is not None and sizes[name] < 2 and len(names) == 1
            keys[name] = (min(k, len(names) - 1 - k) + 2 * is_weak, -sizes[name])
    return sorted((name for name in keys if sizes[name] or not model.spec.l1_ratio), key=keys.__getitem__)


def _reference_rows(name: str, level: str, has_heading: bool) -> list[Row]:
    if not has_heading:
        return [Row(f"{name}: {level}", {}, is_reference=True)]
    return [Row(name, {}), Row(level, {}, starts_feature=False, is_reference=True)]


def draw_chart(ax: Axes, model: Model, chart: Chart) -> None:
    is_ratio = model.ratio is not None
    label_axis(ax.xaxis, _chart_quantity(model), log=is_ratio)
    labels, middles, no_effect = chart.classes, -np.arange(len(chart.rows)), float(is_ratio)
    ax.axvline(no_effect, color=GREY, linewidth=0.8)
    for k, label in enumerate(labels):
        values = np.array([row.effects.get(label, [np.nan] * 3) for row in chart.rows])
        values = np.exp(values.clip(-100, 100)) if is_ratio else values
        heights = middles - 0.7 / len(labels) * (k - (len(labels) - 1) / 2)
        own = model.outcome.class_texts.index(label) if label else 0
        ax.hlines(heights, values[:, 1], values[:, 2], color=colour_of(own), linewidth=2, gid="intervals")
        style: Any = {"color": colour_of(own) if label else INK, "markersize": 5, "gid": "effects"}
        ax.plot(values[:, 0], heights, marker_of(own), label=literal(label) or None, **style)
    if references := [middle for middle, row in zip(middles, chart.rows, strict=True) if row.is_reference]:
        ax.plot([no_effect] * len(references), references, "o", label=_("reference"), markeredgecolor=GREY, **HOLLOW)
        for middle, row in zip(middles[1:], chart.rows[1:], strict=True):
            if row.starts_feature:
                ax.axhline(middle + 0.5, color=RULE, linewidth=0.6, zorder=0)
    if is_ratio:
        tick_ratios(ax.xaxis)
    if any(labels):
        title_legend(ax, model.target)
    name_rows(ax, [row.label for row in chart.rows])
    for tick, row in zip(ax.yaxis.get_major_ticks(), chart.rows, strict=True):
        tick.tick1line.set_visible(not row.is_heading)
        tick.label1.set_color(GREY if row.is_heading else INK)
    if chart.n_shown < chart.n_terms:
        annotate(ax, _("the {count} of {total:,} terms that stand out most", count=chart.n_shown, total=chart.n_terms))
    if model.findings.inference:
        annotate(ax, _("with 95% intervals"))


def _chart_quantity(model: Model) -> str:
    family, name, classes = model.family, model.outcome.name, model.outcome.class_texts
    if not model.has_mean:
        return _("change in the score")
    if family.kind.is_ordered:
        return _("odds ratio for a higher {target}", target=name)
    if family.several_scores:
        return _("odds ratio against {label}", label=classes[0])
    if family.link.ratio is not None:
        return _("{ratio} for {target}", ratio=measure(model).name, target=" = ".join([name, *classes[1:]]))
    changes = {"probit": _("change in the probit"), "cloglog": _("change in the complementary log-log")}
    return changes.get(family.link.name, _("change in {target}", target=name))


def draw_effect(ax: Axes, view: View) -> None:
    """The curve about its own mean, so that the band shows its shape's uncertainty and not the intercept's."""
    model, (name,), grid = view.model, view.names, grid_along(view)
    x = grid if view.shown is None else values_of(view.shown, name)
    weight = None if view.shown is None else view.shown.weight
    on_grid, on_rows = view.rows({name: grid}), view.rows({name: x})
    effect = Prediction(model, on_grid).scores - np.average(Prediction(model, on_rows).scores, weights=weight)
    effect *= model.outcome.scale
    label_feature(ax.xaxis, view, name)
    scales = {
        "identity": _("effect on {target}", target=model.outcome.name),
        "log": _("effect on log({target})", target=model.outcome.name),
        "logit": _("effect on the log-odds"),
        "probit": _("effect on the probit"),
        "cloglog": _("effect on the complementary log-log"),
    }
    label_axis(ax.yaxis, scales[model.family.link.name])
    ax.axhline(0, color=GREY, linewidth=0.5)
    ax.plot(grid, effect, color=BLUE, linewidth=2)
    if model.uncertainty is not None:
        slots = np.concatenate([span for term, span in model.design.slots.items() if name in term.columns])
        centred = (on_grid.dense(slots) - np.average(on_rows.dense(slots), 0, weight)) * model.outcome.scale
        band = model.uncertainty.for_terms.estimate(effect, lambda root: centred @ dense_root(root[slots]))[1:3]
        ax.fill_between(grid, *band, color=BLUE, alpha=0.18, linewidth=0)
    if view.shown is not None:
        rug(ax, x)


def path_drawings(path: PenaltyPath) -> list[Drawing]:
    caption = _(
        "Each line is a term's coefficient, which a heavier penalty pulls towards zero. The dashed line is the penalty "
        "used."
    )
    traces = Drawing(partial(_draw_traces, path=path), shape=0.75, caption=caption)
    caption = _("The error on held-out rows at each penalty. Lower is better.")
    scores = Drawing(partial(_draw_scores, path=path), shape=0.75, caption=caption)
    return [traces, scores] if path.n_folds else [traces]


def _draw_traces(ax: Axes, path: PenaltyPath) -> None:
    marker = "o" if len(path.alphas) == 1 else None
    for k, (name, trace) in enumerate(path.traces.items()):
        if k < MOST_NAMED and trace[path.chosen]:
            ax.plot(path.alphas, trace, color=colour_of(k), marker=marker, label=literal(name), zorder=3)
        else:
            ax.plot(path.alphas, trace, color="#BBBBBB", marker=marker, linewidth=0.8)
    ax.axhline(0, color=INK, linewidth=0.6)
    _mark_penalty(ax, path)
    label_axis(ax.yaxis, _("coefficient per SD of its term"))
    annotate(
        ax, _("{count:,} of {total:,} kept at the dashed line", count=path.n_kept[path.chosen], total=path.n_terms)
    )
    if max(path.n_kept) > len(path.traces):
        annotate(ax, _("{count} are drawn", count=len(path.traces)))


def _draw_scores(ax: Axes, path: PenaltyPath) -> None:
    scores, std_errs = (np.array(each, dtype=np.float64) for each in (path.scores, path.std_errs))
    ax.fill_between(path.alphas, scores - std_errs, scores + std_errs, color=BLUE, alpha=0.18, linewidth=0)
    ax.plot(path.alphas, scores, color=BLUE)
    ax.plot(path.alpha, scores[path.chosen], "o", color=BLUE)
    # An overfitted end can be so much worse than no terms at all that it would flatten the rest.
    low, high = (scores - std_errs)[path.chosen], scores[0] + std_errs[0]
    if ax.get_ylim()[1] > (top := high + 2 * (high - low)) > low:
        ax.set_ylim(low - 0.2 * (high - low), top)
    _mark_penalty(ax, path)
    label_axis(ax.yaxis, _("cross-validated {loss}", loss=LOSSES[path.measure or "log loss"]))
    alpha = format_number(path.alpha)
    annotate(ax, _("{folds} folds, ± one standard error; least at alpha {alpha}", folds=path.n_folds, alpha=alpha))


def _mark_penalty(ax: Axes, path: PenaltyPath) -> None:
    ax.axvline(path.alpha, color=INK, linestyle="dashed", linewidth=0.9)
    label_axis(ax.xaxis, _("penalty (alpha)"), log=True)


def level_drawings(model: Model) -> list[Drawing]:
    """A caterpillar plot for each effect that varies."""
    drawings = []
    for spread in model.spreads:
        grouping = spread.grouping
        names = list(grouping.levels) if grouping.n_levels <= MOST_LEVELS_NAMED else []
        for k in np.flatnonzero(spread.sd).tolist():
            caption = _(
                "How far each {group} is from the average in {name}, with its 95% interval.",
                group=grouping.name,
                name=grouping.names[k],
            )
            height = partial(chart_height, names, 1, 0.17, 0.2) if names else None
            drawings.append(Drawing(partial(_draw_levels, spread=spread, k=k, names=names), height, caption=caption))
    return drawings[:MOST_PANELS]


def _draw_levels(ax: Axes, spread: Spread, k: int, names: list[str]) -> None:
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
