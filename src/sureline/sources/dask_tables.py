"""Dask data frames and arrays, and files that a cluster reads, as a table whose rows stay where they are."""

import functools
import sys
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import accumulate, pairwise
from typing import Any, TypeVar

import dask.array as da
import numpy as np
from dask.base import compute, is_dask_collection, persist
from dask.core import get_deps
from dask.delayed import delayed

from sureline.arrays import AnyArray
from sureline.doors import Door, door, through
from sureline.errors import SurelineError
from sureline.language import _
from sureline.sources.files.options import ReadOptions, Request
from sureline.sources.memory import index_balance, is_vector, memory_table, refuse_reordered, rows_of, unsettled_order
from sureline.table.batch import Batch
from sureline.table.rows import Rows, apply_all, single_threaded_blas
from sureline.table.table import CONTENTS, Column, Table


def dask_table(X: Any, y: Any, weight: Any, codes: Collection[str] = ()) -> Table:
    partitions, lengths, vectors = in_step(X, {"y": y, "sample_weight": weight})
    # An empty partition can have lost its columns' types, so only a table with no rows at all uses one.
    used = [k for k, length in enumerate(lengths) if length] or [0]
    starts = [0, *accumulate(lengths)]
    read = delayed(functools.partial(_read_partition, codes=codes), nout=2)
    rows, found = _kept([read(partitions[k], *(each[k] for each in vectors), first_position=starts[k]) for k in used])
    first: Table = found[0]
    features = zip(*(table.features for table in found), strict=False)
    roles = {role: [table.roles[role] for table in found] for role in first.roles}
    return replace(
        first,
        features=tuple(_agreed(columns, X) for columns in features),
        roles={role: _agreed(columns, y if is_dask_collection(y) else X) for role, columns in roles.items()},
        rows=rows,
    )


def read_on_cluster(paths: Sequence[str], request: Request, options: ReadOptions) -> Table:
    """The workers read the files. The machine that drives the fit never opens them."""
    from sureline.sources.files.plan import FilePlan, plan_parts  # loads polars, which Dask's own tables do without

    plan, parts = delayed(_through)(door(), plan_parts, list(paths), request, options).compute()
    shared = _shared(plan)
    read = [delayed(_through, nout=2)(door(), FilePlan.read_part, shared, index, rows) for index, rows in parts]
    kept, reads = _kept(read)
    table: Table = plan.table(kept, list(dict.fromkeys(reads)))
    return table


def _read_partition(*args: Any, **keywords: Any) -> tuple[list[Batch], Table]:
    """Its batches, and its columns without any rows."""
    table = memory_table(*args, **keywords)
    assert table.whole is not None
    return table.whole.split(), replace(table, rows=DaskRows([]), whole=None)


def _kept(tasks: Sequence[Any]) -> tuple[Rows[Batch], list[Any]]:
    """Each task gives batches, which stay on its worker, and an account of them, which is fetched."""
    *partitions, accounts = persist(*(each[0] for each in tasks), delayed(list)([each[1] for each in tasks]))
    return DaskRows(partitions), accounts.compute()


def _through(front: Door, task: Callable[..., Any], *args: Any) -> Any:
    """So that a worker words its messages for the door in use."""
    with through(front):
        return task(*args)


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
                _(
                    "{column!r} holds {kind} in one partition, but {other!r} holds {other_kind} in another. Give the "
                    "column one type with astype.",
                    column=first.name,
                    other=other.name,
                    kind=CONTENTS[first.kind],
                    other_kind=CONTENTS[other.kind],
                )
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


def in_step(X: Any, given: dict[str, Any]) -> tuple[list[Any], list[int], list[list[Any]]]:
    """The partitions of X, computed; their lengths; and for each of the `given` vectors, its part for each."""
    lazy = {"X": X} | {role: each for role, each in given.items() if is_dask_collection(each)}
    # Optimised, each would get its own copy of the steps that they share, and two runs need not agree.
    optimise = len(lazy) == 1 or all(map(_only_reads_parquet, lazy.values()))
    parts = {role: partitions_of(each, optimise) for role, each in lazy.items()}
    apart = [r for r, each in given.items() if is_vector(each) and _shuffles(parts["X"]) != _shuffles(parts.get(r, []))]
    (parts,) = persist(parts)
    for role in apart:
        is_sorted = all(getattr(each, "known_divisions", False) for each in (X, given[role]))
        if not is_sorted or not all(compute(*(part.index.is_unique for part in parts["X"]))):
            raise unsettled_order(role, "persist")
    (lengths,) = compute({role: list(map(delayed(len), each)) for role, each in parts.items()})
    vectors = []
    for role, vector in given.items():
        if not is_vector(vector):
            vectors.append([vector] * len(parts["X"]))
            continue
        theirs = lengths[role] if role in lazy else [len(vector)]
        if sum(theirs) != sum(lengths["X"]):
            raise SurelineError(
                _(
                    "X has {rows:,} rows, but {name} has {count:,}. Pass one for each row.",
                    rows=sum(lengths["X"]),
                    name=role,
                    count=sum(theirs),
                )
            )
        spans = list(_spans(lengths["X"]))
        if role in lazy and theirs == lengths["X"]:
            cut = parts[role]
        elif role in lazy:  # at once, since a cluster forgets the parts when nothing here refers to them
            cut = list(persist(*(_span_of(parts[role], theirs, *span) for span in spans)))
        else:
            cut = [delayed(rows_of(vector, *span), traverse=False) for span in spans]
        if all(hasattr(each, "reset_index") for each in (X, vector)):
            refuse_reordered(compute(*map(delayed(index_balance), parts["X"], cut)), "X", role)
        vectors.append(cut)
    return parts["X"], lengths["X"], vectors


def gathered(vector: Any, role: str) -> Any:
    """A Dask vector for rows that are in memory, which came from another run of any shuffle."""
    if not is_dask_collection(vector):
        return vector
    values = vector.compute()
    is_sorted = getattr(vector, "known_divisions", False) and values.index.is_unique  # ties come in any order
    if not is_sorted and _shuffles(partitions_of(vector, optimise=False)):
        raise unsettled_order(role, "persist")
    return values


def partitions_of(X: Any, optimise: bool = True) -> list[Any]:
    if not isinstance(X, da.Array):
        return list(X.to_delayed(optimize_graph=optimise))
    whole_rows = X.rechunk({1: -1}) if X.ndim == 2 and X.numblocks[1] > 1 else X
    return list(whole_rows.to_delayed(optimize_graph=optimise).ravel())


def _only_reads_parquet(collection: Any) -> bool:
    """Such rows always come in one order, and optimising spares reading the other columns."""
    if isinstance(collection, da.Array):
        return False
    from dask.dataframe.dask_expr._expr import Blockwise, MapPartitions
    from dask.dataframe.dask_expr.io import IO, ReadParquet

    return all(
        isinstance(step, ReadParquet) or (isinstance(step, Blockwise) and not isinstance(step, IO | MapPartitions))
        for step in collection.expr.walk()
    )


def _shuffles(partitions: list[Any]) -> set[str]:
    """The steps that may give their rows in the order in which those arrive.

    Any other task is a function of its inputs. These get their rows by another way, once a barrier task has run, and
    of them only the rechunking of an array is known to keep order.
    """
    graph = partitions[0].__dask_graph__() if partitions else {}
    barriers = [key for key in graph if "barrier" in str(key)]
    dependents = get_deps(dict(graph))[1] if barriers else {}
    names = {str(key[0] if isinstance(key, tuple) else key) for barrier in barriers for key in dependents[barrier]}
    return {name for name in names if "rechunk" not in name}


def _spans(lengths: list[int]) -> "pairwise[tuple[int, int]]":
    return pairwise([0, *accumulate(lengths)])


def _span_of(partitions: list[Any], lengths: list[int], start: int, stop: int) -> Any:
    pieces = [
        delayed(rows_of)(partition, max(start - first, 0), stop - first)
        for partition, (first, end) in zip(partitions, _spans(lengths), strict=True)
        if max(first, start) < min(end, stop)
    ]
    return delayed(_joined)(pieces) if pieces else delayed(rows_of)(partitions[0], 0, 0)


def _joined(pieces: list[Any]) -> Any:
    if isinstance(pieces[0], np.ndarray):
        return (np.ma if np.ma.isMaskedArray(pieces[0]) else np).concatenate(pieces)
    return sys.modules["pandas"].concat(pieces)


B = TypeVar("B")
C = TypeVar("C")
T = TypeVar("T")

FAN_IN = 8


@dataclass(frozen=True)
class DaskRows(Rows[B]):
    """Each partition is a task that gives a list of pieces. Dask recomputes those of a lost worker."""

    partitions: Sequence[Any]
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, f: Callable[[B], C]) -> Rows[C]:
        return DaskRows(self.partitions, (*self.steps, f))

    def reduce(self, f: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        # Each task carries its work. Were that a task of its own, Dask could bring a partition to it.
        work = _Work((*self.steps, f), merge)
        results = list(map(delayed(work.reduce, pure=False), self.partitions))
        merged = delayed(_Work((), merge).merge, pure=False)
        while len(results) > 1:
            groups = (results[k : k + FAN_IN] for k in range(0, len(results), FAN_IN))
            results = [merged(*group) for group in groups]
        result: T = results[0].compute(optimize_graph=False)
        return result

    def fold(self, step: Callable[[T, B], T], state: T) -> T:
        work, carried = _shared(_Work(self.steps, step)), _shared(state)
        for partition in self.partitions:
            carried = delayed(_Work.fold)(work, carried, partition)
        result: T = carried.compute(optimize_graph=False)
        return result


@dataclass(frozen=True)
class _Work:
    steps: tuple[Callable[[Any], Any], ...]
    combine: Callable[[Any, Any], Any]
    door: Door = field(default_factory=door)  # for the messages that a worker raises

    def reduce(self, pieces: list[Any]) -> Any:
        return self.fold(None, pieces)

    def fold(self, state: Any, pieces: list[Any]) -> Any:
        with single_threaded_blas(), np.errstate(all="ignore"), through(self.door):
            results = (apply_all(self.steps, piece) for piece in pieces)
            return functools.reduce(self.combine, results, next(results) if state is None else state)

    def merge(self, *results: Any) -> Any:
        with single_threaded_blas():
            return functools.reduce(self.combine, results)


def _shared(value: Any) -> Any:
    """One task that gives `value`, so that it is sent once rather than with every partition."""
    return delayed([value], traverse=False)[0]
