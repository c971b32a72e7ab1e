"""Results go to standard output; progress and warnings to standard error."""

import json
import locale
import os
import sys
from collections.abc import Iterable
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sureline.language import _
from sureline.names import decoded
from sureline.present.terminal import printable, printable_message

if TYPE_CHECKING:
    from sureline.notes import Note


def tell(message: str) -> None:
    print(printable_message(decoded(message)), file=sys.stderr)


def warn_of(notes: Iterable["Note"], as_json: bool) -> None:
    """Of those that depart from what was asked. On a terminal the result itself shows them."""
    for note in notes:
        if note.warns and (as_json or not sys.stdout.isatty()):
            tell(_("Warning: {note}", note=note))


def tell_written(*paths: Path | None) -> None:
    """The work is done by now, so being unable to say so is no failure."""
    try:
        for path in filter(None, paths):
            tell(_("Wrote {path}", path=path))
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # or Python tries again as it exits


def print_json(value: Any) -> None:
    readable = json.dumps(value, ensure_ascii=False, allow_nan=False, default=datetime.isoformat)
    # A program will decode this as its system does, so elsewhere only ASCII is safe.
    is_utf8 = {locale.getpreferredencoding(False).lower(), sys.stdout.encoding.lower()} == {"utf-8"}
    is_safe = is_utf8 and printable(readable) == readable
    text = json.dumps(value, ensure_ascii=not is_safe, indent=2, default=datetime.isoformat)
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()
