"""`update` and `partial_fit`: from whatever was passed as new rows to the model of all the rows."""

from contextlib import ExitStack
from dataclasses import replace
from os import PathLike
from typing import Any

from sureline.assess.observations import columns_to_score, labelled_rows
from sureline.errors import SurelineError
from sureline.estimators.files import read_columns, refuse_reading
from sureline.estimators.model_table import labelled_table_for
from sureline.fitting.updating.refusals import REFIT, check_updatable
from sureline.fitting.updating.update import update
from sureline.model import Model
from sureline.names import listed
from sureline.spec import Spec


def with_options(model: Model, now: Spec, fitted: Spec) -> Model:
    """Of an estimator's options, only what to do with gaps may change between updates."""
    if changed := [name for name, value in vars(now).items() if name != "missing" and value != getattr(fitted, name)]:
        raise SurelineError(f"An update keeps the first fit's options, but you changed {listed(changed)}. {REFIT}")
    return replace(model, spec=replace(model.spec, missing=now.missing))


def updated(
    model: Model, X: Any, y: Any, weight: Any, owner: str, threads: int, reading: dict[str, Any], streaming: bool
) -> Model:
    model.require_listed("be updated")
    with ExitStack() as cleanup:
        if isinstance(X, str | PathLike):
            if y is not None or weight is not None:
                raise SurelineError("A file holds its own target and weights, under their earlier names. Omit y.")
            model = model.for_files()
            table = read_columns(X, *columns_to_score(model), cleanup, threads, **reading)
        else:
            refuse_reading(reading)
            if y is None and not model.named:
                raise SurelineError(f"{owner} was fitted on an array, so it requires y to be passed, but y is None.")
            table = labelled_table_for(model, X, y, weight, cleanup, threads, owner)
        check_updatable(model)  # after the columns, whose faults scikit-learn expects to hear of first
        return update(model, labelled_rows(model, table, model.spec.missing == "drop"), streaming)
