"""Which moves of a long run are shown, and what is said under each."""

import numpy as np

from sureline.arrays import Indices
from sureline.formatting import format_number
from sureline.teaching.lesson import Lesson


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
        return "rows on the wrong side"
    return "cross-entropy" if lesson.task.classifies else "mean squared error"


def captions(lesson: Lesson, moves: Indices) -> list[tuple[str, str]]:
    """For each frame: how far the run has come, and its equation."""
    task, each = lesson.task, lesson.moves_per_step
    names = ["intercept", *(f"slope {k + 1}" if each > 2 else "slope" for k in range(each - 1))]
    names = [f"weight {k + 1}" for k in range(each)] if task.material.bumps else names
    found = []
    for move, before in zip(moves.tolist(), [-1, *moves[:-1].tolist()], strict=True):
        w = lesson.path[move]
        place = f"{'Sweep' if each > 1 else 'Step'} {-(-move // each):,} of {(len(lesson.path) - 1) // each:,}"
        if each > 1 and move:
            place += f", {names[(move - 1) % each]} moved"
        if lesson.mistakes is not None and move > before + 1:
            place += f" ({move - before - 1:,} skipped)"
        equation = "" if task.material.bumps else task.equation(task.coefficients(w))
        found.append((f"{place}: {loss_name(lesson)} {format_number(task.loss(w) * task.scale**2)}", equation))
    return found
