"""Whole Python commands that print a table of terms as JSON: their time, peak memory and answer."""

import compileall
import json
import subprocess
import sys
import time
from pathlib import Path
from typing import NamedTuple

import sureline

# A small parent, since a child's peak starts at its parent's size.
METER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], check=True)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * (1 if sys.platform == "darwin" else 1024))
"""


class Run(NamedTuple):
    seconds: float
    peak: int
    terms: dict  # name: (coefficient, standard error)


def sureline_fit(path):
    compileall.compile_dir(Path(sureline.__file__).parent, quiet=1)  # as pip does, unless the install is editable
    return ["-m", "sureline", "fit", path, "-y", "y", "--json"]


def best_runs(commands, rounds, seconds=0):
    """The commands take turns, for at least so many rounds and seconds. For each: its least time and greatest peak."""
    turns, end = [], time.perf_counter() + seconds
    while len(turns) < rounds or time.perf_counter() < end:
        turns.append(list(map(_run, commands)))
    return [
        Run(min(run.seconds for run in runs), max(run.peak for run in runs), runs[0].terms)
        for runs in zip(*turns, strict=True)
    ]


def gigabytes(size):
    return f"{size / 1e9:.2f} GB"


def _run(arguments):
    start = time.perf_counter()
    done = subprocess.run([sys.executable, "-c", METER, sys.executable, *arguments], capture_output=True, text=True)
    seconds = time.perf_counter() - start
    if done.returncode:
        raise SystemExit(done.stderr)
    summary, peak = done.stdout.rsplit(maxsplit=1)
    return Run(seconds, int(peak), {t["name"]: (t["coef"], t["std_err"]) for t in json.loads(summary)["terms"]})
