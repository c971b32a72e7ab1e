"""`model.plot`: from whatever was passed as X and y to a picture."""

from contextlib import ExitStack
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from sureline.assess.observations import Observations, columns_to_score
from sureline.errors import SurelineError
from sureline.estimators.inputs import is_dask, open_table
from sureline.fitting.frame import to_read
from sureline.model import Model
from sureline.present.pictures.choice import drawings_of
from sureline.present.pictures.figure import draw_into, figure_of
from sureline.present.summary import Summary
from sureline.sources.frames import as_frame, is_instance
from sureline.sources.memory import labelled_table, prediction_batch


def plot(model: Model, X: Any, y: Any, weight: Any, ax: Any, threads: int, along: Any = None) -> Figure:
    if X is None:
        return _figure(model, None, along, ax)
    if y is None and not model.named:
        raise SurelineError("To draw the rows, pass y as well as X.")
    needed, optional = columns_to_score(model)
    with ExitStack() as cleanup:
        is_lazy, frame = is_instance(X, "polars", "LazyFrame"), as_frame(X)
        names = X.collect_schema().names() if is_lazy else list(getattr(X if frame is None else frame, "columns", ()))
        columns = needed if y is None else to_read(model.design.columns)
        columns += tuple(each for each in optional if each.name in names)
        if is_lazy or is_dask(X):
            chosen = [*(column.name for column in columns), *(each for each in (y, weight) if isinstance(each, str))]
            X = (
                X.select(list(dict.fromkeys(chosen)))
                if is_lazy
                else X[list(dict.fromkeys(chosen))]
                if model.named
                else X
            )
            table = open_table(X, y, weight, cleanup, threads)
        else:
            batch = prediction_batch(X, columns, model.inputs, model.named, "the model")
            table = labelled_table(columns, batch, frame, y, weight, threads)
        return _figure(model, Observations.of(model, table), along, ax)


def _figure(model: Model, seen: Observations | None, along: Any, ax: Any) -> Figure:
    names = [] if along is None else along if isinstance(along, list | tuple) else [along]
    if not all(isinstance(name, str) for name in names):
        raise SurelineError("x is the name of a feature, or a pair of names. The rows go in X.")
    drawings = drawings_of(model, seen, names)
    return (
        figure_of(drawings, Summary(model).title, new_figure=pyplot.figure) if ax is None else draw_into(ax, drawings)
    )
