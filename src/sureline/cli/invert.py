"""`sureline invert`."""

import unicodedata

import click

from sureline.cli import options
from sureline.cli.console import print_json, warn_of

EXAMPLES = """\b
Examples:
  sureline invert calibration.json 0.31 0.58 --kind observation
  sureline invert deaths.json 50% 90% --at sex=male
"""


# A negative value looks like an option.
@click.command(
    epilog=EXAMPLES,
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
@options.level_option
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
    numbers = [_number(text, is_share=model.family.kind.predicts_probability) for text in values]
    answers = [(value, *inversion.solve(value)) for value in numbers]
    warn_of((note for _, _, notes in answers for note in notes), as_json)
    if as_json:
        rows = [
            {"value": value, "crossings": list(map(inversion.plain, found)), "notes": list(map(str, notes))}
            for value, found, notes in answers
        ]
        print_json({"feature": inversion.column, "kind": kind, "values": rows})
    else:
        print(inverse_text(inversion, answers), flush=True)


def _number(text: str, is_share: bool) -> float:
    """Only a probability can be a percentage: a target's own column may hold them as 0 to 100."""
    text = unicodedata.normalize("NFKC", text).replace("\N{MINUS SIGN}", "-")
    try:
        return float(text[:-1]) / 100 if is_share and text.endswith("%") else float(text)
    except ValueError:
        what = "option" if text.startswith("--") else "number"
        raise click.UsageError(f"{text!r} is no {what} that this command takes. Give values such as 0.5.") from None
