"""Notes as Python's warnings."""

import warnings
from collections.abc import Iterable

from sureline.errors import SurelineWarning
from sureline.notes import Note


def warn_of(notes: Iterable[Note], stacklevel: int = 2) -> None:
    """Of those that depart from what was asked. `stacklevel` counts from the caller, as for `warnings.warn`."""
    for note in notes:
        if note.warns:
            warnings.warn(str(note), SurelineWarning, stacklevel=stacklevel + 1)
