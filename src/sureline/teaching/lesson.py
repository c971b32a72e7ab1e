"""The textbook learner, run on the user's rows, with every step kept for a replay."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Literal

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.gaussians import WIDTH_PER_SPACING, spread_basis
from sureline.errors import SurelineError
from sureline.fitting.fit import fit
from sureline.fitting.prepare import prepare
from sureline.fitting.problem import Problem
from sureline.model import Prediction
from sureline.names import counted, listed
from sureline.sources.memory import memory_table
from sureline.spec import Spec
from sureline.table.survey import thinned
from sureline.table.table import Table
from sureline.teaching.descent import Descent, gradient_descent
from sureline.teaching.functions import gaussian, sigmoid
from sureline.teaching.perceptron import perceptron_rule

MOST_ROWS, DEFAULT_STEPS, N_BASES = 5000, 3000, 8

Status = Literal["converged", "max_steps", "diverged"]


@dataclass(frozen=True)
class Task:
    """Scores are terms(x) @ w. Features and target are standardised first, or no single rate would suit them."""

    problem: Problem
    block: Block
    terms: Callable[[Matrix], Matrix]
    offset: float = 0.0
    scale: float = 1.0

    @cached_property
    def x(self) -> Matrix:
        return self.block.batch.number_matrix().T

    @cached_property
    def y(self) -> Vector:
        return (observed_values(self.block) - self.offset) / self.scale

    @cached_property
    def matrix(self) -> Matrix:
        return self.terms(self.x)

    @cached_property
    def share(self) -> Vector:
        return self.block.weight / float(self.block.weight.sum())

    @property
    def classifies(self) -> bool:
        return self.block.outcome.classes is not None

    def loss(self, w: Vector) -> float:
        z = self.matrix @ w
        if self.problem.spec.learner == "perceptron":
            return float(self.block.weight @ (self.block.sign * z <= 0))
        return float(self.share @ (np.logaddexp(0, -self.block.sign * z) if self.classifies else (z - self.y) ** 2))

    def gradient(self, w: Vector) -> Vector:
        z = self.matrix @ w
        return np.asarray((self.share * (sigmoid(z) - self.y if self.classifies else 2 * (z - self.y))) @ self.matrix)

    def response(self, scores: Vector) -> Vector:
        return sigmoid(scores) if self.classifies else self.offset + self.scale * scores


@dataclass(frozen=True)
class Lesson:
    task: Task
    path: Matrix
    exact: Vector
    status: Status
    method: str
    ending: str
    mistakes: Indices | None = None  # the perceptron's: the row that each point of the path gets wrong next


def observed_values(block: Block) -> Vector:
    return block.y * block.outcome.scale


def run_lesson(table: Table, spec: Spec, rate: float | None, steps: int | None) -> Lesson:
    problem = prepare(table, replace(spec, alpha=0.0))
    _check_features(problem)
    task = _task(problem)
    if problem.spec.learner != "perceptron":
        return _descend(task, rate, steps or DEFAULT_STEPS)
    if rate is not None:
        raise SurelineError("The perceptron has no rate: from a start at zero it would change nothing. Omit --rate.")
    return _apply_rule(task, steps or DEFAULT_STEPS)


def _check_features(problem: Problem) -> None:
    design, learner = problem.design, problem.spec.learner
    family = problem.family.name if learner == "regression" else learner
    allowed = {"logistic": (1, 2), "perceptron": (2,)}.get(family or "", (1,))
    if design.categories or len(design.columns) not in allowed:
        wanted = " or ".join(map(str, allowed))
        raise SurelineError(
            f"A replay of the {family} model needs {wanted} numeric feature{'s' * (allowed != (1,))}, but was given "
            f"{listed(repr(feature.name) for feature in design.columns)}. Choose with -x."
        )


def _task(problem: Problem) -> Task:
    block = Block(problem.design, problem.outcome, thinned(problem.data.sample, MOST_ROWS))
    x, y = block.batch.number_matrix().T, observed_values(block)
    center, spread = x.mean(axis=0), x.std(axis=0)
    covariance = np.atleast_2d(np.cov((x - center) / np.where(spread > 0, spread, 1), rowvar=False, ddof=0))
    if np.linalg.eigvalsh(covariance)[0] < 1e-12:
        raise SurelineError(
            "A feature is constant, or follows from the other, so there is nothing to watch. Change -x."
        )
    if problem.spec.learner == "curve":
        distinct = np.unique(x)
        basis = spread_basis(distinct, min(N_BASES, len(distinct)))
        # Narrower than an exact solver would want: descent crawls where bases overlap.
        terms: Callable[[Matrix], Matrix] = partial(
            gaussian, center=basis.centers, width=0.65 * basis.widths / WIDTH_PER_SPACING
        )
    else:
        whitening = np.linalg.inv(np.linalg.cholesky(covariance)).T / spread[:, None]
        terms = partial(_whitened, center=center, whitening=whitening)
    if problem.outcome.classes:
        return Task(problem, block, terms)
    return Task(problem, block, terms, float(y.mean()), float(y.std()) or 1.0)


def _whitened(x: Matrix, center: Vector, whitening: Matrix) -> Matrix:
    return np.column_stack([np.ones(len(x)), (x - center) @ whitening])


def _descend(task: Task, rate: float | None, steps: int) -> Lesson:
    settings = Spec(task.block.family.name, fit_intercept=False, inference="wald")
    model = fit(memory_table(task.matrix, task.y, task.block.weight), settings)
    exact, is_curve = model.user_coef[1:], task.problem.spec.learner == "curve"
    start = np.ones(len(exact)) if is_curve else np.r_[1.0, -np.copysign(1, exact[1:])]
    best = task.loss(exact)
    close_enough = best + 1e-5 * best + 1e-8 * task.loss(start)

    # A gentle fixed rate shows the most. Where it is too slow, the step lengths are searched for.
    steepest = np.linalg.eigvalsh((task.matrix.T * task.share) @ task.matrix)[-1] * (0.25 if task.classifies else 2)
    gentle = float(f"{(1 if is_curve else 0.2) / steepest:.1g}")
    for chosen, in_turn in [(rate, False)] if rate else [(gentle, False), (None, False), (None, True)]:
        run = gradient_descent(
            task.loss, start, rate=chosen, steps=steps, gradient=task.gradient, coordinatewise=in_turn
        )
        if run.values[-1] <= close_enough:
            break
    status, last = _outcome(run, close_enough)
    method = "Gradient descent on standardised data, " + (
        f"at rate {chosen:g}" if chosen else "searching each step's length"
    )
    method += ", one weight at a time." if in_turn else "."
    ending = {
        "converged": f"Converged to the exact fit in {counted(last, 'step')}.",
        "max_steps": f"Still short of the exact fit after {counted(last, 'step')}: try more --steps or another --rate.",
        "diverged": f"Diverged: the rate is too large, so each step overshoots. Try --rate {gentle:g}.",
    }[status]
    if model.findings.method == "firth" and status != "diverged":
        status, last = "max_steps", len(run.path) - 1
        ending = "The classes are separated, so descent steepens the sigmoid for ever. The exact fit is Firth's."
    return Lesson(task, run.path[: last + 1], exact, status, method, ending)


def _outcome(run: Descent, close_enough: float) -> tuple[Status, int]:
    """How the run ended, and the last step worth showing."""
    values = run.values
    if values[-1] <= close_enough:
        return "converged", int(np.argmax(values <= close_enough))
    # The cross-entropy's slope is bounded, so too large a rate bounces for ever rather than blowing up.
    bouncing = (np.diff(values[len(values) // 2 :]) > -1e-14 * values[0]).any() and np.ptp(
        run.path[-2:], axis=0
    ).max() > 1e-3
    if run.status != "diverged" and not bouncing:
        return "max_steps", len(values) - 1
    blown_up = np.flatnonzero(values > 1e8 * values[0])
    return "diverged", int(blown_up[0]) if len(blown_up) else min(len(values) - 1, 150 if bouncing else len(values))


def _apply_rule(task: Task, most_updates: int) -> Lesson:
    problem = task.problem
    model = fit(problem.data.table.holding(task.block.batch), problem.spec)
    assert model.findings.verdict is not None
    separable = model.findings.verdict.separable
    exact = np.asarray(np.linalg.lstsq(task.matrix, Prediction(model, model.block(task.block.batch)).scores)[0])
    path, mistakes, epochs, converged = [np.zeros(3)], list[int](), 0, False
    while not converged and len(mistakes) < most_updates and (separable or epochs < 20):
        run = perceptron_rule(task.matrix[:, 1:], task.block.sign, start=path[-1], max_epochs=1)
        path += list(run.path[1:])
        mistakes += run.mistakes.tolist()
        epochs, converged = epochs + 1, run.converged
    updates = counted(min(len(mistakes), most_updates), "update")
    if converged:
        ending = f"Converged: no mistakes are left after {updates} in {counted(epochs, 'epoch')}."
    elif separable:
        ending = f"A line without errors exists, but the rule has not found one in {updates}: try more --steps."
    else:
        ending = f"No line separates these classes, so the rule would never stop. It was halted after {updates}."
    method = "The perceptron's rule on whitened features; a step is one mistake."
    status: Status = "converged" if converged else "max_steps"
    return Lesson(task, np.array(path[: most_updates + 1]), exact, status, method, ending, np.array(mistakes))
