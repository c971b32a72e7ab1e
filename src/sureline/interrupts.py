"""Stopping at once, with nothing left behind.

Python acts on a signal only between two of its own instructions, and one call into LAPACK, HiGHS or a workbook's
reader can last for many seconds. So a second thread hears the signal too. If the work has not unwound in a moment, that
thread does the cleaning up and ends the process.
"""

import os
import signal
import socket
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

GRACE_SECONDS = 0.3
ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

_cleanups: dict[object, Callable[[], object]] = {}


@contextmanager
def cleaning_up(cleanup: Callable[[], object]) -> Iterator[None]:
    """A `finally` that also runs if the process is cut short. It may then run twice, and on another thread."""
    _cleanups[key := object()] = cleanup
    try:
        yield
    finally:
        try:
            cleanup()
        finally:
            del _cleanups[key]


@contextmanager
def stopping_at_once() -> Iterator[None]:
    """For the main thread of a program of our own, since it ends the whole process."""
    (heard, told), unwound = socket.socketpair(), threading.Event()

    def watch() -> None:
        with heard:
            while number := heard.recv(1):
                if number[0] in (signal.SIGINT, *ENDINGS) and not unwound.wait(GRACE_SECONDS):
                    for cleanup in reversed(list(_cleanups.values())):
                        with suppress(Exception):
                            cleanup()
                    os._exit(1 if number[0] == signal.SIGINT else 128 + number[0])  # as it would have ended

    told.setblocking(False)
    before = signal.set_wakeup_fd(told.fileno())
    try:
        threading.Thread(target=watch, daemon=True).start()
        yield
    finally:
        unwound.set()
        signal.set_wakeup_fd(before)
        told.close()
