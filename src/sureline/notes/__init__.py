"""What a reading or a fit has to tell the user: typed facts, each of which says itself in whole sentences.

A model file keeps the facts and not the words. So a note's name and fields are part of the file's format, while its
wording can change, and follows the front door in use.
"""

from collections.abc import Callable
from typing import Any, ClassVar

import msgspec

from sureline.doors import option
from sureline.names import listed

Sentence = Callable[..., str]  # as `N_` gives it


class Note(msgspec.Struct, frozen=True, tag=True, tag_field="note"):
    sentence: ClassVar[Sentence]  # with the note's own fields; a note that must choose its words has none
    advice: ClassVar[tuple[Any, ...]] = ()  # the option that a sentence has as {option}, and any value for it

    def __str__(self) -> str:
        return type(self).sentence(**self.words)

    @property
    def words(self) -> dict[str, Any]:
        """The fields as a sentence takes them: names are listed, and a p-value is as in "p = 0.003"."""
        words = msgspec.structs.asdict(self)
        if self.advice:
            words["option"] = option(*self.advice)
        if (p_value := words.get("p_value")) is not None:
            words["p_value"] = "p < 0.0001" if p_value < 1e-4 else f"p = {p_value:.1g}"
        return words | {name: listed(map(str, value)) for name, value in words.items() if isinstance(value, tuple)}

    @property
    def is_routine(self) -> bool:
        """Whether it leaves the reading of the findings as it is."""
        return isinstance(self, Routine)

    @property
    def warns(self) -> bool:
        """Whether the result departs from what was asked."""
        return False

    @property
    def suggestions(self) -> list[dict[str, object]]:
        """The options of each fit that it advises, for a door that can offer them. `curve` is a term to add."""
        return [dict([self.advice])] if len(self.advice) == 2 else []

    @property
    def without_formula(self) -> str:
        """What it says beside a button that fits its suggestion, to someone who has typed no formula."""
        return str(self)


class Routine(Note, frozen=True):
    """A report puts these with what was read, and the others beside the findings."""


class Departure(Note, frozen=True):
    warns = True


class Recorded(Note, frozen=True):
    """Words from a version 1 model file that its migration did not recognise."""

    text: str
    warned: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def warns(self) -> bool:
        return self.warned
