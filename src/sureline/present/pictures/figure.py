"""From drawings to figures, with the labels and legends fitted to the room that each panel has."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from matplotlib import ticker
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

from sureline.errors import SurelineError
from sureline.language import _
from sureline.present.pictures.style import house_style
from sureline.present.pictures.text import font_families, literal, text_width, wrap, wrap_apart

# In inches. Ten-point text stays legible when a narrow figure is shrunk to a phone.
NARROW, WIDE, TWO_ABREAST = 4.3, 7.2, 9.8
LEGEND_SIZE, HANDLE_AND_GAP = 9, 4  # the second in units of the first
USABLE = 0.96  # of a line: a figure that the user saves has hinted text, which is a little wider
NAME_LINES, NAME_SHARE = 3, 0.42  # of the names down the side of a chart
LEGEND_LINES = 4
ROWS_IN_VIEW = 14  # under a report's findings, on a laptop
MOST_ROWS, FEWEST_ROWS, TALLEST_ROWS = 25, 8, 6.3  # the last in inches: it fits under a report's findings on A4


@dataclass(frozen=True)
class Drawing:
    """One panel, yet to be drawn."""

    draw: Callable[[Axes], None]
    height: Callable[[float], float] | None = None  # in inches at each width, for a list of names
    shape: float = 0.66  # otherwise, as a share of the width
    caption: str = ""  # how to read it, for a report

    def height_at(self, width: float) -> float:
        return self.height(width) if self.height else max(self.shape * width, 3.4)


def most_rows(names: Sequence[str], n_series: int) -> int:
    """How many of these names a chart has room for."""
    return int(min(max(TALLEST_ROWS / _least_row(names, n_series, NARROW) + 1e-9, FEWEST_ROWS), MOST_ROWS))


def chart_height(names: Sequence[str], n_series: int, ample_row: float, extra: float, width: float) -> float:
    """In inches. Rows close up before the chart grows too tall."""
    row = max(_least_row(names, n_series, width), min(ample_row, TALLEST_ROWS / len(names)))
    return max(0.9 + len(names) * row, 2.2) + extra


def _least_row(names: Sequence[str], n_series: int, width: float) -> float:
    """A long name takes up to three lines."""
    longest = max((text_width(name, 9) for name in names), default=0)
    lines = min(1 + longest // (0.95 * NAME_SHARE * 72 * width), NAME_LINES)
    return max(0.1 + 0.15 * lines, 0.06 + 0.09 * n_series)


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
    """The user's own Axes. Their figure's size and its other panels are left alone."""
    if len(drawings) > 1:
        raise SurelineError(
            _("This model's picture has {count} panels, so it needs its own figure. Omit ax.", count=len(drawings))
        )
    figure = ax.get_figure(root=True)
    assert figure is not None
    others = set(figure.axes) - {ax}
    with house_style():
        drawings[0].draw(ax)
        for own in (each for each in figure.axes if each not in others):
            _PanelLabels(own).fit()
    return figure


def lay_out(figure: Figure) -> None:
    """The figure grows by the height of its legends and extra lines, so that no words squeeze a plot."""
    panels = [_PanelLabels(ax) for ax in figure.axes]
    heading: Any = next(iter(figure.texts), None)
    if heading is not None:
        _fit(heading, heading.get_text(), 0.95 * 72 * figure.get_figwidth(), 3)
    height, engine = figure.get_figheight(), figure.get_layout_engine()
    assert engine is not None
    for _round in range(2):  # the room depends on the words, and the words on the room
        extra: dict[int, float] = {-1: 0 if heading is None else _extra_height(heading)}
        for panel in panels:
            place = panel.ax.get_subplotspec()
            row = 0 if place is None else place.rowspan.start
            extra[row] = max(extra.get(row, 0), panel.fit())
        figure.set_figheight(height + sum(extra.values()) / 72)
        engine.execute(figure)


def title_legend(ax: Axes, title: str) -> None:
    ax.legend([], [], title=literal(title))


def annotate(ax: Axes, note: str) -> None:
    """Small print above a panel, after any that is there."""
    if note:
        ax.set_title(
            "; ".join(filter(None, [ax.get_title("left"), literal(note)])), loc="left", size=9, color="#555555"
        )


def name_rows(ax: Axes, names: Sequence[str], title: str = "") -> None:
    """Down the side of a chart, at heights 0, -1 and so on."""
    ax.set_yticks([-k for k in range(len(names))], list(map(literal, names)))
    ax.set(ylim=(0.45 - len(names), 0.55), ylabel=literal(title))
    if len(names) > ROWS_IN_VIEW:  # the scale at the foot is then out of sight
        ax.tick_params(axis="x", top=True, labeltop=True)


class _PanelLabels:
    """A panel's words as they were given, to be broken afresh whenever its size changes."""

    def __init__(self, ax: Axes) -> None:
        self.ax, legend = ax, ax.get_legend()
        self.title, self.across, self.up = ax.get_title("left"), ax.get_xlabel(), ax.get_ylabel()
        self.heading = next(t for t in ax.get_children() if isinstance(t, Text) and t.get_text() == self.title)
        self.legend_title = "" if legend is None else legend.get_title().get_text()
        has_names = isinstance(ax.yaxis.get_major_locator(), ticker.FixedLocator) and ax.get_label() != "<colorbar>"
        self.names = [label.get_text() for label in ax.get_yticklabels()] if has_names else []

    def fit(self) -> float:
        """Returns the height, in points, of all that goes beyond one line of each label."""
        ax = self.ax
        width, height = (side * 72 / ax.figure.dpi for side in ax.bbox.size)
        if self.names:
            place = ax.get_subplotspec()
            room = NAME_SHARE * ax.figure.bbox.width * 72 / ax.figure.dpi / (place.get_gridspec().ncols if place else 1)
            lines = int(min(max(height / len(self.names) // 11, 1), NAME_LINES))
            names = wrap_apart(self.names, room, 9, lines)
            ax.set_yticks(ax.get_yticks(), names, family=font_families(), size=9, linespacing=1.1)
        title, width, height = self.heading, USABLE * width, USABLE * height
        _fit(title, self.title, width, 12)  # it holds numbers, so it is better long than cut
        _fit(ax.xaxis.label, self.across, width, 4)
        _fit(ax.yaxis.label, self.up, height, 3)
        return _extra_height(title) + _extra_height(ax.xaxis.label) + self._fit_legend(width)

    def _fit_legend(self, width: float) -> float:
        ax = self.ax
        handles, labels = ax.get_legend_handles_labels()
        if not handles:
            return 0
        beside = HANDLE_AND_GAP * LEGEND_SIZE
        labels = wrap_apart(labels, width - beside, LEGEND_SIZE, LEGEND_LINES)
        widths = [max(text_width(line, LEGEND_SIZE) for line in label.split("\n")) + beside for label in labels]
        axis_box: Any = ax.xaxis.get_tightbbox()
        below = ScaledTranslation(0, (axis_box.y0 - ax.bbox.y0) / ax.figure.dpi, ax.figure.dpi_scale_trans)
        legend = ax.legend(
            handles,
            labels,
            ncols=_most_columns(widths, width),
            title=wrap(self.legend_title, width - LEGEND_SIZE, LEGEND_SIZE, 3),
            loc="upper left",
            bbox_to_anchor=(0, 0),
            bbox_transform=ax.transAxes + below,
            alignment="left",
            borderpad=0,
            borderaxespad=0.6,
            columnspacing=1.2,
        )
        for handle in legend.legend_handles:
            if handle is not None and hasattr(handle, "set_sizes"):  # among many points, one is too faint for a key
                handle.set_sizes([32])
                handle.set_alpha(1)
        return float(legend.get_window_extent().height * 72 / ax.figure.dpi)


def _most_columns(widths: list[float], room: float) -> int:
    """A legend fills each column in turn, the first ones fullest."""
    for count in range(min(len(widths), 5), 1, -1):
        rows, longer = divmod(len(widths), count)
        starts = [k * rows + min(k, longer) for k in range(count + 1)]
        if sum(max(widths[starts[k] : starts[k + 1]]) for k in range(count)) <= room:
            return count
    return 1


def _fit(label: Text, text: str, width: float, most_lines: int) -> None:
    label.set(text=wrap(text, width, float(label.get_fontsize()), most_lines), family=font_families())


def _extra_height(label: Text) -> float:
    return 1.2 * float(label.get_fontsize()) * label.get_text().count("\n")
