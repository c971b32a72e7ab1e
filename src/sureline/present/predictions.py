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
from sureline.model import Model, Prediction
from sureline.model.obstacles import extrapolations, obstacles
from sureline.model.prediction import weight_columns, with_weights
from sureline.names import counted
from sureline.present.export.copying import Copier
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.reader import TypedChunk
from sureline.sources.files.sources import Source
from sureline.table.batch import Batch
from sureline.table.labels import as_category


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
        line = f"Predicted {self.n_predicted:,} of {counted(self.n_rows, 'row')}."
        if self.model.inverse:
            line += f" Each is a median of {self.model.target}."
        elif self.model.formula.target.op not in ("column", "C"):
            line += f" Each is of {self.model.target}."
        if self.n_far:
            line += f" Far outside the training range: {counted(self.n_far, 'row')}."
        if self.n_far or self.n_predicted < self.n_rows:
            line += " See the note column."
        return [*self.read, line]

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
            strays = [
                f"{c.name} is {cell!r}, which is not a {c.kind}" + f" of {c.unit}" * bool(c.unit)
                for c, cell in chunk.strays.get(row, ())
            ]
            notes[row] = [chunk.not_data[row]] if row in chunk.not_data else strays or obstacles(block, row)
        far = [(row, note) for row, note in extrapolations(self.model, block) if row not in chunk.not_data]
        for row, note in far:
            notes[row].append(note)
        self.n_far += len({row for row, _ in far})
        column = pl.repeat(None, len(failed), dtype=pl.String, eager=True).alias("note")
        rows = sorted(notes)
        return column.scatter(rows, ["; ".join(notes[row]) for row in rows]) if rows else column
