"""Options that several commands share."""

from collections.abc import Callable
from contextlib import ExitStack
from functools import wraps
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sureline.errors import SurelineError
from sureline.names import decoded
from sureline.output import check_outputs
from sureline.sources.files.options import DATE_ORDERS, DELIMITERS, LABEL_RULES, ReadOptions

if TYPE_CHECKING:
    from sureline.sources.files.sources import Source

Command = Callable[..., None]


class _Text(click.ParamType):  # type: ignore[type-arg]
    name = "text"

    def convert(self, value: Any, param: Any, ctx: Any) -> str:
        return decoded(value)


TEXT = _Text()
OUTPUT = click.Path(path_type=Path, readable=False)

data_argument = click.argument("data", nargs=-1, required=True)
model_argument = click.argument("model_file", metavar="MODEL.json")
threshold_option = click.option(
    "--threshold", type=float, metavar="P", help="For two classes: predict the modelled one above this probability."
)
level_option = click.option("--level", type=float, default=0.95, metavar="P", help="Of the intervals. Default: 0.95.")
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON instead of text.")


def _one_cluster(context: click.Context, parameter: click.Parameter, names: tuple[str, ...]) -> str | None:
    """Keeping the last, as other options do, would pass for two-way clustering."""
    if len(set(names)) > 1:
        raise click.UsageError(
            "--cluster takes one column: there is no two-way clustering. "
            "Cluster by the one with more levels, and add the other as a term, such as C(year)."
        )
    return names[0] if names else None


cluster_option = click.option(
    "--cluster",
    type=TEXT,
    multiple=True,
    callback=_one_cluster,
    metavar="COLUMN",
    help="Allow for related rows, such as one patient's.",
)


def _check_table(context: click.Context, parameter: click.Parameter, path: Path | None) -> Path | None:
    check_suffix(path, ".docx", ".xlsx", ".md", ".tex")
    return path


table_option = click.option(
    "--table",
    "table_file",
    type=OUTPUT,
    callback=_check_table,
    metavar="FILE",
    help="Write the table for a paper, as .docx, .xlsx, .md or .tex.",
)


def _stacked(*options: Callable[[Command], Command]) -> Callable[[Command], Command]:
    def decorate(command: Command) -> Command:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


choice_options = _stacked(
    click.option("-y", "target", type=TEXT, metavar="TARGET", help="The column to predict."),
    click.option(
        "-x",
        "features",
        type=TEXT,
        multiple=True,
        metavar="COLUMN",
        help="A feature; repeat for more. Default: every other usable column.",
    ),
    click.option(
        "--model",
        default="auto",
        metavar="NAME",
        help="linear, logistic, ordinal, poisson, negbin, gamma, curve or perceptron. "
        "Default: logistic for labels or two values, else linear.",
    ),
    click.option(
        "--weights", type=TEXT, metavar="COLUMN", help="A column of weights, or an expression such as 1/conc^2."
    ),
    click.option("--positive", type=TEXT, metavar="LABEL", help="The class to model, against all the rest."),
)


def reading_options(command: Command) -> Command:
    """The command gets them together, as `reading`."""

    @_stacked(
        click.option("--encoding", help="Of a text file, such as utf-8 or cp932. Default: detected."),
        click.option("--delimiter", metavar="|".join(DELIMITERS), help="Between cells. Default: detected."),
        click.option("--sheet", type=TEXT, help="A workbook's sheet, by name or number."),
        click.option("--header-row", type=click.IntRange(0), metavar="N", help="The row of column names; 0 for none."),
        click.option("--decimal", metavar=".|,", help="The decimal mark, where 1,234 is ambiguous."),
        click.option("--date-order", type=click.Choice(DATE_ORDERS), help="Where 01/02/2024 is ambiguous."),
        click.option("--rows", metavar="FIRST:LAST", help="Where the data is, as a spreadsheet numbers rows."),
        click.option("--na", type=TEXT, multiple=True, metavar="CODE", help="A gap, in place of the usual spellings."),
        click.option("--labels", type=click.Choice(LABEL_RULES), help="Whether labels that differ in case are one."),
    )
    @wraps(command)
    def gathered(**values: Any) -> None:
        names = ("encoding", "delimiter", "sheet", "header_row", "decimal", "date_order", "rows", "na", "labels")
        values["na"] = values["na"] or None
        command(reading=ReadOptions(**{name: values.pop(name) for name in names}), **values)

    return gathered


def open_sources(data: tuple[str, ...], outputs: list[Path | None], cleanup: ExitStack, *others: str) -> list["Source"]:
    """Find the data, and refuse any output that would overwrite it or one of the `others`."""
    from sureline.sources.files.sources import find_sources

    check_outputs(outputs, [])  # before a long pipe is copied
    sources = find_sources(data, cleanup)
    redirected = ["/dev/stdin"] if "-" in data else []
    check_outputs(outputs, [*(source.path for source in sources), *others, *redirected])
    return sources


def check_suffix(path: Path | None, *allowed: str) -> None:
    if path is not None and path.suffix.lower() not in allowed:
        raise SurelineError(f"Cannot write {path} in that format. End its name in {' or '.join(allowed)}.")
