"""A learner's run as a scene, played as one offline page with a slider, or as a GIF.

Its panels are the current fit over the data, and the loss by step and over two parameters. Each is a still picture with
layers that move over it.
"""

import io
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from importlib.resources import files
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from matplotlib.path import Path
from PIL import Image

from sureline.arrays import Indices, Matrix
from sureline.language import _
from sureline.names import listed
from sureline.present.pages import render
from sureline.present.pictures.figure import lay_out
from sureline.present.pictures.style import (
    BLUE,
    GREEN,
    GREY,
    INK,
    VERMILION,
    class_strips,
    colour_of,
    data_url,
    house_style,
    scatter,
    scatter_classes,
)
from sureline.present.pictures.text import is_whole, label_axis, literal, wrap
from sureline.teaching.learner import Lesson, Task, captions, chosen_moves, loss_name
from sureline.teaching.panels import SHADE, Score, level_lines, sides

SIZE = (4.3, 3.3)  # in inches, before its legend: 10-point text stays legible across a phone
PIXELS_PER_POINT = 100 / 72
MOST_LOSSES = 3000
PAGE_FRAMES = 100  # with which even a diverging curve and its bases stay under 2 MB
PERCEPTRON_FRAMES = 400  # each is only a line, its sides and a ring
GIF_FRAMES = 60


@dataclass(frozen=True)
class Layer:
    name: str
    lines: Callable[[int], list[Matrix]]  # in a frame; each is points x 2, in the panel's data units
    colour: str = VERMILION
    width: float = 2.2  # in points
    ring: float = 0.0  # if not zero, the points are drawn as rings of this radius
    stays: bool = False  # what earlier frames drew is kept
    filled: float = 0.0  # if not zero, the lines are polygons of this opacity, which must lie near the panel


@dataclass(frozen=True)
class Panel:
    figure: Figure
    ax: Axes
    layers: list[Layer]

    @classmethod
    def drawn_by(cls, draw: Callable[[Axes], list[Layer]]) -> "Panel":
        """It is laid out once and for all, so that data can be turned into pixels."""
        with house_style():
            figure = Figure(figsize=SIZE, dpi=100, layout="constrained")
            ax = figure.subplots()
            layers = draw(ax)
            lay_out(figure)
        figure.set_layout_engine("none")
        return cls(figure, ax, layers)

    def pixels(self, layer: Layer, frame: int) -> list[Matrix]:
        """A line that leaves the panel is cut where it leaves, which keeps its direction."""
        box, pieces = self.ax.bbox.padded(10), []
        for line in filter(len, layer.lines(frame)):
            points = self.ax.transData.transform(line)
            if layer.ring:
                pieces += [point[None] for point in points if box.contains(*point)]
                continue
            if layer.filled:
                pieces.append(points)
                continue
            path = Path(points).cleaned(remove_nans=True, clip=(*box.p0, *box.p1), simplify=len(points) > 200)
            codes, vertices = np.asarray(path.codes)[:-1], np.asarray(path.vertices)[:-1]
            pieces += [each for each in np.split(vertices, np.flatnonzero(codes == Path.MOVETO)) if len(each) > 1]
        return pieces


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
    drawings = [_along_one if len(material.features) == 1 else _over_two, _losses]
    drawings += [_contours] if lesson.path.shape[1] == 2 and not material.bumps else []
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
    ax.margins(y=0.05 if task.classifies else 0.15)
    ax.set_ylim(ax.get_ylim())  # by the data alone, wherever a curve goes between them
    ax.plot(grid, task.response(terms @ task.best), color=INK, linestyle="--", linewidth=1.3, label=lesson.goal)
    ax.plot([], [], color=VERMILION, linewidth=2.2, label=_("current fit"))
    label_axis(ax.xaxis, feature.name, feature.kind, whole=is_whole(x))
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
    for line in level_lines(material.x, partial(task.scores, task.best)):
        ax.plot(*line.T, color=INK, linestyle="--", linewidth=1.3, label=lesson.goal)
    ax.plot([], [], color=VERMILION, linewidth=2.2, label=_("current fit"))
    scores = [partial(task.scores, w) for w in lesson.path[moves]]
    boundary = Layer("fit", lambda frame: level_lines(material.x, scores[frame]))
    shades = [
        Layer(f"side{k}", partial(_side, material.x, scores, k), colour_of(k), width=0, filled=SHADE) for k in range(2)
    ]
    if mistakes is None:
        ax.plot([], [], color=VERMILION, linewidth=0.8, label=_("P = 0.1 and 0.9"))
        odds = np.log([9, 1 / 9])
        steepness = Layer("odds", lambda frame: level_lines(material.x, scores[frame], odds), width=0.8)
        return [*shades, boundary, steepness]
    ax.plot([], [], "o", markersize=9, markerfacecolor="none", markeredgecolor=INK, label=_("next mistake"))
    # A row is ringed only where the next frame is the move that it causes.
    ringed = [
        mistakes[move : move + (stride == 1)] for move, stride in zip(moves, np.diff(moves, append=0), strict=True)
    ]
    return [*shades, boundary, Layer("mistake", lambda frame: [material.x[ringed[frame]]], INK, 1.8, ring=7)]


def _side(x: Matrix, scores: Sequence[Score], k: int, frame: int) -> list[Matrix]:
    return sides(x, scores[frame])[k : k + 1]


def _losses(ax: Axes, lesson: Lesson, moves: Indices) -> list[Layer]:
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


def _contours(ax: Axes, lesson: Lesson, moves: Indices) -> list[Layer]:
    task, path = lesson.task, lesson.path
    distance = np.abs(path - task.best)
    # A diverging path may leave the picture, once its scores are much further from the best than at the start.
    gaps = np.linalg.norm((path - task.best) @ task.root.T, axis=1)
    reach = 1.15 * distance[gaps <= 6 * gaps[0]].max(axis=0)
    if not task.raw:  # one scale for both, so that a round bowl is drawn round
        reach[:] = reach.max()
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


def replay_page(lesson: Lesson) -> str:
    material = lesson.task.material
    scene = build_scene(lesson, PAGE_FRAMES if lesson.mistakes is None else PERCEPTRON_FRAMES)
    frames = [
        [_lines(panel, layer, frame) for panel in scene.panels for layer in panel.layers]
        for frame in range(len(scene.moves))
    ]
    return render(
        "replay.html",
        title=_(
            "Learning {target} from {features}",
            target=material.target.name,
            features=listed(each.name for each in material.features),
        ),
        lesson=lesson,
        captions=scene.captions,
        panels=[_svg_panel(panel) for panel in scene.panels],
        frames=frames,
        milliseconds=scene.milliseconds,
        script=(files("sureline.teaching") / "static/scene.js").read_text("utf-8"),
    )


def _lines(panel: Panel, layer: Layer, frame: int) -> list[list[float]]:
    return [line.round(1).ravel().tolist() for line in panel.pixels(layer, frame)]


def _svg_panel(panel: Panel) -> dict[str, Any]:
    """As static/scene.js takes it. The axes' units are matplotlib's pixels."""
    box, (width, height) = panel.ax.bbox, panel.figure.bbox.size
    frame = {"x": box.x0, "y": height - box.y1, "width": box.width, "height": box.height}
    return {
        "title": panel.ax.get_title("left"),
        "width": round(width, 1),
        "height": round(height, 1),
        "frame": {name: round(value, 1) for name, value in frame.items()},
        "x": {"low": box.x0, "high": box.x1},
        "y": {"low": box.y0, "high": box.y1},
        "layers": [
            {
                "name": layer.name,
                "colour": layer.colour,
                "width": round(layer.width * PIXELS_PER_POINT, 1),
                "ring": round(layer.ring * PIXELS_PER_POINT),
                "stays": layer.stays,
                "filled": layer.filled,
            }
            for layer in panel.layers
        ],
        "background": data_url(panel.figure, dpi=200),
    }


def replay_gif(lesson: Lesson) -> bytes:
    scene, images = build_scene(lesson, GIF_FRAMES), []
    sizes = np.array([panel.figure.bbox.size for panel in scene.panels]).astype(int)
    width, height = int(sizes[:, 0].sum()), int(sizes[:, 1].max())
    with house_style():
        ending = _strip(text := _wrapped((lesson.method, lesson.ending), width), width, text.count("\n") + 1)
        captions = [_wrapped(caption, width) for caption in scene.captions]
        n_lines = max(caption.count("\n") + 1 for caption in captions)
        for caption, *pictures in zip(captions, *(_played(each, scene) for each in scene.panels), strict=True):
            heading = _strip(caption, width, n_lines)
            image = Image.new("RGB", (width, heading.height + height + ending.height), "white")
            image.paste(heading)
            for k, picture in enumerate(pictures):
                image.paste(picture, (int(sizes[:k, 0].sum()), heading.height))
            image.paste(ending, (0, heading.height + height))
            images.append(image)
    # One palette for all frames, so that nothing flickers.
    palette = images[len(images) // 2].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [scene.milliseconds] * len(rest) + [2500]
    gif = io.BytesIO()
    first.save(gif, format="GIF", save_all=True, append_images=rest, duration=durations if rest else 2500, loop=0)
    return gif.getvalue()


def _played(panel: Panel, scene: Scene) -> Iterator[Image.Image]:
    canvas: Any = FigureCanvasAgg(panel.figure)
    canvas.draw()
    background = canvas.copy_from_bbox(panel.figure.bbox)
    for frame in range(len(scene.moves)):
        canvas.restore_region(background)
        for layer in panel.layers:
            for points in panel.pixels(layer, frame):
                panel.figure.draw_artist(_artist(panel, layer, points))
            if layer.stays:
                background = canvas.copy_from_bbox(panel.figure.bbox)
        yield Image.fromarray(np.array(canvas.buffer_rgba()))


def _wrapped(sentences: tuple[str, str], width: int) -> str:
    """In full, since an equation that lost its middle would lose a coefficient."""
    return wrap("\n".join(map(literal, sentences)), 0.98 * width / PIXELS_PER_POINT, 10, 1000)


def _strip(text: str, width: int, n_lines: int) -> Image.Image:
    figure = Figure(figsize=(width / 100, 0.18 * n_lines + 0.12), dpi=100)
    figure.text(0.01, 1 - 0.06 / figure.get_figheight(), text, verticalalignment="top")
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.array(canvas.buffer_rgba()))


def _artist(panel: Panel, layer: Layer, points: Matrix) -> Line2D | Polygon:
    if layer.filled:
        return Polygon(points, facecolor=layer.colour, alpha=layer.filled, clip_box=panel.ax.bbox)
    line = Line2D(points[:, 0], points[:, 1], color=layer.colour, linewidth=layer.width, clip_box=panel.ax.bbox)
    if layer.ring:
        line.set(marker="o", markersize=2 * layer.ring, markerfacecolor="none", markeredgewidth=layer.width)
    return line
