"""Cutting targets and weights to match the partitions of a Dask table, so that each value stays with its row."""

import sys
from itertools import accumulate, pairwise
from typing import Any

import dask.array as da
import numpy as np
from dask.base import compute, is_dask_collection, persist
from dask.delayed import delayed

from sureline.errors import SurelineError
from sureline.sources.order import is_vector, match_indexes, refuse_reordered, rows_of, unsettled_order

# The tasks that give their rows in whatever order those happen to arrive.
_SHUFFLES = ("diskshuffle-", "p2pshuffle-", "hashjoinp2p-")


def in_step(X: Any, given: dict[str, Any]) -> tuple[list[Any], list[int], list[list[Any]]]:
    """The partitions of X, computed; their lengths; and for each of the `given` vectors, its part for each."""
    lazy = {"X": X} | {role: each for role, each in given.items() if is_dask_collection(each)}
    # Optimised, each would get its own copy of the steps that they share, and two runs need not agree.
    optimise = len(lazy) == 1 or all(map(_only_reads_parquet, lazy.values()))
    parts = {role: partitions_of(each, optimise) for role, each in lazy.items()}
    for role, vector in given.items():
        is_indexed = all(getattr(each, "known_divisions", False) for each in (X, vector))
        if is_vector(vector) and not is_indexed and _shuffles(parts["X"]) != _shuffles(parts.get(role, [])):
            raise unsettled_order(role, "persist the table first")
    (parts,) = persist(parts)
    (lengths,) = compute({role: list(map(delayed(len), each)) for role, each in parts.items()})
    vectors = []
    for role, vector in given.items():
        if not is_vector(vector):
            vectors.append([vector] * len(parts["X"]))
            continue
        theirs = lengths[role] if role in lazy else [len(vector)]
        if sum(theirs) != sum(lengths["X"]):
            raise SurelineError(
                f"X has {sum(lengths['X']):,} rows, but {role} has {sum(theirs):,}. Pass one for each row."
            )
        spans = list(_spans(lengths["X"]))
        if role in lazy and theirs == lengths["X"]:
            cut = parts[role]
        elif role in lazy:  # at once, since a cluster forgets the parts when nothing here refers to them
            cut = list(persist(*(_span_of(parts[role], theirs, *span) for span in spans)))
        else:
            cut = [delayed(rows_of(vector, *span), traverse=False) for span in spans]
        if all(hasattr(each, "reset_index") for each in (X, vector)):
            refuse_reordered(compute(*map(delayed(match_indexes), parts["X"], cut)), "X", role)
        vectors.append(cut)
    return parts["X"], lengths["X"], vectors


def gathered(vector: Any, role: str) -> Any:
    """A Dask vector for rows that are in memory, which came from another run of any shuffle."""
    if not is_dask_collection(vector):
        return vector
    if _shuffles(partitions_of(vector, optimise=False)) and not getattr(vector, "known_divisions", False):
        raise unsettled_order(role, "persist the table first")
    return vector.compute()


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
    keys = partitions[0].__dask_graph__() if partitions else ()
    names = {str(key[0] if isinstance(key, tuple) else key) for key in keys}
    is_to_run = any("barrier-" in name for name in names)  # a persisted result keeps its task's name
    return {name for name in names if is_to_run and name.startswith(_SHUFFLES)}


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
