"""Dates and times as people write them. A date is days since 1970-01-01, and a time is hours."""

import re
from contextlib import suppress
from datetime import date

import polars as pl

from sureline.arrays import Vector
from sureline.sources.files.options import DATE_ORDERS

_EPOCH = date(1970, 1, 1).toordinal()
_MONTHS = "january february march april may june july august september october november december".split()  # noqa: SIM905
_ERAS = {"令和": 2018, "平成": 1988, "昭和": 1925, "大正": 1911, "r": 2018, "h": 1988, "s": 1925}

_TIME = (
    r"(?P<before>午前|午後)?\s*(?P<hour>\d{1,4})[:時](?P<minute>[0-5]?\d)"
    r"(?:[:分](?P<second>[0-5]?\d(?:[.,]\d+)?)秒?|分)?\s*(?P<after>[ap]m)?"
)
LAP = r"^(\d{1,3}):([0-5]\d[.,]\d+)$"  # a stopwatch's minutes and seconds
_TIME_ALONE = re.compile(_TIME)
_TIME_AT_END = re.compile(rf"(?:[\s,t]+|(?<=日)){_TIME}\s*(?:z|utc|(?P<zone>[-+]\d\d):?(?P<zone_minutes>\d\d)?)?$")
_WEEKDAY = re.compile(r"\s*\([月火水木金土日]\)|^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*,?\s+")
_THREE_NUMBERS = re.compile(r"(\d{1,4})([-/.])\s?(\d{1,2})\2\s?(\d{1,4})")
_YEAR_FIRST = re.compile(r"(\d{4})(?:[-/](\d\d?)|年\s*(\d\d?)月\s*(?:(\d\d?)日)?)")
_WITH_ERA = re.compile(rf"({'|'.join(_ERAS)})\s*(\d\d?|元)[年./](\d\d?)[月./](\d\d?)日?")
_DAY_FIRST = re.compile(
    r"(?:(?P<day>\d\d?)(?:st|nd|rd|th|\.)?[-\s]*)?(?P<month>[a-z]{3,9})\.?[-\s,]*(?P<year>\d{4}|\d\d)"
)
_MONTH_FIRST = re.compile(r"(?P<month>[a-z]{3,9})\.?\s+(?P<day>\d\d?)(?:st|nd|rd|th)?,?\s+(?P<year>\d{4})")


def on_the_hour(cells: pl.Series) -> tuple[pl.Series, Vector]:
    """The cells without their minutes and seconds, and those in hours. Timestamps all differ, but few hours do."""
    start, minutes, rest = cells.str.splitn(":", 3).struct.unnest().fill_null("")
    zone = rest.str.strip_chars_start("0123456789.")
    seconds = rest.str.strip_suffix(zone).replace("", "0").cast(pl.Float64, strict=False)
    whole = minutes.cast(pl.UInt8, strict=False)
    is_clock = (minutes.str.len_bytes() == 2) & (whole < 60) & (seconds < 60) & ~zone.str.starts_with(",")
    hours = ((whole / 60 + seconds / 3600) * is_clock).fill_null(0)
    return (start + ":00" + zone).zip_with(is_clock.fill_null(False), cells), hours.to_numpy()


def parse_time(cell: str) -> float | None:
    if lap := re.fullmatch(LAP, cell):
        return int(lap[1]) / 60 + float(lap[2].replace(",", ".")) / 3600
    found = _TIME_ALONE.fullmatch(cell.lower())
    return _hours(found) if found and re.search(r":\d\d|時", cell) else None


def date_readings(cell: str) -> dict[str, float]:
    """The cell's value under each order of year, month and day that can read it."""
    text, hours = _WEEKDAY.sub("", cell.lower()), 0.0
    if clock := _TIME_AT_END.search(text):
        text, hours = text[: clock.start()], _hours(clock)
        if clock["zone"]:
            hours -= int(clock["zone"]) + int(clock["zone"][0] + (clock["zone_minutes"] or "0")) / 60
    readings = {}
    for order, (year, month, day) in _fields(text).items():
        with suppress(ValueError):
            readings[order] = date(year, month, day).toordinal() - _EPOCH + hours / 24
    return readings


def _fields(text: str) -> dict[str, tuple[int, int, int]]:
    if (found := _THREE_NUMBERS.fullmatch(text)) and len(found[1]) < 3:
        first, second, third = found[1], int(found[3]), found[4]
        fields = {"ymd": (_year(first), second, int(third))} if len(first) == 2 and len(third) <= 2 else {}
        if len(third) in (2, 4):
            fields |= {"dmy": (_year(third), second, int(first)), "mdy": (_year(third), int(first), second)}
        return fields
    if found and len(found[1]) == 4:
        certain = int(found[1]), int(found[3]), int(found[4])
    elif found := _YEAR_FIRST.fullmatch(text):
        certain = int(found[1]), int(found[2] or found[3]), int(found[4] or 1)
    elif found := _WITH_ERA.fullmatch(text):
        certain = _ERAS[found[1]] + int(found[2].replace("元", "1")), int(found[3]), int(found[4])
    elif found := _DAY_FIRST.fullmatch(text) or _MONTH_FIRST.fullmatch(text):
        month = next((k for k, name in enumerate(_MONTHS, 1) if name.startswith(found["month"])), 0)
        if not found["day"] and len(found["year"]) == 2:  # Jan-24 is a month, or a day with no year
            return {}
        certain = _year(found["year"]), month, int(found["day"] or 1)
    else:
        return {}
    return dict.fromkeys(DATE_ORDERS, certain)


def _year(digits: str) -> int:
    """Two-digit years as Excel reads them: 1930 to 2029."""
    year = int(digits)
    return year if len(digits) == 4 else year + (2000 if year < 30 else 1900)


def _hours(found: re.Match[str]) -> float:
    hour = int(found["hour"])
    if half := found["before"] or found["after"]:
        hour = hour % 12 + 12 * (half in ("午後", "pm"))
    return hour + int(found["minute"]) / 60 + float((found["second"] or "0").replace(",", ".")) / 3600
