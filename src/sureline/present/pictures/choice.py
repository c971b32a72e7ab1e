"""Which panels suit a model."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

from matplotlib.axes import Axes

from sureline.assess.associations import stands_alone
from sureline.assess.cells import codes_of
from sureline.assess.scores import Observations
from sureline.doors import door, option
from sureline.errors import SurelineError
from sureline.language import _, sentences
from sureline.model import Model, PathModel
from sureline.names import find_column, listed
from sureline.present.pictures.along_one import draw_along_one, draw_by_level, draw_equation, levels_to_draw
from sureline.present.pictures.effects import Chart, draw_chart, draw_effect, level_drawings, path_drawings
from sureline.present.pictures.figure import Drawing, annotate, chart_height
from sureline.present.pictures.over_two import draw_over_two
from sureline.present.pictures.view import View, drawn_features

MOST_GROUPS, MOST_PANELS = 10, 8


def drawings_of(model: Model, seen: Observations | None, along: Sequence[str] = ()) -> list[Drawing]:
    """`along` names one or two features to draw the prediction by."""
    if along:
        model.require_listed()
        return _view_drawings(View(model, seen, _asked(model, along)))
    return [*_term_drawings(model, seen), *level_drawings(model)]


def _term_drawings(model: Model, seen: Observations | None) -> list[Drawing]:
    features = drawn_features(model)
    is_simple = len(features) <= 2 and len(names := _in_drawing_order(model, features)) == len(features)
    if isinstance(model, PathModel) and (path := model.path).n_terms and (path.traces or model.spec.alpha != 0):
        return [*(_view_drawings(View(model, seen, names)) if is_simple and features else ()), *path_drawings(path)]
    if is_simple:
        return _view_drawings(View(model, seen, names))
    if model.is_equation and len(features) == 2 and model.design.levels:
        return _group_drawings(View(model, seen, names), *model.design.levels)
    drawings = [each for names in _columns_to_draw(model) for each in _partial_drawings(View(model, seen, names))]
    if left_out := len(drawings[MOST_PANELS:]):
        note = _("{count:,} more not drawn: choose with {option}", count=left_out, option=_keyword())
        drawings[MOST_PANELS - 1 :] = [_annotated(drawings[MOST_PANELS - 1], note)]
    chart = Chart.of(model)
    if chart.rows:
        n_series = len(chart.classes)
        height = partial(chart_height, [row.label for row in chart.rows], n_series, 0.15 * n_series, 0)
        caption = _("Each point shows what goes with one term, the others being equal. The vertical line is no change.")
        caption = sentences(caption, _("A bar is a point's 95% interval.") if model.findings.inference else "")
        drawings.append(Drawing(partial(draw_chart, model=model, chart=chart), height, caption=caption))
    return drawings or _view_drawings(View(model, seen, tuple(features)[:1]))


def _group_drawings(view: View, name: str) -> list[Drawing]:
    """A panel for each of the first groups, where an equation has too many for one."""
    *first, last = (Drawing(partial(draw_equation, view=replace(view, only={name: k}))) for k in range(MOST_PANELS))
    note = _("the first {count} of {total:,} levels", count=MOST_PANELS, total=len(view.model.design.levels[name]))
    return [*first, _annotated(last, note)]


def _annotated(drawing: Drawing, note: str) -> Drawing:
    def draw(ax: Axes) -> None:
        drawing.draw(ax)
        annotate(ax, note)

    return replace(drawing, draw=draw)


def _keyword() -> str:
    return "x" if door() == "python" else option("plot_x")


def _asked(model: Model, along: Sequence[str]) -> tuple[str, ...]:
    features, keyword = drawn_features(model), _keyword()
    if not features:
        raise SurelineError(_("This model has no named features to draw along. Omit {option}.", option=keyword))
    try:
        names = list(dict.fromkeys(find_column(name, features) for name in along))
    except SurelineError as error:
        need = _("{option} must name a feature of the model.", option=keyword)
        raise SurelineError(sentences(need, error.args[0])) from None
    if len(names) > 2:
        raise SurelineError(
            _(
                "A picture has room for two features, but {option} names {columns}. Omit some.",
                option=keyword,
                columns=listed(names),
            )
        )
    if len(names) == 1:  # one curve would hide that it differs by group
        terms = (term for term in model.design.terms if names[0] in term.columns or model.is_equation)
        partners = (name for term in terms for name in term.columns)
        return (names[0], *[name for name in partners if name != names[0] and _can_group(model, name)][:1])
    if len(arranged := _in_drawing_order(model, names)) < 2:
        raise SurelineError(
            _(
                "A picture can tell {most} groups apart, and these have more. Give {option} one.",
                most=MOST_GROUPS,
                option=keyword,
            )
        )
    return arranged


def _can_group(model: Model, name: str) -> bool:
    return 0 < len(codes_of(model, name)) <= MOST_GROUPS


def _in_drawing_order(model: Model, names: Sequence[str]) -> tuple[str, ...]:
    """The column for the axis, then any that can be drawn with it: a second number, or groups."""
    counts = {name: len(codes_of(model, name)) for name in names}
    if not (model.has_mean or model.design.levels):  # the perceptron's plane, even of 0/1 columns
        return tuple(names[:2])
    ordered = sorted(names, key=lambda name: (counts[name] > 0, counts[name] <= MOST_GROUPS))
    return (*ordered[:1], *[name for name in ordered[1:] if counts[name] <= MOST_GROUPS][:1])


def _columns_to_draw(model: Model) -> list[tuple[str, ...]]:
    """The columns of the terms that no one coefficient describes: curves, powers and interactions."""
    design = model.design
    if model.is_equation:  # each number is drawn with any groups
        return [_asked(model, [name]) for name in design.numbers]
    terms = (term for term in design.terms if not (term.absorbed or stands_alone(model, term)))
    found = {frozenset(names): names for names in (_in_drawing_order(model, term.columns) for term in terms) if names}
    in_pairs = {name for names in found if len(names) == 2 for name in names}
    return [names for names in found.values() if len(names) == 2 or names[0] not in in_pairs]


def _partial_drawings(view: View) -> list[Drawing]:
    terms = [term for term in view.model.design.terms if view.names[0] in term.columns]
    is_curve = all(len(term.columns) == 1 for term in terms) and any(term.basis is not None for term in terms)
    if is_curve and not view.model.family.several_scores:  # several classes show their probabilities
        caption = _(
            "The line shows what goes with {column}, the other features being equal. Zero is the average.",
            column=view.names[0],
        )
        return [Drawing(partial(draw_effect, view=view), caption=sentences(caption, _band_caption(view.model)))]
    return _view_drawings(view)


def _view_drawings(whole: View) -> list[Drawing]:
    model, drawings = whole.model, []
    is_plane = not (model.has_mean or model.design.levels)
    for view in whole.panels():
        counts = [0 if is_plane else len(codes_of(model, name)) for name in view.names]
        if not counts or counts[0]:
            n_series = len(model.outcome.class_texts) if model.family.several_scores else max([1, *counts[1:]])
            levels = levels_to_draw(view, n_series)
            height = partial(chart_height, [*levels], n_series, min(0.22 * n_series + 0.1, 1.5), 0.8)
            caption = _("The large points are the model's predictions of {target}.", target=model.target)
            caption = sentences(caption, _("A bar is a point's 95% interval.") if model.uncertainty else "")
            drawings.append(Drawing(partial(draw_by_level, view=view, levels=levels), height, caption=caption))
        elif counts == [0, 0]:
            caption = _(
                "The model's predictions of {target} over {columns}.", target=model.target, columns=listed(view.names)
            )
            shape = 0.78 if model.has_mean else 0.6  # the perceptron's legend is its only key, and must be in view
            drawings.append(Drawing(partial(draw_over_two, view=view), shape=shape, caption=caption))
        else:
            caption = _(
                "A line is the model's prediction of {target} along {column}.",
                target=model.target,
                column=view.names[0],
            )
            if model.design.random:
                caption = sentences(caption, _("A thick line is the average, and any thin one is a single level's."))
            draw = partial(draw_equation if model.is_equation else draw_along_one, view=view)
            drawings.append(Drawing(draw, caption=sentences(caption, _band_caption(model))))
    return drawings


def _band_caption(model: Model) -> str:
    return _("A shaded band is a line's 95% interval.") if model.uncertainty else ""
