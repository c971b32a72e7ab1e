"""The table that `predict` writes: the user's own cells, with each row's prediction or the reason it has none."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from itertools import chain, pairwise

import numpy as np
import polars as pl

from sureline.arrays import Indices, Mask, Vector
from sureline.design.block import Block
from sureline.errors import SurelineError
from sureline.fitting.frame import to_read
from sureline.formatting import format_value
from sureline.language import _, ngettext, sentences
from sureline.model import Model, Prediction
from sureline.model.prediction import extrapolations, obstacles, weight_columns, with_weights
from sureline.notes import Note
from sureline.notes.reading import FileRead
from sureline.sources.files.cells import guess_kind
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import ROWS_PER_FILE, FilePlan, condensed
from sureline.sources.files.reader import Reader, TypedChunk
from sureline.sources.files.sheet import Sheet
from sureline.sources.files.sources import Source
from sureline.sources.frames import nameless
from sureline.table.batch import Batch
from sureline.table.labels import as_category, label_texts
from sureline.table.table import Column, Table

# A number with a decimal comma, and perhaps a sign before it and a unit after.
_WITH_COMMA = r"^[^\d.,]*(?:[1-9]\d{0,2}(?:\.\d{3})+|[\d' ’]*)(?:,\d+)?(?:[eE][-+]?\d+)?[^\d.,]*$"


@dataclass
class Predictions:
    model: Model
    level: float
    interval: str
    threshold: float = 0.5
    n_rows: int = 0
    n_predicted: int = 0
    n_far: int = 0
    n_typical: int = 0
    read: list[str] = field(default_factory=list)
    verbatim: set[str] = field(default_factory=set)

    def frames(
        self, sources: Sequence[Source], options: ReadOptions, chosen: Table | None = None
    ) -> Iterator[pl.DataFrame]:
        copier = Copier(sources, options, self.verbatim, chosen)
        if self.model.design.random:
            expected = replace(options, expected=tuple(column.name for column in self.model.design.columns))
            self.model = self.model.given(sources[0].open(expected).head.columns)
        yield from copier.beside(
            to_read([*self.model.design.columns, *weight_columns(self.model, self.interval)]), self._results
        )
        self.read = copier.account()

    def account(self) -> list[str]:
        target = self.model.target
        facts = [
            ngettext(
                "Predicted {done:,} of {count:,} row.",
                "Predicted {done:,} of {count:,} rows.",
                self.n_rows,
                done=self.n_predicted,
            )
        ]
        if self.model.inverse:
            facts.append(_("Each is a median of {target}.", target=target))
        elif self.model.formula.target.op not in ("column", "C"):
            facts.append(_("Each is of {target}.", target=target))
        if self.n_far:
            facts.append(
                ngettext(
                    "Far outside the training range: {count:,} row.",
                    "Far outside the training range: {count:,} rows.",
                    self.n_far,
                )
            )
        if self.n_typical:
            facts.append(
                ngettext(
                    "Of a new or unnamed level, so predicted for a typical one: {count:,} row.",
                    "Of a new or unnamed level, so predicted for a typical one: {count:,} rows.",
                    self.n_typical,
                )
            )
        if self.n_far or self.n_typical or self.n_predicted < self.n_rows:
            facts.append(_("See the note column."))
        return [*self.read, sentences(*facts)]

    def _results(self, chunk: TypedChunk) -> list[pl.Series]:
        model, n = self.model, len(chunk.rows)
        values = [chunk.values[column.name] for column in model.design.columns]
        for k, column in enumerate(model.design.columns):
            if column.kind == "category" and isinstance(each := values[k], np.ndarray):
                values[k] = as_category(each)
        block = model.block(with_weights(model, Batch.of(values, range(n)), self.interval, chunk.values))
        prediction = Prediction(model, block)
        prediction.scores[list(chunk.not_data)] = np.nan
        failed = prediction.failed
        prediction.scores[failed] = np.nan
        self.n_rows, self.n_predicted = self.n_rows + n, self.n_predicted + n - int(failed.sum())
        with np.errstate(all="ignore"):
            return [*self._estimates(prediction), self._notes(chunk, block, failed)]

    def _estimates(self, prediction: Prediction) -> list[pl.Series]:
        model, response = self.model, prediction.response
        classes = label_texts(model.outcome.classes or ())
        bounds = np.full((*response.shape, 2), np.nan)
        if model.uncertainty:
            bounds = prediction.interval(self.level, self.interval)
        figures = {"probability": response} if model.gives_probability else {}
        figures |= {"lower": bounds[..., 0], "upper": bounds[..., 1]}
        if response.ndim > 1:
            figures = {f"{name}[{label}]": figures[name][:, k] for name in figures for k, label in enumerate(classes)}
        if classes:
            places = prediction.classes if self.threshold == 0.5 else response > self.threshold
            predicted = pl.Series("prediction", [None, *classes]).gather(np.where(prediction.failed, 0, 1 + places))
        else:
            predicted = self._values("prediction", response)
        return [predicted, *map(self._values, figures, figures.values())]

    def _values(self, name: str, values: Vector) -> pl.Series:
        kind = self.model.outcome.kind
        if self.model.outcome.classes or kind == "number":
            return pl.Series(name, values, nan_to_null=True)
        return pl.Series(name, [None if np.isnan(value) else format_value(value, kind) for value in values], pl.String)

    def _notes(self, chunk: TypedChunk, block: Block, failed: Mask) -> pl.Series:
        notes: dict[int, list[str]] = defaultdict(list)
        for row in np.flatnonzero(failed).tolist():
            strays = [_stray(column, cell) for column, cell in chunk.strays.get(row, ())]
            notes[row] = [_ASIDES[chunk.not_data[row]]] if row in chunk.not_data else strays or obstacles(block, row)
        far = [(row, note) for row, note in extrapolations(self.model, block) if row not in chunk.not_data]
        for row, note in far:
            notes[row].append(note)
        self.n_far += len(dict(far))
        column, rows = pl.repeat(None, len(failed), dtype=pl.String, eager=True).alias("note"), sorted(notes)
        if rows:
            column.scatter(rows, ["; ".join(map(str, notes[row])) for row in rows])
        if not block.design.random:
            return column
        is_new = {each.name: (block.groups[each] < 0) & ~failed for each in block.design.random}
        self.n_typical += int(np.any([*is_new.values()], axis=0).sum())
        typical = (
            pl.when(pl.Series(new)).then(pl.lit(str(_("for a typical {group}", group=name))))
            for name, new in is_new.items()
        )
        together = pl.concat_str(column, *typical, separator="; ", ignore_nulls=True)
        return pl.select(note=together.replace("", None))["note"]


_ASIDES = {
    "empty row": _("empty row"),
    "repeated header": _("repeated header"),
    "remark row": _("remark row"),
    "totals row": _("totals row"),
}


def _stray(column: Column, cell: str) -> str:
    if column.kind == "date":
        return _("{column} is {cell!r}, which is not a date", column=column.name, cell=cell)
    if column.kind == "time":
        return _("{column} is {cell!r}, which is not a time", column=column.name, cell=cell)
    if column.unit:
        return _(
            "{column} is {cell!r}, which is not a number of {unit}", column=column.name, cell=cell, unit=column.unit
        )
    return _("{column} is {cell!r}, which is not a number", column=column.name, cell=cell)


@dataclass
class Copier:
    sources: Sequence[Source]
    options: ReadOptions
    verbatim: set[str] = field(default_factory=set)  # the columns, as written, whose text is never a number or a date
    chosen: Table | None = None  # the same files, read before: only its rows are copied
    _read: list[FileRead] = field(default_factory=list)
    _notes: list[Note] = field(default_factory=list)

    def beside(
        self, columns: Sequence[Column], results: Callable[[TypedChunk], list[pl.Series]]
    ) -> Iterator[pl.DataFrame]:
        """Every row of the files, followed by the `results` for its values of `columns`."""
        options = replace(self.options, expected=tuple(column.name for column in columns))
        first = self.sources[0].open(options)
        plan = FilePlan(tuple(self.sources), options, tuple(columns))
        copied: list[str] = []
        positions = None if self.chosen is None else self.chosen.positions()
        for index in range(len(self.sources)):
            reader = plan.reader(index, sheet=None if index else first)
            with_commas, verbatim = _styles(reader, options)
            for chunk, following in pairwise(chain(reader.chunks(keep_text=True), [None])):
                assert chunk is not None
                # Spreadsheets end their rows with empty cells, which are no columns if every row is in sight.
                is_all = len(self.sources) == 1 and following is None
                copied = copied or [c.name for c in chunk.cells if not (is_all and _is_padding(c, first))]
                if positions is not None:
                    chunk = _among(replace(chunk, rows=chunk.rows + index * ROWS_PER_FILE), positions)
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
        read = condensed(self._read) if self.chosen is None else self.chosen.origin.description
        return [_("Read {file}", file=each) for each in read] + list(map(str, self._notes))


def _among(chunk: TypedChunk, positions: Indices) -> TypedChunk:
    """Its rows that are among these, which are in order."""
    kept = np.flatnonzero(positions.take(np.searchsorted(positions, chunk.rows), mode="clip") == chunk.rows)
    values = {name: each[kept] for name, each in chunk.values.items()}
    strays = {k: chunk.strays[row] for k, row in enumerate(kept.tolist()) if row in chunk.strays}
    return TypedChunk(chunk.cells[kept], chunk.rows[kept], values, {}, strays)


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
