"""The six lessons: each one's parameters, pictures and words."""

from functools import cached_property, partial
from typing import Any

import numpy as np
from contourpy import contour_generator

from sureline.arrays import Matrix, Vector
from sureline.formatting import digits_between, format_number
from sureline.language import _, ngettext, sentences
from sureline.model import PerceptronModel
from sureline.model.findings import Verdict
from sureline.model.prediction import Prediction
from sureline.present.methods import weighted_sum
from sureline.present.pictures.style import BLUE, GREEN, GREY, INK, PURPLE, RULE, VERMILION, colour_of
from sureline.teaching import panels, programs
from sureline.teaching.exercise import MOST_BUMPS, MOST_STEPS, RATES, USUAL_WIDTH, Exercise, Run, number, slider
from sureline.teaching.learner import is_separated
from sureline.teaching.panels import SHADE, Drawn, axis, dots, joined, layer, level_lines, panel, sides, trail
from sureline.textbook import Descent, gaussian, likelihood, sigmoid

MOST_FACTORS = 14  # of a likelihood, that are written out


class Parabola(Exercise):
    formula, estimated = "y ~ 1", _("mean")
    program: Any = staticmethod(programs.parabola)
    n_numbers = 1

    @property
    def columns(self) -> dict[str, Vector]:
        return {"y": self.y}

    def band(self, prediction: Prediction) -> Any:
        return self.interval[1:]

    def predict(self, w: Vector, x: Vector) -> Vector:
        return np.full(len(x), w[0])

    def usual_start(self) -> Vector:
        return np.array([self.world.limits[1] @ [0.8, 0.2]])

    def sliders(self) -> list[Drawn]:
        return [slider(_("guess"), *self.world.limits[1])]

    def height(self, w: Vector) -> float:
        return float(self.loss(w))

    def landscape(self, step: int) -> list[Drawn]:
        return [self.profile(step, _("The loss of every guess"), _("loss"))]

    def profile(self, step: int, title: str, label: str) -> Drawn:
        (control,), path = self.sliders(), self.run.path[: step + 1]
        grid = np.linspace(control["low"], control["high"], 101)
        heights = [self.height(w) for w in grid[:, None]]
        top = 1.05 * max(heights[10:-10] if self.state.logarithm else heights)
        layers = [
            layer("profile", [joined(grid, heights)], GREY, 2),
            *self.best_mark([self.best[0], self.height(self.best)]),
            *trail(joined(path[:, 0], [self.height(w) for w in path])),
        ]
        across, up = axis(control["label"], control["low"], control["high"]), axis(label, -0.04 * top, top)
        return panel("map", title, across, up, layers) | {"to_hand": [[1, 0]]}

    def on_the_way(self, step: int) -> str:
        move = self.run.path[step, 0] - self.run.path[step - 1, 0]
        said = _(
            "The slope was {slope}. Times the learning rate {rate:g}, that made a step of {move} downhill.",
            slope=number(abs(move) / self.rate),
            rate=self.rate,
            move=number(abs(move)),
        )
        overshot = move * (self.run.path[step, 0] - self.best[0]) > 0
        return sentences(said, _("It jumped over the bottom.") if overshot else "")

    def answer(self) -> str:
        return _("The best guess is the mean, {value}. Its 95% interval is {low} to {high}.", **self.interval_words)


class Proportion(Parabola):
    family, program, estimated = "logistic", staticmethod(programs.proportion), _("chance")
    n_numbers, has_classes = 0, True

    @property
    def usual_rate(self) -> float:
        return 0.03 if self.state.logarithm else 3

    def usual_start(self) -> Vector:
        return np.array([0.6])

    def sliders(self) -> list[Drawn]:
        return [slider(_("chance"), 0.01, 0.99) | {"step": 0.01}]

    def settings(self) -> dict[str, Any]:
        return {"logarithm": self.state.logarithm}

    @cached_property
    def interval(self) -> Vector:
        return sigmoid(super().interval)

    @cached_property
    def best(self) -> Vector:
        return sigmoid(self.model.user_coef)

    def height(self, w: Vector) -> float:
        return abs(float(self.loss(w.clip(0, 1))))

    def landscape(self, step: int) -> list[Drawn]:
        if self.state.logarithm:
            return [self.profile(step, _("The loss of every chance"), _("loss"))]
        return [self.profile(step, _("The likelihood of every chance"), _("likelihood"))]

    def steps_panel(self, step: int) -> Drawn:
        if self.state.logarithm:
            return super().steps_panel(step)
        heights = np.array([self.height(w) for w in self.run.path[: step + 1]])
        return panels.by_step(_("The likelihood, step by step"), _("likelihood"), heights, step)

    def under_the_fit(self, w: Vector) -> list[Drawn]:
        return _chance_bars(self, w)

    def factors(self, p: float) -> list[str]:
        return [format_number(p if y else 1 - p, 2) for y in self.y]

    def data_panel(self, step: int, earlier: list[Exercise]) -> Drawn:
        p, bar_ends = self.run.path[step, 0], joined(self.x, 1.06 - 1.12 * self.y)
        texts = list(zip(bar_ends, self.factors(p), strict=True)) if 0 < p < 1 and len(self.y) <= MOST_FACTORS else []
        return super().data_panel(step, earlier) | {"texts": texts}

    def ending(self, descent: Descent) -> tuple[str, int]:
        outside = np.flatnonzero((descent.path <= 0) | (descent.path >= 1))
        return ("diverged", int(outside[0])) if len(outside) else super().ending(descent)

    def readout(self, w: Vector) -> str:
        if not 0 < (p := w[0]) < 1:
            return _("{value} is not a chance", value=number(p))
        factors = self.factors(p)
        product = " × ".join(factors if len(factors) <= MOST_FACTORS else [*factors[:8], "…", factors[-1]])
        return _("Likelihood = {product} = {value}", product=product, value=number(likelihood(p, self.y)))

    def by_hand(self) -> tuple[str, str]:
        ratio = likelihood(self.best[0], self.y) / max(likelihood(self.start[0], self.y), 1e-300)
        if ratio < 1.05:
            return "close", _("Well done: that is within 5% of the best that can be done.")
        return "hand", _(
            "The likelihood is the probability of getting exactly these results, if this were the chance. Another "
            "chance makes them {ratio} times as probable. Can you find it?",
            ratio=number(ratio, 2),
        )

    def on_the_way(self, step: int) -> str:
        return Exercise.on_the_way(self, step)

    def at_the_end(self) -> str:
        if self.run.ending == "crawling" and np.allclose(self.run.path[-1], self.start, rtol=0, atol=1e-5):
            return _(
                "Stuck: a product of so many chances is so tiny that the ground here is flat, and the steps go "
                "nowhere. Use the logarithm."
            )
        if self.run.ending != "diverged":
            return super().at_the_end()
        return _("Diverged: one long step leaves the range from 0 to 1, where every chance lies. Lower the rate.")

    def why_slow(self) -> str:
        if self.state.logarithm:
            return super().why_slow()
        return _(
            "A product of many chances is tiny, and so is its slope, so each step hardly moves. Raise the rate, or use "
            "the logarithm."
        )

    def answer(self) -> str:
        return _("The likelihood is greatest at {value}. Its 95% interval is {low} to {high}.", **self.interval_words)


def _chance_bars(exercise: Exercise, w: Vector) -> list[Drawn]:
    """Each is as long as the chance that the model gives to what happened there."""
    x, y, width = exercise.x, exercise.y, 3 if len(exercise.x) < 60 else 0.4
    chances = exercise.predict(w, x).clip(0, 1)
    return [
        layer("misses", np.column_stack([x, y, x, chances]), RULE, width / 2),
        layer("chances", np.column_stack([x, 1 - y, x, chances]), GREEN, width, _("chance of the result")),
    ]


class Line(Exercise):
    """The parameters are the line's level at the centre of x, and its slope."""

    formula, estimated = "y ~ x", _("slope")
    program: Any = staticmethod(programs.line)

    @property
    def reach(self) -> Vector:
        """The lowest and highest level."""
        return np.asarray(self.world.limits[1])

    def predict(self, w: Vector, x: Vector) -> Vector:
        return np.asarray(w[0] + w[1] * (x - self.world.centre[0]))

    def usual_start(self) -> Vector:
        return np.array([self.reach @ [0.8, 0.2], -0.25 * np.ptp(self.reach) / self.world.spread[0]])

    def sliders(self) -> list[Drawn]:
        steepest = np.ptp(self.reach) / 2 / self.world.spread[0]
        level = _("level at {x}", x=format_number(self.world.centre[0], 10))
        return [slider(level, *self.reach), slider(_("slope"), -steepest, steepest)]

    def settings(self) -> dict[str, Any]:
        centre, spread = (self.world.centre[0], self.world.spread[0]) if self.state.standardise else (0, 1)
        return {"centre": centre, "spread": spread, "in_turn": self.state.in_turn}

    @cached_property
    def to_program(self) -> Matrix:
        own = self.settings()
        return np.array([[1, own["centre"] - self.world.centre[0]], [0, own["spread"]]])

    @property
    def rates(self) -> list[float]:
        """Raw data can need far smaller ones."""
        smallest = 0 if self.state.standardise else int(np.log10(1 + np.mean(self.x**2))) + 2
        return [float(f"{digit}e-{power}") for power in range(smallest, 3, -1) for digit in (1, 3)] + RATES

    @cached_property
    def best(self) -> Vector:
        intercept, slope = self.model.user_coef
        return np.array([intercept + slope * self.world.centre[0], slope])

    def landscape(self, step: int) -> list[Drawn]:
        """The grid is square in the sliders' units, so on raw data it follows the valley, however narrow that is."""
        level, slope = self.sliders()
        cells = 51 if len(self.x) < 60 else 25
        grid = np.stack(np.meshgrid(*(np.linspace(each["low"], each["high"], cells) for each in (level, slope))), -1)
        to_map = np.array([[0, 1], [1, self.to_program[0, 1]]])
        places, losses = grid @ to_map.T, self.loss(grid)
        heights = np.sqrt(losses - losses.min())
        contours = contour_generator(places[..., 0], places[..., 1], heights)
        levels = np.linspace(0, heights[np.isfinite(heights)].max(), 14)[1:-1]
        layers = [
            layer("contours", [line for each in levels for line in contours.lines(each)], GREY, 0.8, _("equal loss")),
            *(self.best_mark(to_map @ self.best) if self.has_arrived(self.best) else []),  # or none is best
            *trail(self.run.path[: step + 1] @ to_map.T),
        ]
        up = axis(level["label"] if self.state.standardise else _("level at {x}", x=0), *_ends(places[..., 1]))
        drawn = panel("map", _("The loss, from above"), axis(_("slope"), *_ends(places[..., 0])), up, layers)
        return [drawn | {"to_hand": np.linalg.inv(to_map)}]

    def readout(self, w: Vector) -> str:
        across, up = self.world.names
        terms = [("intercept", w[0] - w[1] * self.world.centre[0]), (across, w[1])]
        equation = f"{up} = {weighted_sum(terms, digits_between(*self.world.limits[0]) - 1).replace('*', '×', 1)}"
        return _("Loss {loss}, for the line {equation}", loss=number(self.loss(w), 4), equation=equation)

    def why_slow(self) -> str:
        if self.state.standardise and self.rate < self.usual_rate:
            return super().why_slow()
        if self.state.standardise:
            return _("Many slopes fit these points almost equally well, so the ground is nearly flat.")
        return _(
            "On raw data the loss is a long, narrow valley. A rate small enough for its steep sides is too small for "
            "its gentle floor. Standardise the data, and the valley becomes a round bowl."
        )

    def answer(self) -> str:
        return _("The best slope is {value}. Its 95% interval is {low} to {high}.", **self.interval_words)


def _ends(values: Matrix) -> tuple[float, float]:
    return values.min(), values.max()


class Sigmoid(Line):
    family, program = "logistic", staticmethod(programs.logistic)
    n_numbers, has_classes, usual_rate = 1, True, 2.0

    @property
    def reach(self) -> Vector:
        return np.array([-8.0, 8.0])

    def predict(self, w: Vector, x: Vector) -> Vector:
        return sigmoid(super().predict(w, x))

    def usual_start(self) -> Vector:
        return np.array([-2, -2 / self.world.spread[0]])

    def under_the_fit(self, w: Vector) -> list[Drawn]:
        return _chance_bars(self, w)

    def has_arrived(self, w: Vector) -> bool:
        return not is_separated(self.model) and super().has_arrived(w)

    def ending(self, descent: Descent) -> tuple[str, int]:
        ending, last = super().ending(descent)
        is_steepening = ending == "crawling" and is_separated(self.model) and descent.values[-1] < self.loss(self.best)
        return "steeper" if is_steepening else ending, last

    def readout(self, w: Vector) -> str:
        loss = self.loss(w)
        chance = np.exp(-len(self.y) * loss)
        return _("Likelihood {likelihood}, loss {loss}", likelihood=number(chance), loss=number(loss, 4))

    def by_hand(self) -> tuple[str, str]:
        if is_separated(self.model):
            return "hand", _("The two kinds of point no longer overlap. Press Play, and watch the slope.")
        return super().by_hand()

    def at_the_end(self) -> str:
        if self.run.ending != "steeper":
            return super().at_the_end()
        return _(
            "Steeper for ever: the two kinds of point do not overlap, so a steeper curve always gives the results a "
            "higher likelihood. There is no best slope to arrive at, and descent was halted."
        )

    def answer(self) -> str:
        if not is_separated(self.model):
            return super().answer()
        return _(
            "No slope is best, so sureline holds it back with a penalty, at {value}. Its 95% interval is {low} to "
            "{high}.",
            **self.interval_words,
        )


class Curve(Exercise):
    formula, program, usual_rate = "y ~ s(x)", staticmethod(programs.curve), 0.7
    estimated, near = _("the curve's middle"), 0.01
    holds_out = True

    def basis(self, count: int, width: float) -> tuple[Vector, float]:
        """The bumps' centres and width."""
        low, high = self.world.limits[0] @ [[0.98, 0.02], [0.02, 0.98]]
        return np.linspace(low, high, count), width * (high - low) / (count - 1)

    @cached_property
    def own_basis(self) -> tuple[Vector, float]:
        return self.basis(self.state.bumps, self.state.width)

    @cached_property
    def floor(self) -> float:
        """What the bumps stand on: zero, if that is in the picture."""
        low, high = self.world.limits[1]
        return 0.0 if low <= 0 <= high else float(self.world.first[:, 1].min())

    def settings(self) -> dict[str, Any]:
        centres, width = self.own_basis
        return {"centres": centres, "width": width, "floor": self.floor, "in_turn": self.state.in_turn}

    def predict(self, w: Vector, x: Vector) -> Vector:
        return np.asarray(self.floor + gaussian(x[:, None], *self.own_basis) @ w)

    def usual_start(self) -> Vector:
        return np.full(self.state.bumps, (self.world.limits[1, 1] - self.floor) / 6)

    @property
    def start(self) -> Vector:
        return self.best if self.state.solved else super().start

    def sliders(self) -> list[Drawn]:
        return []

    def solve(self, basis: tuple[Vector, float]) -> Vector:
        """The least-squares weights. The engine would leave out bumps that outnumber the points."""
        return np.asarray(np.linalg.lstsq(gaussian(self.x[:, None], *basis), self.y - self.floor)[0])

    @cached_property
    def best(self) -> Vector:
        return self.solve(self.own_basis)

    def typical_misses(self, basis: tuple[Vector, float], w: Vector) -> Vector:
        """Root mean squares: on the points learned from, and on new ones."""
        both = self.points, self.world.unseen
        misses = (self.floor + gaussian(each[:, :1], *basis) @ w - each[:, 1] for each in both)
        return np.sqrt([np.mean(each**2) for each in misses])

    def by_count(self, width: float) -> Matrix:
        bases = (self.basis(count, width) for count in range(2, MOST_BUMPS + 1))
        return np.array([self.typical_misses(basis, self.solve(basis)) for basis in bases])

    @cached_property
    def good_misses(self) -> Vector:
        """Those of the number of bumps that does best on new points, at the usual width."""
        misses = self.by_count(USUAL_WIDTH)
        return np.asarray(misses[misses[:, 1].argmin()])

    @cached_property
    def interval(self) -> Vector:
        middle = Prediction(self.model, self.model.rows_at({"x": self.world.limits[:1].mean(axis=1)}))
        return np.asarray(np.r_[middle.response, middle.interval()[0]])

    def under_the_fit(self, w: Vector) -> list[Drawn]:
        bumps = gaussian(self.grid[:, None], *self.own_basis) * w
        return [
            layer(
                "unseen", [self.world.unseen[:: len(self.world.unseen) // 80 + 1]], PURPLE, 1.2, _("new points"), ring=3
            ),
            layer("bumps", [joined(self.grid, self.floor + each) for each in bumps.T], GREEN, 1.2, _("bumps")),
            *super().under_the_fit(w),
            layer("handles", [joined(self.own_basis[0], self.floor + w)], GREEN, 2.5, ring=6, filled=0.25),
        ]

    def landscape(self, step: int) -> list[Drawn]:
        counts, top = np.arange(2, MOST_BUMPS + 1), 3 * self.good_misses[1]
        misses = self.by_count(self.state.width)
        now = self.typical_misses(self.own_basis, self.run.path[step]).clip(max=0.97 * top)
        layers = [
            layer("learned", [joined(counts, misses[:, 0])], BLUE, 2, _("its own points")),
            layer("new", [joined(counts, misses[:, 1])], PURPLE, 2, _("new points")),
            dots("learned-now", [self.state.bumps, now[0]], BLUE, radius=6),
            dots("new-now", [self.state.bumps, now[1]], PURPLE, radius=6),
        ]
        across, up = axis(_("number of bumps"), 1, MOST_BUMPS + 1, True), axis(_("typical miss"), -0.04 * top, top)
        return [panel("counts", _("The misses, with the best weights"), across, up, layers)]

    def readout(self, w: Vector) -> str:
        misses = self.typical_misses(self.own_basis, w)
        own, new = map(number, misses * (misses > 1e-6 * self.world.spread[1]))  # through every point, but for rounding
        return _("Typical miss: {own} on its own points, and {new} on new points", own=own, new=new)

    def by_hand(self) -> tuple[str, str]:
        if not self.state.solved:
            return "hand", _("Drag the green rings to set the bumps' weights, or press Play to let descent do it.")
        (own, new), (good_own, good_new) = self.typical_misses(self.own_basis, self.best), self.good_misses
        if new <= 1.25 * good_new:
            return "close", _("A good fit: the curve follows the pattern, and so does well on new points too.")
        if own < good_own:
            return "overfit", _(
                "Overfitting: the curve bends to follow the accidents of its own points. It misses them by less than "
                "a smoother curve does, but misses new points by more. Use fewer bumps."
            )
        return "underfit", _(
            "Underfitting: these bumps are too few or too narrow to follow the pattern, so the curve misses both its "
            "own points and new ones."
        )

    def about_samples(self, truth: str, tally: str) -> str:
        return sentences(
            _("Each grey curve is these bumps, fitted to another sample. The more they differ, the more they overfit."),
            _("The intervals are sureline's own."),
            tally,
        )

    def why_slow(self) -> str:
        if self.rate < self.usual_rate:
            return super().why_slow()
        return _("Bumps that overlap can stand in for each other, so the loss is a narrow valley. Make them narrower.")

    def answer(self) -> str:
        fitted = Prediction(self.model, self.model.rows_at({"x": self.world.unseen[:, 0]})).response
        return _(
            "sureline penalises bending, so as not to overfit. Its typical miss on new points is {miss}.",
            miss=number(np.sqrt(np.mean((fitted - self.world.unseen[:, 1]) ** 2))),
        )


class Perceptron(Exercise):
    """The parameters are the direction of the second class's side, and the line's distance from the centre."""

    formula, family, program = "y ~ x + z", "perceptron", staticmethod(programs.perceptron)
    has_classes = True
    START_LENGTH = 4  # of the weights. Beside shorter ones, the first step would throw the line anywhere

    @property
    def columns(self) -> dict[str, Vector]:
        return {"x": self.x, "z": self.points[:, 1], "y": self.y}

    def usual_start(self) -> Vector:
        return np.array([20.0, 0.5])

    def sliders(self) -> list[Drawn]:
        return [slider(_("turn"), 0, 360) | {"step": 1}, slider(_("shift"), -3, 3)]

    def landscape(self, step: int) -> list[Drawn]:
        return []

    def parameters(self, weights: Matrix, centre: Any, spread: Any) -> Matrix:
        """Of the lines with these weights, on (point - centre) / spread."""
        slopes = weights[:, 1:] / spread
        bias, (across, up) = weights[:, 0] + slopes @ (self.world.centre - centre), (slopes * self.world.spread).T
        return joined(np.degrees(np.arctan2(up, across)) % 360, -bias / np.hypot(across, up).clip(1e-300))

    def predict(self, w: Vector, x: Matrix) -> Vector:
        """How far each point is on the second class's side."""
        return np.asarray((x - self.world.centre) / self.world.spread @ _direction(w) - w[1])

    def wrong(self, w: Vector) -> Any:
        return (2 * self.y - 1) * self.predict(w, self.points[:, :2]) <= 0

    @cached_property
    def best(self) -> Vector:
        return np.asarray(self.parameters(self.model.user_coef[None], 0, 1)[0])

    @cached_property
    def _training(self) -> tuple[Any, dict[str, Any]]:
        world, standardise = self.world, self.state.standardise
        centre, spread = (world.centre, world.spread) if standardise else (np.zeros(2), np.ones(2))
        slopes = _direction(self.start) / world.spread
        start = self.START_LENGTH * np.r_[slopes @ (centre - world.centre) - self.start[1], slopes * spread]
        given: dict[str, Any] = self.columns | {"centre": centre, "spread": spread, "start": start}
        training = programs.perceptron(**given, epochs=max(2000 // len(self.y), 20))
        if len(training.mistakes) <= MOST_STEPS:
            return training, given | {"epochs": training.epochs}
        # Whole epochs are shown. A new one has surely begun wherever the row's number does not rise.
        given["epochs"] = 1 + int(np.sum(np.diff(training.mistakes[:MOST_STEPS]) <= 0))
        return programs.perceptron(**given), given

    @cached_property
    def run(self) -> Run:
        training, given = self._training
        path = self.parameters(training.path, given["centre"], given["spread"])
        errors = np.array([self.wrong(w).sum() for w in path])
        ending = "arrived" if not errors[-1] else "crawling" if self.verdict.separable else "cycling"
        return Run(path, errors, ending, given)

    @property
    def verdict(self) -> Verdict:
        assert isinstance(self.model, PerceptronModel)
        return self.model.verdict

    def fit_lines(self, w: Vector) -> list[Matrix]:
        return level_lines(self.world.limits.T, partial(self.predict, w))

    def under_the_fit(self, w: Vector) -> list[Drawn]:
        polygons = sides(self.world.limits.T, partial(self.predict, w))
        return [
            *(layer(f"side{k}", polygons[k : k + 1], colour_of(k), 0, filled=SHADE) for k in range(2)),
            layer("wrong", [self.points[self.wrong(w), :2]], VERMILION, 1.5, _("on the wrong side"), ring=8),
        ]

    def data_panel(self, step: int, earlier: list[Exercise]) -> Drawn:
        drawn, row = super().data_panel(step, earlier), self._training[0].mistakes[step : step + 1]
        drawn["layers"].append(layer("next", [self.points[row, :2]], INK, 2.5, _("next mistake"), ring=12))
        return drawn

    def answer_layers(self) -> list[Drawn]:
        proof = self.points[list(self.verdict.witness or ()), :2]
        marks = [layer("proof", [proof], GREEN, 3, _("proof"), ring=15)] if len(proof) else []
        return [layer("answer", self.fit_lines(self.best), INK, 2, "sureline", dashed=True), *marks]

    def steps_panel(self, step: int) -> Drawn:
        return panels.by_step(_("The mistakes, step by step"), _("points on the wrong side"), self.run.losses, step)

    def readout(self, w: Vector) -> str:
        count = int(self.wrong(w).sum())
        return ngettext("{count} point is on the wrong side", "{count} points are on the wrong side", count)

    def by_hand(self) -> tuple[str, str]:
        if not self.run.losses[0]:
            return "close", _("Well done: every point is on its own side, so the rule has nothing to correct.")
        return "hand", _("Turn and shift the line until each point is on its own colour, or press Play.")

    def on_the_way(self, step: int) -> str:
        before, after = (self.wrong(w) for w in self.run.path[step - 1 : step + 1])
        if (after & ~before).any():
            return _("The line moved to correct one point, and that put another on the wrong side.")
        return _("The line moved to correct one point. The black ring marks the next mistake.")

    def at_the_end(self) -> str:
        count = len(self.run.path) - 1
        if self.run.ending == "arrived":
            return ngettext(
                "Stopped after {count} step. The rule moves only on a mistake, and none is left.",
                "Stopped after {count} steps. The rule moves only on a mistake, and none is left.",
                count,
            )
        if self.run.ending == "cycling":
            return _(
                "It would never stop, and was halted. No straight line parts these points, so a mistake is always "
                "left, and correcting it makes another. The rule cannot tell this from being slow."
            )
        return sentences(
            _("Crawling: it has not arrived after {count} steps.", count=count),
            _("A line without mistakes exists, so the rule would stop in the end."),
            _("The narrower the gap, the longer it takes.") if self.state.standardise else _("Standardise the data."),
        )

    def answer(self) -> str:
        if self.verdict.separable:
            return _("The dashed line parts them with the widest gap, measured in the data's own units.")
        return _("No line parts the two kinds. The points in green rings prove it: no line parts even these.")


def _direction(w: Vector) -> Vector:
    return np.array([np.cos(np.radians(w[0])), np.sin(np.radians(w[0]))])


LESSONS: dict[str, type[Exercise]] = {
    "parabola": Parabola,
    "line": Line,
    "curve": Curve,
    "proportion": Proportion,
    "sigmoid": Sigmoid,
    "perceptron": Perceptron,
}
