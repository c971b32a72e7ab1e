"""Stretches of text that polars reads exactly as the careful reader would, and many times faster."""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
import polars as pl

from sureline.arrays import AnyArray, Indices
from sureline.sources.files.cells.gaps import Gaps
from sureline.sources.files.formats.stretches import occurrences
from sureline.sources.files.sheet import Chunk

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
            cells = head[name] if decimal == "." else head[name].str.replace_many([".", ","], ["?", "."])
            words = set(head[name].filter(cells.cast(pl.Float64, strict=False).is_null()))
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
        in_text = sum(c.str.count_matches(".", literal=True).sum() for c in cells if c.dtype == pl.String)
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
