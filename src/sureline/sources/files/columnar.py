"""Parquet files."""

import json
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import polars as pl

from sureline.errors import SurelineError
from sureline.notes.reading import FileRead
from sureline.sources.files.sheet import Chunk, Header, Sheet
from sureline.sources.frames import INDEX_NAMES
from sureline.table.batch import batch_rows

CELLS_PER_READ = 2**23


def open_parquet(path: Path, label: str, span: range, part: range | None) -> Sheet:
    """`part` is the rows to read, counting from 0. In `span`, row 1 is the header, as it would be in a spreadsheet."""
    with _scanned(path, label) as table:
        head = table.head(2000).collect()
        with path.open("rb") as file:
            index = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("index_columns", [])
    whole = range(count_rows(path, label)) if part is None else part
    part = range(max(whole.start, span.start - 2), min(whole.stop, span.stop - 2))

    def chunks(*_: object) -> Iterator[Chunk]:
        step = max(CELLS_PER_READ // max(head.width, 1), batch_rows(head.width))
        for start in part[::step] or [part.start]:
            with _scanned(path, label) as table:
                cells = table.slice(start, len(part[start - part.start :][:step])).collect()
            yield Chunk(cells, np.arange(len(cells)) + start + 2, (start + len(cells)) / max(part.stop, 1))

    # A pandas index is no feature, with a name or without.
    header = Header(head.columns, frozenset(n for n in head.columns if n.startswith(INDEX_NAMES) or n in index))
    return Sheet(FileRead(label), header, head, chunks)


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
