"""`sureline fit`."""

import sys
from contextlib import ExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from sureline.cli import options
from sureline.cli.console import progress_bar, tell, tell_written, warn_of
from sureline.cli.show import print_summary
from sureline.output import atomic_output, check_outputs, outputs_together
from sureline.sources.files.options import ReadOptions

if TYPE_CHECKING:
    from sureline.model import Model
    from sureline.table.table import Table

EXAMPLES = """\b
Examples:
  sureline fit penguins.csv -y sex -x body_mass_g --save sex.json
  sureline fit penguins.csv -y sex -x body_mass_g --model curve --plot sex.png
  sureline fit penguins.csv -f "log(body_mass_g) ~ species * sex" --reference sex=male
  sureline fit births.xlsx -f "low ~ age + race + smoke" --table odds.docx
  sureline fit ships.csv -f "incidents ~ type + offset(log(months))" --model poisson
  sureline fit survey.xlsx -y weight --categorical site --report survey.html
  sureline fit logs/ -y failed --json
"""


def _penalty(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text.strip().lower()  # the spec says what is wrong with any word but auto


@click.command(epilog=EXAMPLES, short_help="Fit a model to a table, and print its summary.")
@options.data_argument
@click.option("-f", "--formula", type=options.TEXT, metavar="FORMULA", help='Such as "y ~ log(dose) * group".')
@options.choice_options
@click.option(
    "--trials", type=options.TEXT, metavar="COLUMN", help="The target counts successes out of this column or number."
)
@click.option("--order", type=options.TEXT, metavar="A,B,C", help="Fit ordered classes: list them, lowest first.")
@click.option(
    "--reference",
    type=options.TEXT,
    multiple=True,
    metavar="COLUMN=LEVEL",
    help="The level to compare the others with.",
)
@click.option(
    "--weight-kind",
    metavar="KIND",
    help="count, precision, sampling or exposure. Default: exposure for a Poisson rate; count for whole numbers; "
    "else precision for a line, and sampling.",
)
@click.option(
    "--errors",
    metavar="KIND",
    help="model, scaled or robust. Default: scaled for overdispersed counts, robust for sampling weights, else model.",
)
@options.cluster_option
@click.option("--degree", type=int, metavar="N", help="Add the powers of each numeric column up to N.")
@click.option("--alpha", type=_penalty, metavar="A", help="A penalty, or auto to tune it; for a curve, the smoothness.")
@click.option("--l1-ratio", type=float, metavar="R", help="0 makes the penalty a ridge (the default), and 1 the lasso.")
@click.option(
    "--linear", type=options.TEXT, multiple=True, metavar="COLUMN", help="For a curve: keep this column straight."
)
@click.option(
    "--categorical", type=options.TEXT, multiple=True, metavar="COLUMN", help="Read this column as labels, not numbers."
)
@click.option("--save", type=options.OUTPUT, metavar="MODEL.json", help="Save the model.")
@click.option("--plot", type=options.OUTPUT, metavar="FILE", help="Draw it, as .png, .svg or .pdf.")
@click.option(
    "--plot-x", type=options.TEXT, multiple=True, metavar="COLUMN", help="Draw the prediction along this feature."
)
@click.option("--report", type=options.OUTPUT, metavar="FILE.html", help="Write a report with pictures and checks.")
@options.table_option
@options.json_option
@click.option("--scheduler", metavar="ADDRESS", help="Fit on this Dask cluster, whose workers read the files.")
@options.reading_options
def fit(
    data: tuple[str, ...],
    target: str | None,
    reference: tuple[str, ...],
    categorical: tuple[str, ...],
    save: Path | None,
    plot: Path | None,
    plot_x: tuple[str, ...],
    report: Path | None,
    table_file: Path | None,
    as_json: bool,
    scheduler: str | None,
    reading: ReadOptions,
    **keywords: Any,
) -> None:
    """Fit a model to DATA: CSV, text, Excel, OpenDocument or Parquet files, a folder, or - for standard input."""
    from sureline.fitting.fit import fit as fit_table
    from sureline.fitting.request import read_for
    from sureline.present.summary import Summary
    from sureline.sources.files.plan import Request, read_files
    from sureline.spec import Spec
    from sureline.storage import save_model

    if (target is None) == (keywords["formula"] is None):
        raise click.UsageError("Give either -y, the column to predict, or -f, a formula.")
    reference = tuple(each if "=" in each else each.replace("＝", "=", 1) for each in reference)
    if not all("=" in each for each in reference):
        raise click.UsageError("--reference takes COLUMN=LEVEL, such as race=white.")
    levels = dict(each.split("=", 1) for each in reference)
    if len(levels) < len(set(reference)):
        raise click.UsageError("--reference gives one column two levels. Keep one.")
    spec = Spec.of(reference=levels, **keywords)
    if plot_x and plot is None and report is None:
        raise click.UsageError("--plot-x chooses a picture, so it needs --plot or --report.")
    options.check_suffix(plot, ".png", ".svg", ".pdf")
    options.check_suffix(report, ".html", ".htm")
    request, outputs = Request(target, categorical=categorical), [save, plot, report, table_file]
    with outputs_together():
        with ExitStack() as cleanup, progress_bar():
            if scheduler is None:
                sources = options.open_sources(data, outputs, cleanup)
                table = read_for(spec, request, lambda request: read_files(sources, request, reading, cleanup))
            else:
                from sureline.cli.cluster import read_through

                check_outputs(outputs, data)
                table = read_for(
                    spec, request, lambda request: read_through(scheduler, data, request, reading, cleanup)
                )
            model = fit_table(table, spec)
            if save is not None:
                save_model(model, save)
            if table_file is not None:
                Summary(model).save(table_file)
            if plot is not None or report is not None:
                _illustrate(model, table, plot_x, plot, report, [*data, *filter(None, outputs)])
        if scheduler is not None and spec.learner == "perceptron":
            tell("The perceptron's rule visits the rows one after another, so a cluster gives it room but no speed.")
        warn_of(model.findings.notes, as_json)
        print_summary(model, as_json)
    tell_written(*outputs)


def _illustrate(
    model: "Model",
    table: "Table",
    along: tuple[str, ...],
    plot: Path | None,
    report: Path | None,
    paths: list[str | Path],
) -> None:
    from sureline.assess.observations import Observations
    from sureline.present.pictures.choice import drawings_of
    from sureline.present.pictures.figure import figure_of
    from sureline.present.pictures.style import write_figure
    from sureline.present.report import command_without_folders, report_page
    from sureline.present.summary import Summary

    seen = Observations.of(model, table)
    drawings = drawings_of(model, seen, along)
    if plot is not None:
        with atomic_output(plot) as draft:
            write_figure(figure_of(drawings, Summary(model).title), draft, plot.suffix.lower()[1:])
    if report is not None:
        command = command_without_folders(sys.argv[1:], paths)
        with atomic_output(report) as draft:
            draft.write_text(report_page(seen, drawings, command), encoding="utf-8")
