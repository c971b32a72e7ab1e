"""What a model found, in a few plain sentences. They speak of what goes with what, and never of causes."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Literal, NamedTuple

import numpy as np
from scipy import special

from sureline.assess.associations import Association, CurveShape, associations_of, equation_shapes, prominence
from sureline.formatting import format_amount, format_number
from sureline.formula.tree import LOG_BASES
from sureline.inference.hypotheses import TermTest
from sureline.language import _, ngettext
from sureline.model import Model, Prediction
from sureline.model.findings import Effect, Skill
from sureline.names import listed
from sureline.present.documents import interval_text
from sureline.present.methods import LOSSES, METHODS

MOST_SENTENCES = 5
PARAMETERS_EACH = 4  # in a sentence
MOST_NAMED, MOST_MOVES = 5, 4


def plain_findings(model: Model, tests: Sequence[TermTest]) -> list[str]:
    if not model.has_mean:
        return _of_perceptron(model)
    if model.is_equation:
        return [*_of_equation(model), *_prediction(model, _predicts_nothing(model, []))]
    if not (model.design.terms or model.design.n_unlisted):
        return [*_of_constant(model), *_of_groups(model)]
    if _is_unchecked(model):
        unchecked = _(
            "With so many terms for its rows, only cross-validation or new rows can show whether it predicts."
        )
        return [*_kept(model, is_useless=False), unchecked]
    associations = associations_of(model, tests)
    is_useless = _predicts_nothing(model, associations)
    first, last = _kept(model, is_useless), [*_of_groups(model), *_prediction(model, is_useless)]
    if is_useless and model.findings.inference is None:  # its largest terms would be the largest of the noise
        associations = []
    with np.errstate(all="ignore"):
        return [*first, *_of_associations(associations, MOST_SENTENCES - len(first) - len(last)), *last]


def _of_associations(associations: Sequence[Association], room: int) -> list[str]:
    """A sentence each if there is room. Otherwise the clearest have one, and the last names the rest."""
    if len(associations) <= room or associations[0].evidence == "untested":
        return [_of_association(each) for each in associations[:room]]
    clear = [each for each in associations if each.evidence == "clear"]
    also = listed(map(_name, clear[room - 1 :]), MOST_NAMED)
    unclear = listed((_name(each) for each in associations if each.evidence != "clear"), MOST_NAMED)
    if not clear:
        last = _(
            "Of the {count:,} terms tested, none shows a clear link of its own with {target}, though links may still "
            "exist.",
            count=len(associations),
            target=quoted(associations[0].model.target),
        )
    elif also and unclear:
        last = _(
            "There are also clear links with {clear}, while for {unclear} the data are unclear.",
            clear=also,
            unclear=unclear,
        )
    elif also:
        last = _("There are also clear links with {clear}.", clear=also)
    else:
        last = _("For {names} the data are unclear, allowing for the number of terms tested.", names=unclear)
    return [*map(_of_association, clear[: room - 1]), last]


def _name(association: Association) -> str:
    if association.is_interaction:
        return " \N{MULTIPLICATION SIGN} ".join(map(quoted, association.term.columns))
    if association.groups:
        group = association.term.categories[0]
        levels = listed(group.levels[k] for k in association.groups)
        return where_text(quoted(association.feature), {group.name: levels})
    return listed(map(quoted, association.curved or [association.feature]))


def _of_association(association: Association) -> str:
    model, name, evidence = association.model, _name(association), association.evidence
    if evidence == "aliased":
        return _("These data cannot tell a link with {name} from those of the other terms.", name=name)
    effects, is_open = association.effects, evidence in ("hint", "unclear")
    if association.is_interaction:
        others = (quoted(each) for each in association.term.columns if each != association.feature)
        pair = {"feature": quoted(association.feature), "other": listed(others)}
        if evidence == "hint":
            return _(
                "Perhaps the link with {feature} differs by {other}, but with several terms tested that could be a "
                "fluke.",
                **pair,
            )
        if is_open:
            return _("The data are unclear on whether the link with {feature} differs by {other}.", **pair)
        if evidence == "clear" and len(effects) == 2:
            return _(
                "The link with {feature} differs by {other}: {change} goes with {first}, against {second}.",
                **pair,
                **_both(model, effects),
            )
        if evidence == "clear" and [each.feature for each in effects] == [association.term.name]:
            return _(
                "The link with {feature} differs by {other}: beyond their separate links, their product goes with "
                "{amount}.",
                **pair,
                amount=amount_text(model, effects[0]),
            )
        if evidence == "clear":
            return _("The link with {feature} differs by {other}.", **pair)
    if evidence == "hint" and len(effects) == 1:
        return _(
            "Perhaps {change} goes with {amount}, but with several terms tested that could be a fluke.",
            change=change_text(model, effects[0]),
            amount=amount_text(model, effects[0]),
        )
    if evidence == "hint":
        return _("For {name} the data hint at a link, but with several terms tested that could be a fluke.", name=name)
    if is_open and len(effects) == 1 and (span := span_text(model, effects[0])):
        change = change_text(model, effects[0])
        return _("For {name} the data are unclear: {change} may go with {span}.", name=name, change=change, span=span)
    if is_open:
        return _("For {name} the data are unclear, which does not show that there is no link.", name=name)
    n_named = 1 + (len(association.partners) if association.curved else 0)  # a curve is given for each partner's value
    is_adjusted = len({each for term in model.design.terms for each in term.columns}) > n_named
    if association.shapes:
        return shapes_sentence(model, association.feature, association.shapes, is_adjusted)
    if association.extremes:
        high, low = map(settings_text, association.extremes)
        return _(
            "The {quantity} is highest near {high}, and lowest near {low}.",
            quantity=scale_of(model).level,
            high=high,
            low=low,
        )
    if len(effects) == 2:
        return _("In this fit, {change} goes with {first}, and {second}.", **_both(model, effects))
    if not effects:
        return _("The {quantity} varies with {name}.", quantity=scale_of(model).level, name=name)
    (effect,) = effects
    fields = {"change": change_text(model, effect), "amount": amount_text(model, effect)}
    if evidence == "untested":
        return _("In this fit, without a test, {change} goes with {amount}.", **fields)
    if effect.n_levels > 2:
        return _of_levels(effect, is_adjusted, name=name, **fields)
    if is_adjusted:
        return _("Among otherwise similar rows, {change} goes with {amount}.", **fields)
    return _("In these data, {change} goes with {amount}.", **fields)


def _of_levels(effect: Effect, is_adjusted: bool, **fields: str) -> str:
    """The test of all the levels can be clear where the interval of no one pair is."""
    if not effect.is_signed:
        return _(
            "The {count:,} levels of {name} differ as a whole, but the gap between the extremes is uncertain: {change} "
            "goes with {amount}.",
            count=effect.n_levels,
            **fields,
        )
    if is_adjusted:
        return _(
            "Among otherwise similar rows, the {count:,} levels of {name} differ: at the extremes, {change} goes with "
            "{amount}.",
            count=effect.n_levels,
            **fields,
        )
    return _(
        "The {count:,} levels of {name} differ: at the extremes, {change} goes with {amount}.",
        count=effect.n_levels,
        **fields,
    )


def _both(model: Model, effects: Sequence[Effect]) -> dict[str, str]:
    first, second = effects
    return {
        "change": change_text(model, first),
        "first": amount_text(model, first),
        "second": amount_text(model, second, brief=True),
    }


def _largest(model: Model) -> list[tuple[str, float]]:
    """The names and coefficients of the terms that are not zero."""
    terms = [each for each in model.findings.terms if each.coef and each.name != "intercept"]
    return [(terms[k].name, terms[k].coef) for k in np.argsort(-prominence(model, terms), kind="stable")]


def _kept(model: Model, is_useless: bool) -> list[str]:
    path = model.findings.path
    if path is None or not model.spec.l1_ratio:
        return []
    names = list(dict.fromkeys(name for name, _coef in _largest(model)))
    fields = {
        "method": METHODS[model.findings.method],
        "count": len(names),
        "total": path.n_terms // model.layout.copies,
    }
    if is_useless or not names:
        return [_("The {method} kept {count:,} of {total:,} terms.", **fields)]
    return [
        _(
            "The {method} kept {count:,} of {total:,} terms, the largest first: {names}.",
            names=listed(map(quoted, names), MOST_NAMED + 1),
            **fields,
        )
    ]


def _skill(model: Model) -> Skill | None:
    findings = model.findings
    if findings.skill is None and findings.goodness.r_squared is not None:
        return Skill("r_squared", findings.goodness.r_squared, 0.0, findings.reading.n_rows)
    return findings.skill


def _is_unchecked(model: Model) -> bool:
    """A given penalty that keeps terms for over half the rows would fit noise about as well."""
    path, skill = model.findings.path, model.findings.skill
    if path is None or path.n_folds or (skill and skill.is_held_out):
        return False
    return 2 * path.n_kept[path.chosen] > model.findings.reading.n_rows * model.layout.copies


def _predicts_nothing(model: Model, associations: Sequence[Association]) -> bool:
    """Without held-out rows, the fit must gain more than AIC charges for its terms, and more than chance would give."""
    findings, skill = model.findings, _skill(model)
    path, reading = findings.path, findings.reading
    is_clear = any(each.evidence == "clear" for each in associations)
    if skill and skill.is_held_out and (skill.value - skill.baseline if skill.gain is None else skill.gain) <= 0:
        return True
    if path and path.n_folds:
        score, std_err = path.scores[path.chosen], path.std_errs[path.chosen]
        return not path.chosen or (score or 0) + (std_err or 0) >= (path.baseline or math.inf)
    if skill is None or skill.is_held_out or model.spreads or (is_clear and skill.n_rows < reading.n_rows):
        return False
    df = max((findings.goodness.edf or 1 + (path.n_kept[path.chosen] if path else 0)) - model.layout.n_scores, 0.5)
    n = skill.n_rows * (reading.weight / reading.n_rows if model.weight_kind == "count" else 1)
    if model.family.kind.trials_role:  # the gain is for each trial, and their number is not kept
        return not is_clear and findings.inference is not None
    if skill.gain is None and (n <= df + 1 or skill.value >= 1):
        return False
    if skill.gain is None:  # F times its degrees of freedom
        gain, by_chance = (n - df - 1) * skill.value / (1 - skill.value), df * special.fdtri(df, n - df - 1, 0.95)
    else:
        gain, by_chance = n * skill.gain, special.chdtri(df, 0.05)
    cost = 3 if model.spec.l1_ratio else 2  # a lasso's terms were picked for their gain
    return bool(gain < max(cost * df, 0 if is_clear else by_chance))


def _prediction(model: Model, is_useless: bool) -> list[str]:
    skill, path = _skill(model), model.findings.path
    if is_useless:
        return [
            _(
                "The model predicts {target} no better than one with no features, as far as these data show.",
                target=quoted(model.target),
            )
        ]
    if path and path.baseline and not (skill and skill.is_held_out):
        gain = _percent(1 - (path.scores[path.chosen] or 0) / path.baseline)
        return [
            _(
                "In cross-validation, its {loss} is {gain} below that of a model with no features.",
                loss=LOSSES[path.measure or "log loss"],
                gain=gain,
            )
        ]
    if skill is None or not (model.design.intercept or skill.is_held_out or skill.measure != "r_squared"):
        return []  # an uncentred R-squared is no share of the variation
    rows = _("rows that it was not fitted to") if skill.is_held_out else _("the fitted rows")
    if not skill.is_held_out and skill.n_rows < model.findings.reading.n_rows:
        rows = _("{count:,} of the fitted rows", count=skill.n_rows)
    if skill.held_whole:
        rows = _("levels of {column} that it was not fitted to", column=quoted(skill.held_whole))
    target = quoted(model.target if model.findings.skill else model.outcome.name)
    fields = {"rows": rows, "share": _percent(skill.value), "target": target}
    if skill.measure == "auc" and model.outcome.classes:
        return [
            _(
                "On {rows}, given one row of each class, the model tells which is which {share} of the time, where "
                "guessing gets 50%.",
                rows=rows,
                share=fields["share"],
            )
        ]
    if skill.measure == "auc":
        return [
            _(
                "On {rows}, given one success and one failure, the model tells which is which {share} of the time, "
                "where guessing gets 50%.",
                rows=rows,
                share=fields["share"],
            )
        ]
    if skill.measure == "accuracy":
        return [
            _(
                "On {rows}, the model picks the right {target} {share} of the time, against {plain} with no features.",
                plain=_percent(skill.baseline),
                **fields,
            )
        ]
    groups = [] if skill.is_held_out else [each.name for each in model.design.random]  # those are held out whole
    if absorbed := listed([*model.formula.absorbed, *groups]):
        return [
            _(
                "On {rows}, the model accounts for {share} of the variation in {target}, with the levels of {columns}.",
                columns=absorbed,
                **fields,
            )
        ]
    return [_("On {rows}, the model accounts for {share} of the variation in {target}.", **fields)]


def _percent(share: float) -> str:
    """Nearly all is not all, and little is not none."""
    share = min(max(share, 0), 1)
    nearest = min(share, 1 - share)
    return f"{share:.{min(max(-2 - math.floor(math.log10(nearest)), 0), 3) if nearest > 1e-12 else 0}%}"


def _of_equation(model: Model) -> list[str]:
    values = []
    for k, term in enumerate(model.findings.terms[: 3 * PARAMETERS_EACH]):
        value, *ends = rounded([term.coef, term.lower, term.upper])
        values.append(with_interval(f"{term.name} = {value}", *ends, brief=k > 0))
    found: list[str] = [_("The parameters came to {values}.", values=listed(values[:PARAMETERS_EACH]))]
    for start in range(PARAMETERS_EACH, len(values), PARAMETERS_EACH):
        found.append(_("Others came to {values}.", values=listed(values[start : start + PARAMETERS_EACH])))
    name, shapes = equation_shapes(model)
    return [shapes_sentence(model, name, shapes, is_adjusted=False), *found] if shapes else found


def _of_constant(model: Model) -> list[str]:
    if model.design.offsets or model.family.several_scores:
        return [_("The model has no features, so it predicts alike for all rows.")]
    row, scale = Prediction(model, model.rows_at({})), scale_of(model)
    figures, is_share = [row.response[0], *row.interval()[0]], model.family.kind.predicts_probability
    if (term := next(iter(model.findings.terms), None)) and term.lower is not None and term.upper is not None:
        figures[1:] = model.response(np.array([term.lower, term.upper]) / model.outcome.scale)  # it may be a profile's
    texts = [text + "%" * is_share for text in rounded([x * (100 if is_share else 1) for x in figures])]
    quantity = _("median {target}", target=model.target) if model.inverse else scale.level
    value = with_interval(*texts) if model.findings.inference else texts[0]
    return [_("The {quantity} is {value}.", quantity=quantity, value=value)]


def _of_perceptron(model: Model) -> list[str]:
    verdict, target, classes = model.findings.verdict, model.outcome.name, model.outcome.class_texts
    assert verdict is not None
    fields = {"event": f"{quoted(target)} = {classes[1]}", "other": classes[0]}
    first = _("A straight boundary separates {event} from {other} without an error on the fitted rows.", **fields)
    if not verdict.separable:
        first = _(
            "No straight boundary separates {event} from {other}: the best one seen gets {share} of the rows wrong.",
            share=_percent(verdict.n_errors / model.findings.reading.weight),
            **fields,
        )
    sides: list[str] = []
    for name, coef in _largest(model):
        if model.steps.get(name, 1) is None:  # a level
            sides.append(name if coef > 0 else _("no {level}", level=name))
        else:
            sides.append(_("higher {name}", name=quoted(name)) if coef > 0 else _("lower {name}", name=quoted(name)))
    second = _("It predicts {event} on the side of {sides}.", event=fields["event"], sides=listed(sides, MOST_NAMED))
    return [first, second] if sides else [first]


def _of_groups(model: Model) -> list[str]:
    """Of the random effects."""
    if not model.spreads:
        return []
    if shares := model.icc:
        parts = (
            _("{share} lies between levels of {group}", share=_percent(x), group=name) for name, x in shares.items()
        )
        return [_("Of the variation that the features leave unexplained, {shares}.", shares=listed(parts, MOST_NAMED))]
    spreads = [
        _("{sd} for {term} by {group}", sd=format_number(sd, 3), term=name, group=each.grouping.name)
        for each in model.spreads
        for name, sd in zip(each.grouping.names, each.sd.tolist(), strict=True)
    ]
    return [
        _(
            "From level to level, the coefficients vary with a standard deviation of {spreads}.",
            spreads=listed(spreads, MOST_NAMED),
        )
    ]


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
