"""Delimited text: CSV, TSV and space-separated."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, replace
from itertools import islice
from pathlib import Path
from typing import Any, TextIO

import chardet
import clevercsv
import numpy as np
import polars as pl

from sureline.data.files.gaps import MISSING
from sureline.data.files.layout import Grid, find_layout
from sureline.data.files.options import DELIMITERS, ReadOptions
from sureline.data.files.sheet import Chunk, Header, Sheet, grid_chunk
from sureline.data.threads import map_in_order
from sureline.errors import SurelineError

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "cp932", "cp1252"]
DETECTION_BYTES = 2**22
HEAD_CHARACTERS, CHUNK_CHARACTERS = 2**20, 2**23
PARSERS = 2  # threads; each hands its text to polars, which uses all the cores


def open_text(path: Path, label: str, options: ReadOptions) -> Sheet:
    encoding = options.encoding or _detect_encoding(path)
    with _decoded(path, label, encoding) as stream:
        head = _whole_records(stream, HEAD_CHARACTERS).decode()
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

    def chunks(plain: Collection[str]) -> Iterator[Chunk]:
        yield replace(first, share_done=0.0)
        yield from text.later_chunks(len(grid) + 1, first.cells, plain)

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
    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(DELIMITERS.values())) if sample.strip() else None
    return (dialect and dialect.delimiter) or ","


@contextmanager
def _decoded(path: Path, label: str, encoding: str) -> Iterator[TextIO]:
    try:
        with path.open(encoding=encoding) as stream:  # every kind of line end arrives as \n
            yield stream
    except UnicodeError:
        raise SurelineError(
            f"{label} is not {encoding} text throughout. Give --encoding (cp932 for Japanese Excel, cp1252 for "
            "Western), or save it again as 'CSV UTF-8'."
        ) from None
    except LookupError as error:
        if isinstance(error, KeyError | IndexError):
            raise
        raise SurelineError(f"There is no encoding {encoding!r}. Try {', '.join(ENCODINGS)}.") from None


def _whole_records(stream: TextIO, size: int) -> bytes:
    """About `size` characters as UTF-8, up to a line end that is not inside quotes."""
    step = min(size, 2**16)  # small enough to stay in the cache while it is decoded and encoded
    parts = [*(stream.read(step).encode() for _ in range(size // step)), stream.readline().encode()]
    quotes = sum(part.count(b'"') for part in parts if b'"' in part)
    # A lone quote, as in 5'10", never closes.
    while quotes % 2 and len(parts) < 10_000 and parts[-1]:
        parts.append(stream.readline().encode())
        quotes += parts[-1].count(b'"')
    return b"".join(parts)


@dataclass(frozen=True)
class _Text:
    path: Path
    label: str
    encoding: str
    delimiter: str

    def grid(self, text: str, first_row: int) -> Grid:
        lines: Iterator[str] = io.StringIO(text.rstrip("\x1a\n") + "\n")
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

    def later_chunks(self, row: int, head: pl.DataFrame, plain: Collection[str]) -> Iterator[Chunk]:
        names, size = head.columns, self.path.stat().st_size
        # polars tries every spelling on every cell, so it is told only of those that this file uses.
        gaps = sorted({cell for name in plain for cell in head[name].filter(head[name].is_in(MISSING))} - {""})
        typed = {name: pl.Float64 if name in plain else pl.String for name in names}

        def parse(data: bytes) -> pl.DataFrame | str:
            for schema, nulls in (typed, gaps), (dict.fromkeys(names, pl.String), []):
                if (cells := self._regular_cells(data, schema, nulls)) is not None:
                    return cells
            return data.decode()

        bytes(2**25 - 2**20)  # once glibc has freed a block this large, it reuses smaller ones rather than unmap them
        with _decoded(self.path, self.label, self.encoding) as stream:
            _whole_records(stream, HEAD_CHARACTERS)
            for parsed in map_in_order(parse, iter(lambda: _whole_records(stream, CHUNK_CHARACTERS), b""), PARSERS):
                if isinstance(parsed, str):
                    chunk = self.careful_chunk(self.grid(parsed, row), row, names)
                else:
                    chunk = Chunk(parsed, np.arange(row, row + len(parsed)))
                row += len(chunk.rows) + chunk.blank_lines
                yield replace(chunk, share_done=stream.buffer.tell() / size)

    def _regular_cells(self, data: bytes, schema: Mapping[str, Any], gaps: list[str]) -> pl.DataFrame | None:
        """polars reads a regular stretch many times faster. None where it is not regular."""
        if self.delimiter == " " and (b"  " in data or b"\n " in data):
            return None
        try:
            cells = pl.read_csv(
                data, has_header=False, separator=self.delimiter, schema=schema, null_values=gaps or None
            ).rechunk()
        except pl.exceptions.PolarsError:
            return None
        if b'"' in data:
            n_lines = data.count(b"\n") + (data[-1:] != b"\n")
            if len(cells) != n_lines or f'{self.delimiter} "'.encode() in data:
                return None
        if cells[:, -1].has_nulls() and (self.delimiter == " " or b"\n\n" in data or data[:1] == b"\n"):
            return None
        return cells
