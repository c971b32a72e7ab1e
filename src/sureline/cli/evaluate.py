"""`sureline evaluate`."""

from contextlib import ExitStack

import click

from sureline.cli import options
from sureline.cli.console import print_json, progress_bar
from sureline.sources.files.options import ReadOptions

EXAMPLES = """\b
Examples:
  sureline evaluate sex.json next_year.csv
  sureline evaluate sex.json held_out/ --json
  sureline evaluate buyers.json next_year.csv --threshold 0.1
"""


@click.command(epilog=EXAMPLES)
@options.model_argument
@options.data_argument
@options.threshold_option
@options.json_option
@options.reading_options
def evaluate(
    model_file: str, data: tuple[str, ...], threshold: float | None, as_json: bool, reading: ReadOptions
) -> None:
    """Score a saved model on rows whose target is known."""
    from sureline.assess.observations import Observations, columns_to_score
    from sureline.model.findings import Reading
    from sureline.model.prediction import checked_threshold
    from sureline.names import counted
    from sureline.present.reading import describe_reading
    from sureline.present.scores import confusion_table, score_table
    from sureline.present.terminal import paragraphs, table_lines
    from sureline.sources.files.plan import read_for_scoring
    from sureline.storage import load_model

    model = load_model(model_file).for_files()
    outcome, cutoff = model.outcome, checked_threshold(model, threshold)
    with ExitStack() as cleanup, progress_bar():
        sources = options.open_sources(data, [], cleanup)
        table = read_for_scoring(sources, *columns_to_score(model), reading, cleanup)
        seen = Observations.of(model, table)
        scores = seen.scores(cutoff)
    if as_json:
        print_json(scores)
        return
    facts = describe_reading(
        Reading.of(seen.data), outcome, model.weight_kind if "weight" in seen.data.table.roles else None
    )
    if scores["n_unseen"]:
        facts.append(
            f"Not scored, for a level that the model has not seen: {counted(scores['n_unseen'], 'row')} of those."
        )
    if threshold is not None:
        facts.append(f"The modelled class is predicted where its probability is above {threshold:g}.")
    lines = [*paragraphs([*facts, *map(str, table.origin.notes)]), ""]
    lines += table_lines(score_table({"model": scores}))
    if "confusion" in scores:
        lines += ["", *table_lines(confusion_table(outcome, scores["confusion"]))]
    print("\n".join(lines), flush=True)
