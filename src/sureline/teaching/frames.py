"""Which moves of a long run are shown, and what is said under each."""

import numpy as np

from sureline.arrays import Indices
from sureline.formatting import format_number
from sureline.language import _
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
        return _("rows on the wrong side")
    return _("cross-entropy") if lesson.task.classifies else _("mean squared error")


def captions(lesson: Lesson, moves: Indices) -> list[tuple[str, str]]:
    """For each frame: how far the run has come, and its equation."""
    task, each = lesson.task, lesson.moves_per_step
    names = [_("intercept"), *(_("slope {number}", number=k) if each > 2 else _("slope") for k in range(1, each))]
    names = [_("weight {number}", number=k + 1) for k in range(each)] if task.material.bumps else names
    found = []
    for move, before in zip(moves.tolist(), [-1, *moves[:-1].tolist()], strict=True):
        w = lesson.path[move]
        at = {"number": -(-move // each), "total": (len(lesson.path) - 1) // each}
        if each > 1 and move:
            place = _("Sweep {number:,} of {total:,}, {parameter} moved", parameter=names[(move - 1) % each], **at)
        elif lesson.mistakes is not None and move > before + 1:
            place = _("Step {number:,} of {total:,} ({count:,} skipped)", count=move - before - 1, **at)
        else:
            place = _("Sweep {number:,} of {total:,}", **at) if each > 1 else _("Step {number:,} of {total:,}", **at)
        equation = "" if task.material.bumps else task.equation(task.coefficients(w))
        found.append((f"{place}: {loss_name(lesson)} {format_number(task.loss(w) * task.scale**2)}", equation))
    return found
