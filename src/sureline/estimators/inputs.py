"""Choosing the source for whatever was passed as X."""

from contextlib import ExitStack
from dataclasses import replace
from typing import Any

import numpy as np

from sureline.fitting.request import has_dot, named_columns, numeric_columns
from sureline.fitting.resolve import parsed, role_expression
from sureline.formula.tree import column
from sureline.model import Model
from sureline.names import find_column, name_key
from sureline.policy import POLICY
from sureline.sources.frames import as_frame, column_names, columns_of, is_instance
from sureline.sources.lazy import lazy_table
from sureline.sources.measurements import with_measurements
from sureline.sources.memory import is_sparse, matrix_table, memory_table
from sureline.spec import Spec
from sureline.table.table import Table


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def open_table(X: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int) -> Table:
    if is_dask(X):
        from sureline.sources.dask_tables import dask_table

        return dask_table(X, y, weight)
    if is_instance(X, "polars", "LazyFrame"):
        return lazy_table(X, y, weight, cleanup, threads)
    y, weight = in_memory(y, weight)
    return memory_table(X, y, weight, threads=threads)


def in_memory(y: Any, weight: Any) -> tuple[Any, Any]:
    if not (is_dask(y) or is_dask(weight)):
        return y, weight
    from sureline.sources.dask_tables import gathered

    return gathered(y, "y"), gathered(weight, "sample_weight")


def table_for(spec: Spec, X: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int) -> Table:
    """With a formula, only the columns that it needs are looked at."""
    if spec.formula is None:
        is_matrix = is_sparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > POLICY.most_terms)
        if is_matrix and spec.learner == "regression" and spec.degree == 1 and not spec.roles:
            return matrix_table(X, y, weight, threads)
        return open_table(X, y, weight, cleanup, threads)
    table = _named_in_formula(spec, X, y, weight, cleanup, threads)
    names = [column.name for column in table.features]
    in_arithmetic = [role_expression(spec.weights, names)] if spec.weights else []
    used = [name for name in numeric_columns(spec, in_arithmetic) if name_key(name) in map(name_key, names)]
    return with_measurements(table, (find_column(name, names) for name in used))


def _named_in_formula(spec: Spec, X: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int) -> Table:
    assert spec.formula is not None
    if has_dot(spec):
        table = open_table(X, y, weight, cleanup, threads)
        return replace(table, origin=replace(table.origin, implicit=True))
    frame, is_lazy = as_frame(X), is_instance(X, "polars", "LazyFrame")
    if frame is None and not is_lazy and not (is_dask(X) and hasattr(X, "columns")):
        return open_table(X, y, weight, cleanup, threads)
    names = X.collect_schema().names() if is_lazy else column_names(X if frame is None else frame)
    given = () if y is None else parsed(spec.formula).args[0].columns
    wanted = [name for name in named_columns(spec) if name not in given]
    wanted += [name for text in spec.roles.values() for name in role_expression(text, names).columns]
    wanted += [each for each in (y, weight) if isinstance(each, str)]
    chosen = list(dict.fromkeys(find_column(name, names) for name in wanted))
    if frame is None or is_instance(frame, "pandas", "DataFrame"):
        originals = dict(zip(names, names if is_lazy else X.columns, strict=True))
        X = X.select(chosen) if is_lazy else X[[originals[name] for name in chosen]]
    else:
        X = dict(zip(chosen, columns_of(frame, chosen), strict=True))
    return open_table(X, y, weight, cleanup, threads)


def without_borrowed_name(model: Model, weight: Any) -> Model:
    """1 / table["sd"] ** 2 is still named sd, but a new row's sd is not its weight."""
    if model.weight_kind != "precision" or weight is None or isinstance(weight, str):
        return model
    return replace(model, roles={**model.roles, "weight": column("sample_weight")})
