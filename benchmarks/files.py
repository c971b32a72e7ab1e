"""From large files to coefficients: whole commands, with their peak memory. Needs 15 GB of temporary disk."""

import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet

from benchmarks.measure import duration, print_table, require

COLUMNS, CHUNK = 20, 250_000
TRUTH = np.r_[-1, np.linspace(-0.7, 0.7, COLUMNS)]
PANDAS = """
import json, sys, pandas as pd, statsmodels.api as sm
table = pd.read_csv(sys.argv[1])
fit = sm.Logit(table.pop("y"), sm.add_constant(table)).fit(disp=0)
print(json.dumps({"terms": [{"coef": b, "std_err": s} for b, s in zip(fit.params, fit.bse)]}))
"""
# A small parent, since a child's peak starts at its parent's size.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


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
                        _gigabytes(path.stat().st_size),
                        duration(seconds),
                        growth,
                        _gigabytes(peak),
                    ]
                )
                tenth = seconds
            path.unlink()
        print_table("`sureline fit` on one file", ["file", "size", "time", "times the tenth", "peak memory"], rows)

        _write(path, 2_500_000)
        ours, theirs = _ours(path), _measure("-c", PANDAS, path)
        require(np.allclose(ours[2], theirs[2], rtol=1e-6, atol=0), "we disagree with statsmodels")
        row = [f"{duration(seconds)}, {_gigabytes(peak)}" for seconds, peak, _ in (ours, theirs)]
        title = f"From a CSV of {_gigabytes(path.stat().st_size)} to standard errors"
        print_table(title, ["sureline", "pandas and statsmodels", "ratio"], [[*row, f"**{theirs[0] / ours[0]:.1f}**"]])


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
    found = _measure("-m", "sureline", "fit", path, "-y", "y", "--json")
    coef, std_err = found[2].T
    require((np.abs(coef - TRUTH) < 5 * std_err).all(), f"the fit to {path.name} is far from the truth")
    return found


def _measure(*arguments):
    """The best of two runs: seconds, peak bytes, and each term's coefficient and standard error."""
    times = []
    for _ in range(2):
        start = time.perf_counter()
        output = subprocess.check_output([sys.executable, "-c", METER, sys.executable, *arguments], text=True)
        times.append(time.perf_counter() - start)
    summary, peak = output.rsplit(maxsplit=1)
    return min(times), int(peak), np.array([[term["coef"], term["std_err"]] for term in json.loads(summary)["terms"]])


def _gigabytes(size):
    return f"{size / 1e9:.2f} GB"
