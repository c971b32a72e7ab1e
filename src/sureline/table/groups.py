"""Rows in groups."""

from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Vector


def group_adder(groups: AnyArray, n_groups: int, weight: Vector | None = None) -> Any:
    """Sparse, groups x rows: its product with a matrix weights each row, and adds up those of a group."""
    from scipy import sparse  # slow to import

    n = len(groups)
    starts = np.arange(n + 1, dtype=np.int32)
    return sparse.csc_array((np.ones(n) if weight is None else weight, groups, starts), shape=(n_groups, n))


def close_integers(values: AnyArray, dtype: type = np.intp) -> tuple[AnyArray, AnyArray] | None:
    """The distinct values and each row's place among them. None unless counting them is quicker than sorting."""
    if len(values) == 0 or int(values.max()) - int(low := values.min()) > 8 * len(values):
        return None
    offsets = np.subtract(values, low, dtype=np.intp)
    present = np.bincount(offsets) > 0
    return np.flatnonzero(present) + low, (np.cumsum(present, dtype=dtype) - 1)[offsets]
