"""`Rows`: the only way a solver reaches the data."""

import functools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, TypeVar

from sureline.table.progress import announce
from sureline.table.threads import map_in_order

B_co = TypeVar("B_co", covariant=True)
C = TypeVar("C")
T = TypeVar("T")


class Rows(Protocol[B_co]):
    """A table in pieces, which can be read again and again. It has at least one piece."""

    def map(self, f: Callable[[B_co], C]) -> "Rows[C]":
        """Apply `f` to each piece whenever it is read."""

    def reduce(self, f: Callable[[B_co], T], merge: Callable[[T, T], T]) -> T:
        """Apply `f` to the pieces in parallel, and merge the results in row order."""

    def fold(self, step: Callable[[T, B_co], T], state: T) -> T:
        """Carry a state through the pieces, one after another."""


def add_each(first: Sequence[Any], second: Sequence[Any]) -> list[Any]:
    """The merge for a pass that gives several sums."""
    return [a + b for a, b in zip(first, second, strict=True)]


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
            yield read(self.pieces[0])
            return
        for done, piece in enumerate(map_in_order(read, self.pieces, self.threads), start=1):
            announce("Fitting", done / len(self.pieces))
            yield piece
