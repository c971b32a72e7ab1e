"""Drawing rows, so that ten of them and a million both read well."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Matrix, Vector
from sureline.present.pictures.style import INK, class_colours, marker_of
from sureline.present.pictures.text import literal, text_width

MOST_POINTS = 5000


def scatter(ax: Axes, x: Vector, y: Vector, crowd: int, **style: Any) -> Any:
    """The more points there are in all, the smaller and fainter each."""
    alpha = np.clip(14 / np.sqrt(crowd + 1), 0.25, 0.85)
    return ax.scatter(x, y, **{"s": _size(crowd), "alpha": alpha, "linewidths": 0, "rasterized": crowd > 2000} | style)


def sizes_for(weight: Vector) -> Vector:
    """Areas in proportion to the weights, as far as they stay visible and modest."""
    return np.asarray(_size(len(weight)) * np.clip(weight / (weight.mean() if len(weight) else 1), 0.25, 6))


def _size(crowd: int) -> float:
    return float(np.clip(900 / np.sqrt(crowd + 400) - 8, 4, 32))


def class_labels(target: str, classes: Sequence[str]) -> list[str]:
    """A long name is left out, so that it cannot crowd out the classes."""
    is_short = text_width(target, 9) < 70 and len(classes) == 2
    return [f"{target} = {label}" if is_short else label for label in classes]


def scatter_classes(
    ax: Axes, x: Vector, y: Vector, codes: Any, target: str, classes: Sequence[str], ordered: bool = False
) -> None:
    labels = class_labels(target, classes)
    for k, (label, colour) in enumerate(zip(labels, class_colours(len(classes), ordered), strict=True)):
        crowd = min(len(x), 2 * len(labels) * int(np.sum(codes == k)))  # a rare class must not be lost in it
        scatter(ax, x[codes == k], y[codes == k], crowd, color=colour, marker=marker_of(k), label=literal(label))


def rug(ax: Axes, x: Vector) -> None:
    """Where the rows are."""
    x = np.sort(x)[:: len(x) // 1000 + 1]
    ax.plot(x, np.full(len(x), 0.015), "|", color=INK, alpha=0.25, markersize=6, transform=ax.get_xaxis_transform())


def class_strips(positive: Any) -> Vector:
    """Heights just outside 0 and 1, spread so that ties show."""
    jitter = np.random.default_rng(0).uniform(0.015, 0.075, len(positive))
    return np.where(positive, 1 + jitter, -jitter)


def binned_means(x: Vector, y: Vector, weight: Vector, bins: int) -> Matrix:
    """The mean x and mean y of groups of about equal weight. Ties stay together."""
    distinct, which = np.unique(x, return_inverse=True)
    mass = np.bincount(which, weight)
    middles = (np.cumsum(mass) - mass / 2) / mass.sum()
    group = which if len(distinct) <= bins else (middles * bins).astype(int)[which]
    totals = np.bincount(group, weight)
    return np.array([np.bincount(group, weight * values)[totals > 0] / totals[totals > 0] for values in (x, y)])
