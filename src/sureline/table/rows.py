"""`Rows`: the only way a solver reaches the data. Its passes run on threads, with BLAS kept out of their way.

Passes, and the readers of files, announce their progress here. A front door may listen and draw a bar, or raise to
cancel the work.
"""

import contextvars
import functools
import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any, Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from sureline.language import _

B_co = TypeVar("B_co", covariant=True)
C = TypeVar("C")
T = TypeVar("T")

_STAGE = _("Fitting")

Listener = Callable[[str, float], None]

_listener: contextvars.ContextVar[Listener | None] = contextvars.ContextVar("progress", default=None)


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


class Rows(Protocol[B_co]):
    """A table in pieces, which can be read again and again. It has at least one piece."""

    def map(self, f: Callable[[B_co], C]) -> "Rows[C]":
        """Apply `f` to each piece whenever it is read."""

    def reduce(self, f: Callable[[B_co], T], merge: Callable[[T, T], T]) -> T:
        """Apply `f` to the pieces in parallel, and merge the results in row order."""

    def fold(self, step: Callable[[T, B_co], T], state: T) -> T:
        """Carry a state through the pieces, one after another."""

    def sum(self, f: Callable[[B_co], T]) -> T:
        total: T = self.reduce(f, operator.add)
        return total


def add_each(first: Iterable[Any], second: Iterable[Any]) -> list[Any]:
    """The merge for a pass that gives several sums."""
    return [a + b for a, b in zip(first, second, strict=True)]


def collect(rows: Rows[C], f: Callable[[C], T]) -> list[T]:
    """`f` of each piece, in order."""
    return rows.sum(lambda piece: [f(piece)])


def apply_all(steps: Sequence[Callable[[Any], Any]], piece: Any) -> Any:
    for step in steps:
        piece = step(piece)
    return piece


@dataclass(frozen=True)
class LocalRows(Rows[B_co]):
    """Pieces on this machine, worked on by threads."""

    pieces: Sequence[Any]
    threads: int = 1
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, f: Callable[[B_co], C]) -> "Rows[C]":
        return LocalRows(self.pieces, self.threads, (*self.steps, f))

    def reduce(self, f: Callable[[B_co], T], merge: Callable[[T, T], T]) -> T:
        return functools.reduce(merge, self.each(f))

    def fold(self, step: Callable[[T, B_co], T], state: T) -> T:
        return functools.reduce(step, self.each(lambda piece: piece), state)

    def each(self, f: Callable[[B_co], C]) -> Iterator[C]:
        """`f` of each piece, in order."""
        read = functools.partial(apply_all, (*self.steps, f))
        if len(self.pieces) == 1:
            announce(_STAGE, 1)  # a listener may stop the work here
            yield read(self.pieces[0])
            return
        for done, piece in enumerate(map_in_order(read, self.pieces, self.threads), start=1):
            announce(_STAGE, done / len(self.pieces))
            yield piece


def thread_count(n_jobs: int | None) -> int:
    """None and -1 mean every core the process may use, -2 all but one, and so on."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    # Batch systems, and joblib's workers, say through this how many are ours. A list is for nested loops.
    allowed = os.environ.get("OMP_NUM_THREADS", "").split(",")[0].strip()
    if allowed.isdecimal() and int(allowed) > 0:
        cores = min(cores, int(allowed))
    if n_jobs is None:
        return cores
    return n_jobs if n_jobs > 0 else max(1, cores + 1 + n_jobs)


def map_in_order(f: Callable[[T], C], items: Iterable[T], threads: int, ahead: int | None = None) -> Iterator[C]:
    """Like `map`, on threads, working only a few items `ahead` of the caller. `f` must not call this itself."""
    if threads == 1:
        yield from map(f, items)
        return
    pool = _pool(threads, os.getpid())
    waiting: deque[Future[C]] = deque()
    try:
        for item in items:
            # NumPy keeps its floating-point error settings in the context.
            waiting.append(pool.submit(contextvars.copy_context().run, f, item))
            if len(waiting) > (ahead or 2 * threads):
                yield waiting.popleft().result()
        while waiting:
            yield waiting.popleft().result()
    finally:
        wait([future for future in waiting if not future.cancel()])


@cache
def _pool(threads: int, process: int) -> ThreadPoolExecutor:
    """Starting threads for every pass would cost a tenth of a fit. A forked process gets its own."""
    return ThreadPoolExecutor(threads, "sureline")


class _BlasLimit:
    """The limit is process-wide, so the first fit to start sets it and the last to finish lifts it."""

    def __init__(self) -> None:
        self.lock = threading.Lock()
        self.holders = 0
        self.before: list[tuple[Any, int]] = []

    @contextmanager
    def hold(self) -> Iterator[None]:
        with self.lock:
            if self.holders == 0:
                self.before = [(library, library.num_threads) for library in _blas_libraries()]
                for library, _each in self.before:
                    library.set_num_threads(1)
            self.holders += 1
        try:
            yield
        finally:
            with self.lock:
                self.holders -= 1
                if self.holders == 0:
                    for library, threads in self.before:
                        library.set_num_threads(threads)


@cache
def _blas_libraries() -> Any:
    return ThreadpoolController().select(user_api="blas").lib_controllers


single_threaded_blas = _BlasLimit().hold
