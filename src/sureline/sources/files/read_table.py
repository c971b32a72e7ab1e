"""The command line's reader, for Python."""

import warnings
from collections import Counter
from collections.abc import Sequence
from contextlib import ExitStack

import numpy as np
import polars as pl

from sureline.errors import SurelineWarning
from sureline.output import PathLike
from sureline.sources.files.cells import guess_kind
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import Plan, find_kinds
from sureline.sources.files.reader import locate_column
from sureline.sources.files.sources import find_sources
from sureline.table.batch import Category, Label, Values
from sureline.table.labels import commonest_spellings, label_text
from sureline.table.table import Column


def read_table(
    path: PathLike,
    *,
    columns: Sequence[str] = (),
    categorical: Sequence[str] = (),
    encoding: str | None = None,
    delimiter: str | None = None,
    sheet: str | int | None = None,
    header_row: int | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, text, Excel, OpenDocument or Parquet file, or a folder of them, as a polars table.

    Titles, units, totals and empty rows are passed over; numbers and dates are read as people write them.
    The keywords are the command line's options. `columns` reads only those named.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> penguins.shape, penguins["sex"].null_count()
    ((344, 8), 11)
    """
    columns, categorical = ([each] if isinstance(each, str) else each for each in (columns, categorical))
    options = ReadOptions(encoding, delimiter, sheet, header_row, decimal, date_order, tuple(columns))
    with ExitStack() as cleanup:
        sources = find_sources([path], cleanup)
        first = sources[0].open(options)
        header = first.header
        filled = [name for name in header.names if name not in header.unnamed or guess_kind(name, first.head[name])]
        names = [locate_column(first, name) for name in columns or filled]
        labelled = {locate_column(first, name) for name in categorical}
        plan = Plan(tuple(sources), options, tuple(find_kinds(sources, first, names, labelled, options)))
        readers = [plan.reader(index, sheet=None if index else first) for index in range(len(sources))]
        chunks = [values for reader in readers for _, values in reader.clean_chunks()]
    lost_rows = [reader.description for reader in readers if +reader.skipped - Counter({"empty row": 2**62})]
    for sentence in (*first.notes, *lost_rows):
        warnings.warn(sentence, SurelineWarning, stacklevel=2)
    series = [_series(column, [chunk[column.name] for chunk in chunks]) for column in plan.features]
    return pl.DataFrame(series).cast(dict.fromkeys(labelled, pl.Categorical))


def _series(column: Column, parts: list[Values]) -> pl.Series:
    categories = [part for part in parts if isinstance(part, Category)]
    if categories:
        return _labels(column.name, categories)
    values = pl.Series(column.name, np.concatenate([np.asarray(part) for part in parts]), nan_to_null=True)
    if column.kind == "number":
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(values.cast(pl.Float64)) and whole.count() else values
    microseconds = (values * (86_400e6 if column.kind == "date" else 3_600e6)).round().cast(pl.Int64)
    return microseconds.cast(pl.Datetime("us") if column.kind == "date" else pl.Duration("us"))


def _labels(name: str, parts: list[Category]) -> pl.Series:
    counts: Counter[Label] = Counter()
    for part in parts:
        uses = np.bincount(part.codes + 1, minlength=len(part.levels) + 1)[1:]
        counts.update(dict(zip(part.levels, uses.tolist(), strict=True)))
    spelling = commonest_spellings(counts)
    pieces = [
        pl.Series(name, [None, *(label_text(spelling[level]) for level in part.levels)], pl.String).gather(
            part.codes.astype(np.int64) + 1
        )
        for part in parts
    ]
    return pl.concat(pieces)
