"""Hashes of values, and the samples and folds that are drawn with them.

Nothing here is random. A row is chosen by its place in the table, or by a hash of its values where the order of the
rows must change nothing.
"""

import math
from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import cache, lru_cache, partial
from itertools import count
from typing import Any
from zlib import crc32

import numpy as np

from sureline.arrays import AnyArray, Indices, Vector
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, SparseNumbers, Values, join
from sureline.table.labels import label_text
from sureline.table.rows import Rows, collect
from sureline.table.table import Table
from sureline.table.tally import Tally, usable_rows

Key = Callable[[Batch], AnyArray]
_GOLDEN = np.uint64(0x9E3779B97F4A7C15)  # 2^64 over the golden ratio
_SIGN = 2**31  # all that tells -0.0 from 0.0
_DISTINCT_SHARE = 0.85  # of the keys, above which the rows with the lowest are a fair sample


def checksum(text: str) -> int:
    """Model files hold these, and `checksum_of_places`, so neither may change."""
    return crc32(text.encode(errors="replace"))


def checksum_of_places(batch: Batch) -> int:
    """Of where the rows are in the table. Those of several batches add up."""
    return int((fibonacci_hash([batch.position_array()]) ** 2 >> np.uint64(44)).sum())


def bits_of(values: Values) -> AnyArray:
    """64 bits for each row: a number's own, or its label's checksum."""
    if isinstance(values, Category):
        return np.fromiter(map(checksum, map(label_text, values.levels)), np.uint64)[values.codes]
    return np.asarray(values, dtype=np.float64).view(np.uint64)


def fibonacci_hash(columns: Iterable[AnyArray]) -> AnyArray:
    """Knuth's multiplicative hash of each row of whole numbers. It is quick, but mixes only into the high bits."""
    first, *others = (column.astype(np.uint64, copy=False) for column in columns)
    hashes = first * _GOLDEN
    for column in others:
        hashes ^= hashes >> np.uint64(29)
        hashes += column
        hashes *= _GOLDEN
    return hashes


def scrambled(whole_numbers: AnyArray) -> Vector:
    """From 0 to 1, and spread evenly for any run of them, or any stride."""
    return np.asarray(fibonacci_hash([whole_numbers]) / 2.0**64)


def splitmix(bits: AnyArray) -> AnyArray:
    """The last step of SplitMix64 (Steele, Lea and Flood 2014), by which every bit comes to depend on every other."""
    bits = bits + _GOLDEN
    for shift, factor in ((30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)):
        bits = (bits ^ (bits >> shift)) * np.uint64(factor)
    return np.asarray(bits ^ (bits >> 31))


def hash_values(values: Values) -> AnyArray:
    return splitmix(bits_of(values if isinstance(values, Category) else values + np.float64(0)))  # -0.0 becomes 0.0


def hash_labels(labels: list[str], spellings: str) -> Indices:
    """Of clusters. Among a million labels, two share a hash once in 40 million fits."""
    import polars as pl

    text = pl.Series(labels, dtype=pl.String)
    if spellings != "exact":
        text = text.str.normalize("NFKC").str.replace_all(r"\s", "").str.replace(r"^(\d+)\.0$", "${1}")
        is_word = text.str.count_matches(r"\p{L}") > (0 if spellings == "merge" else 2)  # case can tell codes apart
        text = text.str.to_lowercase().zip_with(is_word, text)
    return text.hash().to_numpy().view(np.int64)


def hash_rows(batch: Batch) -> AnyArray:
    """Of the features and the target. A zero adds nothing, so a sparse row and its dense copy agree."""
    if not isinstance(batch.numbers, SparseNumbers):
        hashes: AnyArray = _compiled_sum_rows()(_halves(batch.number_matrix().T), _multipliers(len(batch.numbers)))
    else:
        matrix = batch.numbers.matrix
        each = np.where(_halves(matrix.data) == _SIGN, 0, _halves(matrix.data)).astype(np.uint64)
        each *= _multipliers(matrix.shape[1]).reshape(-1, 2)[matrix.indices].ravel()
        hashes = np.diff(np.cumulative_sum(each, include_initial=True)[2 * matrix.indptr.astype(np.intp)])
    for values in (*batch.categories, batch.target):
        hashes = splitmix(hashes + hash_values(values))
    return hashes


def _halves(numbers: AnyArray) -> AnyArray:
    return np.ascontiguousarray(numbers, dtype=np.float64).view(np.uint32)


@lru_cache(2)
def _multipliers(n_columns: int) -> AnyArray:
    return splitmix(np.arange(2 * n_columns, dtype=np.uint64)).astype(np.uint32) | 1


@cache
def _compiled_sum_rows() -> Any:
    from sureline.jit import jit  # which loads numba

    return jit()(_sum_rows)


def _sum_rows(halves: AnyArray, multipliers: AnyArray) -> AnyArray:
    sums = np.empty(len(halves), np.uint64)
    for i in range(len(halves)):
        total = np.uint64(0)
        for j in range(len(multipliers)):
            total += np.uint64(np.uint32(halves[i, j] * (halves[i, j] != _SIGN))) * np.uint64(multipliers[j])
        sums[i] = total
    return sums


def lowest(keys: AnyArray, most: int) -> Indices:
    """The places of the lowest keys, lowest first. Ties go to the earlier, and an infinite key is never taken."""
    places = np.flatnonzero(keys < np.inf)
    if len(places) > most:
        places = places[keys[places] <= np.partition(keys[places], most - 1)[most - 1]]
    return places[np.argsort(keys[places], kind="stable")[:most]]


def gather(rows: Rows[Any], choose: Callable[[Any], Batch] = lambda batch: batch) -> Batch:
    """The rows chosen from each piece, or else all, as one batch."""
    return join(collect(rows, choose))


def scattered(batch: Batch, most: int) -> Batch:
    """At most `most` rows from throughout, in their order. Unlike a stride, they keep step with no cycle."""
    return batch if len(batch) <= most else batch.take(np.sort(lowest(scrambled(batch.position_array()), most)))


def by_chance(batch: Batch, chances: Vector) -> Batch:
    """A Poisson sample, in which each row has its own chance."""
    return batch.take(np.flatnonzero(scrambled(batch.position_array()) < chances))


def thinned(batch: Batch, most: int) -> Batch:
    """A systematic sample of at most `most` rows, which is a view and so costs nothing."""
    return batch if len(batch) <= most else batch.take(slice(None, None, _prime_from(len(batch) / most)))


def draw_sample(table: Table, counts: Tally) -> Batch:
    """A systematic sample of the usable rows, or all those of a small table."""
    n, width = counts.n_used, max(len(table.features), 1)
    size = max(min(POLICY.sample_rows, 20_000_000 // width), min(n // 16, 4_000_000 // width, 131_072))
    if n <= size or (n <= POLICY.small_rows and n * width <= POLICY.small_cells):
        size = n
    if table.whole is not None and n == counts.n_rows:
        return thinned(table.whole, size)
    stride = 1 if size == n else _prime_from(n / size)
    # The complete rows can fall between the strides, but hardly between those of many primes.
    while len(sample := gather(table.rows, partial(_every_nth_row, stride=stride))) < n / stride / 4:
        stride = _prime_from(stride + 1)
    return sample


def _every_nth_row(batch: Batch, stride: int) -> Batch:
    at = batch.positions
    rows = np.arange(-at.start % stride, len(at), stride) if isinstance(at, range) else at % stride == 0
    picked = usable_rows(batch.take(rows))
    roles = {role: each.without_unused() if isinstance(each, Category) else each for role, each in picked.roles.items()}
    return replace(picked, categories=tuple(map(Category.without_unused, picked.categories)), roles=roles)


@lru_cache(16)
def _prime_from(least: float) -> int:
    """Rows often come in cycles, and a prime stride rarely keeps step with one."""
    candidates = count(max(math.ceil(least), 2))
    return next(n for n in candidates if all(n % d for d in range(2, math.isqrt(n) + 1)))


def sample_by_value(rows: Rows[Batch], sample: Batch, n_rows: int, size: int, n_levels: list[int]) -> Batch:
    """About `size` of the `n_rows` rows, chosen by their hashes so that their order changes nothing."""
    pilot = thinned(sample, 500)
    # The labels of an absorbed column could take longer to hash than the fit took.
    slow = {j for j, n in enumerate(n_levels, 1 + len(pilot.numbers)) if n > POLICY.most_terms}
    places = [j for j in range(len(_columns(pilot))) if j not in slow]
    # The rows with the lowest keys are a fair sample if keys seldom repeat. Fewer columns are quicker to read.
    for width in sorted({min(each, len(places)) for each in (1, 2, 5, len(places))}):
        key = partial(_keys, places=places[:width])
        if _seldom_repeat(key(pilot), len(pilot)):
            found = gather(rows, partial(_rows_below, key=key, bound=np.uint64(2**64 * size // n_rows)))
            if _seldom_repeat(key(found), max(len(found), size)):
                return found
    return _evenly_by_key(rows, sample, key, size)


def _columns(batch: Batch) -> list[Values]:
    others = (batch.roles[role] for role in ("weight", "trials") if role in batch.roles)
    return [batch.target, *batch.numbers, *batch.categories, *others]


def _keys(batch: Batch, places: list[int]) -> AnyArray:
    return fibonacci_hash(map(bits_of, map(_columns(batch).__getitem__, places)))


def _seldom_repeat(keys: AnyArray, expected: int) -> bool:
    return bool(np.count_nonzero(np.diff(np.sort(keys))) + 1 >= _DISTINCT_SHARE * expected)


def _rows_below(batch: Batch, key: Key, bound: np.uint64) -> Batch:
    return batch.take(np.flatnonzero(key(batch) < bound))


def _evenly_by_key(rows: Rows[Batch], sample: Batch, key: Key, size: int) -> Batch:
    """Equal rows would be taken all or none. So take evenly from the sorted keys, and copy a row of each."""
    counted = collect(rows.map(key), np.unique_counts)
    keys, counts = map(np.concatenate, zip(*counted, strict=True))
    order = np.argsort(keys)
    ends = np.cumsum(counts[order])
    wanted = keys[order[np.searchsorted(ends, (np.arange(size) + 0.5) * (ends[-1] / size))]]
    found = _a_row_of_each(sample, key, wanted)
    if len(rare := np.setdiff1d(wanted, key(found))):
        found = join([found, gather(rows, partial(_a_row_of_each, key=key, wanted=rare))])
    distinct, first = np.unique(key(found), return_index=True)
    return found.take(first[np.searchsorted(distinct, wanted)])


def _a_row_of_each(batch: Batch, key: Key, wanted: AnyArray) -> Batch:
    keys = key(batch)
    # A table of the keys' first bits rules out most rows, which are then not sorted.
    tops, wanted_tops = ((each >> np.uint64(46)).astype(np.int32) for each in (keys, wanted))
    rows = np.flatnonzero(np.isin(tops, wanted_tops, kind="table"))
    distinct, first = np.unique(keys[rows], return_index=True)
    return batch.take(rows[first[np.isin(distinct, wanted)]])


def shuffled(order: Indices) -> Indices:
    """The same way on every run. NumPy's generators do not promise that from one version to the next."""
    return order[np.argsort(splitmix(np.arange(len(order), dtype=np.uint64)))]


def deal_folds(order: Indices, n_folds: int, classes: AnyArray | None = None) -> Indices:
    """The fold of each row or cluster, dealt round in this `order`. To stratify, each class is dealt in turn."""
    if classes is not None:
        order = order[np.argsort(classes[order], kind="stable")]
    return np.argsort(order) % n_folds
