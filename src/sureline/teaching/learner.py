"""The textbook learner, run on the user's rows for a replay.

The rows become arrays, with a loss to walk down and the fit that it should reach. The run then has every move, which of
them a replay shows, and what it says.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.gaussians import WIDTH_PER_SPACING, spread_basis
from sureline.errors import SurelineError
from sureline.families import Outcome
from sureline.fitting.fit import fit
from sureline.fitting.prepare import prepare
from sureline.formatting import format_number
from sureline.language import _, ngettext, sentences
from sureline.model import Model, PerceptronModel
from sureline.model.findings import Reading
from sureline.names import listed
from sureline.present.methods import decision_rule, describe_reading, digits_needed, weighted_sum
from sureline.sources.memory import memory_table
from sureline.spec import Spec
from sureline.table.sampling import gather, scattered
from sureline.table.table import Column, Table
from sureline.textbook import Descent, Status, gaussian, gradient_descent, perceptron_rule, sigmoid

MOST_ROWS, N_BASES = 5000, 8
DEFAULT_STEPS, MOST_STEPS = 3000, 100_000
FIRST_STEPS, BOUNCES_SHOWN = 30, 30  # a run that bounces is cut this long after a large bounce past its first steps


@dataclass(frozen=True)
class Material:
    is_perceptron: bool
    features: tuple[Column, ...]
    target: Column
    classes: tuple[str, ...]  # none for a number
    x: Matrix  # rows x features
    y: Vector  # 0 and 1 for classes
    weight: Vector
    n_rows: int  # in the whole table
    reading: list[str]
    bumps: tuple[Vector, Vector] | None  # a curve's centres and widths
    best: Vector  # in the user's units: the intercept and slopes, or the weights of the bumps
    separated: bool
    digits: int  # with which `fit` prints its equation
    separated_by_sampling: bool = False  # and not in the whole table


def material_from(table: Table, spec: Spec) -> Material:
    # As a logistic regression, since the perceptron's own refusal of three classes advises what cannot be replayed.
    asked = replace(spec, learner="regression") if spec.learner == "perceptron" else spec
    problem = prepare(table, replace(asked, alpha=0.0))
    design, outcome = problem.design, problem.outcome
    _check_target(outcome)
    family = problem.family.name if spec.learner == "regression" else spec.learner
    _check_features(family, design.columns)
    some = partial(scattered, most=MOST_ROWS)
    block = Block(design, outcome, some(gather(problem.data.table.rows, some)))
    x, y, bumps = block.batch.number_matrix().T, block.y * np.float64(outcome.scale), None
    _check_spread(x)
    if family == "curve":
        bumps = _bumps(x)
        rows = memory_table(gaussian(x, *bumps), y, block.weight)
        model = fit(rows, Spec(problem.family.name, fit_intercept=False, inference="wald"))
    else:
        quick = spec if family == "perceptron" else replace(problem.spec, inference="wald")
        model = fit(problem.data.table.holding(block.batch), quick)
    separated = is_separated(model)
    # Rows that overlap are in the whole table too, but a sample can miss the few that cross a boundary.
    by_sampling = separated and bumps is None and len(x) < problem.data.n_rows and not is_separated(fit(table, quick))
    return Material(
        family == "perceptron",
        tuple(design.columns),
        Column(outcome.name, outcome.kind),
        tuple(outcome.class_texts),
        x,
        y,
        block.weight,
        problem.data.n_rows,
        describe_reading(Reading.of(problem.data), outcome, problem.weight_kind),
        bumps,
        model.user_coef[bumps is not None :],
        separated,
        digits_needed(model),
        by_sampling,
    )


def is_separated(model: Model) -> bool:
    return model.verdict.separable if isinstance(model, PerceptronModel) else model.findings.method == "firth"


def _check_target(outcome: Outcome) -> None:
    if len(classes := outcome.class_texts) > 2:
        raise SurelineError(
            _(
                "A replay learns a number or two classes, and {column!r} has {count} classes. Choose one against the "
                "rest with --positive: {classes}.",
                column=outcome.name,
                count=len(classes),
                classes=listed(map(repr, classes), 6),
            )
        )
    if outcome.family.name not in ("linear", "logistic"):
        raise SurelineError(
            _("A replay learns by least squares or logistic regression, or with the perceptron. Omit --model.")
        )


def _check_features(family: str, features: tuple[Column, ...]) -> None:
    allowed, need = {
        "logistic": ((1, 2), _("A replay of a logistic regression needs 1 or 2 numeric features.")),
        "perceptron": ((2,), _("A replay of the perceptron needs 2 numeric features.")),
    }.get(family, ((1,), _("A replay of a line or a curve needs 1 numeric feature.")))
    if any(each.kind == "category" for each in features) or len(features) not in allowed:
        names = listed(repr(each.name) for each in features)
        raise SurelineError(sentences(need, _("It was given {names}. Choose with -x.", names=names)))


def _check_spread(x: Matrix) -> None:
    if not np.ptp(x, axis=0).all() or np.linalg.eigvalsh(np.atleast_2d(np.corrcoef(x.T)))[0] < 1e-12:
        raise SurelineError(
            _("A feature is constant, or follows from the other, so there is nothing to watch. Change -x.")
        )


def _bumps(x: Matrix) -> tuple[Vector, Vector]:
    """Narrower than an exact solver would want: descent crawls where they overlap."""
    distinct = np.unique(x)
    between = (distinct[:-1] + np.diff(distinct) * [[0.25], [0.5], [0.75]]).reshape(-1, 1)
    # The most for which the best curve cannot swing between the rows: its leverage there stays near that of a row.
    for size in range(min(N_BASES, len(distinct)), 1, -1):
        basis = spread_basis(distinct, size)
        bumps = basis.centers, 0.65 * basis.widths / WIDTH_PER_SPACING
        root = np.linalg.qr(gaussian(distinct[:, None], *bumps), mode="r")
        if np.linalg.norm(gaussian(between, *bumps) @ np.linalg.pinv(root), axis=1).max() < 1.5:
            break
    return bumps


@dataclass(frozen=True)
class Task:
    """Scores are terms(x) @ w, and a number is predicted as offset + scale * score."""

    material: Material
    raw: bool
    center: Vector
    whitening: Matrix
    offset: float = 0.0
    scale: float = 1.0

    @classmethod
    def of(cls, material: Material, raw: bool) -> "Task":
        x, y, weight = material.x, material.y, material.weight
        if raw:
            return cls(material, raw, np.zeros(x.shape[1]), np.eye(x.shape[1]))
        covariance = np.atleast_2d(np.cov(x.T, aweights=weight, ddof=0))
        center, whitening = np.average(x, axis=0, weights=weight), np.linalg.inv(np.linalg.cholesky(covariance)).T
        if material.classes:
            return cls(material, raw, center, whitening)
        spread = float(np.sqrt(np.cov(y, aweights=weight, ddof=0)))
        return cls(material, raw, center, whitening, float(np.average(y, weights=weight)), spread or 1.0)

    @property
    def classifies(self) -> bool:
        return bool(self.material.classes)

    @cached_property
    def y(self) -> Vector:
        return (self.material.y - self.offset) / self.scale

    @cached_property
    def sign(self) -> Vector:
        return 2 * self.material.y - 1

    @cached_property
    def share(self) -> Vector:
        return self.material.weight / float(self.material.weight.sum())

    @cached_property
    def matrix(self) -> Matrix:
        return self.terms(self.material.x)

    @cached_property
    def root(self) -> Matrix:
        """|root @ change| is how far a change of the weights moves the scores, as a root mean square."""
        return np.asarray(np.linalg.qr(self.matrix * np.sqrt(self.share)[:, None], mode="r"))

    @cached_property
    def best(self) -> Vector:
        """The weights of the material's own fit."""
        coef = self.material.best
        if self.material.bumps is not None:
            # Bumps cannot quite add up to a constant, so the best weights depend on the offset.
            by_row = np.sqrt(self.share)
            weighted = self.matrix * by_row[:, None], self.y * by_row
            return coef if self.classifies else np.asarray(np.linalg.lstsq(*weighted)[0])
        intercept = coef[0] + coef[1:] @ self.center - self.offset
        return np.asarray(np.r_[intercept, np.linalg.solve(self.whitening, coef[1:])] / self.scale)

    def terms(self, x: Matrix) -> Matrix:
        if self.material.bumps is not None:
            return gaussian(x, *self.material.bumps)
        return np.column_stack([np.ones(len(x)), (x - self.center) @ self.whitening])

    def scores(self, w: Vector, x: Matrix) -> Vector:
        return self.terms(x) @ w

    def loss(self, w: Vector) -> float:
        z = self.matrix @ w
        if self.material.is_perceptron:
            return float(self.material.weight @ (self.sign * z <= 0))
        return float(self.share @ (np.logaddexp(0, -self.sign * z) if self.classifies else (z - self.y) ** 2))

    def gradient(self, w: Vector) -> Vector:
        z = self.matrix @ w
        return np.asarray((self.share * (sigmoid(z) - self.y if self.classifies else 2 * (z - self.y))) @ self.matrix)

    def response(self, scores: Vector) -> Vector:
        return sigmoid(scores) if self.classifies else self.offset + self.scale * scores

    def coefficients(self, w: Vector) -> Vector:
        """A straight model's intercept and slopes, in the user's units."""
        slopes = self.scale * self.whitening @ w[1:]
        return np.asarray(np.r_[self.offset + self.scale * w[0] - slopes @ self.center, slopes])

    def equation(self, coef: Vector) -> str:
        material = self.material
        names = ["intercept", *(feature.name for feature in material.features)]
        score = weighted_sum(list(zip(names, coef.tolist(), strict=True)), material.digits)
        if not self.classifies:
            return f"{material.target.name} = {score}"
        event = f"{material.target.name} = {material.classes[1]}"
        return decision_rule(event, score) if material.is_perceptron else f"P({event}) = sigmoid({score})"


@dataclass(frozen=True)
class Lesson:
    task: Task
    path: Matrix  # the weights at the start and after each move
    status: Status
    method: str
    ending: str
    goal: str  # what the dashed line is
    moves_per_step: int = 1  # more in a sweep, which moves each weight in turn
    mistakes: Indices | None = None  # the perceptron's: the row that each point of the path gets wrong next


def run_lesson(
    material: Material, rate: float | None, steps: int | None, *, raw: bool = False, coordinatewise: bool = False
) -> Lesson:
    task = Task.of(material, raw)
    if raw and material.bumps and task.classifies:
        raise SurelineError(_("--raw changes nothing in a curve of two classes. Omit it."))
    if not material.is_perceptron:
        return _descend(task, rate, steps or DEFAULT_STEPS, coordinatewise)
    if rate is not None:
        raise SurelineError(_("The perceptron has no rate. Omit --rate."))
    if coordinatewise:
        raise SurelineError(_("The perceptron's rule moves all its weights at once. Omit --coordinatewise."))
    return _apply_rule(task, steps or DEFAULT_STEPS)


def _descend(task: Task, rate: float | None, steps: int, coordinatewise: bool) -> Lesson:
    material, best = task.material, task.best
    start = np.ones(len(best)) if material.bumps else np.r_[1.0, -np.copysign(1, best[1:])] * (not task.raw)
    gentle = _gentle_rate(task, coordinatewise)
    # A gentle fixed rate shows the most. Where it is too slow the step lengths are searched for, unless the
    # slowness is the lesson, there is no end to reach, or only the first steps were asked for.
    tries: list[tuple[float | None, bool]] = [(rate or gentle, coordinatewise)]
    if not (rate or task.raw or material.separated or steps < DEFAULT_STEPS):
        tries += dict.fromkeys([(None, coordinatewise), (None, True)])
    for chosen, in_turn in tries:
        run = gradient_descent(
            task.loss, start, rate=chosen, steps=steps, gradient=task.gradient, coordinatewise=in_turn
        )
        status, last = _outcome(task, run)
        if status == "converged":
            break
    method = sentences(
        _("Gradient descent on raw data.") if task.raw else _("Gradient descent on standardised data."),
        _("The rate is {rate:g}.", rate=chosen) if chosen else _("Each step's length is searched for."),
        _("It moves one parameter at a time.") if in_turn else "",
        _("The equation is in the table's units, where one move can change several numbers.")
        if in_turn and not (task.raw or material.bumps)
        else "",
    )
    goal = (
        _("Firth's fit") if material.separated else _("best fit of these bases") if material.bumps else _("exact fit")
    )
    taken = ngettext("It ran {count:,} step.", "It ran {count:,} steps.", last)
    if in_turn:
        taken = ngettext("It ran {count:,} sweep.", "It ran {count:,} sweeps.", last)
    ending = sentences(_ending(task, status, run.values[last], taken, gentle), _of_a_sample(material))
    path = single_moves(run.path[: last + 1]) if in_turn else run.path[: last + 1]
    return Lesson(task, path, status, method, ending, goal, len(best) if in_turn else 1)


def _gentle_rate(task: Task, coordinatewise: bool) -> float:
    """A share of 1 / the loss's greatest curvature. Twice that would diverge."""
    hessian = task.root.T @ task.root * (0.25 if task.classifies else 2)
    steepest = hessian.diagonal().max() if coordinatewise else np.linalg.eigvalsh(hessian)[-1]
    return float(f"{(1 if task.raw or task.material.bumps else 0.2) / steepest:.1g}")


def single_moves(sweeps: Matrix) -> Matrix:
    """Within a sweep, the weights already moved have their new values and the others their old ones."""
    moved = np.tri(sweeps.shape[1], dtype=bool)
    return np.vstack([sweeps[0], *np.where(moved, sweeps[1:, None], sweeps[:-1, None])])


def ending_of(
    run: Descent, has_arrived: Callable[[Vector], bool], is_moving: bool, most_growth: float
) -> tuple[str, int]:
    """Whether a run "arrived", "diverged", or is "bouncing" or "crawling"; and the last step worth showing.

    `is_moving` says that its last step could be seen. It is cut where its loss has grown `most_growth` times.
    """
    values, last = run.values, len(run.values) - 1
    if has_arrived(run.x):
        return "arrived", next((k + 1 for k in range(last, -1, -1) if not has_arrived(run.path[k])), 0)
    # The cross-entropy's slope is bounded, so too large a rate bounces for ever rather than blowing up.
    bouncing = is_moving and (np.diff(values[last // 2 :]) > -1e-14 * abs(values[0])).any()
    if run.status != "diverged" and not bouncing:
        return "crawling", last
    blown_up = np.flatnonzero(values > most_growth * abs(values[0]))
    if len(blown_up) or not bouncing:
        return "diverged", int(blown_up[0]) if len(blown_up) else last
    # The bounces may begin only once the run nears the bottom, where the loss curves most.
    rise = values - np.minimum.accumulate(values)
    large = np.flatnonzero(rise >= rise[last // 2 :].max() / 2 - 1e-6 * abs(values[0]))
    return "bouncing", min(last, int(large[large >= FIRST_STEPS].min(initial=last)) + BOUNCES_SHOWN)


def _outcome(task: Task, run: Descent) -> tuple[Status, int]:
    is_moving = np.linalg.norm(np.diff(run.path[-2:], axis=0) @ task.root.T) > 1e-3 * np.sqrt(run.values.min())
    ending, last = ending_of(run, lambda w: not task.material.separated and _has_arrived(task, w), is_moving, 1e8)
    return "converged" if ending == "arrived" else "max_steps" if ending == "crawling" else "diverged", last


def _has_arrived(task: Task, w: Vector) -> bool:
    """The loss is no guide: near its floor it hardly changes while a weak slope is still far off."""
    gap = np.linalg.norm(task.root @ (w - task.best)) / (1 if task.classifies else task.y.std() or 1)
    if task.material.bumps:
        return bool(gap < 1e-3)  # no equation is shown, and this is less than a pixel
    exact = task.material.best
    # A coefficient that is zero but for rounding has no digits to match.
    return bool(gap < 1e-10 or (gap < 1e-3 and task.equation(task.coefficients(w)) == task.equation(exact)))


def _ending(task: Task, status: Status, loss: float, taken: str, gentle: float) -> str:
    material = task.material
    if status == "diverged":
        return _("Diverged: the rate is too large, so each step overshoots. Try --rate {rate:g}.", rate=gentle)
    if status == "converged":
        end = _("Converged to the best fit of these bases.") if material.bumps else _("Converged to the exact fit.")
        return sentences(end, taken)
    if not material.separated:
        end = _("Still short of the best fit of these bases.") if material.bumps else _("Still short of the exact fit.")
    elif loss > task.loss(task.best):  # separation is not what has held it back
        end = _("Still short of Firth's penalised fit, which is dashed because separated classes have no exact fit.")
    else:
        return _(
            "The classes are separated, so no exact fit exists, and descent steepens the sigmoid for ever. The dashed "
            "line is Firth's penalised fit."
        )
    return sentences(end, taken, _advice(task))


def _of_a_sample(material: Material) -> str:
    counts = {"count": len(material.x), "total": material.n_rows}
    if material.separated_by_sampling:
        return _("That is true only of this sample of {count:,} rows: in all {total:,} the classes overlap.", **counts)
    if len(material.x) < material.n_rows:
        return _("That is for a sample of {count:,} of the {total:,} rows.", **counts)
    return ""


def _advice(task: Task) -> str:
    narrowness = np.linalg.cond(task.root)
    if not task.raw or task.material.bumps or narrowness <= 10:
        return _("Try more --steps or another --rate.")
    valley = _("The loss is a valley {ratio:,.0f} times as long as it is wide.", ratio=float(f"{narrowness:.2g}"))
    # At the best rate, a step removes about 1 / narrowness^2 of the gap, and four digits take ten such lifetimes.
    if 10 * narrowness**2 < MOST_STEPS:
        return sentences(valley, _("Try more --steps, or omit --raw."))
    return sentences(valley, _("More steps will hardly help: omit --raw."))


def _apply_rule(task: Task, most_updates: int) -> Lesson:
    separable = task.material.separated
    path, mistakes, epochs, converged = [np.zeros(3)], list[int](), 0, False
    while not converged and len(mistakes) <= most_updates and (separable or epochs < 20):
        run = perceptron_rule(task.matrix[:, 1:], task.sign, start=path[-1], max_epochs=1)
        path += list(run.path[1:])
        mistakes += run.mistakes.tolist()
        epochs, converged = epochs + 1, run.converged
    count = min(len(mistakes), most_updates)
    taken = ngettext("It made {count:,} update.", "It made {count:,} updates.", count)
    if converged:
        end = ngettext(
            "Converged: no mistakes are left after {count:,} epoch.",
            "Converged: no mistakes are left after {count:,} epochs.",
            epochs,
        )
        ending = sentences(end, taken)
    elif separable:
        advice = _("Try more --steps, or omit --raw.") if task.raw else _("Try more --steps.")
        ending = sentences(_("A line without errors exists, but the rule has not found one."), taken, advice)
    else:
        ending = sentences(_("No line separates these classes, so the rule would never stop, and was halted."), taken)
    method = (
        _("The perceptron's rule on raw features.") if task.raw else _("The perceptron's rule on whitened features.")
    )
    return Lesson(
        task,
        np.array(path[: most_updates + 1]),
        "converged" if converged else "max_steps",
        sentences(method, _("A step is one mistake.")),
        sentences(ending, _of_a_sample(task.material)),
        _("one line without errors") if separable else _("fewest errors"),
        mistakes=np.array(mistakes[:most_updates]),
    )


def chosen_moves(lesson: Lesson, most: int) -> Indices:
    """All the first moves, where most happens, then ever longer strides."""
    last = len(lesson.path) - 1
    if last < most:
        return np.arange(last + 1)
    # A mistake is always followed by the move that it causes, so the perceptron skips only every other time.
    growth = np.arange(most - 1.0) ** 3 * (np.arange(most - 1) % 2 if lesson.mistakes is not None else 1)
    # Strides are odd, since even ones would catch a bouncing line on the same side each time.
    pairs, odd = divmod(last - (most - 1), 2)
    skipped = 2 * np.rint((pairs + odd) * np.cumsum(growth) / growth.sum()).astype(np.intp)
    return np.r_[0, np.arange(1, most) + skipped][odd:] - odd  # type: ignore[no-any-return]


def loss_name(lesson: Lesson) -> str:
    if lesson.mistakes is not None:
        return _("rows on the wrong side")
    return _("cross-entropy") if lesson.task.classifies else _("mean squared error")


def captions(lesson: Lesson, moves: Indices) -> list[tuple[str, str]]:
    """For each frame: how far the run has come, and its equation."""
    task, each = lesson.task, lesson.moves_per_step
    names = [_("intercept"), *(_("slope {number}", number=k) if each > 2 else _("slope") for k in range(1, each))]
    names = [_("weight {number}", number=k + 1) for k in range(each)] if task.material.bumps else names
    if not (task.raw or task.material.bumps):
        names = [_("{name} (standardised)", name=name) for name in names]
    found = []
    for move, before in zip(moves.tolist(), [-1, *moves[:-1].tolist()], strict=True):
        w = lesson.path[move]
        at = {"number": -(-move // each), "total": (len(lesson.path) - 1) // each}
        if each > 1 and move == before + 1 > 0:  # after a longer stride, others have moved too
            place = _("Sweep {number:,} of {total:,}, {parameter} moved", parameter=names[(move - 1) % each], **at)
        elif lesson.mistakes is not None and move > before + 1:
            place = _("Step {number:,} of {total:,} ({count:,} skipped)", count=move - before - 1, **at)
        else:
            place = _("Sweep {number:,} of {total:,}", **at) if each > 1 else _("Step {number:,} of {total:,}", **at)
        equation = "" if task.material.bumps else task.equation(task.coefficients(w))
        found.append((f"{place}: {loss_name(lesson)} {format_number(task.loss(w) * task.scale**2)}", equation))
    return found
