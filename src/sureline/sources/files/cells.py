"""From a column of cells to typed values. Nothing is guessed silently: a doubtful cell is a fault."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import Vector
from sureline.formatting import Kind
from sureline.sources.files.dates import date_readings, parse_time
from sureline.sources.files.label_cells import LabelParser
from sureline.sources.files.numbers import CURRENCIES, is_ambiguous, mark_evidence, readings
from sureline.sources.files.options import DATE_ORDERS
from sureline.sources.files.tidying import tidy
from sureline.sources.files.timestamps import regular_dates, regular_times
from sureline.sources.frames import as_feature, as_kind, factorize, typed
from sureline.table.batch import Values


@dataclass(frozen=True)
class Ambiguity:
    """A cell with two readings. It stops even a prediction, since one option settles the whole column."""

    index: int
    readings: str
    remedy: str


@dataclass(frozen=True)
class Parsed:
    values: Values
    strays: list[int] = field(default_factory=list)  # cells that are neither of the column's kind nor gaps
    ambiguity: Ambiguity | None = None
    spellings: pl.Series | None = None  # of labels: every text in the cells is among these


def guess_kind(name: str, cells: pl.Series, prefer_numbers: bool = False) -> Kind | None:
    """What most of the cells are; None where they are all missing."""
    if cells.dtype != pl.String:
        return as_feature(typed(cells.head(1), name), name, 0).kind
    if cells.str.replace(",", ".", literal=True).cast(pl.Float64, strict=False).is_finite().sum() > len(cells) / 2:
        return "number"
    filled = tidy(cells).drop_nulls()
    if len(filled) == 0:
        return None
    found = readings(filled).select(value=pl.coalesce(".", ","), unit="unit").drop_nulls("value")
    plain = found.filter(pl.col("unit").is_in(["", "%", *CURRENCIES]))
    if len(plain) > len(filled) / 2 or (len(plain) > len(filled) / 5 and plain["value"].n_unique() > 10):
        return "number"
    some = filled.gather_every(len(filled) // 100 + 1).to_list()
    if sum(bool(date_readings(cell)) for cell in some) > len(some) / 2:
        return "date"
    if sum(parse_time(cell) is not None for cell in some) > len(some) / 2:
        return "time"
    # Many values with a unit typed after each are measurements; a few, like 10mg and 20mg, are groups.
    measured = found["value"].n_unique() > 10 and found["unit"].n_unique() <= 3
    return "number" if len(found) > 0.8 * len(filled) and (measured or prefer_numbers) else "category"


def decimal_evidence(cells: pl.Series) -> Counter[str]:
    """Counts of the cells that need the mark '.', that need ',', and that allow either ('?')."""
    if cells.dtype != pl.String:
        return Counter()
    found = readings(tidy(cells.filter(cells.str.contains("[.,．，]"))))
    return +Counter({**mark_evidence(found), "?": int(is_ambiguous(found).sum())})


@dataclass
class ColumnParser:
    """Reads one column chunk by chunk. What the first cells settle then holds for the rest."""

    name: str
    kind: Kind
    decimal: str | None = None
    date_order: str | None = None
    unit: str | None = None
    had_bare: bool = False  # some number but zero had no unit
    grouped: bool = False  # some 1,234 was read as over a thousand
    labels: LabelParser = field(default_factory=LabelParser)

    def parse(self, cells: pl.Series) -> Parsed:
        if cells.dtype != pl.String:
            values = as_kind(typed(cells, self.name), self.name, self.kind)
            return self._without_unit(np.asarray(values)) if self.kind == "number" else Parsed(values)
        if self.kind == "category":
            return Parsed(self.labels.parse(cells), spellings=self.labels.spellings)
        return self._numbers(cells) if self.kind == "number" else self._moments(cells)

    @property
    def remarks(self) -> list[str]:
        """How cells were read, where that is more than their face value."""
        found = {
            "decimal comma": self.decimal == "," and self.kind == "number",
            f"1{',' if self.decimal == '.' else '.'}234 read as 1234": self.grouped,
            "12% read as 0.12": self.unit == "%",
            f"in {self.unit}": self.unit not in (None, "", "%"),
            "dates, counted in days": self.kind == "date",
            "times, counted in hours": self.kind == "time",
        }
        return [remark for remark, applies in found.items() if applies]

    def _numbers(self, cells: pl.Series) -> Parsed:
        values = self._bare_numbers(cells)
        bare = np.flatnonzero(~np.isnan(values))
        if len(bare) == len(cells):
            return self._without_unit(values)
        rest = np.flatnonzero(np.isnan(values) & cells.is_not_null().to_numpy())
        text = tidy(cells.gather(rest))
        rest, text = rest[text.is_not_null().to_numpy()], text.drop_nulls()
        strays, ambiguity = [], None
        if len(rest):
            found = readings(text)
            doubtful = is_ambiguous(found)
            if doubtful.any() and self.decimal is None:
                k = doubtful.arg_max() or 0
                either = f"{found['.'][k]:g} or {found[','][k]:g}"
                ambiguity = Ambiguity(int(rest[k]), either, "Give the decimal mark: --decimal . or --decimal ,")
            first, second = (",", ".") if self.decimal == "," else (".", ",")
            self.grouped |= bool((doubtful & (found[first].abs() > found[second].abs())).any())
            value = found[first].fill_null(found[second])
            if self.unit is None:
                n_bare = len(cells) + 1 if self.had_bare else len(bare)  # those of earlier chunks outvote any unit
                self.unit = _commonest_unit(found["unit"].filter(value.is_not_null()), n_bare)
            fits = (found["unit"] == self.unit) | ((found["unit"] == "") & self._allows_bare())
            values[rest] = value.set(~fits, None).to_numpy()
            strays = rest[np.isnan(values[rest])].tolist()
        strays = sorted([*strays, *bare[self._without_unit(values[bare]).strays].tolist()])
        values[strays] = np.nan
        return Parsed(values, strays, ambiguity)

    def _without_unit(self, values: Vector) -> Parsed:
        """12 among percentages may be 12% or 1200%, however far apart in the file they are."""
        if self._allows_bare():
            self.had_bare = self.had_bare or bool((np.abs(values) > 0).any())
            return Parsed(values)
        is_stray = np.abs(values) > 0
        return Parsed(np.where(is_stray, np.nan, values), np.flatnonzero(is_stray).tolist())

    def _bare_numbers(self, cells: pl.Series) -> Vector:
        """Cells of only digits and marks, which need no taking apart. NaN for the others."""
        simple = cells
        if self.decimal != ".":
            simple = cells.set(cells.str.contains(".", literal=True).fill_null(False), None)
            simple = simple.str.replace(",", ".", literal=True) if self.decimal == "," else simple
        values = simple.cast(pl.Float64, strict=False)
        if self.decimal is not None and values.null_count() > cells.null_count():
            group = "," if self.decimal == "." else "."
            thousands = f"^-?[1-9][0-9]{{0,2}}[{group}][0-9]{{3}}"
            is_grouped = cells.str.contains(f"{thousands}(?:[{group}][0-9]{{3}})*(?:[{self.decimal}][0-9]+)?$")
            if is_grouped.any():
                self.grouped = self.grouped or cells.str.contains(f"{thousands}$").any()
                digits = cells.str.replace_all(group, "", literal=True).str.replace(",", ".", literal=True)
                values = digits.cast(pl.Float64, strict=False).zip_with(is_grouped, values)
        return values.to_numpy(writable=True)

    def _allows_bare(self) -> bool:
        return self.unit in (None, "", *CURRENCIES)

    def _moments(self, cells: pl.Series) -> Parsed:
        values = regular_dates(cells, self.date_order) if self.kind == "date" else regular_times(cells)
        rest = np.flatnonzero(np.isnan(values) & cells.is_not_null().to_numpy())
        if len(rest) == 0:
            return Parsed(values)
        codes, written = factorize(cells.gather(rest))
        distinct, ambiguity = tidy(written), None
        texts = distinct.fill_null("").to_list()
        if self.kind == "time":
            known = list(map(parse_time, texts))
        else:
            found = list(map(date_readings, texts))
            order, doubtful = self._settle_order(found)
            known = [each.get(order) for each in found]
            if doubtful is not None:
                remedy = "Give the order of day, month and year: --date-order dmy, mdy or ymd."
                ambiguity = Ambiguity(int(rest[np.argmax(codes == doubtful)]), "more than one date", remedy)
        values[rest] = np.array(known, dtype=np.float64)[codes]
        is_stray = np.isnan(values[rest]) & distinct.is_not_null().to_numpy()[codes]
        return Parsed(values, rest[is_stray].tolist(), ambiguity)

    def _settle_order(self, found: list[dict[str, float]]) -> tuple[str, int | None]:
        """The order that reads the most cells, and a cell on which another order that does as well disagrees."""
        if self.date_order is not None:
            return self.date_order, None
        reads = {order: sum(order in each for each in found) for order in DATE_ORDERS}
        best = [order for order in DATE_ORDERS if reads[order] == max(reads.values())]
        if len(best) == 1:
            self.date_order = best[0]
        disputed = (k for k, each in enumerate(found) if len({each.get(order) for order in best}) > 1)
        return best[0], next(disputed, None)


def _commonest_unit(units: pl.Series, n_bare: int) -> str:
    counts = Counter(dict(units.value_counts().sort(units.name).iter_rows()))
    counts[""] += n_bare
    unit = counts.most_common(1)[0][0]
    # A currency sign on only some of the amounts changes nothing.
    return next((each for each, _ in counts.most_common() if each in CURRENCIES), "") if unit == "" else str(unit)
