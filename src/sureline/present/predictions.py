"""The table that `predict` writes: each input row, with its prediction or the reason it has none."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import Mask, Vector
from sureline.design.block import Block
from sureline.fitting.frame import to_read
from sureline.formatting import format_value
from sureline.language import _, ngettext, sentences
from sureline.model import Model, Prediction
from sureline.model.obstacles import extrapolations, obstacles
from sureline.model.prediction import weight_columns, with_weights
from sureline.present.export.copying import Copier
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.reader import TypedChunk
from sureline.sources.files.sources import Source
from sureline.table.batch import Batch
from sureline.table.labels import as_category
from sureline.table.table import Column


@dataclass
class Predictions:
    model: Model
    level: float
    interval: str
    threshold: float = 0.5
    n_rows: int = 0
    n_predicted: int = 0
    n_far: int = 0
    read: list[str] = field(default_factory=list)
    verbatim: set[str] = field(default_factory=set)

    def frames(self, sources: Sequence[Source], options: ReadOptions) -> Iterator[pl.DataFrame]:
        copier = Copier(sources, options, self.verbatim)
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
        if self.n_far or self.n_predicted < self.n_rows:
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
        classes = model.outcome.class_texts
        bounds = np.full((*response.shape, 2), np.nan)
        if model.uncertainty:
            bounds = prediction.interval(self.level, self.interval)
        if classes:
            places = prediction.classes if self.threshold == 0.5 else response > self.threshold
            chosen = np.where(prediction.failed, 0, 1 + places)
            results = [pl.Series("prediction", [None, *classes]).gather(chosen)]
        else:
            results = [self._values("prediction", response)]
        if model.family.several_scores:
            by_name = {"probability": response, "lower": bounds[:, :, 0], "upper": bounds[:, :, 1]}
            return results + [
                self._values(f"{name}[{label}]", values[:, k])
                for name, values in by_name.items()
                for k, label in enumerate(classes)
            ]
        if model.family.kind.has_boundary and model.has_mean:
            results.append(self._values("probability", response))
        return [*results, self._values("lower", bounds[:, 0]), self._values("upper", bounds[:, 1])]

    def _values(self, name: str, values: Vector) -> pl.Series:
        kind = self.model.outcome.kind
        if self.model.outcome.classes or kind == "number":
            return pl.Series(name, values, nan_to_null=True)
        return pl.Series(name, [None if np.isnan(value) else format_value(value, kind) for value in values], pl.String)

    def _notes(self, chunk: TypedChunk, block: Block, failed: Mask) -> pl.Series:
        notes: dict[int, list[str]] = defaultdict(list)
        for row in np.flatnonzero(failed).tolist():
            strays = [_stray(column, cell) for column, cell in chunk.strays.get(row, ())]
            notes[row] = [chunk.not_data[row]] if row in chunk.not_data else strays or obstacles(block, row)
        far = [(row, note) for row, note in extrapolations(self.model, block) if row not in chunk.not_data]
        for row, note in far:
            notes[row].append(note)
        self.n_far += len(dict(far))
        column = pl.repeat(None, len(failed), dtype=pl.String, eager=True).alias("note")
        rows = sorted(notes)
        return column.scatter(rows, ["; ".join(map(str, notes[row])) for row in rows]) if rows else column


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
