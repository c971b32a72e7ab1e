"""The textbook learner, run on the user's rows, with every move kept for a replay."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.errors import SurelineError
from sureline.names import counted
from sureline.teaching.descent import Descent, gradient_descent
from sureline.teaching.material import Material
from sureline.teaching.perceptron import perceptron_rule
from sureline.teaching.task import Task

DEFAULT_STEPS, MOST_STEPS, BOUNCES_SHOWN = 3000, 100_000, 60

Status = Literal["converged", "max_steps", "diverged"]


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
    if raw and material.learner == "curve" and material.classes:
        raise SurelineError("A curve of two classes standardises nothing, so --raw would change nothing. Omit it.")
    if material.learner != "perceptron":
        return _descend(task, rate, steps or DEFAULT_STEPS, coordinatewise)
    if rate is not None:
        raise SurelineError("The perceptron has no rate: from a start at zero it would change nothing. Omit --rate.")
    if coordinatewise:
        raise SurelineError("The perceptron's rule moves all its weights at once. Omit --coordinatewise.")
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
    method = f"Gradient descent on {'raw' if task.raw else 'standardised'} data, "
    method += f"at rate {chosen:g}" if chosen else "searching each step's length"
    method += ", one parameter at a time." if in_turn else "."
    goal = "Firth's fit" if material.separated else "best fit of these bases" if material.bumps else "exact fit"
    ending = _ending(task, status, goal, counted(last, "sweep" if in_turn else "step"), gentle)
    path = run.path[: last + 1]
    return Lesson(task, _moves(path) if in_turn else path, status, method, ending, goal, len(best) if in_turn else 1)


def _gentle_rate(task: Task, coordinatewise: bool) -> float:
    """A share of 1 / the loss's greatest curvature. Twice that would diverge."""
    hessian = task.root.T @ task.root * (0.25 if task.classifies else 2)
    steepest = hessian.diagonal().max() if coordinatewise else np.linalg.eigvalsh(hessian)[-1]
    return float(f"{(1 if task.raw or task.material.bumps else 0.2) / steepest:.1g}")


def _moves(sweeps: Matrix) -> Matrix:
    """Within a sweep, the weights already moved have their new values and the others their old ones."""
    moved = np.tri(sweeps.shape[1], dtype=bool)
    return np.vstack([sweeps[0], *np.where(moved, sweeps[1:, None], sweeps[:-1, None])])


def _outcome(task: Task, run: Descent) -> tuple[Status, int]:
    """How the run ended, and the last step worth showing."""
    values, last = run.values, len(run.values) - 1
    if not task.material.separated and _has_arrived(task, run.x):
        return "converged", next((k + 1 for k in range(last, -1, -1) if not _has_arrived(task, run.path[k])), 0)
    # The cross-entropy's slope is bounded, so too large a rate bounces for ever rather than blowing up.
    rises = (np.diff(values[last // 2 :]) > -1e-14 * values[0]).any()
    bouncing = rises and np.linalg.norm(task.root @ (run.x - run.path[-2])) > 1e-3 * np.sqrt(values.min())
    if run.status != "diverged" and not bouncing:
        return "max_steps", last
    blown_up = np.flatnonzero(values > 1e8 * values[0])
    return "diverged", int(blown_up[0]) if len(blown_up) else min(last, BOUNCES_SHOWN if bouncing else last)


def _has_arrived(task: Task, w: Vector) -> bool:
    """The loss is no guide: near its floor it hardly changes while a weak slope is still far off."""
    gap = np.linalg.norm(task.root @ (w - task.best)) / (1 if task.classifies else task.y.std() or 1)
    if task.material.bumps:
        return bool(gap < 1e-3)  # no equation is shown, and this is less than a pixel
    exact = task.material.best
    # A coefficient that is zero but for rounding has no digits to match.
    return bool(gap < 1e-10 or (gap < 1e-3 and task.equation(task.coefficients(w)) == task.equation(exact)))


def _ending(task: Task, status: Status, goal: str, taken: str, gentle: float) -> str:
    material = task.material
    if status == "diverged":
        return f"Diverged: the rate is too large, so each step overshoots. Try --rate {gentle:g}."
    if material.separated:
        return (
            "The classes are separated, so no exact fit exists, and descent steepens the sigmoid for ever. "
            "The dashed line is Firth's penalised fit."
        )
    if len(material.x) < material.n_rows:
        goal += f" to a sample of {len(material.x):,} rows"
    if status == "converged":
        return f"Converged to the {goal} in {taken}."
    short, narrowness = f"Still short of the {goal} after {taken}", np.linalg.cond(task.root)
    if task.raw and not material.bumps and narrowness > 10:
        valley = f"the loss is a valley {float(f'{narrowness:.2g}'):,.0f} times as long as it is wide"
        # At the best rate, a step removes about 1 / narrowness^2 of the gap, and four digits take ten such lifetimes.
        advice = "Try more --steps, or omit" if 10 * narrowness**2 < MOST_STEPS else "More steps will hardly help: omit"
        return f"{short}: {valley}. {advice} --raw."
    return f"{short}: try more --steps or another --rate."


def _apply_rule(task: Task, most_updates: int) -> Lesson:
    separable = task.material.separated
    path, mistakes, epochs, converged = [np.zeros(3)], list[int](), 0, False
    while not converged and len(mistakes) <= most_updates and (separable or epochs < 20):
        run = perceptron_rule(task.matrix[:, 1:], task.sign, start=path[-1], max_epochs=1)
        path += list(run.path[1:])
        mistakes += run.mistakes.tolist()
        epochs, converged = epochs + 1, run.converged
    updates = counted(min(len(mistakes), most_updates), "update")
    if converged:
        ending = f"Converged: no mistakes are left after {updates} in {counted(epochs, 'epoch')}."
    elif separable:
        ending = f"A line without errors exists, but the rule has not found one in {updates}: try more --steps"
        ending += ", or omit --raw." if task.raw else "."
    else:
        ending = f"No line separates these classes, so the rule would never stop. It was halted after {updates}."
    return Lesson(
        task,
        np.array(path[: most_updates + 1]),
        "converged" if converged else "max_steps",
        f"The perceptron's rule on {'raw' if task.raw else 'whitened'} features; a step is one mistake.",
        ending,
        "one line without errors" if separable else "fewest errors found",
        mistakes=np.array(mistakes[:most_updates]),
    )
