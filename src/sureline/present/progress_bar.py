"""On a terminal, work that is not over in a moment gets a bar, which goes when it ends."""

import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from sureline.interrupts import cleaning_up
from sureline.language import _
from sureline.present.terminal import printable
from sureline.table.rows import is_heard, listening

QUIET_SECONDS, FRAME_SECONDS = 1.5, 0.1


@dataclass
class _Work:
    began: float
    latest: tuple[str, float]  # what it last announced

    def hear(self, task: str, share_done: float) -> None:
        self.latest = task, share_done


class _Drawer:
    """A thread draws the bar, so that it moves whether or not the work announces anything.

    The thread outlasts a quick fit and serves the next, since starting one for each would slow a loop of small fits.
    """

    def __init__(self) -> None:
        self.work: _Work | None = None
        self.thread, self.drawing = threading.Thread(), threading.Lock()

    def follow(self, work: _Work) -> None:
        self.work = work
        if not self.thread.is_alive():
            self.thread = threading.Thread(target=self._watch, daemon=True)
            self.thread.start()

    def erase(self) -> None:
        self.work = None
        with self.drawing:  # until the bar has gone
            pass

    def _watch(self) -> None:
        while work := self.work:
            with self.drawing:
                if self.work is work and time.monotonic() > work.began + QUIET_SECONDS:
                    self._draw(work)
            time.sleep(FRAME_SECONDS)

    def _draw(self, work: _Work) -> None:
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskProgressColumn, TextColumn, TimeElapsedColumn

        columns = TextColumn("{task.description}", markup=False), BarColumn(), TaskProgressColumn(), TimeElapsedColumn()
        console = Console(stderr=True)
        with Progress(*columns, console=console, auto_refresh=False, transient=True, redirect_stdout=False) as bar:
            bar.add_task("", total=None)
            (task,) = bar.tasks
            task.start_time = work.began
            while self.work is work:
                description, task.completed = work.latest
                # Between passes nobody knows how much is left, and the bar pulses.
                task.description, task.total = printable(description), 1 if task.completed < 1 else None
                bar.refresh()
                time.sleep(FRAME_SECONDS)


_DRAWER = _Drawer()


@contextmanager
def progress_bar() -> Iterator[None]:
    if is_heard() or not _owns_terminal():
        yield
        return
    work = _Work(time.monotonic(), (str(_("Working")), 1.0))
    with cleaning_up(_DRAWER.erase), listening(work.hear):
        _DRAWER.follow(work)
        yield


def _owns_terminal() -> bool:
    """The workers of a parallel search would draw over one another."""
    processes = sys.modules.get("multiprocessing")
    return (
        getattr(sys.stderr, "isatty", bool)()
        and threading.current_thread() is threading.main_thread()
        and (processes is None or processes.current_process().name == "MainProcess")
    )
