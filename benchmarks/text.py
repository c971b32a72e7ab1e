"""From 1 GB of CSV to standard errors, beside pandas with statsmodels, for several kinds of file."""

import json
import tempfile
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np
import polars as pl

from benchmarks.commands import best_runs, gigabytes, sureline_fit
from benchmarks.measure import duration, print_table, require

SIZE, CHUNK = 10**9, 50_000
SITES = ["京都", "大阪", "札幌", "東京", "福岡"]


def measurements(rng, start, width=20, classes=True):
    X = rng.standard_normal((width, CHUNK))
    y = np.linspace(-0.7, 0.7, width) @ X - 1 + rng.logistic(size=CHUNK)
    return pl.DataFrame({**{f"x{j}": x for j, x in enumerate(X)}, "y": (y > 0).astype(int) if classes else y})


def amounts(rng, start):
    return measurements(rng, start, classes=False)


def survey(rng, start):
    return measurements(rng, start, 10).with_columns(
        x3=pl.when(pl.Series(rng.random(CHUNK) > 0.01)).then("x3"),
        age=rng.integers(18, 90, CHUNK),
        site=pl.Series(SITES).gather(rng.integers(5, size=CHUNK)),
        plan=pl.Series(["basic", "plus", "pro"]).gather(rng.integers(3, size=CHUNK)),
    )


def log(rng, start):
    row = pl.int_range(start, start + CHUNK)
    return measurements(rng, start, 10).with_columns(
        id=pl.format("ORD-{}", row + 10**7),
        when=pl.from_epoch(1_600_000_000 + 13 * row),
        site=pl.Series(SITES).gather(rng.integers(5, size=CHUNK)),
    )


@dataclass(frozen=True)
class Kind:
    name: str
    rows: Callable
    written: dict = field(default_factory=dict)
    told: dict = field(default_factory=dict)  # to pandas; sureline is told nothing
    engine: str = "c"  # the faster of pandas's two on this kind of file


SHORT, WINDOWS = {"float_precision": 6}, {"float_precision": 6, "line_terminator": "\r\n"}
KINDS = [
    Kind("20 numbers in full, least squares", amounts),
    Kind(
        "20 numbers, 6 decimals, decimal commas",
        measurements,
        SHORT | {"separator": ";", "decimal_comma": True},
        {"sep": ";", "decimal": ","},
    ),
    Kind(
        "a log: identifier, timestamp, label, 10 numbers",
        log,
        SHORT | {"datetime_format": "%Y-%m-%d %H:%M:%S"},
        {"usecols": [*(f"x{j}" for j in range(10)), "y", "when", "site"], "parse_dates": ["when"]},
        engine="pyarrow",
    ),
    Kind(
        "a survey: 2 quoted labels, 11 numbers, gaps, CRLF",
        survey,
        WINDOWS | {"quote_style": "non_numeric", "null_value": "NA"},
        engine="pyarrow",
    ),
]


def run():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        for kind in KINDS:
            n = _write(path, kind)
            peer = ["-m", "benchmarks.pandas_fit", path, json.dumps(kind.told | {"engine": kind.engine})]
            ours, theirs = best_runs([sureline_fit(path), peer], 1, seconds=20)
            require(_agree(ours.terms, theirs.terms), f"we disagree with statsmodels on {kind.name}")
            costs = [f"{duration(run.seconds)}, {gigabytes(run.peak)}" for run in (ours, theirs)]
            ratio = f"**{theirs.seconds / ours.seconds:.1f}**"
            rows.append([kind.name, f"{n / 1e6:.1f}", *costs, kind.engine, ratio])
    header = ["columns", "million rows", "sureline", "pandas and statsmodels", "engine", "ratio"]
    print_table("From 1 GB of CSV to standard errors", header, rows)


def _write(path, kind):
    rng, n = np.random.default_rng(0), 0
    with path.open("wb") as file:
        while file.tell() < SIZE:
            text = kind.rows(rng, n).write_csv(include_header=n == 0, **kind.written)
            file.write(text.encode(kind.told.get("encoding", "utf-8")))
            n += CHUNK
    return n


def _agree(ours, theirs):
    """Every coefficient and standard error, to a millionth of that standard error or of itself."""
    return ours.keys() == theirs.keys() and all(
        np.allclose(found, theirs[name], rtol=1e-6, atol=1e-6 * found[1]) for name, found in ours.items()
    )
