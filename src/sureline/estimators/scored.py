"""The rows of `score`: each target beside its own prediction, wherever the table is."""

from collections.abc import Callable
from functools import partial
from itertools import starmap
from typing import Any

import numpy as np

from sureline.arrays import AnyArray
from sureline.errors import SurelineError
from sureline.estimators.inputs import in_memory, is_dask
from sureline.model import Model
from sureline.sources.frames import Typed, as_frame, as_kind, is_instance
from sureline.sources.lazy import frames_in_step
from sureline.sources.measurements import measured
from sureline.sources.memory import labelled_table, prediction_batch
from sureline.table.batch import Batch, Category, Values


def scored_rows(model: Model, predict: Callable[[Any], Any], X: Any, y: Any, weight: Any) -> list[AnyArray]:
    """The observed values, the predicted ones and their weights. With missing="drop", of the rows without a gap."""
    score = partial(_scored, model, predict)
    if is_dask(X):
        from dask.base import compute
        from dask.delayed import delayed

        from sureline.sources.dask_tables import in_step

        partitions, _, vectors = in_step(X, {"y": y, "sample_weight": weight})
        parts = list(compute(*map(delayed(score), partitions, *vectors)))
    elif is_instance(X, "polars", "LazyFrame"):
        parts = list(starmap(score, frames_in_step(X, y, weight)))
    else:
        parts = [score(X, *in_memory(y, weight))]
    if not (parts := [part for part in parts if len(part[0])]):
        raise SurelineError("No row is without a missing value, so there is nothing to score. Pass complete rows.")
    return list(map(np.concatenate, zip(*parts, strict=True)))


def _scored(model: Model, predict: Callable[[Any], Any], X: Any, y: Any, weight: Any) -> list[AnyArray]:
    predicted = predict(X)
    rows = Batch((), (), range(len(predicted)))

    def checked(target: Any, weight: Any) -> list[Values]:
        batch = labelled_table((), rows, as_frame(X), target, weight, 1).whole
        assert batch is not None
        return list(batch.roles.values())

    if y is None:
        raise SurelineError("score needs y: the observed values, or the name of their column.")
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
            f"y or sample_weight has a missing value (NaN) in {np.count_nonzero(is_gap):,} of the rows. "
            "Leave those rows out, or fit with missing='drop'."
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
        rows = prediction_batch(X, model.role_columns("target", model.outcome.kind), names, True, "the model")
    else:
        return given
    return target.on(rows, {name: j for j, name in enumerate(names)})


def _plain(values: Values) -> AnyArray:
    return np.array([*values.levels, None], dtype=object)[values.codes] if isinstance(values, Category) else values
