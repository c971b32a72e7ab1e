"""The first pass over a batch: which rows can be fitted, which have a gap or no weight, and counts that merge."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import AnyArray, Mask
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Label, SparseNumbers, Values
from sureline.table.rows import add_each

# Spellings may merge later, so counting goes on past the number of levels that can be fitted.
MAX_COUNTED_LABELS = 4 * POLICY.most_terms
MAX_COUNTED_NUMBERS = 100

# A batch's columns are numbered: its numbers, its categories, then those with a role.
Cell = tuple[int, int]  # position, column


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
    n_fractional_weights: int
    # The first of each batch.
    first_missing: list[Cell]
    first_infinite: list[Cell]
    first_negative_weight: list[int]
    levels: tuple[Levels, ...]  # among the used rows, as is the next
    classes: Levels
    lost_classes: Levels  # among the other rows

    def __add__(self, other: "Tally") -> "Tally":
        sums = Tally(*add_each(vars(self).values(), vars(other).values()))
        return replace(sums, levels=tuple(add_each(self.levels, other.levels)))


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
        n_fractional_weights=0 if weight is None else int(np.count_nonzero(weight != np.rint(weight))),
        first_missing=_first_cell(batch, gaps),
        first_infinite=_first_cell(batch, infinities),
        first_negative_weight=[int(batch.positions[row]) for row in negative],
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


def _first_cell(batch: Batch, masks: dict[int, Mask]) -> list[Cell]:
    return sorted((int(batch.positions[mask.argmax()]), j) for j, mask in masks.items())[:1]
