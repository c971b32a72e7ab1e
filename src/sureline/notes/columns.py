"""Notes on the columns offered to a fit."""

from typing import Literal

from sureline.doors import door, option
from sureline.language import _
from sureline.notes import Departure, Note


class LeftOut(Departure, frozen=True):
    column: str
    reason: Literal["empty", "mostly empty", "identifier", "numbering"]
    repeats: bool = False  # an identifier that several rows share, so that they may be related

    def __str__(self) -> str:
        remedy = f" (name it with {option('columns')} to use it)" if door() == "command" else " (name it to use it)"
        why = {
            "empty": "it is empty",
            "mostly empty": f"it is empty in most rows, which would all be lost{remedy}",
            "identifier": "its values are nearly all different, like identifiers",
            "numbering": f"its name and its whole numbers mark it as an identifier{remedy}",
        }[self.reason]
        related = f" Its values repeat: if rows that share one are related, give {option('cluster', self.column)}."
        return f"{self.column!r} was left out because {why}.{related * self.repeats}"


class LikelyTypo(Note, frozen=True):
    column: str
    rare: str
    common: str

    def __str__(self) -> str:
        return (
            f"{self.column} = {self.rare!r} is fitted as a level of its own. "
            f"If it is a slip for {self.common!r}, correct it."
        )


class OneLevel(Departure, frozen=True):
    column: str
    level: str

    def __str__(self) -> str:
        return _(
            "{column!r} was left out because it is {level!r} in every row used, so there is nothing to compare.",
            column=self.column,
            level=self.level,
        )
