"""From a function and the names of its options to a click command, which prints that function's reply.

Results go to standard output; progress and warnings to standard error.
"""

import json
import locale
import os
import sys
from collections.abc import Callable, Iterable
from contextlib import nullcontext
from datetime import datetime
from functools import partial
from glob import glob
from itertools import chain
from pathlib import Path
from textwrap import dedent, indent
from typing import TYPE_CHECKING, Any, NamedTuple, cast

import click

from sureline import jobs
from sureline.doors import flag
from sureline.errors import SurelineError
from sureline.interrupts import stopping_at_once
from sureline.jobs.options import OPTIONS, READING
from sureline.language import _, languages, sentences
from sureline.names import decoded
from sureline.output import check_outputs, outputs_together
from sureline.policy import VERSION
from sureline.present.progress_bar import progress_bar
from sureline.present.terminal import printable, printable_message, wrapped
from sureline.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from sureline.notes import Note

SHELL_EXPANDS = sys.platform != "win32"  # *.csv
# Each has its place in the usage line, and whether there may be several.
ARGUMENTS = {
    "model_file": ("MODEL.json", False),
    "model_files": ("A.json B.json...", True),
    "data": ("DATA...", True),
    "values": ("VALUE...", True),
    "expressions": ("EXPRESSION...", True),
    "file": ("[FILE]", False),
}


class Reply(NamedTuple):
    answer: Any = None  # printed; for --json it has `to_dict`, and for --table `save`
    notes: Iterable["Note"] = ()  # to warn of
    remarks: Iterable[str] = ()  # for standard error


class Formatter(click.HelpFormatter):
    """click counts every character as one column, and breaks lines only at spaces."""

    def write_text(self, text: str) -> None:
        self._write_beside(" " * self.current_indent, text)

    def write_dl(self, rows: Iterable[tuple[str, str]], col_max: int = 30, col_spacing: int = 2) -> None:
        rows = list(rows)
        margin = self.current_indent + min(max(len(term) for term, meaning in rows), col_max) + col_spacing
        for term, meaning in rows:
            left = " " * self.current_indent + term
            if len(left) + col_spacing > margin:
                self.write(left + "\n")
                left = ""
            self._write_beside(left.ljust(margin), meaning)

    def _write_beside(self, left: str, text: str) -> None:
        lines = wrapped(text, indent="", width=max(self.width - len(left), 20))
        self.write(left + ("\n" + " " * len(left)).join(lines) + "\n")


class Context(click.Context):
    formatter_class = Formatter


class Command(click.Command):
    """Its help is worded when it is shown, in the language then in use."""

    context_class = Context

    def __init__(self, name: str, words: str, examples: str, **settings: Any) -> None:
        super().__init__(name, **settings)
        self.help, self.examples = words, indent(dedent(examples).strip(), "    ")
        lang = click.Option(["--lang"], metavar="|".join(languages()), expose_value=False)  # `main` has read it
        lang.help = _("The language of all that is shown. The default is SURELINE_LANG, and then the system's.")
        self.params.append(lang)
        self.context_settings["help_option_names"] = ["-h", "--help"]

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for part in (self, *self.params, *getattr(self, "commands", {}).values()):
            for name in ("help", "short_help"):
                if words := getattr(part, name, None):
                    setattr(part, name, sentences(words))
        super().format_help(ctx, formatter)
        with formatter.section(_("Examples")):
            formatter.write(self.examples + "\n")


class Group(Command, click.Group):
    def __init__(self, name: str, words: str, examples: str) -> None:
        super().__init__(name, words, examples)
        click.version_option(VERSION, prog_name=name)(self)
        cast(click.Option, self.params[-1]).help = _("Show the version and exit.")

    def job(self, brief: str, words: str, names: str, examples: str, **context: Any) -> Callable[..., Command]:
        """Add a command, with the arguments and options that have these `names`.

        Its function takes them by name, but `data` comes as `jobs.Files`, and `_run` sees to `json` and `table`.
        """

        def add(function: Callable[..., Reply]) -> Command:
            wanted = [*names.split(), *(READING if "data" in names.split() else ())]
            params = [_argument(name) if name in ARGUMENTS else _option(name) for name in wanted]
            settings = {"params": params, "callback": partial(_run, function), "context_settings": context}
            self.add_command(command := Command(function.__name__, words, examples, short_help=brief, **settings))
            return command

        return add


def _argument(name: str) -> click.Parameter:
    metavar, several = ARGUMENTS[name]
    settings: dict[str, Any] = {"callback": _matching if name in ("data", "model_files") else None, "metavar": metavar}
    return click.Argument([name], required=not metavar.startswith("["), nargs=-1 if several else 1, **settings)


def _matching(context: click.Context, parameter: click.Parameter, typed: tuple[str, ...]) -> tuple[str, ...]:
    if SHELL_EXPANDS:
        return typed
    # Brackets are common in names, and no pattern on Windows.
    found = (sorted(glob(each.replace("[", "[[]"), recursive=True)) or [each] for each in typed)  # noqa: PTH207
    return tuple(chain.from_iterable(found))


def _option(name: str) -> click.Parameter:
    entry, flags = OPTIONS[name], [flag(name), *["--formula"] * (name == "formula")]
    settings: dict[str, Any] = {"metavar": entry.metavar or "|".join(map(str, entry.choices))}
    if True in entry.choices:
        flags, settings = [f"{flag(name)}/{flag(f'no_{name}')}"], {"default": None}
    elif not settings["metavar"]:
        settings = {"is_flag": True}
    settings |= {"multiple": bool(entry.repeat)}
    made = click.Option([*flags, name], callback=_value, **settings)
    made.help = entry.help  # the constructor would keep only today's wording
    return made


def _value(context: click.Context, parameter: click.Parameter, typed: Any) -> Any:
    """None for an option that was not given."""
    name = str(parameter.name)
    entry = OPTIONS[name]
    if typed is None or typed == () or isinstance(typed, bool):
        return None if typed == () else typed
    if entry.parse is not Path:  # a file's name must keep its bytes
        typed = list(map(decoded, typed)) if entry.repeat else decoded(typed)
    return entry.checked(name, entry.from_text(name, typed))


def _run(function: Callable[..., Reply], /, **given: Any) -> None:
    # A bar would cut into rows that are printed as they are made.
    prints_rows = given.get("output", "") is None and sys.stdout.isatty()
    given = {name: value for name, value in given.items() if value is not None}
    as_json, table = given.pop("json", False), given.get("table")
    outputs = {name: value for name, value in given.items() if isinstance(value, Path)}
    models = [*given.get("model_files", ()), *filter(None, [given.get("model_file")])]
    check_outputs(outputs.values(), [] if "save" in outputs else models)  # an update may replace its model
    if "data" in given:
        reading = ReadOptions(**{name: given.pop(name) for name in READING if name in given})
        where = {name: given.pop(name) for name in ("target", "categorical", "scheduler") if name in given}
        given["data"] = jobs.Files(given["data"], reading, outputs=list(outputs.values()), **where)
    if given.pop("table", None) and given.get("levels"):
        raise SurelineError(_("{one} cannot go with {other}.", one="--levels", other="--table"))
    # A comparison is printed in the style of its table, and so takes that itself.
    style = {} if "model_files" in given else {name: given.pop(name, None) for name in ("standard_errors", "fold")}
    style = {name: value for name, value in style.items() if value}
    if style and not table:
        raise SurelineError(_("{option} shapes the table for a paper. Add --table.", option=flag(min(style))))
    serves = click.get_current_context().command.name == "app"  # until Ctrl-C, which it answers itself
    # The outputs go together, so that a retry after a failure finds every file as it was.
    with nullcontext() if serves else stopping_at_once(), outputs_together():
        with nullcontext() if serves or prints_rows else progress_bar():
            reply = function(**given)
            if table:
                reply.answer.save(table, **style)
        for note in reply.notes:
            if note.warns and (as_json or not sys.stdout.isatty()):  # on a terminal the result itself shows it
                tell(_("Warning: {note}", note=note))
        if as_json:
            _print_json(reply.answer.to_dict())
        elif reply.answer is not None:
            print(reply.answer, flush=True)
    for remark in reply.remarks:
        tell(remark)
    _tell_written(outputs.values())


def tell(message: str) -> None:
    print(printable_message(decoded(message)), file=sys.stderr)


def _tell_written(paths: Iterable[Path]) -> None:
    """The work is done by now, so being unable to say so is no failure."""
    try:
        for path in paths:
            tell(_("Wrote {path}", path=path))
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # or Python tries again as it exits


def _print_json(value: Any) -> None:
    readable = json.dumps(value, ensure_ascii=False, allow_nan=False, default=datetime.isoformat)
    # A program will decode this as its system does, so elsewhere only ASCII is safe.
    is_utf8 = {locale.getpreferredencoding(False).lower(), sys.stdout.encoding.lower()} == {"utf-8"}
    is_safe = is_utf8 and printable(readable) == readable
    text = json.dumps(value, ensure_ascii=not is_safe, indent=2, default=datetime.isoformat)
    sys.stdout.buffer.write(f"{text}\n".encode())
    sys.stdout.flush()
