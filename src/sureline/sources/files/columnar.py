"""Files whose columns have types of their own: Parquet, and those of SPSS, Stata and SAS."""

import json
import re
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import polars as pl

from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.formatting import Kind
from sureline.language import _, sentences
from sureline.notes.reading import PROGRAMS, FileRead
from sureline.sources.files.options import ReadOptions
from sureline.sources.files.sheet import Chunk, Header, Sheet
from sureline.sources.frames import INDEX_NAMES, nameless
from sureline.table.batch import batch_rows
from sureline.table.labels import label_text
from sureline.table.table import Column

CELLS_PER_READ = 2**23
MOST_CELLS = 50_000_000  # of a file that pyreadstat reads, which makes a Python object of each


def open_parquet(path: Path, label: str, span: range, part: range | None) -> Sheet:
    """`part` is the rows to read, counting from 0. In `span`, row 1 is the header, as it would be in a spreadsheet."""
    with _scanned(path, label) as table:
        head = table.head(2000).collect()
        with path.open("rb") as file:
            index = json.loads(pl.read_parquet_metadata(file).get("pandas", "{}")).get("index_columns", [])
    whole = range(count_rows(path, label)) if part is None else part
    part = range(max(whole.start, span.start - 2), min(whole.stop, span.stop - 2))

    def chunks(*unused: object) -> Iterator[Chunk]:
        step = max(CELLS_PER_READ // max(head.width, 1), batch_rows(head.width))
        for start in part[::step] or [part.start]:
            with _scanned(path, label) as table:
                cells = table.slice(start, len(part[start - part.start :][:step])).collect()
            yield Chunk(cells, np.arange(len(cells)) + start + 2, (start + len(cells)) / max(part.stop, 1))

    # A pandas index is no feature, with a name or without.
    header = Header(head.columns, frozenset(n for n in head.columns if n.startswith(INDEX_NAMES) or n in index))
    return Sheet(FileRead(label), header, head, chunks)


def count_rows(path: Path, label: str) -> int:
    with _scanned(path, label) as table:
        return int(table.select(pl.len()).collect().item())


@contextmanager
def _scanned(path: Path, label: str) -> Iterator[pl.LazyFrame]:
    try:
        with path.open("rb") as file:  # polars would take a name for a pattern, and refuse one that is not UTF-8
            yield pl.scan_parquet(file)
    except (pl.exceptions.PolarsError, pl.exceptions.PanicException) as error:
        reason = str(error).splitlines()[0]
        raise SurelineError(
            _("{file} cannot be read as Parquet ({reason}). Export it again.", file=label, reason=reason)
        ) from None


def open_statistical(path: Path, label: str, options: ReadOptions) -> Sheet:
    """An SPSS, Stata or SAS file, whole. The cells keep their codes, and those declared missing are gaps."""
    table, meta = _read_statistical(path, label, options.encoding)
    value_labels = {
        name: _distinct_labels(labels, table[name].dtype == pl.String)
        for name, labels in meta.variable_value_labels.items()
    }
    declared = {}
    for name, labels in value_labels.items():
        codes = {code for code in nameless(table[name]).drop_nulls().unique() if code != ""}
        # Labels on a few values, such as the two ends of a scale, leave it a measurement.
        kind: Kind = "category" if 2 * len(codes & labels.keys()) > len(codes) else "number"
        levels = tuple(labels.get(code) or label_text(code) for code in sorted(codes | labels.keys()))
        declared[name] = Column(name, kind, levels, meta.variable_measure.get(name) == "ordinal")
    rows = range(len(table))[max(options.span.start - 2, 0) : max(options.span.stop - 2, 0)]
    chunk = Chunk(table.slice(rows.start, len(rows)), np.arange(rows.start, rows.stop) + 2)
    return Sheet(
        FileRead(label),
        Header(table.columns),
        table,
        lambda *_: iter([chunk]),
        value_labels=value_labels,
        declared=declared,
    )


def _read_statistical(path: Path, label: str, encoding: str | None) -> tuple[pl.DataFrame, Any]:
    import pyreadstat

    suffix = path.suffix.lower()
    reader = getattr(pyreadstat, "read_" + {".zsav": "sav", ".xpt": "xport"}.get(suffix, suffix[1:]))
    keywords = {"output_format": "polars"} | ({"encoding": encoding} if encoding and suffix != ".por" else {})

    def read(reader: Any, path: Path, **more: object) -> Any:
        with path.open("rb") as file:
            return reader(file, **keywords, **more)

    try:
        if door() == "page" and _crashes(reader.__name__, path, path.stat().st_mtime_ns):
            raise ValueError(_("it is damaged"))
        most_rows = MOST_CELLS // max(read(reader, path, metadataonly=True)[1].number_columns, 1)
        table, meta = read(reader, path, row_limit=most_rows + 1)
        # SAS keeps value labels in a catalogue beside the data.
        catalogues = [path.with_suffix(".sas7bcat"), path.with_name("formats.sas7bcat")] * (suffix == ".sas7bdat")
        if catalogue := next(filter(Path.is_file, catalogues), None):
            formats = read(pyreadstat.read_sas7bcat, catalogue)[1].value_labels
            used = {name: re.sub(r"\d*\.\d*$", "", each) for name, each in meta.variable_to_label.items()}
            meta.variable_value_labels = {name: formats[each] for name, each in used.items() if each in formats}
    except (pyreadstat.ReadstatError, pyreadstat.PyreadstatError, ValueError, OverflowError) as error:
        remedy = _("Export it again.")
        if isinstance(error, UnicodeError) or "encoding" in str(error):
            remedy = _("Give {option} (cp932 for Japanese, cp1252 for Western).", option=option("encoding"))
        fault = _(
            "{file} cannot be read as a file of {program} ({reason}).",
            file=label,
            program=PROGRAMS[suffix],
            reason=error,
        )
        raise SurelineError(sentences(fault, remedy)) from None
    if len(table) > most_rows:
        raise SurelineError(
            _(
                "{file} has over {limit:,} cells, which is the limit for a file of {program}. "
                "Save only the columns needed, or export it as CSV.",
                file=label,
                limit=MOST_CELLS,
                program=PROGRAMS[suffix],
            )
        )
    return table, meta


@lru_cache(16)
def _crashes(reader: str, path: Path, changed: int) -> bool:
    """A damaged header can crash ReadStat, and a server must outlive that. So another process tries the file first."""
    trial = f"import sys, pyreadstat; pyreadstat.{reader}(sys.stdin.buffer, row_limit=1000, output_format='dict')"
    with path.open("rb") as file:
        status = subprocess.run([sys.executable, "-P", "-c", trial], stdin=file, capture_output=True).returncode
    return status not in (0, 1)  # 1 is an exception, which the real reading will explain


def _distinct_labels(labels: dict[Any, str], are_texts: bool) -> dict[Any, str]:
    """Two codes with one label stay two levels. A letter among numbers is a gap, such as Stata's .a."""
    uses = Counter(label.strip() for label in labels.values())
    return {
        code: text if uses[text] == 1 else f"{text} ({label_text(code)})"
        for code, label in labels.items()
        if (text := label.strip()) and isinstance(code, str) == are_texts
    }
