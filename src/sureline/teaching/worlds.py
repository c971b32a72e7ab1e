"""Where a lesson's points come from: a made-up population whose truth is known, or the rows of a user's table."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Annotated

import msgspec
import numpy as np
from numpy.random import Generator, default_rng

from sureline.arrays import Matrix, Vector
from sureline.errors import SurelineError
from sureline.language import _
from sureline.textbook import sigmoid

Rows = tuple[tuple[float, ...], ...]
FEWEST_ROWS, MOST_POINTS, CURVE_POINTS = 6, 400, 16


class Sheet(msgspec.Struct, frozen=True):
    """Rows of a table, the target last. A class is 0 or 1."""

    names: tuple[str, ...]
    classes: tuple[str, ...]
    rows: Annotated[Rows, msgspec.Meta(min_length=FEWEST_ROWS, max_length=MOST_POINTS)]

    def __post_init__(self) -> None:
        if {len(row) for row in self.rows} != {len(self.names)} or len(self.classes) not in (0, 2):
            raise ValueError(self.names)


@dataclass(frozen=True, eq=False)
class World:
    """A point is its place across and up the picture, and for the perceptron its class as well."""

    names: tuple[str, ...]  # of a point's values
    classes: tuple[str, ...]
    limits: Matrix  # across and up, each low and high
    draw: Callable[[Generator], Matrix]
    first: Matrix
    truth: float | None = None  # of the number that has an interval. A table has only its own fit
    rows: Matrix | None = None  # a table's

    @cached_property
    def spread(self) -> Vector:
        """It and the centre are round numbers, and stay as they are while points are moved."""
        return np.array([float(f"{each:.2g}") or 1.0 for each in self.first[:, :2].std(axis=0)])

    @cached_property
    def centre(self) -> Vector:
        means, places = self.first[:, :2].mean(axis=0), -np.floor(np.log10(self.spread / 2))
        return np.array([round(float(mean), int(each)) for mean, each in zip(means, places, strict=True)])

    @cached_property
    def unseen(self) -> Matrix:
        """Points that the curve does not learn from."""
        if self.rows is None:
            return np.vstack([self.draw(default_rng([seed, 1])) for seed in range(4)])
        return np.delete(self.rows, _learned_from(self.rows), axis=0)

    def check(self, points: Matrix) -> None:
        if not 4 <= len(points) <= MOST_POINTS:
            raise SurelineError(_("A lesson needs from 4 to {most} points.", most=MOST_POINTS))
        if self.classes and set(points[:, -1]) != {0, 1}:
            raise SurelineError(_("This lesson needs at least one point of each kind."))
        if not np.ptp(points, axis=0).all():
            raise SurelineError(_("The points must not all have the same value."))

    def sample(self, seed: int) -> Matrix:
        """One that cannot be fitted, having only one class, is drawn again."""
        random = default_rng(seed)
        while not np.ptp(points := self.draw(random), axis=0).all():
            pass
        return points


def _numbered(values: Vector) -> Matrix:
    return np.column_stack([np.arange(1.0, len(values) + 1), values])


def _across(random: Generator, low: float, high: float, count: int) -> Vector:
    """One in each of `count` equal stretches, so that no sample leaves a wide gap."""
    return low + (high - low) * (np.arange(count) + random.random(count)) / count


def _apples(random: Generator) -> Matrix:
    return _numbered(random.normal(300, 20, 10).round())


def _people(random: Generator) -> Matrix:
    height = _across(random, 1.55, 1.95, 20).round(2)
    return np.column_stack([height, random.normal(68 + 75 * (height - 1.75), 4).round(1)])


def _day(random: Generator) -> Matrix:
    hour = np.r_[0, np.sort(random.uniform(0, 24, CURVE_POINTS - 2)), 24].round(1)
    return np.column_stack([hour, random.normal(14 - 7 * np.cos((hour - 3) * np.pi / 12), 1.6).round(1)])


def _throws(random: Generator) -> Matrix:
    return _numbered((random.random(10) < 0.4).astype(float))


def _pupils(random: Generator) -> Matrix:
    hours = _across(random, 0, 10, 20).round(1)
    return np.column_stack([hours, random.random(20) < sigmoid(0.8 * (hours - 5))])


def _insects(random: Generator) -> Matrix:
    kind = np.tile([0, 1], 10)
    return np.column_stack([random.normal(np.array([[53, 18], [33, 28]])[kind], [5.5, 2.6]).round(1), kind])


def _example(
    draw: Callable[[Generator], Matrix],
    seed: int,
    limits: list[list[float]],
    truth: float | None,
    names: tuple[str, ...],
    classes: tuple[str, ...] = (),
) -> World:
    return World(names, classes, np.array(limits, dtype=float), draw, draw(default_rng(seed)), truth)


CHANCES = [-0.12, 1.12]
EXAMPLES = {
    "parabola": _example(_apples, 1, [[0, 13], [200, 400]], 300, (_("apple"), _("weight (g)"))),
    "line": _example(_people, 1, [[1.5, 2], [35, 105]], 75, (_("height (m)"), _("weight (kg)"))),
    "curve": _example(_day, 22, [[-0.5, 24.5], [-5, 30]], 14 + 7 / 2**0.5, (_("hour"), _("temperature (℃)"))),
    "proportion": _example(_throws, 1, [[0, 15], CHANCES], 0.4, (_("throw"), ""), (_("no basket"), _("basket"))),
    "sigmoid": _example(_pupils, 1, [[-0.5, 10.5], CHANCES], 0.8, (_("hours of study"), ""), (_("fail"), _("pass"))),
    "perceptron": _example(
        _insects, 9, [[10, 76], [8, 38]], None, (_("wingspan (mm)"), _("length (mm)"), ""), (_("moth"), _("beetle"))
    ),
}


@lru_cache(16)
def world_of(sheet: Sheet, holds_out: bool) -> World:
    """A table stands in for its population: a sample is drawn from its rows, with replacement."""
    values, names = np.array(sheet.rows), sheet.names
    arranged: Callable[[Matrix], Matrix] = _numbered if len(names) == 1 else np.asarray
    rows = arranged(values)
    first = rows[_learned_from(rows)] if holds_out else rows
    low, high = rows[:, :2].min(axis=0), rows[:, :2].max(axis=0)
    room = (high - low) * [0.06, 0.06 if sheet.classes else 0.3]
    limits = np.column_stack([low - room, high + room])
    if sheet.classes and len(names) < 3:
        limits[1] = CHANCES

    def draw(random: Generator) -> Matrix:
        return arranged(random.choice(values, len(first)))

    world = World((_("row"), *names) if len(names) == 1 else names, sheet.classes, limits, draw, first, rows=rows)
    world.check(first)
    return world


def _learned_from(rows: Matrix) -> list[int]:
    """Few enough for a curve to overfit, from end to end, and leaving a third or more to test it on."""
    count = min(CURVE_POINTS, 2 * len(rows) // 3)
    return [*np.argsort(rows[:, 0], kind="stable")[np.linspace(0, len(rows) - 1, count).round().astype(int)]]
