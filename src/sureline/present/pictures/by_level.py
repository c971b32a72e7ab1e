"""A model at each level of a category: its mean or probability with an interval, over the rows."""

from itertools import islice
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sureline.present.pictures.columns import (
    levels_of,
    values_of,
)
from sureline.present.pictures.layout import annotate, name_rows
from sureline.present.pictures.marks import scatter
from sureline.present.pictures.series import label_response, series_of
from sureline.present.pictures.style import INK, RULE
from sureline.present.pictures.view import View

MOST_LEVELS = 25


def level_names(view: View) -> list[str]:
    return list(islice(levels_of(view.model, view.names[0]), MOST_LEVELS)) if view.names else ["all rows"]


def draw_by_level(ax: Axes, view: View) -> None:
    model, every, names = view.model, series_of(ax, view), level_names(view)
    levels = levels_of(model, view.names[0]) if view.names else {names[0]: 0.0}
    codes, step = np.array([levels[name] for name in names]), 0.76 / len(every)
    is_share = model.family.kind.predicts_probability
    shown = view.shown if not is_share or (model.family.kind.trials_role and not view.is_adjusted) else None
    label_response(ax.xaxis, view)
    for k, series in enumerate(every):
        middles = -np.arange(len(names)) - step * (k - (len(every) - 1) / 2)
        mean, ends = view.predicted(dict.fromkeys(view.names[:1], codes) | series.setting)
        if shown is not None:
            own = values_of(shown, view.names[0]) if view.names else np.zeros(len(shown))
            mine = series.has(shown) & np.isin(own, codes)
            places = middles[np.searchsorted(codes, own[mine])].astype(np.float64)
            places += np.random.default_rng(k).uniform(-0.3, 0.3, len(places)) * step
            label = None if series.label else "rows, adjusted" if view.moves_rows else "rows"
            scatter(ax, view.heights(shown)[mine], places, len(shown), color=series.colour, alpha=0.3, label=label)
        if ends is not None:
            colour = INK if shown is not None else series.colour
            ax.hlines(middles, *ends[:, series.column].T, color=colour, linewidth=2, gid="intervals")
        label = series.label or ("median" if model.inverse else "fit") + ", with 95% interval" * (ends is not None)
        style: Any = {"color": series.colour if series.label else "white", "markeredgecolor": INK, "markersize": 6.5}
        ax.plot(mean[:, series.column], middles, series.marker, label=label, **style)
    for k in range(1, len(names) if len(every) > 1 else 0):
        ax.axhline(0.5 - k, color=RULE, linewidth=0.6, zorder=0)
    name_rows(ax, names, view.names[0] if view.names else "")
    cut = [f"the first {len(names)} of {len(levels):,} levels"] * (len(names) < len(levels))
    annotate(ax, "; ".join(filter(None, [view.note(shown is not None), *cut])))
