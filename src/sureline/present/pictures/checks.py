"""Pictures of how well a model predicts."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from scipy import special

from sureline.arrays import AnyArray, Vector
from sureline.assess.scores import Ranking, observed_shares
from sureline.design.block import Block
from sureline.language import _
from sureline.model import Model, Prediction
from sureline.present.pictures.figure import Drawing
from sureline.present.pictures.style import BLUE, GREY, VERMILION, binned_means, class_labels, dashes_of, scatter
from sureline.present.pictures.text import label_axis
from sureline.present.pictures.view import View, series_of

MOST_PATTERNS = 20
REFERENCE_LINE: dict[str, Any] = {"color": GREY, "linestyle": "--", "linewidth": 0.8}


@dataclass(frozen=True)
class Checked:
    """Rows, with any counts written out, and the scores that were predicted for them."""

    model: Model
    block: Block
    scores: AnyArray

    @cached_property
    def predicted(self) -> AnyArray:
        """With the columns of `observed_shares`."""
        return self.model.response(self.scores).reshape(len(self.block), -1)

    def calibration(self, column: int, observed: Vector) -> AnyArray:
        """The mean prediction and the mean observation, in groups of like predictions."""
        predicted, weight = self.predicted[:, column], self.block.weight
        # Rows alike in every feature stay together. Parted by fold, they would zigzag: the more of a class a fold
        # holds, the fewer the fit without it has seen.
        fitted = Prediction(self.model, self.block).response.reshape(len(weight), -1)[:, column].round(9)
        if 1 < len(np.unique(fitted)) <= min(MOST_PATTERNS, len(weight) / 5):
            return np.array([binned_means(fitted, each, weight, MOST_PATTERNS)[1] for each in (predicted, observed)])
        bins = int(np.clip(len(weight) / 25 / self.predicted.shape[1], 3, 12))
        return binned_means(predicted, observed, weight, bins)


def check_drawings(checked: Checked) -> list[tuple[str, Drawing]]:
    """Each after its title."""
    family = checked.model.family
    if family.kind.predicts_probability:
        roc = _("ROC curve of each class against the rest") if family.several_scores else _("ROC curve")
        chosen = [(roc, _draw_roc), (_("Calibration"), _draw_calibration)]
    elif family.is_quadratic:
        chosen = [(_("Residuals"), _draw_residuals), (_("Are the residuals normal?"), _draw_quantiles)]
    else:
        chosen = [(_("Residuals"), _draw_residuals), (_("Observed and predicted"), _draw_agreement)]
    return [(title, Drawing(partial(_titled, title, draw, checked), shape=0.85)) for title, draw in chosen]


def _titled(title: str, draw: Callable[[Axes, Checked], None], checked: Checked, ax: Axes) -> None:
    ax.set_title(title)
    draw(ax, checked)


def _draw_roc(ax: Axes, checked: Checked) -> None:
    model, block = checked.model, checked.block
    shares, several = observed_shares(model, block), model.family.several_scores
    for series in series_of(ax, View(model, None, ())):
        own = shares[:, series.column]
        if own.min() < 1 and own.max() > 0:
            ranking = Ranking.of(checked.predicted[:, series.column] if several else checked.scores, own, block.weight)
            ax.plot(*ranking.roc(), color=series.colour, linestyle=dashes_of(series.column), label=series.label or None)
    names = [_("other classes"), _("class")] if several else class_labels(model.target, model.outcome.class_texts)
    other, own_name = names or [_("failures"), _("successes")]
    label_axis(ax.xaxis, _("share of {label} wrongly called", label=other))
    label_axis(ax.yaxis, _("share of {label} found", label=own_name))
    ax.plot([0, 1], [0, 1], zorder=0, **REFERENCE_LINE)


def _draw_calibration(ax: Axes, checked: Checked) -> None:
    model, ends = checked.model, []
    shares = observed_shares(model, checked.block)
    for series in series_of(ax, View(model, None, ())):
        points = checked.calibration(series.column, shares[:, series.column])
        ax.plot(*points, marker=series.marker, markersize=5, color=series.colour, label=series.label or None)
        ends += [points.min(), points.max()]
    ax.plot(*[[min(ends), max(ends)]] * 2, zorder=0, **REFERENCE_LINE)
    label_axis(ax.xaxis, _("predicted probability"))
    label_axis(ax.yaxis, _("observed share"))


def _draw_agreement(ax: Axes, checked: Checked) -> None:
    model = checked.model
    predicted, observed = checked.predicted[:, 0], model.observed(checked.block)
    is_logged = 0 < 20 * min(predicted.min(), observed.min()) < observed.max()
    label_axis(ax.xaxis, _("predicted {label}", label=model.target), log=is_logged)
    label_axis(ax.yaxis, _("observed {label}", label=model.target), log=is_logged)
    scatter(ax, predicted, observed, len(observed), color=BLUE)
    ax.plot(*[[predicted.min(), predicted.max()]] * 2, **REFERENCE_LINE)


def _residuals(checked: Checked) -> tuple[Vector, Vector, str]:
    """On the fitted scale: the predictions, residuals whose spread should be even, and their name."""
    model, block, outcome = checked.model, checked.block, checked.model.outcome
    predicted = outcome.mean(checked.scores)
    residuals, name = block.y * outcome.scale - predicted, _("observed - predicted")
    if not model.family.is_quadratic:
        slope, information = model.family.derivatives(checked.scores, block.y, outcome.shape)[1:]
        spread = np.sqrt(np.where(information > 0, information, np.nan))  # none in a level without events
        residuals, name = -slope / spread, _("Pearson residual")
    if model.weight_kind in ("precision", "exposure"):
        residuals, name = residuals * np.sqrt(block.weight), _("{residual}, weighted", residual=name)
    return predicted, residuals, name


def _shares_of_rows(checked: Checked) -> Vector:
    """Precisions are already in the residuals."""
    is_counted = checked.model.weight_kind not in ("precision", "exposure")
    return checked.block.weight if is_counted else np.ones(len(checked.block))


def _draw_residuals(ax: Axes, checked: Checked) -> None:
    (predicted, residuals, name), outcome = _residuals(checked), checked.model.outcome
    n = len(predicted)
    is_logged = outcome.family.is_log_linear and 0 < 20 * predicted.min() < predicted.max()
    label_axis(ax.xaxis, _("predicted {label}", label=outcome.name), outcome.kind, log=is_logged)
    label_axis(ax.yaxis, name)
    scatter(ax, predicted, residuals, n, color=BLUE)
    ax.axhline(0, color=GREY, linewidth=0.8)
    if n >= 60:
        x, y, weight = (each[np.isfinite(residuals)] for each in (predicted, residuals, _shares_of_rows(checked)))
        ax.plot(*binned_means(x, y, weight, min(n // 20, 15)), color=VERMILION)
        ax.set_title(_("Residuals, and their local mean"))


def _draw_quantiles(ax: Axes, checked: Checked) -> None:
    _predicted, residuals, name = _residuals(checked)
    order = np.argsort(residuals)
    residuals, weight = residuals[order], _shares_of_rows(checked)[order]
    normal = special.ndtri((np.cumsum(weight) - weight / 2) / weight.sum())
    mean = np.average(residuals, weights=weight)
    spread = np.sqrt(np.average((residuals - mean) ** 2, weights=weight))
    scatter(ax, normal, residuals, min(len(normal), 1000), color=BLUE)
    ax.plot(normal, mean + spread * normal, **REFERENCE_LINE)
    label_axis(ax.xaxis, _("normal quantile"))
    label_axis(ax.yaxis, name)
