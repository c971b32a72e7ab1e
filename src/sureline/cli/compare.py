"""`sureline compare`."""

from pathlib import Path

import click

from sureline.cli import options
from sureline.cli.console import print_json, tell_written
from sureline.output import check_outputs

EXAMPLES = """\b
Examples:
  sureline compare crude.json adjusted.json
  sureline compare crude.json adjusted.json --table models.docx
"""


@click.command(epilog=EXAMPLES, short_help="Set saved models side by side, and test nested ones.")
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
    tell_written(table_file)
