"""Playing a scene: as one offline page with a slider, or as a GIF."""

from collections.abc import Iterator
from importlib.resources import files
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.patches import Polygon
from PIL import Image

from sureline.arrays import Matrix
from sureline.language import _
from sureline.names import listed
from sureline.present.pages import render
from sureline.present.pictures.style import data_url, house_style
from sureline.present.pictures.text import literal, wrap
from sureline.teaching.lesson import Lesson
from sureline.teaching.scene import PIXELS_PER_POINT, Layer, Panel, Scene, build_scene

PAGE_FRAMES = 100  # with which even a diverging curve and its bases stay under 2 MB
PERCEPTRON_FRAMES = 400  # each is only a line, its sides and a ring
GIF_FRAMES = 60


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


def write_gif(lesson: Lesson, path: Path) -> None:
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
    first.save(path, format="GIF", save_all=True, append_images=rest, duration=durations if rest else 2500, loop=0)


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
