"""`sureline predict`."""

import sys
from contextlib import ExitStack
from pathlib import Path

import click

from sureline.cli import options
from sureline.cli.console import progress_bar, tell
from sureline.errors import SurelineError
from sureline.sources.files.options import ReadOptions

EXAMPLES = """\b
Examples:
  sureline predict sex.json new_birds.csv
  sureline predict sex.json new_birds.xlsx -o predictions.xlsx
  sureline predict mass.json new_birds.csv --interval observation --level 0.9
"""


@click.command(epilog=EXAMPLES, short_help="Add a saved model's predictions to a table.")
@options.model_argument
@options.data_argument
@click.option(
    "-o",
    "output",
    type=options.OUTPUT,
    metavar="OUT",
    help="A .csv, .tsv, .xlsx or .parquet file. Default: CSV on standard output.",
)
@click.option(
    "--interval",
    type=click.Choice(["mean", "observation"]),
    default="mean",
    show_default=True,
    help="What lower and upper bound.",
)
@click.option("--level", type=float, default=0.95, metavar="P", show_default=True, help="Their confidence level.")
@options.threshold_option
@options.reading_options
def predict(
    model_file: str,
    data: tuple[str, ...],
    output: Path | None,
    interval: str,
    level: float,
    threshold: float | None,
    reading: ReadOptions,
) -> None:
    """Write DATA's columns, then prediction, probability, lower, upper and note: one row for each row."""
    from sureline.model.prediction import check_interval, checked_threshold
    from sureline.present.export.writing import check_format, write_table
    from sureline.present.predictions import Predictions
    from sureline.storage import load_model
    from sureline.table.rows import single_threaded_blas

    model = load_model(model_file).for_files()
    if threshold is not None and model.family.kind.trials_role:
        raise SurelineError("For k of n the prediction is a share, not a class, so it has no --threshold. Omit it.")
    if model.uncertainty is not None:
        check_interval(model, level, interval)
    with ExitStack() as cleanup, progress_bar(output is not None or not sys.stdout.isatty()), single_threaded_blas():
        sources = options.open_sources(data, [output], cleanup, model_file)
        check_format(output)
        predictions = Predictions(model, level, interval, checked_threshold(model, threshold))
        write_table(predictions.frames(sources, reading), output, predictions.verbatim)
    for line in predictions.account():
        tell(line)
