"""What every format gives: named columns of cells, in chunks, with their row numbers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from itertools import pairwise, zip_longest

import numpy as np
import polars as pl

from sureline.arrays import Indices
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.names import find_column, listed, name_key
from sureline.notes import Note
from sureline.notes.reading import Aside, FileRead
from sureline.sources.files.layout.block import Grid
from sureline.sources.files.layout.header import Layout

MOST_COLUMNS = 30_000


@dataclass(frozen=True)
class Chunk:
    cells: pl.DataFrame
    rows: Indices  # as a spreadsheet numbers them
    share_done: float = 1.0
    blank_lines: int = 0  # passed over, since a line with no cells at all is not a row
    aside: Mapping[Aside, Sequence[int]] = field(default_factory=dict)  # the numbers of rows above or below the data

    @property
    def is_last(self) -> bool:
        return self.share_done == 1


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
                f"{label} has {width:,} columns, and the limit is {MOST_COLUMNS:,}. If each column is a case, "
                "transpose the table; otherwise save only the columns needed."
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

    @cached_property
    def _known(self) -> frozenset[str]:
        return frozenset(self.names)

    def find(self, wanted: str) -> str:
        """A name from any row selects the column with nothing more below it, or else the only one that has it."""
        if wanted in self._known:
            return wanted
        with suppress(SurelineError):
            return find_column(wanted, self.names)
        key, pairs = name_key(wanted), list(zip(self.names, self.parts, strict=False))
        having = [(name, parts) for name, parts in pairs if key in map(name_key, parts)]
        found = [name for name, parts in having if name_key(parts[-1]) == key] or [name for name, _ in having]
        if len(found) > 1:
            raise SurelineError(f"{wanted!r} heads several columns: {listed(map(repr, found))}. Give one's whole name.")
        return found[0] if found else find_column(wanted, self.names)


@dataclass(frozen=True)
class Sheet:
    read: FileRead
    header: Header
    head: pl.DataFrame  # the first rows: all of them, in a small file
    # Given the columns that it may type as numbers itself, and their decimal mark. There is at least one chunk.
    chunks: Callable[[Collection[str], str | None], Iterator[Chunk]]
    layout: Layout | None = None  # none for Parquet, which has only data
    usual_decimal: str | None = "."  # in files of this kind; None where either is usual
    notes: tuple[Note, ...] = ()

    @property
    def label(self) -> str:
        return self.read.file

    @property
    def hand_made(self) -> bool:
        return self.layout is not None


def table_chunk(grid: Grid, first_row: int, layout: Layout, span: range, names: list[str], label: str) -> Chunk:
    """The rows of a grid that are the table's: those in `span` if the user gave one, or else all but what follows."""
    start = layout.start if first_row == 1 else 0
    aside = {what: [r + 1 for r in rows] for what, rows in layout.aside.items()} if first_row == 1 else {}
    begin = min(max(start, span.start - first_row), len(grid))
    stop = layout.block.end(grid, begin, layout.above) if layout.seeks_end else max(span.stop - first_row, begin)
    outside = [r for r in (*range(start, begin), *range(stop, len(grid))) if any(map(str.strip, grid[r]))]
    aside["outside row"] = [r + first_row for r in outside]
    chunk = grid_chunk(grid[begin:stop], first_row + begin, names, label)
    return Chunk(chunk.cells, chunk.rows, blank_lines=chunk.blank_lines, aside=aside)


def grid_chunk(grid: Grid, first_row: int, names: list[str], label: str) -> Chunk:
    """Pad the short rows and refuse the long ones."""
    width, rows, kept = len(names), [], []
    for number, row in enumerate(grid, start=first_row):
        if len(row) > width and any(map(str.strip, row[width:])):
            raise SurelineError(
                f"Row {number} of {label} has {len(row)} cells, but the header has {width}: {', '.join(row)[:80]}. "
                f"Put quotes around any value that holds the delimiter, or give {option('delimiter')}, "
                f"{option('header_row')} or {option('rows')}."
            )
        if width == 1 or len(row) > 1 or (row and row[0].strip()):
            rows.append(number)
            kept.append(row if len(row) == width else (row + [""] * width)[:width])
    columns = zip(*kept, strict=True) if kept else [()] * width
    cells = pl.DataFrame([pl.Series(n, column, dtype=pl.String) for n, column in zip(names, columns, strict=True)])
    return Chunk(cells, np.array(rows, dtype=np.intp), blank_lines=len(grid) - len(rows))
