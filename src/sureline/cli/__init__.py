"""The command line: how it starts, and how it fails. A job loads only when it is run, so that --help is instant."""

import atexit
import gc
import gettext
import io
import os
import signal
import sys
from contextlib import ExitStack
from pathlib import Path
from typing import NoReturn

import click

from sureline.cli.commands import sureline
from sureline.cli.parsing import tell
from sureline.doors import through
from sureline.errors import SurelineError
from sureline.interrupts import ENDINGS
from sureline.language import CATALOGUES, DOMAIN, _, language, speaking
from sureline.output import reason_for

# Without the byte order mark, Windows PowerShell takes UTF-8 for the system's code page.
REDIRECTED = "utf-8-sig" if sys.platform == "win32" else "utf-8"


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
    with through("command"), ExitStack() as in_use:
        _run(in_use)


def _run(in_use: ExitStack) -> None:
    try:
        in_use.enter_context(speaking(_typed_language() or language()))
        # click looks up its own words through these.
        os.environ["LANGUAGE"] = language()
        gettext.bindtextdomain(gettext.textdomain(DOMAIN), CATALOGUES)
        sureline(prog_name="sureline", windows_expand_args=False)  # or -x * would be the folder's files
    except SurelineError as error:
        _fail(str(error))
    except MemoryError:
        _fail(_("The machine ran out of memory. Use fewer terms, or close other programs."))
    except OSError as error:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python tries again as it exits
        _fail(
            _(
                "Reading or writing failed: {cause}. Check the disk, or the connection to the cluster.",
                cause=reason_for(error),
            )
        )


def _typed_language() -> str | None:
    """Found before the rest is parsed, so that an error there is in that language too."""
    finder = click.Command(None, params=[click.Option(["--lang"])], add_help_option=False)
    typed: str | None = finder.make_context(
        None, sys.argv[1:], ignore_unknown_options=True, resilient_parsing=True
    ).params["lang"]
    return typed


def _prepare_streams() -> None:
    for name, mode in (("stdin", "r"), ("stdout", "w"), ("stderr", "w")):
        if getattr(sys, name) is None:  # the caller closed it
            setattr(sys, name, Path(os.devnull).open(mode))  # noqa: SIM115
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            # A file or a pipe can hold any character. A terminal that cannot still gets every line.
            is_ours_to_choose = not stream.isatty() and not os.environ.get("PYTHONIOENCODING")
            stream.reconfigure(encoding=REDIRECTED if is_ours_to_choose else None, errors="backslashreplace")


def _unwind(number: int, frame: object) -> NoReturn:
    """End as Ctrl-C does, so that drafts and temporary folders are removed."""
    for ending in ENDINGS:
        signal.signal(ending, signal.SIG_IGN)  # a closing terminal and its shell each send one
    sys.exit(128 + number)


def _fail(message: str) -> NoReturn:
    tell(_("Error: {message}", message=message))
    sys.exit(1)
