"""How soon the page is up, and answers each change. It is timed at the server's door, without a browser."""

import json
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from urllib.request import Request, urlopen

import numpy as np
import polars as pl
import psutil

import sureline

CHANGES = {
    "a line": {"target": "y", "features": ["x0"]},
    "a line for each group": {"target": "y", "features": ["x0"], "group": "group"},
    "a curve": {"target": "y", "features": ["x0"], "form:x0": "s"},
    "two classes, on four columns": {"target": "passed", "features": ["x0", "x1", "x2", "group"]},
    "rows from the same subject": {"target": "y", "features": ["x0"], "subject": "subject"},
}
LARGE_ROWS = 2_300_000  # 200 MB


def table(n):
    random = np.random.default_rng(0)
    x, subject = random.normal(size=(9, n)).round(5), random.integers(0, 50, n)
    y = (np.sin(x[0]) + x[1] + random.normal(size=50)[subject] + random.normal(size=n)).round(4)
    columns = {f"x{j}": column for j, column in enumerate(x)}
    return pl.DataFrame(
        columns | {"group": random.choice(["a", "b", "c"], n), "subject": subject, "y": y, "passed": (y > 0) * 1}
    )


def show(address, choices):
    """The seconds until the numbers and until the pictures, and the tab's record of the fit."""
    posted = json.dumps({"choices": choices, "earlier": [], "changed": "", "cancelled": False}).encode()
    start, numbers = time.perf_counter(), None
    with urlopen(address + "show", posted) as response:
        for message in map(json.loads, response):
            if numbers is None and message.get("fit"):
                numbers = time.perf_counter() - start
    assert 'class="problem"' not in message["html"]
    return numbers, time.perf_counter() - start, message["fit"]


def run():
    start = time.perf_counter()
    command = [sys.executable, "-m", "sureline", "app", "--no-browser"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as app, tempfile.TemporaryDirectory() as folder:
        try:
            address, server = re.search(r"http\S+", app.stdout.readline())[0], psutil.Process(app.pid)
            urlopen(address).close()
            show(address, {})
            print(f"\nThe page is up in {time.perf_counter() - start:.1f} s ({cpu(server):.1f} s of CPU).\n")
            show(address, {"file": "standards"})  # the libraries load while a person finds their file
            print("| rows | change | numbers, s | with pictures, s | CPU, s |\n| --- | --- | --- | --- | --- |")
            for n, changes in ((1000, list(CHANGES)), (LARGE_ROWS, list(CHANGES)[:4])):
                table(n).write_csv(path := Path(folder, f"{n}.csv"))
                time_changes(address, server, path, n, changes)
            print(f"\nThe large file has {path.stat().st_size / 1e6:.0f} MB.", end=" ")
            print(f"The server ends with {server.memory_info().rss / 1e9:.1f} GB in memory.")
        finally:
            app.terminate()


def time_changes(address, server, path, n, changes):
    start, before = time.perf_counter(), cpu(server)
    with path.open("rb") as file, urlopen(Request(f"{address}upload?name={path.name}", file)) as response:
        token = json.load(response)["token"]
    show(address, {"file": token})
    print(f"| {n:,} | opening the file | {time.perf_counter() - start:.2f} | | {cpu(server) - before:.2f} |")
    for name in changes:
        before = cpu(server)
        numbers, pictures, fit = show(address, {"file": token} | CHANGES[name])
        print(f"| {n:,} | {name} | {numbers:.2f} | {pictures:.2f} | {cpu(server) - before:.2f} |", flush=True)
        assert fit["rows"] == n
        if n < LARGE_ROWS:
            assert np.isclose(fit["aic"], sureline.fit(fit["formula"], path).summary().to_dict()["aic"])


def cpu(process):
    return sum(process.cpu_times()[:2])
