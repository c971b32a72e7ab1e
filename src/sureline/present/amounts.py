"""The changes, amounts and shapes that the plain findings speak of, in the user's own units."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np

from sureline.assess.associations import CurveShape
from sureline.formatting import format_amount, format_number
from sureline.formula.tree import LOG_BASES
from sureline.language import _, ngettext
from sureline.model import Model
from sureline.model.findings import Effect
from sureline.names import listed
from sureline.present.documents import interval_text

MOST_NAMED, MOST_MOVES = 5, 4


def quoted(name: str) -> str:
    """A name of several words, such as a survey's question, would run into the sentence round it."""
    return _("'{name}'", name=name) if re.search(r"\w \w", name) else name


def change_text(model: Model, effect: Effect) -> str:
    name = quoted(effect.feature)
    if effect.levels:
        return _("{column} = {level} rather than {other}", column=name, level=effect.levels[0], other=effect.levels[1])
    if effect.step is None:
        return _("each doubling of {column}", column=name)
    step, count = f"{effect.step:,.15g}", math.ceil(effect.step)
    for each in model.design.columns:
        if each.name == effect.feature:
            units = {
                "date": ngettext("{count:,.15g} day", "{count:,.15g} days", count),
                "time": ngettext("{count:,.15g} hour", "{count:,.15g} hours", count),
            }
            step = units[each.kind] if each.kind in units and count == effect.step else f"{step} {each.unit}".strip()
    return _("each increase of {step} in {column}", step=step, column=name)


class Scale(NamedTuple):
    """How a difference of scores is put."""

    kind: Literal["difference", "points", "ratio"]
    quantity: str  # what it is a difference or a ratio of
    level: str  # what a curve is said to raise or lower
    base: float = math.e

    def shown(self, value: float) -> float:
        return (
            float(np.float64(self.base) ** value)
            if self.kind == "ratio"
            else value * (100 if self.kind == "points" else 1)
        )


def scale_of(model: Model, label: str | None = None, is_average: bool = False) -> Scale:
    family, classes, inverse = model.family, model.outcome.class_texts, model.inverse
    name = quoted(model.outcome.name)
    if family.kind.is_ordered:
        return Scale(
            "ratio", _("odds of a higher {target}", target=name), _("chance of a higher {target}", target=name)
        )
    if family.kind.predicts_probability:
        event = f"{name} = {label or classes[-1]}" if classes else name
        chance = _("chance of {event}", event=event) if classes else _("share of {target}", target=name)
        if is_average:
            return Scale("points", chance, chance)
        if family.several_scores:
            return Scale("ratio", _("odds of {event} against {other}", event=event, other=classes[0]), chance)
        if model.ratio:
            return Scale("ratio", _("odds of {event}", event=event), chance)
        return Scale("difference", _("{link} score for {event}", link=family.link.name, event=event), chance)
    mean = _("mean {target}", target=name)
    if family.is_log_linear:
        mean = _("rate of {target}", target=name) if model.design.offsets else mean
        return Scale("ratio", mean, mean)
    if inverse and inverse.function in LOG_BASES and not inverse.constant:
        median = _("median {target}", target=quoted(model.target))
        return Scale("ratio", median, median, LOG_BASES[inverse.function])
    return Scale("difference", mean, mean)


def amount_text(model: Model, effect: Effect, brief: bool = False) -> str:
    """A `brief` one follows another, which has said of what."""
    scale = scale_of(model, effect.label, effect.is_average)
    is_lower = scale.kind != "ratio" and effect.estimate < 0
    values = (
        (effect.estimate, effect.upper, effect.lower) if is_lower else (effect.estimate, effect.lower, effect.upper)
    )
    size, *ends = rounded(
        [None if x is None else scale.shown(-x if is_lower else x) for x in values], scale.kind == "ratio"
    )
    if scale.kind != "ratio" and all(ends) and ends[0].startswith("-"):  # "-2 lower" would be a riddle
        below, above = (ends[1], ends[0][1:]) if is_lower else (ends[0][1:], ends[1])
        ends = [_("{size} less", size=below), _("{size} more", size=above)]
    fields = {"quantity": scale.quantity, "size": size}
    amounts = {
        ("ratio", False): (_("{size} times the {quantity}", **fields), _("{size} times", size=size)),
        ("difference", False): (_("a {quantity} that is {size} higher", **fields), _("{size} higher", size=size)),
        ("difference", True): (_("a {quantity} that is {size} lower", **fields), _("{size} lower", size=size)),
        ("points", False): (_("a {quantity} that is {size} percentage points higher on average", **fields),),
        ("points", True): (_("a {quantity} that is {size} percentage points lower on average", **fields),),
    }
    amount: str = amounts[scale.kind, is_lower][-1 if brief else 0]
    if any(ends) and effect.n_levels > 2 and not brief:
        amount = _(
            "{value} (95% interval {interval}, widened for picking these two)",
            value=amount,
            interval=interval_text(*ends),
        )
    else:
        amount = with_interval(amount, *ends, brief=brief)
    return where_text(amount, effect.where)


def span_text(model: Model, effect: Effect) -> str:
    if effect.lower is None or effect.upper is None or effect.is_signed or effect.n_levels > 2:
        return ""
    scale = scale_of(model, effect.label, effect.is_average)
    low, high = rounded([scale.shown(x) for x in (effect.estimate, effect.lower, effect.upper)], scale.kind == "ratio")[
        1:
    ]
    fields = {"quantity": scale.quantity, "low": low, "high": high}
    spans = {
        "ratio": _("anything from {low} to {high} times the {quantity}", **fields),
        "points": _("a change of anything from {low} to {high} percentage points in the {quantity}", **fields),
        "difference": _("a change of anything from {low} to {high} in the {quantity}", **fields),
    }
    return where_text(spans[scale.kind], effect.where)


def with_interval(value: str, lower: str, upper: str, *, brief: bool = False) -> str:
    if brief and (lower or upper):
        return _("{value} ({interval})", value=value, interval=interval_text(lower, upper))
    return (
        _("{value} (95% interval {interval})", value=value, interval=interval_text(lower, upper))
        if lower or upper
        else value
    )


def rounded(figures: Sequence[float | None], is_ratio: bool = False) -> list[str]:
    """An estimate and its bounds, to two digits of the interval's width, but so that none seems to be no effect."""
    value, lower, upper = (math.nan if x is None else x for x in figures)
    distances = [abs(x - is_ratio) for x in (value, lower, upper)]
    unit = upper - lower if 0 < upper - lower < math.inf else distances[0] / 10
    unit = max(min(unit, 10 * max(distances[0], unit / 10)), abs(value) / 1e4)
    texts = []
    for x, distance in zip((value, lower, upper), distances, strict=True):
        own = min(unit, 10 * max(distance, unit / 100), abs(x) if is_ratio else unit)
        places = 1 - math.floor(math.log10(own)) if 0 < own < math.inf else 0
        if places > 6 or abs(x) >= 1e12:
            texts.append(format_number(x, 3))
        else:
            texts.append(f"{round(x, places if abs(x) >= 1e4 else max(places, 0)) + 0.0:,.{max(places, 0)}f}")
    return [text if math.isfinite(x) else "" for text, x in zip(texts, (value, lower, upper), strict=True)]


def settings_text(setting: Mapping[str, str]) -> str:
    return listed(f"{quoted(name)} = {value}" for name, value in setting.items())


def where_text(what: str, setting: Mapping[str, str]) -> str:
    return _("{what} where {settings}", what=what, settings=settings_text(setting)) if setting else what


def shapes_sentence(model: Model, name: str, shapes: Sequence[CurveShape], is_adjusted: bool) -> str:
    name = quoted(name)
    alike: dict[str, list[dict[str, str]]] = {}
    for shape in shapes:
        alike.setdefault(str(_moves(model, name, shape, len(shapes) > 1 or bool(shape.where))), []).append(shape.where)
    parts = []
    for text, own in alike.items():
        groups = settings_text({key: listed(dict.fromkeys(each[key] for each in own), MOST_NAMED) for key in own[0]})
        parts.append(_("{moves} (for {groups})", moves=text, groups=groups) if groups else text)
    moves = reduce(lambda first, second: _("{first}; and {second}", first=first, second=second), parts[:MOST_NAMED])
    quantity = _("chance of each class") if model.layout.copies > 1 else scale_of(model).level
    fields = {"column": name, "quantity": quantity, "moves": moves}
    if is_adjusted:
        return _("Among otherwise similar rows, as {column} increases, the {quantity} shows {moves}.", **fields)
    return _("As {column} increases, the {quantity} shows {moves}.", **fields)


def _moves(model: Model, name: str, shape: CurveShape, is_of_group: bool) -> str:
    """A group's rows may cover only part of the range, so its curve is given no ends and no sizes."""
    places, changes, scale = shape.places, np.diff(shape.scores).tolist(), scale_of(model)
    if len(changes) > MOST_MOVES:
        peaks = [place for place, change in zip(places[1:-1], changes, strict=False) if change > 0]
        return _("waves, with peaks near {column} = {places}", column=name, places=listed(peaks, MOST_NAMED))
    text = ""
    for change, (start, end) in zip(changes, pairwise(places), strict=True):
        move = _("a rise") if change > 0 else _("a fall")
        if not (is_of_group or model.family.kind.predicts_probability):  # a chance's would depend on other columns
            size = abs(change) if scale.kind != "ratio" else 100 * abs(scale.shown(change) - 1)
            amount = format_amount(float(f"{size:.3g}"), "number", 3) + "%" * (scale.kind == "ratio")
            move = _("a rise of {size}", size=amount) if change > 0 else _("a fall of {size}", size=amount)
        if not text and not is_of_group:
            move = _("{move} between {column} = {start} and about {end}", move=move, column=name, start=start, end=end)
        elif not is_of_group or end != places[-1]:
            move = _("{move} until about {column} = {end}", move=move, column=name, end=end)
        text = _("{earlier}, then {move}", earlier=text, move=move) if text else move
    return text
