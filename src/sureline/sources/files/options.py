"""What the user asks of a file: its columns, and whatever the file itself does not settle."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import listed

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
DATE_ORDERS, LABEL_RULES = ("ymd", "dmy", "mdy"), ("exact", "merge")


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None  # from 1; 0 for a table without a header
    decimal: str | None = None
    date_order: str | None = None
    rows: str | tuple[int | None, int | None] | None = None  # "FIRST:LAST", where either may be left out
    na: Sequence[str | float] | str | float | None = None
    labels: str | None = None
    # Names that the caller will ask for. They point out the header among titles, and the sheet among sheets.
    expected: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise SurelineError(
                _("There is no encoding {name!r}. Try utf-8, cp932 or cp1252.", name=self.encoding)
            ) from None
        for name, choices in (
            ("decimal", (".", ",")),
            ("date_order", DATE_ORDERS),
            ("delimiter", (*DELIMITERS, *DELIMITERS.values())),
            ("labels", LABEL_RULES),
        ):
            if (given := getattr(self, name)) not in (None, *choices):
                raise SurelineError(
                    _(
                        "{option} is {value!r}, but must be one of {choices}.",
                        option=option(name),
                        value=given,
                        choices=listed(map(repr, choices[:5])),
                    )
                )
        if not self.span or 1 < self.span.start <= (self.header_row or 0):
            raise SurelineError(
                _("The rows are {rows!r}, but must be FIRST:LAST, in order and below the header.", rows=self.rows)
            )

    @property
    def span(self) -> range:
        """The numbers of the rows that may hold data."""
        ends = re.fullmatch(r"([1-9]\d{0,15})?:(\d{0,16})", ":" if self.rows is None else span_text(self.rows))
        return range(int(ends[1] or 1), int(ends[2] or sys.maxsize - 1) + 1) if ends else range(0)


def span_text(rows: object) -> str:
    return ":".join(str(end or "") for end in rows) if isinstance(rows, tuple | list) else str(rows)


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
