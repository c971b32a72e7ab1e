"""Keeping typed batches for later passes: in memory while they fit, then in a temporary folder."""

import copy
import mmap
import operator
import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from sureline.output import needing_room, temporary_folder
from sureline.table.batch import Batch
from sureline.table.rows import LocalRows, Rows, map_in_order
from sureline.table.tally import usable_first

# With the libraries and the reader's own buffers, either stays under 1 GB. Parquet's buffers are the larger.
MEMORY_BUDGET, MEMORY_BUDGET_FOR_TEXT = 256 * 2**20, 400 * 2**20


@dataclass(frozen=True)
class Stored:
    """A batch on disk: the spans of its pickle and of each array, which are mapped rather than read."""

    path: Path
    spans: list[tuple[int, int]]


def spool(batches: Iterable[Batch], cleanup: ExitStack, threads: int, from_text: bool = False) -> Rows[Batch]:
    """There must be at least one batch."""
    helpers = min(threads, 2) if from_text else 1  # text keeps this thread busy, and Parquet has no memory to spare
    pieces = list(map_in_order(operator.call, _keeping_jobs(batches, cleanup, from_text), helpers, ahead=2))
    return LocalRows[Batch | Stored](pieces, threads).map(_load)


def _keeping_jobs(
    batches: Iterable[Batch], cleanup: ExitStack, from_text: bool
) -> Iterator[Callable[[], Batch | Stored]]:
    """Each piece is given its place in turn, so that any thread may put it there."""
    budget = MEMORY_BUDGET_FOR_TEXT if from_text else MEMORY_BUDGET
    held, folder = 0, None
    for number, piece in enumerate(piece for batch in batches for piece in batch.split()):
        held += sys.getsizeof(piece)
        if held > budget:
            with needing_room():
                folder = folder or temporary_folder(cleanup)
            yield partial(_store, piece, folder / str(number))
        elif from_text and len(piece.numbers):
            yield partial(_hold, piece)
        else:
            yield partial(usable_first, piece)


def _hold(batch: Batch) -> Batch:
    """With its numbers as one matrix, which spares every pass a copy."""
    batch = usable_first(batch)
    # As views, these would keep alive all that the reader made.
    roles = {role: copy.copy(values) for role, values in batch.roles.items()}
    return replace(batch, numbers=np.stack(list(batch.numbers), dtype=np.float64), roles=roles)


def _store(batch: Batch, path: Path) -> Stored:
    arrays: list[pickle.PickleBuffer] = []
    outline = pickle.dumps(usable_first(batch), protocol=5, buffer_callback=arrays.append)
    spans = []
    with needing_room(), path.open("wb") as file:
        for part in (memoryview(outline), *(array.raw() for array in arrays)):
            file.write(bytes(-file.tell() % 64))
            spans.append((file.tell(), file.tell() + file.write(part)))
    return Stored(path, spans)


def _load(piece: Batch | Stored) -> Batch:
    if isinstance(piece, Batch):
        return piece
    with piece.path.open("rb") as file:
        content = memoryview(mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ))
    outline, *arrays = (content[start:stop] for start, stop in piece.spans)
    batch: Batch = pickle.loads(outline, buffers=arrays)
    return batch
