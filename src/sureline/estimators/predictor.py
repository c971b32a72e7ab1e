"""Predictions for whatever was passed as X."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices
from sureline.design.block import COMPILE_FROM_CELLS, Block
from sureline.errors import SurelineError
from sureline.estimators.inputs import is_dask
from sureline.model import Model, Prediction
from sureline.model.obstacles import obstacles
from sureline.model.prediction import weight_columns, with_weights
from sureline.names import listed
from sureline.sources.frames import as_frame, column_names, is_instance
from sureline.sources.lazy import frames_of
from sureline.sources.memory import labelled_table, prediction_batch
from sureline.table.batch import Batch
from sureline.table.labels import label_text
from sureline.table.rows import LocalRows, single_threaded_blas
from sureline.table.table import counted_from_zero
from sureline.table.usable import find_faults

Answer = Callable[[Prediction], AnyArray]  # one result for each row


@dataclass(frozen=True)
class Predictor:
    model: Model
    answer: Answer
    owner: str
    threads: int
    kind: str = "mean"  # of interval
    weight: Any = None  # of each new observation

    def __call__(self, X: Any) -> Any:
        model = self.model
        if is_dask(X):
            from sureline.sources.dask_tables import map_rows

            return map_rows(X, replace(self, threads=1), self._answer_for(model.rows_at({"": np.empty(0)})))
        if is_instance(X, "polars", "LazyFrame"):
            return np.concatenate([self(frame) for frame in frames_of(X)])
        if model.spec.formula is not None and model.named and len(model.inputs) > 1 and as_frame(X) is None:
            raise SurelineError(
                f"A formula finds columns by name. Pass a table with {listed(map(repr, model.inputs))}."
            )
        batch = prediction_batch(
            X, model.design.columns, model.inputs, model.named, self.owner, model.design.n_unlisted
        )
        batch = self._with_weights(X, batch)
        compiled = len(batch) * batch.width >= COMPILE_FROM_CELLS
        pieces = batch.split()
        if len(pieces) == 1:
            return self._answer_for(model.block(batch, compiled=compiled))
        with single_threaded_blas():
            rows = LocalRows[Batch](pieces, self.threads)
            return np.concatenate(
                list(rows.each(lambda piece: self._answer_for(model.block(piece, compiled=compiled))))
            )

    def _with_weights(self, X: Any, batch: Batch) -> Batch:
        if not (columns := weight_columns(self.model, self.kind)):
            return batch
        if self.weight is not None:
            weighted = labelled_table((), batch, as_frame(X), None, self.weight, 1).whole
            assert weighted is not None
            return weighted
        names, frame = [column.name for column in columns], as_frame(X)
        if frame is None or not set(names) <= set(column_names(frame)):
            raise SurelineError(
                "The fit has precision weights, so a new observation's interval depends on its own weight. "
                f"Give sample_weight, or pass a table that has {listed(map(repr, names))} beside the features."
            )
        values = prediction_batch(X, columns, names, True, self.owner).numbers
        return with_weights(self.model, batch, self.kind, dict(zip(names, values, strict=True)))

    def _answer_for(self, block: Block) -> AnyArray:
        prediction = Prediction(self.model, block)
        if not np.isfinite(prediction.scores).all():
            self._check(prediction)
        return self.answer(prediction)

    def _check(self, prediction: Prediction) -> None:
        """With missing='drop' a row with a gap gets no result. Anything else that stops a row is an error."""
        block = prediction.block
        forgiven = np.zeros(len(block), dtype=bool)
        if self.model.spec.missing == "drop":
            for gaps in find_faults(block.batch)[0].values():
                forgiven |= gaps
        for row in np.flatnonzero(prediction.failed & ~forgiven)[:1].tolist():
            why = "; ".join(obstacles(block, row)) or "its values are too large"
            raise SurelineError(
                f"Cannot predict {counted_from_zero(int(block.batch.positions[row]))}: {why}. "
                "Correct the row or leave it out."
            )


def class_order(model: Model) -> slice | Indices:
    """scikit-learn's scorers expect many classes sorted, wherever the reference is."""
    classes = model.outcome.classes or ()
    if model.layout.n_scores == 1:
        return slice(None)
    return np.argsort(list(map(label_text, classes)) if any(isinstance(each, str) for each in classes) else classes)
