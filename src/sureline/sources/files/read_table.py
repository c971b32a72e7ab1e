"""The command line's reader, for Python."""

import warnings
from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np
import polars as pl

from sureline.arrays import Indices
from sureline.errors import SurelineWarning
from sureline.notes import Note
from sureline.output import PathLike
from sureline.sources.files.cells import guess_kind, has_long_digits
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import ROWS_PER_FILE, FilePlan, called_as, find_kinds
from sureline.sources.files.sources import find_sources
from sureline.table.batch import Category, Values, join_values
from sureline.table.labels import Spellings, label_text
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
    rows: str | tuple[int | None, int | None] | None = None,
    na: Sequence[str | float] | str | float | None = None,
    labels: str | None = None,
) -> pl.DataFrame:
    """Read a CSV, text, Excel, OpenDocument, Parquet, SPSS, Stata or SAS file, or a folder, as a polars table.

    Titles, units, totals and empty rows are passed over; numbers and dates are read as people write them.
    The keywords are the command line's options. `columns` reads only those named.

    >>> import sureline
    >>> penguins = sureline.read_table("examples/penguins.csv")
    >>> penguins.shape, penguins["sex"].null_count()
    ((344, 8), 11)
    """
    columns, categorical = ([each] if isinstance(each, str) else each for each in (columns, categorical))
    options = ReadOptions(encoding, delimiter, sheet, header_row, decimal, date_order, rows, na, labels)
    table, notes, _positions = read_frame([path], options, columns, categorical)
    for note in notes:
        warnings.warn(str(note), SurelineWarning, stacklevel=2)
    return table


def read_frame(
    paths: Sequence[PathLike], options: ReadOptions, columns: Sequence[str], categorical: Sequence[str]
) -> tuple[pl.DataFrame, list[Note], Indices]:
    """With each row's position, as a fit of the same files has it."""
    options = replace(options, expected=tuple(columns))
    with ExitStack() as cleanup:
        sources = find_sources(paths, options, cleanup)
        first = sources[0].open(options)
        filled = [c.name for c in first.head if c.name not in first.header.unnamed or guess_kind(c.name, c)]
        names = {called_as(name, own): own for name in columns or filled for own in [first.find(name)]}
        labelled = {first.find(name) for name in categorical}
        # Parquet's own types are kept where a float would lose them, and whole numbers keep every digit.
        native = {n: own for n, own in names.items() if _is_native(first.head[own]) and own not in labelled}
        long = [n for n, own in names.items() if n not in native and has_long_digits(first.head[own])]
        kinds = find_kinds(sources, first, [n for n in names if n not in native], options, [*categorical, *long])
        readers = list(FilePlan(tuple(sources), options, tuple(kinds)).readers(first))
        chunks, positions, is_data, copied = [], [], [], []
        for index, reader in enumerate(readers):
            read = list(reader.clean_chunks())
            chunks += [values for _, values in read]
            is_data += [~np.isin(rows, reader.row_filter.late_totals) for rows, _ in read]
            positions += [index * ROWS_PER_FILE + rows for rows, _ in read]
            for chunk in reader.sheet.chunks((), None) if native else ():
                copied.append(pl.DataFrame({name: chunk.cells[reader.sheet.find(name)] for name in native}))
    # Below a row that names every column by itself, a row of words may have been meant as data.
    may_be_data = len({parts[0] for parts in first.header.parts if parts}) == len(first.header.names)
    notes: list[Note] = [*first.notes, *(r.description for r in readers if may_be_data or r.description.lost_rows)]
    rule = options.labels or "auto"
    series = {c.name: _series(c, join_values([chunk[c.name] for chunk in chunks]), rule, notes) for c in kinds}
    series |= pl.concat(copied, how="vertical_relaxed").to_dict() if native else {}
    for name in long:
        whole = series[name].cast(pl.Int64, strict=False)
        series[name] = whole if whole.count() == series[name].count() and names[name] not in labelled else series[name]
    table = pl.DataFrame({name: series[name] for name in names}).filter(np.concatenate(is_data))
    types: dict[str, pl.DataType] = {name: pl.Categorical() for name, own in names.items() if own in labelled}
    for column in (each for each in kinds if each.levels and names[each.name] in first.declared):
        others = set(series[column.name].drop_nulls()) - set(column.levels)  # from the other files
        types[column.name] = pl.Enum([*dict.fromkeys(column.levels), *sorted(others)])
    table = pl.DataFrame([column.cast(types.get(column.name, column.dtype)) for column in table])
    return table, notes, np.concatenate(positions)[np.concatenate(is_data)]


def _is_native(cells: pl.Series) -> bool:
    return cells.dtype.is_nested() or cells.dtype == pl.Binary or (cells.dtype != pl.String and has_long_digits(cells))


def _series(column: Column, read: Values, rule: str, notes: list[Note]) -> pl.Series:
    if isinstance(read, Category):
        spellings = Spellings.of(column.name, read.counts(), rule)
        notes += spellings.notes
        texts = [None, *(label_text(spellings.chosen.get(level, level)) for level in read.levels)]
        return pl.Series(texts, dtype=pl.String).gather(read.codes + 1)
    values = pl.Series(read, nan_to_null=True)
    if column.kind == "number":
        whole = values.cast(pl.Int64, strict=False)
        return whole if whole.cast(pl.Float64).equals(values.cast(pl.Float64)) and whole.count() else values
    # Far from 1970, a count of days no longer holds microseconds.
    step = 1000 if column.kind == "date" and (values.abs() > 30_000).any() else 1
    ticks = (values * (86_400e6 if column.kind == "date" else 3_600e6)).clip(-9.2e18, 9.2e18)  # a database's "infinity"
    ticks = (ticks / step).round().cast(pl.Int64) * step
    return ticks.cast(pl.Datetime("us") if column.kind == "date" else pl.Duration("us"))
