"""Pictures of how well a model predicts."""

import numpy as np
from matplotlib.figure import Figure
from scipy import special

from sureline.arrays import Vector
from sureline.assess.scores import Ranking
from sureline.design.block import Block
from sureline.model import Model
from sureline.present.pictures.points import MOST_POINTS, binned_means, class_label, scatter
from sureline.present.pictures.style import BLUE, GREY, VERMILION, house_style, label_axis


def checks_figure(model: Model, block: Block, scores: Vector) -> Figure:
    """Residuals for a number; the ROC curve and calibration for a probability."""
    observed = model.observed(block)
    with house_style():
        figure = Figure(figsize=(9.6, 4.2), layout="constrained")
        left, right = figure.subplots(1, 2)
        if model.outcome.classes:
            left.plot(*Ranking.of(scores, block.y > 0, block.weight).roc(), color=BLUE, linewidth=2)
            left.set_title("ROC curve")
            left.set_xlabel(f"share of {class_label(model.outcome, 0)} wrongly called")
            left.set_ylabel(f"share of {class_label(model.outcome, 1)} found")
            bins = int(np.clip(block.weight.sum() / 25, 3, 12))
            right.plot(*binned_means(model.response(scores), observed, block.weight, bins), "o-", color=BLUE)
            right.set(title="Calibration", xlabel="predicted probability", ylabel="observed share")
            for ax in (left, right):
                ax.plot([0, 1], [0, 1], color=GREY, linestyle="--", linewidth=0.8, zorder=0)
            return figure
        scores = model.response(scores)
        residuals, step = observed - scores, len(block) // MOST_POINTS + 1
        scatter(left, scores[::step], residuals[::step], len(block) // step, color=BLUE)
        left.axhline(0, color=GREY, linewidth=0.8)
        if len(block) >= 60:
            left.plot(*binned_means(scores, residuals, block.weight, min(len(block) // 20, 15)), color=VERMILION)
        left.set(
            title="Residuals, and their local mean" if len(block) >= 60 else "Residuals", ylabel="observed - predicted"
        )
        label_axis(left.xaxis, f"predicted {model.outcome.name}", model.outcome.kind)
        order = np.argsort(residuals)
        normal = special.ndtri((np.cumsum(block.weight[order]) - block.weight[order] / 2) / block.weight.sum())
        scatter(right, normal, residuals[order], min(len(block), 1000), color=BLUE)
        right.plot(normal, residuals.mean() + residuals.std() * normal, color=GREY, linestyle="--", linewidth=0.8)
        right.set(title="Are the residuals normal?", xlabel="normal quantile", ylabel="residual")
    return figure
