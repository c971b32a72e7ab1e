"""Rows spread evenly through a table."""

import math
import operator
from dataclasses import replace
from functools import partial
from itertools import count

import numpy as np

from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, join
from sureline.table.rows import Rows
from sureline.table.table import Table
from sureline.table.tally import Tally
from sureline.table.usable import usable_rows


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
