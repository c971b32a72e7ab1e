"""A penalty's path: how the coefficients grow as it lightens, and which penalty predicted best."""

from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sureline.formatting import format_number
from sureline.model.findings import PenaltyPath
from sureline.present.pictures.figure import Drawing
from sureline.present.pictures.layout import annotate
from sureline.present.pictures.style import BLUE, INK, colour_of
from sureline.present.pictures.text import literal
from sureline.present.pictures.ticks import label_axis

MOST_NAMED = 8


def path_drawings(path: PenaltyPath) -> list[Drawing]:
    return [
        Drawing(partial(draw, path=path), shape=0.75) for draw in (_draw_traces, _draw_scores)[: 1 + bool(path.n_folds)]
    ]


def _draw_traces(ax: Axes, path: PenaltyPath) -> None:
    marker = "o" if len(path.alphas) == 1 else None
    for k, (name, trace) in enumerate(path.traces.items()):
        if k < MOST_NAMED and trace[path.chosen]:
            ax.plot(path.alphas, trace, color=colour_of(k), marker=marker, label=literal(name), zorder=3)
        else:
            ax.plot(path.alphas, trace, color="#BBBBBB", marker=marker, linewidth=0.8)
    ax.axhline(0, color=INK, linewidth=0.6)
    _mark_penalty(ax, path)
    label_axis(ax.yaxis, "coefficient per SD of its term")
    kept = f"{path.n_kept[path.chosen]:,} of {path.n_terms:,} kept at the dashed line"
    annotate(ax, kept + (f"; {len(path.traces)} are drawn" if max(path.n_kept) > len(path.traces) else ""))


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
    label_axis(ax.yaxis, f"cross-validated {path.measure}")
    annotate(ax, f"{path.n_folds} folds, ± one standard error; least at alpha {format_number(path.alpha)}")


def _mark_penalty(ax: Axes, path: PenaltyPath) -> None:
    ax.axvline(path.alpha, color=INK, linestyle="dashed", linewidth=0.9)
    label_axis(ax.xaxis, "penalty (alpha)", log=True)
