"""Arrays, frames, lazy frames and Dask collections, as the data of a job."""

from collections.abc import Collection, Mapping
from contextlib import ExitStack
from dataclasses import dataclass, replace
from os import PathLike
from typing import Any

import numpy as np

from sureline.errors import SurelineError
from sureline.fitting.frame import to_read
from sureline.fitting.resolve import (
    for_reading,
    has_dot,
    label_columns,
    named_columns,
    numeric_columns,
    role_expression,
)
from sureline.fitting.subset import condition_columns, subset
from sureline.formula.grammar import parse_formula
from sureline.formula.tree import column
from sureline.jobs.data import Data, Files, Wanted
from sureline.language import _
from sureline.model import Model
from sureline.names import find_column, name_key
from sureline.policy import POLICY
from sureline.sources.files.options import ReadOptions
from sureline.sources.frames import as_feature, as_frame, column_names, columns_of, is_instance, typed
from sureline.sources.lazy import lazy_table, only_columns
from sureline.sources.memory import (
    is_sparse,
    labelled_table,
    matrix_table,
    memory_table,
    prediction_batch,
    with_measurements,
)
from sureline.spec import Spec
from sureline.table.table import Column, Table


def is_dask(value: Any) -> bool:
    return hasattr(type(value), "__dask_graph__")


def in_memory(y: Any, weight: Any) -> tuple[Any, Any]:
    if not (is_dask(y) or is_dask(weight)):
        return y, weight
    from sureline.sources.dask_tables import gathered

    return gathered(y, "y"), gathered(weight, "sample_weight")


def data_of(X: Any, y: Any, weight: Any, threads: int, reading: Mapping[str, Any], **details: Any) -> Data:
    """What a Python call was given: a path with `read_table`'s keywords, or a table with `InMemory`'s details."""
    if not isinstance(X, str | PathLike):
        if reading:
            raise SurelineError(
                _("{option} says how to read a file, but this is a table. Omit it.", option=min(reading))
            )
        return InMemory(X, y, weight, threads, **details)
    if y is not None or weight is not None:
        raise SurelineError(
            _("A file gives its own columns, targets and weights. To pass others, read it with sureline.read_table.")
        )
    options = dict(reading)
    labelled = options.pop("categorical", ())
    return Files(
        [X], ReadOptions(**options), None, [labelled] if isinstance(labelled, str) else labelled, threads=threads
    )


@dataclass(frozen=True)
class InMemory(Data):
    X: Any
    y: Any = None  # this and the next are vectors, or names of columns of X
    weight: Any = None
    threads: int = 1
    owner: str = "sureline"  # as scikit-learn's messages name the estimator
    weights_option: bool = False  # see `Origin`

    def to_fit(self, spec: Spec, cleanup: ExitStack) -> Table:
        """With a formula, only the columns that it needs are looked at."""
        X = self.X
        if spec.formula is None:
            is_matrix = is_sparse(X) or (isinstance(X, np.ndarray) and X.ndim == 2 and X.shape[1] > POLICY.most_terms)
            if is_matrix and spec.learner == "regression" and spec.degree == 1 and not (spec.roles or spec.where):
                return matrix_table(X, self.y, self.weight, self.threads)
            return self._table(X, cleanup, label_columns(spec))
        if (offered := self._names()) is not None:
            given = () if self.y is None else parse_formula(spec.formula).args[0].columns
            spec = for_reading(spec, [*offered, *(name for name in given if name not in offered)])
        if has_dot(spec):
            table = self._table(X, cleanup, label_columns(spec))
            table = replace(table, origin=replace(table.origin, implicit=True))
        else:
            table = self._table(self._named_in(spec), cleanup, label_columns(spec))
            unread = tuple(name for name in offered or () if name not in table.column_names)
            table = replace(table, origin=replace(table.origin, unread=unread))
        names = [column.name for column in table.features]
        in_arithmetic = [role_expression(spec.weights, names)] if spec.weights else []
        used = [name for name in numeric_columns(spec, in_arithmetic) if name_key(name) in map(name_key, names)]
        return with_measurements(table, (find_column(name, names) for name in used))

    def after_fit(self, model: Model) -> Model:
        """1 / table["sd"] ** 2 is still named sd, but a new row's sd is not its weight."""
        if model.weight_kind != "precision" or self.weight is None or isinstance(self.weight, str):
            return model
        return replace(model, roles={**model.roles, "weight": column("sample_weight")})

    def for_model(
        self, model: Model, wanted: Wanted, cleanup: ExitStack, where: str | None = None
    ) -> tuple[Model, Table]:
        X, names = self.X, self._names() or []
        needed = wanted[0] if self.y is None else to_read(model.design.columns)
        columns: tuple[Column, ...] = (*needed, *(each for each in wanted[1] if each.name in names))
        own = [each.name for each in columns]
        more = [name for name in condition_columns(where, names or model.inputs) if name not in own]
        if is_instance(X, "polars", "LazyFrame") or is_dask(X):
            chosen = self._select(own + more, names) if names and model.named else X
            table = self._table(chosen, cleanup, [each.name for each in columns if each.kind == "category"])
        else:
            columns += self._as_they_are(more) if names and more else tuple(map(Column, more))
            batch = prediction_batch(X, columns, model.inputs, model.named, self.owner)
            table = labelled_table(columns, batch, as_frame(X), self.y, self.weight, self.threads)
        return model, subset(table, where, own)

    def _as_they_are(self, names: list[str]) -> tuple[Column, ...]:
        given = columns_of(as_frame(self.X), names)
        return tuple(as_feature(typed(each, name)).named(name) for each, name in zip(given, names, strict=True))

    def _table(self, X: Any, cleanup: ExitStack, codes: Collection[str]) -> Table:
        if is_dask(X):
            from sureline.sources.dask_tables import dask_table

            table = dask_table(X, self.y, self.weight, codes)
        elif is_instance(X, "polars", "LazyFrame"):
            table = lazy_table(X, self.y, self.weight, cleanup, self.threads, codes)
        else:
            table = memory_table(X, *in_memory(self.y, self.weight), threads=self.threads, codes=codes)
        return replace(table, origin=replace(table.origin, weights_option=True)) if self.weights_option else table

    def _names(self) -> list[str] | None:
        if is_instance(self.X, "polars", "LazyFrame"):
            return list(self.X.collect_schema().names())
        if is_dask(self.X):
            return column_names(self.X) if hasattr(self.X, "columns") else None
        return None if (frame := as_frame(self.X)) is None else column_names(frame)

    def _named_in(self, spec: Spec) -> Any:
        if (names := self._names()) is None:
            return self.X
        given = () if self.y is None else parse_formula(spec.formula).args[0].columns
        wanted = [name for name in named_columns(spec) if name not in given]
        wanted += [name for text in spec.roles.values() for name in role_expression(text, names).columns]
        return self._select(wanted + condition_columns(spec.where, names), names)

    def _select(self, wanted: list[str], names: list[str]) -> Any:
        """Of X's `names`, those `wanted`, and any that y and the weights name."""
        X, wanted = self.X, wanted + [each for each in (self.y, self.weight) if isinstance(each, str)]
        chosen = list(dict.fromkeys(find_column(name, names) for name in wanted))
        if is_instance(X, "polars", "LazyFrame"):
            return only_columns(X, chosen)
        # pandas is slow to make a frame, which is needed only to name X when a vector's index differs from it.
        has_index = any(is_instance(each, "pandas", "Series", "DataFrame") for each in (self.y, self.weight))
        if is_dask(X) or (has_index and is_instance(X, "pandas", "DataFrame")):
            originals = dict(zip(names, X.columns, strict=True))
            return X[[originals[name] for name in chosen]]
        return dict(zip(chosen, columns_of(as_frame(X), chosen), strict=True))
