"""The lessons of the page: all that a tab's state shows, and the columns of a table that each lesson can take."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

import numpy as np
import polars as pl
from msgspec.structs import replace

from sureline.errors import SurelineError
from sureline.jobs.data import Files
from sureline.jobs.looking import Overview, rows_meeting, shown_cells
from sureline.language import _, ngettext, sentences
from sureline.sources.frames import nameless
from sureline.table.sampling import lowest, scrambled
from sureline.teaching import panels, programs
from sureline.teaching.exercise import Exercise, State, number
from sureline.teaching.lessons import LESSONS
from sureline.teaching.worlds import EXAMPLES, FEWEST_ROWS, MOST_POINTS, Sheet, World, world_of

LessonState = State
Pick = tuple[str, str | None]  # a column, and for classes the level that is told from the others
MOST_CLASSES, EARLIER_SHOWN = 10, 20


@np.errstate(all="ignore")  # a diverging run overflows, and says so
def lesson_screen(state: State) -> dict[str, Any]:
    exercise = _exercise(replace(state, step=0, samples=state.samples[-1:]))
    run, world = exercise.run, exercise.world
    step = min(state.step, last := len(run.path) - 1)
    if step == 0 and (last or not state.step or run.ending == "arrived"):
        status, message = exercise.by_hand()
    else:
        status, message = (run.ending, exercise.at_the_end()) if step == last else ("moving", exercise.on_the_way(step))
    alike = State(state.lesson, bumps=state.bumps, width=state.width)
    earlier = [_sample(world, alike, seed) for seed in state.samples[-EARLIER_SHOWN:]]
    drawn = [exercise.data_panel(step, earlier), *exercise.landscape(step), exercise.steps_panel(step)]
    if earlier and not step and exercise.estimated:
        status, (drawn[-1], message) = "sampled", _coverage(exercise, state)
    return {
        "panels": drawn,
        "points": exercise.points,
        "classes": world.classes,
        "sliders": exercise.sliders(),
        "hand": run.path[step],
        "rates": exercise.rates,
        "rate": exercise.rate,
        "step": step,
        "last": last,
        "status": status,
        "readout": exercise.readout(run.path[step]),
        "message": message,
        "answer": exercise.answer() if state.revealed else "",
        "python": programs.listing(exercise.program, run.given, exercise.formula, exercise.family),
    }


@lru_cache(32)
def _exercise(state: State) -> Exercise:
    """It is kept, so that each frame of a run only has to be drawn."""
    kind = LESSONS[state.lesson]
    world = world_of(state.sheet, kind.holds_out) if state.sheet else EXAMPLES[state.lesson]
    points = world.sample(state.samples[-1]) if state.samples else world.first
    points = points if state.points is None else np.array(state.points)
    world.check(points)
    return kind(world, points, state)


@lru_cache(512)
def _sample(world: World, state: State, seed: int | None) -> Exercise:
    """Without a seed, on a table's own rows."""
    points: Any = world.rows if seed is None else world.sample(seed)
    return LESSONS[state.lesson](world, points, state)


def _coverage(exercise: Exercise, state: State) -> tuple[panels.Drawn, str]:
    world, plain = exercise.world, State(state.lesson)
    truth = _sample(world, plain, None).interval[0] if world.truth is None else world.truth
    found = np.array([_sample(world, plain, seed).interval for seed in state.samples])
    if world.truth is None:
        said = _(
            "Each sample is drawn from your table, whose own answer, {truth}, plays the truth.", truth=number(truth)
        )
    else:
        said = _(
            "These data are made up, so the truth ({what}) is known: {truth}.",
            what=exercise.estimated,
            truth=number(truth),
        )
    tally = ngettext(
        "{held} of {count} interval holds the truth.",
        "{held} of {count} intervals hold the truth.",
        len(found),
        held=int(panels.hold(found, truth).sum()),
    )
    return panels.intervals(exercise.estimated, found, truth), exercise.about_samples(said, tally)


def lesson_menus(lesson: str, overview: Overview) -> list[list[Pick]]:
    """What can be picked for each of the lesson's columns, the target last."""
    n_numbers, has_classes = LESSONS[lesson].n_numbers, LESSONS[lesson].has_classes
    columns = [each for each in overview.columns.values() if not each.doubt]
    numbers: list[Pick] = [(each.name, None) for each in columns if each.kind == "number" and each.n_distinct > 2]
    few = [each for each in columns if each.n_distinct == 2 or (each.is_labels and 2 < each.n_distinct <= MOST_CLASSES)]
    classes: list[Pick] = [(each.name, level) for each in few for level in reversed(each.levels)]
    if len(numbers) < n_numbers:
        raise SurelineError(
            _(
                "The table has too few columns of numbers: this lesson needs {needed}, and it has {found}.",
                needed=n_numbers,
                found=len(numbers),
            )
        )
    if has_classes and not classes:
        raise SurelineError(_("This lesson needs a column with a few kinds of value, such as yes and no."))
    return [numbers] * n_numbers + [classes] * has_classes


def first_picks(menus: Sequence[Sequence[Pick]], target: str, features: Sequence[str]) -> list[Pick]:
    """The columns that are being analysed, where they suit. None is picked twice."""
    picks: list[Pick] = []
    for menu in reversed(menus):
        wanted, taken = features if picks else [target], [name for name, _level in picks]
        picks.insert(0, min(menu, key=lambda pick: (pick[0] in taken, pick[0] not in wanted)))
    return picks


def lesson_sheet(lesson: str, files: Files, picks: Sequence[Pick], where: str) -> dict[str, Any]:
    """The rows with no gap in these columns, or some from throughout if they are too many, and a note that says so."""
    names, (target, level) = tuple(name for name, _level in picks), picks[-1]
    if len(set(names)) < len(names):
        raise SurelineError(_("Choose a different column in each menu."))
    frame = rows_meeting(files, names, where)
    columns = [nameless(frame[name]) for name in names]
    classes: tuple[str, ...] = ()
    if level is not None:
        distinct = columns[-1].drop_nulls().unique()
        texts = shown_cells(distinct)
        columns[-1] = columns[-1].is_in(distinct.filter([text == level for text in texts]).implode())
        others = [text for text in texts if text != level]
        classes = (f"{target} = {others[0]}" if len(others) == 1 else f"{target} ≠ {level}", f"{target} = {level}")
    rows = np.column_stack([each.cast(pl.Float64).to_numpy() for each in columns])
    rows = rows[np.isfinite(rows).all(axis=1)]
    if len(rows) < FEWEST_ROWS:
        raise SurelineError(_("A lesson needs at least {count} rows with no gap in its columns.", count=FEWEST_ROWS))
    kept = rows[np.sort(lowest(scrambled(np.arange(len(rows))), MOST_POINTS))]
    sheet = Sheet(names, classes, tuple(map(tuple, kept.tolist())))
    world = world_of(sheet, LESSONS[lesson].holds_out)
    note = sentences(
        _("Only rows where {condition} count.", condition=where) if where else "",
        _("{count:,} of the table's {total:,} rows.", count=len(kept), total=len(frame)),
        _("They are a sample from throughout it.") if len(kept) < len(rows) else "",
        _("The curve learns from {count} of them.", count=len(world.first)) if len(world.first) < len(kept) else "",
    )
    return {"sheet": sheet, "note": note}
