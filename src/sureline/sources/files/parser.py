"""From a column of cells to typed values. Nothing is guessed silently: a doubtful cell is a fault."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Any

import numpy as np
import polars as pl

from sureline.arrays import AnyArray, Vector
from sureline.notes.reading import Way
from sureline.policy import POLICY
from sureline.sources.files.cells import (
    CURRENCIES,
    INVISIBLE,
    LAP,
    PADDED,
    UNCOMPUTED,
    Gaps,
    date_readings,
    is_ambiguous,
    on_the_hour,
    parse_time,
    readings,
)
from sureline.sources.files.options import DATE_ORDERS, ReadOptions
from sureline.sources.frames import as_kind, codes_among, factorize, nameless, typed
from sureline.table.batch import Category, Values
from sureline.table.labels import label_text
from sureline.table.table import Column

DITTO = ("〃", "同上")  # the label above


@dataclass(frozen=True)
class Parsed:
    values: Values
    strays: list[int] = field(default_factory=list)  # cells that are neither of the column's kind nor gaps
    # For a cell, the option that would settle it, and what each value would make of it. It stops even a prediction.
    ambiguous: dict[int, tuple[str, dict[str, str]]] = field(default_factory=dict)


@dataclass
class ColumnParser:
    """Reads one column chunk by chunk. What the first cells settle then holds for the rest."""

    column: Column  # any unit is a model's, and a cell in another is a stray
    options: ReadOptions
    decimal: str | None = None
    holds_codes: bool = False  # mostly numbers, which only stand for labels
    value_labels: Mapping[Any, str] = field(default_factory=dict)  # by code, as an SPSS or Stata file declares them
    unit: str | None = None
    last_label: str = DITTO[0]  # of the chunk before
    had_bare: bool = False  # some number but zero had no unit
    grouped: bool = False  # some 1,234 was read as over a thousand

    def __post_init__(self) -> None:
        self.name, self.kind = self.column.name, self.column.kind
        self.gaps, self.date_order = Gaps.of(self.options), self.options.date_order
        gaps = self.gaps.as_among_numbers() if self.holds_codes else self.gaps
        self.labels = LabelParser(gaps, trims=self.options.labels != "exact")

    def parse(self, cells: pl.Series) -> Parsed:
        cells = self.gaps.blanked(cells) if self.gaps.given else nameless(cells)
        if self.value_labels and self.kind == "category":
            cells = labelled(cells, self.value_labels)
        if cells.dtype != pl.String:
            values = as_kind(typed(cells, self.name), self.name, self.kind)
            return self._without_unit(np.asarray(values)) if self.kind == "number" else Parsed(values)
        return {"category": self._labels, "number": self._numbers}.get(self.kind, self._moments)(cells)

    @property
    def ways(self) -> list[Way]:
        found: dict[Way, bool] = {
            "decimal comma": self.decimal == "," and self.kind == "number",
            "comma groups" if self.decimal == "." else "point groups": self.grouped,
            "percent": self.unit == "%",
            "unit": self.unit not in (None, "", "%"),
            "date": self.kind == "date",
            "time": self.kind == "time",
            "trimmed": self.kind == "category" and self.labels.has_merged,
        }
        return [way for way, applies in found.items() if applies]

    def _labels(self, cells: pl.Series) -> Parsed:
        labels = self.labels.parse(cells)
        if self.labels.spellings.is_in(DITTO).any():
            above = cells.set(cells.is_in([*DITTO, ""]), None).forward_fill().fill_null(self.last_label)
            labels = self.labels.parse(cells := above.zip_with(cells.is_in(DITTO).fill_null(False), cells))
        self.last_label = next(filter(None, cells.tail(100).reverse()), self.last_label)
        unread = self.labels.spellings.is_in([UNCOMPUTED, *DITTO]).any()
        strays = cells.is_in([UNCOMPUTED, *DITTO]).arg_true().to_list() if unread else []
        return Parsed(labels, strays)

    def _numbers(self, cells: pl.Series) -> Parsed:
        if self.holds_codes and (is_padded := cells.str.contains(PADDED)).any():  # though the first rows had none
            return Parsed(self._bare_numbers(cells), is_padded.arg_true().to_list())
        values = self._bare_numbers(cells)
        bare = np.flatnonzero(~np.isnan(values))
        if len(bare) == len(cells) and not self.gaps.numbers:
            return self._without_unit(values)
        rest = np.flatnonzero(np.isnan(values) & cells.is_not_null().to_numpy())
        text = self.gaps.tidy(cells.gather(rest))
        if len(bare) == 0 and text.is_in(["TRUE", "FALSE", "True", "False"]).all():
            text = text.str.to_lowercase().replace({"true": "1", "false": "0"})
        rest, text = rest[text.is_not_null().to_numpy()], text.drop_nulls()
        strays, ambiguous = [], {}
        if len(rest):
            found = readings(text)
            doubtful = is_ambiguous(found)
            if doubtful.any() and self.decimal is None:
                k = doubtful.arg_max() or 0
                ambiguous[int(rest[k])] = "decimal", {mark: f"{found[mark][k]:g}" for mark in ".,"}
            first, second = (",", ".") if self.decimal == "," else (".", ",")
            self.grouped |= bool((doubtful & (found[first].abs() > found[second].abs())).any())
            # Beside decimal points, 1,2 may be a list or a slip. Only the user can say that a file mixes marks.
            is_settled = self.decimal is not None and self.options.decimal is None
            value = found[first] if is_settled else found[first].fill_null(found[second])
            if self.unit is None:
                n_bare = len(cells) + 1 if self.had_bare else len(bare)  # those of earlier chunks outvote any unit
                self.unit = _commonest_unit(found["unit"].filter(value.is_not_null()), n_bare)
                self.unit = self.unit and (self.column.unit or self.unit)
            fits = (found["unit"] == self.unit) | ((found["unit"] == "") & self._allows_bare())
            values[rest] = value.set(~fits, None).to_numpy()
            strays = rest[np.isnan(values[rest])].tolist()
        strays = sorted([*strays, *bare[self._without_unit(values[bare]).strays].tolist()])
        values[strays] = values[np.isin(values, self.gaps.numbers)] = np.nan
        return Parsed(values, strays, ambiguous)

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
        if self.kind == "time" and cells.str.contains(LAP).any():
            cells = cells.str.replace(r"^(\d+:\d\d)$", "${1}.0")  # beside 12:30.5, 13:02 is minutes too
        rest, hours = on_the_hour(cells)
        codes, written = factorize(rest)
        distinct, ambiguous = self.gaps.tidy(written), {}
        texts = distinct.fill_null("").to_list()
        if self.kind == "time":
            known = list(map(parse_time, texts))
        else:
            found = list(map(date_readings, texts))
            order, doubtful = self._settle_order(found)
            known, hours = [each.get(order) for each in found], hours / 24
            if doubtful is not None:
                days = {order: str(np.datetime64(int(day // 1), "D")) for order, day in found[doubtful].items()}
                ambiguous[int(np.argmax(codes == doubtful))] = "date_order", days
        values = np.array([*known, None], dtype=np.float64)[codes] + hours
        is_stray = np.isnan(values) & np.append(distinct.is_not_null(), False)[codes]
        return Parsed(values, np.flatnonzero(is_stray).tolist(), ambiguous)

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


def labelled(codes: pl.Series, value_labels: Mapping[Any, str]) -> pl.Series:
    """Each code's label. One without a label is written out."""
    texts = {code: value_labels.get(code) or label_text(code) for code in codes.drop_nulls().unique()}
    return codes.replace_strict(texts, default=None, return_dtype=pl.String)


def _commonest_unit(units: pl.Series, n_bare: int) -> str:
    counts = Counter(dict(units.value_counts().sort(units.name).iter_rows()))
    counts[""] += n_bare
    unit = counts.most_common(1)[0][0]
    # A currency sign on only some of the amounts changes nothing.
    return next((each for each, _ in counts.most_common() if each in CURRENCIES), "") if unit == "" else str(unit)


class LabelParser:
    """Each spelling is cleaned once, however many rows have it, and most chunks bring no new one."""

    def __init__(self, gaps: Gaps, trims: bool) -> None:
        self.gaps, self.trims, self.has_merged = gaps, trims, False
        self.spellings = pl.Series(dtype=pl.String)  # every text in the last chunk is among these
        self._levels: Sequence[str] = []
        self._merged: AnyArray | None = None  # each spelling's level, where cleaning changed any

    def parse(self, cells: pl.Series) -> Category:
        codes = self._known_codes(cells)
        if codes is None:
            codes, self.spellings = factorize(cells)
            levels, self._merged = self.gaps.blanked(self.spellings), None
            levels = levels.str.strip_chars(INVISIBLE) if self.trims else levels
            if not levels.equals(self.spellings):
                merged, levels = factorize(levels)
                self.has_merged |= bool(np.count_nonzero(merged >= 0) > len(levels))
                self._merged = np.append(merged, np.int32(-1))
            self._levels = levels.to_list() if len(levels) <= POLICY.most_terms else PackedLabels.of(levels)
        return Category(codes if self._merged is None else self._merged[codes], self._levels)

    def _known_codes(self, cells: pl.Series) -> AnyArray | None:
        if not 0 < len(self.spellings) <= POLICY.most_terms:
            return None
        codes = codes_among(cells, self.spellings)
        return codes if np.count_nonzero(codes < 0) == cells.null_count() else None


@dataclass(frozen=True, eq=False)
class PackedLabels(Sequence[str]):
    """Being arrays, they cost a pass nothing until one is asked for: the spool maps arrays rather than reading them."""

    text: AnyArray  # UTF-8
    edges: AnyArray

    @classmethod
    def of(cls, labels: pl.Series) -> "PackedLabels":
        text = np.frombuffer(labels.str.join("").item().encode(), np.uint8)
        return cls(text, np.append(0, np.cumsum(labels.str.len_bytes().to_numpy(), dtype=np.int64)))

    def __len__(self) -> int:
        return len(self.edges) - 1

    def __sizeof__(self) -> int:
        return self.text.nbytes + self.edges.nbytes

    def __iter__(self) -> Iterator[str]:
        if len(self) and self.text.all():  # so a zero byte can part them
            return iter(np.insert(self.text, self.edges[1:-1], 0).tobytes().decode().split("\0"))
        text = self.text.tobytes()
        return (text[start:stop].decode() for start, stop in pairwise(self.edges.tolist()))

    def __getitem__(self, index: Any) -> Any:
        k = range(len(self))[index]
        if isinstance(k, range):
            return [self[each] for each in k]
        return self.text[self.edges.item(k) : self.edges.item(k + 1)].tobytes().decode()
