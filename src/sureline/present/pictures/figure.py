"""Which picture suits a model."""

from collections.abc import Callable
from functools import partial

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from sureline.assess.observations import Observations
from sureline.errors import SurelineError
from sureline.model import Model
from sureline.present.pictures.along_one import draw_along_one
from sureline.present.pictures.effects import MOST_BARS, MOST_CURVES, bars, bent_features, draw_bars, draw_effect
from sureline.present.pictures.over_two import draw_over_two
from sureline.present.pictures.points import few
from sureline.present.pictures.style import GREY, LEVEL_COLOURS, house_style, literal
from sureline.present.summary import Summary


def model_figure(
    model: Model, seen: Observations | None, new_figure: Callable[..., Figure] = Figure, ax: Axes | None = None
) -> Figure:
    design = model.design
    levels = list(map(len, design.levels.values()))
    panels: list[Callable[[Axes], None]]
    size, over_rows = (7.2, 5.0), True
    if len(design.numbers) == 1 and len(levels) <= 1 and sum(levels) <= len(LEVEL_COLOURS):
        panels = [partial(draw_along_one, model=model, seen=seen)]
    elif len(design.numbers) == 2 and not levels:
        panels, size = [partial(draw_over_two, model=model, seen=seen)], (7.2, 5.8)
    else:
        chart, over_rows = bars(model), False
        panels = [partial(draw_effect, model=model, feature=f, seen=seen) for f in bent_features(model)[:MOST_CURVES]]
        height = 1.6 + 0.3 * min(len(chart), MOST_BARS)
        size = (
            (9.6, max(3.2, height) * (len(panels) // 2 + bool(chart or len(panels) % 2))) if panels else (7.2, height)
        )
        panels += [partial(draw_bars, model=model, every=chart)] if chart else []
    if ax is not None and len(panels) > 1:
        raise SurelineError(f"This model's picture has {len(panels)} panels, so it needs its own figure. Omit ax.")

    with house_style():
        if ax is not None and panels:
            panels[0](ax)
            figure = ax.get_figure(root=True)
            assert figure is not None
            return figure
        figure = new_figure(figsize=size, layout="constrained")
        for k, draw in enumerate(panels):
            draw(figure.add_subplot(-(-len(panels) // 2), min(len(panels), 2), k + 1))
        figure.suptitle(literal(Summary(model).title, 80), x=0.02, horizontalalignment="left", fontsize=11)
        if (
            over_rows
            and seen is not None
            and len(few(seen.sample)) < len(seen.sample) + seen.data.n_rows - len(seen.data.sample)
        ):
            caption = f"{len(few(seen.sample)):,} of {seen.data.n_rows:,} rows drawn"
            figure.axes[0].set_title(caption, loc="right", color=GREY, fontsize=8)
    return figure
