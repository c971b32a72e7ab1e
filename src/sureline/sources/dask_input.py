"""Dask data frames and arrays, as a table whose rows stay where they are."""

from collections.abc import Callable
from dataclasses import replace
from itertools import accumulate
from typing import Any

import dask.array as da
import numpy as np
from dask.base import is_dask_collection, persist
from dask.delayed import delayed

from sureline.arrays import AnyArray
from sureline.errors import SurelineError
from sureline.sources.dask_rows import DaskRows
from sureline.sources.memory import memory_table
from sureline.table.batch import Batch
from sureline.table.table import Table


def dask_table(X: Any, y: Any, weight: Any) -> Table:
    partitions = persist(*_partitions(X))
    lengths = delayed(list)([delayed(len)(partition) for partition in partitions]).compute()
    targets, weights = _aligned(y, lengths, "y"), _aligned(weight, lengths, "sample_weight")
    # An empty partition can have lost its columns' types, so only a table with no rows at all uses one.
    used = [k for k, length in enumerate(lengths) if length] or [0]
    starts = [0, *accumulate(lengths)]
    tables = [delayed(_partition_table)(partitions[k], targets[k], weights[k], starts[k]) for k in used]
    *pieces, outlines = persist(*map(delayed(_pieces), tables), delayed(list)(list(map(delayed(_outline), tables))))
    first, *others = outlines.compute()
    for outline in others:
        pairs = zip(
            (*first.features, *first.roles.values()), (*outline.features, *outline.roles.values()), strict=False
        )
        for a, b in pairs:
            if a != b:
                raise SurelineError(
                    f"{a.name!r} holds a {a.kind} in one partition, but {b.name!r} a {b.kind} in another. "
                    "Give the column one type with astype."
                )
    name = getattr(y, "name", None) if hasattr(y, "to_frame") else None
    renamed = {"target": replace(first.target, name=name)} if isinstance(name, str) else {}
    table: Table = replace(first, roles=first.roles | renamed, rows=DaskRows(pieces))
    return table


def map_rows(X: Any, predict: Callable[[Any], AnyArray], example: AnyArray) -> Any:
    """A lazy Dask array of `predict` on each partition. `example` has the type and the width of its results."""
    lengths = X.chunks[0] if isinstance(X, da.Array) else [np.nan] * X.npartitions
    task = delayed(predict, pure=False)
    blocks = [
        da.from_delayed(task(partition), (length, *example.shape[1:]), meta=example[:0])
        for partition, length in zip(_partitions(X), lengths, strict=True)
    ]
    return da.concatenate(blocks)


def _partitions(X: Any) -> list[Any]:
    if not isinstance(X, da.Array):
        return list(X.to_delayed())
    whole_rows = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return list(whole_rows.to_delayed().ravel())


def _aligned(vector: Any, lengths: list[int], role: str) -> list[Any]:
    """The part of `vector` that goes with each partition."""
    if vector is None or isinstance(vector, str):
        return [vector] * len(lengths)
    if not is_dask_collection(vector):
        vector = np.asarray(vector)
    elif not isinstance(vector, da.Array):
        vector = vector.to_dask_array(lengths=True)
    elif np.isnan(vector.shape[0]):
        vector = vector.copy().compute_chunk_sizes()
    if len(vector) != sum(lengths):
        raise SurelineError(f"X has {sum(lengths):,} rows, but {role} has {len(vector):,}. Pass one for each row.")
    if isinstance(vector, np.ndarray):
        return list(np.split(vector, np.cumsum(lengths)[:-1]))
    filled = iter(vector.rechunk({0: tuple(filter(None, lengths)) or (0,)}).to_delayed().ravel())
    return [next(filled) if length else np.empty(0) for length in lengths]


def _partition_table(X: Any, y: Any, weight: Any, first_position: int) -> Table:
    return memory_table(X, y, weight, first_position=first_position)


def _pieces(table: Table) -> list[Batch]:
    assert table.whole is not None
    return table.whole.split()


def _outline(table: Table) -> Table:
    """The columns, without any rows."""
    return replace(table, rows=DaskRows([]), whole=None)
