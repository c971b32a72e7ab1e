"""What calamine does not tell of a workbook: its size beforehand, formulas never computed, and merged cells in ods."""

import re
from pathlib import Path
from xml.etree import ElementTree
from zipfile import ZipFile, is_zipfile

from sureline.errors import SurelineError

Merged = list[tuple[tuple[int, int], tuple[int, int]]]  # the first and last cell of each range

MOST_CELLS, MOST_XML_BYTES = 30_000_000, 2**30  # calamine takes 32 bytes for each cell, empty or not
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def scan_xlsx(path: Path, sheet: str, label: str) -> list[tuple[int, int]]:
    """Refuses a sheet that would not fit in memory, and gives the row and column of each formula without a value."""
    if (book := _part(path, "xl/workbook.xml", label)) is None:
        return []
    (entry,) = (each for each in ElementTree.fromstring(book).iterfind("*/{*}sheet") if each.get("name") == sheet)
    links = ElementTree.fromstring(_part(path, "xl/_rels/workbook.xml.rels", label) or b"")
    ids = {value for key, value in entry.items() if key.endswith("}id")}
    target = next((link.attrib["Target"] for link in links if link.get("Id") in ids), "")
    xml = _part(path, "xl/" + target.removeprefix("/xl/"), label) or b""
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
            raise SurelineError(f"{label} unpacks to over 1 GB, which is the limit for a workbook. Save it as CSV.")
        return archive.read(name) if name in archive.namelist() else None


def _check_size(height: int, width: int, sheet: str, label: str) -> None:
    if height * width > MOST_CELLS:
        raise SurelineError(
            f"Sheet {sheet!r} of {label} reaches row {height:,} and column {width:,}, past the limit of {MOST_CELLS:,} "
            "cells. Delete any stray cell far from the table (Ctrl+End finds it), or save the sheet as CSV."
        )


def _count(element: ElementTree.Element, what: str) -> int:
    return int(element.get(f"{_TABLE}number-{what}", 1))


def _column(letters: bytes) -> int:
    return sum((letter - 64) * 26**k for k, letter in enumerate(reversed(letters))) - 1
