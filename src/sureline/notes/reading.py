"""What was found in a table and its columns, and what was done about it."""

from pathlib import PurePath
from typing import Literal

import msgspec

from sureline.doors import door, option
from sureline.language import N_, _, joined, ngettext, sentences
from sureline.names import in_formula, listed
from sureline.notes import Departure, Note, Routine

# What a row is, if it is not data.
Aside = Literal["title row", "units row", "empty row", "repeated header", "remark row", "totals row", "outside row"]
# How cells were read, where that is more than their face value.
Way = Literal["decimal comma", "comma groups", "point groups", "percent", "unit", "date", "time", "trimmed"]
# The statistics programs whose files are read, by extension.
PROGRAMS = {".sav": "SPSS", ".zsav": "SPSS", ".por": "SPSS", ".dta": "Stata", ".sas7bdat": "SAS", ".xpt": "SAS"}


# By the name of the delimiter.
SEPARATED = {
    "comma": _("comma-separated"),
    "semicolon": _("semicolon-separated"),
    "tab": _("tab-separated"),
    "space": _("space-separated"),
    "bar": _("bar-separated"),
}


class Place(msgspec.Struct, frozen=True, omit_defaults=True):
    """A row, as the user would look it up."""

    row: int
    file: str = ""  # where there are several
    from_zero: bool = False

    def __str__(self) -> str:
        if self.from_zero:
            return _("row {row} (counting from 0)", row=self.row)
        return _("row {row} of {file}", row=self.row, file=self.file) if self.file else _("row {row}", row=self.row)


class Skipped(msgspec.Struct, frozen=True):
    what: Aside
    count: int
    first_row: int = 0  # 0 where it is not known

    def __str__(self) -> str:
        n = self.count
        rows = {
            "title row": ngettext("skipped {count:,} title row", "skipped {count:,} title rows", n),
            "units row": ngettext("skipped {count:,} units row", "skipped {count:,} units rows", n),
            "empty row": ngettext("skipped {count:,} empty row", "skipped {count:,} empty rows", n),
            "repeated header": ngettext("skipped {count:,} repeated header", "skipped {count:,} repeated headers", n),
            "remark row": ngettext("skipped {count:,} remark row", "skipped {count:,} remark rows", n),
            "totals row": ngettext("skipped {count:,} totals row", "skipped {count:,} totals rows", n),
            "outside row": ngettext(
                "skipped {count:,} row outside the table", "skipped {count:,} rows outside the table", n
            ),
        }[self.what]
        if not self.first_row or self.what == "empty row":
            return rows
        if n == 1:
            return _("{skipped} (row {row})", skipped=rows, row=self.first_row)
        return _("{skipped} (from row {row})", skipped=rows, row=self.first_row)


class CellsRead(msgspec.Struct, frozen=True):
    columns: tuple[str, ...]
    way: Way
    unit: str = ""

    def __str__(self) -> str:
        way = {
            "decimal comma": _("decimal comma"),
            "comma groups": _("{text} read as {value}", text="1,234", value=1234),
            "point groups": _("{text} read as {value}", text="1.234", value=1234),
            "percent": _("{text} read as {value}", text="12%", value=0.12),
            "unit": _("in {unit}", unit=self.unit),
            "date": _("dates, counted in days"),
            "time": _("times, counted in hours"),
            "trimmed": _("labels merged that differ in the spaces around them"),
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
        form = program if self.sheet is None else _("sheet {name!r}", name=self.sheet)
        form = joined([self.encoding, SEPARATED.get(self.delimiter or "", "")]) if self.encoding else form
        if len(rows := self.header_rows) > 1:
            return joined([form, _("header in rows {first} to {last}", first=rows[0], last=rows[-1])])
        return joined([form, _("header in row {row}", row=rows[0])]) if rows and rows[0] > 1 else form

    def __str__(self) -> str:
        return "; ".join([f"{self.file}: {self.form}", *map(str, (*self.skipped, *self.cells))])


class MoreFiles(Routine, frozen=True):
    count: int

    def __str__(self) -> str:
        return ngettext("{count:,} more file", "{count:,} more files", self.count)


class Subset(Note, frozen=True):
    """It follows the files in what was read."""

    condition: str
    n_kept: int
    n_rows: int
    n_undecided: int = 0

    def __str__(self) -> str:
        if self.n_undecided:
            return _(
                "{n_kept:,} of {n_rows:,} rows, where {condition} (a gap left {n_undecided:,} undecided, and so out)",
                **self.words,
            )
        return _("{n_kept:,} of {n_rows:,} rows, where {condition}", **self.words)


class OtherSheets(Routine, frozen=True):
    read: str
    others: tuple[str, ...]

    def __str__(self) -> str:
        return ngettext(
            "Only sheet {sheet!r} was read; {others} has the same columns. Choose with {option}.",
            "Only sheet {sheet!r} was read; {others} have the same columns. Choose with {option}.",
            len(self.others),
            sheet=self.read,
            others=listed(map(repr, self.others)),
            option=option("sheet"),
        )


class Headerless(Routine, frozen=True):
    columns: tuple[str, ...]
    advice = ("columns",)
    sentence = N_("Not used, for want of a header: {columns}. Name such a column with {option} to use it.")


class RowNames(Routine, frozen=True):
    first_name: str
    sentence = N_(
        "The header is one cell short, as R writes it, so the first cell of each row was taken for the row's name, and "
        "{first_name!r} heads the second. If a name is missing instead, add it to the header."
    )


class NestedColumns(Routine, frozen=True):
    columns: tuple[str, ...]
    sentence = N_("Not used, since their cells are lists, records or bytes: {columns}.")


class LabelsMerged(Note, frozen=True):
    column: str
    spellings: tuple[tuple[str, str], ...]  # the first few, each with the label that it was read as
    count: int
    advice = ("labels", "exact")

    def __str__(self) -> str:
        shown = [_("{spelling!r} as {label!r}", spelling=spelling, label=label) for spelling, label in self.spellings]
        if (more := self.count - len(shown)) > 0:
            shown.append(ngettext("{count:,} more spelling", "{count:,} more spellings", more))
        words = self.words | {"spellings": listed(shown)}
        return _("Labels of {column!r} were merged, reading {spellings}. Give {option} to keep them apart.", **words)


class LabelsKeptApart(Note, frozen=True):
    column: str
    spellings: tuple[str, ...]
    advice = ("labels", "merge")

    def __str__(self) -> str:
        return _(
            "In {column!r}, {labels} were kept apart, since case can carry meaning in codes. Give {option} if they "
            "are one label.",
            labels=listed(map(repr, self.spellings)),
            **self.words,
        )


class LeftOut(Departure, frozen=True):
    column: str
    reason: Literal["empty", "mostly empty", "identifier", "numbering"]
    repeats: bool = False  # an identifier that several rows share, so that they may be related

    @property
    def suggestions(self) -> list[dict[str, object]]:
        return [{"cluster": self.column}] if self.repeats else []

    def __str__(self) -> str:
        fact = {
            "empty": N_("{column!r} was left out because it is empty."),
            "mostly empty": N_("{column!r} was left out because it is empty in most rows, which would all be lost."),
            "identifier": N_("{column!r} was left out because its values are nearly all different, like identifiers."),
            "numbering": N_("{column!r} was left out because its name and its whole numbers mark it as an identifier."),
        }[self.reason](**self.words)
        if door() == "command":
            remedy = _("Name it with {option} to use it.", option=option("columns"))
        else:
            remedy = _("Name it to use it.")
        related = _(
            "Its values repeat: if rows that share one are related, give it random effects with (1 | {column}) in a "
            "formula, or give {option}.",
            column=in_formula(self.column),
            option=option("cluster", self.column),
        )
        can_use = self.reason in ("mostly empty", "numbering")
        return sentences(fact, remedy if can_use else "", related if self.repeats else "")


class LikelyTypo(Note, frozen=True):
    column: str
    rare: str
    common: str
    sentence = N_("{column} = {rare!r} is fitted as a level of its own. If it is a slip for {common!r}, correct it.")


class OneLevel(Departure, frozen=True):
    column: str
    level: str
    sentence = N_("{column!r} was left out because it is {level!r} in every row used, so there is nothing to compare.")
