"""What the user asks of a file: its columns, and whatever the file itself does not settle."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from sureline.doors import as_tuple, check_fields, declared, options_of, whole_numbers
from sureline.errors import SurelineError
from sureline.language import _

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
DATE_ORDERS = ("ymd", "dmy", "mdy")


def delimiter_name(given: object) -> Any:
    return next((name for name, mark in DELIMITERS.items() if mark == given), given)


def _span_text(rows: object) -> str:
    return ":".join(str(end or "") for end in rows) if isinstance(rows, tuple | list) else str(rows)


@dataclass(frozen=True)
class ReadOptions:
    """As in `Spec`, a field is the whole declaration of an option."""

    encoding: str | None = declared(
        None, _("A text file's encoding, such as utf-8 or cp932. By default it is detected."), "NAME"
    )
    delimiter: str | None = declared(
        None, _("What stands between cells. By default it is detected."), choices=(*DELIMITERS,), tidy=delimiter_name
    )
    sheet: str | int | None = declared(None, _("A workbook's sheet, by name or number."), "SHEET")
    header_row: int | None = declared(None, _("The row of column names, or 0 for none."), "N", **whole_numbers(0))
    decimal: str | None = declared(None, _("The decimal mark, where 1,234 is ambiguous."), choices=(".", ","))
    date_order: str | None = declared(
        None, _("The order of a date's parts, where 01/02/2024 is ambiguous."), choices=DATE_ORDERS
    )
    rows: str | tuple[int | None, int | None] | None = declared(
        None, _("Where the data is, as a spreadsheet numbers rows."), "FIRST:LAST", tidy=_span_text
    )
    na: Sequence[str | float] | str | float | None = declared(
        None, _("A code for a gap, in place of the usual spellings."), "CODE", repeat="list", tidy=as_tuple
    )
    labels: str | None = declared(None, _("Whether labels that differ in case are one."), choices=("exact", "merge"))
    # Names that the caller will ask for. They point out the header among titles, and the sheet among sheets.
    expected: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        check_fields(self, READING)
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise SurelineError(
                _("There is no encoding {name!r}. Try utf-8, cp932 or cp1252.", name=self.encoding)
            ) from None
        if not self.span or 1 < self.span.start <= (self.header_row or 0):
            raise SurelineError(
                _("The rows are {rows!r}, but must be FIRST:LAST, in order and below the header.", rows=self.rows)
            )

    @property
    def span(self) -> range:
        """The numbers of the rows that may hold data."""
        ends = re.fullmatch(r"([1-9]\d{0,15})?:(\d{0,16})", ":" if self.rows is None else str(self.rows))
        return range(int(ends[1] or 1), int(ends[2] or sys.maxsize - 1) + 1) if ends else range(0)


READING = options_of(ReadOptions)


@dataclass(frozen=True)
class Request:
    """Columns as the user named them."""

    target: str | None  # None reads the columns as features, with no roles
    features: tuple[str, ...] = ()  # none means all the others
    weights: str | None = None
    categorical: tuple[str, ...] = ()
    others: bool = False  # read all the other columns too, after the features
    numeric: tuple[str, ...] = ()  # read as numbers even where they are a few values with a unit, such as 10 mg
    coded: tuple[str, ...] = ()  # wanted as labels, so dates and times among them are read as they are written
    identifiers: tuple[str, ...] = ()  # which only tell rows apart, so 30b is no slip, and 1.10 is not 1.1
    # Where the header decides what to read: the request itself, given the header. `features` then only help to find it.
    given_header: "Callable[[Sequence[str]], Request] | None" = None
