"""`sureline update`."""

from contextlib import ExitStack
from pathlib import Path

import click

from sureline.cli import options
from sureline.cli.console import progress_bar, tell, tell_written, warn_of
from sureline.cli.show import print_summary
from sureline.output import outputs_together
from sureline.sources.files.options import ReadOptions

EXAMPLES = """\b
Examples:
  sureline update mass.json march.csv --save mass_to_march.json
  sureline update mass.json april.csv --save mass.json
"""


@click.command(epilog=EXAMPLES, short_help="Add new rows to a saved model, without the old ones.")
@options.model_argument
@options.data_argument
@click.option("--save", type=options.OUTPUT, metavar="MODEL.json", help="Save the result; it may replace the model.")
@options.json_option
@options.reading_options
def update(model_file: str, data: tuple[str, ...], save: Path | None, as_json: bool, reading: ReadOptions) -> None:
    """Add the rows of DATA to a saved model. Least squares is exact, and other straight models are approximate."""
    from sureline.assess.observations import columns_to_score, labelled_rows
    from sureline.fitting.updating.refusals import check_updatable
    from sureline.fitting.updating.update import update as update_model
    from sureline.sources.files.plan import read_for_scoring
    from sureline.storage import load_model, save_model

    model = load_model(model_file).for_files()
    check_updatable(model)
    with ExitStack() as cleanup, progress_bar():
        sources = options.open_sources(data, [save], cleanup)
        table = read_for_scoring(sources, *columns_to_score(model), reading, cleanup)
        model = update_model(model, labelled_rows(model, table))
    with outputs_together():  # a retry after a failure must not count the rows twice
        if save is not None:
            save_model(model, save)
        warn_of(model.findings.notes, as_json)
        print_summary(model, as_json)
    if save is None:
        tell("Nothing was saved. Add --save to keep the updated model.")
    tell_written(save)
