"""Delimited text: CSV, TSV and space-separated."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path

import chardet

from sureline.errors import SurelineError
from sureline.sources.files.layout import Grid, find_layout
from sureline.sources.files.options import DELIMITERS, ENCODINGS, ReadOptions
from sureline.sources.files.regular import RegularReader
from sureline.sources.files.sheet import Chunk, Header, Sheet, grid_chunk
from sureline.sources.files.stretches import Stretch, stretches
from sureline.table.threads import map_in_order

DETECTION_BYTES = 2**22
PARSERS = 2  # threads; more would cost memory, and polars uses all the cores anyway


def open_text(path: Path, label: str, options: ReadOptions, compiled: bool) -> Sheet:
    encoding = options.encoding or _detect_encoding(path)
    with _decoding(label, encoding):
        start = next(stretches(path, encoding))
        head = start.as_utf8().decode("utf-8-sig")
    if "\0" in head:
        raise SurelineError(
            f"{label} is not {encoding} text: it holds NUL bytes. Give a workbook or a Parquet file its proper "
            "extension, and for text give --encoding."
        )
    delimiter = DELIMITERS.get(options.delimiter or "", options.delimiter) or _detect_delimiter(head)
    text = _Text(path, label, encoding, delimiter)
    grid = text.grid(head, 1)
    layout = find_layout(grid, options, label)
    body, cells = grid[layout.n_before :], layout.header
    if delimiter == " " and all(len(row) == len(cells) + 1 and row[0].isdigit() for row in body if row):
        cells = ["", *cells]  # R's write.table leaves the row numbers without a header
    header = Header.of(cells)
    first = text.careful_chunk(body, layout.n_before + 1, header.names)
    # Japanese spreadsheets never use a decimal comma; European ones save with semicolons or tabs.
    japanese = re.search("[ぁ-ヿ一-鿿]", head[:2000]) is not None
    usual_decimal = "." if delimiter in ", " or japanese else None
    name = next(name for name, mark in DELIMITERS.items() if mark == delimiter)

    def chunks(numeric: Collection[str], decimal: str | None) -> Iterator[Chunk]:
        yield replace(first, share_done=0.0)
        if not start.is_last:
            regular = RegularReader.like(first.cells, delimiter, numeric, decimal)
            yield from text.later_chunks(len(grid) + 1, regular, compiled)

    description = [encoding.lower(), f"{name}-separated", *layout.description]
    return Sheet(label, header, first.cells, chunks, description, usual_decimal)


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(DETECTION_BYTES)
    found = chardet.detect(
        start,
        max_bytes=DETECTION_BYTES,
        include_encodings=["ascii", *ENCODINGS],
        no_match_encoding="cp932",  # a table that repeats a few kanji does not look like Japanese prose
        compat_names=False,
    )
    return (found["encoding"] or "ascii").replace("ascii", "utf-8")  # of which ASCII is a part


def _detect_delimiter(head: str) -> str:
    lines = (re.sub(" +", " ", line.strip(" ")) for line in islice(io.StringIO(head), 100) if line.strip())
    sample = "".join(line for line in lines if len(line) < 20_000)[:50_000] or head[:50_000]
    # If every line has as many commas as the first, any other delimiter would have to show in that one too.
    commas = {line.count(",") for line in sample.splitlines()}
    telling = sample.partition("\n")[0] if len(commas) == 1 and commas != {0} else sample.strip()
    if not set(telling) & (set(DELIMITERS.values()) - {","}):
        return ","
    import clevercsv  # slow to import, and with nothing but commas there is no choice to make

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(DELIMITERS.values()))
    return (dialect and dialect.delimiter) or ","


@contextmanager
def _decoding(label: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise SurelineError(
            f"{label} is not {encoding} text throughout. Give --encoding (cp932 for Japanese Excel, cp1252 for "
            "Western), or save it again as 'CSV UTF-8'."
        ) from None


@dataclass(frozen=True)
class _Text:
    path: Path
    label: str
    encoding: str
    delimiter: str

    def grid(self, text: str, first_row: int) -> Grid:
        lines: Iterator[str] = io.StringIO(text)
        if self.delimiter == " ":
            lines = (line.replace("\t", " ").replace("\u3000", " ").strip() + "\n" for line in lines)
        else:
            lines = (re.sub(f'" +(?=[{self.delimiter}\n])', '"', line) if '" ' in line else line for line in lines)
        grid: Grid = []
        try:
            grid.extend(csv.reader(lines, delimiter=self.delimiter, skipinitialspace=True, strict=True))
        except csv.Error as error:
            raise SurelineError(
                f"Row {first_row + len(grid)} of {self.label} has a quote that is not closed properly ({error}). "
                "Close it, and double any quote inside a quoted value."
            ) from None
        return grid

    def careful_chunk(self, grid: Grid, first_row: int, names: list[str]) -> Chunk:
        for number, row in enumerate(grid if self.delimiter == " " else (), start=first_row):
            if 0 < len(row) < len(names) and not row[0].startswith("#"):
                raise SurelineError(
                    f"Row {number} of {self.label} has {len(row)} of the {len(names)} cells, and with spaces between "
                    "cells there is no telling which is missing. Write NA in the gap, or give --delimiter."
                )
        return grid_chunk(grid, first_row, names, self.label)

    def later_chunks(self, row: int, regular: RegularReader, compiled: bool) -> Iterator[Chunk]:
        def parse(stretch: Stretch) -> tuple[Chunk | str, float]:
            if compiled and (chunk := regular.read_compiled(stretch)):
                return chunk, stretch.share_done
            data = stretch.as_utf8()
            return regular.read(data) or data.decode(), stretch.share_done

        bytes(2**25 - 2**20)  # once glibc has freed a block this large, it reuses smaller ones rather than unmap them
        with _decoding(self.label, self.encoding):
            later = islice(stretches(self.path, self.encoding), 1, None)
            for parsed, share_done in map_in_order(parse, later, PARSERS):
                if isinstance(parsed, str):
                    chunk = self.careful_chunk(self.grid(parsed, row), row, regular.names)
                else:
                    chunk = replace(parsed, rows=parsed.rows + row)
                row += len(chunk.rows) + chunk.blank_lines
                yield replace(chunk, share_done=share_done)
