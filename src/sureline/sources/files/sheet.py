"""What every format gives: named columns of cells, in chunks, with their row numbers."""

from collections import Counter
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import Indices
from sureline.errors import SurelineError
from sureline.sources.files.layout import Grid


@dataclass(frozen=True)
class Chunk:
    cells: pl.DataFrame
    rows: Indices  # as a spreadsheet numbers them
    share_done: float = 1.0
    blank_lines: int = 0  # passed over, since a line with no cells at all is not a row


@dataclass(frozen=True)
class Header:
    """A distinct name for every column."""

    names: list[str]
    unnamed: frozenset[str] = frozenset()
    repeated: frozenset[str] = frozenset()

    @classmethod
    def of(cls, cells: list[str]) -> "Header":
        uses, names = Counter(cells), []
        for j, cell in enumerate(cells):
            name = cell or f"column{j + 1}"
            while name in names or (name != cell and name in uses):
                name += "'"
            names.append(name)
        pairs = list(zip(names, cells, strict=True))
        unnamed = frozenset(name for name, cell in pairs if not cell or cell.startswith("Unnamed: "))
        return cls(names, unnamed, frozenset(name for name, cell in pairs if cell and uses[cell] > 1))


@dataclass(frozen=True)
class Sheet:
    label: str
    header: Header
    head: pl.DataFrame  # the first rows: all of them, in a small file
    # Given the columns that it may type as numbers itself, and their decimal mark. There is at least one chunk.
    chunks: Callable[[Collection[str], str | None], Iterator[Chunk]]
    description: list[str]
    usual_decimal: str | None = "."  # in files of this kind; None where either is usual
    hand_made: bool = True  # may have totals and footnotes
    notes: list[str] = field(default_factory=list)


def grid_chunk(grid: Grid, first_row: int, names: list[str], label: str) -> Chunk:
    """Pad the short rows and refuse the long ones."""
    width, rows, kept = len(names), [], []
    for number, row in enumerate(grid, start=first_row):
        if len(row) > width and any(map(str.strip, row[width:])):
            raise SurelineError(
                f"Row {number} of {label} has {len(row)} cells, but the header has {width}: {', '.join(row)[:80]}. "
                "Put quotes around any value that holds the delimiter, or give --delimiter or --header-row."
            )
        if width == 1 or len(row) > 1 or (row and row[0].strip()):
            rows.append(number)
            kept.append(row if len(row) == width else (row + [""] * width)[:width])
    columns = zip(*kept, strict=True) if kept else [()] * width
    cells = pl.DataFrame([pl.Series(n, column, dtype=pl.String) for n, column in zip(names, columns, strict=True)])
    return Chunk(cells, np.array(rows, dtype=np.intp), blank_lines=len(grid) - len(rows))
