"""Targets of two values: booleans that stand for numbers, and a class lost with the incomplete rows."""

from collections.abc import Collection
from dataclasses import replace

import numpy as np

from sureline.errors import SurelineError
from sureline.names import counted, listed
from sureline.table.batch import Batch, Category, Label
from sureline.table.labels import as_flag, label_text
from sureline.table.table import Column, Table
from sureline.table.tally import Tally


def refuse_lost_class(table: Table, counts: Tally) -> None:
    """With one of its two values gone, a target would pass for a measurement that never varies."""
    kept, every = counts.classes, counts.classes + counts.lost_classes
    if kept.counts and every.counts and (kept.distinct, every.distinct) == (1, 2):
        ((lost, n),) = ((label, n) for label, n in every.counts.items() if label not in kept.counts)
        names = table.column_names
        gaps = listed(repr(names[column]) for column, _ in counts.missing_with_target.most_common())
        causes = [f"a missing value (in {gaps})"] * bool(gaps)
        causes += ["a weight of zero"] * (counts.n_used + counts.n_incomplete < counts.n_rows)
        raise SurelineError(
            f"The target {table.target.name!r} is left with only one class: every row where it is "
            f"{label_text(lost)!r} ({counted(n, 'row')}) has {' or '.join(causes)}. So there is nothing to tell "
            "apart. Complete those rows, or leave out the column at fault."
        )


def are_flags(labels: Collection[Label]) -> bool:
    return all(as_flag(label) is not None and not label_text(label).isdigit() for label in labels)


def with_numeric_target(table: Table) -> Table:
    """Booleans that can have gaps arrive as labels, but a regression takes them as 0 and 1, like any others."""
    whole = None if table.whole is None else _flags_as_numbers(table.whole)
    roles = {**table.roles, "target": Column(table.target.name)}
    return replace(table, rows=table.rows.map(_flags_as_numbers), roles=roles, whole=whole)


def _flags_as_numbers(batch: Batch) -> Batch:
    target = batch.target
    if not isinstance(target, Category):
        return batch
    numbers = np.array([*map(as_flag, target.levels), None], dtype=np.float64)[target.codes]
    return replace(batch, roles={**batch.roles, "target": numbers})
