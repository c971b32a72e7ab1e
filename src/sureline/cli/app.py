"""The `sureline` program: how it starts, and how it fails."""

import atexit
import gc
import io
import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

from sureline.cli.commands import sureline
from sureline.cli.console import tell
from sureline.doors import through
from sureline.errors import SurelineError
from sureline.language import _

ENDINGS = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]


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
        _fail(_("The machine ran out of memory. Use fewer terms, or close other programs."))
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        _fail(_("Reading or writing failed: {cause}. Check the disk, or the connection to the cluster.", cause=error))


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")  # an ASCII terminal still gets every line


def _unwind(number: int, frame: object) -> NoReturn:
    """End as Ctrl-C does, so that drafts and temporary folders are removed."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)  # a closing terminal and its shell each send one
    sys.exit(128 + number)


def _fail(message: str) -> NoReturn:
    tell(_("Error: {message}", message=message))
    sys.exit(1)
