"""One look for every picture: colours, fonts, and points that read well whether there are ten or a million."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from sureline.arrays import Matrix, Vector
from sureline.present.pictures.text import font_families, literal, text_width

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, RULE = "#222222", "#777777", "#DDDDDD"
HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 5}
MARKERS = ("o", "^", "s", "D", "v", "P")
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, "#332288", "#999933", "#882255", GREY)
# matplotlib's settings and Python's warning filters are global, so two threads would each restore the other's.
_DRAWING = threading.RLock()
MOST_POINTS = 5000


def colour_of(k: int) -> str:
    return _COLOURS[k % len(_COLOURS)]


def class_colours(count: int, ordered: bool) -> list[str]:
    """Ordered classes run from dark to light."""
    return [to_hex(mpl.colormaps["viridis"](0.88 * k / (count - 1))) if ordered else colour_of(k) for k in range(count)]


def dashes_of(k: int) -> str:
    """They change when the colours run out."""
    return ("solid", "dashed", "dotted", "dashdot")[k // len(_COLOURS) % 4]


def marker_of(k: int) -> str:
    return MARKERS[k % len(MARKERS)]


@contextmanager
def house_style() -> Iterator[None]:
    settings: Any = {
        "font.family": font_families(),
        "font.size": 10,
        "text.usetex": False,
        "text.parse_math": True,  # `literal` relies on it
        "axes.spines.top": False,
        "axes.spines.right": False,
        "axes.titlesize": 11,
        "axes.titlelocation": "left",
        "axes.formatter.limits": (-5, 7),
        "axes.formatter.useoffset": False,
        "figure.constrained_layout.h_pad": 0.07,
        "legend.frameon": False,
        "legend.fontsize": 9,
        "legend.title_fontsize": 9,
        "text.hinting": "no_hinting",  # so that text is as wide as it was measured, at any resolution
        "pdf.fonttype": 42,
    }
    with _DRAWING, mpl.rc_context(settings), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # it is drawn as a box, which says as much
        yield


def image_of(figure: Figure, kind: str = "png", dpi: float = 150) -> bytes:
    drawn = io.BytesIO()  # on a full disk, matplotlib's PDF writer fails again as it tidies up, and hides the cause
    with house_style():
        figure.savefig(drawn, format=kind, dpi=dpi, facecolor="white")
    return drawn.getvalue()


def data_url(figure: Figure, dpi: float = 160) -> str:
    return "data:image/png;base64," + base64.b64encode(image_of(figure, dpi=dpi)).decode()


def scatter(ax: Axes, x: Vector, y: Vector, n_points: int, **style: Any) -> Any:
    """The more points there are in all, the smaller and fainter each."""
    alpha = np.clip(14 / np.sqrt(n_points + 1), 0.25, 0.85)
    return ax.scatter(
        x, y, **{"s": _size(n_points), "alpha": alpha, "linewidths": 0, "rasterized": n_points > 2000} | style
    )


def sizes_for(weight: Vector) -> Vector:
    """Areas in proportion to the weights, as far as they stay visible and modest."""
    return np.asarray(_size(len(weight)) * np.clip(weight / (weight.mean() if len(weight) else 1), 0.25, 6))


def _size(n_points: int) -> float:
    return float(np.clip(900 / np.sqrt(n_points + 400) - 8, 4, 32))


def class_labels(target: str, classes: Sequence[str]) -> list[str]:
    """A long name is left out, so that the classes stay legible."""
    is_short = text_width(target, 9) < 70 and len(classes) == 2
    return [f"{target} = {label}" if is_short else label for label in classes]


def scatter_classes(
    ax: Axes, x: Vector, y: Vector, codes: Any, target: str, classes: Sequence[str], ordered: bool = False
) -> None:
    labels = class_labels(target, classes)
    for k, (label, colour) in enumerate(zip(labels, class_colours(len(classes), ordered), strict=True)):
        n_points = min(len(x), 2 * len(labels) * int(np.sum(codes == k)))  # a rare class must stay visible
        scatter(ax, x[codes == k], y[codes == k], n_points, color=colour, marker=marker_of(k), label=literal(label))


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
