"""Files read by the workers of a Dask cluster. The machine that drives the fit never opens them."""

from collections.abc import Sequence
from contextlib import ExitStack

from dask.base import persist
from dask.delayed import delayed

from sureline.sources.dask_rows import DaskRows
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.parquet import count_rows
from sureline.sources.files.plan import Plan, Request, plan_fit
from sureline.sources.files.sources import find_sources
from sureline.table.batch import Batch
from sureline.table.table import Table
from sureline.table.usable import usable_first

CELLS_PER_PARTITION = 2**24

Part = tuple[int, range | None]  # a file's index, and its rows if not all


def read_on_cluster(paths: Sequence[str], request: Request, options: ReadOptions) -> Table:
    plan, parts = delayed(_plan)(list(paths), request, options).compute()
    shared = delayed([plan], traverse=False)[0]
    read = [delayed(_read, nout=2)(shared, index, rows) for index, rows in parts]
    *partitions, lines = persist(*(each[0] for each in read), delayed(list)([each[1] for each in read]))
    table: Table = plan.table(DaskRows(partitions), list(dict.fromkeys(lines.compute())))
    return table


def _plan(paths: list[str], request: Request, options: ReadOptions) -> tuple[Plan, list[Part]]:
    """Parquet can be split by rows. Text has to be read from its start, so each file is one partition."""
    with ExitStack() as cleanup:
        plan, _ = plan_fit(find_sources(paths, cleanup), request, options)
    step = CELLS_PER_PARTITION // len(plan.columns)
    parts: list[Part] = []
    for index, source in enumerate(plan.sources):
        n = count_rows(source.path, source.label) if source.is_parquet else 0
        parts += [(index, range(start, min(start + step, n))) for start in range(0, n, step)] or [(index, None)]
    return plan, parts


def _read(plan: Plan, index: int, rows: range | None) -> tuple[list[Batch], str]:
    reader = plan.reader(index, rows)
    pieces = [usable_first(piece) for batch in plan.batches(index, reader) for piece in batch.split()]
    return pieces, reader.description
