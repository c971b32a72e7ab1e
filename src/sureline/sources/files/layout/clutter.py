"""Rows that are among the data but are not data: empty rows, repeated headers, remarks and totals."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
import polars as pl

from sureline.arrays import Indices, Vector
from sureline.names import name_key
from sureline.notes.reading import Aside
from sureline.sources.files.cells.gaps import INVISIBLE, Gaps
from sureline.sources.files.layout.block import COLUMNS_TO_LOOK_AT, Row
from sureline.sources.files.layout.totals import (
    STATISTIC,
    SUMMARY_WORD,
    UNDER_MEAN,
    Totals,
    closing_statistics,
    statistic,
)
from sureline.sources.files.sheet import Chunk

_FOOTNOTE = re.compile(r"(?i)[#*※]|(?:source|notes?|end)\b|>>|[(（]?注|出典|資料|備考|以上|.*\S\s+\S+\s+\S")
TAIL = 12  # rows at the end, where summaries and footnotes are

Spellings = Mapping[str, pl.Series | None]  # by column, where known: its distinct texts, which are quicker to search


@dataclass
class Sweeper:
    """Goes through one file's chunks in order."""

    above: Sequence[Row]  # the header and titles
    numeric: frozenset[str]  # columns that are read as numbers, dates or times
    has_values: bool
    totals: Totals = field(default_factory=Totals)
    late: list[int] = field(default_factory=list)  # rows of earlier chunks that the last showed to be totals
    doubtful: int | None = None  # a row that is labelled as a total, and is not shown to be one

    def sweep(self, chunk: Chunk, numbers: Sequence[Vector], spellings: Spellings) -> dict[int, Aside]:
        """What each row that is not data is, by its index in the chunk. Totals are sought among the `numbers`."""
        filled = _filled_counts(chunk.cells)
        found: dict[int, Aside] = dict.fromkeys(np.flatnonzero(filled == 0).tolist(), "empty row")
        found |= dict.fromkeys(self._repeats(chunk.cells), "repeated header")
        if chunk.cells.width > 1:
            tail = np.flatnonzero(filled > 0)[-TAIL:].tolist() if chunk.share_done == 1 else []
            found |= dict.fromkeys(_remarks(chunk, filled, tail, found), "remark row")
        if numbers:
            at = np.delete(np.arange(len(filled)), list(found))
            found |= dict.fromkeys(self._totals(chunk, at, numbers, spellings), "totals row")
        return found

    def _totals(self, chunk: Chunk, at: Indices, numbers: Sequence[Vector], spellings: Spellings) -> list[int]:
        labels, certain = self._labels(chunk.cells if len(at) == len(chunk.rows) else chunk.cells[at], spellings)
        matrix, start = np.stack(numbers), len(at)
        matrix = matrix if len(at) == len(chunk.rows) else matrix[:, at]
        for k in range(len(at))[: -TAIL - 1 : -1] if chunk.share_done == 1 else ():
            may_close = k in labels or 2 * np.isnan(matrix[:, k]).sum() > len(matrix)
            if not may_close and not any(re.match(STATISTIC, str(cell)) for cell in chunk.cells.row(at[k])):
                break
            start = k
        found = {*certain, *closing_statistics(matrix, labels, start)}
        if found:
            data = np.delete(np.arange(len(at)), list(found))
            labels = {int(np.searchsorted(data, k)): word for k, word in labels.items() if k not in found}
        rows = chunk.rows[at[data] if found else at]
        if len(rows):
            self.totals.add(rows, matrix[:, data] if found else matrix, labels)
        if chunk.share_done == 1 and self.totals.kept:
            totals, doubtful = self.totals.find()
            self.late = np.setdiff1d(totals, rows).tolist()
            found |= set(np.flatnonzero(np.isin(chunk.rows[at], totals)).tolist())
            # Once a table has been summed up, no more data follows.
            found |= set(range(min(found & set(range(start, len(at))), default=len(at)), len(at)))
            self.doubtful = min(set(doubtful) - set(chunk.rows[at[list(found)]].tolist()), default=None)
        return at[sorted(found)].tolist()  # type: ignore[no-any-return]

    def _labels(self, cells: pl.DataFrame, spellings: Spellings) -> tuple[dict[int, str], list[int]]:
        """The rows with a word like Total, and those where it takes the place of a value, so cannot be a label."""
        labels: dict[int, str] = {}
        certain = []
        for j, column in enumerate(cells[:, :COLUMNS_TO_LOOK_AT]):
            known = spellings.get(column.name)
            if known is not None and len(known) < len(column) / 2 and not known.str.contains(SUMMARY_WORD).any():
                continue
            if column.dtype == pl.String and (j < 2 or column.name not in self.numeric):
                rows = column.str.contains(SUMMARY_WORD).arg_true()
                keys = {cell: name_key(cell) for cell in column.gather(rows).unique()}
                words = dict(zip(rows, map(keys.__getitem__, column.gather(rows)), strict=True))
                means = {cell for cell, key in keys.items() if re.search("mean|average|avg|平均", key)}
                under = _under(column, column.is_in(means).arg_true()) if means else {}
                if column.name in self.numeric:
                    certain += [k for k, word in words.items() if statistic(word) in ("sum", "mean") and word != "all"]
                    certain += under
                labels = words | labels | under
        return labels, certain

    def _repeats(self, cells: pl.DataFrame) -> list[int]:
        """Where files were joined. Among labels alone, a row can spell the header and be data."""
        found: list[int] = []
        for row in self.above if all(dtype == pl.String for dtype in cells.dtypes) else ():
            keys, j = list(map(name_key, row)), max((j for j, c in enumerate(row[: cells.width]) if c), default=0)
            text = cells[:, j].str.normalize("NFKC").str.strip_chars(INVISIBLE).str.to_lowercase()
            suspects = (text == row[j].lower()).arg_true().to_list() if j < len(row) else []
            same = [k for k in suspects if _spells(cells.row(k), keys)]
            if self.has_values or (same == suspects and len(row) > 1 and 20 * len(same) < len(cells)):
                found += same
        return found


def _under(column: pl.Series, means: pl.Series) -> dict[int, str]:
    """The SD, SEM and n below each mean. A label on more rows than the means have, such as N, is a group's."""
    found: dict[int, str] = {}
    rows, below = means, column.shift(-1)
    while len(rows := rows.filter(below.gather(rows).str.contains(STATISTIC)) + 1):
        if column.is_in(column.gather(rows).implode()).sum() > len(means):
            break
        found |= dict.fromkeys(rows, UNDER_MEAN)
    return found


def _spells(cells: Sequence[str | None], keys: list[str]) -> bool:
    own = [name_key((cell or "")[:200].strip(INVISIBLE)) for cell in cells[:COLUMNS_TO_LOOK_AT]]
    return list(filter(None, own)) == list(filter(None, keys))


def _remarks(chunk: Chunk, filled: Vector, tail: list[int], found: Mapping[int, Aside]) -> list[int]:
    """Lone cells of text: comments anywhere, the title of a joined file, and footnotes at the end."""
    at_end = [row for k, row in enumerate(tail) if (filled[tail[k:]] == 1).all()]
    remarks = []
    for row in np.flatnonzero(filled == 1).tolist():
        text = next((cell.strip() for cell in chunk.cells.row(row) if isinstance(cell, str) and cell.strip()), "")
        if row not in found and any(map(str.isalpha, text)) and not Gaps().has(text):
            is_title = found.get(row + 1) == "repeated header" and found.get(row - 1) != "repeated header"
            if text.startswith(("# ", "※")) or is_title or (row in at_end and _FOOTNOTE.match(text[:200])):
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
