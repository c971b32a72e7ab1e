"""From drawings to figures: all in one for a file, or one each for a page."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sureline.errors import SurelineError
from sureline.present.pictures.layout import lay_out, lay_out_axes
from sureline.present.pictures.style import house_style
from sureline.present.pictures.text import literal

# In inches. Ten-point text stays legible when a narrow figure is shrunk to a phone.
NARROW, WIDE, TWO_ABREAST = 4.3, 7.2, 9.8


@dataclass(frozen=True)
class Drawing:
    """One panel, yet to be drawn."""

    draw: Callable[[Axes], None]
    height: Callable[[float], float] | None = None  # in inches at each width, for a list of names
    shape: float = 0.66  # otherwise, as a share of the width

    def height_at(self, width: float) -> float:
        return self.height(width) if self.height else max(self.shape * width, 3.4)


def figure_of(
    drawings: Sequence[Drawing], title: str = "", width: float | None = None, new_figure: Callable[..., Figure] = Figure
) -> Figure:
    columns = min(len(drawings), 2)
    width = width or (WIDE if columns == 1 else TWO_ABREAST)
    rows = [drawings[start : start + columns] for start in range(0, len(drawings), columns)]
    heights = [max(each.height_at(width / columns) for each in row) for row in rows]
    with house_style():
        figure = new_figure(figsize=(width, sum(heights) + 0.3 * bool(title)), layout="constrained")
        grid = figure.add_gridspec(len(rows), columns, height_ratios=[height - 0.6 for height in heights])
        for k, drawing in enumerate(drawings):
            drawing.draw(figure.add_subplot(grid[k]))
        if title:
            figure.suptitle(literal(title), x=0.02, horizontalalignment="left", fontsize=11)
        lay_out(figure)
    return figure


def draw_into(ax: Axes, drawings: Sequence[Drawing]) -> Figure:
    """The user's own Axes."""
    if len(drawings) > 1:
        raise SurelineError(f"This model's picture has {len(drawings)} panels, so it needs its own figure. Omit ax.")
    figure = ax.get_figure(root=True)
    assert figure is not None
    others = set(figure.axes) - {ax}
    with house_style():
        drawings[0].draw(ax)
        lay_out_axes([each for each in figure.axes if each not in others])
    return figure
