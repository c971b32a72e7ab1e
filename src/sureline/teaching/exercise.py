"""What the six lessons have in common: the tab's state, the run of descent and its ending, and the engine's answer.

Parameters are in the units of the sliders. Only a program works on standardised ones.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from typing import Annotated, Any, ClassVar

import msgspec
import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.fitting.fit import fit
from sureline.formatting import digits_between, format_number
from sureline.language import _, ngettext, sentences
from sureline.model import Model
from sureline.model.prediction import Prediction
from sureline.present.pictures.style import BLUE, GREY, INK, VERMILION, colour_of
from sureline.sources.memory import memory_table
from sureline.spec import Spec
from sureline.teaching import panels, programs
from sureline.teaching.learner import ending_of, single_moves
from sureline.teaching.panels import Drawn, axis, dots, joined, layer, panel
from sureline.teaching.worlds import EXAMPLES, Rows, Sheet, World
from sureline.textbook import Descent

MOST_STEPS, MOST_BUMPS = 300, 20
USUAL_WIDTH = 0.8  # of a bump, in spacings
RATES = [0.001, 0.003, 0.01, 0.03, 0.05, 0.1, 0.2, 0.3, 0.5, 0.7, 0.9, 1, 1.1, 1.5, 2, 3, 5, 10, 30, 100]
_RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


class State(msgspec.Struct, frozen=True):
    """All that a tab holds of one lesson. What is None is as the lesson begins."""

    lesson: str
    sheet: Sheet | None = None
    points: Rows | None = None
    hand: tuple[float, ...] | None = None  # the parameters, which are also where the learner starts
    rate: Annotated[float, msgspec.Meta(gt=0)] | None = None
    standardise: bool = True
    in_turn: bool = False
    logarithm: bool = False
    bumps: Annotated[int, msgspec.Meta(ge=2, le=MOST_BUMPS)] = 5
    width: Annotated[float, msgspec.Meta(ge=0.1, le=10)] = USUAL_WIDTH
    solved: bool = False  # whether the bumps keep their best weights
    step: Annotated[int, msgspec.Meta(ge=0)] = 0
    revealed: bool = False
    samples: Annotated[tuple[Annotated[int, msgspec.Meta(ge=0)], ...], msgspec.Meta(max_length=100)] = ()  # their seeds

    def __post_init__(self) -> None:
        """msgspec reports this as it does a field of the wrong type. No control of the page can cause it."""
        if self.lesson not in EXAMPLES:
            raise ValueError(self.lesson)
        example, sheet = EXAMPLES[self.lesson], self.sheet
        widths = {len(point) for point in self.points or ()} | ({max(len(sheet.names), 2)} if sheet else set())
        if widths - {len(example.names)} or (sheet and len(sheet.classes) != len(example.classes)):
            raise ValueError(self.lesson)


@dataclass(frozen=True)
class Run:
    path: Matrix  # the parameters at the start and after each step
    losses: Vector
    ending: str
    given: dict[str, Any]  # the program's arguments that repeat it, as far as it is shown


def number(value: float, digits: int = 3) -> str:
    """With a power of ten as it is written at school, since a pupil has not met 1e-19."""
    leading, _e, power = format_number(value, digits).partition("e")
    return f"{leading} × 10{str(int(power)).translate(_RAISED)}" if power else leading


def slider(label: str, low: float, high: float) -> Drawn:
    return {"label": label, "low": low, "high": high}


@lru_cache(512)
def _fitted(formula: str, family: str, columns: tuple[tuple[str, tuple[float, ...]], ...]) -> Model:
    table = memory_table({name: np.array(values) for name, values in columns}, None, None)
    return fit(table, Spec.of(family, formula=formula))


class Exercise(ABC):
    """A lesson on some points. As it stands, it is of a number that is fitted by least squares."""

    formula: ClassVar[str]
    family: ClassVar[str] = "linear"
    program: Callable[..., Any]
    n_numbers: ClassVar[int] = 2  # the columns of numbers that it takes from a table
    has_classes: ClassVar[bool] = False  # and whether it takes one of classes too
    holds_out: ClassVar[bool] = False  # whether it keeps most of a table's rows to be tested on
    near: ClassVar[float] = 0.002  # to the best fit, in spreads of the target: too near to tell apart
    estimated: ClassVar[str] = ""  # the name of the number that has an interval

    def __init__(self, world: World, points: Matrix, state: State) -> None:
        self.world, self.points, self.state = world, points, state
        self.x, self.y = points[:, 0], points[:, -1]
        self.rate = state.rate or self.usual_rate
        self.grid = np.linspace(world.limits[0, 0], world.limits[0, 1], 121)

    @abstractmethod
    def predict(self, w: Vector, x: Vector) -> Vector: ...

    @abstractmethod
    def usual_start(self) -> Vector: ...

    @abstractmethod
    def sliders(self) -> list[Drawn]: ...

    @abstractmethod
    def landscape(self, step: int) -> list[Drawn]:
        """The pictures between the data and the steps."""

    @abstractmethod
    def answer(self) -> str: ...

    @property
    def columns(self) -> dict[str, Vector]:
        return {"x": self.x, "y": self.y}

    @cached_property
    def model(self) -> Model:
        return _fitted(self.formula, self.family, tuple((name, tuple(v.tolist())) for name, v in self.columns.items()))

    @cached_property
    def best(self) -> Vector:
        return self.model.user_coef

    @cached_property
    def interval(self) -> Vector:
        """The estimate, and the ends of its 95% interval."""
        term = self.model.findings.terms[-1]
        return np.array([term.coef, term.lower, term.upper], dtype=float)

    @property
    def interval_words(self) -> dict[str, str]:
        digits = digits_between(*self.interval[1:]) - 1
        return dict(zip(("value", "low", "high"), (format_number(each, digits) for each in self.interval), strict=True))

    @property
    def start(self) -> Vector:
        usual, hand = self.usual_start(), self.state.hand
        return np.array(hand) if hand and len(hand) == len(usual) else usual

    @property
    def usual_rate(self) -> float:
        return 0.1

    @property
    def rates(self) -> list[float]:
        return RATES

    def settings(self) -> dict[str, Any]:
        """The program's own arguments."""
        return {}

    @cached_property
    def to_program(self) -> Matrix:
        """Times the sliders' parameters, it gives the program's."""
        return np.eye(len(self.start))

    @cached_property
    def _descent(self) -> tuple[programs.Learned, dict[str, Any]]:
        given = self.columns | self.settings() | {"start": self.to_program @ self.start, "rate": self.rate}
        steps = 2 * MOST_STEPS // len(self.start) if given.get("in_turn") else MOST_STEPS
        return self.program(**given, steps=steps), given

    def loss(self, w: Any) -> Any:
        return self._descent[0][0](w @ self.to_program.T)

    @cached_property
    def run(self) -> Run:
        (_loss, descent), given = self._descent
        path: Matrix = np.asarray(np.linalg.solve(self.to_program, descent.path.T).T, dtype=float)
        ending, last = self.ending(replace(descent, path=path))
        path = single_moves(path[: last + 1]) if given.get("in_turn") and last else path[: last + 1]
        losses = np.array([self.loss(w) for w in path]) if given.get("in_turn") else descent.values[: last + 1]
        return Run(path, losses, ending, given | {"steps": last})

    def ending(self, descent: Descent) -> tuple[str, int]:
        """How the run ended, and the last step worth showing."""
        moves = np.diff([self.predict(w, self.x) for w in descent.path[-3:]], axis=0)
        is_moving = bool(np.abs(moves[-1:]).max(initial=0) > self.near * self.world.spread[1])
        ending, last = ending_of(descent, self.has_arrived, is_moving, 1e3)
        # Just under the largest rate that works, it is slow because it overshoots. A higher one would not help.
        overshoots = is_moving and moves[0] @ moves[-1] < 0
        return "bouncing" if ending == "crawling" and overshoots else ending, last

    def has_arrived(self, w: Vector) -> bool:
        """The loss is no guide, as it hardly changes near its floor."""
        return bool(np.abs(self.predict(w, self.x) - self._best_fit).max() < self.near * self.world.spread[1])

    @cached_property
    def _best_fit(self) -> Vector:
        return self.predict(self.best, self.x)

    def readout(self, w: Vector) -> str:
        return _("Loss {loss}", loss=number(self.loss(w), 4))

    def by_hand(self) -> tuple[str, str]:
        """A word for where the parameters are, and what to say of it."""
        if self.loss(self.start) <= self.loss(self.best) + 0.05 * abs(self.loss(self.best)):
            return "close", _("Well done: that is within 5% of the best that can be done.")
        return "hand", _("Move the sliders to make the loss smaller, or press Play to let descent do it.")

    def on_the_way(self, step: int) -> str:
        if self.run.losses[step] > self.run.losses[step - 1]:
            return _("That step was too long: it jumped over the best place, and made the fit worse.")
        return _("Each step goes the way that improves the fit. Its length is the learning rate times the steepness.")

    def at_the_end(self) -> str:
        count = len(self.run.path) - 1
        if self.run.ending == "arrived":
            return ngettext(
                "Arrived in {count} step. No direction is better from here, so descent stops.",
                "Arrived in {count} steps. No direction is better from here, so descent stops.",
                count,
            )
        if self.run.ending == "diverged":
            return _(
                "Diverged: the learning rate is too large. Each step jumps over the bottom and lands higher up, where "
                "the ground is steeper, so the next jump is longer still. Lower the rate."
            )
        if self.run.ending == "bouncing":
            return _(
                "Bouncing: the learning rate is too large. Each step jumps over the best place to the other side, so "
                "descent does not settle. Lower the rate."
            )
        return sentences(_("Crawling: it has not arrived after {count} steps.", count=count), self.why_slow())

    def why_slow(self) -> str:
        return _("The learning rate is so small that each step hardly moves. Raise it.")

    def about_samples(self, truth: str, tally: str) -> str:
        return sentences(
            truth,
            _("Each sample is a new set of points, with its own interval."),
            tally,
            _("A 95% interval is made to hold it in about 95 samples of 100."),
        )

    def fit_lines(self, w: Vector) -> list[Matrix]:
        return [joined(self.grid, self.predict(w, self.grid))]

    def under_the_fit(self, w: Vector) -> list[Drawn]:
        misses = np.column_stack([self.x, self.y, self.x, self.predict(w, self.x)])
        return [layer("misses", misses, GREY, 1.5 if len(self.x) < 60 else 0.4, _("misses"))]

    def answer_layers(self) -> list[Drawn]:
        prediction = Prediction(self.model, self.model.rows_at({"x": self.grid}))
        low, high = self.band(prediction)
        band = np.vstack([joined(self.grid, low), joined(self.grid, high)[::-1]])
        return [
            layer("band", [band], BLUE, 0, _("95% interval"), filled=0.15),
            layer("answer", [joined(self.grid, prediction.response)], INK, 2, "sureline", dashed=True),
        ]

    def band(self, prediction: Prediction) -> Any:
        return prediction.interval().T

    def data_panel(self, step: int, earlier: list["Exercise"]) -> Drawn:
        world, w, radius = self.world, self.run.path[step], 5.5 if len(self.x) < 60 else 3
        points = [dots("points", self.points, BLUE, radius=radius)]
        if world.classes:
            points = [
                dots(f"class{k}", self.points[self.y == k, :2], colour_of(k), name, radius)
                for k, name in enumerate(world.classes)
            ]
        others = [line for each in earlier for line in each.fit_lines(each.best)]
        layers = [
            layer("earlier", others, "#BBBBBB", 1.2, _("samples") if others else ""),
            *self.under_the_fit(w),
            layer("fit", self.fit_lines(w), VERMILION, 3),
            *(self.answer_layers() if self.state.revealed else []),
            *points,
        ]
        has_chances = world.classes and self.points.shape[1] == 2
        up = _("chance of {outcome}", outcome=world.classes[1]) if has_chances else world.names[1]
        return panel("data", _("The data"), axis(world.names[0], *world.limits[0]), axis(up, *world.limits[1]), layers)

    def steps_panel(self, step: int) -> Drawn:
        return panels.by_step(_("The loss, step by step"), _("loss"), self.run.losses, step)

    def best_mark(self, place: Any) -> list[Drawn]:
        return [layer("best", [place], INK, 2, _("best"), ring=9)] if self.state.revealed else []
