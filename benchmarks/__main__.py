"""Run all the benchmarks, or those named: python -m benchmarks speed curves. Each prints Markdown."""

import argparse
import warnings
from importlib import import_module

from benchmarks.measure import describe_machine

NAMES = ("speed", "overheads", "curves", "perceptron", "accuracy", "files", "cluster")

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(NAMES))
    names = parser.parse_args().names or NAMES
    if unknown := set(names) - set(NAMES):
        parser.error(f"no benchmark is called {unknown.pop()}")
    warnings.simplefilter("ignore")  # the peers warn a great deal
    print(describe_machine())
    for name in names:
        import_module(f"benchmarks.{name}").run()
