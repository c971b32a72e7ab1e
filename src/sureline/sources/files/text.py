"""Delimited text: CSV, TSV and space-separated."""

import csv
import io
import re
import sys
from collections import Counter
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from dataclasses import replace
from itertools import accumulate, islice, takewhile
from pathlib import Path
from statistics import median_high

import charset_normalizer

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.language import _
from sureline.names import listed, name_key
from sureline.notes import Note
from sureline.notes.reading import FileRead, RowNames
from sureline.sources.files.layout import ROWS_TO_LOOK_AT, Grid, find_layout, shape
from sureline.sources.files.options import DELIMITERS, ReadOptions, delimiter_name
from sureline.sources.files.sheet import Chunk, Header, Sheet, table_chunk
from sureline.sources.files.stretches import RegularReader, stretches
from sureline.table.rows import map_in_order

DETECTION_BYTES = 2**22
PARSERS = 2  # threads; more would cost memory, and polars uses all the cores anyway


def open_text(path: Path, label: str, options: ReadOptions) -> Sheet:
    encoding = options.encoding or _detect_encoding(path)
    with _decoding(label, encoding):
        start, share = next(stretches(path, encoding))
        head = start.decode("utf-8-sig")
    if "\0" in head:
        raise SurelineError(
            _(
                "{file} is not {encoding} text: it holds NUL bytes. Give a workbook or a Parquet file its proper "
                "extension, and for text give {option}.",
                file=label,
                encoding=encoding,
                option=option("encoding"),
            )
        )
    delimiter = DELIMITERS.get(options.delimiter or "") or _detect_delimiter(head)
    grid = _grid(head, delimiter, 1, label)
    grid = _with_whole_titles(grid) if delimiter == " " else grid
    top = next((r for r, row in enumerate(grid) if row and not row[0].startswith("#")), 0)
    if top and options.header_row != 0:
        grid[top - 1] = uncommented(grid[top - 1], grid[top], options.expected)
    notes: tuple[Note, ...] = ()
    if has_row_names(grid, top, head, options, label):
        notes = () if f'"{grid[top][0]}"' in head else (RowNames(grid[top][0]),)  # quotes are a sure sign of R
        grid[top].insert(0, "")
    layout = find_layout(grid, options, label)
    rows = [grid[r] for r in layout.header]
    header = Header.of(rows, max(map(len, rows or grid[layout.start : layout.start + 5] or grid)), label)
    # Japanese spreadsheets never use a decimal comma; European ones save with semicolons or tabs.
    usual_decimal = "." if delimiter in ", " or re.search("[ぁ-ヿ一-鿿]", head[:2000]) else None

    def careful(grid: Grid, first_row: int, span: range) -> Chunk:
        chunk = table_chunk(grid, first_row, replace(layout, span=span), header.names, label)
        for number in chunk.rows.tolist() if delimiter == " " else ():
            if 0 < len(row := grid[number - first_row]) < len(header.names) and not row[0].startswith("#"):
                raise SurelineError(
                    _(
                        "Row {row} of {file} has {cells} of the {width} cells, and with spaces between cells there is "
                        "no telling which is missing. Write NA in the gap, or give {delimiter} or {rows}.",
                        row=number,
                        file=label,
                        cells=len(row),
                        width=len(header.names),
                        delimiter=option("delimiter"),
                        rows=option("rows"),
                    )
                )
        return chunk

    first = replace(careful(grid, 1, layout.span), share_done=share)
    # Where the rows asked for come later, the earlier ones show what the columns hold.
    shown = (first if len(first.rows) else careful(grid, 1, range(1, len(grid)))).cells

    def chunks(numeric: Collection[str], decimal: str | None) -> Iterator[Chunk]:
        yield first
        if share == 1:
            return
        regular = RegularReader.like(shown, delimiter, numeric, decimal, layout.block.gaps)
        chunk, row, span = first, len(grid) + 1, layout.span
        later = islice(stretches(path, encoding), 1, None)
        with _decoding(label, encoding):
            for quick, data, done in map_in_order(lambda each: (regular.read(*each), *each), later, PARSERS):
                if span.stop == sys.maxsize and chunk.aside.get("outside row"):
                    span = range(0)  # once the table has ended, no later row is part of it
                n = 0 if quick is None else len(quick.rows) + quick.blank_lines
                if quick is not None and row in span and row + n - 1 in span:
                    chunk = replace(quick, rows=quick.rows + row)
                else:
                    lines = _grid(data.decode(), delimiter, row, label)
                    n, chunk = len(lines), careful(lines, row, span)
                row += n
                yield replace(chunk, share_done=done)

    read = FileRead(label, encoding.lower(), delimiter_name(delimiter), header_rows=tuple(r + 1 for r in layout.header))
    return Sheet(read, header, shown, chunks, layout, usual_decimal, notes)


def _detect_encoding(path: Path) -> str:
    with path.open("rb") as file:
        start = file.read(DETECTION_BYTES)
        start += file.readline()[:-1]  # so as not to end within a character
    # A table is no prose, so no reading is ruled out for looking odd. Valid Unicode does not arise by accident.
    matches = charset_normalizer.from_bytes(
        start, cp_isolation=["utf_8", "utf_16", "cp932", "cp1252"], threshold=100, chunk_size=32
    )
    best = min(matches, key=lambda match: not match.encoding.startswith("utf"), default=None)
    return "utf-8" if best is None else best.encoding.replace("_", "-") + "-sig" * (best.bom and "8" in best.encoding)


def _detect_delimiter(head: str) -> str:
    lines = (re.sub(" +", " ", line.strip(" ")) for line in islice(io.StringIO(head), 100) if line.strip())
    starts = accumulate(line for line in lines if len(line) < 20_000)
    whole = [start for start in starts if len(start) < 20_000 and start.count('"') % 2 == 0]
    sample = whole[-1] if whole else head[:20_000]
    if _has_spaced_body(sample):
        return " "
    if _has_only_commas(sample):
        return ","
    import clevercsv  # which takes an eighth of a small command's time

    dialect = clevercsv.Sniffer().sniff(sample, delimiters=list(DELIMITERS.values()))
    # One name over words alone is a column of labels, such as New York.
    is_list = dialect and dialect.delimiter == " " and not re.search(r"\A.* |\s-?\.?\d", sample)
    return "," if is_list else (dialect and dialect.delimiter) or ","


def _has_only_commas(sample: str) -> bool:
    """Equally many on every line, and nothing else that could part the cells, such as a space beside a number."""
    bare = re.sub('"[^"]*"', "", sample)
    counts = {line.count(",") for line in bare.splitlines()}
    return len(counts) == 1 and counts != {0} and not re.search(r"[;\t|]|\d | -?\d", bare)


def _has_spaced_body(sample: str) -> bool:
    """Whether most lines are equally many cells, some of them numbers, with only spaces between them.

    The commas of a title above them then count for nothing.
    """
    rows = [line.split(" ") for line in sample.splitlines() if not re.search(r"[,;\t|]", line)]
    widths = Counter(len(row) for row in rows if len(row) > 1 and "number" in map(shape, row))
    return any(
        count > max(sample.count("\n") / 2, 2) and any(len(row) == width and "word" in map(shape, row) for row in rows)
        for width, count in widths.most_common(1)
    )


def _with_whole_titles(grid: Grid) -> Grid:
    """Where spaces part the cells, they part a title's words too. Above the header, such a line is one cell again."""
    top = grid[:ROWS_TO_LOOK_AT]
    width = median_high(map(len, filter(None, top))) if any(top) else 0
    fitting = [r for r, row in enumerate(top) if len(row) == width and not any(cell.endswith(",") for cell in row)]
    data = next((k for k, r in enumerate(fitting) if "number" in map(shape, top[r])), 0)
    header = fitting[0] if data else 0
    titles = [[" ".join(row)] if len(row) > width or "," in "".join(row) else row for row in grid[:header]]
    return titles + grid[header:]


@contextmanager
def _decoding(label: str, encoding: str) -> Iterator[None]:
    try:
        yield
    except UnicodeError:
        raise SurelineError(
            _(
                "{file} is not {encoding} text throughout. Give {option} (cp932 for Japanese Excel, cp1252 for "
                "Western), or save it again as 'CSV UTF-8'.",
                file=label,
                encoding=encoding,
                option=option("encoding"),
            )
        ) from None


def _grid(text: str, delimiter: str, first_row: int, label: str) -> Grid:
    lines: Iterator[str] = io.StringIO(text)
    if delimiter == " ":
        lines = (line.replace("\t", " ").replace("\u3000", " ").strip() + "\n" for line in lines)
    else:
        lines = (re.sub(f'" +(?=[{delimiter}\n])', '"', line) if '" ' in line else line for line in lines)
    csv.field_size_limit(max(csv.field_size_limit(), len(text)))
    grid: Grid = []
    try:
        grid.extend(csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True))
    except csv.Error as error:
        raise SurelineError(
            _(
                "Row {row} of {file} has a quote that is not closed properly ({reason}). Close it, and double any "
                "quote inside a quoted value.",
                row=first_row + len(grid),
                file=label,
                reason=error,
            )
        ) from None
    return grid


_COUNTER = re.compile(
    r"(?i)(.*[\W_])?(id|n[or]?|i|index|row|#|t|time|da(y|te)|trial|run|sample|subject|obs)\.?|.*番号|日付?|回"
)
_REMARKS = re.compile(r"(?i)(note|comment|remark|memo)s?|備考|メモ")


def uncommented(comment: list[str], first: list[str], expected: tuple[str, ...]) -> list[str]:
    """The names in a comment that has one for each of the values right below it; any other comment as it is."""
    if not comment or comment[0] in expected or "word" in map(shape, first) or re.search("[:=]|^# of", comment[0]):
        return comment
    names = list(filter(None, [comment[0].lstrip("# "), *comment[1:]]))
    return names if len(names) == len(first) > 1 else comment


def has_row_names(grid: Grid, top: int, text: str, options: ReadOptions, label: str) -> bool:
    """`top` is the first row that is no comment. A delimiter at the end of each row of data can look the same."""
    names, body = grid[top] if grid else [], list(takewhile(bool, grid[top + 1 : top + 200]))
    if not body or options.header_row not in (None, top + 1) or any(len(row) != len(names) + 1 for row in body):
        return False
    first, second = list(zip(*body, strict=True))[:2]
    if len(set(first)) < len(first) or not all(names) or "number" in map(shape, names[:1]):
        return False
    if len(names) == 1 and "number" not in {shape(cell) for cell in body[0][1:]}:
        return False  # a title, above a header of two names
    is_counted = first == tuple(str(k + 1) for k in range(len(first)))
    is_quoted, is_full = re.search(r'"\n"\d+"[^"]{2}', text[:20_000]) is not None, any(row[-1] for row in body)
    # A name such as id may be that of the first cells, unless the second are in order too.
    is_running = is_full and second == tuple(sorted(second, key=lambda cell: (len(cell), cell)))
    is_named = _COUNTER.fullmatch(names[0]) and not is_running
    if not is_quoted and (is_named or any(shape(cell) == "number" and not cell.isdigit() for cell in first)):
        return False
    # R puts quotes round its names by default, and none of them has a space.
    is_run_together = len(" ".join(names).split()) == len(body[0]) and '"' not in text[:20_000]
    numbers = [int(cell) for cell in first if cell.isdecimal()]
    if is_full and not is_quoted and (is_run_together or numbers != sorted(numbers)):
        raise SurelineError(
            _(
                "The rows of {file} have {cells} cells, but its header has only {names}: {header}. "
                "Give every column a name, with the delimiter between each two.",
                file=label,
                cells=len(body[0]),
                names=len(names),
                header=listed(map(repr, names)),
            )
        )
    if is_quoted or is_full or (is_counted and _REMARKS.fullmatch(names[-1])):
        return True
    if is_counted and len(names) > 2 and name_key(names[-1]) not in map(name_key, options.expected):
        raise SurelineError(
            _(
                "The rows of {file} have one cell more than its header, so either they start with R's row names or "
                "{column!r} counts them and they end in a spare delimiter. Add a name at the start or end of the "
                "header.",
                file=label,
                column=names[0],
            )
        )
    return False
