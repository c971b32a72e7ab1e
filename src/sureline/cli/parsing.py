"""From a function and the names of its options to a click command."""

import sys
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path
from textwrap import dedent, indent
from typing import TYPE_CHECKING, Any, NamedTuple

import click

from sureline import jobs
from sureline.cli.console import print_json, progress_bar, tell, tell_written, warn_of
from sureline.doors import flag
from sureline.jobs.options import OPTIONS, READING
from sureline.language import _, sentences
from sureline.names import decoded
from sureline.output import check_outputs, outputs_together
from sureline.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from sureline.notes import Note

# Each has its place in the usage line, and whether there may be several.
ARGUMENTS = {
    "model_file": ("MODEL.json", False),
    "model_files": ("A.json B.json...", True),
    "data": ("DATA...", True),
    "values": ("VALUE...", True),
}


class Reply(NamedTuple):
    answer: Any = None  # printed; for --json it has `to_dict`, and for --table `save`
    notes: Iterable["Note"] = ()  # to warn of
    remarks: Iterable[str] = ()  # for standard error


class Command(click.Command):
    """Its help is worded when it is shown, in the language then in use."""

    def __init__(self, name: str, words: str, examples: str, **settings: Any) -> None:
        super().__init__(name, add_help_option=False, **settings)
        self.help, self.examples = words, indent(dedent(examples).strip(), "  ")
        self.params += [_option(name) for name, each in OPTIONS.items() if each.setting]
        # Not eager, so that a setting comes first wherever it is typed.
        self.params.append(click.Option(["-h", "--help"], is_flag=True, expose_value=False, callback=_show_help))
        self.params[-1].help = _("Show this message and exit.")

    def format_help(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for part in (self, *self.params, *getattr(self, "commands", {}).values()):
            for name in ("help", "short_help"):
                if words := getattr(part, name, None):
                    setattr(part, name, sentences(words))
        self.epilog = f"\b\n{_('Examples:')}\n{self.examples}"
        super().format_help(ctx, formatter)


class Group(Command, click.Group):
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


def _show_help(context: click.Context, parameter: click.Parameter, wanted: bool) -> None:
    if wanted:
        click.echo(context.get_help())
        context.exit()


def _argument(name: str) -> click.Parameter:
    metavar, several = ARGUMENTS[name]
    return click.Argument([name], required=True, nargs=-1 if several else 1, metavar=metavar)


def _option(name: str) -> click.Parameter:
    entry, flags = OPTIONS[name], [flag(name), *["--formula"] * (name == "formula")]
    settings: dict[str, Any] = {"metavar": entry.metavar or "|".join(map(str, entry.choices))}
    if True in entry.choices:
        flags, settings = [f"{flag(name)}/{flag(f'no_{name}')}"], {"default": None}
    elif not settings["metavar"]:
        settings = {"is_flag": True}
    settings |= {"multiple": bool(entry.repeat), "is_eager": bool(entry.setting), "expose_value": not entry.setting}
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
    value = entry.checked(name, entry.from_text(name, typed))
    return entry.setting(value) if entry.setting else value


def _run(function: Callable[..., Reply], /, **given: Any) -> None:
    given = {name: value for name, value in given.items() if value is not None}
    as_json, table = given.pop("json", False), given.get("table")
    outputs = {name: value for name, value in given.items() if isinstance(value, Path)}
    models = [*given.get("model_files", ()), *filter(None, [given.get("model_file")])]
    check_outputs(outputs.values(), [] if "save" in outputs else models)  # an update may replace its model
    if "data" in given:
        reading = ReadOptions(**{name: given.pop(name) for name in READING if name in given})
        where = {name: given.pop(name) for name in ("target", "categorical", "scheduler") if name in given}
        given["data"] = jobs.Files(given["data"], reading, outputs=list(outputs.values()), **where)
    given.pop("table", None)
    # A bar would cut into predictions that are printed as they are made.
    prints_rows = function.__name__ == "predict" and not outputs and sys.stdout.isatty()
    with outputs_together():  # so that a retry after a failure finds every file as it was
        with progress_bar("data" in given and not prints_rows):
            reply = function(**given)
            if table:
                reply.answer.save(table)
        warn_of(reply.notes, as_json)
        if as_json:
            print_json(reply.answer.to_dict())
        elif reply.answer is not None:
            print(reply.answer, flush=True)
    for remark in reply.remarks:
        tell(remark)
    tell_written(*outputs.values())
