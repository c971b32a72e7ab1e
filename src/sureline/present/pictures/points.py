"""Drawing rows, so that ten of them and a million both read well."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.families import Outcome
from sureline.model import Model
from sureline.present.pictures.style import BLUE, MARKERS, ORANGE, literal
from sureline.table.labels import label_text
from sureline.table.survey import thinned
from sureline.table.table import Column

MOST_POINTS = 5000


def gives_probability(model: Model) -> bool:
    return model.outcome.classes is not None and model.findings.verdict is None


def numbers_of(model: Model) -> list[Column]:
    return [column for column in model.design.columns if column.kind != "category"]


def few(block: Block, most: int = MOST_POINTS) -> Block:
    return Block(block.design, block.outcome, thinned(block.batch, most))


def scatter(ax: Axes, x: Vector, y: Vector, crowd: int, **style: Any) -> Any:
    """The more points there are in all, the smaller and fainter each."""
    size, alpha = (
        float(np.clip(900 / np.sqrt(crowd + 400) - 8, 4, 32)),
        float(np.clip(14 / np.sqrt(crowd + 1), 0.25, 0.85)),
    )
    return ax.scatter(x, y, s=size, alpha=alpha, linewidths=0, rasterized=crowd > 2000, **style)


def scatter_classes(ax: Axes, block: Block, x: Vector, y: Vector) -> None:
    for k, colour in enumerate((BLUE, ORANGE)):
        rows = block.y == k
        scatter(ax, x[rows], y[rows], len(x), color=colour, marker=MARKERS[k], label=class_label(block.outcome, k))


def class_strips(block: Block) -> Vector:
    """Heights just outside 0 and 1, spread so that ties show."""
    jitter = np.random.default_rng(0).uniform(0.015, 0.075, len(block))
    return np.where(block.y, 1 + jitter, -jitter)


def class_label(outcome: Outcome, k: int) -> str:
    assert outcome.classes is not None
    return literal(f"{outcome.name} = {label_text(outcome.classes[k])}")


def binned_means(x: Vector, y: Vector, weight: Vector, bins: int) -> Matrix:
    """The mean x and mean y of groups of about equal weight. Ties stay together."""
    distinct, which = np.unique(x, return_inverse=True)
    mass = np.bincount(which, weight)
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    group = which if len(distinct) <= bins else (middles * bins).astype(int)[which]
    totals = np.bincount(group, weight)
    return np.array([np.bincount(group, weight * values)[totals > 0] / totals[totals > 0] for values in (x, y)])


def legend_below(ax: Axes, columns: int = 3) -> None:
    legend = ax.legend(loc="upper center", bbox_to_anchor=(0.5, -0.14), ncols=columns, columnspacing=1.4)
    for handle in legend.legend_handles:
        if handle is not None and hasattr(handle, "set_sizes"):
            handle.set_sizes([32])
            handle.set_alpha(1)
