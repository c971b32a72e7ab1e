"""`sureline show`."""

from typing import TYPE_CHECKING

import click

from sureline.cli import options
from sureline.cli.console import print_json

if TYPE_CHECKING:
    from sureline.model import Model

EXAMPLES = """\b
Examples:
  sureline show sex.json
  sureline show sex.json --json
"""


@click.command(epilog=EXAMPLES)
@options.model_argument
@options.json_option
def show(model_file: str, as_json: bool) -> None:
    """Print the summary of a saved model."""
    from sureline.storage import load_model

    print_summary(load_model(model_file), as_json)


def print_summary(model: "Model", as_json: bool) -> None:
    from sureline.present.summary import Summary

    if as_json:
        print_json(Summary(model).to_dict())
    else:
        print(Summary(model), flush=True)
