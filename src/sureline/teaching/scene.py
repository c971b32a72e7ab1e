"""A lesson as a still background and layers that move. The page and the GIF both play this."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sureline.arrays import Indices, Matrix, Vector
from sureline.formatting import format_number
from sureline.present.equation import weighted_sum
from sureline.present.pictures.points import class_label, class_strips, few, legend_below, scatter, scatter_classes
from sureline.present.pictures.style import BLUE, GREEN, GREY, INK, VERMILION, house_style, label_axis
from sureline.teaching.lesson import Lesson, Task, observed_values


@dataclass(frozen=True)
class Layer:
    ax: Axes
    lines: Callable[[int], list[Matrix]]  # at a step; each is points x 2, in the panel's data units
    colour: str = VERMILION
    width: float = 2.2  # in points
    ring: float = 0.0  # if not zero, the points are drawn as rings of this radius


@dataclass(frozen=True)
class Scene:
    figure: Figure
    layers: list[Layer]
    steps: Indices
    captions: list[str]


def build_scene(lesson: Lesson, most_frames: int) -> Scene:
    task, steps = lesson.task, _thinned_steps(len(lesson.path), most_frames)
    losses = np.array([task.loss(w) for w in lesson.path[steps]]) * task.scale**2
    has_contours = lesson.path.shape[1] == 2 and task.problem.spec.learner != "curve"
    with house_style():
        figure = Figure(figsize=(12, 4.6), dpi=100, layout="constrained")
        axes = figure.subplots(1, 2 + has_contours, width_ratios=[1.4, 1, 1][: 2 + has_contours])
        layers = (_along_one if task.x.shape[1] == 1 else _over_two)(axes[0], lesson)
        axes[0].plot([], [], color=VERMILION, linewidth=2.2, label="current fit")
        axes[0].set_title("The data")
        legend_below(axes[0], 3)
        layers += _losses(axes[1], lesson, steps, losses)
        layers += _contours(axes[2], lesson, steps) if has_contours else []
    captions = [_caption(lesson, int(step), loss) for step, loss in zip(steps, losses, strict=True)]
    return Scene(figure, layers, steps, captions)


def _thinned_steps(count: int, most: int) -> Indices:
    """All the first steps, where most happens, then ever longer strides."""
    if count <= most:
        return np.arange(count)
    return np.rint(np.arange(most) + (count - most) * np.linspace(0, 1, most) ** 4).astype(np.intp)


def _along_one(ax: Axes, lesson: Lesson) -> list[Layer]:
    task, shown = lesson.task, few(lesson.task.block, 1500)
    (feature,), outcome, x = shown.design.columns, shown.outcome, shown.batch.number_matrix()[0]
    grid = np.union1d(np.linspace(task.x.min(), task.x.max(), 70), np.quantile(task.x, np.linspace(0, 1, 30)))
    terms = task.terms(grid[:, None])
    if task.classifies:
        scatter_classes(ax, shown, x, class_strips(shown))
        ax.set_ylabel(f"P({class_label(outcome, 1)})")
    else:
        scatter(ax, x, observed_values(shown), len(x), color=BLUE)
        label_axis(ax.yaxis, outcome.name, outcome.kind)
    ax.plot(grid, task.response(terms @ lesson.exact), color=INK, linestyle="--", linewidth=1.3, label="exact fit")
    label_axis(ax.xaxis, feature.name, feature.kind)
    ax.margins(y=0.05 if task.classifies else 0.15)

    def curves(scores: Matrix) -> list[Matrix]:
        return [np.column_stack([grid, task.response(each)]) for each in scores]

    layers = [Layer(ax, lambda step: curves((terms @ lesson.path[step])[None]))]
    if task.problem.spec.learner == "curve":
        ax.plot([], [], color=GREEN, linewidth=0.9, label="weighted bases")
        layers.insert(0, Layer(ax, lambda step: curves((terms * lesson.path[step]).T), GREEN, 0.9))
    return layers


def _over_two(ax: Axes, lesson: Lesson) -> list[Layer]:
    task, shown = lesson.task, few(lesson.task.block, 1500)
    scatter_classes(ax, shown, *shown.batch.number_matrix())
    for axis, feature in zip((ax.xaxis, ax.yaxis), shown.design.columns, strict=True):
        label_axis(axis, feature.name, feature.kind)
    ax.update_datalim(task.x)
    ax.autoscale_view()
    ax.set_autoscale_on(False)
    for line in _level_lines(task, lesson.exact, [0]):
        ax.plot(*line.T, color=INK, linestyle="--", linewidth=1.3, label="exact fit")
    boundary, mistakes = Layer(ax, lambda step: _level_lines(task, lesson.path[step], [0])), lesson.mistakes
    if mistakes is None:
        ax.plot([], [], color=VERMILION, linewidth=0.8, label="P = 0.1 and 0.9")
        return [boundary, Layer(ax, lambda step: _level_lines(task, lesson.path[step], np.log([9, 1 / 9])), width=0.8)]
    ax.plot([], [], "o", markersize=9, markerfacecolor="none", markeredgecolor=INK, label="next mistake")
    return [boundary, Layer(ax, lambda step: [task.x[mistakes[step : step + 1]]], INK, 1.8, ring=7)]


def _level_lines(task: Task, w: Vector, levels: list[int] | Vector) -> list[Matrix]:
    """The lines on which the score takes each level, a little longer than the data is wide."""
    low, size = task.x.min(axis=0), np.ptp(task.x, axis=0)
    middle = low + size / 2
    at_middle, *moved = task.terms(np.vstack([middle, middle + np.diag(size)])) @ w
    slope = np.array(moved) - at_middle
    length = np.linalg.norm(slope)
    if not length > 0:
        return []
    along = np.outer([-1, 1], [-slope[1], slope[0]]) / length
    return [middle + size * (slope * (level - at_middle) / length**2 + along) for level in levels]


def _losses(ax: Axes, lesson: Lesson, steps: Indices, losses: Vector) -> list[Layer]:
    task = lesson.task
    best = task.loss(lesson.exact) * task.scale**2
    ax.plot(steps, losses, color=GREY, label="loss")
    ax.axhline(best, color=INK, linestyle="--", linewidth=1.3, label="exact fit")
    if lesson.mistakes is None and min(losses.min(), best) > 0 and losses.max() > 30 * best:
        ax.set_yscale("log")
    if steps[-1] > 300 and lesson.mistakes is None:
        ax.set_xscale("symlog", linthresh=10)
        ax.set_xlim(-0.5, 1.2 * steps[-1])
    else:
        ax.locator_params(axis="x", integer=True)
    ax.set(
        title="The loss: diverged" if lesson.status == "diverged" else "The loss",
        xlabel="step",
        ylabel=_loss_name(lesson),
    )
    legend_below(ax)
    points = np.column_stack([steps, losses])
    return [Layer(ax, lambda step: [points[steps == step]], width=4, ring=2)]


def _contours(ax: Axes, lesson: Lesson, steps: Indices) -> list[Layer]:
    path, exact = lesson.path[steps], lesson.exact
    distance = np.abs(path - exact).max(axis=1)
    reach = 1.15 * min(distance.max(), 6 * distance[0]) or 1  # a diverging path may leave the picture
    slopes, heights = (np.linspace(center - reach, center + reach, 41) for center in exact[::-1])
    losses = np.array([[lesson.task.loss(np.array([b, a])) for a in slopes] for b in heights])
    levels = losses.min() + np.ptp(losses) * np.linspace(0.06, 0.9, 11) ** 2
    ax.contour(slopes, heights, losses, levels=levels, colors=GREY, linewidths=0.6)
    ax.plot(*exact[::-1], "*", color=INK, markersize=11, label="exact fit")
    ax.set(title="The path over the loss", xlabel="slope (standardised)", ylabel="intercept (standardised)")
    legend_below(ax)
    return [
        Layer(ax, lambda step: [path[steps <= step, ::-1]], width=1.3),
        Layer(ax, lambda step: [path[steps == step, ::-1]], width=4, ring=2),
    ]


def _loss_name(lesson: Lesson) -> str:
    if lesson.mistakes is not None:
        return "rows on the wrong side"
    return "cross-entropy" if lesson.task.classifies else "mean squared error"


def _caption(lesson: Lesson, step: int, loss: float) -> str:
    task = lesson.task
    caption = f"Step {step:,} of {len(lesson.path) - 1:,}: {_loss_name(lesson)} {format_number(loss)}"
    if task.problem.spec.learner == "curve":
        return caption
    # The score is linear in x, so its values at a few points give its equation in the user's units.
    middle, size = task.x.mean(axis=0), np.ptp(task.x, axis=0)
    at_middle, *moved = (
        task.offset + task.scale * task.terms(np.vstack([middle, middle + np.diag(size)])) @ lesson.path[step]
    )
    slopes = (np.array(moved) - at_middle) / size
    names = [feature.name for feature in task.block.design.columns]
    formula = weighted_sum([("intercept", at_middle - slopes @ middle), *zip(names, slopes, strict=True)], 4)
    return f"{caption}; {'score' if task.classifies else task.block.outcome.name} = {formula}"
