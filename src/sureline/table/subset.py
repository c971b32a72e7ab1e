"""A few rows of a table for a check, chosen by their values so that the order of the rows changes nothing."""

import operator
from collections.abc import Callable
from functools import partial

import numpy as np

from sureline.arrays import AnyArray
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Values, join
from sureline.table.hashing import GOLDEN, label_checksums
from sureline.table.sample import thinned
from sureline.table.survey import Dataset

Key = Callable[[Batch], AnyArray]

_DISTINCT_SHARE = 0.85


def subset(data: Dataset, size: int) -> Batch:
    """About `size` rows, or all if there are no more."""
    if data.n_rows <= size:
        return data.sample
    rows, pilot = data.table.rows, thinned(data.sample, 500)
    # The labels of an absorbed column could take longer to hash than the fit took.
    first = 1 + len(pilot.numbers)
    slow = {j for j, levels in enumerate(data.levels, first) if len(levels) > POLICY.most_terms}
    places = [j for j in range(len(_columns(pilot))) if j not in slow]
    # The rows with the lowest keys are a fair sample if keys seldom repeat. Fewer columns are quicker to read.
    for width in sorted({min(each, len(places)) for each in (1, 2, 5, len(places))}):
        key = partial(_keys, places=places[:width])
        if _seldom_repeat(key(pilot), len(pilot)):
            below = partial(_rows_below, key=key, bound=np.uint64(2**64 * size // data.n_rows))
            lowest = join(rows.reduce(below, operator.add))
            if _seldom_repeat(key(lowest), max(len(lowest), size)):
                return lowest
    return _evenly_by_key(data, key, size)


def _columns(batch: Batch) -> list[Values]:
    others = (batch.roles[role] for role in ("weight", "trials") if role in batch.roles)
    return [batch.target, *batch.numbers, *batch.categories, *others]


def _keys(batch: Batch, places: list[int]) -> AnyArray:
    """A hash of each row's values in these columns."""
    keys, columns = np.zeros(len(batch), dtype=np.uint64), _columns(batch)
    for place in places:
        if place:
            keys ^= keys >> np.uint64(29)
        if isinstance(values := columns[place], Category):
            keys += label_checksums(values)
        else:
            keys += np.asarray(values, dtype=np.float64).view(np.uint64)
        keys *= GOLDEN
    return keys


def _seldom_repeat(keys: AnyArray, expected: int) -> bool:
    return bool(np.count_nonzero(np.diff(np.sort(keys))) + 1 >= _DISTINCT_SHARE * expected)


def _rows_below(batch: Batch, key: Key, bound: np.uint64) -> list[Batch]:
    return [batch.take(np.flatnonzero(key(batch) < bound))]


def _evenly_by_key(data: Dataset, key: Key, size: int) -> Batch:
    """Equal rows would be taken all or none. So take evenly from the sorted keys, and copy a row of each."""
    counted = data.table.rows.reduce(partial(_count_keys, key=key), operator.add)
    keys, counts = map(np.concatenate, zip(*counted, strict=True))
    order = np.argsort(keys)
    ends = np.cumsum(counts[order])
    wanted = keys[order[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]]
    (found,) = _a_row_of_each(data.sample, key, wanted)
    if len(rare := np.setdiff1d(wanted, key(found))):
        found = join([found, *data.table.rows.reduce(partial(_a_row_of_each, key=key, wanted=rare), operator.add)])
    distinct, first = np.unique(key(found), return_index=True)
    return found.take(first[np.searchsorted(distinct, wanted)])


def _count_keys(batch: Batch, key: Key) -> list[tuple[AnyArray, AnyArray]]:
    return [np.unique(key(batch), return_counts=True)]


def _a_row_of_each(batch: Batch, key: Key, wanted: AnyArray) -> list[Batch]:
    keys = key(batch)
    # A table of the keys' first bits rules out most rows, which are then not sorted.
    tops, wanted_tops = ((each >> np.uint64(46)).astype(np.int32) for each in (keys, wanted))
    rows = np.flatnonzero(np.isin(tops, wanted_tops, kind="table"))
    distinct, first = np.unique(keys[rows], return_index=True)
    return [batch.take(rows[first[np.isin(distinct, wanted)]])]
