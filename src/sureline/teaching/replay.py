"""Playing a scene: as one offline page with a slider, or as a GIF."""

from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.lines import Line2D
from PIL import Image

from sureline.arrays import Matrix
from sureline.model.findings import Reading
from sureline.present.pages import render
from sureline.present.pictures.style import data_url, house_style, literal
from sureline.present.summary import describe_reading
from sureline.present.terminal import printable
from sureline.teaching.lesson import Lesson
from sureline.teaching.scene import Layer, Scene, build_scene

PAGE_FRAMES, GIF_FRAMES = 100, 60  # with 100, even a diverging curve and its bases stay under 2 MB
PIXELS_PER_POINT = 100 / 72


def replay_page(lesson: Lesson) -> str:
    scene, problem = build_scene(lesson, PAGE_FRAMES), lesson.task.problem
    _freeze(scene)
    width, height = scene.figure.bbox.size
    reading = describe_reading(Reading.of(problem.data), problem.outcome, problem.weight_kind)
    if len(lesson.task.block) < problem.data.n_rows:
        reading.append(f"The replay learns from {len(lesson.task.block):,} of them, taken from throughout the table.")
    frames = [
        {"caption": printable(caption), "paths": [_svg_path(layer, int(step), height) for layer in scene.layers]}
        for step, caption in zip(scene.steps, scene.captions, strict=True)
    ]
    return render(
        "replay.html",
        title=f"Learning {problem.outcome.name} from {' and '.join(f.name for f in problem.design.columns)}",
        method=lesson.method,
        ending=lesson.ending,
        status=lesson.status,
        reading=reading,
        width=round(width),
        height=round(height),
        layers=[_svg_attributes(layer, height) for layer in scene.layers],
        frames=frames,
        milliseconds=_frame_time(scene),
        background=data_url(scene.figure, dpi=160),
    )


def write_gif(lesson: Lesson, path: Path) -> None:
    scene, images = build_scene(lesson, GIF_FRAMES), []
    with house_style():
        caption = scene.figure.suptitle("Step", x=0.01, horizontalalignment="left", fontsize=11, animated=True)
        scene.figure.supxlabel(literal(lesson.ending, 150), fontsize=10)
        canvas = _freeze(scene)
        background = canvas.copy_from_bbox(scene.figure.bbox)
        for step, text in zip(scene.steps, scene.captions, strict=True):
            canvas.restore_region(background)
            caption.set_text(literal(text, 140))
            scene.figure.draw_artist(caption)
            for layer in scene.layers:
                for points in _pixels(layer, int(step)):
                    scene.figure.draw_artist(_line(layer, points))
            images.append(Image.fromarray(np.array(canvas.buffer_rgba())).convert("RGB"))
    # One palette for all frames, so that nothing flickers.
    palette = images[len(images) // 2].quantize(128, Image.Quantize.FASTOCTREE)
    first, *rest = (image.quantize(palette=palette, dither=Image.Dither.NONE) for image in images)
    durations = [_frame_time(scene)] * len(rest) + [2500]
    first.save(path, format="GIF", save_all=True, append_images=rest, duration=durations if rest else 2500, loop=0)


def _freeze(scene: Scene) -> Any:
    """Lay the figure out once and for all, so that data can be turned into pixels. Returns its canvas."""
    canvas: Any = FigureCanvasAgg(scene.figure)
    with house_style():
        canvas.draw()
    scene.figure.set_layout_engine("none")
    return canvas


def _frame_time(scene: Scene) -> int:
    return int(np.clip(8000 / len(scene.steps), 80, 600))


def _pixels(layer: Layer, step: int) -> list[Matrix]:
    lines = (layer.ax.transData.transform(line) for line in layer.lines(step) if len(line))
    return [np.clip(np.nan_to_num(line), -9999, 9999) for line in lines]


def _line(layer: Layer, points: Matrix) -> Line2D:
    line = Line2D(points[:, 0], points[:, 1], color=layer.colour, linewidth=layer.width, clip_box=layer.ax.bbox)
    if layer.ring:
        line.set(marker="o", markersize=2 * layer.ring, markerfacecolor="none", markeredgewidth=layer.width)
    return line


def _svg_path(layer: Layer, step: int, height: float) -> str:
    """SVG counts pixels from the top, and matplotlib from the bottom."""
    lines = [[f"{x:.1f},{height - y:.1f}" for x, y in line] for line in _pixels(layer, step)]
    if not layer.ring:
        return "".join("M" + " ".join(points) for points in lines)
    r = round(layer.ring * PIXELS_PER_POINT)
    return "".join(
        f"M{point}m{-r},0a{r},{r} 0 1 0 {2 * r},0a{r},{r} 0 1 0 {-2 * r},0" for line in lines for point in line
    )


def _svg_attributes(layer: Layer, height: float) -> dict[str, dict[str, Any]]:
    box = layer.ax.bbox
    panel = {"x": box.x0, "y": height - box.y1, "width": box.width, "height": box.height}
    style = {"stroke": layer.colour, "stroke-width": round(layer.width * PIXELS_PER_POINT, 1)}
    return {"panel": {name: round(value, 1) for name, value in panel.items()}, "style": style}
