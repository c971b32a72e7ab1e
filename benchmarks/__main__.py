"""Run all the benchmarks, or those named: python -m benchmarks speed curves. Each prints Markdown."""

import argparse
import subprocess
import sys
import warnings
from importlib import import_module

from benchmarks.measure import describe_machine

NAMES = (
    *("speed", "sizes", "overheads", "formulas", "outcomes", "curves", "answers", "wide", "levels", "perceptron"),
    *("features", "survey", "accuracy", "tables", "files", "text", "app", "cluster", "lack_of_fit", "nulls"),
    *("equations", "mixed", "likelihoods", "coverage"),
)

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {unknown.pop()}")
    if len(names) == 1:
        warnings.simplefilter("ignore")  # the peers warn a great deal
        print(f"\n{describe_machine()}")
        import_module(f"benchmarks.{names[0]}").run()
    else:
        # Each has its own process: starting a Dask cluster holds every library loaded later to one thread.
        for name in names:
            subprocess.run([sys.executable, "-m", "benchmarks", name], check=True)
