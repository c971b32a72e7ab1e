"""Results go to standard output; progress and warnings to standard error."""

import json
import locale
import os
import sys
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from sureline.language import _
from sureline.names import decoded
from sureline.present.terminal import printable, printable_message
from sureline.table.progress import listening

if TYPE_CHECKING:
    from sureline.notes import Note

QUIET_SECONDS = 1.5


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


@contextmanager
def progress_bar(wanted: bool = True) -> Iterator[None]:
    """On a terminal, work that is not over in a moment gets a bar, which goes when it ends."""
    if not wanted or not sys.stderr.isatty():
        yield
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), transient=True, redirect_stdout=False)
    task, timer = bar.add_task(_("Working"), total=None), threading.Timer(QUIET_SECONDS, bar.start)

    def update(description: str, share_done: float) -> None:
        # Short of the total, since rich stops the clock of a finished task, and there are several passes.
        bar.update(task, description=printable(description), completed=0.999 * share_done, total=1)

    timer.start()
    try:
        with listening(update):
            yield
    finally:
        timer.cancel()
        timer.join()
        if bar.live.is_started:
            bar.stop()
