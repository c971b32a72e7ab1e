"""Telling the rows that can be fitted from those with a gap or no weight."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sureline.arrays import Mask
from sureline.table.batch import Batch, Category, SparseNumbers, Values


def find_faults(batch: Batch, scan_numbers: bool = True) -> tuple[dict[int, Mask], dict[int, Mask]]:
    """Where values are missing, and where they are infinite, for the columns that have any."""
    numbers = batch.numbers
    suspects: dict[int, Values] = dict(enumerate((*batch.categories, *batch.roles.values()), start=len(numbers)))
    if isinstance(numbers, SparseNumbers):
        suspects |= {j: numbers[j] for j in numbers.not_finite()}
    elif scan_numbers and isinstance(numbers, tuple):
        suspects |= dict(enumerate(numbers))
    elif scan_numbers and not (finite := np.isfinite(numbers)).all():
        suspects |= {j: numbers[j] for j in np.flatnonzero(~finite.all(axis=1)).tolist()}
    gaps, infinities = {}, {}
    for column, values in suspects.items():
        if isinstance(values, Category):
            gaps[column] = values.codes < 0
        elif values.dtype.kind == "f" and not np.isfinite(values).all():
            gaps[column], infinities[column] = np.isnan(values), np.isinf(values)
    return _occurring(gaps), _occurring(infinities)


def usable_mask(batch: Batch, gaps: dict[int, Mask]) -> Mask | None:
    """None where every row is usable."""
    unusable = list(gaps.values())
    if batch.weight is not None and not batch.weight.all():
        unusable.append(batch.weight == 0)
    if "trials" in batch.roles and not np.asarray(batch.roles["trials"]).all():  # none out of none tells nothing
        unusable.append((np.asarray(batch.roles["trials"]) == 0) & (batch.target == 0))
    return ~np.logical_or.reduce(unusable) if unusable else None


def usable_rows(batch: Batch) -> Batch:
    if batch.n_usable is not None:
        return batch.take(slice(batch.n_usable))
    usable = usable_mask(batch, find_faults(batch)[0])
    return batch if usable is None else batch.take(usable)


def usable_first(batch: Batch) -> Batch:
    """Move the other rows to the end, so that no later pass need search or copy the batch."""
    gaps, infinities = find_faults(batch)
    if infinities or (batch.weight is not None and (batch.weight < 0).any()):
        return batch  # in order, for the message that names the first
    usable = usable_mask(batch, gaps)
    if usable is None:
        return replace(batch, n_usable=len(batch))
    n_usable = int(np.count_nonzero(usable))
    if n_usable < len(batch) / 2:
        return batch  # probably for the sake of an empty column, which will be left out
    return replace(batch.take(np.argsort(~usable, kind="stable")), n_usable=n_usable)


def keep_columns(batch: Batch, numbers: Sequence[int], categories: Sequence[int]) -> Batch:
    """Rows that lacked only the other columns become usable, and so return to their places."""
    batch = replace(
        batch,
        numbers=tuple(batch.numbers[j] for j in numbers),
        categories=tuple(batch.categories[j] for j in categories),
    )
    if batch.n_usable in (None, len(batch)) or len(usable_rows(batch.take(slice(batch.n_usable, None)))) == 0:
        return batch
    return batch.take(np.argsort(batch.position_array(), kind="stable"))


def _occurring(masks: dict[int, Mask]) -> dict[int, Mask]:
    return {column: mask for column, mask in masks.items() if mask.any()}
