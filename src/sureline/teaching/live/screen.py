"""From a tab's state to all that its screen shows."""

from functools import lru_cache
from typing import Any

import numpy as np
from msgspec.structs import replace

from sureline.language import _, ngettext
from sureline.teaching.live import panels, programs
from sureline.teaching.live.exercise import Exercise, State, number
from sureline.teaching.live.lessons import LESSONS
from sureline.teaching.live.worlds import EXAMPLES, World, world_of

EARLIER_SHOWN = 20


@np.errstate(all="ignore")  # a diverging run overflows, and says so
def screen(state: State) -> dict[str, Any]:
    exercise = _exercise(replace(state, step=0, samples=state.samples[-1:]))
    run, world = exercise.run, exercise.world
    step = min(state.step, last := len(run.path) - 1)
    if step == 0 and (last or not state.step or run.ending == "arrived"):
        status, message = exercise.by_hand()
    else:
        status, message = (run.ending, exercise.at_the_end()) if step == last else ("moving", exercise.on_the_way(step))
    earlier = [_sample(world, state.lesson, seed, state.bumps, state.width) for seed in state.samples[-EARLIER_SHOWN:]]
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
def _sample(world: World, lesson: str, seed: int, bumps: int, width: float) -> Exercise:
    return LESSONS[lesson](world, world.sample(seed), State(lesson, bumps=bumps, width=width))


@lru_cache(512)
def _interval(world: World, lesson: str, seed: int | None) -> Any:
    """Without a seed, that of a table's own rows."""
    points: Any = world.rows if seed is None else world.sample(seed)
    return LESSONS[lesson](world, points, State(lesson)).interval


def _coverage(exercise: Exercise, state: State) -> tuple[panels.Drawn, str]:
    world = exercise.world
    truth = _interval(world, state.lesson, None)[0] if world.truth is None else world.truth
    found = np.array([_interval(world, state.lesson, seed) for seed in state.samples])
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
