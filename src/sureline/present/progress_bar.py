"""On a terminal, work that is not over in a moment gets a bar, which goes when it ends."""

import sys
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from sureline.interrupts import cleaning_up
from sureline.language import _
from sureline.present.terminal import printable
from sureline.table.progress import is_heard, listening

QUIET_SECONDS, FRAME_SECONDS = 1.5, 0.1


@contextmanager
def progress_bar() -> Iterator[None]:
    """A thread of its own draws it, so it moves whether or not the work announces anything."""
    if is_heard() or not _owns_terminal():
        yield
        return
    latest, ended = (str(_("Working")), 1.0), threading.Event()
    drawer = threading.Thread(target=_draw, args=(lambda: latest, ended), daemon=True)

    def hear(task: str, share_done: float) -> None:
        nonlocal latest
        latest = task, share_done

    def erase() -> None:
        ended.set()
        if drawer.is_alive():
            drawer.join()

    with cleaning_up(erase), listening(hear):
        drawer.start()
        yield


def _owns_terminal() -> bool:
    """The workers of a parallel search would draw over one another."""
    processes = sys.modules.get("multiprocessing")
    return (
        getattr(sys.stderr, "isatty", bool)()
        and threading.current_thread() is threading.main_thread()
        and (processes is None or processes.current_process().name == "MainProcess")
    )


def _draw(latest: Callable[[], tuple[str, float]], ended: threading.Event) -> None:
    began = time.monotonic()
    if ended.wait(QUIET_SECONDS):
        return
    from rich.console import Console
    from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

    columns = (TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn())
    bar = Progress(*columns, console=Console(stderr=True), auto_refresh=False, transient=True, redirect_stdout=False)
    bar.add_task("", total=None)
    (task,) = bar.tasks
    task.start_time = began
    with bar:
        while not ended.is_set():
            description, task.completed = latest()
            # Between passes nobody knows how much is left, and the bar pulses.
            task.description, task.total = printable(description), 1 if task.completed < 1 else None
            bar.refresh()
            ended.wait(FRAME_SECONDS)
