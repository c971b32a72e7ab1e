"""`sureline show`."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from sureline.cli import options
from sureline.cli.console import print_json, tell_written
from sureline.output import check_outputs

if TYPE_CHECKING:
    from sureline.model import Model

EXAMPLES = """\b
Examples:
  sureline show sex.json
  sureline show sex.json --json
  sureline show sex.json --table sex.docx
"""


@click.command(epilog=EXAMPLES)
@options.model_argument
@options.table_option
@options.json_option
def show(model_file: str, table_file: Path | None, as_json: bool) -> None:
    """Print the summary of a saved model."""
    from sureline.present.summary import Summary
    from sureline.storage import load_model

    check_outputs([table_file], [model_file])
    model = load_model(model_file)
    if table_file is not None:
        Summary(model).save(table_file)
    print_summary(model, as_json)
    tell_written(table_file)


def print_summary(model: "Model", as_json: bool) -> None:
    from sureline.present.summary import Summary

    if as_json:
        print_json(Summary(model).to_dict())
    else:
        print(Summary(model), flush=True)
