"""Notes on the columns offered to a fit."""

from typing import Literal

from sureline.doors import option
from sureline.notes import Departure, Note


class LeftOut(Departure, frozen=True):
    column: str
    reason: Literal["empty", "remarks", "identifier"]

    def __str__(self) -> str:
        return {
            "empty": f"{self.column!r} was left out because it is empty.",
            "remarks": f"{self.column!r} was left out because it is mostly empty, like a column of remarks "
            f"(name it with {option('columns')} to use it).",
            "identifier": f"{self.column!r} was left out because its values are nearly all different, "
            "like identifiers.",
        }[self.reason]


class LikelyTypo(Note, frozen=True):
    column: str
    rare: str
    common: str

    def __str__(self) -> str:
        return (
            f"{self.column} = {self.rare!r} is fitted as a level of its own. "
            f"If it is a slip for {self.common!r}, correct it."
        )
