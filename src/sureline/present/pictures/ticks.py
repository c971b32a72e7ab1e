"""Ticks that people can read: plain numbers, and only as many as fit."""

import math
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from matplotlib import dates, ticker
from matplotlib.axis import Axis

from sureline.arrays import Vector
from sureline.formatting import Kind, format_value
from sureline.present.pictures.text import literal, text_width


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
    axis.set_major_locator(_Roomy(log, whole))
    clock = ticker.FuncFormatter(lambda x, _: format_value(x, kind).removesuffix(":00"))
    axis.set_major_formatter(clock if kind == "time" else _Plain(log))


def is_whole(values: Vector) -> bool:
    """0 and 1 may be the ends of a share."""
    return bool(len(values) and np.ptp(values) > 1 and not (values % 1).any())


class _Plain(ticker.Formatter):
    """12,000,000 rather than 1.2 and a distant 1e7. A year has no comma."""

    def __init__(self, log: bool) -> None:
        self.log = log

    def __call__(self, x: float, pos: int | None = None) -> str:
        return self.format_ticks([x])[0]

    def format_ticks(self, values: list[float]) -> list[str]:
        largest = max(map(abs, values), default=0)
        rounded = [float(f"{x:.13g}") if self.log or abs(x) > 1e-12 * largest else 0.0 for x in values]
        if any(x and not 1e-6 <= abs(x) < 1e13 for x in (rounded if self.log else [largest])):
            texts = [np.format_float_scientific(x, trim="-", exp_digits=1) if x else "0" for x in rounded]
            return [self.fix_minus(text.replace("e+", "e").removesuffix("e0")) for text in texts]
        places = [len(np.format_float_positional(x, trim="-").partition(".")[2]) for x in rounded]
        comma = "," * (largest >= 10_000)
        return [
            self.fix_minus(f"{x:{comma}.{own if self.log else max(places)}f}")
            for x, own in zip(rounded, places, strict=True)
        ]


class _Roomy(ticker.Locator):
    """The densest set of round values whose labels stand clear of one another."""

    def __init__(self, log: bool, whole: bool) -> None:
        self.log, self.whole = log, whole

    def __call__(self) -> Sequence[float]:
        axis: Any = self.axis
        low, high = sorted(axis.get_view_interval())
        is_level = axis.axis_name == "x"
        length = axis.axes.bbox.size[0 if is_level else 1] * 72 / axis.axes.figure.dpi
        size, ticks = axis.majorTicks[0].label1.get_fontsize(), list[float]()
        for candidates in self._choices(low, high):
            ticks = [float(x) for x in candidates if low <= x <= high]
            places = np.log([low, *ticks, high]) if self.log else np.array([low, *ticks, high])
            gaps = np.diff(places) * length / (places[-1] - places[0])
            labels = axis.get_major_formatter().format_ticks(ticks)
            halves = np.array([text_width(label, size) if is_level else size for label in labels]) / 2
            if (gaps[1:-1] >= halves[1:] + halves[:-1] + (0.9 if is_level else 1.3) * size).all():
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
