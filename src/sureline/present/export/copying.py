"""The user's own cells, to be written out again beside what a model says of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import polars as pl

from sureline.errors import SurelineError
from sureline.language import _
from sureline.notes import Note
from sureline.notes.reading import FileRead
from sureline.sources.files.cells import guess_kind
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import Plan, condensed
from sureline.sources.files.reader import Reader, TypedChunk
from sureline.sources.files.sheet import Sheet
from sureline.sources.files.sources import Source
from sureline.sources.frames import nameless
from sureline.table.table import Column

# A number with a decimal comma, and perhaps a sign before it and a unit after.
_WITH_COMMA = r"^[^\d.,]*(?:[1-9]\d{0,2}(?:\.\d{3})+|[\d' ’]*)(?:,\d+)?(?:[eE][-+]?\d+)?[^\d.,]*$"


@dataclass
class Copier:
    sources: Sequence[Source]
    options: ReadOptions
    verbatim: set[str] = field(default_factory=set)  # the columns, as written, whose text is never a number or a date
    _read: list[FileRead] = field(default_factory=list)
    _notes: list[Note] = field(default_factory=list)

    def beside(
        self, columns: Sequence[Column], results: Callable[[TypedChunk], list[pl.Series]]
    ) -> Iterator[pl.DataFrame]:
        """Every row of the files, followed by the `results` for its values of `columns`."""
        options = replace(self.options, expected=tuple(column.name for column in columns))
        first = self.sources[0].open(options)
        plan = Plan(tuple(self.sources), options, tuple(columns))
        copied: list[str] = []
        for index in range(len(self.sources)):
            reader = plan.reader(index, sheet=None if index else first)
            with_commas, verbatim = _styles(reader, options)
            for chunk, following in pairwise(chain(reader.chunks(keep_text=True), [None])):
                assert chunk is not None
                # Spreadsheets end their rows with empty cells, which are no columns if every row is in sight.
                is_all = len(self.sources) == 1 and following is None
                copied = copied or [c.name for c in chunk.cells if not (is_all and _is_padding(c, first))]
                added = results(chunk)
                taken = [column.name for column in added]
                inputs = []
                for name, cells in zip(copied, _matched(chunk.cells, copied, first, reader.sheet), strict=True):
                    written = _apart(name, copied, taken)
                    if cells.name in verbatim:
                        self.verbatim.add(written)
                    inputs.append((_with_points(cells) if cells.name in with_commas else cells).alias(written))
                yield pl.DataFrame([*inputs, *added])
            self._read.append(reader.description)
            self._notes += reader.sheet.notes

    def account(self) -> list[str]:
        return [_("Read {file}", file=each) for each in condensed(self._read)] + list(map(str, self._notes))


def _styles(reader: Reader, options: ReadOptions) -> tuple[set[str], set[str]]:
    """The columns of numbers with decimal commas, and the columns of text that must stay text."""
    sheet = reader.sheet
    texts = [cells for cells in sheet.head if cells.dtype == pl.String]
    kinds = {cells.name: guess_kind(cells.name, cells) if sheet.layout else "category" for cells in texts}
    for column in reader.columns:
        cells = sheet.head[reader.names[column.name]]
        # Whole numbers lose nothing by being written as numbers, but the labels 1.1 and 1.10 would become one.
        if cells.name in kinds and (column.kind != "category" or nameless(cells).str.contains("[.,]").any()):
            kinds[cells.name] = column.kind
    numbers = [Column(name) for name, kind in kinds.items() if kind in ("number", None)]
    unique = replace(sheet, header=replace(sheet.header, repeated=frozenset()))
    marks = {parser.name: parser.decimal for parser in Reader(reader.source, unique, numbers, options).parsers}
    flags = {cells.name for cells in texts if sheet.layout and nameless(cells).is_in(["TRUE", "FALSE", ""]).all()}
    doubtful = {
        name for name, mark in marks.items() if mark is None and nameless(sheet.head[name]).str.contains("[.,]").any()
    }
    labels = {name for name, kind in kinds.items() if kind == "category"}
    return {name for name, mark in marks.items() if mark == ","}, labels - flags | doubtful


def _with_points(cells: pl.Series) -> pl.Series:
    """Results are written with a decimal point, and beside them 1.250 would no longer be over a thousand."""
    cells = nameless(cells)
    pointed = cells.str.replace_all(".", "", literal=True).str.replace(",", ".", literal=True)
    return pointed.zip_with(cells.str.contains(_WITH_COMMA).fill_null(False), cells)


def _is_padding(cells: pl.Series, sheet: Sheet) -> bool:
    if cells.name not in sheet.header.unnamed:
        return False
    return not (nameless(cells).str.strip_chars() != "").any() if cells.dtype == pl.String else cells.count() == 0


def _matched(cells: pl.DataFrame, names: list[str], first: Sheet, sheet: Sheet) -> list[pl.Series]:
    """The columns of any file's `cells` that go under the first file's `names`."""
    present = set(cells.columns)
    own = [n if n in present or n in first.header.unnamed else sheet.find(n) for n in names]
    for name in sorted(present - set(own)):
        if not _is_padding(cells[name], sheet):
            raise SurelineError(
                _(
                    "{file} has cells in {column!r}, a column that {first} lacks, so they would be lost. Predict the "
                    "files one at a time.",
                    file=sheet.label,
                    column=name,
                    first=first.label,
                )
            )
    return [cells[n] if n in present else pl.Series(n, [None] * len(cells), pl.String) for n in own]


def _apart(name: str, names: list[str], taken: list[str]) -> str:
    """An input column keeps its cells when a result has its name."""
    if name not in taken:
        return name
    while name in names or name in taken:
        name += "_input"
    return name


def as_text(column: pl.Series) -> pl.Series:
    column = nameless(column)
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series("", [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    if is_far(column):
        return pl.Series(column.to_numpy().astype(str)).replace("NaT", None)
    return column.cast(pl.String)


def is_far(column: pl.Series) -> bool:
    """Polars cannot write a date past the year 262,000, and databases store "infinity" as one."""
    if column.dtype not in (pl.Date, pl.Datetime):
        return False
    return bool((abs(column.drop_nulls().to_numpy().astype("datetime64[D]").astype(int)) > 9e7).any())
