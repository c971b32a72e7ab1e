"""Parquet files."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from sureline.errors import SurelineError
from sureline.sources.files.sheet import Chunk, Header, Sheet
from sureline.table.batch import batch_rows

CELLS_PER_READ = 2**23


def open_parquet(path: Path, label: str, part: range | None) -> Sheet:
    """`part` is the rows to read, counting from 0."""
    with _scanned(path, label) as table:
        head = table.head(2000).collect()
    part = range(count_rows(path, label)) if part is None else part

    def chunks(*_: object) -> Iterator[Chunk]:
        step = max(CELLS_PER_READ // max(head.width, 1), batch_rows(head.width))
        for start in range(part.start, max(part.stop, 1), step):
            with _scanned(path, label) as table:
                cells = table.slice(start, min(step, part.stop - start)).collect()
            # Row 1 is the header, as it would be in a spreadsheet.
            yield Chunk(cells, np.arange(len(cells)) + start + 2, (start + len(cells)) / max(part.stop, 1))

    header = Header(head.columns, frozenset(name for name in head.columns if name.startswith("__index_level_")))
    return Sheet(label, header, head, chunks, ["Parquet"], hand_made=False)


def count_rows(path: Path, label: str) -> int:
    with _scanned(path, label) as table:
        return int(table.select(pl.len()).collect().item())


@contextmanager
def _scanned(path: Path, label: str) -> Iterator[pl.LazyFrame]:
    try:
        with path.open("rb") as file:  # polars would take a name for a pattern, and refuse one that is not UTF-8
            yield pl.scan_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).splitlines()[0]
        raise SurelineError(f"{label} cannot be read as Parquet ({reason}). Export it again.") from None
