"""Notes on curves."""

from sureline.names import listed
from sureline.notes import Note


class StaysStraight(Note, frozen=True):
    curves: tuple[str, ...]

    def __str__(self) -> str:
        return f"A curve needs five distinct values, so a straight line stands for {listed(self.curves)}."
