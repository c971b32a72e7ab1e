"""A path given in place of a table. The readers load only then."""

from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Any

from sureline.errors import SurelineError
from sureline.fitting.request import read_for
from sureline.names import listed
from sureline.output import PathLike
from sureline.sources.files.options import ReadOptions
from sureline.spec import Spec
from sureline.table.table import Column, Table


def read_to_fit(
    path: PathLike, spec: Spec, cleanup: ExitStack, threads: int, categorical: Sequence[str] = (), **reading: Any
) -> Table:
    from sureline.sources.files.plan import Request, read_files
    from sureline.sources.files.sources import find_sources

    sources, options = find_sources([path], cleanup), ReadOptions(**reading)
    request = Request(None, categorical=(categorical,) if isinstance(categorical, str) else tuple(categorical))
    table = read_for(spec, request, lambda request: read_files(sources, request, options, cleanup))
    return replace(table, threads=threads)


def read_columns(
    path: PathLike,
    columns: tuple[Column, ...],
    optional: tuple[Column, ...],
    cleanup: ExitStack,
    threads: int,
    **reading: Any,
) -> Table:
    """Those of a fitted model."""
    from sureline.sources.files.plan import read_for_scoring
    from sureline.sources.files.sources import find_sources

    table = read_for_scoring(find_sources([path], cleanup), columns, optional, ReadOptions(**reading), cleanup)
    return replace(table, threads=threads)


def refuse_reading(keywords: Collection[str]) -> None:
    if keywords:
        raise SurelineError(f"{listed(sorted(keywords))} says how to read a file, but this is a table. Omit it.")
