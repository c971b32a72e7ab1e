"""`sureline replay`."""

from contextlib import ExitStack
from pathlib import Path

import click

from sureline.cli import options
from sureline.cli.console import progress_bar, tell
from sureline.output import atomic_output
from sureline.sources.files.options import ReadOptions

EXAMPLES = """\b
Examples:
  sureline replay penguins.csv -y sex -x body_mass_g -o sigmoid.html
  sureline replay penguins.csv -y body_mass_g -x flipper_length_mm --rate 1.1 -o diverging.gif
  sureline replay people.csv -y weight -x height --raw --coordinatewise -o valley.html
  sureline replay penguins.csv -y species --positive Gentoo --model perceptron \\
      -x bill_depth_mm -x body_mass_g -o perceptron.html
"""


@click.command(epilog=EXAMPLES, short_help="Watch the textbook learner fit your table.")
@options.data_argument
@options.choice_options
@click.option(
    "--rate",
    type=click.FloatRange(0, 1e100, min_open=True),
    metavar="R",
    help="The learning rate. Default: one that does not diverge.",
)
@click.option("--raw", is_flag=True, help="Learn from the columns as they are, without standardising them.")
@click.option("--coordinatewise", is_flag=True, help="Move one parameter at a time; a step is then a sweep over all.")
@click.option("--steps", type=click.IntRange(1, 100_000), metavar="N", help="The most steps to take, up to 100,000.")
@click.option(
    "-o", "output", type=options.OUTPUT, required=True, metavar="FILE", help="An .html page with a slider, or a .gif."
)
@options.reading_options
def replay(
    data: tuple[str, ...],
    target: str | None,
    features: tuple[str, ...],
    model: str,
    weights: str | None,
    positive: str | None,
    rate: float | None,
    raw: bool,
    coordinatewise: bool,
    steps: int | None,
    output: Path,
    reading: ReadOptions,
) -> None:
    """Train the textbook learner on DATA, and write every step as a page or a GIF.

    The line and the curve take one feature, the sigmoid one or two, and the perceptron two.
    """
    from sureline.sources.files.plan import Request, read_files
    from sureline.spec import Spec
    from sureline.teaching.gif import write_gif
    from sureline.teaching.lesson import run_lesson
    from sureline.teaching.material import material_from
    from sureline.teaching.replay import replay_page

    if target is None:
        raise click.UsageError("Give -y, the column to predict.")
    with ExitStack() as cleanup, progress_bar():
        sources = options.open_sources(data, [output], cleanup)
        options.check_suffix(output, ".html", ".htm", ".gif")
        table = read_files(sources, Request(target, features, weights), reading, cleanup)
        material = material_from(table, Spec.of(model, positive=positive))
        lesson = run_lesson(material, rate, steps, raw=raw, coordinatewise=coordinatewise)
        with atomic_output(output) as draft:
            if output.suffix.lower() == ".gif":
                write_gif(lesson, draft)
            else:
                draft.write_text(replay_page(lesson), encoding="utf-8")
    print(lesson.method, lesson.ending, sep="\n", flush=True)
    tell(f"Wrote {output}")
