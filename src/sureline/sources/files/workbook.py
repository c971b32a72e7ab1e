"""Excel and OpenDocument workbooks."""

import re
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from python_calamine import CalamineError, CalamineWorkbook, MergedCellsNotSupported, SheetTypeEnum, SheetVisibleEnum

from sureline.errors import SurelineError
from sureline.names import listed, name_key
from sureline.sources.files.layout import Grid, Layout, count_expected, find_layout
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Header, Sheet, grid_chunk

Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # the first and last cell of each range


def open_workbook(path: Path, label: str, options: ReadOptions) -> Sheet:
    try:
        with path.open("rb") as file:  # by content, since .xls is often an .xlsx renamed
            book = CalamineWorkbook.from_filelike(file)
        sheets = {name: _cells(book, name) for name in _candidates(book, label, options.sheet)}
    except CalamineError as error:
        raise SurelineError(
            f"{label} cannot be opened as a workbook ({error}). Remove any password, or save it again as xlsx or CSV."
        ) from None
    grids = {name: grid for name, (grid, _) in sheets.items()}
    layouts: dict[str, Layout] = {}
    for name, grid in grids.items():
        with suppress(SurelineError):
            layouts[name] = find_layout(grid, options, label)
    if not layouts:
        find_layout(max(grids.values(), key=len, default=[]), options, label)  # says why

    def merit(name: str) -> tuple[int, int]:
        layout = layouts[name]
        n_cells = (len(grids[name]) - layout.n_before) * len(layout.header)
        return count_expected(layout.header, options.expected), n_cells

    best = max(layouts, key=merit)
    # Of sheets with the same columns, such as one for each year, the first is the one that opens.
    alike = [name for name in layouts if _keys(layouts[name]) == _keys(layouts[best]) and merit(name)[1]] or [best]
    layout, header = layouts[alike[0]], Header.of(layouts[alike[0]].header)
    _fill_down(*sheets[alike[0]], layout.n_before)
    chunk = grid_chunk(grids[alike[0]][layout.n_before :], layout.n_before + 1, header.names, label)
    others = listed(map(repr, alike[1:]))
    notes = [f"Only sheet {alike[0]!r} was read; {others} has the same columns. Choose with --sheet."] if others else []
    description = [f"sheet {alike[0]!r}", *layout.description]
    return Sheet(label, header, chunk.cells, lambda *_: iter([chunk]), description, notes=notes)


def _keys(layout: Layout) -> set[str]:
    return {name_key(cell) for cell in layout.header if cell}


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


def _cells(book: CalamineWorkbook, name: str) -> tuple[Grid, Merged]:
    """Cells become text that reads back exactly, so that one reader serves every format."""
    try:
        sheet = book.get_sheet_by_name(name, load_merged_cells=True)
        merged = sheet.merged_cell_ranges
    except MergedCellsNotSupported:  # OpenDocument
        sheet, merged = book.get_sheet_by_name(name, load_merged_cells=False), []
    return [list(map(_text, row)) for row in sheet.to_python(skip_empty_area=False)], merged


def _fill_down(grid: Grid, merged: Merged, first_data_row: int) -> None:
    """A cell merged over several rows belongs to each, though the file holds it only in the first."""
    for (top, left), (bottom, right) in merged:
        if top >= first_data_row and left == right < len(grid[0]):
            for row in grid[top + 1 : bottom + 1]:
                row[left] = grid[top][left]


def _text(cell: object) -> str:
    if isinstance(cell, float):
        text = repr(cell).removesuffix(".0")
        return text + "0" if re.fullmatch(r"-?[1-9]\d{0,2}\.\d{3}", text) else text  # 1.2340 cannot be 1234
    if isinstance(cell, bool):
        return str(cell).upper()
    if isinstance(cell, timedelta):
        minutes, seconds = divmod(cell.total_seconds(), 60)
        return f"{minutes // 60:.0f}:{minutes % 60:02.0f}:{seconds:06.3f}"
    return str(cell)
