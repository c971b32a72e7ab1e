"""Rows that are in the table but are not data: empty rows, repeated headers, totals and footnotes."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import Mask, Vector
from sureline.data.files.cells import INVISIBLE
from sureline.data.files.gaps import is_gap_among_numbers
from sureline.data.files.sheet import Chunk
from sureline.data.names import name_key

_TOTAL = (
    r"(?i)^\W*(?:(?:grand\s*|sub\s*-?)?totals?|sum|summe|gesamt|totale|average|avg|mean|median|sd|stdev|std|min|max|"
    r"count|[合総小]?\s*計|総合計|平均値?|中央値|標準偏差|最[大小]値?)\W*$"
)
_ALWAYS_A_TOTAL = re.compile(r"(?i)sub\s*-?total|grand\s*total|[合総小]\s*計")
_FOOTNOTE = re.compile(r"(?i)[#*※]|(?:source|notes?|end)\b|注|出典|備考|以上|.*\S\s+\S+\s+\S")
TAIL = 8  # rows at the end, where summaries and footnotes are


@dataclass
class Sweeper:
    """Goes through one file's chunks in order."""

    numeric: frozenset[str]  # columns known to hold numbers, dates or times
    sums: dict[str, float] = field(default_factory=dict)  # of the data so far, and next since the last total
    recent: dict[str, float] = field(default_factory=dict)
    n_data: int = 0

    def sweep(self, chunk: Chunk, numbers: Mapping[str, Vector], is_last: bool) -> dict[int, str]:
        """What each row that is not data is, by its index in the chunk."""
        cells = chunk.cells
        filled = _filled_counts(cells)
        found = dict.fromkeys(np.flatnonzero(filled == 0).tolist(), "empty row")
        found |= dict.fromkeys(_repeated_headers(cells), "repeated header")
        tail = np.flatnonzero(filled > 0)[-TAIL:].tolist() if is_last else []
        if cells.width > 1:
            found |= dict.fromkeys(self._remarks(chunk, filled, tail), "remark row")
        tail = [row for row in tail if row not in found]
        labels = self._total_labels(cells)
        while tail and tail[-1] in labels and labels[tail[-1]][1]:
            found[tail.pop()] = "totals row"

        is_data, start = np.ones(len(cells), dtype=bool), 0
        is_data[list(found)] = False
        # A last row of sums can go without a label.
        for row in sorted({*labels, *tail[-1:]} - set(found)):
            self._add(numbers, slice(start, row), is_data)
            certain = row in labels and labels[row][0]
            if certain or self._is_sum(numbers, row, is_data, labelled=row in labels):
                found[row], is_data[row], self.recent = "totals row", False, {}
            start = row
        self._add(numbers, slice(start, None), is_data)
        return found

    def _total_labels(self, cells: pl.DataFrame) -> dict[int, tuple[bool, bool]]:
        """Rows with a word like Total. It can be a real label, as in a total knee replacement.

        For each: whether the word cannot be a label, and whether it is the only one in its column.
        """
        labels = {}
        for j, column in enumerate(cells):
            if column.dtype == pl.String and (j < 2 or column.name not in self.numeric):
                rows = column.str.contains(_TOTAL).arg_true().to_list()
                words = [name_key(word) for word in column.gather(rows)]
                once = {word for word in set(words) if words.count(word) == 1}
                for row, word in zip(rows, words, strict=True):
                    certain = column.name in self.numeric or bool(_ALWAYS_A_TOTAL.search(word))
                    if certain or word in once or re.search("total|sum|計", word):
                        labels[row] = certain, word in once
        return labels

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

    def _add(self, numbers: Mapping[str, Vector], rows: slice, is_data: Mask) -> None:
        kept = is_data[rows]
        self.n_data += int(kept.sum())
        for name, values in numbers.items():
            part = values[rows] if kept.all() else values[rows][kept]
            total = float(part.sum())
            total = float(np.nansum(part)) if np.isnan(total) else total
            for sums in (self.sums, self.recent):
                sums[name] = sums.get(name, 0.0) + total

    def _is_sum(self, numbers: Mapping[str, Vector], row: int, is_data: Mask, labelled: bool) -> bool:
        values = {name: column[row] for name, column in numbers.items() if np.isfinite(column[row])}
        if not values or self.n_data < (2 if labelled else 5):
            return False
        # A sum stands out from what it adds up; without that, a last row like 1, 0 could match by chance.
        above = (np.abs(numbers[name][:row][is_data[:row]]) for name in values)
        stands_out = any(abs(v) > 2 * np.nanmax(a, initial=0) for v, a in zip(values.values(), above, strict=True))
        return (labelled or stands_out) and any(
            all(abs(value - sums.get(name, np.inf)) <= 1e-6 * abs(value) for name, value in values.items())
            for sums in (self.sums, self.recent)
        )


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
