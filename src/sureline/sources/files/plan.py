"""Several files as one table, for a fit or as a polars frame: which columns to read, as what, and from where."""

import warnings
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np
import polars as pl

from sureline.arrays import Indices
from sureline.doors import option
from sureline.errors import SurelineError, SurelineWarning
from sureline.formatting import Kind
from sureline.language import _
from sureline.names import find_column, listed, name_key
from sureline.notes import Note
from sureline.notes.reading import FileRead, Headerless, MoreFiles, NestedColumns, Place
from sureline.output import PathLike
from sureline.sources.files.cells import Gaps, by_leading_number, guess_kind, has_codes, has_long_digits, has_top_code
from sureline.sources.files.columnar import count_rows
from sureline.sources.files.options import ReadOptions, Request
from sureline.sources.files.reader import Reader
from sureline.sources.files.sheet import Sheet
from sureline.sources.files.sources import Source, find_sources
from sureline.sources.spool import spool
from sureline.table.batch import Batch, Category, Role, Values, join_values
from sureline.table.labels import Spellings, label_text
from sureline.table.rows import Rows, thread_count
from sureline.table.table import Column, Origin, Table
from sureline.table.tally import usable_first

ROWS_PER_FILE = 2**40  # a row's position is its file's index times this, plus its row number
CELLS_PER_PARTITION = 2**24

Part = tuple[int, range | None]  # a file's index, and its rows if not all


@dataclass(frozen=True)
class FilePlan:
    sources: tuple[Source, ...]
    options: ReadOptions
    features: tuple[Column, ...]
    roles: Mapping[Role, Column] = field(default_factory=dict)
    all_columns: frozenset[str] | None = None  # which every file must have, where the user named no features
    notes: tuple[Note, ...] = ()
    codes: frozenset[str] = frozenset()  # columns of mostly numbers, which only stand for labels
    unread: tuple[str, ...] = ()

    @property
    def columns(self) -> list[Column]:
        return [*self.features, *self.roles.values()]

    def reader(self, index: int, part: range | None = None, sheet: Sheet | None = None) -> Reader:
        source = self.sources[index]
        source.check_unchanged()
        sheet = sheet or source.open(self.options, part)
        named = [name for name in sheet.header.names if name not in sheet.header.unnamed]
        if self.all_columns and (extra := [name for name in named if name_key(name) not in self.all_columns]):
            raise SurelineError(
                _(
                    "{file} has {columns}, which {first} lacks. Give the files the same columns, or name the features "
                    "with {option}.",
                    file=source.label,
                    columns=listed(map(repr, extra)),
                    first=self.sources[0].label,
                    option=option("columns"),
                )
            )
        return Reader(source, sheet, self.columns, self.options, self.codes)

    def readers(self, first: Sheet) -> Iterator[Reader]:
        """Of each file in turn. The `first` is open already."""
        return (self.reader(index, sheet=None if index else first) for index in range(len(self.sources)))

    def batches(self, index: int, reader: Reader) -> Iterator[Batch]:
        for rows, values in reader.clean_chunks():
            regular = len(rows) and rows[-1] - rows[0] == len(rows) - 1
            offset = index * ROWS_PER_FILE
            yield Batch.of(
                [values[column.name] for column in self.features],
                range(offset + int(rows[0]), offset + int(rows[-1]) + 1) if regular else rows + offset,
                {role: values[column.name] for role, column in self.roles.items()},
            )

    def locate(self, position: int) -> Place:
        index, row = divmod(position, ROWS_PER_FILE)
        return Place(row, "" if len(self.sources) == 1 else self.sources[index].label)

    def table(self, rows: Rows[Batch], reads: Sequence[FileRead], threads: int = 1) -> Table:
        description, labels = condensed(reads), self.options.labels or "auto"
        origin = Origin(
            self.locate, True, True, bool(self.all_columns), description, self.notes, labels, unread=self.unread
        )
        return Table(self.features, rows, self.roles, origin, None, threads)

    def read(self, first: Sheet, cleanup: ExitStack) -> Table:
        """Parse every file once. The table lasts until `cleanup` closes."""
        reads: list[FileRead] = []
        totals: list[int] = []

        def batches() -> Iterator[Batch]:
            for index, reader in enumerate(self.readers(first)):
                yield from self.batches(index, reader)
                reads.append(reader.description)
                totals.extend(index * ROWS_PER_FILE + row for row in reader.row_filter.late_totals)
            for source in self.sources:
                source.check_unchanged()

        threads, from_text = thread_count(None), not any(source.is_parquet for source in self.sources)
        rows = spool(batches(), cleanup, threads, from_text)
        return self.table(rows.map(partial(without_rows, positions=totals)) if totals else rows, reads, threads)

    def read_part(self, index: int, rows: range | None) -> tuple[list[Batch], FileRead]:
        """On a worker of a cluster, which keeps the batches."""
        reader = self.reader(index, rows)
        batches = list(self.batches(index, reader))
        totals = [index * ROWS_PER_FILE + row for row in reader.row_filter.late_totals]
        batches = [without_rows(batch, totals) for batch in batches] if totals else batches
        return [usable_first(piece) for batch in batches for piece in batch.split()], reader.description


def without_rows(batch: Batch, positions: Sequence[int]) -> Batch:
    is_dropped = np.isin(batch.position_array(), positions)
    return batch.take(~is_dropped) if is_dropped.any() else batch


def read_files(sources: Sequence[Source], request: Request, options: ReadOptions, cleanup: ExitStack) -> Table:
    plan, first = plan_fit(sources, request, options)
    return plan.read(first, cleanup)


def read_for_scoring(
    sources: Sequence[Source],
    columns: tuple[Column, ...],
    optional: tuple[Column, ...],
    options: ReadOptions,
    cleanup: ExitStack,
    more: Callable[[Sequence[str]], list[str]] = lambda names: [],
) -> Table:
    """By a saved model's column types, and without roles. The `optional` columns are read if the files have them.

    `more` picks others among the files' names, which are read as whatever they hold.
    """
    options = replace(options, expected=tuple(column.name for column in columns) or options.expected)
    first = sources[0].open(options)
    for column in optional:
        with suppress(SurelineError):
            first.find(column.name)
            columns += (column,)
    known = {first.find(column.name): column.name for column in columns}
    others = [
        name for name in more([known.get(name, name) for name in first.header.names]) if name not in known.values()
    ]
    columns += tuple(find_kinds(sources, first, others, options, ()))
    return FilePlan(tuple(sources), options, columns, notes=first.notes).read(first, cleanup)


def condensed(reads: Sequence[FileRead]) -> tuple[Note, ...]:
    """Many files are mostly alike, but none that lost rows may go unmentioned."""
    shown = [read for k, read in enumerate(reads) if k == 0 or len(reads) <= 4 or read.skipped]
    return (*shown, MoreFiles(len(reads) - len(shown))) if len(shown) < len(reads) else tuple(shown)


def plan_fit(sources: Sequence[Source], request: Request, options: ReadOptions) -> tuple[FilePlan, Sheet]:
    """The first rows settle each column's kind. Also returns the first file, opened."""
    asked = [name for name in (request.target, request.weights, *request.features) if name is not None]
    options = replace(options, expected=tuple(asked))
    sheet = sources[0].open(options)
    if request.given_header is not None:
        return plan_fit(sources, request.given_header(sheet.header.names), options)
    own = {name: sheet.find(name) for name in asked}
    target, weights = (None if name is None else own[name] for name in (request.target, request.weights))
    if target in map(own.get, request.features):
        raise SurelineError(
            _(
                "{column!r} is the target, so it cannot also be a feature. Remove it from {option}.",
                column=target,
                option=option("columns"),
            )
        )
    if target is not None and target == weights:
        raise SurelineError(
            _("{column!r} is the target, so it cannot also hold the weights. Choose another column.", column=target)
        )
    called = {name: called_as(name, found) for name, found in own.items()}
    names, notes = list(dict.fromkeys(map(called.__getitem__, request.features))), list(sheet.notes)
    if implicit := request.others or not request.features:
        rest = [cells for cells in sheet.head if cells.name not in own.values()]
        nested = [cells.name for cells in rest if cells.dtype.is_nested() or cells.dtype == pl.Binary]
        rest = [cells for cells in rest if cells.name not in nested]
        names += [cells.name for cells in rest if cells.name not in sheet.header.unnamed]
        nameless = [c.name for c in rest if c.name in sheet.header.unnamed and guess_kind(c.name, c)]
        notes += [note(tuple(left)) for note, left in ((Headerless, nameless), (NestedColumns, nested)) if left]
    names += [] if request.target is None else [called[request.target]]
    labelled = [name for name in request.coded if own.get(name) in sheet.declared]
    columns = find_kinds(sources, sheet, names, options, [*request.categorical, *labelled], request.numeric)
    coded, identifiers = (set(map(called.get, each)) for each in (request.coded, request.identifiers))
    numbered = [c.name for c in columns if c.kind == "number" and c.name in coded | identifiers]
    codes = frozenset(numbered) - _with_dropped_zeros(sources, numbered, options)
    for k, column in enumerate(columns):
        cells = sheet.head[sheet.find(column.name)]
        if column.name in codes and has_codes(cells, Gaps.of(options), in_order=column.name in coded):
            columns[k] = Column(column.name, "category", by_leading_number(cells) if column.name in coded else ())
        elif column.name in coded and column.kind != "number":
            columns[k] = replace(column, kind="category")
    roles: dict[Role, Column] = {} if target is None else {"target": columns.pop()}
    roles |= {"weight": Column(called[request.weights])} if request.weights else {}
    keys = frozenset(map(name_key, sheet.header.names)) if implicit else None
    unread = () if implicit else tuple(name for name in sheet.header.names if name not in own.values())
    return FilePlan(tuple(sources), options, tuple(columns), roles, keys, tuple(notes), codes, unread), sheet


def plan_parts(paths: list[str], request: Request, options: ReadOptions) -> tuple[FilePlan, list[Part]]:
    """For a cluster. Parquet can be split by rows. Text has to be read from its start, so each file is one part."""
    with ExitStack() as cleanup:
        plan = plan_fit(find_sources(paths, options, cleanup), request, options)[0]
    step = CELLS_PER_PARTITION // len(plan.columns)
    parts: list[Part] = []
    for index, source in enumerate(plan.sources):
        n = count_rows(source.path, source.label) if source.is_parquet else 0
        parts += [(index, range(start, min(start + step, n))) for start in range(0, n, step)] or [(index, None)]
    return plan, parts


def _with_dropped_zeros(sources: Sequence[Source], names: list[str], options: ReadOptions) -> set[str]:
    """Columns of codes in which 0025 of one file is 25 of another, as a spreadsheet saves it, and never both in one."""
    sheets = [source.open(options) for source in sources[:10]] if names and len(sources) > 1 else []

    def is_ambiguous(codes: set[str]) -> bool:
        return len({code.lstrip("0") for code in codes}) < len(codes)

    found = set()
    for name in names if sheets else ():
        cells = (Gaps.of(options).tidy(sheet.head[sheet.find(name)].cast(pl.String)) for sheet in sheets)
        by_file = [set(each.drop_nulls()) for each in cells]
        every = set().union(*by_file)
        if all(map(str.isdecimal, every)) and is_ambiguous(every) and not any(map(is_ambiguous, by_file)):
            found.add(name)
    return found


def called_as(asked: str, own: str) -> str:
    """A column keeps its header's spelling, unless it was asked for by a part of a header of several rows."""
    with suppress(SurelineError):
        return find_column(asked, [own])
    return asked


def find_kinds(
    sources: Sequence[Source],
    first: Sheet,
    names: list[str],
    options: ReadOptions,
    categorical: Collection[str],
    numeric: Collection[str] = (),
) -> list[Column]:
    labelled, measured = ({first.find(name) for name in each} for each in (categorical, numeric))
    own, gaps = {name: first.find(name) for name in names}, Gaps.of(options)
    kinds: dict[str, Kind | None] = {name: "category" if own[name] in labelled else None for name in names}
    for index, source in enumerate(sources[:10]):
        undecided = [name for name, kind in kinds.items() if kind is None]
        if not undecided:
            break
        sheet = source.open(options) if index else first
        for name in undecided:
            kinds[name] = guess_kind(name, sheet.head[sheet.find(name)], gaps, own[name] in measured)
    columns = []
    for name, kind in kinds.items():
        cells, declared = first.head[own[name]], first.declared.get(own[name])
        if declared and "category" in (kind, None if own[name] in measured else declared.kind):
            columns.append(replace(declared, name=name, kind="category"))
        elif kind == "category" and has_top_code(cells, gaps):
            columns.append(Column(name, kind, by_leading_number(cells)))
        else:
            columns.append(Column(name, kind or "number"))
    return columns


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
