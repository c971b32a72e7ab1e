"""A fitted model's columns, from whatever was passed as data."""

from contextlib import ExitStack
from os import PathLike
from typing import Any

from sureline.assess.observations import columns_to_score
from sureline.errors import SurelineError
from sureline.estimators.files import read_columns
from sureline.estimators.inputs import is_dask, open_table
from sureline.fitting.frame import to_read
from sureline.model import Model
from sureline.names import find_column
from sureline.sources.frames import as_frame, column_names, is_instance
from sureline.sources.memory import labelled_table, prediction_batch
from sureline.table.table import Column, Table


def labelled_table_for(
    model: Model, X: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int, owner: str = "the model"
) -> Table:
    """Rows with their targets, to draw the model over or update it with. Without `y`, X has the target too."""
    needed, optional = columns_to_score(model)
    columns = needed if y is None else to_read(model.design.columns)
    return model_table(model, columns, optional, X, y, weight, cleanup, threads, owner)


def model_table(
    model: Model,
    columns: tuple[Column, ...],
    optional: tuple[Column, ...],
    X: Any,
    y: Any,
    weight: Any,
    cleanup: ExitStack,
    threads: int,
    owner: str = "the model",
) -> Table:
    """The `optional` columns are taken if X has them."""
    if isinstance(X, str | PathLike):
        if y is not None or weight is not None:
            raise SurelineError("A file gives its own columns. To pass others, read it first with sureline.read_table.")
        return read_columns(X, columns, optional, cleanup, threads)
    is_lazy, frame = is_instance(X, "polars", "LazyFrame"), as_frame(X)
    if is_lazy or is_dask(X):
        names = X.collect_schema().names() if is_lazy else list(getattr(X, "columns", ()))
        if names and model.named:
            chosen = [each.name for each in (*columns, *(each for each in optional if each.name in names))]
            chosen = [find_column(name, names) for name in (*chosen, y, weight) if isinstance(name, str)]
            X = X.select(list(dict.fromkeys(chosen))) if is_lazy else X[list(dict.fromkeys(chosen))]
        return open_table(X, y, weight, cleanup, threads)
    columns += tuple(each for each in optional if frame is not None and each.name in column_names(frame))
    batch = prediction_batch(X, columns, model.inputs, model.named, owner)
    return labelled_table(columns, batch, frame, y, weight, threads)
