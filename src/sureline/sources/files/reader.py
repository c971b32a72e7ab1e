"""Reading chosen columns of one file as typed values, with an account of every row."""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
import numpy as np
import polars as pl

from sureline.arrays import Indices, Mask, Vector
from sureline.doors import asking, offering, option
from sureline.errors import SurelineError
from sureline.language import _, sentences
from sureline.names import name_key
from sureline.notes.reading import Aside, CellsRead, FileRead, Skipped, Way
from sureline.sources.files.cells import INVISIBLE, UNCOMPUTED, USUAL_GAPS, Gaps, decimal_mark, narrow, readings
from sureline.sources.files.layout import COLUMNS_TO_LOOK_AT, Row
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.parser import ColumnParser
from sureline.sources.files.sheet import Chunk, Sheet
from sureline.sources.files.sources import Source
from sureline.sources.files.totals import (
    PLACE,
    STATISTIC,
    SUMMARY_WORD,
    UNDER_MEAN,
    Totals,
    closing_statistics,
    statistic,
)
from sureline.sources.frames import nameless
from sureline.table.batch import Values
from sureline.table.rows import announce
from sureline.table.table import CONTENTS, Column

SUMMED_COLUMNS = 8  # columns of numbers in which totals are sought, in a large file

MOST_GAP_CODES = 3  # more words than this among numbers are labels
_CODE = re.compile(r"[A-Za-z]+-?\d+|\d+[A-Fa-f]|0\d+")  # B12, 3a or 007


@dataclass(frozen=True)
class TypedChunk:
    cells: pl.DataFrame
    rows: Indices
    values: dict[str, Values]
    not_data: dict[int, Aside]  # by index in the chunk: what the row is, if not data
    strays: dict[int, list[tuple[Column, str]]]  # by index in the chunk: cells that are not of their column's kind


class Reader:
    def __init__(
        self, source: Source, sheet: Sheet, columns: Sequence[Column], options: ReadOptions, codes: Collection[str] = ()
    ) -> None:
        """`codes` names the columns whose numbers only stand for labels."""
        self.source, self.sheet, self.columns, self.gaps = source, sheet, columns, Gaps.of(options)
        self.names = {column.name: sheet.find(column.name) for column in columns}
        shapes = dict(zip(sheet.header.names, sheet.layout.block.shapes if sheet.layout else [], strict=False))
        numbers = {name for name, shape in shapes.items() if shape == "number"}
        chosen = {self.names[column.name] for column in columns if column.kind == "number"}
        self.decimal = options.decimal or decimal_mark(sheet.head[list(chosen | numbers)], sheet.usual_decimal)
        self.parsers = [
            ColumnParser(c, options, self.decimal, c.name in codes, sheet.value_labels.get(self.names[c.name], {}))
            for c in columns
        ]
        amounts = [name for name, shape in shapes.items() if shape in ("number", "measure") and options.rows is None]
        summed = amounts[: SUMMED_COLUMNS if source.stamp[0] > 2**20 else None]
        self.summed = [ColumnParser(Column(name), options, self.decimal) for name in summed]
        numeric = frozenset(self.names[column.name] for column in columns if column.kind != "category")
        self.row_filter = RowFilter(sheet.layout.above if sheet.layout else [], numeric, bool(numbers or numeric))
        self.skipped = {"empty row": Skipped("empty row", 0)}

    @property
    def description(self) -> FileRead:
        """What was read and how, once all the chunks have been."""
        by_way: dict[tuple[Way, str], list[str]] = {}
        for parser in self.parsers:
            for way in parser.ways:
                by_way.setdefault((way, (parser.unit or "") * (way == "unit")), []).append(parser.name)
        skipped = tuple(each for each in self.skipped.values() if each.count)
        cells = tuple(CellsRead(tuple(names), *way) for way, names in by_way.items())
        return msgspec.structs.replace(self.sheet.read, skipped=skipped, cells=cells)

    def chunks(self, *, keep_text: bool = False) -> Iterator[TypedChunk]:
        """With `keep_text`, the cells stay as the user typed them, and no row of a chunk counts as skipped."""
        text = {self.names[each.name] for each in self.parsers if each.kind != "number" or each.holds_codes}
        numeric = set() if keep_text else set(self.sheet.header.names) - text
        for chunk in self.sheet.chunks(numeric, self.decimal):
            announce(_("Reading {file}", file=self.sheet.label), chunk.share_done)
            self._count("empty row", [0] * chunk.blank_lines)
            for what, rows in chunk.aside.items():
                self._count(what, rows)
            yield self._typed(chunk)
        self.source.check_unchanged()

    def clean_chunks(self) -> Iterator[tuple[Indices, dict[str, Values]]]:
        """The row numbers and values of the data rows. A stray cell is an error.

        A total near the top of a large file is known only at its end. The caller then drops `row_filter.late_totals`.
        """
        sentinels = {
            p.name: SentinelValues(p.value_labels) for p in self.parsers if p.kind == "number" and not self.gaps.given
        }
        for chunk in self.chunks():
            if chunk.strays:
                self.source.check_unchanged()
                raise self._stray(chunk)
            for row, what in sorted(chunk.not_data.items()):
                self._count(what, [int(chunk.rows[row])])
            data: Mask | slice = (
                ~np.isin(chunk.rows, chunk.rows[list(chunk.not_data)]) if chunk.not_data else slice(None)
            )
            rows, values = chunk.rows[data], {name: each[data] for name, each in chunk.values.items()}
            for name, watch in sentinels.items() if len(rows) else ():
                watch.add(np.asarray(values[name]), rows)
            yield rows, values
        self._count("totals row", self.row_filter.late_totals)
        label, labelled = self.sheet.label, [] if self.gaps.given else self.parsers
        gaps = self._gaps_in_use()
        doubts = [watch.doubt(name, label, gaps) for name, watch in sentinels.items()]
        doubts += [region_doubt(each.name, set(each.labels.spellings[:300]), label, gaps) for each in labelled]
        if self.row_filter.doubtful:
            rows_given = f"{self.sheet.layout.start + 1 if self.sheet.layout else 2}:"
            message = _(
                "Row {row} of {file} looks like a total or a mean, but could be data. Remove it or, if every row is "
                "data, give {option}.",
                row=self.row_filter.doubtful,
                file=label,
                option=option("rows", rows_given),
            )
            doubts.append(offering(message, "rows", {rows_given: _("Every row is data.")}))
        if doubt := next(filter(None, doubts), None):
            raise doubt

    def _count(self, what: Aside, rows: Sequence[int]) -> None:
        if rows:
            so_far = self.skipped.get(what, Skipped(what, 0, rows[0]))
            self.skipped[what] = Skipped(what, so_far.count + len(rows), min(so_far.first_row, rows[0]))

    def _gaps_in_use(self) -> list[str]:
        """Among labels. Advice to give a spelling of a gap repeats these, since it replaces them."""
        spellings = {narrow(each) for parser in self.parsers for each in parser.labels.spellings[:1000]}
        used = self.gaps.among_labels if self.gaps.given else spellings & self.gaps.among_labels
        return sorted(used - {""}) or ["NA"]

    def _stray(self, chunk: TypedChunk) -> SurelineError:
        """Of the first. The remedy depends on what the cell looks like, and on the strays beside and below it."""
        first = min(chunk.strays)
        (column, cell), row = chunk.strays[first][0], chunk.rows[first]
        name, file = column.name, self.sheet.label
        if cell == UNCOMPUTED:
            return SurelineError(
                _(
                    "{column!r} in row {row} of {file} is a formula whose value was never stored. Open the workbook "
                    "in a spreadsheet, let it calculate, and save it.",
                    column=name,
                    row=row,
                    file=file,
                )
            )
        fault = _(
            "{column!r} is a column of {kind}, but row {row} of {file} has {cell!r}, which is not like the others.",
            column=name,
            kind=column.unit or CONTENTS[column.kind],
            row=row,
            file=file,
            cell=str(cell)[:60],
        )
        cell, categorical = narrow(str(cell))[:60], option("categorical")
        as_labels = {(name,): _("The column holds labels.")}
        if re.fullmatch(r"[<>≤≥≦≧]=?\s*[\d.,]+|[\d.,]+(?:\+|未満|以[上下])", cell):
            remedy = _(
                "It is a limit, and leaving such rows out would bias the fit. Replace it with a number, or fit with "
                "{categorical} if the column holds labels.",
                categorical=categorical,
            )
            return offering(sentences(fault, remedy), "categorical", as_labels)
        by_point, by_comma, unit = readings(pl.Series([cell])).row(0)
        if unit == "" and (by_point is None) != (by_comma is None):
            remedy = _(
                "Correct it, or give {decimal} if the file mixes marks. If it is a list, fit with {categorical}.",
                decimal=option("decimal", self.decimal or "."),
                categorical=categorical,
            )
            return offering(sentences(fault, remedy), "categorical", as_labels)
        if len({text for each, text in chunk.strays[first] if not re.search(r"\d", str(text))}) > 1:
            remedy = _(
                "That row does not look like data. Delete it, or choose the data with {rows}.", rows=option("rows")
            )
            return SurelineError(sentences(fault, remedy))
        below = {str(text) for cells in chunk.strays.values() for each, text in cells if each.name == name}
        if sum(not re.search(r"\d", text) for text in below) > MOST_GAP_CODES or _CODE.fullmatch(cell):
            remedy = _(
                "If the column holds labels, fit with {categorical}. If not, correct it.", categorical=categorical
            )
            return offering(sentences(fault, remedy), "categorical", as_labels)
        if column.kind == "number" and (by_point, by_comma) != (None, None):
            return SurelineError(sentences(fault, _("Write the whole column in one unit, and in one way.")))
        if re.search("[1-8]", cell):  # zeros and nines, as in 9999-99-99, may mark a gap
            return SurelineError(sentences(fault, _("Correct it.")))
        gaps = (cell, *self._gaps_in_use())
        remedy = _("If it marks a gap, give {na}. If not, correct it.", na=option("na", list(gaps)))
        return offering(sentences(fault, remedy), "na", {gaps: _("It marks a gap.")})

    def _typed(self, chunk: Chunk) -> TypedChunk:
        parsed = [(each.column, each.parse(chunk.cells[self.names[each.name]])) for each in self.parsers]
        not_data: dict[int, Aside] = {}
        if self.sheet.layout:
            known = {self.names[column.name]: each for column, each in parsed if column.kind == "number"}
            found = (known.get(each.name) or each.parse(chunk.cells[each.name]) for each in self.summed)
            numbers: list[Vector] = [np.asarray(each.values) for each in found]
            spellings = {self.names[p.name]: p.labels.spellings for p in self.parsers if p.kind == "category"}
            not_data = self.row_filter.classify(chunk, numbers, spellings)
        strays: dict[int, list[tuple[Column, str]]] = {}
        for column, each in parsed:
            cells = chunk.cells[self.names[column.name]]
            if ambiguous := each.ambiguous.keys() - not_data:
                row = min(ambiguous)
                question = _(
                    "{cell!r} in column {column!r}, row {row} of {file}, is ambiguous. Choose how to read it:",
                    cell=cells[row],
                    column=column.name,
                    row=chunk.rows[row],
                    file=self.sheet.label,
                )
                raise asking(question, *each.ambiguous[row])
            for row in each.strays:
                if row not in not_data:
                    strays.setdefault(row, []).append((column, cells[row]))
        return TypedChunk(chunk.cells, chunk.rows, {c.name: each.values for c, each in parsed}, not_data, strays)


_FOOTNOTE = re.compile(r"(?i)[#*※]|```|(?:source|notes?|end)\b|>>|[(（]?注|出典|資料|備考|以上|.*\S\s+\S+\s+\S")
TAIL = 12  # rows at the end, where summaries and footnotes are

# By column, where known: its distinct texts, which are quicker to search.
DistinctTexts = Mapping[str, pl.Series]


@dataclass
class RowFilter:
    """Goes through one file's chunks in order."""

    above: Sequence[Row]  # the header and titles
    numeric: frozenset[str]  # columns that are read as numbers, dates or times
    has_values: bool
    totals: Totals = field(default_factory=Totals)
    late_totals: list[int] = field(default_factory=list)  # rows of earlier chunks that the last showed to be totals
    doubtful: int | None = None  # a row that is labelled as a total, and is not shown to be one

    def classify(self, chunk: Chunk, numbers: Sequence[Vector], spellings: DistinctTexts) -> dict[int, Aside]:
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

    def _totals(self, chunk: Chunk, at: Indices, numbers: Sequence[Vector], spellings: DistinctTexts) -> list[int]:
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
            self.late_totals = np.setdiff1d(totals, rows).tolist()
            found |= set(np.flatnonzero(np.isin(chunk.rows[at], totals)).tolist())
            # Once a table has been summed up, no more data follows.
            found |= set(range(min(found & set(range(start, len(at))), default=len(at)), len(at)))
            self.doubtful = min(set(doubtful) - set(chunk.rows[at[list(found)]].tolist()), default=None)
        return at[sorted(found)].tolist()  # type: ignore[no-any-return]

    def _labels(self, cells: pl.DataFrame, spellings: DistinctTexts) -> tuple[dict[int, str], list[int]]:
        """The rows with a word like Total, and those where it takes the place of a value, so cannot be a label."""
        labels: dict[int, str] = {}
        certain = []
        for j, name in enumerate(cells.columns[:COLUMNS_TO_LOOK_AT]):
            column, known = nameless(cells[name]), spellings.get(name)
            if known is not None and len(known) < len(column) / 2 and not known.str.contains(SUMMARY_WORD).any():
                continue
            if column.dtype == pl.String and (j < 2 or name not in self.numeric):
                rows = column.str.contains(SUMMARY_WORD).arg_true()
                keys = {cell: name_key(cell) for cell in column.gather(rows).unique()}
                words = dict(zip(rows, map(keys.__getitem__, column.gather(rows)), strict=True))
                if "全国" in keys.values() and column.str.contains(PLACE).any():
                    self.totals.has_places = True
                means = {cell for cell, key in keys.items() if re.search("mean|average|avg|平均", key)}
                under = _under(column, column.is_in(means).arg_true()) if means else {}
                if name in self.numeric:
                    certain += [k for k, word in words.items() if statistic(word) in ("sum", "mean") and word != "all"]
                    certain += under
                labels = words | labels | under
        return labels, certain

    def _repeats(self, cells: pl.DataFrame) -> list[int]:
        """Where files were joined. Among labels alone, a row can spell the header and be data."""
        found: list[int] = []
        for row in self.above if all(dtype == pl.String for dtype in cells.dtypes) else ():
            keys, j = list(map(name_key, row)), max((j for j, c in enumerate(row[: cells.width]) if c), default=0)
            text = nameless(cells[:, j]).str.normalize("NFKC").str.strip_chars(INVISIBLE).str.to_lowercase()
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
        if row not in found and (text == "```" or any(map(str.isalpha, text))) and not USUAL_GAPS.has(text):
            is_title = found.get(row + 1) == "repeated header" and found.get(row - 1) != "repeated header"
            if text.startswith(("# ", "※")) or is_title or (row in at_end and _FOOTNOTE.match(text[:200])):
                remarks.append(row)
    return remarks


def _filled_counts(cells: pl.DataFrame) -> Vector:
    """Exact up to 2, which is all that tells a row of data from an empty row or a remark."""
    counts = np.zeros(len(cells))
    for column in sorted(map(nameless, cells), key=lambda column: column.dtype == pl.String):
        rows = np.flatnonzero(counts < 2)
        if len(rows) == 0:
            break
        some = column if len(rows) == len(cells) else column.gather(rows)
        filled = some.str.strip_chars(INVISIBLE).fill_null("") != "" if some.dtype == pl.String else some.is_not_null()
        counts[rows] += filled.to_numpy()
    return counts


_SENTINEL = re.compile(r"-?99+(\.(0|9+))?|-?99+[78]\.0|-(88+|77+)\.0|-999\.25|(-9|-?3276[78]|65535)\.0|.*e\+3\d")
_PLACES = {"EU", "EMEA", "APAC", "LATAM", "AF", "OC", "ASIA", "ZA", "BW", "ZW", "US", "JP", "GB"}


@dataclass
class SentinelValues:
    """Watches a column for a code such as -999 at either end of its range, and far from the other values."""

    labelled: Collection[float] = ()  # with a value label, such as 98 for "refused"
    codes: dict[float, int] = field(default_factory=dict)  # each with its first row
    low: float = np.inf  # of the other values
    high: float = -np.inf
    n_others: int = 0

    def add(self, values: Vector, rows: Indices) -> None:
        for _attempt in range(5):
            ends = float(np.fmin.reduce(values, initial=None)), float(np.fmax.reduce(values, initial=None))
            code = max(
                (end for end in ends if _SENTINEL.fullmatch(str(end)) or end in self.labelled), key=abs, default=None
            )
            if code is None or (values == code).all():
                break
            self.codes.setdefault(code, int(rows[np.argmax(values == code)]))
            values = np.where(values == code, np.nan, values)
        if code is None and not np.isnan(ends[0]):
            self.low, self.high = min(self.low, ends[0]), max(self.high, ends[1])
            self.n_others += int(np.count_nonzero(~np.isnan(values))) if self.codes else len(values)

    def doubt(self, name: str, label: str, gaps: list[str]) -> SurelineError | None:
        far = {
            str(code).removesuffix(".0"): row
            for code, row in self.codes.items()
            if max(self.low - code, code - self.high) >= (3 if abs(code) < 100 else 2) * (self.high - self.low)
            or code < 0 <= self.low
        }
        if not far or self.n_others < 5 or self.low == self.high:
            return None
        code, row = next(iter(far.items()))
        question = _(
            "{column!r} has {code} in row {row} of {file}, far from its other values ({low:g} to {high:g}), like a "
            "code for a gap. Choose one:",
            column=name,
            code=code,
            row=row,
            file=label,
            low=self.low,
            high=self.high,
        )
        return asking(question, "na", {(*far, *gaps): _("It marks a gap."), tuple(gaps): _("It is a real value.")})


def region_doubt(name: str, spellings: set[str], label: str, gaps: list[str]) -> SurelineError | None:
    """NA is also North America, and Namibia."""
    are_codes = all(re.fullmatch("[A-Z]{2,5}|", each) for each in spellings) and len(spellings) > 1
    is_named = spellings & _PLACES or re.search("(?i)region|continent|country|market|iso|地域|国", name)
    lacks_america = "Europe" in spellings and len(spellings) < 9 and not re.search("(?i)america|US", str(spellings))
    if "NA" not in spellings or not ((are_codes and is_named) or lacks_america):
        return None
    others = [gap for gap in gaps if gap != "NA"] or [""]
    question = _(
        "{column!r} of {file} has NA among codes of places, so it could be a gap or a place. Choose one:",
        column=name,
        file=label,
    )
    return asking(question, "na", {tuple(others): _("It is a place."), tuple(gaps): _("It marks a gap.")})
