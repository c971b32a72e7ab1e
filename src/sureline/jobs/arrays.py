"""Predictions as arrays, for data in memory or on a cluster, and the rows that score them."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from itertools import starmap
from os import PathLike
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices
from sureline.design.block import COMPILE_FROM_CELLS, Block
from sureline.errors import SurelineError, SurelineWarning
from sureline.jobs.memory import in_memory, is_dask
from sureline.language import _, ngettext
from sureline.model import Model, Prediction
from sureline.model.prediction import lookalike_levels, obstacles, weight_columns, with_weights
from sureline.names import listed
from sureline.sources.frames import Typed, as_frame, as_kind, column_names, is_instance
from sureline.sources.lazy import frames_in_step, frames_of
from sureline.sources.memory import labelled_table, measured, prediction_batch
from sureline.table.batch import Batch, Category, Values
from sureline.table.labels import label_text
from sureline.table.rows import LocalRows, single_threaded_blas
from sureline.table.table import counted_from_zero
from sureline.table.tally import find_faults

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
        if isinstance(X, str | PathLike):
            raise SurelineError(_("This takes a table, not a path. Read the file with sureline.read_table first."))
        if is_dask(X):
            from sureline.sources.dask_tables import map_rows

            no_rows = model.rows_at(dict.fromkeys(["", *model.design.numbers], np.empty(0)))
            return map_rows(X, replace(self, threads=1), self._answer_for(no_rows))
        if is_instance(X, "polars", "LazyFrame"):
            return np.concatenate([self(frame) for frame in frames_of(X)])
        frame = as_frame(X) if model.design.random else None
        if frame is not None and (given := model.given(column_names(frame))) is not model:
            return replace(self, model=given)(X)
        if model.spec.formula is not None and model.named and len(model.inputs) > 1 and as_frame(X) is None:
            raise SurelineError(
                _(
                    "A formula finds columns by name. Pass a table with {columns}.",
                    columns=listed(map(repr, model.inputs)),
                )
            )
        batch = prediction_batch(
            X, model.design.columns, model.inputs, model.named, self.owner, model.design.n_unlisted
        )
        batch = self._with_weights(X, batch)
        for doubt in lookalike_levels(model.block(batch)) if model.design.random else ():
            warnings.warn(doubt, SurelineWarning, stacklevel=4)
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
                _(
                    "The fit has precision weights, so a new observation's interval depends on its own weight. "
                    "Give sample_weight, or pass a table that has {columns} beside the features.",
                    columns=listed(map(repr, names)),
                )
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
            why = "; ".join(obstacles(block, row)) or _("its values are too large")
            place = counted_from_zero(int(block.batch.positions[row]))
            raise SurelineError(
                _("Cannot predict {row}: {cause}. Correct the row or leave it out.", row=place, cause=why)
            )


def class_order(model: Model) -> slice | Indices:
    """scikit-learn's scorers expect many classes sorted, wherever the reference is."""
    classes = model.outcome.classes or ()
    if model.layout.n_scores == 1:
        return slice(None)
    return np.argsort(list(map(label_text, classes)) if any(isinstance(each, str) for each in classes) else classes)


def scored_rows(model: Model, predict: Callable[[Any], Any], X: Any, y: Any, weight: Any) -> list[AnyArray]:
    """The observed values, the predicted ones and their weights. With missing="drop", of the rows without a gap."""
    score = partial(_scored, model, predict)
    if is_dask(X):
        from dask.base import compute
        from dask.delayed import delayed

        from sureline.sources.dask_tables import in_step

        partitions, vectors = in_step(X, {"y": y, "sample_weight": weight})[::2]
        parts = list(compute(*map(delayed(score), partitions, *vectors)))
    elif is_instance(X, "polars", "LazyFrame"):
        parts = list(starmap(score, frames_in_step(X, y, weight)))
    else:
        parts = [score(X, *in_memory(y, weight))]
    if not (parts := [part for part in parts if len(part[0])]):
        raise SurelineError(_("Every row has a missing value, so there is nothing to score. Pass complete rows."))
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _scored(model: Model, predict: Callable[[Any], Any], X: Any, y: Any, weight: Any) -> list[AnyArray]:
    predicted = predict(X)
    rows = Batch((), (), range(len(predicted)))

    def checked(target: Any, weight: Any) -> list[Values]:
        batch = labelled_table((), rows, as_frame(X), target, weight, 1).whole
        assert batch is not None
        return list(batch.roles.values())

    if y is None:
        raise SurelineError(_("score needs y: the observed values, or the name of their column."))
    given, weights = checked(y, 1.0 if weight is None else weight)
    observed, weights = _plain(_as_predicted(model, X, y, given)), _plain(weights)
    if model.family.kind.trials_role == "trials":
        names = (node := model.roles["trials"]).columns
        inputs = Batch(tuple(np.asarray(checked(name, None)[0]) for name in names), (), rows.positions)
        trials = node.on(inputs, {name: j for j, name in enumerate(names)})
        observed, weights = observed / np.maximum(trials, 1), weights * trials
    columns = [observed, predicted, weights]
    is_gap = np.any([np.equal(each, np.array(None)) if each.dtype == object else each != each for each in columns], 0)
    if (outcome := model.outcome).against_rest and outcome.classes:
        is_event = [outcome.class_index.find(label) == 1 for label in observed.tolist()]
        columns[0] = np.array(outcome.classes, dtype=object)[np.array(is_event, dtype=np.intp)]
    if is_gap.any() and model.spec.missing != "drop":
        raise SurelineError(
            ngettext(
                "y or sample_weight has a missing value (NaN) in {count:,} row. Drop it, or use missing='drop'.",
                "y or sample_weight has a missing value (NaN) in {count:,} rows. Drop them, or use missing='drop'.",
                int(is_gap.sum()),
            )
        )
    # The metrics take numbers and booleans for labels only if they are typed as such.
    return [np.array(each[~is_gap].tolist()) if each.dtype == object else each[~is_gap] for each in columns]


def _as_predicted(model: Model, X: Any, y: Any, given: Values) -> Values:
    """As in `fit`, y holds the target's column, which arithmetic such as I(mass / 1000) has yet to work on."""
    target = model.roles["target"]
    names = target.columns
    if isinstance(given, Category) and (unit := model.units.get(names[0])):
        given = measured(given, names[0], unit)
    if target.op in ("column", "C") or model.inverse is not None or (len(names) > 1 and not isinstance(y, str)):
        return given
    if len(names) == 1:
        rows = Batch((np.asarray(as_kind(Typed("number", given), names[0], "number")),), (), range(len(_plain(given))))
    elif y in names:
        rows = prediction_batch(X, model.role_columns("target", model.outcome.kind), names, True, _("the model"))
    else:
        return given
    return target.on(rows, {name: j for j, name in enumerate(names)})


def _plain(values: Values) -> AnyArray:
    return np.array([*values.levels, None], dtype=object)[values.codes] if isinstance(values, Category) else values
