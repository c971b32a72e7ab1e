"""Notes on absorbed levels."""

from sureline.names import counted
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


class Singletons(Note, frozen=True):
    column: str
    n_levels: int

    def __str__(self) -> str:
        return (
            f"{self.column} has {counted(self.n_levels, 'level')} of a single row. Such a row is fitted exactly by its "
            "own level, so it tells nothing of the terms, and does not count towards the clusters."
        )
