"""Text in a picture: users' words drawn as typed and wrapped by measured width, and ticks that are easy to read."""

import math
import re
from collections.abc import Iterator, Sequence
from functools import cache, lru_cache
from importlib.util import find_spec
from itertools import accumulate
from os.path import commonprefix
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib import dates, font_manager, ticker
from matplotlib.axis import Axis
from matplotlib.textpath import text_to_path

from sureline.arrays import Vector
from sureline.formatting import Kind, format_value
from sureline.present.terminal import printable

# Japanese may break after any character, but not before a closing mark or after an opening one.
_WIDE, _OPENING, _CLOSING = (
    "\u2e80-\ua4cf\uac00-\ud7a3\uf900-\ufaff\uff00-\uffef",
    "（「『【",
    "、。，．）」』】？！ー・",
)
_WORD = re.compile(rf"[{_OPENING}(\[]*(?:[{_WIDE}]|[^ {_WIDE}_:\[]+|.)[{_CLOSING})\]_:]* *")


@cache
def font_families() -> list[str]:
    """Importing matplotlib-fontja would change the global font, so only its file is used."""
    spec = find_spec("matplotlib_fontja")
    assert spec is not None
    font_manager.fontManager.addfont(Path(spec.origin or "").parent / "fonts" / "ipaexg.ttf")
    return ["DejaVu Sans", "IPAexGothic"]


def literal(text: str) -> str:
    """Never mathematics, and never left out of a legend, as a label that starts with _ would be."""
    return " " * text.startswith("_") + printable(text).replace("$", r"\$")


def text_width(text: str, size: float) -> float:
    """In points, of one line."""
    return size * sum(map(_advance, text))


def wrap(text: str, width: float, size: float, most_lines: int) -> str:
    """`literal` text in lines of at most `width` points.

    Too long a text loses its middle, because the end is what tells `question = Yes` from `question = No`.
    """
    lines = [line for part in text.replace(r"\$", "$").split("\n") for line in _even_lines(part, width, size)]
    if len(lines) > most_lines:
        kept, rest = lines[: most_lines - 1], "".join(lines[most_lines - 1 :]).rstrip()
        room = width - text_width("…", size)
        end = _start_of(rest[::-1], 0.6 * room, size)[::-1]
        lines = [*kept, f"{_start_of(rest, room - text_width(end, size), size)}…{end}"]
    return "\n".join(line.rstrip() for line in lines).replace("$", r"\$")


def wrap_apart(texts: Sequence[str], width: float, size: float, most_lines: int) -> list[str]:
    """Texts that would be cut until they read alike lose the start that they share, in place of their middles."""
    wrapped = [wrap(text, width, size, most_lines) for text in texts]
    for alike in set(wrapped):
        places = [k for k, each in enumerate(wrapped) if each == alike]
        if len(own := {texts[k] for k in places}) > 1:
            shared = max(len(commonprefix(list(own))) - 8, 0)  # noqa: RUF071
            for k in places:
                wrapped[k] = wrap("…" * bool(shared) + texts[k][shared:], width, size, most_lines)
    return wrapped


def _even_lines(text: str, width: float, size: float) -> list[str]:
    """A last line of a character or two takes some from the line above."""
    lines = _lines(text, width, size)
    if len(lines) > 1 and text_width(lines[-1], size) < 3 * size:
        last_two = lines[-2] + lines[-1]
        longest = max(text_width(word, size) for word in _WORD.findall(last_two))
        if longest < 0.75 * width and len(evened := _lines(last_two, 0.75 * width, size)) == 2:
            lines[-2:] = evened
    return lines


def _lines(text: str, width: float, size: float) -> list[str]:
    lines = [""]
    for word in _WORD.findall(text):
        for piece in [word] if text_width(word.rstrip(), size) <= width else word:
            if lines[-1] and text_width((lines[-1] + piece).rstrip(), size) > width:
                lines.append("")
            lines[-1] += piece
    return lines


def _start_of(text: str, width: float, size: float) -> str:
    return text[: sum(size * total <= width for total in accumulate(map(_advance, text)))]


@lru_cache(maxsize=8192)
def _advance(char: str) -> float:
    """At a size of 1. It is measured between bars, since ink alone would leave out the space beside it."""
    font = font_manager.FontProperties(family=font_families(), size=1)
    with_char, without = (text_to_path.get_text_width_height_descent(s, font, False)[0] for s in (f"|{char}|", "||"))
    return float(with_char - without)


def label_axis(axis: Axis, name: str, kind: Kind = "number", *, log: bool = False, whole: bool = False) -> None:
    """`whole` is for an axis that counts."""
    axis.set_label_text(literal(name))
    if log:
        axis.axes.set(**{f"{axis.axis_name}scale": "log"})  # type: ignore[attr-defined]
        axis.set_minor_locator(ticker.NullLocator())
    if kind == "date":  # matplotlib, too, counts days since 1970
        locator = dates.AutoDateLocator(minticks=3, maxticks=7)
        axis.set_major_locator(locator)
        axis.set_major_formatter(dates.ConciseDateFormatter(locator))
        return
    axis.set_major_locator(_SpacedLocator(log, whole))
    clock = ticker.FuncFormatter(lambda x, _: format_value(x, kind).removesuffix(":00"))
    axis.set_major_formatter(clock if kind == "time" else _PlainFormatter(log))


def tick_ratios(axis: Axis) -> None:
    """After the drawing: round ratios on a log axis, with 1 among them and at least one on each side of it."""
    low, high = axis.get_view_interval()
    steps = [(step, False) for digits in (3, 2, 1) for step in np.array([1, 2, 5]) / 10**digits][:-1]
    for step, is_factor in [*steps, *((each, True) for each in (2.0, 5.0, *10.0 ** np.arange(1, 99)))]:
        ends = np.log([low, high]) / math.log(step) if is_factor else (np.array([low, high]) - 1) / step
        first, last = min(math.ceil(ends[0]), -1), max(math.floor(ends[1]), 1)
        if last - first <= (4 if step <= 100 else 3):
            break
    counts = np.arange(first, last + 1)
    ticks = step**counts if is_factor else 1 + step * counts
    axis.set_major_locator(ticker.FixedLocator(ticks.tolist()))
    margin = (ticks[-1] / ticks[0]) ** 0.08
    axis.set_view_interval(min(low, ticks[0] / margin), max(high, ticks[-1] * margin))


def is_whole(values: Vector) -> bool:
    """0 and 1 may be the ends of a share."""
    return bool(len(values) and np.ptp(values) > 1 and not (values % 1).any())


def tick_labels(values: Sequence[float], log: bool = False) -> list[str]:
    """12,000,000 rather than 1.2 and a distant 1e7. A year has no comma."""
    largest = max(map(abs, values), default=0)
    rounded = [float(f"{x:.13g}") if log or abs(x) > 1e-12 * largest else 0.0 for x in values]
    if any(x and not 1e-6 <= abs(x) < 1e13 for x in (rounded if log else [largest])):
        texts = [np.format_float_scientific(x, trim="-", exp_digits=1) if x else "0" for x in rounded]
        return [text.replace("e+", "e").removesuffix("e0") for text in texts]
    places = [len(np.format_float_positional(x, trim="-").partition(".")[2]) for x in rounded]
    comma = "," * bool(largest >= 10_000)
    return [f"{x:{comma}.{own if log else max(places)}f}" for x, own in zip(rounded, places, strict=True)]


class _PlainFormatter(ticker.Formatter):
    def __init__(self, log: bool) -> None:
        self.log = log

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        return [self.fix_minus(text) for text in tick_labels(values, self.log)]


class _SpacedLocator(ticker.Locator):
    """The densest set of round values whose labels stand clear of one another."""

    def __init__(self, log: bool, whole: bool) -> None:
        self.log, self.whole = log, whole

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        is_horizontal = axis.axis_name == "x"
        length = axis.axes.bbox.size[0 if is_horizontal else 1] * 72 / axis.axes.figure.dpi
        size, ticks = axis.majorTicks[0].label1.get_fontsize(), list[float]()
        for candidates in self._choices(low, high):
            ticks = [float(x) for x in candidates if low <= x <= high]
            places = np.log([low, *ticks, high]) if self.log else np.array([low, *ticks, high])
            gaps = np.diff(places) * length / (places[-1] - places[0])
            labels = axis.get_major_formatter().format_ticks(ticks)
            halves = np.array([text_width(label, size) if is_horizontal else size for label in labels]) / 2
            if (gaps[1:-1] >= halves[1:] + halves[:-1] + (0.9 if is_horizontal else 1.3) * size).all():
                # A long label that hung over the end would shrink the plot, and so change the ticks again.
                return ticks[:-1] if len(ticks) > 2 and halves[-1] > max(gaps[-1], 1.2 * size) else ticks
        return ticks

    def nonsingular(self, v0: float, v1: float) -> tuple[float, float]:
        usual = ticker.LogLocator() if self.log else ticker.AutoLocator()
        usual.set_axis(self.axis)
        return usual.nonsingular(v0, v1)

    def _choices(self, low: float, high: float) -> Iterator[Any]:
        if self.log and high > 6 * low:
            first, last = math.floor(math.log10(low)), min(math.ceil(math.log10(high)), 307)
            if last - first <= 5:
                for multiples in ([1, 2, 5], [1, 3]):
                    yield np.outer(10.0 ** np.arange(first, last + 1), multiples).ravel()
            for stride in (1, 2, 3, 5, 10, 20, 50, 100, 200):
                yield 10.0 ** np.arange(first - first % stride, last + 1, stride)
            return
        for bins in (8, 6, 5, 4, 3, 2, 1):
            locator = ticker.MaxNLocator(bins, steps=[1, 2, 5, 10], integer=self.whole, min_n_ticks=min(bins, 2))
            yield locator.tick_values(low, high)
