"""A number for each row that depends on its values alone. Importing this module loads numba."""

from functools import lru_cache

import numpy as np

from sureline.arrays import AnyArray
from sureline.jit import jit
from sureline.table.batch import Batch, SparseNumbers
from sureline.table.sampling import hash_values, mixed

_SIGN = 2**31  # all that tells -0.0 from 0.0


def hash_rows(batch: Batch) -> AnyArray:
    """Of the features and the target. A zero adds nothing, so a sparse row and its dense copy agree."""
    if not isinstance(batch.numbers, SparseNumbers):
        hashes = _sum_rows(_halves(batch.number_matrix().T), _multipliers(len(batch.numbers)))
    else:
        matrix = batch.numbers.matrix
        each = np.where(_halves(matrix.data) == _SIGN, 0, _halves(matrix.data)).astype(np.uint64)
        each *= _multipliers(matrix.shape[1]).reshape(-1, 2)[matrix.indices].ravel()
        hashes = np.diff(np.cumulative_sum(each, include_initial=True)[2 * matrix.indptr.astype(np.intp)])
    for values in (*batch.categories, batch.target):
        hashes = mixed(hashes + hash_values(values))
    return hashes


def _halves(numbers: AnyArray) -> AnyArray:
    return np.ascontiguousarray(numbers, dtype=np.float64).view(np.uint32)


@lru_cache(2)
def _multipliers(n_columns: int) -> AnyArray:
    return mixed(np.arange(2 * n_columns, dtype=np.uint64)).astype(np.uint32) | 1


@jit()
def _sum_rows(halves: AnyArray, multipliers: AnyArray) -> AnyArray:
    sums = np.empty(len(halves), np.uint64)
    for i in range(len(halves)):
        total = np.uint64(0)
        for j in range(len(multipliers)):
            total += np.uint64(np.uint32(halves[i, j] * (halves[i, j] != _SIGN))) * np.uint64(multipliers[j])
        sums[i] = total
    return sums
