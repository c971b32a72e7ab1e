"""What was found in a table and its columns, and what was done about it."""

from pathlib import PurePath
from typing import Literal

import msgspec

from sureline.doors import door, option
from sureline.language import _
from sureline.names import counted, listed
from sureline.notes import Departure, Note

# What a row is, if it is not data.
Aside = Literal["title row", "units row", "empty row", "repeated header", "remark row", "totals row", "outside row"]
# How cells were read, where that is more than their face value.
Way = Literal["decimal comma", "comma groups", "point groups", "percent", "unit", "date", "time", "trimmed"]
# The statistics programs whose files are read, by extension.
PROGRAMS = {".sav": "SPSS", ".zsav": "SPSS", ".por": "SPSS", ".dta": "Stata", ".sas7bdat": "SAS", ".xpt": "SAS"}


class Skipped(msgspec.Struct, frozen=True):
    what: Aside
    count: int
    first_row: int = 0  # 0 where it is not known

    def __str__(self) -> str:
        rows = counted(self.count, self.what)
        if self.what == "outside row":
            rows = f"{counted(self.count, 'row')} outside the table"
        if not self.first_row or self.what == "empty row":
            return f"skipped {rows}"
        return f"skipped {rows} ({'' if self.count == 1 else 'from '}row {self.first_row})"


class CellsRead(msgspec.Struct, frozen=True):
    columns: tuple[str, ...]
    way: Way
    unit: str = ""

    def __str__(self) -> str:
        way = {
            "decimal comma": "decimal comma",
            "comma groups": "1,234 read as 1234",
            "point groups": "1.234 read as 1234",
            "percent": "12% read as 0.12",
            "unit": f"in {self.unit}",
            "date": "dates, counted in days",
            "time": "times, counted in hours",
            "trimmed": "labels merged that differ in the spaces around them",
        }[self.way]
        return f"{listed(self.columns, 3)}: {way}"


class FileRead(Note, frozen=True):
    """Text has an encoding and a delimiter, a workbook has a sheet, and the other formats have neither."""

    file: str
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | None = None
    header_rows: tuple[int, ...] = ()
    skipped: tuple[Skipped, ...] = ()
    cells: tuple[CellsRead, ...] = ()

    @property
    def lost_rows(self) -> bool:
        return any(each.what != "empty row" for each in self.skipped)

    @property
    def form(self) -> str:
        program = PROGRAMS.get(PurePath(self.file).suffix.lower(), "Parquet")
        form = program if self.sheet is None else f"sheet {self.sheet!r}"
        form = f"{self.encoding}, {self.delimiter}-separated" if self.encoding else form
        if len(rows := self.header_rows) > 1:
            return f"{form}, header in rows {rows[0]} to {rows[-1]}"
        return f"{form}, header in row {rows[0]}" if rows and rows[0] > 1 else form

    def __str__(self) -> str:
        return "; ".join([f"{self.file}: {self.form}", *map(str, (*self.skipped, *self.cells))])


class MoreFiles(Note, frozen=True):
    count: int

    def __str__(self) -> str:
        return counted(self.count, "more file")


class OtherSheets(Note, frozen=True):
    read: str
    others: tuple[str, ...]

    def __str__(self) -> str:
        others = f"{listed(map(repr, self.others))} {'has' if len(self.others) == 1 else 'have'}"
        return f"Only sheet {self.read!r} was read; {others} the same columns. Choose with {option('sheet')}."


class Headerless(Note, frozen=True):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"Not used, for want of a header: {listed(self.columns)}. "
            f"Name such a column with {option('columns')} to use it."
        )


class RowNames(Note, frozen=True):
    first_name: str

    def __str__(self) -> str:
        return _(
            "The header is one cell short, as R writes it, so the first cell of each row was taken for the row's name, "
            "and {column!r} heads the second. If a name is missing instead, add it to the header.",
            column=self.first_name,
        )


class NestedColumns(Note, frozen=True):
    columns: tuple[str, ...]

    def __str__(self) -> str:
        return f"Not used, since their cells are lists, records or bytes: {listed(self.columns)}."


class LabelsMerged(Note, frozen=True):
    column: str
    spellings: tuple[tuple[str, str], ...]  # the first few, each with the label that it was read as
    count: int

    def __str__(self) -> str:
        shown = [f"{spelling!r} as {label!r}" for spelling, label in self.spellings]
        shown += [counted(self.count - len(shown), "more spelling")] if self.count > len(shown) else []
        return (
            f"Labels of {self.column!r} were merged, reading {listed(shown)}. "
            f"Give {option('labels', 'exact')} to keep them apart."
        )


class LabelsKeptApart(Note, frozen=True):
    column: str
    spellings: tuple[str, ...]

    def __str__(self) -> str:
        return (
            f"In {self.column!r}, {listed(map(repr, self.spellings))} were kept apart, since case can carry meaning "
            f"in codes. Give {option('labels', 'merge')} if they are one label."
        )


class LeftOut(Departure, frozen=True):
    column: str
    reason: Literal["empty", "mostly empty", "identifier", "numbering"]
    repeats: bool = False  # an identifier that several rows share, so that they may be related

    def __str__(self) -> str:
        remedy = f" (name it with {option('columns')} to use it)" if door() == "command" else " (name it to use it)"
        why = {
            "empty": "it is empty",
            "mostly empty": f"it is empty in most rows, which would all be lost{remedy}",
            "identifier": "its values are nearly all different, like identifiers",
            "numbering": f"its name and its whole numbers mark it as an identifier{remedy}",
        }[self.reason]
        related = f" Its values repeat: if rows that share one are related, give {option('cluster', self.column)}."
        return f"{self.column!r} was left out because {why}.{related * self.repeats}"


class LikelyTypo(Note, frozen=True):
    column: str
    rare: str
    common: str

    def __str__(self) -> str:
        return (
            f"{self.column} = {self.rare!r} is fitted as a level of its own. "
            f"If it is a slip for {self.common!r}, correct it."
        )


class OneLevel(Departure, frozen=True):
    column: str
    level: str

    def __str__(self) -> str:
        return _(
            "{column!r} was left out because it is {level!r} in every row used, so there is nothing to compare.",
            column=self.column,
            level=self.level,
        )
