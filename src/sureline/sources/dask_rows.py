"""Rows that stay on Dask's workers. Only functions go out, and only merged summaries come back."""

import functools
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np
from dask.delayed import delayed

from sureline.doors import Door, door, through
from sureline.table.rows import Rows, apply_all
from sureline.table.threads import single_threaded_blas

B = TypeVar("B")
C = TypeVar("C")
T = TypeVar("T")

FAN_IN = 8


@dataclass(frozen=True)
class DaskRows(Rows[B]):
    """Each partition is a task that gives a list of pieces. Dask recomputes those of a lost worker."""

    partitions: Sequence[Any]
    steps: tuple[Callable[[Any], Any], ...] = ()

    def map(self, f: Callable[[B], C]) -> Rows[C]:
        return DaskRows(self.partitions, (*self.steps, f))

    def reduce(self, f: Callable[[B], T], merge: Callable[[T, T], T]) -> T:
        # Each task carries its work. Were that a task of its own, Dask could bring a partition to it.
        work = _Work((*self.steps, f), merge)
        results = list(map(delayed(work.reduce, pure=False), self.partitions))
        merged = delayed(_Work((), merge).merge, pure=False)
        while len(results) > 1:
            groups = (results[k : k + FAN_IN] for k in range(0, len(results), FAN_IN))
            results = [merged(*group) for group in groups]
        result: T = results[0].compute(optimize_graph=False)
        return result

    def fold(self, step: Callable[[T, B], T], state: T) -> T:
        work, carried = _shared(_Work(self.steps, step)), _shared(state)
        for partition in self.partitions:
            carried = delayed(_Work.fold)(work, carried, partition)
        result: T = carried.compute(optimize_graph=False)
        return result


@dataclass(frozen=True)
class _Work:
    steps: tuple[Callable[[Any], Any], ...]
    combine: Callable[[Any, Any], Any]
    door: Door = field(default_factory=door)  # for the messages that a worker raises

    def reduce(self, pieces: list[Any]) -> Any:
        return self.fold(None, pieces)

    def fold(self, state: Any, pieces: list[Any]) -> Any:
        with single_threaded_blas(), np.errstate(all="ignore"), through(self.door):
            results = (apply_all(self.steps, piece) for piece in pieces)
            return functools.reduce(self.combine, results, next(results) if state is None else state)

    def merge(self, *results: Any) -> Any:
        with single_threaded_blas():
            return functools.reduce(self.combine, results)


class _Opaque:
    """Keeps Dask from looking inside a value for tasks."""

    def __init__(self, value: Any) -> None:
        self.value = value

    def __call__(self) -> Any:
        return self.value


def _shared(value: Any) -> Any:
    """One task that gives `value`, so that it is sent once rather than with every partition."""
    return delayed(_Opaque(value), pure=False)()
