"""Playing a scene: as one offline page with a slider, or as a GIF."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from PIL import Image

from sureline.arrays import Matrix
from sureline.present.pages import render
from sureline.present.pictures.style import data_url, house_style
from sureline.present.pictures.text import literal, wrap
from sureline.present.terminal import printable
from sureline.teaching.lesson import Lesson
from sureline.teaching.panel import Layer, Panel
from sureline.teaching.scene import Scene, build_scene

PAGE_FRAMES, GIF_FRAMES = 100, 60  # with 100, even a diverging curve and its bases stay under 2 MB
PERCEPTRON_FRAMES = 400  # each is only a line and a ring
PIXELS_PER_POINT = 100 / 72


def replay_page(lesson: Lesson) -> str:
    material = lesson.task.material
    scene = build_scene(lesson, PAGE_FRAMES if lesson.mistakes is None else PERCEPTRON_FRAMES)
    reading = list(material.reading)
    if len(material.x) < material.n_rows:
        reading.append(f"The replay learns from {len(material.x):,} of them, taken from throughout the table.")
    frames = [
        {
            "caption": [printable(line) for line in caption],
            "paths": [_svg_path(panel, layer, frame) for panel in scene.panels for layer in panel.layers],
        }
        for frame, caption in enumerate(scene.captions)
    ]
    return render(
        "replay.html",
        title=f"Learning {material.target.name} from {' and '.join(each.name for each in material.features)}",
        lesson=lesson,
        reading=reading,
        panels=[_svg_panel(panel) for panel in scene.panels],
        frames=frames,
        milliseconds=_frame_time(scene),
    )


def write_gif(lesson: Lesson, path: Path) -> None:
    scene, images = build_scene(lesson, GIF_FRAMES), []
    sizes = np.array([panel.figure.bbox.size for panel in scene.panels]).astype(int)
    width, height = int(sizes[:, 0].sum()), int(sizes[:, 1].max())
    with house_style():
        ending = _strip((lesson.method, lesson.ending), width)
        for caption, *pictures in zip(scene.captions, *(_played(each, scene) for each in scene.panels), strict=True):
            heading = _strip(caption, width)
            image = Image.new("RGB", (width, heading.height + height + ending.height), "white")
            image.paste(heading)
            for k, picture in enumerate(pictures):
                image.paste(picture, (int(sizes[:k, 0].sum()), heading.height))
            image.paste(ending, (0, heading.height + height))
            images.append(image)
    # One palette for all frames, so that nothing flickers.
    palette = images[len(images) // 2].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [_frame_time(scene)] * len(rest) + [2500]
    first.save(path, format="GIF", save_all=True, append_images=rest, duration=durations if rest else 2500, loop=0)


def _frame_time(scene: Scene) -> int:
    return int(np.clip(8000 / len(scene.moves), 80, 600))


def _played(panel: Panel, scene: Scene) -> Iterator[Image.Image]:
    canvas: Any = FigureCanvasAgg(panel.figure)
    canvas.draw()
    background = canvas.copy_from_bbox(panel.figure.bbox)
    for frame in range(len(scene.moves)):
        canvas.restore_region(background)
        for layer in panel.layers:
            for points in panel.pixels(layer, frame):
                panel.figure.draw_artist(_line(panel, layer, points))
            if layer.stays:
                background = canvas.copy_from_bbox(panel.figure.bbox)
        yield Image.fromarray(np.array(canvas.buffer_rgba()))


def _strip(sentences: tuple[str, str], width: int) -> Image.Image:
    """Three lines of text across the GIF."""
    figure = Figure(figsize=(width / 100, 0.62), dpi=100)
    text = wrap("\n".join(map(literal, sentences)), 0.98 * width / PIXELS_PER_POINT, 10, 3)
    figure.text(0.01, 0.9, text, verticalalignment="top")
    canvas: Any = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.array(canvas.buffer_rgba()))


def _line(panel: Panel, layer: Layer, points: Matrix) -> Line2D:
    line = Line2D(points[:, 0], points[:, 1], color=layer.colour, linewidth=layer.width, clip_box=panel.ax.bbox)
    if layer.ring:
        line.set(marker="o", markersize=2 * layer.ring, markerfacecolor="none", markeredgewidth=layer.width)
    return line


def _svg_path(panel: Panel, layer: Layer, frame: int) -> str:
    """SVG counts pixels from the top, and matplotlib from the bottom."""
    height = panel.figure.bbox.height
    lines = [" ".join(f"{x:.1f},{height - y:.1f}" for x, y in line) for line in panel.pixels(layer, frame)]
    r = round(layer.ring * PIXELS_PER_POINT)
    ring = f"m{-r},0a{r},{r} 0 1 0 {2 * r},0a{r},{r} 0 1 0 {-2 * r},0" if r else ""
    return "".join(f"M{line}{ring}" for line in lines)


def _svg_panel(panel: Panel) -> dict[str, Any]:
    box, (width, height) = panel.ax.bbox, panel.figure.bbox.size
    frame = {"x": box.x0, "y": height - box.y1, "width": box.width, "height": box.height}
    return {
        "title": panel.ax.get_title("left"),
        "width": round(width, 1),
        "height": round(height, 1),
        "frame": {name: round(value, 1) for name, value in frame.items()},
        "layers": [
            {
                "id": layer.name,
                "stroke": layer.colour,
                "stroke-width": round(layer.width * PIXELS_PER_POINT, 1),
                "data-stays": "" if layer.stays else None,
            }
            for layer in panel.layers
        ],
        "background": data_url(panel.figure, dpi=200),
    }
