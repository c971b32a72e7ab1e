"""A still picture with layers that move over it. The page and the GIF both play these."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.path import Path

from sureline.arrays import Matrix
from sureline.present.pictures.figure import lay_out
from sureline.present.pictures.style import VERMILION, house_style

SIZE = (4.3, 3.3)  # in inches, before its legend: 10-point text stays legible across a phone
PIXELS_PER_POINT = 100 / 72


@dataclass(frozen=True)
class Layer:
    name: str
    lines: Callable[[int], list[Matrix]]  # in a frame; each is points x 2, in the panel's data units
    colour: str = VERMILION
    width: float = 2.2  # in points
    ring: float = 0.0  # if not zero, the points are drawn as rings of this radius
    stays: bool = False  # what earlier frames drew is kept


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
            path = Path(points).cleaned(remove_nans=True, clip=(*box.p0, *box.p1), simplify=len(points) > 200)
            codes, vertices = np.asarray(path.codes)[:-1], np.asarray(path.vertices)[:-1]
            pieces += [each for each in np.split(vertices, np.flatnonzero(codes == Path.MOVETO)) if len(each) > 1]
        return pieces
