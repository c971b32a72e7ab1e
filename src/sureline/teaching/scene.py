"""A lesson's panels, and the first of them: the current fit over the data."""

from dataclasses import dataclass
from functools import partial

import numpy as np
from matplotlib.axes import Axes

from sureline.arrays import Indices, Matrix, Vector
from sureline.language import _
from sureline.present.pictures.style import BLUE, GREEN, INK, VERMILION, class_strips, scatter, scatter_classes
from sureline.present.pictures.text import is_whole, label_axis
from sureline.teaching.frames import captions, chosen_moves
from sureline.teaching.landscape import draw_contours, draw_losses
from sureline.teaching.lesson import Lesson
from sureline.teaching.panel import Layer, Panel
from sureline.teaching.task import Task


@dataclass(frozen=True)
class Scene:
    panels: list[Panel]
    moves: Indices  # one for each frame
    captions: list[tuple[str, str]]

    @property
    def milliseconds(self) -> int:
        """For each frame."""
        return int(np.clip(8000 / len(self.moves), 80, 600))


def build_scene(lesson: Lesson, most_frames: int) -> Scene:
    material, moves = lesson.task.material, chosen_moves(lesson, most_frames)
    drawings = [_along_one if len(material.features) == 1 else _over_two, draw_losses]
    drawings += [draw_contours] if lesson.path.shape[1] == 2 and not material.bumps else []
    panels = [Panel.drawn_by(partial(draw, lesson=lesson, moves=moves)) for draw in drawings]
    return Scene(panels, moves, captions(lesson, moves))


def _along_one(ax: Axes, lesson: Lesson, moves: Indices) -> list[Layer]:
    task, material, path = lesson.task, lesson.task.material, lesson.path[moves]
    (feature,), target, x = material.features, material.target, material.x[:, 0]
    grid = np.union1d(np.linspace(x.min(), x.max(), 70), np.quantile(x, np.linspace(0, 1, 30)))
    terms = task.terms(grid[:, None])
    if task.classifies:
        scatter_classes(ax, x, class_strips(material.y), material.y, target.name, material.classes)
        label_axis(ax.yaxis, f"P({target.name} = {material.classes[1]})")
    else:
        scatter(ax, x, material.y, len(x), color=BLUE)
        label_axis(ax.yaxis, target.name, target.kind)
    ax.plot(grid, task.response(terms @ task.best), color=INK, linestyle="--", linewidth=1.3, label=lesson.goal)
    ax.plot([], [], color=VERMILION, linewidth=2.2, label=_("current fit"))
    label_axis(ax.xaxis, feature.name, feature.kind, whole=is_whole(x))
    ax.margins(y=0.05 if task.classifies else 0.15)
    ax.set_title(_("The data"))

    def curves(scores: Matrix) -> list[Matrix]:
        return [np.column_stack([grid, task.response(each)]) for each in scores]

    layers = [Layer("fit", lambda frame: curves((terms @ path[frame])[None]))]
    if material.bumps:
        ax.plot([], [], color=GREEN, linewidth=0.9, label=_("weighted bases"))
        layers.insert(0, Layer("bases", lambda frame: curves((terms * path[frame]).T), GREEN, 0.9))
    return layers


def _over_two(ax: Axes, lesson: Lesson, moves: Indices) -> list[Layer]:
    task, material, mistakes = lesson.task, lesson.task.material, lesson.mistakes
    scatter_classes(ax, material.x[:, 0], material.x[:, 1], material.y, material.target.name, material.classes)
    for axis, feature, x in zip((ax.xaxis, ax.yaxis), material.features, material.x.T, strict=True):
        label_axis(axis, feature.name, feature.kind, whole=is_whole(x))
    ax.autoscale_view()
    ax.set(title=_("The data"), autoscale_on=False)
    for line in _level_lines(task, task.best, [0]):
        ax.plot(*line.T, color=INK, linestyle="--", linewidth=1.3, label=lesson.goal)
    ax.plot([], [], color=VERMILION, linewidth=2.2, label=_("current fit"))
    boundary = Layer("fit", lambda frame: _level_lines(task, lesson.path[moves[frame]], [0]))
    if mistakes is None:
        ax.plot([], [], color=VERMILION, linewidth=0.8, label=_("P = 0.1 and 0.9"))
        odds = np.log([9, 1 / 9])
        return [boundary, Layer("sides", lambda frame: _level_lines(task, lesson.path[moves[frame]], odds), width=0.8)]
    ax.plot([], [], "o", markersize=9, markerfacecolor="none", markeredgecolor=INK, label=_("next mistake"))
    # A row is ringed only where the next frame is the move that it causes.
    ringed = [
        mistakes[move : move + (stride == 1)] for move, stride in zip(moves, np.diff(moves, append=0), strict=True)
    ]
    return [boundary, Layer("mistake", lambda frame: [material.x[ringed[frame]]], INK, 1.8, ring=7)]


def _level_lines(task: Task, w: Vector, levels: list[int] | Vector) -> list[Matrix]:
    """The lines on which the score takes each level, a little longer than the data is wide."""
    low, size = task.material.x.min(axis=0), np.ptp(task.material.x, axis=0)
    middle = low + size / 2
    at_middle, *moved = task.terms(np.vstack([middle, middle + np.diag(size)])) @ w
    slope = np.array(moved) - at_middle
    length = np.linalg.norm(slope)
    if not length > 0:
        return []
    along = np.outer([-1, 1], [-slope[1], slope[0]]) / length
    return [middle + size * (slope * (level - at_middle) / length**2 + along) for level in levels]
