"""Dates and times as machines write them, which polars reads many times faster than `dates.py`."""

import re

import numpy as np
import polars as pl

from sureline.arrays import Vector
from sureline.sources.frames import typed

_CLOCK = r"\d\d?:\d\d(?P<seconds>:\d\d(?P<fraction>\.\d+)?)?"
_STAMP = re.compile(
    r"(?P<first>\d{1,4})(?P<mark>[-/.])\d\d?(?P=mark)\d{1,4}"
    rf"(?:(?P<gap>[ T]){_CLOCK}(?:(?P<utc>Z)|(?P<zone>[-+]\d\d:\d\d))?)?"
)
_FIELDS = {"dmy": ["%d", "%m", "%Y"], "mdy": ["%m", "%d", "%Y"]}
# polars is lax: it would take 24 for the year 24. So a cell must first match its form's pattern.
_PATTERNS = {
    **dict.fromkeys(["%m", "%d", "%H"], "[0-9]{1,2}"),
    **dict.fromkeys(["%M", "%S"], "[0-5][0-9]"),
    "%Y": "[1-9][0-9]{3}",
    "%.f": r"\.[0-9]{1,9}",
    "%:z": "[-+][0-9]{2}:[0-5][0-9]",
    ".": r"\.",
}
SAMPLED_CELLS = 32


def regular_dates(cells: pl.Series, order: str | None) -> Vector:
    """Days since 1970-01-01, and NaN for cells in other forms. Without `order`, the year must come first."""
    days = np.full(len(cells), np.nan)
    for form in sorted(filter(None, {_date_form(cell, order) for cell in _sample(cells)})):
        moments = _matching(cells, form).str.to_datetime(form, strict=False, time_unit="us", cache=False)
        days = np.fmin(days, np.asarray(typed(moments, "").values))
    return days


def regular_times(cells: pl.Series) -> Vector:
    """Hours, and NaN for cells in other forms."""
    hours = np.full(len(cells), np.nan)
    for form in sorted({_clock_form(found) for cell in _sample(cells) if (found := re.fullmatch(_CLOCK, cell))}):
        moments = _matching(cells, form).str.to_time(form, strict=False, cache=False)
        hours = np.fmin(hours, np.asarray(typed(moments, "").values))
    return hours


def _sample(cells: pl.Series) -> list[str]:
    return cells.gather_every(len(cells) // SAMPLED_CELLS + 1).drop_nulls().to_list()


def _date_form(cell: str, order: str | None) -> str | None:
    found = _STAMP.fullmatch(cell)
    if found is None or not (fields := ["%Y", "%m", "%d"] if len(found["first"]) == 4 else _FIELDS.get(order or "")):
        return None
    clock = found["gap"] + _clock_form(found) if found["gap"] else ""
    return found["mark"].join(fields) + clock + ("%:z" if found["zone"] else found["utc"] or "")


def _clock_form(found: re.Match[str]) -> str:
    return "%H:%M" + (":%S" if found["seconds"] else "") + ("%.f" if found["fraction"] else "")


def _matching(cells: pl.Series, form: str) -> pl.Series:
    pattern = re.sub(r"%[.:]?\w|\.", lambda field: _PATTERNS[field[0]], form)
    matches = cells.str.contains(f"^{pattern}$").fill_null(True)
    return cells if matches.all() else cells.set(~matches, None)
