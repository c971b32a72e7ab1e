"""`sureline effects`."""

from contextlib import ExitStack
from pathlib import Path

import click

from sureline.cli import options
from sureline.cli.console import print_json, progress_bar, tell_written, warn_of
from sureline.sources.files.options import ReadOptions

EXAMPLES = """\b
Examples:
  sureline effects low.json births.xlsx
  sureline effects low.json births.xlsx --by race
  sureline effects low.json births.xlsx --by race --differences --table race.docx
"""


@click.command(epilog=EXAMPLES, short_help="Average effects or adjusted means, in the target's own terms.")
@options.model_argument
@options.data_argument
@click.option("--by", type=options.TEXT, multiple=True, metavar="COLUMN", help="Give the adjusted mean of each level.")
@click.option("--differences", is_flag=True, help="With --by: the difference between each pair of levels.")
@options.level_option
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
    warn_of(found.notes, as_json)
    if as_json:
        key = "differences" if differences else "means" if by else "effects"
        print_json({key: found.rows, "n_rows": found.n_rows, "notes": list(map(str, found.notes))})
    else:
        print(AverageTable(model, found), flush=True)
    tell_written(table_file)
