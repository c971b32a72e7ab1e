"""Writing a table that opens correctly in a spreadsheet, chunk by chunk, whole or not at all."""

import re
import sys
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import polars as pl

from sureline.errors import SurelineError
from sureline.output import atomic_output
from sureline.sources.spool import temporary_folder

EXCEL_ROWS, EXCEL_COLUMNS = 1_048_576, 16_384
# A spreadsheet runs a cell that starts like this, unless it is just a number or a dash.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*(?:-+|[-+－][$€£¥]?[\d.,][\d.,' ]*(?:[eE][-+]?\d+)?\s*%?)\s*$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


def check_format(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in (".xls", ".ods", ".xlsm", ".xlsb", ".json", ".html"):
        raise SurelineError(f"Cannot write {path.suffix} files. End the name in .csv, .tsv, .xlsx or .parquet.")


def write_table(frames: Iterator[pl.DataFrame], path: Path | None) -> None:
    """The format follows the extension. Without a path, CSV goes to standard output."""
    if path is None:
        _write_text(frames, sys.stdout.buffer, ",", on_terminal=sys.stdout.isatty())
        return
    suffix = path.suffix.lower()
    with atomic_output(path) as draft, ExitStack() as cleanup:
        if suffix == ".xlsx":
            _write_workbook(frames, draft, temporary_folder(cleanup))
        elif suffix in (".parquet", ".pq"):
            _write_parquet(frames, draft, temporary_folder(cleanup))
        else:
            file = cleanup.enter_context(draft.open("wb"))
            file.write("\ufeff".encode())  # without it Excel takes UTF-8 for the system's code page
            _write_text(frames, file, "\t" if suffix == ".tsv" else ",", on_terminal=False)


def _write_text(frames: Iterator[pl.DataFrame], file: IO[bytes], separator: str, on_terminal: bool) -> None:
    def write(frame: pl.DataFrame) -> None:
        text = frame.select(_inert(column, on_terminal) for column in frame)
        file.write(text.write_csv(separator=separator, include_header=False).encode())

    for k, frame in enumerate(frames):
        if k == 0:
            write(pl.DataFrame({name: [name] for name in frame.columns}))
        write(frame)
    file.flush()


def _inert(column: pl.Series, on_terminal: bool) -> pl.Series:
    if column.dtype.is_numeric() or column.dtype in (pl.Boolean, pl.Date, pl.Datetime, pl.Time):
        return column
    text = _as_text(column).replace("", None)
    if on_terminal:
        text = text.str.replace_all(_CONTROL, "\ufffd")
    live = (text.str.contains(_FORMULA) & ~text.str.contains(_HARMLESS)).fill_null(False)
    return ("'" + text).zip_with(live, text).alias(column.name) if live.any() else text


def _as_text(column: pl.Series) -> pl.Series:
    if column.dtype.is_nested() or column.dtype in (pl.Duration, pl.Binary):
        return pl.Series(column.name, [None if cell is None else str(cell) for cell in column.to_list()], pl.String)
    return column.cast(pl.String)


def _write_parquet(frames: Iterator[pl.DataFrame], path: Path, folder: Path) -> None:
    parts = []
    try:
        for k, frame in enumerate(frames):
            frame.write_ipc(folder / str(k))
            parts.append(pl.scan_ipc(folder / str(k), glob=False))
        with path.open("wb") as file:
            pl.concat(parts, how="vertical_relaxed", parallel=False).sink_parquet(file)
    except pl.exceptions.ComputeError as error:  # how polars reports a full disk
        raise OSError(str(error)) from error


def _write_workbook(frames: Iterator[pl.DataFrame], path: Path, folder: Path) -> None:
    import xlsxwriter

    options = {"constant_memory": True, "tmpdir": str(folder), "nan_inf_to_errors": True}
    options |= {"strings_to_formulas": False, "strings_to_urls": False}
    book = xlsxwriter.Workbook(path, options)
    sheet, row = book.add_worksheet("predictions"), 0
    sheet.freeze_panes(1, 0)
    for frame in frames:
        if max(row, 1) + len(frame) > EXCEL_ROWS or frame.width > EXCEL_COLUMNS:
            raise SurelineError("The table is too large for an Excel sheet. Write a .csv or .parquet file instead.")
        plain = frame.select(column if column.dtype.is_numeric() else _as_text(column) for column in frame)
        for cells in ([] if row else [frame.columns]) + plain.rows():
            for j, cell in enumerate(cells):
                # Codes such as 007, and digits beyond those that Excel keeps, stay text.
                if isinstance(cell, str) and not (row and re.fullmatch(r"-?(0|[1-9]\d{0,14})(\.\d+)?", cell)):
                    sheet.write_string(row, j, cell) if cell else None
                elif cell is not None:
                    sheet.write_number(row, j, float(cell))
            row += 1
    try:
        book.close()
    except xlsxwriter.exceptions.FileCreateError as error:
        raise OSError(str(error)) from error
