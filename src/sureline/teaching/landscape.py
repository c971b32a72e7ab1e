"""The panels of the loss: by step, and over two parameters."""

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Indices, Matrix
from sureline.language import _
from sureline.present.pictures.style import GREY, INK
from sureline.present.pictures.text import label_axis
from sureline.teaching.frames import loss_name
from sureline.teaching.lesson import Lesson
from sureline.teaching.panel import Layer
from sureline.teaching.task import Task

MOST_LOSSES = 3000


def draw_losses(ax: Axes, lesson: Lesson, moves: Indices) -> list[Layer]:
    task, count = lesson.task, len(lesson.path)
    drawn = np.union1d(moves, np.r_[: min(count, MOST_LOSSES), : count : count // MOST_LOSSES | 1])
    steps = drawn / lesson.moves_per_step
    losses = np.array([task.loss(w) for w in lesson.path[drawn]]) * task.scale**2
    best, descends = task.loss(task.best) * task.scale**2, lesson.mistakes is None
    ax.plot(steps, losses, color=GREY, linewidth=1.5 if descends else 0.7, label=_("loss"))
    ax.axhline(best, color=INK, linestyle="--", linewidth=1.3, label=lesson.goal)
    ax.set_title(_("The loss: diverged") if lesson.status == "diverged" else _("The loss"))
    is_steep = descends and min(losses.min(), best) > 1e-20 * losses[0] and losses.max() > 30 * best
    label_axis(ax.yaxis, loss_name(lesson), log=is_steep, whole=not descends)
    label_axis(ax.xaxis, _("sweep") if lesson.moves_per_step > 1 else _("step"), whole=True)
    if steps[-1] > 300 and descends:
        ax.set_xscale("symlog", linthresh=1, linscale=0.5)
        marks = [0, *(10**k for k in range(0, len(str(int(steps[-1]))), 1 + (steps[-1] >= 1e4)))]
        ax.set_xticks(marks, [f"{mark:,}" for mark in marks])
        ax.set_xlim(-0.2, 1.3 * steps[-1])
    points = np.column_stack([steps, losses])[np.searchsorted(drawn, moves)]
    return [Layer("loss", lambda frame: [points[frame][None]], width=4, ring=2)]


def draw_contours(ax: Axes, lesson: Lesson, moves: Indices) -> list[Layer]:
    task, path = lesson.task, lesson.path
    distance = np.abs(path - task.best)
    if not task.raw:  # one scale for both, so that a round bowl is drawn round
        distance = np.repeat(distance.max(axis=1, keepdims=True), 2, axis=1)
    reach = 1.15 * np.minimum(distance.max(axis=0), 6 * distance[0])  # a diverging path may leave the picture
    reach = np.where(reach > 0, reach, 1)
    (intercepts, slopes), heights = _rings(task, reach)
    levels = np.geomspace(max(heights[1].max(), heights.max() / 1e4), heights.max(), 12)
    ax.contour(slopes, intercepts, heights, levels=np.unique(levels), colors=GREY, linewidths=0.6)
    ax.plot(*task.best[::-1], "*", color=INK, markersize=11, label=lesson.goal)
    low, high = task.best - reach, task.best + reach
    ax.set(title=_("The path over the loss"), xlim=(low[1], high[1]), ylim=(low[0], high[0]))
    for axis, name in ((ax.xaxis, _("slope")), (ax.yaxis, _("intercept"))):
        label_axis(axis, name if task.raw else _("{name} (standardised)", name=name))
    return [
        # Every move since the last frame, and not a short cut between the two.
        Layer("path", lambda frame: [path[moves[max(frame - 1, 0)] : moves[frame] + 1, ::-1]], width=1.3, stays=True),
        Layer("place", lambda frame: [path[moves[frame], ::-1][None]], width=4, ring=2),
    ]


def _rings(task: Task, reach: Matrix) -> tuple[Matrix, Matrix]:
    """Weights on ellipses about the best fit, and the root of the loss above its floor at each.

    The ellipses follow the valley, which can be far narrower than the cells of a square grid.
    """
    inverse = np.linalg.inv(task.root)
    nearest = (reach / np.linalg.norm(inverse, axis=1)).min()
    farthest = np.linalg.norm(task.root @ (reach * [[1, 1], [1, -1]]).T, axis=0).max()
    radii, angles = np.r_[0, np.geomspace(nearest / 7, 1.02 * farthest, 19)], np.linspace(0, 2 * np.pi, 81)
    weights = task.best + radii[:, None, None] * (inverse @ [np.cos(angles), np.sin(angles)]).T
    losses = np.apply_along_axis(task.loss, 2, weights)
    return np.moveaxis(weights, 2, 0), np.sqrt(losses - losses.min())
