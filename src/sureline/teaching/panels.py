"""Pictures as static/scene.js draws them. They are only numbers, so that a drag can be answered at once."""

from collections.abc import Callable, Iterable, Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.ticker import MaxNLocator

from sureline.arrays import Mask, Matrix, Vector
from sureline.language import _
from sureline.present.pictures.style import BLUE, GREY, INK, VERMILION
from sureline.present.pictures.text import tick_labels

Drawn = dict[str, Any]
Score = Callable[[Matrix], Vector]  # of each point: linear, and positive on the second class's side
SHADE = 0.12  # the opacity of a side


def axis(label: str, low: float, high: float, whole: bool = False) -> Drawn:
    high = high if high > low else low + (abs(low) or 1)
    marks = MaxNLocator(5, steps=[1, 2, 5, 10], integer=whole).tick_values(low, high)
    inside = [each for each in marks if low <= each <= high]
    ticks = list(zip(inside, tick_labels(inside), strict=True))
    return {"label": label, "low": low, "high": high, "ticks": ticks}


def layer(name: str, lines: Iterable[Any], colour: str, width: float = 1.5, label: str = "", **style: Any) -> Drawn:
    """A line is points x 2. One with a label is in the legend."""
    flat = [np.ravel(line).astype(float) for line in lines]
    return {"name": name, "lines": flat, "colour": colour, "width": width, "label": label, **style}


def dots(name: str, points: Any, colour: str, label: str = "", radius: float = 5) -> Drawn:
    return layer(name, [points], colour, 1, label, ring=radius, filled=0.85)


def panel(name: str, title: str, x: Drawn, y: Drawn, layers: Sequence[Drawn]) -> Drawn:
    return {"name": name, "title": title, "x": x, "y": y, "layers": list(layers)}


def joined(x: Any, y: Any) -> Matrix:
    return np.column_stack(np.broadcast_arrays(x, y))


def trail(places: Matrix) -> list[Drawn]:
    """Every step so far, ending at the place where one stands."""
    return [
        layer("path", [places], VERMILION, 1.3),
        dots("footsteps", places[:-1], VERMILION, radius=2),
        dots("place", places[-1], VERMILION, _("you are here"), 7),
    ]


def by_step(title: str, label: str, values: Vector, step: int) -> Drawn:
    """Only as far as the run has been played, so that the ending is not given away."""
    shown = values[: step + 1]
    so_far, top = joined(np.arange(step + 1), shown), shown[np.isfinite(shown)].max(initial=0)
    layers = [layer("losses", [so_far], VERMILION, 2), dots("loss", so_far[-1], VERMILION)]
    across = axis(_("step"), -0.03 * max(step, 10), 1.05 * max(step, 10), whole=True)
    return panel("steps", title, across, axis(label, -0.03 * top, 1.1 * top, values.dtype.kind == "i"), layers)


def hold(found: Matrix, truth: float) -> Mask:
    """`found` has a row for each sample: its estimate, and the ends of its interval."""
    return (found[:, 1] <= truth) & (truth <= found[:, 2])


def intervals(label: str, found: Matrix, truth: float) -> Drawn:
    order, holds = np.arange(1, len(found) + 1), hold(found, truth)
    bars = np.column_stack([found[:, 1], order, found[:, 2], order])
    reach, top = 2.3 * np.median(np.abs(found[:, 1:] - truth).max(axis=1)), max(len(found), 10) + 1
    layers = [
        layer("truth", [joined(truth, [0, top])], INK, label=_("the truth"), dashed=True),
        layer("holding", bars[holds], BLUE, 2, _("holds it")),
        layer("missing", bars[~holds], VERMILION, 3, _("misses it")),
        dots("estimates", joined(found[:, 0], order), GREY, radius=2),
    ]
    across, up = axis(label, truth - reach, truth + reach), axis(_("sample"), 0, top, whole=True)
    return panel("intervals", _("Each sample's 95% interval"), across, up, layers)


def sides(x: Matrix, score: Score) -> list[Matrix]:
    """For each class, a polygon that covers as much of the plane around the points `x` as is predicted to be of it."""
    corners = x.min(axis=0) + np.ptp(x, axis=0) * np.array([[-1, -1], [2, -1], [2, 2], [-1, 2], [-1, -1]])
    scores = score(corners)
    polygons: list[list[Vector]] = [[], []]
    for (here, there), (now, then) in zip(pairwise(corners), pairwise(scores), strict=True):
        polygons[int(now > 0)].append(here)
        if (now > 0) != (then > 0):
            for polygon in polygons:
                polygon.append(here + (there - here) * now / (now - then))
    return [np.reshape(polygon, (-1, 2)) for polygon in polygons] if scores.any() else []


def level_lines(x: Matrix, score: Score, levels: Iterable[float] = (0,)) -> list[Matrix]:
    """The lines on which the score takes each level, a little longer than the points `x` are wide."""
    size = np.ptp(x, axis=0)
    middle = x.min(axis=0) + size / 2
    at_middle, *moved = score(np.vstack([middle, middle + np.diag(size)]))
    slope = np.array(moved) - at_middle
    length = np.linalg.norm(slope)
    if not length > 0:
        return []
    along = np.outer([-1, 1], [-slope[1], slope[0]]) / length
    return [middle + size * (slope * (level - at_middle) / length**2 + along) for level in levels]
