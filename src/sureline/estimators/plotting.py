"""`model.plot`: from whatever was passed as X and y to a picture."""

from contextlib import ExitStack
from typing import Any

from matplotlib import pyplot
from matplotlib.figure import Figure

from sureline.assess.observations import Observations
from sureline.errors import SurelineError
from sureline.estimators.model_table import labelled_table_for
from sureline.model import Model
from sureline.present.pictures.choice import drawings_of
from sureline.present.pictures.figure import draw_into, figure_of
from sureline.present.summary import Summary


def plot(model: Model, X: Any, y: Any, weight: Any, ax: Any, threads: int, along: Any = None) -> Figure:
    if X is None or model.design.n_unlisted:  # then only the path is drawn
        return _figure(model, None, along, ax)
    if y is None and not model.named:
        raise SurelineError("To draw the rows, pass y as well as X.")
    with ExitStack() as cleanup:
        table = labelled_table_for(model, X, y, weight, cleanup, threads)
        return _figure(model, Observations.of(model, table), along, ax)


def _figure(model: Model, seen: Observations | None, along: Any, ax: Any) -> Figure:
    names = [] if along is None else along if isinstance(along, list | tuple) else [along]
    if not all(isinstance(name, str) for name in names):
        raise SurelineError("x is the name of a feature, or a pair of names. The rows go in X.")
    drawings = drawings_of(model, seen, names)
    return (
        figure_of(drawings, Summary(model).title, new_figure=pyplot.figure) if ax is None else draw_into(ax, drawings)
    )
