"""A polars LazyFrame, run once and streamed."""

from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

import numpy as np

from sureline.errors import SurelineError
from sureline.sources.memory import memory_table
from sureline.sources.spool import spool
from sureline.table.batch import batch_rows
from sureline.table.table import Table


def frames_of(lazy: Any) -> Iterator[Any]:
    """At least one frame, though it may be empty."""
    schema = lazy.collect_schema()
    frames = iter(lazy.collect_batches(chunk_size=batch_rows(len(schema))))
    yield next(frames, schema.to_frame())
    yield from frames


def lazy_table(lazy: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int) -> Table:
    tables = _tables(lazy, y, weight)
    first = next(tables)
    batches = (table.whole for table in chain([first], tables) if table.whole is not None)
    return replace(first, rows=spool(batches, cleanup, threads), whole=None, threads=threads)


def _tables(lazy: Any, y: Any, weight: Any) -> Iterator[Table]:
    vectors = [each if each is None or isinstance(each, str) else np.asarray(each) for each in (y, weight)]
    done = 0
    for frame in frames_of(lazy):
        rows = slice(done, done + len(frame))
        parts = [each[rows] if isinstance(each, np.ndarray) else each for each in vectors]
        yield memory_table(frame, parts[0], parts[1], first_position=done)
        done += len(frame)
    if any(isinstance(each, np.ndarray) and len(each) != done for each in vectors):
        raise SurelineError(f"X has {done:,} rows, but y or sample_weight has more. Pass one value for each row.")
