"""Arrays, sparse matrices and data frames in memory as one batch, with a target and weights matched to its rows."""

import operator
import sys
from collections.abc import Collection, Iterable, Sequence
from dataclasses import replace
from functools import partial
from itertools import pairwise
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Vector
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import find_column, listed
from sureline.policy import POLICY
from sureline.sources.frames import (
    Typed,
    as_feature,
    as_frame,
    as_kind,
    column_names,
    columns_of,
    is_instance,
    refuse_spoilt_numbers,
    typed,
)
from sureline.table.batch import Batch, Category, Label, Role, SparseNumbers, Values
from sureline.table.labels import as_flag, label_text
from sureline.table.rows import LocalRows
from sureline.table.table import Column, Origin, Table


def memory_table(
    X: Any, y: Any, weight: Any, *, threads: int = 1, first_position: int = 0, codes: Collection[str] = ()
) -> Table:
    """For fitting. `y` and `weight` are vectors, the names of columns of X, or None.

    `codes` names the columns that are wanted as labels, and so may mix numbers and words.
    """
    frame = as_frame(X)
    if frame is None:
        matrix = as_matrix(X)
        features = tuple(Column(f"x{j}") for j in range(matrix.shape[1]))
        batch = Batch(matrix.T, (), range(first_position, first_position + len(matrix)))
    else:
        names, n_rows = column_names(frame), len(frame)
        y, weight = (find_column(each, names) if isinstance(each, str) else each for each in (y, weight))
        names = [name for name in names if not any(isinstance(e, str) and e == name for e in (y, weight))]
        columns = [as_feature(column) for column in map(typed, columns_of(frame, names), names)]
        for name, column in zip(names, columns, strict=True):
            if isinstance(column.values, Category) and not column.declared and name not in codes:
                refuse_spoilt_numbers(column.values, name, first_position)
        features = tuple(column.named(name) for name, column in zip(names, columns, strict=True))
        batch = Batch.of([column.values for column in columns], range(first_position, first_position + n_rows))
    return labelled_table(features, batch, frame, y, weight, threads)


def labelled_table(features: tuple[Column, ...], batch: Batch, frame: Any, y: Any, weight: Any, threads: int) -> Table:
    """Add the target and the weights, which may name columns of `frame`, to a batch of features."""
    n_rows = len(batch)
    _check_indexes(frame, y, weight)
    columns: dict[Role, Column] = {}
    values: dict[Role, Values] = {}
    if y is not None:
        name, column = _vector(frame, y, "y", n_rows)
        columns["target"], values["target"] = column.named(name), column.values
    if weight is not None:
        weight = np.full(n_rows, weight) if isinstance(weight, int | float | np.number) else weight
        name, column = _vector(frame, weight, "sample_weight", n_rows)
        columns["weight"], values["weight"] = Column(name), as_kind(column, name, "number")
    batch = replace(batch, roles=values)
    return Table(features, LocalRows(batch.split(), threads), columns, Origin(named=frame is not None), batch, threads)


def matrix_table(X: Any, y: Any, weight: Any, threads: int) -> Table:
    """For a straight fit of a sparse matrix or a wide array. Past the plain limit, the columns are not listed."""
    numbers, n_rows = _as_numbers(X)
    _check_width(len(numbers))
    n_unlisted = len(numbers) if len(numbers) > POLICY.most_terms else 0
    features = tuple(Column(f"x{j}") for j in range(len(numbers) - n_unlisted))
    table = labelled_table(features, Batch(numbers, (), range(n_rows)), None, y, weight, threads)
    return replace(table, n_unlisted=n_unlisted)


def _as_numbers(X: Any) -> tuple[AnyArray | SparseNumbers, int]:
    if is_sparse(X):
        return _sparse_numbers(X), X.shape[0]
    matrix = as_matrix(X)
    return matrix.T, len(matrix)


def prediction_batch(
    X: Any, columns: Sequence[Column], inputs: Sequence[str], named: bool, owner: str, n_unlisted: int = 0
) -> Batch:
    """The model's `columns`: by name from a table, and by their place among the `inputs` from an array."""
    frame = as_frame(X)
    if frame is not None and not n_unlisted and (named or set(inputs) <= set(column_names(frame))):
        available, n_rows = column_names(frame), len(frame)
        found = columns_of(frame, [find_column(column.name, available) for column in columns])
        values = [_as_fitted(typed(each, c.name), c) for each, c in zip(found, columns, strict=True)]
        return Batch.of(values, range(n_rows))
    if any(column.kind == "category" for column in columns):
        raise SurelineError(
            _("This model has categories, which an array cannot hold. Pass a table with named columns.")
        )
    numbers, n_rows = _as_numbers(X if frame is None else np.array(columns_of(frame, column_names(frame))).T)
    if len(numbers) != (width := n_unlisted or len(inputs)):
        raise SurelineError(
            _(
                "X has {count} features, but {model} is expecting {expected} features as input. Pass the columns that "
                "it was fitted on, in the same order.",
                count=len(numbers),
                model=owner,
                expected=width,
            )
        )
    if [column.name for column in columns] == list(inputs):
        return Batch(numbers, (), range(n_rows))
    return Batch(tuple(numbers[inputs.index(column.name)] for column in columns), (), range(n_rows))


def _as_fitted(given: Typed, column: Column) -> Values:
    if column.unit and isinstance(given.values, Category):
        given = Typed("number", measured(given.values, column.name, column.unit))
    return as_kind(given, column.name, column.kind)


def as_matrix(X: Any) -> AnyArray:
    if is_sparse(X):
        raise SurelineError(
            _(
                "Sparse matrices are fitted as they stand, so they cannot go with a formula, a degree, a curve, the "
                "perceptron, or an option that names a column. Omit that, or pass X.toarray()."
            )
        )
    try:
        matrix = X.astype(np.float64).filled(np.nan) if np.ma.is_masked(X) else np.asarray(X)
        if matrix.dtype.kind in "Mm":
            matrix = np.asarray(typed(matrix, "X").values)
        if matrix.dtype.kind not in "biufc":
            matrix = matrix.astype(np.float64)
    except (ValueError, OverflowError) as error:
        raise SurelineError(
            _(
                "X is not a rectangle of numbers ({reason}). For categories, pass a pandas or polars table.",
                reason=error,
            )
        ) from None
    _check_matrix(matrix)
    return matrix


def _check_matrix(matrix: Any) -> None:
    """Dense or sparse. scikit-learn's own checks look for these words."""
    if matrix.dtype.kind == "c":
        raise SurelineError(_("Complex data not supported: take the real part or the modulus of X."))
    if matrix.ndim != 2:
        raise SurelineError(
            _(
                "X must have rows and columns, but its shape is {shape}. Reshape your data: X.reshape(-1, 1) or "
                "table[['name']] is one feature, and X.reshape(1, -1) is one row.",
                shape=matrix.shape,
            )
        )
    if matrix.shape[1] == 0:
        raise SurelineError(
            _("X has 0 feature(s) (shape={shape}) while a minimum of 1 is required. Add one.", shape=matrix.shape)
        )


def _check_indexes(frame: Any, y: Any, weight: Any) -> None:
    columns = getattr(frame, "columns", None)
    given = {repr(name): each for name, each in columns.items()} if isinstance(columns, dict) else {"X": frame}
    indexed = {
        name: each
        for name, each in (given | {"y": y, "sample_weight": weight}).items()
        if is_instance(each, "pandas", "Series", "DataFrame")
    }
    for a, b in pairwise(indexed):
        refuse_reordered([index_balance(indexed[a], indexed[b])], a, b)


def _vector(frame: Any, values: Any, role: str, n_rows: int) -> tuple[str, Typed]:
    if is_instance(values, "polars", "LazyFrame"):
        raise SurelineError(
            _("{name} is lazy, but X is not. Collect one table that has both, and pass its columns.", name=role)
        )
    name = getattr(values, "name", None)
    if isinstance(values, str):
        if frame is None:
            raise SurelineError(_("An array has no named columns. Pass the values themselves, or pass a table as X."))
        name = find_column(values, column_names(frame))
        (values,) = columns_of(frame, [name])
    elif (single := as_frame(values)) is not None and len(single.columns) == 1:
        (name,) = column_names(single)
        (values,) = columns_of(single, [name])
    name = name if isinstance(name, str) and name else role
    shape = values.shape if hasattr(values, "shape") else np.asarray(values).shape
    if role == "y" and shape == (n_rows, 1):
        values = np.asarray(values)[:, 0]
    elif shape != (n_rows,):
        raise SurelineError(
            _(
                "X has {count:,} rows, but {name} has shape {shape}. Pass one value for each row.",
                count=n_rows,
                name=role,
                shape=shape,
            )
        )
    return name, typed(values, name)


def is_sparse(X: Any) -> bool:
    return not isinstance(X, np.ndarray) and is_instance(X, "scipy.sparse", "sparray", "spmatrix")


def _sparse_numbers(X: Any) -> SparseNumbers:
    """CSR of float64 is used as it stands, and the user's matrix is never changed."""
    from scipy import sparse

    _check_matrix(X)
    _check_width(X.shape[1])
    matrix = sparse.csr_array(X, dtype=np.float64)
    if not matrix.has_canonical_format:
        matrix = matrix.copy()
        matrix.sum_duplicates()
    return SparseNumbers(matrix)


def _check_width(n_columns: int) -> None:
    if n_columns > POLICY.most_penalised_terms:
        raise SurelineError(
            _(
                "X has {count:,} columns, and the limit is {limit:,}. Leave out the rarest, or hash them into fewer.",
                count=n_columns,
                limit=POLICY.most_penalised_terms,
            )
        )


def index_balance(a: Any, b: Any) -> int | None:
    """Where two pandas indexes differ, the sum of one's hashed labels less the other's."""
    if not all(is_instance(each, "pandas", "Series", "DataFrame") for each in (a, b)) or a.index.equals(b.index):
        return None
    ours, theirs = (int(sys.modules["pandas"].util.hash_pandas_object(each.index).sum()) for each in (a, b))
    return ours - theirs


def refuse_reordered(balances: Iterable[int | None], a: str, b: str) -> None:
    """The same labels balance over all the rows, though not in each partition."""
    differing = [each for each in balances if each is not None]
    if differing and sum(differing) % 2**64 == 0:
        raise SurelineError(
            # Sorting both by index is no remedy: rows that share a label would still be paired at random.
            _(
                "{first} and {second} have the same index in different orders, so rows would be paired wrongly. "
                "Take both from one table, or pass {second} as an array if its order is already right.",
                first=a,
                second=b,
            )
        )


def unsettled_order(role: str, method: str) -> SurelineError:
    """`method` is the library's own for running a query once and keeping its rows."""
    return SurelineError(
        _(
            "The table has a step, such as a sort, a join or a grouping, that may give its rows in no fixed order, so "
            "{role} cannot be matched to the rows of X by position. Keep {role} as a column of X and pass its name, or "
            "call {method}() once and take both from its result.",
            role=role,
            method=method,
        )
    )


def is_vector(value: Any) -> bool:
    """Rather than nothing, the name of a column, or one weight for every row."""
    return value is not None and not np.isscalar(value)


def rows_of(vector: Any, start: int, stop: int) -> Any:
    """By position, keeping the vector's name and type."""
    return (vector.iloc if is_instance(vector, "pandas", "Series", "DataFrame") else vector)[start:stop]


def with_measurements(table: Table, names: Iterable[str]) -> Table:
    """Those of these categories whose labels are all numbers in one unit become the table's last numbers."""
    for name in dict.fromkeys(names):
        places = {column.name: j for j, column in enumerate(table.categories)}
        if name not in places:
            continue
        units = table.rows.reduce(partial(_units_in, place=places[name]), operator.or_)
        if len(units) > 1 and None not in units:
            shown = listed(sorted(unit or _("none") for unit in units))
            raise SurelineError(
                _(
                    "{column!r} has several units ({units}). Convert its values to one of them.",
                    column=name,
                    units=shown,
                )
            )
        for unit in (each for each in units if each is not None and len(units) == 1):
            features = (*(each for each in table.features if each.name != name), Column(name, unit=unit))
            convert = partial(_converted, place=places[name], name=name, unit=unit)
            table = table.mapped(convert, features=features)
    return table


def measured(labels: Category, name: str, unit: str) -> Vector:
    """Each row's number of this unit."""
    labels = labels.without_unused()
    found = _readings(labels.levels)
    for label, (_value, own) in zip(labels.levels, found, strict=True):
        if own not in (unit, ""):
            raise SurelineError(
                _("{column!r} is in {unit}, but has {text!r}. Convert it first.", column=name, unit=unit, text=label)
            )
    return labels.as_numbers(value for value, _unit in found)


def common_unit(labels: Sequence[Label]) -> str | None:
    """The unit, if these are all numbers of one."""
    units = {unit for _, unit in _readings(labels)}
    return units.pop() if len(units) == 1 else None


def _readings(labels: Sequence[Label]) -> list[tuple[float, str | None]]:
    """True is 1. A label that is no number has no unit. Nor has 1,250, which could be either of two."""
    import polars as pl

    from sureline.sources.files.cells import is_ambiguous, narrow, readings

    texts = (label_text(each if (flag := as_flag(each)) is None else int(flag)) for each in labels)
    cells = pl.Series([narrow(each) for each in texts], dtype=pl.String)
    found = readings(cells)
    is_clear = found["."].is_not_null() & ~(is_ambiguous(found) & cells.str.contains(","))
    return found.select(".", pl.when(is_clear).then("unit")).rows()


def _units_in(batch: Batch, place: int) -> set[str | None]:
    return {unit for _, unit in _readings(batch.categories[place].without_unused().levels)}


def _converted(batch: Batch, place: int, name: str, unit: str) -> Batch:
    others = batch.categories[:place] + batch.categories[place + 1 :]
    return replace(batch, numbers=(*batch.numbers, measured(batch.categories[place], name, unit)), categories=others)
