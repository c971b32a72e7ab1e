"""The `sureline` program: its commands, and how it fails."""

import atexit
import gc
import io
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

import click

from sureline.cli.compare import compare
from sureline.cli.console import tell
from sureline.cli.effects import effects
from sureline.cli.evaluate import evaluate
from sureline.cli.fit import fit
from sureline.cli.invert import invert
from sureline.cli.predict import predict
from sureline.cli.replay import replay
from sureline.cli.show import show
from sureline.cli.update import update
from sureline.doors import through
from sureline.errors import SurelineError

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]

EXAMPLES = """\b
Examples:
  sureline fit penguins.csv -y sex -x body_mass_g --save sex.json --plot sex.png
  sureline predict sex.json new_birds.xlsx -o predictions.xlsx
  sureline evaluate sex.json next_year.csv
  sureline replay penguins.csv -y sex -x body_mass_g -o replay.html
"""


@click.group(
    epilog=EXAMPLES,
    commands=[fit, update, predict, evaluate, effects, invert, compare, show, replay],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(package_name="sureline", prog_name="sureline")
def sureline() -> None:
    """Fit lines, curves and decision boundaries to a table."""


def main() -> None:
    # Nearly every object here belongs to a library. Searching them for cycles, while they load and again as the
    # program ends, would take a sixth of a command's time.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    # As it loads, each copy of OpenBLAS keeps its idle threads spinning for 2^28 cycles.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    if "OMP_NUM_THREADS" in os.environ:
        from sureline.table.rows import thread_count

        os.environ.setdefault("POLARS_MAX_THREADS", str(thread_count(None)))
    _prepare_streams()
    for ending in ENDINGS:
        if signal.getsignal(ending) != signal.SIG_IGN:  # as under nohup
            signal.signal(ending, _unwind)
    try:
        with through("command"):
            sureline(prog_name="sureline")
    except SurelineError as error:
        _fail(str(error))
    except MemoryError:
        _fail("The machine ran out of memory. Use fewer terms, or close other programs.")
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        _fail(f"Reading or writing failed: {error}. Check the disk, or the connection to the cluster.")


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # an ASCII terminal still gets every line


def _unwind(number: int, _: object) -> NoReturn:
    """End as Ctrl-C does, so that drafts and temporary folders are removed."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)  # a closing terminal and its shell each send one
    sys.exit(128 + number)


def _fail(message: str) -> NoReturn:
    tell(f"Error: {message}")
    sys.exit(1)
