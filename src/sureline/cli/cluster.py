"""`--scheduler`: connecting to a Dask cluster."""

from contextlib import ExitStack
from pathlib import Path
from typing import Any

from sureline.errors import SurelineError
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import Request
from sureline.table.table import Table

CONNECT_SECONDS, WORKER_SECONDS = 10, 60


def read_through(
    address: str, data: tuple[str, ...], request: Request, reading: ReadOptions, cleanup: ExitStack
) -> Table:
    if "-" in data:
        raise SurelineError("A cluster's workers cannot read standard input. Save it where they can reach it.")
    try:
        import distributed
    except ImportError:
        raise SurelineError(
            "--scheduler needs Dask, which is not installed. Install the sureline[dask] extra: "
            'run pip install ".[dask]" in sureline\'s folder.'
        ) from None
    from sureline.sources.files.on_cluster import read_on_cluster

    dask: Any = distributed

    def explain(_: object, error: BaseException | None, __: object) -> None:
        if isinstance(error, dask.KilledWorker | dask.CancelledError | ImportError):
            raise SurelineError(
                f"The cluster could not finish the fit ({str(error).splitlines()[0]}). Check that every worker has "
                "this version of sureline, and memory enough for one file."
            )

    try:
        client = cleanup.enter_context(dask.Client(address, timeout=CONNECT_SECONDS))
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise SurelineError(
            f"There is no Dask scheduler with workers at {address} ({error}). Start one, or omit --scheduler."
        ) from None
    cleanup.push(explain)
    # The workers have their own working folders.
    return read_on_cluster([str(Path(path).absolute()) for path in data], request, reading)
