"""The block of data among a sheet's rows, and how any other row compares with it."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import islice
from statistics import median_high

from sureline.sources.files.cells.dates import date_readings, parse_time
from sureline.sources.files.cells.gaps import UNCOMPUTED, Gaps, narrow
from sureline.sources.files.cells.numbers import looks_numeric
from sureline.sources.files.layout.totals import SUMMARY_WORD

Row = tuple[str, ...]
Grid = list[list[str]]

COLUMNS_TO_LOOK_AT = 60
# What people type in place of a measurement, and slips such as 4O.
_RESULT = re.compile(
    r"(?i)[<>≤≥~].*|[-.,\dol]*\d[-.,\dol]*|n\.?[dt]\.?|b[dl][lq]|trace|absent|pending|lost|dead|fail(ed)?|error|tbd|"
    r"broken|refused|skipped|not? .*|欠席|故障|不検出|未検出|測定不[能可]"
)


def rows_of(grid: Grid, start: int = 0) -> Iterator[tuple[int, Row]]:
    """The rows that are not empty, with their indices, cut to what is worth comparing."""
    for r in range(start, len(grid)):
        if any(map(str.strip, grid[r])):
            yield r, tuple(narrow(cell[:200]) for cell in grid[r][:COLUMNS_TO_LOOK_AT])


def n_filled(row: Row) -> int:
    return len(row) - row.count("")


@lru_cache(2**14)
def shape(cell: str) -> str:
    """A "number", a "moment" (a date or time), a "measure" (a number with a unit), or a "word"."""
    if cell == UNCOMPUTED or looks_numeric(cell):
        return "number"
    if re.search(r"\d", cell) and (date_readings(cell) or parse_time(cell) is not None):
        return "moment"
    return "measure" if re.fullmatch(r"-?[\d.,]*\d ?\D{1,4}", cell) else "word"


@dataclass(frozen=True)
class Block:
    body: Sequence[Row]  # rows that are nearly all data
    gaps: Gaps

    @cached_property
    def usual(self) -> int:
        """How many cells a row fills."""
        return median_high(map(n_filled, self.body))

    @cached_property
    def columns(self) -> list[Counter[str]]:
        return [Counter(row[j] for row in self.body if j < len(row)) for j in range(max(map(len, self.body)))]

    @cached_property
    def shapes(self) -> list[str]:
        """Of most cells in each column. Labels such as 6-MP look like measures, so nearly all must."""
        found = []
        for column in self.columns:
            counts = Counter(shape(cell) for cell in column.elements() if not self.gaps.has(cell))
            best, n = (*counts.most_common(1), ("word", 0))[0]
            found.append(best if n > counts.total() * (0.8 if best == "measure" else 0.5) else "word")
        return found

    def split(self, row: Row) -> tuple[list[str], list[str]]:
        """A row's cells in the columns of values: those that are values, and those that are words."""
        values: list[str] = []
        words: list[str] = []
        for cell, kind in zip(row, self.shapes, strict=False):
            if kind != "word" and not self.gaps.has(cell):
                (values if shape(cell) in (kind, "number", "moment") else words).append(cell)
        return values, words

    def is_full(self, row: Row) -> bool:
        """Not a title, a comment or a `key: value` line."""
        is_keyed = row[0].startswith("# ") or row[0].endswith((":", "="))
        return n_filled(row) >= max(min(2, self.usual), self.usual / 2) and not is_keyed

    def is_data(self, row: Row) -> bool:
        values, words = self.split(row)
        return len(values) > 3 * len(words)

    def is_wordy(self, row: Row) -> bool:
        values, words = self.split(row)
        return len(words) > len(values)

    def has_results(self, row: Row) -> bool:
        """Whether its words are those that stand in for measurements."""
        words = self.split(row)[1]
        return bool(words) and all(map(_RESULT.fullmatch, words))

    def label_votes(self, row: Row) -> tuple[int, int]:
        """How many of a row's labels are like those of their column, and how many are unlike them."""
        like = unlike = 0
        for cell, kind, column in zip(row, self.shapes, self.columns, strict=False):
            others = column - Counter([cell] if row in self.body else [])
            if kind == "word" and any(others):
                forms = {re.sub(r"\d+", "0", each) for each in others if re.search(r"\d", each)}
                is_coded = sum(n for each, n in others.items() if re.search(r"\d", each)) >= 0.7 * others.total()
                is_like = cell in others or (is_coded and re.sub(r"\d+", "0", cell) in forms)
                like += bool(cell) and is_like
                unlike += not is_like and (
                    not cell or min(others.values()) > 1 or (is_coded and not cell[-1].isdigit())
                )
        return like, unlike

    def is_heading(self, row: Row, other_evidence: bool = False) -> bool:
        """Whether a row differs from the data in more ways than a slip or a remark would explain."""
        (values, words), (like, unlike) = self.split(row), self.label_votes(row)
        return (
            bool(words)
            and not (values or like or self.has_results(row))
            and len(set(words)) + unlike + other_evidence > 1
        )

    def end(self, grid: Grid, start: int, above: Collection[Row]) -> int:
        """Where notes or a second table begin, after an empty row. The rows `above` the data may come again."""
        filled = [r for r in range(start, len(grid)) if any(map(str.strip, grid[r]))]
        breaks = [r for r, before in zip(filled[1:], filled, strict=False) if r > before + 1]
        is_double_spaced = len(breaks) > max(len(filled) / 2, 5)
        for r in (breaks[-20:] if is_double_spaced else breaks) if set(self.shapes) != {"word"} else ():
            following = (row for _, row in rows_of(grid, r) if n_filled(row) > 1 or not self._is_remark(row))
            first = next(following, None)
            if first is None:
                return r if self.usual > 1 else len(grid)
            is_ours = sorted(first) in map(sorted, above) or not self._is_remark(first) or self.label_votes(first)[0]
            if is_ours or re.search(SUMMARY_WORD, first[0]):
                continue
            is_table = self.is_heading(first, n_filled(first) != self.usual) and not is_double_spaced
            if is_table or not any(self.is_data(row) and not self._is_remark(row) for row in islice(following, 500)):
                return r
        return len(grid)

    def _is_remark(self, row: Row) -> bool:
        """A note can hold a number, as in `slope, 1.2`, but fills fewer cells than any row of data."""
        is_thin = n_filled(row) <= self.usual / 2 and n_filled(row) < min(
            map(n_filled, self.body[:-10] or self.body[:1])
        )
        if (is_thin and shape(next(filter(None, row), "")) == "word") or re.fullmatch("n|件数", row[0]):
            return not self.label_votes(row)[0]
        return not (self.is_data(row) or self.has_results(row) or all(map(self.gaps.has, row)))
