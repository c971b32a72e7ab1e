"""Files read by the workers of a Dask cluster. The machine that drives the fit never opens them."""

from collections.abc import Sequence
from contextlib import ExitStack

from dask.base import persist
from dask.delayed import delayed

from sureline.doors import Door, door, through
from sureline.notes.reading import FileRead
from sureline.sources.dask_tables import DaskRows
from sureline.sources.files.columnar import count_rows
from sureline.sources.files.options import ReadOptions, Request
from sureline.sources.files.plan import ROWS_PER_FILE, FilePlan, plan_fit, without_rows
from sureline.sources.files.sources import find_sources
from sureline.table.batch import Batch
from sureline.table.table import Table
from sureline.table.usable import usable_first

CELLS_PER_PARTITION = 2**24

Part = tuple[int, range | None]  # a file's index, and its rows if not all


def read_on_cluster(paths: Sequence[str], request: Request, options: ReadOptions) -> Table:
    plan, parts = delayed(_plan)(list(paths), request, options, door()).compute()
    shared = delayed([plan], traverse=False)[0]
    read = [delayed(_read, nout=2)(shared, index, rows, door()) for index, rows in parts]
    *partitions, lines = persist(*(each[0] for each in read), delayed(list)([each[1] for each in read]))
    table: Table = plan.table(DaskRows(partitions), list(dict.fromkeys(lines.compute())))
    return table


def _plan(paths: list[str], request: Request, options: ReadOptions, front: Door) -> tuple[FilePlan, list[Part]]:
    """Parquet can be split by rows. Text has to be read from its start, so each file is one partition."""
    with ExitStack() as cleanup, through(front):
        plan, _ = plan_fit(find_sources(paths, options, cleanup), request, options)
    step = CELLS_PER_PARTITION // len(plan.columns)
    parts: list[Part] = []
    for index, source in enumerate(plan.sources):
        n = count_rows(source.path, source.label) if source.is_parquet else 0
        parts += [(index, range(start, min(start + step, n))) for start in range(0, n, step)] or [(index, None)]
    return plan, parts


def _read(plan: FilePlan, index: int, rows: range | None, front: Door) -> tuple[list[Batch], FileRead]:
    with through(front):
        reader = plan.reader(index, rows)
        batches = list(plan.batches(index, reader))
    totals = [index * ROWS_PER_FILE + row for row in reader.row_filter.late_totals]
    batches = [without_rows(batch, totals) for batch in batches] if totals else batches
    return [usable_first(piece) for batch in batches for piece in batch.split()], reader.description
