"""Counting a category that may have a million levels, in time that grows only with the rows."""

from collections import Counter
from functools import partial

import numpy as np

from sureline.table.batch import Batch, Label
from sureline.table.table import Table


def count_many(table: Table, column: int) -> Counter[Label]:
    """`column` is a place among the categories. The rows have no gaps."""
    if table.whole is not None:
        return _counts(table.whole, column)
    return table.rows.reduce(partial(_counts, column=column), _added)


def _counts(batch: Batch, column: int) -> Counter[Label]:
    category = batch.categories[column]
    counts = np.bincount(category.codes, minlength=len(category.levels))
    present = np.flatnonzero(counts)
    return Counter(dict(zip(category.labels_at(present), counts[present].tolist(), strict=True)))


def _added(first: Counter[Label], second: Counter[Label]) -> Counter[Label]:
    first.update(second)  # in place, as a copy for each batch would cost levels x batches
    return first
