"""Writing a table that opens correctly in a spreadsheet, chunk by chunk, whole or not at all."""

import sys
from collections.abc import Container, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import IO

import polars as pl

from sureline.errors import SurelineError
from sureline.language import _
from sureline.output import atomic_output
from sureline.present.export.copying import as_text, is_far
from sureline.sources.frames import nameless
from sureline.sources.spool import temporary_folder

# Any other ending gets CSV.
_OTHER_FORMATS = ".xls .ods .xlsm .xlsb .json .html .pdf .docx .png .gz .bz2 .xz .zst .zip .arrow .feather"
# A spreadsheet runs a cell that starts like this, unless it is just a number or a dash.
_FORMULA = r"^\s*[=+\-@＝＋－＠]|^[\t\r]"
_HARMLESS = r"^\s*(?:-+|[-+－][$€£¥]?[\d.,][\d.,' ]*(?:[eE][-+]?\d+)?\s*%?)\s*$"
_CONTROL = r"[\x00-\x08\x0b-\x1f\x7f-\x9f]"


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
            from sureline.present.export.excel import write_workbook

            write_workbook(frames, draft, temporary_folder(cleanup), verbatim)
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
