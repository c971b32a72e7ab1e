"""A sheet's layout: first its block of data, then the header above it, then what follows."""

import re
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import dropwhile, islice, pairwise, zip_longest
from statistics import median_high

from sureline.doors import offering, option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import name_key
from sureline.notes.reading import Aside
from sureline.sources.files.cells import UNCOMPUTED, Gaps, date_readings, looks_numeric, narrow, parse_time
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.totals import SUMMARY_WORD

Row = tuple[str, ...]
Grid = list[list[str]]

COLUMNS_TO_LOOK_AT = 60
# What people type in place of a measurement, and slips such as 4O.
_RESULT = re.compile(
    r"(?i)[<>≤≥~].*|[-.,\dol]*\d[-.,\dol]*|n\.?[dt]\.?|b[dl][lq]|trace|absent|pending|lost|dead|fail(ed)?|error|tbd|"
    r"broken|refused|skipped|not? .*|欠席|故障|不検出|未検出|測定不[能可]"
)


def filled_rows(grid: Grid, start: int = 0) -> Iterator[tuple[int, Row]]:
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
class DataBlock:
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
            following = (row for _, row in filled_rows(grid, r) if n_filled(row) > 1 or not self._is_remark(row))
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


ROWS_TO_LOOK_AT = 300
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[-%‰°1]|units?:?|単位|(?:[kmcμun]?(?:g|m|s|l|mol|pa|hz|v|w|j)|°[cf]|min|sec|h|days?|years?|"
    r"yrs?|grams?|lbs?|ppm|usd|eur|jpy|yen|[円歳年日人個回])[23]?(?:/\w+)?"
)


@dataclass(frozen=True)
class SheetLayout:
    block: DataBlock
    header: list[int]  # rows are indices in the grid
    start: int  # the first row after the header and units
    aside: dict[Aside, list[int]]
    above: list[Row]  # joined files repeat these among the data
    span: range  # the numbers of the rows that may hold data


def find_layout(grid: Grid, options: ReadOptions, label: str) -> SheetLayout:
    first, given = options.span.start - 1, options.header_row
    limit = ROWS_TO_LOOK_AT + min(max(first, given or 0), 10_000)
    rows = {r: row for r, row in islice(filled_rows(grid), limit) if r + 1 < options.span.stop}
    if not rows:
        raise SurelineError(_("{file} is empty. Give a table with a header and some rows.", file=label))
    if given and given - 1 not in rows:
        raise SurelineError(
            _(
                "Row {row} of {file} is empty, so it cannot be the header. Check {option}.",
                row=given,
                file=label,
                option=option("header_row"),
            )
        )
    asked = {r: count_expected(row, options.expected) for r, row in rows.items()}
    named = max(rows, key=lambda r: (asked[r], n_filled(rows[r]) > 1, -r)) if any(asked.values()) else None
    named = named if given is None else given - 1 if given else None
    run = [r for r in rows if r >= first > 0] or _main_run(rows, named)
    body = list(dropwhile(lambda row: {*map(shape, row)} == {"word"}, map(rows.__getitem__, run)))
    body = body if 4 * len(body) >= len(run) else [rows[r] for r in run]
    block = DataBlock(body[len(body) // 3 :][-100:], Gaps.of(options))
    top = _HeaderSearch(rows, block, {r for r in rows if asked[r]})
    data = first or top.first_data_row(run, -1 if named is None else named)
    header: list[int] = []
    units: list[int] = []
    if given != 0:
        name_row = given - 1 if given else top.name_row(run, data, named)
        if name_row is None or name_row >= first > 0:
            message = _(
                "{file} seems to have no header: its first rows are like the data. Add a row of column names, or give "
                "{option}: its number, or 0 to call the columns column1, column2 and so on.",
                file=label,
                option=option("header_row"),
            )
            choices = {0: _("There is no header."), min(rows) + 1: _("The first row is the header.")}
            raise offering(message, "header_row", choices)
        header, units = top.continued(name_row, first or max(rows), is_certain=first > 0)
    start = max(header + units) + 1 if header else first or top.after_preamble(data)
    titles = [r for r in rows if r < (header[0] if header else start)]
    above = [row for r, row in rows.items() if r < start]
    return SheetLayout(block, header, start, {"title row": titles, "units row": units}, above[-12:], options.span)


def count_expected(cells: Row, expected: tuple[str, ...]) -> int:
    return len(set(map(name_key, cells)) & set(map(name_key, expected)))


def _main_run(rows: dict[int, Row], named: int | None) -> list[int]:
    """The rows of the first table worth the name, or of the one under the names asked for."""
    runs: list[list[int]] = []
    n_values = {r: sum(shape(cell) != "word" for cell in row) for r, row in rows.items()}
    valued, seen = {r for r in rows if n_values[r]}, set()
    for r, row in rows.items():
        is_joined = row in seen or (r + 1 not in valued and rows.get(r + 1) in seen)
        if not runs or not (r - 1 in rows or r in valued or is_joined):
            runs.append([])
        runs[-1].append(r)
        seen.add(row)
    if named is not None and named not in valued:
        for run in runs:
            if any(r > named and r in valued for r in run):
                return [r for r in run if r >= named]
    sizes = [sum(n_filled(rows[r]) for r in run) for run in runs]
    # A preamble of settings can be long, but has one value to a row.
    is_table = [sum(n_values[r] > 1 for r in run) >= 5 for run in runs]
    return next(run for run, n, clear in zip(runs, sizes, is_table, strict=True) if 2 * n >= max(sizes) or clear)


@dataclass(frozen=True)
class _HeaderSearch:
    rows: dict[int, Row]  # the first that are not empty
    block: DataBlock
    asked: set[int]  # rows that hold a name that the user asked for

    def first_data_row(self, run: list[int], after: int) -> int:
        """A preamble's lines can hold values too, but they are narrower than the table."""
        rows, block = self.rows, self.block
        data = [r for r in run if r > after and block.is_data(rows[r]) and block.is_full(rows[r])]
        for r in data:
            is_headed = block.is_wordy(above := rows.get(r - 1, ())) and n_filled(above) >= block.usual
            is_header = self._has_years(r) and block.is_wordy(rows.get(r + 1, ()))
            if (is_headed or n_filled(rows[r]) >= block.usual) and not is_header:
                return r
        return data[0] if data else run[-1]

    def after_preamble(self, r: int) -> int:
        while (row := self.rows.get(r - 1)) and (self.block.is_full(row) or self.block.is_data(row)):
            r -= 1
        return r

    def name_row(self, run: list[int], data: int, named: int | None) -> int | None:
        """The header's first row."""
        rows, block = self.rows, self.block
        full = [r for r in rows if r <= data and block.is_full(rows[r])]
        if set(block.shapes) == {"word"}:
            return named if named in full else min(full or rows)
        wordy = [r for r in full if block.is_wordy(rows[r])]
        r = max((r for r in wordy if not block.has_results(rows[r])), default=-1)
        if r < 0 or (named in full and named not in wordy and named > r and not self._has_years(named)):
            r = named if named in full else min(set(full) & set(run), default=data)
            if r not in self.asked and not self._stands_out(r):
                return named
        for upper in [each for each in rows if each < r][:-7:-1]:
            if not self._heads(upper, r):
                break
            r = upper
        return r

    def continued(self, first: int, stop: int, is_certain: bool) -> tuple[list[int], list[int]]:
        """The header's rows, and those of units. Each needs evidence, unless the user has said where the data is."""
        header, units, block = [first], [], self.block
        for r in [r for r in self.rows if first < r < stop][:7]:
            row = self.rows[r]
            values, words = block.split(row)
            names = list(zip_longest(*(self.rows[each] for each in header), fillvalue=""))
            vague = [name for name, cell in zip(names, row, strict=False) if cell and names.count(name) > 1]
            vague += [name for name, cell in zip(names, row, strict=False) if cell in words and not any(name)]
            is_plain = bool(words) and not (values or block.has_results(row))
            if self._has_units(r):
                units.append(r)
            elif (
                block.is_heading(row)
                or any(self.rows.get(each, ("",))[0].startswith('{"ImportId"') for each in (r, r + 1))
                or (is_plain and (is_certain or vague or r in self.asked - {first}) and not block.label_votes(row)[0])
                or (self._has_years(r) and (vague or block.is_heading(self.rows.get(r + 1, ()))))
            ):
                header.append(r)
            else:
                break
        return header, units

    def _heads(self, upper: int, lower: int) -> bool:
        """Whether a row belongs to the header below it, rather than to a title or a preamble."""
        top, below, block = self.rows[upper], self.rows[lower], self.block
        names = list(filter(None, below))
        leans = self._has_units(lower) or below[0].startswith("{") or len(set(names)) < len(names)
        if not (block.is_wordy(top) or self._has_years(upper)) or (upper + 1 < lower and all(below) and not leans):
            return False
        if leans or block.label_votes(below)[0]:
            return (n_filled(top) > 1 or not top[0] or block.usual == 1) and not top[0].endswith(":")
        if block.usual <= 2 and upper not in self.asked:  # two cells are as likely a key and its value
            return n_filled(top) == 2 and not (lower in self.asked or upper - 1 in self.rows or " " in "".join(top))
        is_near = upper + 1 == lower or 2 * len(names) <= block.usual + 1
        return is_near and block.is_full(top) and n_filled(top) >= max(len(names) - 1, min(len(names), 3), 2)

    def _stands_out(self, r: int) -> bool:
        """Whether a row is a header though it has values, such as years or doses, for names."""
        row, block = self.rows[r], self.block
        (values, words), (like, unlike) = block.split(row), block.label_votes(row)
        if words:
            return not block.has_results(row) or not (values or like or len(set(words)) < len(words))
        if like or not values:
            return not like and not all(map(block.gaps.has, row))
        if not all(re.fullmatch(r"\d+(\.\d+)?", cell) for cell in values):
            return len(values) > 1 and any(shape(c) == "moment" != s for c, s in zip(row, block.shapes, strict=False))
        steps = {round(float(b) - float(a), 9) for a, b in pairwise(values)}
        is_even = len(steps) == 1 and len(values) > 2 and (not row[0] or block.shapes[0] == "word")
        return self._has_years(r) or (min(steps, default=0) > 0 and (unlike > 0 or is_even))

    def _has_years(self, r: int) -> bool:
        """In place of values, where the data has others."""
        own, last = (self.block.split(row)[0] for row in (self.rows[r], self.block.body[-1]))
        ours, theirs = (all(re.fullmatch(r"(18|19|20)\d\d", cell) for cell in cells) for cells in (own, last))
        return bool(own) and ours and not theirs

    def _has_units(self, r: int) -> bool:
        values, words = self.block.split(self.rows[r])
        known = sum(bool(_UNIT.fullmatch(cell)) for cell in words)
        return 2 * known > len(words) and set(values) <= {"1"} and not self.block.label_votes(self.rows[r])[0]
