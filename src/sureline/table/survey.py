"""From a table to the rows that can be fitted: checked, counted and sampled."""

from collections import Counter
from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.errors import SurelineError
from sureline.language import _, ngettext, sentences
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.reading import LeftOut
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Label
from sureline.table.labels import as_flag, label_text, merge_spellings
from sureline.table.rows import LocalRows
from sureline.table.sampling import draw_sample, sample_by_value, thinned
from sureline.table.table import Column, Table
from sureline.table.tally import Levels, Tally, find_faults, tally, usable_rows
from sureline.table.unwanted import unwanted_columns


@dataclass(frozen=True)
class Dataset:
    table: Table  # complete rows of positive weight, without the columns left out
    sample: Batch  # rows spread evenly through it
    n_rows: int
    weight: float
    n_dropped: int
    n_weightless: int
    missing: dict[str, int]
    levels: tuple[Counter[Label], ...]  # of each category
    classes: Levels
    left_out: dict[str, LeftOut]  # by column
    fractional_weights: bool

    @property
    def is_small(self) -> bool:
        return len(self.sample) == self.n_rows

    @cached_property
    def checked(self) -> Batch:
        """The rows on which a fit is checked."""
        return self.subset(POLICY.lack_of_fit_rows)

    def subset(self, size: int) -> Batch:
        """About `size` rows for a check, or all if there are no more. The order of the rows changes nothing."""
        if self.n_rows <= size:
            return self.sample
        return sample_by_value(self.table.rows, self.sample, self.n_rows, size, list(map(len, self.levels)))


def survey(
    table: Table,
    *,
    drop_missing: bool,
    count_classes: bool,
    scan_numbers: bool = True,
    keep_columns: bool = False,
    named: Collection[str] = (),
    absorbed: Collection[str] = (),
) -> Dataset:
    """Make the first pass. Without `scan_numbers`, the caller's own first pass must notice NaN and inf.

    The columns that the user `named` are never left out. The `absorbed` ones may have any number of levels.
    """
    many = [j for j, column in enumerate(table.categories) if column.name in absorbed]
    count_batch = partial(tally, count_classes=count_classes, scan_numbers=scan_numbers, uncounted=many)
    # Counting a target alone is less work than handing out batches.
    only_target = not scan_numbers and not table.categories
    counts = count_batch(table.whole) if table.whole and only_target else table.rows.sum(count_batch)
    if counts.n_rows == 0:
        raise SurelineError(_("The table is empty: it has 0 samples (rows). Give it at least one row of data."))
    if not scan_numbers and not _looks_clean(table, counts):
        count_batch = partial(count_batch, scan_numbers=True)
        counts = table.rows.sum(count_batch)
    left_out: dict[str, LeftOut] = {}
    while not keep_columns and (useless := unwanted_columns(table, counts, named)):
        left_out |= useless
        table = table.without(useless)
        counts = table.rows.sum(count_batch)
    _check(table, counts, drop_missing, left_out)
    if not count_classes and counts.classes.counts and all(map(_is_true_or_false, counts.classes.counts)):
        table = table.mapped(_flags_as_numbers, roles={**table.roles, "target": Column(table.target.name)})
    if count_classes and not keep_columns and counts.classes.distinct == 1:
        _refuse_lost_class(table, counts)

    sample = draw_sample(table, counts)
    if len(sample) == counts.n_used:
        table = table.holding(sample)
    elif counts.n_used < counts.n_rows:
        table = replace(table, rows=table.rows.map(usable_rows), whole=None)
    names = table.column_names
    merged = [
        _level_counts(table, j, Levels(_count_many(table, j), 0) if j in many else levels)
        for j, levels in enumerate(counts.levels)
    ]
    classes, notes = counts.classes, [note for _levels, said in merged for note in said]
    if classes.counts:
        by_label, said = merge_spellings(table.target.name, classes.counts, table.origin.labels)
        classes, notes = Levels(by_label, len(by_label)) if said else classes, [*notes, *said]
    if notes:
        table = replace(table, origin=replace(table.origin, notes=(*table.origin.notes, *notes)))
    return Dataset(
        table=table,
        sample=sample,
        n_rows=counts.n_used,
        weight=counts.weight,
        n_dropped=counts.n_incomplete,
        n_weightless=counts.n_rows - counts.n_incomplete - counts.n_used,
        missing={names[column]: n for column, n in counts.missing.most_common()},
        levels=tuple(levels for levels, _said in merged),
        classes=classes,
        left_out=left_out,
        fractional_weights=counts.n_fractional_weights > 0,
    )


def _looks_clean(table: Table, counts: Tally) -> bool:
    if table.whole is None or counts.n_used < counts.n_rows or table.origin.implicit:
        return False
    return not any(find_faults(thinned(table.whole, 256)))


def _check(table: Table, counts: Tally, drop_missing: bool, left_out: dict[str, LeftOut]) -> None:
    names, locate = table.column_names, table.origin.locate
    if left_out and not table.features:
        fault, remedy = _("There is no feature to fit with."), _("Add a column of measurements.")
        raise SurelineError(sentences(fault, *map(str, left_out.values()), remedy))
    if counts.first_infinite:
        position, column = counts.first_infinite[0]
        raise SurelineError(
            _(
                "{column!r} is infinite (inf) in {row}. Correct the value or remove the row.",
                column=names[column],
                row=locate(position),
            )
        )
    if counts.first_negative_weight:
        raise SurelineError(
            _(
                "The weight in {row} is negative. Make every value of {column!r} zero or more.",
                row=locate(counts.first_negative_weight[0]),
                column=table.roles["weight"].name,
            )
        )
    if counts.n_used and not counts.missing:
        return
    gaps = listed(
        ngettext("{column!r} in {count:,} row", "{column!r} in {count:,} rows", n, column=names[column])
        for column, n in counts.missing.most_common()
    )
    if counts.first_missing and not drop_missing:
        raise SurelineError(
            _(
                "Values are missing (NaN or blank): {gaps}, first in {row}. Fill them in, or set missing='drop' to "
                "leave those rows out.",
                gaps=gaps,
                row=locate(counts.first_missing[0][0]),
            )
        )
    if counts.n_incomplete == counts.n_rows:
        raise SurelineError(_("Every row has a missing value: {gaps}. Leave out the emptiest columns.", gaps=gaps))
    if counts.n_used == 0:
        raise SurelineError(_("Every weight is zero, so there is nothing to fit. Give some rows a weight."))


def _count_many(table: Table, j: int) -> Counter[Label]:
    """Of the category in place `j`. The rows have no gaps."""
    rows = table.rows if table.whole is None else LocalRows([table.whole])
    return rows.reduce(lambda batch: batch.categories[j].counts(), _added)


def _added(first: Counter[Label], second: Counter[Label]) -> Counter[Label]:
    first.update(second)  # in place, as a copy for each batch would cost levels x batches
    return first


def _level_counts(table: Table, j: int, levels: Levels) -> tuple[Counter[Label], tuple[Note, ...]]:
    if levels.counts is None:
        raise SurelineError(
            _(
                "{column!r} has so many levels that the model would have over {limit:,} terms, which is the limit. "
                "Leave it out, or merge its levels into fewer. If they are subjects, give them random effects, as in "
                "y ~ x + (1 | subject); or absorb them, as in y ~ x | firm.",
                column=table.categories[j].name,
                limit=POLICY.most_terms,
            )
        )
    return merge_spellings(table.categories[j].name, levels.counts, table.origin.labels)


def _refuse_lost_class(table: Table, counts: Tally) -> None:
    """With one of its two values gone, a target would pass for a measurement that never varies."""
    kept, every = counts.classes, counts.classes + counts.lost_classes
    if kept.counts and every.counts and (kept.distinct, every.distinct) == (1, 2):
        ((lost, n),) = ((label, n) for label, n in every.counts.items() if label not in kept.counts)
        names = table.column_names
        gaps = listed(repr(names[column]) for column, _count in counts.missing_with_target.most_common())
        fault = ngettext(
            "The target {target!r} is left with only one class: every row where it is {label!r} ({count:,} row) was "
            "left out.",
            "The target {target!r} is left with only one class: every row where it is {label!r} ({count:,} rows) was "
            "left out.",
            n,
            target=table.target.name,
            label=label_text(lost),
        )
        missing = _("There is a missing value (in {columns}). Fill it in, or leave out that column.", columns=gaps)
        weightless = _("Rows with a weight of zero do not count. Give them a weight.")
        has_weightless = counts.n_used + counts.n_incomplete < counts.n_rows
        raise SurelineError(sentences(fault, missing if gaps else "", weightless if has_weightless else ""))


def _is_true_or_false(label: Label) -> bool:
    return as_flag(label) is not None and not label_text(label).isdigit()


def _flags_as_numbers(batch: Batch) -> Batch:
    """Booleans that can have gaps arrive as labels, but a regression takes them as 0 and 1, like any others."""
    target = batch.target
    if not isinstance(target, Category):
        return batch
    return replace(batch, roles={**batch.roles, "target": target.as_numbers(map(as_flag, target.levels))})


PILOT_ROWS = 400


def pilot(data: Dataset) -> Batch:
    return thinned(data.sample, PILOT_ROWS)


def middle_and_spread(columns: Matrix, centred: bool) -> tuple[Vector, Vector]:
    """Medians and upper quartiles of the distance from them, which one far-off row does not move."""
    n = columns.shape[1]
    middle = np.sort(columns, axis=1)[:, n // 2] if centred else np.zeros(len(columns))
    distance = np.sort(np.abs(columns - middle[:, None]), axis=1)
    quartile = distance[:, 3 * n // 4]
    return middle, np.where(quartile > 1e-9 * distance[:, 9 * n // 10], quartile, distance[:, -1])


def power_of_two_near(spreads: Vector) -> Vector:
    return np.ldexp(0.5, np.minimum(np.maximum(np.frexp(spreads)[1], -999), 1001))
