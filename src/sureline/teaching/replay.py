"""Playing a scene as one offline page with a slider."""

from typing import Any

from sureline.language import _
from sureline.names import listed
from sureline.present.pages import prose, render
from sureline.present.pictures.style import data_url
from sureline.teaching.lesson import Lesson
from sureline.teaching.panel import PIXELS_PER_POINT, Layer, Panel
from sureline.teaching.scene import build_scene

PAGE_FRAMES = 100  # with which even a diverging curve and its bases stay under 2 MB
PERCEPTRON_FRAMES = 400  # each is only a line and a ring


def replay_page(lesson: Lesson) -> str:
    material = lesson.task.material
    scene = build_scene(lesson, PAGE_FRAMES if lesson.mistakes is None else PERCEPTRON_FRAMES)
    reading = list(material.reading)
    if len(material.x) < material.n_rows:
        reading.append(
            _("The replay learns from {count:,} of them, taken from throughout the table.", count=len(material.x))
        )
    frames = [
        {
            "caption": [str(prose(line)) for line in caption],
            "paths": [_svg_path(panel, layer, frame) for panel in scene.panels for layer in panel.layers],
        }
        for frame, caption in enumerate(scene.captions)
    ]
    return render(
        "replay.html",
        title=_(
            "Learning {target} from {features}",
            target=material.target.name,
            features=listed(each.name for each in material.features),
        ),
        lesson=lesson,
        reading=reading,
        panels=[_svg_panel(panel) for panel in scene.panels],
        frames=frames,
        milliseconds=scene.milliseconds,
    )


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
