"""Where the table is among titles, units and empty rows."""

import re
import unicodedata
from collections import Counter
from dataclasses import dataclass
from functools import cached_property
from statistics import median_high

from sureline.errors import SurelineError
from sureline.names import name_key
from sureline.sources.files.dates import date_readings, parse_time
from sureline.sources.files.gaps import is_gap_among_numbers
from sureline.sources.files.numbers import looks_numeric
from sureline.sources.files.options import ReadOptions

Grid = list[list[str]]

ROWS_TO_LOOK_AT = 120
_UNIT = re.compile(
    r"[(\[].*[)\]]|[-%‰°1]|units?:?|単位|(?:[kmcμun]?(?:g|m|s|l|mol|pa|hz|v|w|j)|°[cf]|min|sec|h|days?|years?|yrs?|"
    r"grams?|lbs?|ppm|usd|eur|jpy|yen|[円歳年日人個回])[23]?(?:/\w+)?"
)


@dataclass(frozen=True)
class Layout:
    header: list[str]  # a name for each column of the grid; empty where it has none
    header_row: int  # rows count from 1; 0 where there is no header
    n_before: int  # rows before the data
    units: list[str]

    @property
    def description(self) -> list[str]:
        found = [f"header in row {self.header_row}"] if self.header_row > 1 else []
        found += [f"units row skipped ({', '.join(self.units[:4])})"] if self.units else []
        return found


def find_layout(grid: Grid, options: ReadOptions, label: str) -> Layout:
    top = _Top.of(grid)
    if not top.rows:
        raise SurelineError(f"{label} is empty. Give a table with a header and some rows.")
    if options.header_row == 0:
        return Layout([f"column{j + 1}" for j in range(top.width)], 0, 0, [])
    header = top.header(options.expected) if options.header_row is None else options.header_row - 1
    if header is None:
        raise SurelineError(
            f"{label} seems to have no header: its first rows are all data. Add a row of column names, or give "
            "--header-row: its number, or 0 to call the columns column1, column2 and so on."
        )
    if not 0 <= header < len(grid) or not any(map(str.strip, grid[header])):
        raise SurelineError(f"Row {header + 1} of {label} is empty, so it cannot be the header. Check --header-row.")
    following = next((r for r in top.rows if r > header), None)
    units = following if following is not None and top.is_units(following) else None
    return Layout(
        header=[" ".join(cell.replace("\ufeff", "").split()) for cell in grid[header]],
        header_row=header + 1,
        n_before=(header if units is None else units) + 1,
        units=[] if units is None else [cell.strip() for cell in grid[units] if cell.strip()],
    )


def count_expected(cells: list[str], expected: tuple[str, ...]) -> int:
    return len({name_key(cell) for cell in cells} & {name_key(name) for name in expected})


@dataclass(frozen=True)
class _Top:
    """The first rows that are not empty, by their index in the grid."""

    rows: dict[int, list[str]]
    width: int

    @classmethod
    def of(cls, grid: Grid) -> "_Top":
        filled = [r for r, row in enumerate(grid[: 20 * ROWS_TO_LOOK_AT]) if any(map(str.strip, row))]
        width = max((len(grid[r]) for r in filled[:ROWS_TO_LOOK_AT]), default=0)
        rows = {r: [unicodedata.normalize("NFKC", cell).strip() for cell in grid[r]] for r in filled[:ROWS_TO_LOOK_AT]}
        return cls({r: row + [""] * (width - len(row)) for r, row in rows.items()}, width)

    @cached_property
    def values(self) -> dict[int, list[bool]]:
        """Which cells are numbers, dates or times."""
        return {r: list(map(_is_value, row)) for r, row in self.rows.items()}

    @cached_property
    def numeric(self) -> list[bool]:
        """Which columns hold values, judging by the later rows."""
        later = list(self.rows)[len(self.rows) // 2 :]
        values = [sum(self.values[r][j] for r in later) for j in range(self.width)]
        filled = [sum(not is_gap_among_numbers(self.rows[r][j]) for r in later) for j in range(self.width)]
        return [2 * n >= total > 0 for n, total in zip(values, filled, strict=True)]

    @cached_property
    def full(self) -> list[int]:
        """Rows with enough cells to be a header."""
        counts = {r: sum(map(bool, row)) for r, row in self.rows.items()}
        usual = median_high(list(counts.values())[len(counts) // 2 :])
        return [r for r, count in counts.items() if count >= max(min(2, usual), usual / 2)]

    @cached_property
    def label_uses(self) -> Counter[tuple[int, str]]:
        """A header that is repeated further down counts once."""
        distinct = {tuple(row) for row in self.rows.values()}
        return Counter((j, cell) for row in distinct for j, cell in enumerate(row) if not self.numeric[j])

    def has_common_label(self, r: int) -> bool:
        return any(cell and self.label_uses[j, cell] > 2 for j, cell in enumerate(self.rows[r]))

    def is_data(self, r: int) -> bool:
        has_value = any(value and numeric for value, numeric in zip(self.values[r], self.numeric, strict=True))
        under = self._under_numbers(r)
        # A name with no measurements is data. Na, however, heads a column of sodium.
        has_only_gaps = all(is_gap_among_numbers(cell) and not re.fullmatch("[A-Z][a-z]+", cell) for cell in under)
        return has_value or has_only_gaps or self.has_common_label(r) or all(map(is_gap_among_numbers, self.rows[r]))

    def is_units(self, r: int) -> bool:
        """Words under every column of numbers, and nothing that could be a mistyped number."""
        under = self._under_numbers(r)
        words = [cell for cell in under if not is_gap_among_numbers(cell)]
        if not words or self.has_common_label(r) or r == max(self.rows):
            return False
        if self._has_known_units(r):
            return not all(word == "1" for word in words)
        return not any(re.match(r"\W*\d", word) for word in words) and len(set(self.rows[r])) > 1

    def header(self, expected: tuple[str, ...]) -> int | None:
        guess = self._header_by_shape()
        named = {r: count_expected(self.rows[r], expected) for r in self.rows if not self.has_common_label(r)}
        named = {r: count for r, count in named.items() if r in self.full or (guess is None and count)}
        if named and max(named.values()) > named.get(-1 if guess is None else guess, 0):
            return max(named, key=lambda r: named[r])
        return guess

    def _header_by_shape(self) -> int | None:
        """The last row of words before the first long run of data."""
        if not any(self.numeric):
            return self.full[0]
        runs: list[tuple[list[int], list[int]]] = [([], [])]
        for r in self.full:
            if not self.is_data(r) and runs[-1][1]:
                runs.append(([], []))
            runs[-1][self.is_data(r)].append(r)
        enough = min(10, max(len(data) for _, data in runs))
        words, data = next(run for run in runs if len(run[1]) >= enough)
        if words:
            headers = [r for r in words if not self._has_known_units(r) and not self._has_mistyped_number(r)]
            return headers[-1] if headers else words[0]
        # Names can be numbers, such as years, but then another name stands out.
        first = data[0]
        stands_out = any(not value for value, cell in zip(self.values[first], self.rows[first], strict=True) if cell)
        return first if stands_out and not self.has_common_label(first) else None

    def _has_known_units(self, r: int) -> bool:
        under = [cell for cell in self._under_numbers(r) if cell]
        known = sum(bool(_UNIT.fullmatch(cell.lower())) for cell in under)
        return 2 * known > len(under) and not any(_is_value(cell) and cell != "1" for cell in under)

    def _has_mistyped_number(self, r: int) -> bool:
        return any(re.match(r"\W*\d", cell) for cell in self._under_numbers(r))

    def _under_numbers(self, r: int) -> list[str]:
        return [cell for cell, numeric in zip(self.rows[r], self.numeric, strict=True) if numeric]


def _is_value(cell: str) -> bool:
    if looks_numeric(cell) or re.fullmatch(r"-?[\d.,]*\d ?[^\d]{1,4}", cell):
        return True
    return any(map(str.isdigit, cell)) and (bool(date_readings(cell)) or parse_time(cell) is not None)
