"""From large files to coefficients: whole commands, with their peak memory. Needs 15 GB of temporary disk."""

import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.commands import best_runs, gigabytes, sureline_fit
from benchmarks.measure import duration, print_table, require

COLUMNS, CHUNK = 20, 250_000
TRUTH = np.r_[-1, np.linspace(-0.7, 0.7, COLUMNS)]


def run():
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for suffix in ("parquet", "csv"):
            path, tenth = Path(folder) / f"table.{suffix}", None
            for n in (2_000_000, 20_000_000):
                _write(path, n)
                seconds, peak, _ = _ours(path)
                growth = f"{seconds / tenth:.1f}" if tenth else ""
                rows.append(
                    [
                        f"{n:,} x 20, {suffix}",
                        gigabytes(path.stat().st_size),
                        duration(seconds),
                        growth,
                        gigabytes(peak),
                    ]
                )
                tenth = seconds
            path.unlink()
        print_table("`sureline fit` on one file", ["file", "size", "time", "times the tenth", "peak memory"], rows)


def _write(path, n):
    rng, writer = np.random.default_rng(0), None
    for _ in range(n // CHUNK):
        X = rng.standard_normal((COLUMNS, CHUNK))
        y = (rng.logistic(size=CHUNK) < TRUTH[0] + TRUTH[1:] @ X).astype(np.int64)
        table = pa.table({**{f"x{j}": column for j, column in enumerate(X)}, "y": y})
        writer = writer or (pa.csv.CSVWriter if path.suffix == ".csv" else pa.parquet.ParquetWriter)(path, table.schema)
        writer.write_table(table)
    writer.close()


def _ours(path):
    (found,) = best_runs([sureline_fit(path)], 2)
    coef, std_err = np.transpose(list(found.terms.values()))
    require((np.abs(coef - TRUTH) < 5 * std_err).all(), f"the fit to {path.name} is far from the truth")
    return found
