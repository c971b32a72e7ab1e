"""Excel and OpenDocument workbooks."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile
from zlib import error as ZlibError

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from sureline.errors import SurelineError
from sureline.names import listed, name_key
from sureline.notes.reading import FileRead, OtherSheets
from sureline.sources.files.cells.gaps import UNCOMPUTED
from sureline.sources.files.formats.workbook_xml import Merged, merged_in_ods, scan_xlsx
from sureline.sources.files.layout.block import Grid
from sureline.sources.files.layout.header import Layout, count_expected, find_layout
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Header, Sheet, table_chunk


def open_workbook(path: Path, label: str, options: ReadOptions) -> Sheet:
    try:
        in_ods = merged_in_ods(path, label)
        with path.open("rb") as file:  # by content, since .xls is often an .xlsx renamed
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: _cells(book, name, path, label) for name in _candidates(book, label, options.sheet)}
    except (CalamineError, BadZipFile, ZlibError, ParseError, KeyError) as error:
        raise SurelineError(f"{label} cannot be opened as a workbook: {_reason(path, error)}") from None
    grids = {name: grid for name, (grid, _) in sheets.items()}
    layouts: dict[str, Layout] = {}
    for name, grid in grids.items():
        with suppress(SurelineError):
            layouts[name] = find_layout(grid, options, label)
    if not layouts:
        find_layout(max(grids.values(), key=len, default=[]), options, label)  # says why
    names = {name: tuple(c for r in layout.header for c in grids[name][r] if c) for name, layout in layouts.items()}
    sizes = {name: sum(map(any, grids[name][layout.start :])) * layout.block.usual for name, layout in layouts.items()}
    best = max(layouts, key=lambda name: (count_expected(names[name], options.expected), sizes[name]))
    # Of sheets with the same columns, such as one for each year, the first is the one that opens.
    keys = {name: set(map(name_key, cells)) for name, cells in names.items()}
    chosen, *others = [name for name in layouts if keys[name] == keys[best] and sizes[name]] or [best]
    (grid, merged), layout = sheets[chosen], layouts[chosen]
    header = Header.of([grid[r] for r in layout.header], max(map(len, grid)), label)
    for (top, left), (bottom, right) in in_ods.get(chosen, merged):
        if layout.start <= top < len(grid) and left == right < len(grid[top]):
            for row in filter(None, grid[top + 1 : bottom + 1]):
                row[left] = grid[top][left]  # a cell merged over several rows belongs to each
    chunk = table_chunk(grid, 1, layout, header.names, label)
    read = FileRead(label, sheet=chosen, header_rows=tuple(r + 1 for r in layout.header))
    notes = (OtherSheets(chosen, tuple(others)),) if others else ()
    return Sheet(read, header, chunk.cells, lambda *_: iter([chunk]), layout, notes=notes)


def _reason(path: Path, error: Exception) -> str:
    with path.open("rb") as file:
        start = file.read(2**24)
    if "password" in str(error) or "EncryptedPackage".encode("utf-16-le") in start or b"encryption-data" in start:
        return "it is protected by a password. Remove the password."
    if "limit" in str(error):
        return f"it is too large ({error}). Delete any stray cells far from the table, or save it as CSV."
    if start.startswith((b"PK", b"\xd0\xcf")):
        return f"it is damaged or cut short ({error}). Save or download it again."
    if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        return "it is a web page or XML under a workbook's name. Open it in a spreadsheet, and save it as xlsx."
    return "it is not one. If it is text, end its name in .csv." if start else "it is empty. Save it again."


def _candidates(book: CalamineWorkbook, label: str, wanted: str | int | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    by_number = {str(k): name for k, name in enumerate(names, start=1)}
    by_name = {name_key(name): name for name in names} if isinstance(wanted, str) else {}
    found = by_name.get(name_key(str(wanted))) or by_number.get(str(wanted))
    if found is None:
        raise SurelineError(f"{label} has no sheet {wanted!r}. Its sheets are {listed(map(repr, names), 20)}.")
    return [found]


def _cells(book: CalamineWorkbook, name: str, path: Path, label: str) -> tuple[Grid, Merged]:
    """Cells become text that reads back exactly, so that one reader serves every format."""
    uncomputed = scan_xlsx(path, name, label)
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    margin = [""] * sheet.start[1] if sheet.start else []
    rows = [margin + row if row.count("") < len(row) else [] for row in (sheet.iter_rows() if sheet.start else ())]
    # Formatted as h:mm, 24 hours and more are dates early in 1900, where the calendar of workbooks begins.
    columns = list(zip(*filter(None, rows), strict=True))
    used = [j for j, column in enumerate(columns) if j < 256 or column.count("") < len(column)]
    hours = {j for j in used if all(cell.year == 1900 for cell in columns[j] if isinstance(cell, date))}
    grid = [[_text(row[j], j in hours) for j in used] if row else [] for row in rows]
    for r, j in uncomputed:
        grid += [[] for _ in range(r + 1 - len(grid))]
        grid[r] += [""] * (j + 1 - len(grid[r]))
        grid[r][j] = UNCOMPUTED
    return grid, merged


def _text(cell: object, in_hours: bool) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text  # 1.2340 cannot be 1234
    if in_hours and isinstance(cell, date):  # that calendar has a 29 February 1900
        cell = datetime.fromisoformat(str(cell)) - datetime(1899, 12, 31 if cell.month < 3 else 30)
    if isinstance(cell, str) and (span := re.fullmatch(r"PT(\d+)H(\d+)M([\d.]+)S", cell)):
        return ":".join(span.groups())  # OpenDocument's 24 hours and more
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell).upper() if isinstance(cell, bool) else str(cell)
