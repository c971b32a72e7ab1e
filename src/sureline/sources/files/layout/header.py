"""A sheet's layout: first its block of data, then the header above it, then what follows."""

import re
from dataclasses import dataclass
from itertools import dropwhile, islice, pairwise, zip_longest

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.names import name_key
from sureline.notes.reading import Aside
from sureline.sources.files.cells.gaps import Gaps
from sureline.sources.files.layout.block import Block, Grid, Row, n_filled, rows_of, shape
from sureline.sources.files.options import ReadOptions

ROWS_TO_LOOK_AT = 300
_UNIT = re.compile(
    r"(?i)[(\[].*[)\]]|[-%‰°1]|units?:?|単位|(?:[kmcμun]?(?:g|m|s|l|mol|pa|hz|v|w|j)|°[cf]|min|sec|h|days?|years?|"
    r"yrs?|grams?|lbs?|ppm|usd|eur|jpy|yen|[円歳年日人個回])[23]?(?:/\w+)?"
)


@dataclass(frozen=True)
class Layout:
    block: Block
    header: list[int]  # rows are indices in the grid
    start: int  # the first row after the header and units
    aside: dict[Aside, list[int]]
    above: list[Row]  # joined files repeat these among the data
    span: range  # the numbers of the rows that may hold data


def find_layout(grid: Grid, options: ReadOptions, label: str) -> Layout:
    first, given = options.span.start - 1, options.header_row
    limit = ROWS_TO_LOOK_AT + min(max(first, given or 0), 10_000)
    rows = {r: row for r, row in islice(rows_of(grid), limit) if r + 1 < options.span.stop}
    if not rows:
        raise SurelineError(f"{label} is empty. Give a table with a header and some rows.")
    if given and given - 1 not in rows:
        raise SurelineError(
            f"Row {given} of {label} is empty, so it cannot be the header. Check {option('header_row')}."
        )
    asked = {r: count_expected(row, options.expected) for r, row in rows.items()}
    named = max(rows, key=lambda r: (asked[r], n_filled(rows[r]) > 1, -r)) if any(asked.values()) else None
    named = named if given is None else given - 1 if given else None
    run = [r for r in rows if r >= first > 0] or _main_run(rows, named)
    body = list(dropwhile(lambda row: {*map(shape, row)} == {"word"}, map(rows.__getitem__, run)))
    body = body if 4 * len(body) >= len(run) else [rows[r] for r in run]
    block = Block(body[len(body) // 3 :][-100:], Gaps.of(options.na))
    top = _Top(rows, block, {r for r in rows if asked[r]})
    data = first or top.first_data_row(run, -1 if named is None else named)
    header: list[int] = []
    units: list[int] = []
    if given != 0:
        name_row = given - 1 if given else top.name_row(run, data, named)
        if name_row is None or name_row >= first > 0:
            raise SurelineError(
                f"{label} seems to have no header: its first rows are like the data. Add a row of column names, or "
                f"give {option('header_row')}: its number, or 0 to call the columns column1, column2 and so on."
            )
        header, units = top.continued(name_row, first or max(rows), is_certain=first > 0)
    start = max(header + units) + 1 if header else first or top.after_preamble(data)
    titles = [r for r in rows if r < (header[0] if header else start)]
    above = [row for r, row in rows.items() if r < start]
    return Layout(block, header, start, {"title row": titles, "units row": units}, above[-12:], options.span)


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
class _Top:
    rows: dict[int, Row]  # the first that are not empty
    block: Block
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
