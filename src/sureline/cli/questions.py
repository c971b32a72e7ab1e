"""`sureline effects`, `sureline invert` and `sureline compare`."""

import sys
import unicodedata
from collections.abc import Iterable
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING

import click

from sureline.cli import options
from sureline.cli.console import print_json, progress_bar, tell
from sureline.output import check_outputs
from sureline.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from sureline.notes import Note

EFFECTS = """\b
Examples:
  sureline effects low.json births.xlsx
  sureline effects low.json births.xlsx --by race
  sureline effects low.json births.xlsx --by race --differences --table race.docx
"""
INVERT = """\b
Examples:
  sureline invert calibration.json 0.31 0.58 --kind observation
  sureline invert deaths.json 50% 90% --at sex=male
"""
COMPARE = """\b
Examples:
  sureline compare crude.json adjusted.json
  sureline compare crude.json adjusted.json --table models.docx
"""

level_option = click.option("--level", type=float, default=0.95, metavar="P", help="Of the intervals. Default: 0.95.")


@click.command(epilog=EFFECTS, short_help="Average effects or adjusted means, in the target's own terms.")
@options.model_argument
@options.data_argument
@click.option("--by", type=options.TEXT, multiple=True, metavar="COLUMN", help="Give the adjusted mean of each level.")
@click.option("--differences", is_flag=True, help="With --by: the difference between each pair of levels.")
@level_option
@options.table_option
@options.json_option
@options.reading_options
def effects(
    model_file: str,
    data: tuple[str, ...],
    by: tuple[str, ...],
    differences: bool,
    level: float,
    table_file: Path | None,
    as_json: bool,
    reading: ReadOptions,
) -> None:
    """Give each feature's effect on the mean or the probability, averaged over the rows of DATA."""
    from sureline.assess import effects as assess
    from sureline.present.answers import AverageTable
    from sureline.sources.files.plan import read_for_scoring
    from sureline.storage import load_model

    if differences and not by:
        raise click.UsageError("--differences compares the levels of a column. Name it with --by.")
    model = load_model(model_file).for_files()
    with ExitStack() as cleanup, progress_bar():
        sources = options.open_sources(data, [table_file], cleanup, model_file)
        table = read_for_scoring(sources, *assess.columns_to_average(model), reading, cleanup)
        found = assess.means(model, table, by, differences, level) if by else assess.effects(model, table, level)
    if table_file is not None:
        AverageTable(model, found).paper().save(table_file)
    _warn(found.notes, as_json)
    if as_json:
        key = "differences" if differences else "means" if by else "effects"
        print_json({key: found.rows, "n_rows": found.n_rows, "notes": list(map(str, found.notes))})
    else:
        print(AverageTable(model, found), flush=True)
    if table_file is not None:
        tell(f"Wrote {table_file}")


# A negative value looks like an option.
@click.command(
    epilog=INVERT,
    short_help="Find the dose or the concentration that gives a value.",
    context_settings={"ignore_unknown_options": True},
)
@options.model_argument
@click.argument("values", nargs=-1, required=True, type=options.TEXT, metavar="VALUE...")
@click.option(
    "--kind",
    type=click.Choice(["mean", "observation"]),
    default="mean",
    help="Whether each value is exact, or one new reading. Default: mean.",
)
@click.option("--at", type=options.TEXT, multiple=True, metavar="COLUMN=VALUE", help="Fix another feature.")
@level_option
@options.json_option
def invert(
    model_file: str, values: tuple[str, ...], kind: str, at: tuple[str, ...], level: float, as_json: bool
) -> None:
    """Find where a model's mean or probability equals each VALUE, in the feature's own units."""
    from sureline.assess.inverse import Inversion
    from sureline.present.answers import inverse_text
    from sureline.storage import load_model

    if not all("=" in each for each in at):
        raise click.UsageError("--at takes COLUMN=VALUE, such as sex=male.")
    model = load_model(model_file).for_files()
    inversion = Inversion.of(model, dict(each.split("=", 1) for each in at), kind, level)
    numbers = [_number(text, is_share=model.family.inverse_link in ("sigmoid", "softmax")) for text in values]
    answers = [(value, *inversion.solve(value)) for value in numbers]
    _warn((note for _, _, notes in answers for note in notes), as_json)
    if as_json:
        rows = [
            {"value": value, "crossings": list(map(inversion.plain, found)), "notes": list(map(str, notes))}
            for value, found, notes in answers
        ]
        print_json({"feature": inversion.column, "kind": kind, "values": rows})
    else:
        print(inverse_text(inversion, answers), flush=True)


@click.command(epilog=COMPARE, short_help="Set saved models side by side, and test nested ones.")
@click.argument("model_files", nargs=-1, required=True, metavar="A.json B.json...")
@options.table_option
@options.json_option
def compare(model_files: tuple[str, ...], table_file: Path | None, as_json: bool) -> None:
    """Compare saved models of the same rows. Each is tested against the one before it, if one holds the other."""
    from sureline.present.comparison import Comparison
    from sureline.storage import load_model

    check_outputs([table_file], model_files)
    comparison = Comparison(list(map(load_model, model_files)))
    if table_file is not None:
        comparison.save(table_file)
    if as_json:
        print_json(comparison.to_dict())
    else:
        print(comparison, flush=True)
    if table_file is not None:
        tell(f"Wrote {table_file}")


def _number(text: str, is_share: bool) -> float:
    """Only a probability can be a percentage: a target's own column may hold them as 0 to 100."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    try:
        return float(text[:-1]) / 100 if is_share and text.endswith("%") else float(text)
    except ValueError:
        what = "option" if text.startswith("--") else "number"
        raise click.UsageError(f"{text!r} is no {what} that this command takes. Give values such as 0.5.") from None


def _warn(notes: Iterable["Note"], as_json: bool) -> None:
    """On a terminal the answer itself shows them."""
    for note in notes:
        if note.warns and (as_json or not sys.stdout.isatty()):
            tell(f"Warning: {note}")
