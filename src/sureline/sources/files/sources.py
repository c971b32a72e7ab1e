"""The files that a command was given."""

import shutil
import sys
from collections import Counter
from collections.abc import Collection, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import decoded
from sureline.notes.reading import PROGRAMS
from sureline.output import PathLike, needing_room, readable, temporary_folder
from sureline.sources.files.columnar import open_parquet, open_statistical
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Sheet

TEXT, PARQUET = (".csv", ".tsv", ".txt", ".dat"), (".parquet", ".pq")
WORKBOOKS = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")
R_OBJECTS = (".rds", ".rdata", ".rda")
FORMATS_OF_OPTIONS: dict[str, list[Collection[str]]] = {
    "sheet": [WORKBOOKS],
    "delimiter": [TEXT],
    "encoding": [TEXT, PROGRAMS],
    "header_row": [TEXT, WORKBOOKS],
}


@dataclass(frozen=True)
class Source:
    path: Path
    label: str
    stamp: tuple[int, int]  # size and time of change, when it was first seen

    @classmethod
    def at(cls, path: Path, label: str) -> "Source":
        with readable(label):
            status = path.stat()
        return cls(path.absolute(), decoded(label), (status.st_size, status.st_mtime_ns))

    @property
    def format(self) -> Collection[str]:
        """The endings of its kind of file. One that is unknown is read as text."""
        return next((each for each in (PARQUET, WORKBOOKS, PROGRAMS) if self.path.suffix.lower() in each), TEXT)

    @property
    def is_parquet(self) -> bool:
        return self.path.suffix.lower() in PARQUET

    def open(self, options: ReadOptions, part: range | None = None) -> Sheet:
        suffix = self.path.suffix.lower()
        if suffix in R_OBJECTS:
            raise SurelineError(
                _(
                    "{file} is a file of R objects, which only R reads. "
                    'Save the table there with write.csv(table, "table.csv", row.names = FALSE).',
                    file=self.label,
                )
            )
        with readable(self.label):
            if suffix in PROGRAMS:
                return open_statistical(self.path, self.label, options)
            if self.is_parquet:
                return open_parquet(self.path, self.label, options.span, part)
            # Each reader's libraries load only when it is needed.
            if suffix in WORKBOOKS:
                from sureline.sources.files.workbook import open_workbook

                return open_workbook(self.path, self.label, options)
            from sureline.sources.files.text import open_text

            return open_text(self.path, self.label, options)

    def check_unchanged(self) -> None:
        if Source.at(self.path, self.label).stamp != self.stamp:
            raise SurelineError(
                _("{file} changed while it was being read. Run again once it is finished.", file=self.label)
            )


def find_sources(paths: Sequence[PathLike], options: ReadOptions, cleanup: ExitStack) -> list[Source]:
    """A folder stands for the tables in it, in order of name, and - for standard input."""
    sources: list[Source] = []
    for given in paths:
        path = Path(given)
        if str(given) == "-" or path.is_fifo():
            sources.append(_copy_of_stream(path, cleanup))
        elif path.is_dir():
            sources += [Source.at(file, str(file)) for file in _tables_in(path)]
        else:
            sources.append(Source.at(path, str(given)))
    for path, n in Counter(source.path.resolve() for source in sources).items():
        if n > 1:
            raise SurelineError(
                _("{file} is given twice, which would count its rows twice. Give it once.", file=path.name)
            )
    for name, formats in FORMATS_OF_OPTIONS.items():
        if getattr(options, name) is not None and not any(source.format in formats for source in sources):
            raise SurelineError(
                _(
                    "{option} has no meaning for a file such as {file}. Omit it.",
                    option=option(name),
                    file=sources[0].label,
                )
            )
    return sources


def _tables_in(folder: Path) -> list[Path]:
    def is_table(file: Path) -> bool:
        hidden = any(part.startswith((".", "_", "~$")) for part in file.relative_to(folder).parts)
        return not hidden and file.is_file() and file.suffix.lower() in (*TEXT, *PARQUET, *WORKBOOKS, *PROGRAMS)

    files = sorted(filter(is_table, folder.rglob("*")))
    files = [file for file in files if file.suffix.lower() != ".txt"] or files  # beside tables, text is a README
    if not files:
        raise SurelineError(
            _("The folder {folder} has no files that are named as tables. Name the files themselves.", folder=folder)
        )
    # Beside survey.sav, survey.csv is its export, and together they would count each row twice.
    exported = {file.with_suffix("") for file in files if file.suffix.lower() not in PROGRAMS}
    return [file for file in files if file.suffix.lower() not in PROGRAMS or file.with_suffix("") not in exported]


def _copy_of_stream(path: Path, cleanup: ExitStack) -> Source:
    """A pipe can be read only once."""
    is_stdin = str(path) == "-"
    stream = sys.stdin.buffer if is_stdin else cleanup.enter_context(path.open("rb"))
    with needing_room(), (copy := temporary_folder(cleanup) / "input").open("wb") as file:
        shutil.copyfileobj(stream, file)
    return Source.at(copy, "<stdin>" if is_stdin else str(path))
