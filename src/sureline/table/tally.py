"""The first pass: what can be counted in each batch and merged."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Mask
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Label, Values
from sureline.table.table import Table
from sureline.table.usable import find_faults, usable_mask

# Spellings may merge later, so counting goes on past the number of levels that can be fitted.
MAX_COUNTED_LABELS = 4 * POLICY.most_terms
MAX_COUNTED_NUMBERS = 100

# A batch's columns are numbered: its numbers, its categories, then those with a role.
Cell = tuple[int, int]  # position, column


@dataclass(frozen=True)
class Levels:
    counts: Counter[Label] | None  # None once there are too many to keep
    distinct: int  # exact while there are counts, and an upper bound after

    def __add__(self, other: "Levels") -> "Levels":
        if self.counts is None or other.counts is None:
            return Levels(None, self.distinct + other.distinct)
        counts = self.counts + other.counts
        return Levels(counts if len(counts) <= MAX_COUNTED_LABELS else None, len(counts))


@dataclass(frozen=True)
class Tally:
    n_rows: int
    n_incomplete: int
    n_used: int  # complete, and of positive weight
    weight: float
    missing: Counter[int]  # by column
    n_with_target: int
    missing_with_target: Counter[int]
    fractional_weights: bool
    first_missing: Cell | None
    first_infinite: Cell | None
    first_negative_weight: int | None
    levels: tuple[Levels, ...]  # among the used rows, as is the next
    classes: Levels
    lost_classes: Levels  # among the other rows

    def __add__(self, other: "Tally") -> "Tally":
        negative = self.first_negative_weight
        return Tally(
            self.n_rows + other.n_rows,
            self.n_incomplete + other.n_incomplete,
            self.n_used + other.n_used,
            self.weight + other.weight,
            self.missing + other.missing,
            self.n_with_target + other.n_with_target,
            self.missing_with_target + other.missing_with_target,
            self.fractional_weights or other.fractional_weights,
            self.first_missing or other.first_missing,
            self.first_infinite or other.first_infinite,
            other.first_negative_weight if negative is None else negative,
            tuple(a + b for a, b in zip(self.levels, other.levels, strict=True)),
            self.classes + other.classes,
            self.lost_classes + other.lost_classes,
        )


def tally(batch: Batch, *, count_classes: bool, scan_numbers: bool, uncounted: Sequence[int] = ()) -> Tally:
    """`uncounted` are the places of categories whose levels may be too many to count here."""
    scan_numbers = scan_numbers and batch.n_usable != len(batch)
    gaps, infinities = find_faults(batch, scan_numbers)
    usable = usable_mask(batch, gaps)
    weight, target, categories = batch.weight, batch.roles.get("target"), batch.categories
    count_classes = count_classes or isinstance(target, Category)
    negative = [] if weight is None else np.flatnonzero(weight < 0)[:1].tolist()
    has_target = np.ones(len(batch) if gaps else 0, dtype=bool)
    if target is not None and (no_target := gaps.get(batch.width + list(batch.roles).index("target"))) is not None:
        has_target = ~no_target
    lost = Levels(Counter(), 0)
    if usable is not None:
        if count_classes and target is not None:
            lost = count_levels(target[~usable & has_target if gaps else ~usable])
        categories = tuple(category[usable] for category in categories)
        weight = None if weight is None else weight[usable]
        target = None if target is None else target[usable]
    n_used = len(batch) if usable is None else int(np.count_nonzero(usable))
    return Tally(
        n_rows=len(batch),
        n_incomplete=int(np.count_nonzero(np.logical_or.reduce(list(gaps.values())))) if gaps else 0,
        n_used=n_used,
        weight=float(n_used if weight is None else weight.sum(dtype=np.float64)),
        missing=Counter({column: int(np.count_nonzero(mask)) for column, mask in gaps.items()}),
        n_with_target=int(np.count_nonzero(has_target)) if gaps else len(batch),
        missing_with_target=Counter({j: int(np.count_nonzero(mask & has_target)) for j, mask in gaps.items()}),
        fractional_weights=weight is not None and weight.dtype.kind == "f" and bool((weight != np.rint(weight)).any()),
        first_missing=_first_cell(batch, gaps),
        first_infinite=_first_cell(batch, infinities),
        first_negative_weight=int(batch.positions[negative[0]]) if negative else None,
        levels=tuple(count_levels(each[:0] if j in uncounted else each) for j, each in enumerate(categories)),
        classes=count_levels(target) if count_classes and target is not None else Levels(None, 0),
        lost_classes=lost,
    )


def count_levels(values: Values) -> Levels:
    if not isinstance(values, Category):
        return _count_numbers(values)
    is_many = len(values.levels) > MAX_COUNTED_LABELS
    if is_many and (distinct := int(np.count_nonzero(np.bincount(values.codes)))) > MAX_COUNTED_LABELS:
        return Levels(None, distinct)
    return Levels(counts := values.counts(), len(counts))


def _count_numbers(values: AnyArray) -> Levels:
    seen = set(values[: 2 * MAX_COUNTED_NUMBERS].tolist())
    if len(seen) > MAX_COUNTED_NUMBERS:  # which spares sorting them all
        return Levels(None, len(values))
    # Two classes are the usual case, and can be counted without sorting.
    counts = {each: int(np.count_nonzero(values == each)) for each in sorted(seen)} if len(seen) <= 2 else {}
    if sum(counts.values()) < len(values):
        distinct, uses = np.unique(values, return_counts=True)
        if len(distinct) > MAX_COUNTED_NUMBERS:
            return Levels(None, len(distinct))
        counts = dict(zip(distinct.tolist(), uses.tolist(), strict=True))
    return Levels(Counter(counts), len(counts))


def _first_cell(batch: Batch, masks: dict[int, Mask]) -> Cell | None:
    return min(((int(batch.positions[mask.argmax()]), j) for j, mask in masks.items()), default=None)


def count_many(table: Table, column: int) -> Counter[Label]:
    """`column` is a place among the categories. The rows have no gaps."""
    if table.whole is not None:
        return _counts(table.whole, column)
    return table.rows.reduce(partial(_counts, column=column), _added)


def _counts(batch: Batch, column: int) -> Counter[Label]:
    return batch.categories[column].counts()


def _added(first: Counter[Label], second: Counter[Label]) -> Counter[Label]:
    first.update(second)  # in place, as a copy for each batch would cost levels x batches
    return first
