"""Hashes of values, and the samples and folds that are drawn with them."""

import math
import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import count
from zlib import crc32

import numpy as np

from sureline.arrays import AnyArray
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Values, join
from sureline.table.labels import label_text
from sureline.table.rows import Rows
from sureline.table.table import Table
from sureline.table.tally import Tally
from sureline.table.usable import usable_rows

GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio: multiplying by it scatters close values


def checksum(text: str) -> int:
    return crc32(text.encode(errors="replace"))


def label_checksums(category: Category) -> AnyArray:
    """By row."""
    return np.fromiter(map(checksum, map(label_text, category.levels)), np.uint64)[category.codes]


def hash_values(values: Values) -> AnyArray:
    if not isinstance(values, Category):
        return mixed((values.astype(np.float64) + 0.0).view(np.uint64))
    return mixed(label_checksums(values))


def mixed(bits: AnyArray) -> AnyArray:
    """The last step of SplitMix64, by which every bit comes to depend on every other."""
    bits = bits + GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> 31))


def thinned(batch: Batch, most: int) -> Batch:
    """A view of at most `most` rows, evenly spread."""
    return batch if len(batch) <= most else batch.take(slice(None, None, _prime_from(len(batch) / most)))


def draw_sample(table: Table, counts: Tally) -> Batch:
    n, width = counts.n_used, max(len(table.features), 1)
    size = max(min(POLICY.sample_rows, 20_000_000 // width), min(n // 16, 4_000_000 // width, 131_072))
    is_small = n <= POLICY.small_rows and n * width <= POLICY.small_cells
    stride = 1 if is_small or n <= size else _prime_from(n / size)
    if table.whole is not None and counts.n_used == counts.n_rows:
        return table.whole.take(slice(None, None, stride)) if stride > 1 else table.whole
    sample = _gather(table.rows, stride)
    # The complete rows can fall between the strides, but hardly between those of many primes.
    while len(sample) < n / stride / 4:
        stride = _prime_from(stride + 1)
        sample = _gather(table.rows, stride)
    return sample


def _gather(rows: Rows[Batch], stride: int) -> Batch:
    return join(rows.reduce(partial(_every_nth_row, stride=stride), operator.add))


def _every_nth_row(batch: Batch, stride: int) -> list[Batch]:
    at = batch.positions
    rows = np.arange(-at.start % stride, len(at), stride) if isinstance(at, range) else at % stride == 0
    picked = usable_rows(batch.take(rows))
    roles = {role: _without_unused_levels(v) if isinstance(v, Category) else v for role, v in picked.roles.items()}
    return [replace(picked, categories=tuple(map(_without_unused_levels, picked.categories)), roles=roles)]


def _without_unused_levels(category: Category) -> Category:
    used, codes = np.unique(category.codes, return_inverse=True)
    return Category(codes, [category.levels[k] for k in used.tolist()])


def _prime_from(least: float) -> int:
    """Rows often come in cycles, and a prime stride rarely keeps step with one."""
    candidates = count(max(math.ceil(least), 2))
    return next(n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))


Key = Callable[[Batch], AnyArray]

_DISTINCT_SHARE = 0.85


def sample_by_value(rows: Rows[Batch], sample: Batch, n_rows: int, size: int, n_levels: list[int]) -> Batch:
    """About `size` of the `n_rows` rows, chosen by their hashes so that their order changes nothing."""
    pilot = thinned(sample, 500)
    # The labels of an absorbed column could take longer to hash than the fit took.
    slow = {j for j, count in enumerate(n_levels, 1 + len(pilot.numbers)) if count > POLICY.most_terms}
    places = [j for j in range(len(_columns(pilot))) if j not in slow]
    # The rows with the lowest keys are a fair sample if keys seldom repeat. Fewer columns are quicker to read.
    for width in sorted({min(each, len(places)) for each in (1, 2, 5, len(places))}):
        key = partial(_keys, places=places[:width])
        if _seldom_repeat(key(pilot), len(pilot)):
            below = partial(_rows_below, key=key, bound=np.uint64(2**64 * size // n_rows))
            lowest = join(rows.reduce(below, operator.add))
            if _seldom_repeat(key(lowest), max(len(lowest), size)):
                return lowest
    return _evenly_by_key(rows, sample, key, size)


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


def _evenly_by_key(rows: Rows[Batch], sample: Batch, key: Key, size: int) -> Batch:
    """Equal rows would be taken all or none. So take evenly from the sorted keys, and copy a row of each."""
    counted = rows.reduce(partial(_count_keys, key=key), operator.add)
    keys, counts = map(np.concatenate, zip(*counted, strict=True))
    order = np.argsort(keys)
    ends = np.cumsum(counts[order])
    wanted = keys[order[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]]
    (found,) = _a_row_of_each(sample, key, wanted)
    if len(rare := np.setdiff1d(wanted, key(found))):
        found = join([found, *rows.reduce(partial(_a_row_of_each, key=key, wanted=rare), operator.add)])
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
