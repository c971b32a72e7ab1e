"""Dask data frames and arrays, as a table whose rows stay where they are."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection, persist
from dask.delayed import delayed

from sureline.arrays import AnyArray
from sureline.errors import SurelineError
from sureline.sources.dask_order import in_step, partitions_of
from sureline.sources.dask_rows import DaskRows
from sureline.sources.memory import memory_table
from sureline.table.batch import Batch
from sureline.table.table import Column, Table


def dask_table(X: Any, y: Any, weight: Any) -> Table:
    partitions, lengths, vectors = in_step(X, {"y": y, "sample_weight": weight})
    # An empty partition can have lost its columns' types, so only a table with no rows at all uses one.
    used = [k for k, length in enumerate(lengths) if length] or [0]
    starts = [0, *accumulate(lengths)]
    tables = [delayed(_partition_table)(partitions[k], *(each[k] for each in vectors), starts[k]) for k in used]
    *pieces, outlines = persist(*map(delayed(_pieces), tables), delayed(list)(list(map(delayed(_outline), tables))))
    found: list[Table] = outlines.compute()
    features = zip(*(table.features for table in found), strict=False)
    roles = {role: [table.roles[role] for table in found] for role in found[0].roles}
    return replace(
        found[0],
        features=tuple(_agreed(columns, X) for columns in features),
        roles={role: _agreed(columns, y if is_dask_collection(y) else X) for role, columns in roles.items()},
        rows=DaskRows(pieces),
    )


def map_rows(X: Any, predict: Callable[[Any], AnyArray], example: AnyArray) -> Any:
    """A lazy Dask array of `predict` on each partition. `example` has the type and the width of its results."""
    partitions = partitions_of(X)
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * len(partitions)
    task = delayed(predict, pure=False)
    blocks = [
        da.from_delayed(task(partition), (length, *example.shape[1:]), meta=example[:0])
        for partition, length in zip(partitions, lengths, strict=True)
    ]
    return da.concatenate(blocks)


def _agreed(columns: Sequence[Column], source: Any) -> Column:
    """The column of the whole table, from that of each partition."""
    first = columns[0]
    for other in columns:
        if (first.name, first.kind) != (other.name, other.kind):
            raise SurelineError(
                f"{first.name!r} holds a {first.kind} in one partition, but {other.name!r} a {other.kind} in another. "
                "Give the column one type with astype."
            )
    if first.levels and (len(set(columns)) > 1 or _has_unknown_levels(source, first.name)):
        return Column(first.name, first.kind)
    return first


def _has_unknown_levels(source: Any, name: str) -> bool:
    """Then their order is only that in which a partition met them."""
    if isinstance(source, da.Array):
        return False
    series = source if source.ndim == 1 else next((source[c] for c in source.columns if str(c) == name), None)
    return series is not None and series.dtype == "category" and not series.cat.known


def _partition_table(X: Any, y: Any, weight: Any, first_position: int) -> Table:
    return memory_table(X, y, weight, first_position=first_position)


def _pieces(table: Table) -> list[Batch]:
    assert table.whole is not None
    return table.whole.split()


def _outline(table: Table) -> Table:
    """The columns, without any rows."""
    return replace(table, rows=DaskRows([]), whole=None)
