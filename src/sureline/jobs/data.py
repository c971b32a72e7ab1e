"""Where a job's rows come from: files here, and arrays and frames in `memory.py`."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol

from sureline.errors import SurelineError
from sureline.fitting.resolve import read_for
from sureline.fitting.subset import condition_columns, subset
from sureline.language import _
from sureline.model import Model as Model
from sureline.output import PathLike, check_outputs
from sureline.sources.files.options import ReadOptions as ReadOptions
from sureline.sources.files.options import Request
from sureline.spec import Spec as Spec
from sureline.table.rows import listening as listening
from sureline.table.table import Column, Table

if TYPE_CHECKING:  # the readers load polars, which a fit of arrays does without
    from sureline.sources.files.sources import Source

Wanted = tuple[tuple[Column, ...], tuple[Column, ...]]  # the columns that are needed, and those taken if they are there

CONNECT_SECONDS, WORKER_SECONDS = 10, 60


class Data(Protocol):
    """A table lasts until `cleanup` closes."""

    def to_fit(self, spec: Spec, cleanup: ExitStack) -> Table: ...

    def after_fit(self, model: Model) -> Model:
        """The model just fitted, corrected for what the table did not say of itself."""
        return model

    def for_model(
        self, model: Model, wanted: Wanted, cleanup: ExitStack, where: str | None = None
    ) -> tuple[Model, Table]:
        """The model as it must be to match this data's labels, and the columns in the model's types."""


@dataclass(frozen=True)
class Files(Data):
    paths: Sequence[PathLike]  # a folder stands for the tables in it, and - for standard input
    reading: ReadOptions = field(default_factory=ReadOptions)
    target: str | None = None  # for a fit without a formula
    categorical: Sequence[str] = ()
    scheduler: str | None = None  # of a Dask cluster, whose workers read the files
    threads: int | None = None
    outputs: Sequence[PathLike] = ()  # about to be written, so they must be none of these files

    def sources(self, cleanup: ExitStack) -> list["Source"]:
        from sureline.sources.files.sources import find_sources

        sources = find_sources(self.paths, self.reading, cleanup)
        redirected = ["/dev/stdin"] if "-" in self.paths else []
        check_outputs(self.outputs, [*(source.path for source in sources), *redirected])
        return sources

    def reader(self, cleanup: ExitStack) -> Callable[[Request], Table]:
        from sureline.sources.files.plan import read_files

        if self.scheduler is not None:
            return self._cluster_reader(cleanup)
        sources = self.sources(cleanup)
        return lambda request: self._on_threads(read_files(sources, request, self.reading, cleanup))

    def to_fit(self, spec: Spec, cleanup: ExitStack) -> Table:
        table = read_for(spec, Request(self.target, categorical=tuple(self.categorical)), self.reader(cleanup))
        can_read_again = self.scheduler is None and all(Path(path).is_file() for path in self.paths)
        return table if can_read_again else replace(table, origin=replace(table.origin, unread=()))

    def for_model(
        self, model: Model, wanted: Wanted, cleanup: ExitStack, where: str | None = None
    ) -> tuple[Model, Table]:
        return model.for_files(), self.rows_of(self.sources(cleanup), wanted, cleanup, where)

    def rows_of(self, sources: Sequence["Source"], wanted: Wanted, cleanup: ExitStack, where: str | None) -> Table:
        from sureline.sources.files.plan import read_for_scoring

        table = read_for_scoring(sources, *wanted, self.reading, cleanup, partial(condition_columns, where))
        return subset(self._on_threads(table), where, [each.name for columns in wanted for each in columns])

    def _on_threads(self, table: Table) -> Table:
        return replace(table, threads=self.threads or table.threads)

    def _cluster_reader(self, cleanup: ExitStack) -> Callable[[Request], Table]:
        if "-" in self.paths:
            raise SurelineError(_("A cluster's workers cannot read standard input. Save it where they can reach it."))
        check_outputs(self.outputs, self.paths)
        _connect(str(self.scheduler), cleanup)
        from sureline.sources.dask_tables import read_on_cluster

        paths = [str(Path(path).absolute()) for path in self.paths]  # the workers have their own working folders
        return lambda request: read_on_cluster(paths, request, self.reading)


def _connect(address: str, cleanup: ExitStack) -> None:
    try:
        import distributed
    except ImportError:
        raise SurelineError(
            _('--scheduler needs the sureline[dask] extra. Run pip install ".[dask]" in sureline\'s folder.')
        ) from None
    dask: Any = distributed

    def explain(kind: object, error: BaseException | None, trace: object) -> None:
        if isinstance(error, dask.KilledWorker | dask.CancelledError | ImportError):
            raise SurelineError(
                _(
                    "The cluster could not finish the fit ({cause}). Check that every worker has this version of "
                    "sureline, and memory enough for one file.",
                    cause=str(error).splitlines()[0],
                )
            )

    try:
        client = cleanup.enter_context(dask.Client(address, timeout=CONNECT_SECONDS))
        client.wait_for_workers(1, timeout=WORKER_SECONDS)
    except (OSError, ValueError, RuntimeError) as error:
        raise SurelineError(
            _(
                "There is no Dask scheduler with workers at {address} ({cause}). Start one, or omit --scheduler.",
                address=address,
                cause=str(error),
            )
        ) from None
    cleanup.push(explain)
