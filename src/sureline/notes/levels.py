"""Notes on absorbed levels."""

from sureline.language import ngettext
from sureline.names import counted, listed
from sureline.notes import Note


class NoEvents(Note, frozen=True):
    column: str
    n_levels: int
    n_rows: int

    def __str__(self) -> str:
        return (
            f"Every count is zero in {counted(self.n_levels, 'level')} of {self.column}. Those are predicted to be "
            f"zero, and their {counted(self.n_rows, 'row')}, which can tell nothing of the terms, are not counted."
        )


class ZerosBetweenSets(Note, frozen=True):
    columns: tuple[str, ...]
    n_rows: int

    def __str__(self) -> str:
        return ngettext(
            "{count:,} row has a count of zero that the levels of {columns} fit exactly, whatever the terms are. It "
            "can tell nothing of the terms, and is neither counted nor predicted.",
            "{count:,} rows have counts of zero that the levels of {columns} fit exactly, whatever the terms are. They "
            "can tell nothing of the terms, and are neither counted nor predicted.",
            self.n_rows,
            columns=listed(self.columns),
        )


class Disconnected(Note, frozen=True):
    columns: tuple[str, ...]
    n_redundant: int

    def __str__(self) -> str:
        return ngettext(
            "The levels of {columns} are nested, or fall into sets that share no rows, so {count:,} more of them is "
            "redundant. The degrees of freedom allow for that. Levels can be compared only within a set.",
            "The levels of {columns} are nested, or fall into sets that share no rows, so {count:,} more of them are "
            "redundant. The degrees of freedom allow for that. Levels can be compared only within a set.",
            self.n_redundant,
            columns=listed(self.columns),
        )


class Singletons(Note, frozen=True):
    column: str
    n_levels: int

    def __str__(self) -> str:
        return (
            f"{self.column} has {counted(self.n_levels, 'level')} of a single row. Such a row is fitted exactly by its "
            "own level, so it tells nothing of the terms, and does not count towards the clusters."
        )
