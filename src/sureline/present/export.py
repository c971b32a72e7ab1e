"""Writing a table that opens correctly in a spreadsheet, chunk by chunk, whole or not at all."""

import math
import re
import sys
from collections.abc import Container, Iterator
from contextlib import ExitStack, suppress
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path
from typing import IO, Any

import polars as pl
from rich.cells import cell_len

from sureline.errors import SurelineError
from sureline.language import _
from sureline.output import atomic_output, temporary_folder
from sureline.sources.frames import nameless

# Any other ending gets CSV.
_OTHER_FORMATS = ".xls .ods .xlsm .xlsb .json .html .pdf .docx .png .gz .bz2 .xz .zst .zip .arrow .feather"
# A spreadsheet runs a cell that starts like this, unless it is just a number or a dash.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*(?:-+|[-+－][$€£¥]?[\d.,][\d.,' ]*(?:[eE][-+]?\d+)?\s*%?)\s*$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"
MOST_ROWS, MOST_COLUMNS, MOST_CHARACTERS = 1_048_576, 16_384, 32_767
EXCEL_DIGITS, FLOAT_DIGITS = 15, 17
_NUMBER = re.compile(
    r"-?(0|[1-9][0-9]*)(?:\.([0-9]+)([eE][-+]?[0-9]{1,2})?|[eE][-+][0-9]{2})?"
)  # 007 and 1E5 are codes
_MOMENT = re.compile(r"[0-9]{4}-[0-9]{2}-[0-9]{2}([ T][0-9]{2}:[0-9]{2}(:[0-9]{2}(\.[0-9]{1,6})?)?)?")
_FIRST_DAY = date(1900, 3, 1)  # Excel has no earlier year, and takes 1900 for a leap year
_TOO_LARGE = _("The table is too large for Excel. Write a .csv or .parquet file instead.")


def check_format(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in _OTHER_FORMATS.split():
        raise SurelineError(
            _("Cannot write {ending} files. End the name in .csv, .tsv, .xlsx or .parquet.", ending=path.suffix)
        )


def write_table(frames: Iterator[pl.DataFrame], path: Path | None, verbatim: Container[str] = ()) -> None:
    """The format follows the extension. Without a path, CSV goes to standard output.

    In a workbook, text that spells a number or a date becomes one, except in the `verbatim` columns.
    """
    if path is None:
        encoding = sys.stdout.encoding.removesuffix("-sig")  # a program would take the mark for part of a name
        _write_text(frames, sys.stdout.buffer, ",", sys.stdout.isatty(), encoding)
        return
    suffix = path.suffix.lower()
    with atomic_output(path) as draft, ExitStack() as cleanup:
        if suffix == ".xlsx":
            _write_workbook(frames, draft, cleanup, verbatim)
        elif suffix in (".parquet", ".pq"):
            _write_parquet(frames, draft, temporary_folder(cleanup))
        else:
            file = cleanup.enter_context(draft.open("wb"))
            file.write("\ufeff".encode())  # without it Excel takes UTF-8 for the system's code page
            _write_text(frames, file, "\t" if suffix == ".tsv" else ",", on_terminal=False)


def _write_text(
    frames: Iterator[pl.DataFrame], file: IO[bytes], separator: str, on_terminal: bool, encoding: str = "utf-8"
) -> None:
    def write(frame: pl.DataFrame) -> None:
        text = pl.DataFrame({column.name: _inert(nameless(column), on_terminal) for column in frame})
        file.write(text.write_csv(separator=separator, include_header=False).encode(encoding, "backslashreplace"))

    for k, frame in enumerate(frames):
        if k == 0:
            write(pl.DataFrame({name: [name] for name in frame.columns}))
        write(frame)
    file.flush()


def _inert(column: pl.Series, on_terminal: bool) -> pl.Series:
    if column.dtype.is_numeric() or (
        column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time) and not is_far(column)
    ):
        return column
    text = as_text(column).replace("", None)
    if on_terminal:
        text = text.str.replace_all(_CONTROL, "\ufffd")
    live = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(live, text) if live.any() else text


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path, folder: Path) -> None:
    parts = []
    try:
        for k, frame in enumerate(frames):
            frame.write_ipc(folder / str(k))
            parts.append(pl.scan_ipc(folder / str(k), glob=False))
        with path.open("wb") as file:
            pl.concat(_alike(parts), parallel=False).sink_parquet(file)
    except pl.exceptions.ComputeError as error:  # how polars reports a full disk
        raise OSError(str(error)) from error


def _alike(parts: list[pl.LazyFrame]) -> list[pl.LazyFrame]:
    """Files may give a column different types. It becomes text, unless one numeric type holds every value."""
    schemas = [part.collect_schema() for part in parts]
    for j, name in enumerate(schemas[0]):  # by position, as polars may take a name for a pattern
        types = {schema[name] for schema in schemas} - {pl.Null()}
        if all(schema[name] == schemas[0][name] for schema in schemas):
            continue
        common: pl.DataType = next(iter(types)) if len(types) == 1 else pl.String()
        if len(types) > 1 and all(each.is_integer() or each.is_float() for each in types):
            largest = max(part.select(pl.nth(j).cast(pl.Float64).abs().max()).collect().item() or 0 for part in parts)
            if largest < 2**53:
                common = pl.Float64() if any(each.is_float() for each in types) else pl.Int64()
        convert = pl.nth(j).map_batches(as_text, pl.String) if common == pl.String else pl.nth(j).cast(common)
        parts = [part.with_columns(convert) for part in parts]
    return parts


def as_text(column: pl.Series) -> pl.Series:
    column = nameless(column)
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series("", [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    if is_far(column):
        return pl.Series(column.to_numpy().astype(str)).replace("NaT", None)
    return column.cast(pl.String)


def is_far(column: pl.Series) -> bool:
    """Polars cannot write a date past the year 262,000, and databases store "infinity" as one."""
    if column.dtype not in (pl.Date, pl.Datetime):
        return False
    return bool((abs(column.drop_nulls().to_numpy().astype("datetime64[D]").astype(int)) > 9e7).any())


def _write_workbook(frames: Iterator[pl.DataFrame], path: Path, cleanup: ExitStack, verbatim: Container[str]) -> None:
    """A value that Excel's own types would alter is written as text."""
    import xlsxwriter

    book = xlsxwriter.Workbook(path, {"constant_memory": True, "tmpdir": str(temporary_folder(cleanup))})
    sheet, row = _Sheet(book), 0
    cleanup.callback(sheet.sheet.row_data_fh.close)  # after a refusal, Windows cannot delete it while it is open
    for frame in frames:
        if max(row, 1) + len(frame) > MOST_ROWS or frame.width > MOST_COLUMNS:
            raise SurelineError(_TOO_LARGE)
        names, writers = frame.columns, [sheet.writer(column, verbatim) for column in frame]
        if row == 0:
            for j, name in enumerate(names):
                sheet.text(0, j, name)
                sheet.fit(j, frame[name])
            row = 1
        for cells in pl.DataFrame({column.name: _plain(column) for column in frame}).iter_rows():
            for j, cell in enumerate(cells):
                if cell is not None and cell != "":
                    writers[j](row, j, cell)
            row += 1
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error
    except xlsxwriter.exceptions.FileSizeError:
        raise SurelineError(_TOO_LARGE) from None


def _plain(column: pl.Series) -> pl.Series:
    if column.dtype == pl.Float64:
        return column
    text = as_text(column)
    return text.str.to_uppercase() if column.dtype == pl.Boolean else text


class _Sheet:
    def __init__(self, book: Any) -> None:
        self.book, self.sheet = book, book.add_worksheet("predictions")
        self.formats: dict[str, Any] = {}
        self.sheet.freeze_panes(1, 0)

    def fit(self, j: int, column: pl.Series) -> None:
        """Wide enough for the name and the first cells. XlsxWriter's own autofit needs every row in memory."""
        texts = [] if column.dtype.is_float() else as_text(column.head(100)).drop_nulls().to_list()
        self.sheet.set_column(j, j, min(max(10, *map(cell_len, [column.name, *texts])), 50) + 2)

    def writer(self, column: pl.Series, verbatim: Container[str]) -> Any:
        if column.dtype == pl.Float64:
            return self.number
        is_text = column.name in verbatim or column.dtype in (pl.Categorical, pl.Enum)
        return self.text if is_text else self.value

    def number(self, row: int, j: int, cell: float) -> None:
        if math.isfinite(cell):
            self.sheet.write_number(row, j, cell)
        else:
            self.text(row, j, str(cell))

    def text(self, row: int, j: int, cell: str) -> None:
        if len(cell) > MOST_CHARACTERS // 2 and len(cell.encode("utf-16-le")) > 2 * MOST_CHARACTERS:
            raise SurelineError(
                _(
                    "Row {row} has {count:,} characters in column {column}, more than a cell of Excel holds "
                    "({most:,}). Write a .csv or .parquet file instead.",
                    row=row + 1,
                    count=len(cell),
                    column=j + 1,
                    most=MOST_CHARACTERS,
                )
            )
        if cell.startswith("<r>") and cell.endswith("</r>"):  # XlsxWriter would take it for its own markup
            self.sheet.write_rich_string(row, j, "<", "r", cell[2:])
        else:
            self.sheet.write_string(row, j, cell)

    def value(self, row: int, j: int, cell: str) -> None:
        """Text that may stand for a number, a date or a boolean."""
        if (number := _NUMBER.fullmatch(cell)) and _fits(cell, is_whole=number[2] is None):
            padded = number[2] and not number[3] and number[2].endswith("0")
            self.sheet.write_number(row, j, float(cell), self._format("0." + "0" * len(number[2])) if padded else None)
        elif _MOMENT.fullmatch(cell) and (moment := _moment(cell)):
            pattern = "yyyy-mm-dd" if moment.time() == time() else "yyyy-mm-dd hh:mm:ss"
            self.sheet.set_column(j, j, 19)  # or Excel shows ####
            self.sheet.write_datetime(row, j, moment, self._format(pattern))
        elif cell in ("TRUE", "FALSE"):
            self.sheet.write_boolean(row, j, cell == "TRUE")
        else:
            self.text(row, j, cell)

    def _format(self, pattern: str) -> Any:
        if pattern not in self.formats:
            self.formats[pattern] = self.book.add_format({"num_format": pattern})
        return self.formats[pattern]


def _fits(number: str, is_whole: bool) -> bool:
    """A fraction of up to 17 digits is a float written out, but a long whole number is a code."""
    if len(number) <= EXCEL_DIGITS:
        return True
    digits = "".join(map(str, Decimal(number).as_tuple().digits))
    return len(digits) <= EXCEL_DIGITS if is_whole else len(digits.rstrip("0")) <= FLOAT_DIGITS and len(number) <= 30


def _moment(cell: str) -> datetime | None:
    """None where Excel, which keeps milliseconds, cannot hold it."""
    with suppress(ValueError):
        moment = datetime.fromisoformat(cell)
        if moment.date() >= _FIRST_DAY and moment.microsecond % 1000 == 0:
            return moment
    return None
