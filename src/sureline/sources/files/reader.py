"""Reading chosen columns of one file as typed values, with an account of every row."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import msgspec
import numpy as np
import polars as pl

from sureline.arrays import Indices, Mask, Vector
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.notes.reading import Aside, CellsRead, FileRead, Skipped, Way
from sureline.sources.files.cells.doubts import Nines, region_doubt
from sureline.sources.files.cells.gaps import UNCOMPUTED, Gaps
from sureline.sources.files.cells.kinds import decimal_mark
from sureline.sources.files.cells.parser import ColumnParser
from sureline.sources.files.layout.clutter import Sweeper
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Chunk, Sheet
from sureline.sources.files.sources import Source
from sureline.table.batch import Values
from sureline.table.progress import announce
from sureline.table.table import Column

WITNESSES = 8  # columns of numbers in which totals are sought, in a large file


@dataclass(frozen=True)
class TypedChunk:
    cells: pl.DataFrame
    rows: Indices
    values: dict[str, Values]
    clutter: dict[int, Aside]  # by index in the chunk: what the row is, if not data
    strays: dict[int, list[tuple[Column, str]]]  # by index in the chunk: cells that are not of their column's kind


class Reader:
    def __init__(self, source: Source, sheet: Sheet, columns: Sequence[Column], options: ReadOptions) -> None:
        self.source, self.sheet, self.columns, self.gaps = source, sheet, columns, Gaps.of(options.na)
        self.names = {column.name: sheet.find(column.name) for column in columns}
        shapes = dict(zip(sheet.header.names, sheet.layout.block.shapes if sheet.layout else [], strict=False))
        numbers = {name for name, shape in shapes.items() if shape == "number"}
        chosen = {self.names[column.name] for column in columns if column.kind == "number"}
        self.decimal = options.decimal or decimal_mark(sheet.head[list(chosen | numbers)], sheet.usual_decimal)
        self.parsers = [ColumnParser(c.name, c.kind, options, self.decimal, c.unit) for c in columns]
        amounts = [name for name, shape in shapes.items() if shape in ("number", "measure") and options.rows is None]
        witnesses = amounts[: WITNESSES if source.stamp[0] > 2**20 else None]
        self.witnesses = [ColumnParser(name, "number", options, self.decimal) for name in witnesses]
        numeric = frozenset(self.names[column.name] for column in columns if column.kind != "category")
        self.sweeper = Sweeper(sheet.layout.above if sheet.layout else [], numeric, bool(numbers or numeric))
        self.skipped = {"empty row": Skipped("empty row", 0)}

    @property
    def description(self) -> FileRead:
        """What was read and how, once all the chunks have been."""
        by_way: dict[tuple[Way, str], list[str]] = {}
        for parser in self.parsers:
            for way in parser.ways:
                by_way.setdefault((way, (parser.unit or "") * (way == "unit")), []).append(parser.name)
        skipped = tuple(each for each in self.skipped.values() if each.count)
        cells = tuple(CellsRead(tuple(names), *way) for way, names in by_way.items())
        return msgspec.structs.replace(self.sheet.read, skipped=skipped, cells=cells)

    def chunks(self, *, keep_text: bool = False) -> Iterator[TypedChunk]:
        """With `keep_text`, the cells stay as the user typed them, and no row of a chunk counts as skipped."""
        text = {self.names[column.name] for column in self.columns if column.kind != "number"}
        numeric = set() if keep_text else set(self.sheet.header.names) - text
        for chunk in self.sheet.chunks(numeric, self.decimal):
            announce(f"Reading {self.sheet.label}", chunk.share_done)
            self._count("empty row", [0] * chunk.blank_lines)
            for what, rows in chunk.aside.items():
                self._count(what, rows)
            yield self._typed(chunk)
        self.source.check_unchanged()

    def clean_chunks(self) -> Iterator[tuple[Indices, dict[str, Values]]]:
        """The row numbers and values of the data rows. A stray cell is an error.

        A total near the top of a large file is known only at its end. The caller then drops `sweeper.late`.
        """
        nines = {column.name: Nines() for column in self.columns if column.kind == "number" and not self.gaps.given}
        for chunk in self.chunks():
            if chunk.strays:
                self.source.check_unchanged()
                row = min(chunk.strays)
                raise SurelineError(self._stray(*chunk.strays[row][0], chunk.rows[row]))
            for row, what in sorted(chunk.clutter.items()):
                self._count(what, [int(chunk.rows[row])])
            data: Mask | slice = ~np.isin(chunk.rows, chunk.rows[list(chunk.clutter)]) if chunk.clutter else slice(None)
            rows, values = chunk.rows[data], {name: each[data] for name, each in chunk.values.items()}
            for name, watch in nines.items() if len(rows) else ():
                watch.add(np.asarray(values[name]), rows)
            yield rows, values
        self._count("totals row", self.sweeper.late)
        label, labelled = self.sheet.label, [] if self.gaps.given else self.parsers
        doubts = [watch.doubt(name, label) for name, watch in nines.items()]
        doubts += [region_doubt(each.name, set(each.labels.spellings[:300]), label) for each in labelled]
        if self.sweeper.doubtful:
            doubts.append(
                f"Row {self.sweeper.doubtful} of {label} looks like a total or a mean, but could be data. "
                f"Remove it, or say which rows are data with {option('rows')}."
            )
        for doubt in filter(None, doubts):
            raise SurelineError(doubt)

    def _count(self, what: Aside, rows: Sequence[int]) -> None:
        if rows:
            so_far = self.skipped.get(what, Skipped(what, 0, rows[0]))
            self.skipped[what] = Skipped(what, so_far.count + len(rows), min(so_far.first_row, rows[0]))

    def _stray(self, column: Column, cell: str, row: int) -> str:
        if cell == UNCOMPUTED:
            return (
                f"{column.name!r} in row {row} of {self.sheet.label} is a formula whose value was never stored. "
                "Open the workbook in a spreadsheet, let it calculate, and save it."
            )
        kind = "labels" if column.kind == "category" else column.unit or f"{column.kind}s"
        return (
            f"{column.name!r} is a column of {kind}, but row {row} of {self.sheet.label} "
            f"has {str(cell)[:60]!r}, which is not like the others. Correct it or empty the cell. Or give "
            f"{option('na')} if it marks a gap, {option('rows')} or {option('header_row')} if the row is not data, "
            f"{option('categorical')} if the column holds labels, or {option('decimal')} if the file mixes marks."
        )

    def _typed(self, chunk: Chunk) -> TypedChunk:
        parsed = [
            (c, p.parse(chunk.cells[self.names[c.name]])) for c, p in zip(self.columns, self.parsers, strict=True)
        ]
        clutter: dict[int, Aside] = {}
        if self.sheet.layout:
            known = {self.names[column.name]: each for column, each in parsed if column.kind == "number"}
            found = (known.get(each.name) or each.parse(chunk.cells[each.name]) for each in self.witnesses)
            numbers: list[Vector] = [np.asarray(each.values) for each in found]
            spellings = {self.names[column.name]: each.spellings for column, each in parsed}
            clutter = self.sweeper.sweep(chunk, numbers, spellings)
        strays: dict[int, list[tuple[Column, str]]] = {}
        for column, each in parsed:
            cells = chunk.cells[self.names[column.name]]
            for row in each.ambiguous.keys() - clutter:
                raise SurelineError(
                    f"{cells[row]!r} in column {column.name!r}, row {chunk.rows[row]} of {self.sheet.label}, "
                    f"is ambiguous: it could be {each.ambiguous[row]}"
                )
            for row in each.strays:
                if row not in clutter:
                    strays.setdefault(row, []).append((column, cells[row]))
        return TypedChunk(chunk.cells, chunk.rows, {c.name: each.values for c, each in parsed}, clutter, strays)
