"""The user's own cells, to be written out again beside what a model says of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field, replace

import polars as pl

from sureline.names import name_key
from sureline.sources.files.cells import guess_kind
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.plan import Plan, condensed
from sureline.sources.files.reader import TypedChunk, locate_column
from sureline.sources.files.sources import Source
from sureline.table.table import Column


@dataclass
class Copier:
    sources: Sequence[Source]
    options: ReadOptions
    _read: list[str] = field(default_factory=list)

    def beside(
        self, columns: Sequence[Column], results: Callable[[TypedChunk], list[pl.Series]]
    ) -> Iterator[pl.DataFrame]:
        """Every row of the files, followed by the `results` for its values of `columns`."""
        options = replace(self.options, expected=tuple(column.name for column in columns))
        first = self.sources[0].open(options)
        names = first.header.names
        plan = Plan(
            tuple(self.sources), options, tuple(columns), implicit=True, all_columns=frozenset(map(name_key, names))
        )
        copied = [name for name in names if name not in first.header.unnamed or guess_kind(name, first.head[name])]
        for index in range(len(self.sources)):
            reader = plan.reader(index, sheet=None if index else first)
            own = copied if index == 0 else [locate_column(reader.sheet, name) for name in copied]
            for chunk in reader.chunks(keep_text=True):
                added = results(chunk)
                taken = [column.name for column in added]
                inputs = (chunk.cells[a].alias(_apart(b, names, taken)) for a, b in zip(own, copied, strict=True))
                yield pl.DataFrame([*inputs, *added])
            reader.skipped.clear()  # every row is written
            self._read += [reader.description, *reader.sheet.notes]

    def account(self) -> list[str]:
        return [f"Read {each}" for each in condensed(self._read)]


def _apart(name: str, names: list[str], taken: list[str]) -> str:
    """An input column keeps its cells when a result has its name."""
    if name not in taken:
        return name
    while name in names or name in taken:
        name += "_input"
    return name
