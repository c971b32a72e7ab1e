"""A polars LazyFrame, run once and streamed."""

import re
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

from sureline.errors import SurelineError
from sureline.sources.frames import is_instance
from sureline.sources.memory import memory_table
from sureline.sources.order import is_vector, rows_of, unsettled_order
from sureline.sources.spool import spool
from sureline.table.batch import batch_rows
from sureline.table.table import Table

# How a plan shows the steps that may give their rows in another order each time.
_UNORDERED = re.compile(
    r"^\s*(?:(?!ASOF|END)\w+ JOIN\b|(?:AGGREGATE|UNIQUE)\[maintain_order: false)|\.(?:shuffle|sample)\w*\(",
    re.MULTILINE,
)
_HIDDEN = "__sureline_"


def frames_of(lazy: Any) -> Iterator[Any]:
    """At least one frame, though it may be empty."""
    import polars as pl

    schema = lazy.collect_schema()
    try:
        frames = iter(lazy.collect_batches(chunk_size=batch_rows(len(schema))))
        yield next(frames, schema.to_frame())
        yield from frames
    except pl.exceptions.ShapeError as error:
        raise SurelineError(f"The columns differ in length ({error}). Pass one value for each row.") from None


def lazy_table(lazy: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int) -> Table:
    tables = _tables(lazy, y, weight)
    first = next(tables)
    batches = (table.whole for table in chain([first], tables) if table.whole is not None)
    return replace(first, rows=spool(batches, cleanup, threads), whole=None, threads=threads)


def _tables(lazy: Any, y: Any, weight: Any) -> Iterator[Table]:
    done = 0
    for frame, own_y, own_weight in frames_in_step(lazy, y, weight):
        yield memory_table(frame, own_y, own_weight, first_position=done)
        done += len(frame)


def frames_in_step(lazy: Any, y: Any, weight: Any) -> Iterator[tuple[Any, Any, Any]]:
    """Each frame, with its own part of the target and of the weights."""
    given = {"y": _as_name(y), "sample_weight": _as_name(weight)}
    lazy, inside = _with_vectors(lazy, given)
    outside = {role: each for role, each in given.items() if is_vector(each) and role not in inside}
    done = 0
    for frame in frames_of(lazy):
        parts = given | {role: frame[_HIDDEN + role].alias(name) for role, name in inside.items()}
        for role, vector in outside.items():
            if len(vector) < done + len(frame):
                raise SurelineError(f"X has more rows than the {len(vector):,} of {role}. Pass one value for each row.")
            parts[role] = rows_of(vector, done, done + len(frame))
        yield frame.drop(_HIDDEN + role for role in inside), parts["y"], parts["sample_weight"]
        done += len(frame)
    for role, vector in outside.items():
        if len(vector) != done:
            raise SurelineError(f"X has {done:,} rows, but {role} has more. Pass one value for each row.")


def _as_name(vector: Any) -> Any:
    """`pl.col("y")` means what "y" does, so that the column is no feature as well."""
    return vector.meta.output_name() if is_instance(vector, "polars", "Expr") and vector.meta.is_column() else vector


def _with_vectors(lazy: Any, given: dict[str, Any]) -> tuple[Any, dict[str, str]]:
    """One query that also gives those vectors that are lazy, and their own names."""
    import polars as pl

    vectors = {role: each for role, each in given.items() if is_vector(each)}
    unordered, names = _unordered_steps(lazy) if vectors else 0, {}
    for role, vector in vectors.items():
        if isinstance(vector, pl.Expr):
            names[role], lazy = vector.meta.output_name(), lazy.with_columns(vector.alias(_HIDDEN + role))
        elif isinstance(vector, pl.LazyFrame):
            own = vector.collect_schema().names()
            if len(own) != 1:
                raise SurelineError(f"{role} has {len(own)} columns, but must have one. Select it.")
            lazy = pl.concat([lazy, vector.select(pl.first().alias(_HIDDEN + role))], how="horizontal")
            names[role] = own[0]
            # Polars runs a step that both share only once, and then both get its rows in the same order.
            if {_unordered_steps(vector), _unordered_steps(lazy)} != {unordered}:
                raise unsettled_order(role, "collect the table first")
        elif unordered:
            raise unsettled_order(role, "collect the table first")
    return lazy, names


def _unordered_steps(lazy: Any) -> int:
    return len(_UNORDERED.findall(lazy.explain()))
