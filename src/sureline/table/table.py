"""A table as every source presents it: named, typed columns and their rows."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from sureline.arrays import Indices
from sureline.formatting import Kind
from sureline.language import pgettext
from sureline.notes import Note
from sureline.notes.reading import Place
from sureline.table.batch import Batch, Role
from sureline.table.rows import LocalRows, Rows, collect
from sureline.table.tally import keep_columns


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"
    levels: tuple[str, ...] = ()  # as texts, in the order that a pandas categorical or a polars enum declares
    ordered: bool = False  # an ordered categorical, or an enum
    unit: str = ""  # of numbers that a data frame gave as labels, such as 10 mg


# What a column of each kind holds, as a field of a message.
CONTENTS = {
    "number": pgettext("contents", "numbers"),
    "date": pgettext("contents", "dates"),
    "time": pgettext("contents", "times"),
    "category": pgettext("contents", "labels"),
}


def counted_from_zero(position: int) -> Place:
    return Place(position, from_zero=True)


@dataclass(frozen=True)
class Origin:
    """What a table's source adds to the fit: how to speak of its rows, and what reading it involved."""

    locate: Callable[[int], Place] = counted_from_zero
    from_files: bool = False  # then labels match loosely
    named: bool = True  # False for an array, whose columns are x0, x1, ...
    implicit: bool = False  # the user chose no features, so those of no use may be left out
    description: tuple[Note, ...] = ()
    notes: tuple[Note, ...] = ()
    labels: str = "exact"  # which spellings are one label: see `Spellings`
    weights_option: bool = False  # a vector of weights came as `weights`, and not as scikit-learn's `sample_weight`
    unread: tuple[str, ...] = ()  # the source's other columns, if it can be read again


@dataclass(frozen=True)
class Table:
    features: tuple[Column, ...]
    rows: Rows[Batch]
    roles: Mapping[Role, Column] = field(default_factory=dict)  # in the order of each batch's
    origin: Origin = field(default_factory=Origin)
    whole: Batch | None = None  # all the rows, where they are in memory
    threads: int = 1
    n_unlisted: int = 0  # in place of the features: see `Design`

    @property
    def target(self) -> Column:
        return self.roles["target"]

    @cached_property
    def numbers(self) -> list[Column]:
        return [column for column in self.features if column.kind != "category"]

    @cached_property
    def categories(self) -> list[Column]:
        return [column for column in self.features if column.kind == "category"]

    @property
    def column_names(self) -> list[str]:
        """In the order in which a batch's columns are numbered."""
        names = [column.name for column in (*self.numbers, *self.categories, *self.roles.values())]
        return [*(f"x{j}" for j in range(self.n_unlisted)), *names]

    def positions(self) -> Indices:
        """Of all its rows, in order."""
        return np.sort(np.concatenate(collect(self.rows, Batch.position_array)))

    def holding(self, batch: Batch, **changes: Any) -> "Table":
        """With other rows."""
        if batch is self.whole and not changes:
            return self
        return replace(self, rows=LocalRows(batch.split(), self.threads), whole=batch, **changes)

    def mapped(self, step: Callable[[Batch], Batch], **changes: Any) -> "Table":
        """With `step` applied to its rows: now if they are in memory, and else whenever they are read."""
        if self.whole is None:
            return replace(self, rows=self.rows.map(step), **changes)
        return self.holding(step(self.whole), **changes)

    def with_roles(self, kept: Collection[Role]) -> "Table":
        """Only with these."""
        roles = {role: column for role, column in self.roles.items() if role in kept}
        return self.mapped(lambda batch: replace(batch, roles={role: batch.roles[role] for role in roles}), roles=roles)

    def without(self, names: Collection[str]) -> "Table":
        def kept(columns: Sequence[Column]) -> list[int]:
            return [j for j, column in enumerate(columns) if column.name not in names]

        select = partial(keep_columns, numbers=kept(self.numbers), categories=kept(self.categories))
        return self.mapped(select, features=tuple(column for column in self.features if column.name not in names))
