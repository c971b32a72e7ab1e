"""Rows with their targets, as a fitted model needs them: to draw it over, or to update it with."""

from contextlib import ExitStack
from typing import Any

from sureline.assess.observations import columns_to_score
from sureline.estimators.inputs import is_dask, open_table
from sureline.fitting.frame import to_read
from sureline.model import Model
from sureline.sources.frames import as_frame, is_instance
from sureline.sources.memory import labelled_table, prediction_batch
from sureline.table.table import Table


def labelled_table_for(
    model: Model, X: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int, owner: str = "the model"
) -> Table:
    """Without `y`, the target is among the columns of X."""
    needed, optional = columns_to_score(model)
    is_lazy, frame = is_instance(X, "polars", "LazyFrame"), as_frame(X)
    names = X.collect_schema().names() if is_lazy else list(getattr(X if frame is None else frame, "columns", ()))
    columns = needed if y is None else to_read(model.design.columns)
    columns += tuple(each for each in optional if each.name in names)
    if is_lazy or is_dask(X):
        chosen = [*(column.name for column in columns), *(each for each in (y, weight) if isinstance(each, str))]
        X = X.select(list(dict.fromkeys(chosen))) if is_lazy else X[list(dict.fromkeys(chosen))] if model.named else X
        return open_table(X, y, weight, cleanup, threads)
    batch = prediction_batch(X, columns, model.inputs, model.named, owner)
    return labelled_table(columns, batch, frame, y, weight, threads)
