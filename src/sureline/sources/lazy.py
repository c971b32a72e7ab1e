"""A polars LazyFrame, run once and streamed."""

import re
from collections.abc import Collection, Iterable, Iterator
from contextlib import ExitStack
from dataclasses import replace
from itertools import chain
from typing import Any

from sureline.errors import SurelineError
from sureline.language import _
from sureline.sources.frames import is_instance
from sureline.sources.memory import is_vector, memory_table, rows_of, unsettled_order
from sureline.sources.spool import spool
from sureline.table.batch import batch_rows
from sureline.table.table import Table

# The lines of a query plan that are known to give their rows in the same order on every run, and the methods likewise.
_ORDERED_STEP = re.compile(
    r"(?:Parquet|Csv|Ipc|NDJson) SCAN|DF |PROJECT|SELECT|ESTIMATED ROWS|ROW.INDEX|SLICE|FILTER|WITH_COLUMNS|FROM$|\[|"
    r"simple π|CACHE|RENAME|UNNEST|EXPLODE|HCONCAT|PLAN \d|END |ASOF JOIN|(?:LEFT|RIGHT) PLAN|"
    r"(?:SORT BY |UNION|AGGREGATE|UNIQUE)\[[^\[]*maintain_order: true"
)
_ORDERED_METHOD = re.compile(
    r"alias|(?:strict_)?cast|is_\w+|not|fill_\w+|(?:for|back)ward_fill|interpolate|then|when|otherwise|coalesce|clip\w*|"
    r"abs|sign|negate|round\w*|floor|ceil|sqrt|cbrt|pow|exp|log\w*|(?:arc)?(?:sin|cos|tan)h?|degrees|radians|q?cut|"
    r"replace(?:_strict)?|to_physical|\w+_horizontal|sum|mean|median|min|max|std|var|quantile|count|len|n_unique|"
    r"null_count|any|all|first|last|over|shift|diff|pct_change|(?:cum|rolling|ewm)_\w+|reverse|slice|gather(?:_every)?|"
    r"filter|dynamic_predicate|drop_nulls|drop_nans|unique_stable|int_range|repeat|as_struct|field|"
    r"(?:str|dt|cat|struct|list|arr)\.\w+"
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
        raise SurelineError(
            _("The columns differ in length ({reason}). Pass one value for each row.", reason=error)
        ) from None


def only_columns(lazy: Any, names: Iterable[str]) -> Any:
    """By position, since polars takes a name such as ^x$ or * for a pattern."""
    import polars as pl

    return lazy.select(pl.nth(list(map(lazy.collect_schema().names().index, dict.fromkeys(names)))))


def lazy_table(lazy: Any, y: Any, weight: Any, cleanup: ExitStack, threads: int, codes: Collection[str] = ()) -> Table:
    def each_table() -> Iterator[Table]:
        done = 0
        for frame, own_y, own_weight in frames_in_step(lazy, y, weight):
            yield memory_table(frame, own_y, own_weight, first_position=done, codes=codes)
            done += len(frame)

    first = next(tables := each_table())
    batches = (table.whole for table in chain([first], tables) if table.whole is not None)
    return replace(first, rows=spool(batches, cleanup, threads), whole=None, threads=threads)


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
                raise SurelineError(
                    _(
                        "X has more rows than the {count:,} of {name}. Pass one value for each row.",
                        count=len(vector),
                        name=role,
                    )
                )
            parts[role] = rows_of(vector, done, done + len(frame))
        yield frame.drop(_HIDDEN + role for role in inside), parts["y"], parts["sample_weight"]
        done += len(frame)
    for role, vector in outside.items():
        if len(vector) != done:
            raise SurelineError(
                _("X has {count:,} rows, but {name} has more. Pass one value for each row.", count=done, name=role)
            )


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
                raise SurelineError(
                    _("{name} has {count} columns, but must have one. Select it.", name=role, count=len(own))
                )
            lazy = pl.concat([lazy, vector.select(pl.first().alias(_HIDDEN + role))], how="horizontal")
            names[role] = own[0]
            # Polars runs a step that both share only once, and then both get its rows in the same order.
            if {_unordered_steps(vector), _unordered_steps(lazy)} != {unordered}:
                raise unsettled_order(role, "collect")
        elif unordered:
            raise unsettled_order(role, "collect")
    return lazy, names


def _unordered_steps(lazy: Any) -> int:
    """How many steps are not known to keep order. A sort is one, since it may break ties differently each time."""
    plan = re.sub(r'"[^"\n]*"|(?<=SCAN ).*', "", lazy.explain())  # names, texts and paths can spell anything
    steps = [line.strip() for line in plan.splitlines() if line.strip()]
    methods = re.findall(r"\.([a-z_][\w.]*)\(", plan)
    return sum(not _ORDERED_STEP.match(step) for step in steps) + sum(not _ORDERED_METHOD.fullmatch(m) for m in methods)
