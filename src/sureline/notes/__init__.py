"""What a reading or a fit has to tell the user: typed facts, each of which says itself in whole sentences.

A model file keeps the facts and not the words. So a note's name and fields are part of the file's format, while its
wording can change, and follows the front door in use.
"""

import msgspec


class Note(msgspec.Struct, frozen=True, tag=True, tag_field="note"):
    def __str__(self) -> str:
        raise NotImplementedError

    @property
    def warns(self) -> bool:
        """Whether the result departs from what was asked."""
        return False

    @property
    def suggestions(self) -> list[dict[str, object]]:
        """The options of each fit that it advises, for a door that can offer them. `curve` is a term to add."""
        return []


class Departure(Note, frozen=True):
    @property
    def warns(self) -> bool:
        return True


class Recorded(Note, frozen=True):
    """Words from a version 1 model file that its migration did not recognise."""

    text: str
    warned: bool = False

    def __str__(self) -> str:
        return self.text

    @property
    def warns(self) -> bool:
        return self.warned
