"""Long work announces itself here; a front door may listen and draw a bar, or raise to cancel the work."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Listener = Callable[[str, float], None]

_listener: ContextVar[Listener | None] = ContextVar("progress", default=None)


def announce(task: str, share_done: float) -> None:
    """Say how far `task` has come, from 0 to 1."""
    if listener := _listener.get():
        listener(str(task), share_done)


def is_heard() -> bool:
    return _listener.get() is not None


@contextmanager
def listening(listener: Listener) -> Iterator[None]:
    token = _listener.set(listener)
    try:
        yield
    finally:
        _listener.reset(token)
