"""A first look at a file, before anything is fitted: its sheets, its columns and its first rows."""

from collections.abc import Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from sureline.arrays import Indices
from sureline.errors import SurelineError
from sureline.fitting.subset import condition_columns, subset
from sureline.formatting import format_number
from sureline.formula.expand import expand
from sureline.formula.grammar import parse_formula as parse_formula
from sureline.jobs.data import Files
from sureline.notes import Note
from sureline.notes.reading import FileRead
from sureline.present.export import as_text
from sureline.sources.files.options import Request
from sureline.sources.files.plan import ROWS_PER_FILE, read_frame
from sureline.sources.frames import nameless
from sureline.table.labels import label_text as label_text

FIRST_ROWS, MOST_LEVELS = 100, 100


@dataclass(frozen=True)
class ColumnFacts:
    name: str
    kind: str  # number, labels, date or time
    n_gaps: int
    n_distinct: int
    levels: list[str]  # empty where there are too many to choose from
    cells: list[str | None]  # the first
    doubt: SurelineError | None  # what a fit that used it would ask. Until then it is shown as labels

    @property
    def is_labels(self) -> bool:
        return self.kind == "labels" and self.doubt is None


@dataclass(frozen=True)
class Overview:
    n_rows: int
    row_numbers: list[int]  # of the first, as a spreadsheet and our messages count them
    columns: dict[str, ColumnFacts]
    sheet: str | None
    sheets: Sequence[str]
    notes: list[Note]


def overview(files: Files, where: str | None = None) -> Overview:
    """Of the rows that meet `where`. A column that cannot be read without an answer does not hide the others."""
    with ExitStack() as cleanup:
        first = files.sources(cleanup)[0].open(files.reading)
        names = [name for name in first.header.names if name not in first.header.unnamed]
        files = replace(files, categorical=[name for name in files.categorical if name in first.header.names])
    kept, subsets = _meeting(files, names, where)
    doubtful: dict[str, ColumnFacts] = {}
    try:
        frame, notes, positions = _read(files, (), kept)
    except SurelineError:
        doubtful = _doubtful(files, names, kept)
        clear = [name for name in names if name not in doubtful]
        frame, notes, positions = _read(files if clear else _as_written(files, names), clear, kept)
    if not any(isinstance(note, FileRead) for note in notes):
        notes.insert(0, first.read)
    columns = {each.name: _facts(each) for each in frame} | doubtful
    in_order = {name: columns[name] for name in first.header.names if name in columns}
    row_numbers = (positions[:FIRST_ROWS] % ROWS_PER_FILE).tolist()
    return Overview(len(frame), row_numbers, in_order, first.read.sheet, first.visible, [*notes, *subsets])


def rows_meeting(files: Files, names: Sequence[str], where: str | None) -> pl.DataFrame:
    with ExitStack() as cleanup:
        offered = files.sources(cleanup)[0].open(files.reading).header.names
    return _read(files, names, _meeting(files, offered, where)[0])[0]


def _meeting(files: Files, names: Sequence[str], where: str | None) -> tuple[Indices | None, list[Note]]:
    """The positions of the rows that meet any condition, and the note that counts them."""
    if not where:
        return None, []
    request = Request(None, tuple(condition_columns(where, names)), categorical=tuple(files.categorical))
    with ExitStack() as cleanup:
        chosen = subset(files.reader(cleanup)(request), where)
        return chosen.positions(), [chosen.origin.description[-1]]


def changing_within(files: Files, subject: str, names: Sequence[str]) -> list[str]:
    """Those of the columns that are not the same in all the rows of each subject."""
    frame = _read(files, [subject, *names])[0]
    subjects = nameless(frame[subject]).alias("subject")
    pairs = {name: pl.DataFrame([subjects, nameless(frame[name]).alias("value")]).drop_nulls() for name in names}
    return [name for name, each in pairs.items() if each.n_unique() > each["subject"].n_unique()]


def _read(files: Files, names: Sequence[str], kept: Indices | None = None) -> tuple[pl.DataFrame, list[Note], Indices]:
    """As `read_frame`, but only the rows at the positions that are `kept`."""
    frame, notes, positions = read_frame(files.paths, files.reading, names, files.categorical)
    if kept is None:
        return frame, notes, positions
    is_kept = np.isin(positions, kept)
    return frame.filter(is_kept), notes, positions[is_kept]


def _doubtful(files: Files, names: Sequence[str], kept: Indices | None) -> dict[str, ColumnFacts]:
    """By bisection. A fault that remains when a column is read as labels is the whole file's, and is raised."""
    try:
        _read(files, names)
    except SurelineError as error:
        if half := len(names) // 2:
            return _doubtful(files, names[:half], kept) | _doubtful(files, names[half:], kept)
        return {each.name: _facts(each, error) for each in _read(_as_written(files, names), names, kept)[0]}
    return {}


def _as_written(files: Files, names: Sequence[str]) -> Files:
    reading = replace(files.reading, labels="exact", na=files.reading.na or [""])
    return replace(files, categorical=[*files.categorical, *names], reading=reading)


def _facts(series: pl.Series, doubt: SurelineError | None = None) -> ColumnFacts:
    values, kinds = nameless(series), {pl.Datetime: "date", pl.Duration: "time"}
    kind = "number" if values.dtype.is_numeric() else kinds.get(values.dtype.base_type(), "labels")
    distinct = values.drop_nulls().unique()
    levels = shown_cells(distinct.sort()) if len(distinct) <= MOST_LEVELS and not values.dtype.is_nested() else []
    cells = shown_cells(values.head(FIRST_ROWS))
    return ColumnFacts(series.name, kind, values.null_count(), len(distinct), [*filter(None, levels)], cells, doubt)


def shown_cells(values: pl.Series, digits: int = 10) -> list[str | None]:
    if values.dtype.is_float():
        return [None if value is None else format_number(value, digits) for value in values]
    texts = as_text(values)
    if values.dtype == pl.Datetime:
        texts = texts.str.replace(r"( 00:00:00)?\.0+$", "")
    return texts.to_list()


def same_terms(one: str, other: str) -> bool:
    """Whether two formulas say one model, as `y ~ x * g` and `y ~ g + x + x:g` do."""
    trees = [parse_formula(one), parse_formula(other)]
    if any(tree.op != "~" for tree in trees):
        return trees[0] == trees[1]
    a, b = (expand(tree, ()) for tree in trees)
    return replace(a, terms=b.terms) == b and set(map(frozenset, a.terms)) == set(map(frozenset, b.terms))
