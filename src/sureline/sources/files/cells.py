"""Gaps, numbers, dates and times as people write them, and the kind of column that they make."""

import re
import unicodedata
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import date

import polars as pl

from sureline.arrays import Vector
from sureline.doors import as_tuple
from sureline.formatting import Kind
from sureline.sources.files.options import DATE_ORDERS, ReadOptions
from sureline.sources.files.totals import SUMMARY_WORD
from sureline.sources.frames import is_top_coded, nameless, typed

INVISIBLE = " \t\r\n\v\f\u00a0\u3000\u200b\ufeff"
UNCOMPUTED = "#UNCOMPUTED!"  # stands for a formula whose value the workbook does not hold
# fmt: off
# Case matters among labels, where Na is sodium and Nan a name.
_MISSING = frozenset({
    "", "NA", "na", "N/A", "n/a", "N/a", "N.A.", "n.a.", "<NA>", "NaN", "nan", "NAN", "NaT", "NULL", "null", "\\N",
    "欠損", "欠測", "欠損値", "#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!", "#CALC!",
    "#ERROR!", "#NV", "#WERT!", "#BEZUG!", "#ZAHL!", "#VALEUR!", "#NOMBRE!", "#N/D", "#NA", "#N/A N/A",
})
# Any of these can be a real label.
_AMONG_NUMBERS = frozenset({
    *map(str.lower, _MISSING), "-", "--", "---", "−", "–", "—", "―", "ー", "‐", ".", "..", "...", "*", "**", "***",
    "///", "×", "?", "none", "nil", "missing", "unknown", "(blank)", "なし", "不明", "未測定", "未記入", "無回答",
})
# fmt: on


@dataclass(frozen=True)
class Gaps:
    """The spellings of a missing value: the usual ones, or the user's in their place. NA is never a number."""

    among_labels: frozenset[str] = _MISSING
    among_numbers: frozenset[str] = _AMONG_NUMBERS  # in lower case
    numbers: tuple[float, ...] = ()  # so that -999 is also -999.0
    given: bool = False

    @classmethod
    def of(cls, options: ReadOptions) -> "Gaps":
        if options.na is None:
            return cls()
        codes = {"", *(narrow(str(code)) for code in as_tuple(options.na))}
        numbers = [float(code.replace(",", ".")) for code in codes if re.fullmatch(r"-?\d+([.,]\d+)?(e.?\d+)?", code)]
        return cls(frozenset(codes), frozenset(map(str.lower, codes | _MISSING)), tuple(numbers), given=True)

    def as_among_numbers(self) -> "Gaps":
        """For codes that are read as labels, among which a dash is still a gap."""
        return replace(self, among_labels=self.among_labels | self.among_numbers)

    def has(self, cell: str) -> bool:
        return narrow(cell).lower() in self.among_numbers

    def tidy(self, cells: pl.Series) -> pl.Series:
        """Narrow, stripped, and null where a value is missing among numbers."""
        text = _narrowed(cells)
        return text.set(text.str.to_lowercase().is_in(self.among_numbers).fill_null(False), None)

    def blanked(self, cells: pl.Series) -> pl.Series:
        """Null where a value is missing even among labels. The others stay as they are."""
        cells = nameless(cells)
        if cells.dtype == pl.String:
            is_gap = _narrowed(cells).is_in(self.among_labels)
        elif cells.dtype.is_numeric():
            is_gap = cells.cast(pl.Float64).is_in(self.numbers)
        else:
            return cells
        return cells.clone().scatter(is_gap.arg_true(), None) if is_gap.any() else cells


def narrow(cell: str) -> str:
    return unicodedata.normalize("NFKC", cell).strip(INVISIBLE)


def _narrowed(cells: pl.Series) -> pl.Series:
    cells = nameless(cells)
    if cells.str.len_bytes().sum() == cells.str.len_chars().sum():
        return cells.str.strip_chars()  # ASCII, for which this is twice as fast
    return cells.str.normalize("NFKC").str.strip_chars(INVISIBLE)


CURRENCIES = ("$", "€", "£", "¥", "\\", "₩", "₹", "円")  # the yen sign of cp932 decodes as a backslash

_MINUS = "-−–—‐ー▲△"
_CURRENCY = "[" + re.escape("".join(CURRENCIES[:-1])) + "]"
_PARTS = (
    rf"^'?(?P<open>\()?(?P<sign>[{_MINUS}+])?\s*(?P<before>{_CURRENCY})?\s*(?P<inner>[{_MINUS}])?"
    r"(?P<digits>[.,]?[0-9](?:[0-9.,' ’]*[0-9])?\.?)(?:[eE](?P<exponent>[-−+]?[0-9]{1,4}))?"
    r"\s*(?P<after>[^0-9\s.,()+-][^0-9()]{0,7})?(?P<close>\))?(?P<trailing>-)?$"
)
_SHAPE = re.compile(_PARTS)


def looks_numeric(cell: str) -> bool:
    """For one normalised cell, without any unit but a percent or currency sign."""
    found = _SHAPE.match(cell)
    return found is not None and found["after"] in (None, "%", *CURRENCIES)


def readings(cells: pl.Series) -> pl.DataFrame:
    """Each cell's value with `.` as the decimal mark, its value with `,`, and its `unit`. Null where it has none."""
    parts = cells.str.extract_groups(_PARTS).struct.unnest()
    unit = pl.coalesce("before", "after", pl.lit("")).replace({"\\": "¥", "円": "¥"})
    signs = [pl.col(name).is_not_null() & (pl.col(name) != "+") for name in ("open", "sign", "inner", "trailing")]
    minuses = pl.sum_horizontal(signs)
    sound = (minuses <= 1) & (pl.col("open").is_null() == pl.col("close").is_null())
    sound &= pl.col("before").is_null() | pl.col("after").is_null()
    # Shifting the exponent in the text rounds once; dividing by 100 afterwards would round twice.
    exponent = pl.col("exponent").str.replace("−", "-").cast(pl.Int32).fill_null(0) - 2 * (unit == "%").cast(pl.Int32)

    def value(mark: str, group: str) -> pl.Expr:
        shape = rf"^(?:[1-9][0-9]{{0,2}}(?:[{group}' ’][0-9]{{3}})+|[0-9]*)(?:[{mark}][0-9]*)?$"
        plain = pl.col("digits").str.replace_all(f"[{group}' ’]", "").str.replace(",", ".", literal=True)
        size = pl.format("{}e{}", plain, exponent).cast(pl.Float64, strict=False)
        return pl.when(sound & pl.col("digits").str.contains(shape)).then(size * (1 - 2 * minuses.cast(pl.Int32)))

    return parts.select(value(".", ",").alias("."), value(",", ".").alias(","), unit.alias("unit"))


def is_ambiguous(found: pl.DataFrame) -> pl.Series:
    """1,234 and 1.234 are either a little over one or over a thousand."""
    return (found["."] != found[","]).fill_null(False)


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


USUAL_GAPS = Gaps()
PADDED = r"^\s*[0０]\d+\s*$"  # as a code, 01 is neither 1 nor 0001


def guess_kind(name: str, cells: pl.Series, gaps: Gaps = USUAL_GAPS, prefer_numbers: bool = False) -> Kind | None:
    """What most of the cells are; None where they are all missing."""
    if prefer_numbers and cells.dtype == pl.Boolean:
        return "number"
    if cells.dtype != pl.String:
        return typed(cells.head(1), name).kind
    values = nameless(cells).str.replace(",", ".", literal=True).cast(pl.Float64, strict=False)
    if not prefer_numbers and values.has_nulls() and has_top_code(cells, gaps):
        return "category"
    if values.is_finite().sum() > len(cells) / 2:
        is_identifier = not prefer_numbers and (values.abs() > 2**53).sum() > len(cells) / 2 and has_long_digits(cells)
        return "category" if is_identifier else "number"
    filled = gaps.tidy(cells).drop_nulls()
    if len(filled) == 0:
        return "category" if gaps.blanked(cells).drop_nulls().n_unique() > 1 else None  # such as *, ** and ***
    if prefer_numbers and filled.str.to_lowercase().is_in(["true", "false"]).all():
        return "number"
    found = (
        readings(filled.replace(UNCOMPUTED, "0")).select(value=pl.coalesce(".", ","), unit="unit").drop_nulls("value")
    )
    plain = found.filter(pl.col("unit").is_in(["", "%", *CURRENCIES]))
    if len(plain) > len(filled) / 2 or (len(plain) > len(filled) / 5 and plain["value"].n_unique() > 10):
        return "number"
    some = filled.gather_every(len(filled) // 100 + 1).str.head(100).to_list()
    if sum(bool(date_readings(cell)) for cell in some) > len(some) / 2:
        return "date"
    if sum(parse_time(cell) is not None for cell in some) > len(some) / 2:
        return "time"
    # Many values with a unit typed after each are measurements; a few, like 10mg and 20mg, are groups.
    measured = found["value"].n_unique() > 10 and found["unit"].n_unique() <= 3
    return "number" if len(found) > 0.8 * len(filled) and (measured or prefer_numbers) else "category"


def has_top_code(cells: pl.Series, gaps: Gaps) -> bool:
    """A detection limit, such as <1, is none: it stands for a measurement."""
    if cells.dtype != pl.String or len(distinct := nameless(cells).unique()) > 100:
        return False
    return is_top_coded(set(gaps.tidy(distinct).drop_nulls()) - {narrow(cells.name)})


def has_codes(cells: pl.Series, gaps: Gaps, in_order: bool) -> bool:
    """Whether a column of mostly numbers, which is wanted as labels, has to be read as it is written.

    It has if some are padded, such as 01, or are no numbers, such as K7. Levels that are shown `in_order` may be words,
    and are else best left as numbers. Among clusters, 1.10 is not 1.1, and a word may stand for a gap.
    """
    if cells.dtype != pl.String:
        return False
    filled = gaps.tidy(cells).drop_nulls()
    if filled.str.contains(PADDED).any():
        return True
    if not in_order:
        return filled.str.contains(r"\d").all() and not filled.str.contains(r"^-?\d+(,\d{3})*(\.0+)?$").all()
    found = readings(filled)
    others = filled.filter(found["."].fill_null(found[","]).is_null() | (found["unit"] != found["unit"].mode().min()))
    # A lone word may be a footnote, and a repeated one the header or a total.
    words = others.filter(others.is_duplicated() & ~others.str.contains(SUMMARY_WORD) & (others != narrow(cells.name)))
    return len(words) > 0 or others.str.contains(r"^\S{0,8}\d\S{0,8}$").any()


def by_leading_number(cells: pl.Series) -> tuple[str, ...]:
    """The distinct codes, with 2 before 10 and 10+, and any words last."""
    codes = nameless(cells).str.strip_chars(INVISIBLE).drop_nulls().unique()
    sizes = _narrowed(codes).str.extract(r"^(-?[0-9]+(?:\.[0-9]+)?)").cast(pl.Float64).fill_null(float("inf"))
    return tuple(code for _, code in sorted(zip(sizes, codes, strict=True)) if code)


def has_long_digits(cells: pl.Series) -> bool:
    """Whether a column of whole numbers has one that a float would round."""
    cells = nameless(cells)
    whole = cells.cast(pl.Int128, strict=False) if cells.dtype == pl.String or cells.dtype.is_integer() else None
    if whole is None or not (whole.abs() > 2**53).any():
        return False
    return whole.count() == USUAL_GAPS.blanked(cells).count()


def decimal_mark(head: pl.DataFrame, usual: str | None) -> str | None:
    """What the columns of numbers show, else what is usual. A cell that needs the other mark is then a stray."""
    texts = [nameless(column) for column in head if column.dtype == pl.String]
    if usual == "." and not any(3 * column.str.contains("[,，]").sum() > len(column) for column in texts):
        return usual  # a rare 1,2 among whole numbers may be two answers
    cells = pl.concat([pl.Series([""]), *texts])
    found = readings(USUAL_GAPS.tidy(cells.filter(cells.str.contains("[.,．，]"))))
    support = {mark: (found[mark].is_not_null() & found[other].is_null()).sum() for mark, other in (".,", ",.")}
    if not any(support.values()) or (usual and support[usual]):
        return usual
    mark = max(support, key=support.__getitem__)
    # One slip of the finger must not multiply a whole column by a thousand.
    return None if usual and 10 * support[mark] < is_ambiguous(found).sum() else mark
