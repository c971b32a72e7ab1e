"""Several files as one table: which columns to read, as what, and from where."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace

from sureline.errors import SurelineError
from sureline.formatting import Kind
from sureline.names import counted, listed, name_key
from sureline.notes import Recorded
from sureline.sources.files.cells import guess_kind
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.reader import Reader, locate_column
from sureline.sources.files.sheet import Sheet
from sureline.sources.files.sources import Source
from sureline.sources.memory import by_sort
from sureline.sources.spool import spool
from sureline.table.batch import Batch, Role
from sureline.table.rows import Rows
from sureline.table.table import Column, Origin, Table
from sureline.table.threads import thread_count

ROWS_PER_FILE = 2**40  # a row's position is its file's index times this, plus its row number


@dataclass(frozen=True)
class Request:
    """Columns as the user named them."""

    target: str | None  # None reads the columns as features, with no roles
    features: tuple[str, ...] = ()  # none means all the others
    weights: str | None = None
    categorical: tuple[str, ...] = ()
    others: bool = False  # read all the other columns too, after the features
    numeric: tuple[str, ...] = ()  # read as numbers even where they are a few values with a unit, such as 10 mg


@dataclass(frozen=True)
class Plan:
    sources: tuple[Source, ...]
    options: ReadOptions
    features: tuple[Column, ...]
    roles: Mapping[Role, Column] = field(default_factory=dict)
    implicit: bool = False
    all_columns: frozenset[str] = frozenset()  # which every file must have, where the user named no features
    notes: tuple[str, ...] = ()

    @property
    def columns(self) -> list[Column]:
        return [*self.features, *self.roles.values()]

    def reader(self, index: int, part: range | None = None, sheet: Sheet | None = None) -> Reader:
        source = self.sources[index]
        source.check_unchanged()
        sheet = sheet or source.open(self.options, part)
        extra = [name for name in _named_columns(sheet) if name_key(name) not in self.all_columns]
        if self.implicit and extra:
            raise SurelineError(
                f"{source.label} has {listed(map(repr, extra))}, which {self.sources[0].label} lacks. "
                "Give the files the same columns, or name the features with -x when fitting."
            )
        return Reader(source, sheet, self.columns, self.options)

    def batches(self, index: int, reader: Reader) -> Iterator[Batch]:
        for rows, values in reader.clean_chunks():
            regular = len(rows) and rows[-1] - rows[0] == len(rows) - 1
            offset = index * ROWS_PER_FILE
            yield Batch(
                *by_sort([values[column.name] for column in self.features]),
                range(offset + int(rows[0]), offset + int(rows[-1]) + 1) if regular else rows + offset,
                {role: values[column.name] for role, column in self.roles.items()},
            )

    def locate(self, position: int) -> str:
        index, row = divmod(position, ROWS_PER_FILE)
        return f"row {row}" if len(self.sources) == 1 else f"row {row} of {self.sources[index].label}"

    def table(self, rows: Rows[Batch], description: Sequence[str], threads: int = 1) -> Table:
        origin = Origin(
            self.locate,
            True,
            True,
            self.implicit,
            tuple(map(Recorded, condensed(description))),
            tuple(map(Recorded, self.notes)),
        )
        return Table(self.features, rows, self.roles, origin, None, threads)

    def read(self, first: Sheet, cleanup: ExitStack) -> Table:
        """Parse every file once. The table lasts until `cleanup` closes."""
        description: list[str] = []

        def batches() -> Iterator[Batch]:
            for index in range(len(self.sources)):
                reader = self.reader(index, sheet=None if index else first)
                yield from self.batches(index, reader)
                description.append(reader.description)
            for source in self.sources:
                source.check_unchanged()

        threads, from_text = thread_count(None), not any(source.is_parquet for source in self.sources)
        return self.table(spool(batches(), cleanup, threads, from_text), description, threads)


def read_files(sources: Sequence[Source], request: Request, options: ReadOptions, cleanup: ExitStack) -> Table:
    plan, first = plan_fit(sources, request, options)
    return plan.read(first, cleanup)


def read_for_scoring(
    sources: Sequence[Source],
    features: tuple[Column, ...],
    target: Column,
    weights: str | None,
    options: ReadOptions,
    cleanup: ExitStack,
) -> Table:
    """By a saved model's column types. Its weights are used if these files have them."""
    options = replace(options, expected=tuple(column.name for column in (*features, target)))
    first = sources[0].open(options)
    if weights is not None and name_key(weights) not in map(name_key, first.header.names):
        weights = None
    return Plan(tuple(sources), options, features, _roles(target, weights), notes=tuple(first.notes)).read(
        first, cleanup
    )


def condensed(description: Sequence[str]) -> tuple[str, ...]:
    """Many files are mostly alike, but none that lost rows may go unmentioned."""
    if len(description) <= 4:
        return tuple(description)
    skipping = [line for line in description[1:] if "; skipped" in line]
    return description[0], *skipping, counted(len(description) - 1 - len(skipping), "more file")


def plan_fit(sources: Sequence[Source], request: Request, options: ReadOptions) -> tuple[Plan, Sheet]:
    """The first rows settle each column's kind. Also returns the first file, opened."""
    options = replace(options, expected=tuple(filter(None, (request.target, *request.features))))
    sheet = sources[0].open(options)
    target = None if request.target is None else locate_column(sheet, request.target)
    weights = None if request.weights is None else locate_column(sheet, request.weights)
    notes = list(sheet.notes)
    names = list(dict.fromkeys(locate_column(sheet, name) for name in request.features))
    if target in names:
        raise SurelineError(f"{target!r} is the target, so it cannot also be a feature. Remove it from -x.")
    implicit = request.others or not request.features
    if implicit:
        taken = {target, weights, *names}
        names += [locate_column(sheet, name) for name in _named_columns(sheet) if name not in taken]
        nameless = [name for name in sorted(sheet.header.unnamed - taken) if guess_kind(name, sheet.head[name])]
        if nameless:
            notes.append(f"Not used, for want of a header: {listed(nameless)}. Name such a column with -x to use it.")
    if target is not None and target == weights:
        raise SurelineError(f"{target!r} is the target, so it cannot also hold the weights. Choose another column.")
    categorical = {locate_column(sheet, name) for name in request.categorical}
    numeric = {locate_column(sheet, name) for name in request.numeric}
    columns = find_kinds(sources, sheet, [*names, *filter(None, [target])], categorical, options, numeric)
    roles = _roles(None if target is None else columns.pop(), weights)
    keys = frozenset(map(name_key, sheet.header.names))
    return Plan(tuple(sources), options, tuple(columns), roles, implicit, keys, tuple(notes)), sheet


def find_kinds(
    sources: Sequence[Source],
    first: Sheet,
    names: list[str],
    categorical: set[str],
    options: ReadOptions,
    numeric: Collection[str] = (),
) -> list[Column]:
    kinds: dict[str, Kind | None] = {name: "category" if name in categorical else None for name in names}
    for index, source in enumerate(sources[:10]):
        undecided = [name for name, kind in kinds.items() if kind is None]
        if not undecided:
            break
        sheet = source.open(options) if index else first
        kinds |= {name: guess_kind(name, sheet.head[locate_column(sheet, name)], name in numeric) for name in undecided}
    return [Column(name, kind or "number") for name, kind in kinds.items()]


def _roles(target: Column | None, weights: str | None) -> dict[Role, Column]:
    roles: dict[Role, Column] = {} if target is None else {"target": target}
    return {**roles, "weight": Column(weights)} if weights else roles


def _named_columns(sheet: Sheet) -> list[str]:
    return [name for name in sheet.header.names if name not in sheet.header.unnamed]
