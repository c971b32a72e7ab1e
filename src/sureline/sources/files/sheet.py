"""What every format gives: named columns of cells, in chunks, with their row numbers."""

import sys
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import pairwise, zip_longest
from typing import Any

import numpy as np
import polars as pl

from sureline.arrays import Indices
from sureline.doors import offering, option
from sureline.errors import SurelineError
from sureline.language import _, sentences
from sureline.names import find_column, listed, name_key
from sureline.notes import Note
from sureline.notes.reading import SEPARATED, Aside, FileRead
from sureline.sources.files.layout import Grid, SheetLayout
from sureline.table.table import Column

MOST_COLUMNS = 30_000


@dataclass(frozen=True)
class Chunk:
    cells: pl.DataFrame
    rows: Indices  # as a spreadsheet numbers them
    share_done: float = 1.0
    blank_lines: int = 0  # passed over, since a line with no cells at all is not a row
    aside: Mapping[Aside, Sequence[int]] = field(default_factory=dict)  # the numbers of rows above or below the data


@dataclass(frozen=True)
class Header:
    """A distinct name for every column."""

    names: list[str]
    unnamed: frozenset[str] = frozenset()
    repeated: frozenset[str] = frozenset()
    parts: Sequence[Sequence[str]] = ()  # of each name, from the top, in a header of several rows

    @classmethod
    def of(cls, rows: Grid, width: int, label: str) -> "Header":
        """Without rows, the columns are numbered."""
        if width > MOST_COLUMNS:
            raise SurelineError(
                _(
                    "{file} has {count:,} columns, and the limit is {limit:,}. If each column is a case, transpose "
                    "the table; otherwise save only the columns needed.",
                    file=label,
                    count=width,
                    limit=MOST_COLUMNS,
                )
            )
        columns = [
            [" ".join(c.replace("\ufeff", "").split()) for c in cells] for cells in zip_longest(*rows, fillvalue="")
        ]
        for left, column in pairwise(columns):
            for k in range(len(rows) - 1):  # a name over a group of columns is written only over the first
                if not column[k] and column[:k] == left[:k] and any(column[k + 1 :]) and any(left[k + 1 :]):
                    column[k] = left[k]
        # Qualtrics's third row is for machines.
        parts = [[cell for cell in dict.fromkeys(column) if cell and not cell.startswith('{"')] for column in columns]
        parts += [[]] * (width - len(parts))
        cells = [" ".join(each) if rows else f"column{j + 1}" for j, each in enumerate(parts)]
        uses = Counter(cells)
        names: dict[str, str] = {}
        for j, cell in enumerate(cells):
            name = cell or f"column{j + 1}"
            while name in names or (name != cell and name in uses):
                name += f"'{j + 1}"
            names[name] = cell
        unnamed = frozenset(name for name, cell in names.items() if not cell or cell.startswith("Unnamed: "))
        repeated = frozenset(name for name, cell in names.items() if cell and uses[cell] > 1)
        return cls(list(names), unnamed, repeated, parts if len(rows) > 1 else ())


@dataclass(frozen=True)
class Sheet:
    read: FileRead
    header: Header
    head: pl.DataFrame  # the first rows: all of them, in a small file
    # Given the columns that it may type as numbers itself, and their decimal mark. There is at least one chunk.
    chunks: Callable[[Collection[str], str | None], Iterator[Chunk]]
    layout: SheetLayout | None = None  # none for Parquet, which has only data
    usual_decimal: str | None = "."  # in files of this kind; None where either is usual
    notes: tuple[Note, ...] = ()
    value_labels: Mapping[str, Mapping[Any, str]] = field(default_factory=dict)  # by column and code
    declared: Mapping[str, Column] = field(default_factory=dict)  # what those labels make of their columns
    visible: Sequence[str] = ()  # the sheets of its workbook

    @property
    def label(self) -> str:
        return self.read.file

    def find(self, wanted: str) -> str:
        """A name from any row selects the column with nothing more below it, or else the only one that has it."""
        try:
            name = (
                wanted
                if self.head.get_column(wanted, default=None) is not None
                else find_column(wanted, self.header.names)
            )
        except SurelineError as error:
            key, pairs = name_key(wanted), zip(self.header.names, self.header.parts, strict=False)
            having = {name: parts[-1] for name, parts in pairs if key in map(name_key, parts)}
            found = [name for name, lowest in having.items() if name_key(lowest) == key] or list(having)
            if len(found) != 1:
                several = _(
                    "{name!r} heads several columns: {columns}. Give one's whole name.",
                    name=wanted,
                    columns=listed(map(repr, found)),
                )
                hint = _("If these look garbled, give {option}.", option=option("encoding"))
                # A header that shares a character beyond ASCII with what was typed has been decoded rightly.
                is_legible = not "".join(set(wanted) & set("".join(self.header.names))).isascii()
                is_doubtful = str(self.read.encoding).startswith("cp") and not is_legible
                cause = sentences(several if found else error.args[0], hint if is_doubtful else "")
                raise SurelineError(
                    _("{file} ({form}): {cause}", file=self.label, form=self.read.form, cause=cause)
                ) from None
            name = found[0]
        if name in self.header.repeated:
            raise SurelineError(
                _("{file} has two columns named {name!r}. Rename one of them.", file=self.label, name=name)
            )
        return name


def table_chunk(grid: Grid, first_row: int, layout: SheetLayout, names: list[str], label: str) -> Chunk:
    """The rows of a grid that are the table's: those that the user gave, or else all but what follows."""
    start, span = layout.start if first_row == 1 else 0, layout.span
    aside = {what: [r + 1 for r in rows] for what, rows in layout.aside.items()} if first_row == 1 else {}
    begin = min(max(start, span.start - first_row), len(grid))
    stop = (
        layout.block.end(grid, begin, layout.above) if span.stop == sys.maxsize else max(span.stop - first_row, begin)
    )
    outside = [r + first_row for r in (*range(start, begin), *range(stop, len(grid))) if any(map(str.strip, grid[r]))]
    return replace(
        grid_chunk(grid[begin:stop], first_row + begin, names, label), aside={**aside, "outside row": outside}
    )


def grid_chunk(grid: Grid, first_row: int, names: list[str], label: str) -> Chunk:
    """Pad the short rows and refuse the long ones."""
    width, rows, kept = len(names), [], []
    for number, row in enumerate(grid, start=first_row):
        if len(row) > width and _overflows(row, width):
            raise _too_many_cells(grid, number - first_row, number, names, label)
        if width == 1 or len(row) > 1 or (row and row[0].strip()):
            rows.append(number)
            kept.append(row if len(row) == width else (row + [""] * width)[:width])
    columns = zip(*kept, strict=True) if kept else [()] * width
    cells = pl.DataFrame([pl.Series(n, column, dtype=pl.String) for n, column in zip(names, columns, strict=True)])
    return Chunk(cells, np.array(rows, dtype=np.intp), blank_lines=len(grid) - len(rows))


def _overflows(row: Sequence[str], width: int) -> bool:
    return any(map(str.strip, row[width:]))


def _too_many_cells(grid: Grid, first: int, number: int, names: list[str], label: str) -> SurelineError:
    """The remedy depends on which other rows are as long."""
    fault = _(
        "Row {row} of {file} has {cells} cells, but the header has {width}: {text}.",
        row=number,
        file=label,
        cells=len(grid[first]),
        width=len(names),
        text=", ".join(grid[first])[:80],
    )
    is_long = [_overflows(row, len(names)) for row in grid[first:] if any(row)]
    if len(names) == 1 and set(names[0]) & set(",;\t|"):
        remedy = _("The header seems to have another delimiter. Give {delimiter}.", delimiter=option("delimiter"))
        return offering(sentences(fault, remedy), "delimiter", SEPARATED)
    if len(is_long) < 3 or not all(is_long):
        remedy = _("Put quotes around any value that holds the delimiter, or delete the extra cells.")
    elif first == 0:
        remedy = _(
            "Name every column, or give {header_row} if the names are in another row.", header_row=option("header_row")
        )
    else:
        remedy = _("Another table seems to start there. Choose the data with {rows}.", rows=option("rows"))
    return SurelineError(sentences(fault, remedy))
