"""Reading chosen columns of one file as typed values, with an account of every row."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sureline.arrays import Indices, Mask
from sureline.errors import SurelineError
from sureline.names import counted, find_column, listed
from sureline.sources.files.cells import ColumnParser, decimal_evidence, guess_kind
from sureline.sources.files.clutter import TAIL, Sweeper
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Chunk, Sheet
from sureline.sources.files.sources import Source
from sureline.table.batch import Category, Values
from sureline.table.progress import announce
from sureline.table.table import Column


@dataclass(frozen=True)
class TypedChunk:
    cells: pl.DataFrame
    rows: Indices
    values: dict[str, Values]
    clutter: dict[int, str]  # by index in the chunk: what the row is, if not data
    strays: dict[int, list[tuple[Column, str]]]  # by index in the chunk: cells that are not of their column's kind

    @property
    def data(self) -> Mask | slice:
        if not self.clutter:
            return slice(None)
        mask = np.ones(len(self.rows), dtype=bool)
        mask[list(self.clutter)] = False
        return mask


class Reader:
    def __init__(self, source: Source, sheet: Sheet, columns: Sequence[Column], options: ReadOptions) -> None:
        self.source, self.sheet, self.columns = source, sheet, columns
        self.names = {column.name: locate_column(sheet, column.name) for column in columns}
        numbers = [self.names[column.name] for column in columns if column.kind == "number"]
        marks = _decimal_marks(sheet, numbers, options.decimal)
        self.parsers = [
            ColumnParser(column.name, column.kind, marks.get(self.names[column.name]), options.date_order)
            for column in columns
        ]
        self.skipped: Counter[str] = Counter()
        self.example_rows: dict[str, int] = {}

    @property
    def description(self) -> str:
        """What was read and how, once all the chunks have been."""
        by_remark: dict[str, list[str]] = {}
        for parser in self.parsers:
            for remark in parser.remarks:
                by_remark.setdefault(remark, []).append(parser.name)
        skipped = [
            f"skipped {counted(n, what)}"
            + (f" (row {self.example_rows[what]})" if n == 1 and what in self.example_rows else "")
            for what, n in self.skipped.items()
            if n
        ]
        how = [f"{listed(names, 3)}: {remark}" for remark, names in by_remark.items()]
        return "; ".join([f"{self.sheet.label}: {', '.join(self.sheet.description)}", *skipped, *how])

    def chunks(self, *, keep_text: bool = False) -> Iterator[TypedChunk]:
        """With `keep_text`, the cells stay as the user typed them."""
        marks = Counter(parser.decimal for parser in self.parsers if parser.kind == "number")
        decimal = max(marks, key=marks.__getitem__, default=".")
        text = {self.names[p.name] for p in self.parsers if p.kind != "number" or p.decimal != decimal}
        numeric = set() if keep_text else set(self.sheet.header.names) - text
        sweeper = Sweeper(frozenset(self.names[c.name] for c in self.columns if c.kind != "category"))
        for chunk, is_last in _marking_last(self.sheet.chunks(numeric, decimal), decimal):
            announce(f"Reading {self.sheet.label}", chunk.share_done)
            yield self._typed(chunk, sweeper, is_last)
        self.source.check_unchanged()

    def clean_chunks(self) -> Iterator[tuple[Indices, dict[str, Values]]]:
        """The row numbers and values of the data rows. A stray cell is an error."""
        for chunk in self.chunks():
            if chunk.strays:
                self.source.check_unchanged()
                row = min(chunk.strays)
                column, cell = chunk.strays[row][0]
                raise SurelineError(
                    f"{column.name!r} is a column of {column.kind}s, but row {chunk.rows[row]} of {self.sheet.label} "
                    f"has {cell!r}, which is not like the others. Correct it or empty the cell; if the column holds "
                    f"labels, give --categorical."
                )
            data = chunk.data
            yield chunk.rows[data], {name: values[data] for name, values in chunk.values.items()}

    def _typed(self, chunk: Chunk, sweeper: Sweeper, is_last: bool) -> TypedChunk:
        parsed = [parser.parse(chunk.cells[self.names[parser.name]]) for parser in self.parsers]
        values = {column.name: each.values for column, each in zip(self.columns, parsed, strict=True)}
        clutter = {}
        if self.sheet.hand_made:
            numbers = {
                c.name: v for c in self.columns if c.kind == "number" and not isinstance(v := values[c.name], Category)
            }
            spellings = {self.names[c.name]: each.spellings for c, each in zip(self.columns, parsed, strict=True)}
            clutter = sweeper.sweep(chunk, numbers, spellings, is_last)
        self.skipped["empty row"] += chunk.blank_lines
        for row, what in clutter.items():
            self.skipped[what] += 1
            self.example_rows[what] = int(chunk.rows[row])
        strays: dict[int, list[tuple[Column, str]]] = {}
        for column, each in zip(self.columns, parsed, strict=True):
            cells = chunk.cells[self.names[column.name]]
            if (doubt := each.ambiguity) and doubt.index not in clutter:
                raise SurelineError(
                    f"{cells[doubt.index]!r} in column {column.name!r}, row {chunk.rows[doubt.index]} of "
                    f"{self.sheet.label}, is ambiguous: it could be {doubt.readings}. {doubt.remedy}"
                )
            for row in each.strays:
                if row not in clutter:
                    strays.setdefault(row, []).append((column, cells[row]))
        return TypedChunk(chunk.cells, chunk.rows, values, clutter, strays)


def locate_column(sheet: Sheet, wanted: str) -> str:
    try:
        name = find_column(wanted, sheet.header.names)
    except SurelineError as error:
        garbled = " If these look garbled, give --encoding." * sheet.description[0].startswith("cp")
        raise SurelineError(f"{sheet.label} ({', '.join(sheet.description)}): {error}{garbled}") from None
    if name in sheet.header.repeated:
        raise SurelineError(f"{sheet.label} has two columns named {name!r}. Rename one of them.")
    return name


def _decimal_marks(sheet: Sheet, names: list[str], given: str | None) -> dict[str, str | None]:
    """For each column: what its own cells show, else what other columns show, else what is usual."""
    if given is not None:
        return dict.fromkeys(names, given)
    head, usual = sheet.head, sheet.usual_decimal
    has_commas = [c.name for c in head if c.dtype == pl.String and c.str.contains("[0-9０-９][,，][0-9０-９]").any()]
    if usual == "." and not set(has_commas) & set(names):
        return dict.fromkeys(names, usual)
    numeric = [column for column in head if column.name in names or guess_kind(column.name, column) == "number"]
    evidence = {column.name: decimal_evidence(column) for column in numeric}
    in_file = {mark for counts in evidence.values() for mark in ".," if counts[mark]}

    def mark_of(counts: Counter[str]) -> str | None:
        shown = {mark for mark in ".," if counts[mark]} or in_file
        if len(shown) != 1:
            return None if shown else usual
        (mark,) = shown
        # One slip of the finger must not multiply a whole column by a thousand.
        support = sum(each[mark] for each in evidence.values())
        return None if usual not in (None, mark) and 10 * support < counts["?"] else mark

    return {name: mark_of(evidence[name]) for name in names}


def _marking_last(chunks: Iterator[Chunk], decimal: str | None) -> Iterator[tuple[Chunk, bool]]:
    held = next(chunks)
    for chunk in chunks:
        if len(chunk.rows) <= 2 * TAIL:  # the totals and the footnotes below them belong together
            cells = _stacked(held.cells, chunk.cells, decimal)
            blank_lines = held.blank_lines + chunk.blank_lines
            held = replace(chunk, cells=cells, rows=np.r_[held.rows, chunk.rows], blank_lines=blank_lines)
        else:
            yield held, False
            held = chunk
    yield held, True


def _stacked(upper: pl.DataFrame, lower: pl.DataFrame, decimal: str | None) -> pl.DataFrame:
    """Numbers that meet text turn back to text: with the file's own mark, or 1.234 could be over a thousand."""

    def like(column: pl.Series, other: pl.Series) -> pl.Series:
        if column.dtype == pl.String or other.dtype != pl.String:
            return column
        return column.cast(pl.String).str.replace(".", decimal or ".", literal=True)

    return pl.DataFrame([pl.concat([like(a, b), like(b, a)]) for a, b in zip(upper, lower, strict=True)])
