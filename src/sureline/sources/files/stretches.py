"""Large text files, cut into stretches of whole records. Where one is regular, polars reads it many times faster."""

import codecs
import io
import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import polars as pl

from sureline.arrays import AnyArray, Indices
from sureline.sources.files.cells import Gaps
from sureline.sources.files.sheet import Chunk
from sureline.sources.frames import nameless

HEAD_BYTES, STRETCH_BYTES = 2**20, 2**23
SHORTEST_END = 2**18  # the last stretch holds both the totals and the footnotes
LONGEST_QUOTATION = 2**24  # a lone quote, as in 5'10", never closes


def stretches(path: Path, encoding: str) -> Iterator[tuple[bytes, float]]:
    """A short head, then longer stretches, each with the share of the file done. Their parser checks their UTF-8."""
    size, length, is_utf8 = path.stat().st_size, HEAD_BYTES, codecs.lookup(encoding).name.startswith("utf-8")
    # As Latin-1, the bytes of UTF-8 pass through unchanged, in a fraction of the time that decoding takes.
    with path.open("rb") as file, io.TextIOWrapper(file, "latin-1" if is_utf8 else encoding) as text:
        is_ready = is_utf8 and b"\n" in file.peek() and b"\r" not in file.peek()

        def lines(n: int) -> bytes:
            if not is_ready:
                return (text.read(n) + text.readline()).encode("latin-1" if is_utf8 else "utf-8")
            data = file.read(n) + file.readline()
            return data.replace(b"\r\n", b"\n").replace(b"\r", b"\n") if b"\r" in data else data

        while True:
            parts = [lines(length)]
            quotes, limit = occurrences(parts[0], b'"'), file.tell() + LONGEST_QUOTATION
            while quotes % 2 and file.tell() < limit and (line := lines(0)):
                parts.append(line)
                quotes += line.count(b'"')
            if file.tell() + min(SHORTEST_END, HEAD_BYTES) > size:
                break
            yield b"".join(parts), file.tell() / size
            length = STRETCH_BYTES
        last = b"".join([*parts, lines(-1)]).rstrip(b"\x1a\n")
    yield last and last + b"\n", 1.0


def occurrences(data: bytes, byte: bytes) -> int:
    """Several times faster than `bytes.count`, and other threads run meanwhile."""
    return int(np.count_nonzero(np.frombuffer(data, np.uint8) == ord(byte))) if byte in data else 0


QUOTE, LINE_FEED, SPACE = b'"\n '
SIGNATURES = (b"x^", b"x\x01", "\ufeff".encode())  # at the start, polars takes these for zlib or an encoding's mark


@dataclass(frozen=True)
class RegularReader:
    names: list[str]
    delimiter: str
    decimal: str | None
    plain: frozenset[str]  # columns that polars may type as numbers
    gaps: list[str]

    @classmethod
    def like(
        cls, head: pl.DataFrame, delimiter: str, numeric: Collection[str], decimal: str | None, missing: Gaps
    ) -> "RegularReader":
        """Columns with units or thousands marks stay text, so that they do not hold up the others."""
        plain, gaps = set(), set()
        for name in numeric:
            text = nameless(head[name])
            cells = text if decimal == "." else text.str.replace_many([".", ","], ["?", "."])
            words = set(text.filter(cells.cast(pl.Float64, strict=False).is_null()))
            if words <= missing.among_labels:
                plain.add(name)
                gaps |= words  # polars tries every spelling on every cell, so it is told only of those in use
        return cls(head.columns, delimiter, decimal, frozenset(plain), sorted(gaps - {""}))

    def read(self, data: bytes, share_done: float = 0) -> Chunk | None:
        """With rows numbered from 0. None where the stretch is not regular, or notes may end it."""
        if share_done == 1 and re.search(rb"\n[,;\t|]*\n", data[-(2**16) :]):
            return None
        codes = np.frombuffer(data, np.uint8)
        quotes = np.flatnonzero(codes == QUOTE) if QUOTE in data else np.empty(0, np.intp)
        body = data.lstrip(b"\n")  # polars counts the columns on the first line
        if body.startswith(SIGNATURES) or not self._is_plain(data, codes, quotes):
            return None
        cells = self._typed(body, quoted=len(quotes) > 0)
        if cells is None and (cells := self._cells(body, frozenset(), [], quoted=len(quotes) > 0)) is None:
            return None
        if len(body) == len(data) and not cells[:, -1].has_nulls():
            return Chunk(cells, np.arange(len(cells)))

        is_blank = np.diff(_unquoted(LINE_FEED, codes, quotes), prepend=-1) == 1
        if is_blank.any():
            if cells.width == 1:  # in a lone column, a blank line is a gap
                return None
            cells = cells.filter(~is_blank[len(data) - len(body) :])
        if self.delimiter == " " and len(_unquoted(SPACE, codes, quotes)) != len(cells) * (cells.width - 1):
            return None  # a cell is left out, and there is no telling which
        return Chunk(cells, np.flatnonzero(~is_blank), blank_lines=int(is_blank.sum()))

    def _is_plain(self, data: bytes, codes: AnyArray, quotes: Indices) -> bool:
        """Single spaces part the cells, and quotes enclose them. What polars makes of other quoting is undefined."""
        if self.delimiter == " ":
            beside = codes.take(np.add.outer([-1, 1], np.flatnonzero(codes == SPACE)), mode="clip")
            if (beside <= SPACE).any() or b"\t" in data or "\u3000".encode() in data:
                return False
        may_adjoin = np.zeros(256, dtype=bool)
        may_adjoin[[QUOTE, LINE_FEED, ord(self.delimiter)]] = True
        outside = (quotes[::2] - 1, quotes[1::2] + 1)
        return len(quotes) % 2 == 0 and all(may_adjoin.take(codes.take(at, mode="clip")).all() for at in outside)

    def _typed(self, data: bytes, quoted: bool) -> pl.DataFrame | None:
        cells = self._cells(data, self.plain, self.gaps, quoted) if self.plain else None
        may_be_void = cells is not None and self.gaps and all(cells[name].has_nulls() for name in self.plain)
        if cells is not None and may_be_void and np.isnan(cells[list(self.plain)].to_numpy()).all(axis=1).any():
            return None  # only its text tells a row of NA from an empty one
        if cells is None or self.decimal == ".":
            return cells
        # polars takes any point for a decimal mark, but here 1.234 may be over a thousand.
        in_text = sum(nameless(c).str.count_matches(".", literal=True).sum() for c in cells if c.dtype == pl.String)
        return cells if in_text == occurrences(data, b".") else None

    def _cells(self, data: bytes, numbers: frozenset[str], gaps: list[str], quoted: bool) -> pl.DataFrame | None:
        try:
            cells = pl.read_csv(
                data,
                has_header=False,
                separator=self.delimiter,
                schema={name: pl.Float64 if name in numbers else pl.String for name in self.names},
                quote_char='"' if quoted else None,
                null_values=gaps or None,
                decimal_comma=self.decimal == ",",
            )
        except pl.exceptions.PolarsError:
            return None
        # Text is searched several times, which is quicker in one piece. Numbers are only copied out.
        return pl.DataFrame([column.rechunk() if column.dtype == pl.String else column for column in cells])


def _unquoted(byte: int, codes: AnyArray, quotes: Indices) -> Indices:
    found = np.flatnonzero(codes == byte)
    return np.compress(np.searchsorted(quotes, found) % 2 == 0, found)
