"""A table as every source presents it: named, typed columns and their rows."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Literal

from sureline.data.batch import Batch
from sureline.data.rows import LocalRows, Rows
from sureline.data.usable import keep_columns

# All but categories are fitted as numbers: a date in days since 1970-01-01, a time in hours.
Kind = Literal["number", "date", "time", "category"]


@dataclass(frozen=True)
class Column:
    name: str
    kind: Kind = "number"


def counted_from_zero(position: int) -> str:
    return f"row {position} (counting from 0)"


@dataclass(frozen=True)
class Origin:
    """What a table's source adds to the fit: how to speak of its rows, and what reading it involved."""

    locate: Callable[[int], str] = counted_from_zero
    from_files: bool = False  # then labels match loosely, and remedies name command-line options
    named: bool = True  # False for an array, whose columns are x0, x1, ...
    implicit: bool = False  # the user chose no features, so those of no use may be left out
    description: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Table:
    features: tuple[Column, ...]
    rows: Rows[Batch]
    target: Column | None = None
    weights: str | None = None
    origin: Origin = field(default_factory=Origin)
    whole: Batch | None = None  # all the rows, where they are in memory
    threads: int = 1

    @property
    def numbers(self) -> list[Column]:
        return [column for column in self.features if column.kind != "category"]

    @property
    def categories(self) -> list[Column]:
        return [column for column in self.features if column.kind == "category"]

    def holding(self, batch: Batch) -> "Table":
        """The same columns with other rows."""
        return replace(self, rows=LocalRows(batch.split(), self.threads), whole=batch)

    def without(self, names: Collection[str]) -> "Table":
        def kept(columns: Sequence[Column]) -> list[int]:
            return [j for j, column in enumerate(columns) if column.name not in names]

        select = partial(keep_columns, numbers=kept(self.numbers), categories=kept(self.categories))
        return replace(
            self,
            features=tuple(column for column in self.features if column.name not in names),
            rows=self.rows.map(select),
            whole=None if self.whole is None else select(self.whole),
        )
