"""What the user may say about a file, where the file itself does not settle it."""

from dataclasses import dataclass

from sureline.errors import SurelineError

DELIMITERS = {"comma": ",", "semicolon": ";", "tab": "\t", "space": " ", "bar": "|"}
ENCODINGS = ("utf-8", "utf-8-sig", "utf-16", "cp932", "cp1252")  # those that are detected
DATE_ORDERS = ("ymd", "dmy", "mdy")


@dataclass(frozen=True)
class ReadOptions:
    encoding: str | None = None
    delimiter: str | None = None
    sheet: str | int | None = None
    header_row: int | None = None  # from 1; 0 for a table without a header
    decimal: str | None = None
    date_order: str | None = None
    # Names that the caller will ask for. They point out the header among titles, and the sheet among sheets.
    expected: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        try:
            "a".encode(self.encoding or "utf-8")
        except (LookupError, UnicodeError):
            raise SurelineError(f"There is no encoding {self.encoding!r}. Try {', '.join(ENCODINGS)}.") from None
        if self.decimal not in (None, ".", ","):
            raise SurelineError(f"The decimal mark is {self.decimal!r}, but must be '.' or ','.")
        if self.date_order not in (None, *DATE_ORDERS):
            raise SurelineError(f"The date order is {self.date_order!r}, but must be ymd, dmy or mdy.")
        if self.delimiter not in (None, *DELIMITERS, *DELIMITERS.values()):
            raise SurelineError(f"The delimiter is {self.delimiter!r}, but must be one of {', '.join(DELIMITERS)}.")
