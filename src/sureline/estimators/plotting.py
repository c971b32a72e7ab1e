"""`model.plot`: from whatever was passed as X and y to a picture."""

from contextlib import ExitStack
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from sureline.assess.observations import Observations
from sureline.errors import SurelineError
from sureline.estimators.inputs import is_dask, open_table
from sureline.model import Model
from sureline.present.pictures.figure import model_figure
from sureline.sources.frames import as_frame, is_instance
from sureline.sources.memory import labelled_table, prediction_batch


def plot(model: Model, X: Any, y: Any, weight: Any, ax: Any, threads: int) -> Figure:
    if X is None:
        return model_figure(model, None, pyplot.figure, ax)
    if y is None and not model.named:
        raise SurelineError("To draw the rows, pass y as well as X.")
    y, columns = model.outcome.name if y is None else y, model.design.columns
    with ExitStack() as cleanup:
        is_lazy = is_instance(X, "polars", "LazyFrame")
        if is_lazy or is_dask(X):
            names = [*(column.name for column in columns), *(each for each in (y, weight) if isinstance(each, str))]
            chosen = X.select(names) if is_lazy else X[names] if model.named else X
            table = open_table(chosen, y, weight, cleanup, threads)
        else:
            batch = prediction_batch(X, columns, model.inputs, model.named, "the model")
            table = labelled_table(columns, batch, as_frame(X), y, weight, threads)
        return model_figure(model, Observations.of(model, table), pyplot.figure, ax)
