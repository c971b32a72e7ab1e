"""The table that `predict` writes: each input row, with its prediction or the reason it has none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from sureline.arrays import Mask, Vector
from sureline.design.block import Block
from sureline.formatting import format_value
from sureline.model import Model
from sureline.model.problems import extrapolations, obstacles
from sureline.names import counted, name_key
from sureline.sources.files.cells import guess_kind
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import Plan, condensed
from sureline.sources.files.reader import TypedChunk, locate_column
from sureline.sources.files.sources import Source
from sureline.sources.memory import by_sort
from sureline.table.batch import Batch
from sureline.table.labels import label_text

RESULTS = ("prediction", "probability", "lower", "upper", "note")


@dataclass
class Predictions:
    model: Model
    level: float
    interval: str
    n_rows: int = 0
    n_predicted: int = 0
    n_far: int = 0
    read: list[str] = field(default_factory=list)

    def frames(self, sources: Sequence[Source], options: ReadOptions) -> Iterator[pl.DataFrame]:
        columns = self.model.design.columns
        options = replace(options, expected=tuple(column.name for column in columns))
        first = sources[0].open(options)
        names = first.header.names
        plan = Plan(tuple(sources), options, columns, implicit=True, all_columns=frozenset(map(name_key, names)))
        copied = [name for name in names if name not in first.header.unnamed or guess_kind(name, first.head[name])]
        for index in range(len(sources)):
            reader = plan.reader(index, sheet=None if index else first)
            own = copied if index == 0 else [locate_column(reader.sheet, name) for name in copied]
            for chunk in reader.chunks(keep_text=True):
                inputs = (chunk.cells[a].alias(_apart(b, names)) for a, b in zip(own, copied, strict=True))
                yield pl.DataFrame([*inputs, *self._results(chunk)])
            reader.skipped.clear()  # every row is written
            self.read += [reader.description, *reader.sheet.notes]

    def account(self) -> list[str]:
        line = f"Predicted {self.n_predicted:,} of {counted(self.n_rows, 'row')}."
        if self.n_far:
            line += f" Far outside the training range: {counted(self.n_far, 'row')}."
        if self.n_far or self.n_predicted < self.n_rows:
            line += " See the note column."
        return [*(f"Read {each}" for each in condensed(self.read)), line]

    def _results(self, chunk: TypedChunk) -> list[pl.Series]:
        model, n = self.model, len(chunk.rows)
        block = model.block(Batch(*by_sort([chunk.values[column.name] for column in model.design.columns]), range(n)))
        scores = model.scores(block)
        scores[list(chunk.clutter)] = np.nan
        failed = ~np.isfinite(scores)
        scores[failed] = np.nan
        bounds = np.full((n, 2), np.nan)
        if model.uncertainty is not None:
            bounds = model.interval(block, scores, self.level, self.interval)
        if model.outcome.classes is None:
            results = [self._values("prediction", scores)]
        else:
            labels = pl.Series("prediction", [None, *map(label_text, model.outcome.classes)])
            results = [labels.gather(np.where(failed, 0, 1 + (scores > 0)))]
        if model.gives_probability:
            results.append(self._values("probability", model.response(scores)))
        self.n_rows, self.n_predicted = self.n_rows + n, self.n_predicted + n - int(failed.sum())
        return [
            *results,
            self._values("lower", bounds[:, 0]),
            self._values("upper", bounds[:, 1]),
            self._notes(chunk, block, failed),
        ]

    def _values(self, name: str, values: Vector) -> pl.Series:
        kind = self.model.outcome.kind
        if self.model.is_classifier or kind == "number":
            return pl.Series(name, values, nan_to_null=True)
        return pl.Series(name, [None if np.isnan(value) else format_value(value, kind) for value in values], pl.String)

    def _notes(self, chunk: TypedChunk, block: Block, failed: Mask) -> pl.Series:
        notes: dict[int, list[str]] = defaultdict(list)
        for row in np.flatnonzero(failed).tolist():
            strays = [f"{c.name} is {cell!r}, which is not a {c.kind}" for c, cell in chunk.strays.get(row, ())]
            notes[row] = [chunk.clutter[row]] if row in chunk.clutter else strays or list(obstacles(block, row))
        far = [(row, note) for row, note in extrapolations(self.model, block) if row not in chunk.clutter]
        for row, note in far:
            notes[row].append(note)
        self.n_far += len({row for row, _ in far})
        column = pl.repeat(None, len(failed), dtype=pl.String, eager=True).alias("note")
        rows = sorted(notes)
        return column.scatter(rows, ["; ".join(notes[row]) for row in rows]) if rows else column


def _apart(name: str, names: list[str]) -> str:
    """An input column keeps its cells when a result has its name."""
    if name not in RESULTS:
        return name
    while name in names:
        name += "_input"
    return name
