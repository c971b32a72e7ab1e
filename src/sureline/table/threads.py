"""Running blocks on threads, with BLAS kept out of their way."""

import contextvars
import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from functools import cache
from typing import Any, TypeVar

from threadpoolctl import ThreadpoolController

A = TypeVar("A")
B = TypeVar("B")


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


def map_in_order(f: Callable[[A], B], items: Iterable[A], threads: int, ahead: int | None = None) -> Iterator[B]:
    """Like `map`, on threads, working only a few items `ahead` of the caller. `f` must not call this itself."""
    if threads == 1:
        yield from map(f, items)
        return
    pool = _pool(threads, os.getpid())
    waiting: deque[Future[B]] = deque()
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
                for library, _ in self.before:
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
