"""One look for every picture, without touching matplotlib's global settings."""

import base64
import io
import threading
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import matplotlib as mpl
from matplotlib.colors import to_hex
from matplotlib.figure import Figure

from sureline.present.pictures.text import font_families

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
BLUE, ORANGE, GREEN, VERMILION, PURPLE, SKY = "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
INK, GREY, RULE = "#222222", "#777777", "#DDDDDD"
HOLLOW: dict[str, Any] = {"markerfacecolor": "white", "markersize": 5}
MARKERS = ("o", "^", "s", "D", "v", "P")
_COLOURS = (BLUE, ORANGE, GREEN, PURPLE, SKY, VERMILION, "#332288", "#999933", "#882255", GREY)
# matplotlib's settings and Python's warning filters are global, so two threads would each restore the other's.
_DRAWING = threading.RLock()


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


def write_figure(figure: Figure, file: Path | IO[bytes], kind: str, dpi: float = 150) -> None:
    drawn = io.BytesIO()  # on a full disk, matplotlib's PDF writer fails again as it tidies up, and hides the cause
    with house_style():
        figure.savefig(drawn, format=kind, dpi=dpi, facecolor="white")
    (file.write_bytes if isinstance(file, Path) else file.write)(drawn.getvalue())


def data_url(figure: Figure, dpi: float = 160) -> str:
    buffer = io.BytesIO()
    write_figure(figure, buffer, "png", dpi)
    return "data:image/png;base64," + base64.b64encode(buffer.getvalue()).decode()
