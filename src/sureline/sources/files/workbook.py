"""Excel and OpenDocument workbooks."""

import re
from contextlib import suppress
from datetime import date, datetime, timedelta
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from python_calamine import CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from sureline.doors import offering
from sureline.errors import SurelineError
from sureline.language import _, sentences
from sureline.names import listed, name_key
from sureline.notes.reading import FileRead, OtherSheets
from sureline.sources.files.cells import UNCOMPUTED
from sureline.sources.files.layout import Grid, SheetLayout, count_expected, find_layout
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Header, Sheet, table_chunk

Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # the first and last cell of each range

MOST_CELLS, MOST_XML_BYTES = 30_000_000, 2**30  # calamine takes 32 bytes for each cell, empty or not
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def open_workbook(path: Path, label: str, options: ReadOptions) -> Sheet:
    try:
        in_ods = merged_in_ods(path, label)
        with path.open("rb") as file:  # by content, since .xls is often an .xlsx renamed
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: _cells(book, name, path, label) for name in _candidates(book, label, options.sheet)}
    except BaseException as error:
        # A damaged file trips the readers of ZIP and XML in many ways, and calamine may panic, which is no Exception.
        is_damage = isinstance(error, Exception) or type(error).__name__ == "PanicException"
        if not is_damage or isinstance(error, SurelineError | MemoryError):
            raise
        fault = _("{file} cannot be opened as a workbook.", file=label)
        raise SurelineError(sentences(fault, _reason(path, error))) from None
    grids = {name: grid for name, (grid, _merged) in sheets.items()}
    layouts: dict[str, SheetLayout] = {}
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
    return Sheet(
        read,
        header,
        chunk.cells,
        lambda *_wanted: iter([chunk]),
        layout,
        notes=notes,
        visible=_candidates(book, label, None),
    )


def _reason(path: Path, error: BaseException) -> str:
    with path.open("rb") as file:
        start = file.read(2**24)
    if "password" in str(error) or "EncryptedPackage".encode("utf-16-le") in start or b"encryption-data" in start:
        return _("It is protected by a password. Remove the password.")
    if "limit" in str(error):
        return _(
            "It is too large ({reason}). Delete any stray cells far from the table, or save it as CSV.", reason=error
        )
    if start.startswith((b"PK", b"\xd0\xcf")):
        return _("It is damaged or cut short ({reason}). Save or download it again.", reason=error)
    if start.lstrip(b"\xef\xbb\xbf \r\n").startswith(b"<"):
        return _("It is a web page or XML under a workbook's name. Open it in a spreadsheet, and save it as xlsx.")
    return _("It is not one. If it is text, end its name in .csv.") if start else _("It is empty. Save it again.")


def _candidates(book: CalamineWorkbook, label: str, wanted: str | int | None) -> list[str]:
    sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
    if wanted is None:
        return [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
    names = [sheet.name for sheet in sheets]
    by_number = {str(k): name for k, name in enumerate(names, start=1)}
    by_name = {name_key(name): name for name in names} if isinstance(wanted, str) else {}
    found = by_name.get(name_key(str(wanted))) or by_number.get(str(wanted))
    if found is None:
        message = _(
            "{file} has no sheet {sheet!r}. Its sheets are {sheets}.",
            file=label,
            sheet=wanted,
            sheets=listed(map(repr, names), 20),
        )
        raise offering(message, "sheet", {name: _("sheet {name!r}", name=name) for name in names})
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


# What calamine does not tell of a workbook: its size beforehand, formulas never computed, and merged cells in ods.


def scan_xlsx(path: Path, sheet: str, label: str) -> list[tuple[int, int]]:
    """Refuses a sheet that would not fit in memory, and gives the row and column of each formula without a value."""
    if (book := _part(path, "xl/workbook.xml", label)) is None:
        return []
    (entry,) = (each for each in ElementTree.fromstring(book).iterfind("*/{*}sheet") if each.get("name") == sheet)
    links = ElementTree.fromstring(_part(path, "xl/_rels/workbook.xml.rels", label) or b"")
    ids = {value for key, value in entry.items() if key.endswith("}id")}
    target = next((link.attrib["Target"] for link in links if link.get("Id") in ids), "")
    if (xml := _part(path, "xl/" + target.removeprefix("/xl/"), label)) is None:
        raise KeyError(target)  # calamine would give an empty sheet
    columns = set(re.findall(rb'<c r="([A-Z]+)[^>]*+(?<!/)>', xml))
    last = re.match(rb'(?s).*<c r="[A-Z]+(\d+)[^>]*+(?<!/)>', xml)
    _check_size(int(last[1]) if last else 0, max(map(_column, columns), default=0) + 1, sheet, label)
    pattern = rb'<c r="([A-Z]+)(\d+)"([^>]*+)><f(?:[^>]*/>|[^>]*>[^<]*</f>)(?:<v>([^<]*))?'
    formulas = re.findall(pattern, xml) if b"<f" in xml else []
    # Libraries that cannot compute store nothing, or else 0 for every formula and a request to compute them.
    are_zeros = b'fullCalcOnLoad="1"' in book and all(value == b"0" for *_, value in formulas)
    empty = [(c, r) for c, r, kind, value in formulas if are_zeros or not (value or b't="str"' in kind)]
    return [(int(row) - 1, _column(letters)) for letters, row in empty]


def merged_in_ods(path: Path, label: str) -> dict[str, Merged]:
    """By sheet. Refuses a workbook that would not fit in memory."""
    found: dict[str, Merged] = {}
    for table in ElementTree.fromstring(_part(path, "content.xml", label) or b"<none/>").iter(f"{_TABLE}table"):
        name, r, height, width = table.get(f"{_TABLE}name", ""), 0, 0, 0
        found[name] = []
        for row in table.iter(f"{_TABLE}table-row"):
            j, below = 0, r + _count(row, "rows-repeated")
            for cell in row:
                if (down := _count(cell, "rows-spanned")) > 1:
                    found[name].append(((r, j), (r + down - 1, j + _count(cell, "columns-spanned") - 1)))
                j += _count(cell, "columns-repeated")
                height, width = (below, max(width, j)) if len(cell) else (height, width)
            r = below
        _check_size(height, width, name, label)
    return found


def _part(path: Path, name: str, label: str) -> bytes | None:
    if not is_zipfile(path):
        return None
    with ZipFile(path) as archive:
        if sum(each.file_size for each in archive.infolist()) > MOST_XML_BYTES:
            raise SurelineError(
                _("{file} unpacks to over 1 GB, which is the limit for a workbook. Save it as CSV.", file=label)
            )
        return archive.read(name) if name in archive.namelist() else None


def _check_size(height: int, width: int, sheet: str, label: str) -> None:
    if height * width > MOST_CELLS:
        raise SurelineError(
            _(
                "Sheet {sheet!r} of {file} reaches row {row:,} and column {column:,}, past the limit of {limit:,} "
                "cells. Delete any stray cell far from the table (Ctrl+End finds it), or save the sheet as CSV.",
                sheet=sheet,
                file=label,
                row=height,
                column=width,
                limit=MOST_CELLS,
            )
        )


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1
