"""Rows that are in the table but are not data: empty rows, repeated headers, totals and footnotes."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import Vector
from sureline.names import name_key
from sureline.sources.files.gaps import is_gap_among_numbers
from sureline.sources.files.sheet import Chunk
from sureline.sources.files.sums import Sums, Suspicion
from sureline.sources.files.tidying import INVISIBLE

_TOTAL = (
    r"(?i)^\W*(?:(?:grand\s*|sub\s*-?)?totals?|sum|summe|gesamt|totale|average|avg|mean|median|sd|stdev|std|min|max|"
    r"count|[合総小]?\s*計|総合計|平均値?|中央値|標準偏差|最[大小]値?)\W*$"
)
_ALWAYS_A_TOTAL = re.compile(r"(?i)sub\s*-?total|grand\s*total|[合総小]\s*計")
_FOOTNOTE = re.compile(r"(?i)[#*※]|(?:source|notes?|end)\b|注|出典|備考|以上|.*\S\s+\S+\s+\S")
TAIL = 8  # rows at the end, where summaries and footnotes are

Spellings = Mapping[str, pl.Series | None]  # by column, where known: its distinct texts, which are quicker to search


@dataclass
class Sweeper:
    """Goes through one file's chunks in order."""

    numeric: frozenset[str]  # columns known to hold numbers, dates or times
    sums: Sums = field(default_factory=Sums)
    word_uses: Counter[tuple[str, str]] = field(default_factory=Counter)  # by column and word

    def sweep(self, chunk: Chunk, numbers: Mapping[str, Vector], spellings: Spellings, is_last: bool) -> dict[int, str]:
        """What each row that is not data is, by its index in the chunk."""
        cells = chunk.cells
        filled = _filled_counts(cells)
        found = dict.fromkeys(np.flatnonzero(filled == 0).tolist(), "empty row")
        found |= dict.fromkeys(_repeated_headers(cells), "repeated header")
        tail = np.flatnonzero(filled > 0)[-TAIL:].tolist() if is_last else []
        if cells.width > 1:
            found |= dict.fromkeys(self._remarks(chunk, filled, tail), "remark row")
        tail = [row for row in tail if row not in found]
        labels = self._total_labels(cells, spellings)
        while tail and tail[-1] in labels and labels[tail[-1]][1]:
            found[tail.pop()] = "totals row"

        is_data = np.ones(len(cells), dtype=bool)
        is_data[list(found)] = False
        suspects: dict[int, Suspicion] = dict.fromkeys(tail[-1:], "last")  # its sums can go without a label
        suspects |= {row: "certain" if sure else "labelled" for row, (sure, _) in labels.items() if row not in found}
        return found | dict.fromkeys(self.sums.totals(numbers, is_data, suspects), "totals row")

    def _total_labels(self, cells: pl.DataFrame, spellings: Spellings) -> dict[int, tuple[bool, bool]]:
        """Rows with a word like Total. It can be a real label, as in a total knee replacement.

        For each: whether the word cannot be a label, and whether it is the only one in its column.
        """
        labels: dict[int, tuple[bool, bool]] = {}
        for j, column in enumerate(cells):
            known = spellings.get(column.name)
            if known is not None and len(known) < len(column) / 2 and not known.str.contains(_TOTAL).any():
                continue
            if column.dtype == pl.String and (j < 2 or column.name not in self.numeric):
                rows = column.str.contains(_TOTAL).arg_true().to_list()
                written = column.gather(rows).to_list()
                verdicts = self._verdicts(column.name, written)
                labels |= {row: verdicts[cell] for row, cell in zip(rows, written, strict=True) if cell in verdicts}
        return labels

    def _verdicts(self, name: str, written: list[str]) -> dict[str, tuple[bool, bool]]:
        words = {cell: name_key(cell) for cell in set(written)}
        self.word_uses.update((name, words[cell]) for cell in written)
        verdicts = {}
        for cell, word in words.items():
            certain, once = name in self.numeric or bool(_ALWAYS_A_TOTAL.search(word)), self.word_uses[name, word] == 1
            if certain or once or re.search("total|sum|計", word):
                verdicts[cell] = certain, once
        return verdicts

    def _remarks(self, chunk: Chunk, filled: Vector, tail: list[int]) -> list[int]:
        """Comments anywhere, and footnotes at the end: lone cells of text."""
        at_end = [row for k, row in enumerate(tail) if (filled[tail[k:]] == 1).all()]
        remarks = []
        for row in np.flatnonzero(filled == 1).tolist():
            text = next(str(cell).strip() for cell in chunk.cells.row(row) if str(cell or "").strip() or cell == 0)
            if is_gap_among_numbers(text) or not any(map(str.isalpha, text)):
                continue
            set_apart = row > 0 and (filled[row - 1] == 0 or chunk.rows[row] > chunk.rows[row - 1] + 1)
            if text.startswith(("# ", "※")) or (row in at_end and (set_apart or _FOOTNOTE.match(text))):
                remarks.append(row)
        return remarks


def _filled_counts(cells: pl.DataFrame) -> Vector:
    """Exact up to 2, which is all that tells a row of data from an empty row or a remark."""
    counts = np.zeros(len(cells))
    for column in sorted(cells, key=lambda column: column.dtype == pl.String):
        rows = np.flatnonzero(counts < 2)
        if len(rows) == 0:
            break
        some = column if len(rows) == len(cells) else column.gather(rows)
        filled = some.str.strip_chars(INVISIBLE).fill_null("") != "" if some.dtype == pl.String else some.is_not_null()
        counts[rows] += filled.to_numpy()
    return counts


def _repeated_headers(cells: pl.DataFrame) -> list[int]:
    if any(dtype != pl.String for dtype in cells.dtypes):
        return []
    last = next((column for column in reversed(cells.get_columns()) if not column.name.startswith("column")), None)
    suspects = [] if last is None else (last.str.strip_chars(INVISIBLE) == last.name).arg_true().to_list()
    names = [name_key(name) for name in cells.columns]
    return [
        row
        for row in suspects
        if all(not cell or name_key(cell.strip(INVISIBLE)) == n for cell, n in zip(cells.row(row), names, strict=True))
    ]
