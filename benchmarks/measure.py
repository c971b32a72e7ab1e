"""Timing, memory, and printing the results."""

import gc
import os
import platform
import re
import time
import tracemalloc
from importlib.metadata import version
from itertools import chain
from pathlib import Path

import numpy  # noqa: F401  (loads the BLAS that is described)
from threadpoolctl import threadpool_info


def best_time(f, repeats=7, budget=6.0):
    """The least of several runs, in seconds, and the last result. Slow functions get fewer runs."""
    times = []
    while len(times) < repeats and sum(times) < budget:
        gc.collect()
        time.sleep(0.15)  # the threads of the last library spin for a while
        start = time.perf_counter()
        result = f()
        times.append(time.perf_counter() - start)
    return min(times), result


def time_per_call(f, calls, **limits):
    return best_time(lambda: [f() for _ in range(calls)], **limits)[0] / calls


def peak_bytes(f):
    """The most that f had allocated at once, NumPy's and numba's arrays included."""
    tracemalloc.start()
    try:
        f()
        return tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def require(condition, message):
    if not condition:
        raise SystemExit(f"Wrong answer: {message}")


def duration(seconds):
    unit, size = ("s", 1) if seconds >= 1 else ("ms", 1e-3) if seconds >= 1e-3 else ("µs", 1e-6)
    return f"{seconds / size:.3g} {unit}"


def print_table(title, header, rows):
    print(f"\n### {title}\n")
    for row in chain([header, ["---"] * len(header)], rows):
        print("| " + " | ".join(map(str, row)) + " |", flush=True)


def describe_machine():
    info = Path("/proc/cpuinfo")
    model = re.search(r"model name\s*: (.*)", info.read_text()) if info.exists() else None
    kernels = {library.get("architecture") for library in threadpool_info()} - {None}
    packages = ", ".join(f"{name} {version(name)}" for name in ("numpy", "scikit-learn", "glum", "statsmodels"))
    processor = model[1] if model else platform.processor()
    return f"{processor}, {os.cpu_count()} cores, BLAS kernels for {', '.join(kernels)}; {packages}"
