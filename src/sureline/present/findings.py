"""What a model found, in a few plain sentences and the user's own units. They never speak of causes."""

import math
import re
from collections.abc import Mapping, Sequence
from functools import reduce
from itertools import pairwise
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy import special

from sureline.assess.associations import (
    Association,
    CurveShape,
    associations_of,
    equation_shapes,
    lone_effect,
    prominence,
)
from sureline.formatting import format_amount, format_number
from sureline.formula.tree import LOG_BASES
from sureline.inference.hypotheses import TermTest
from sureline.inference.uncertainty import Coefficient
from sureline.language import N_, _, ngettext
from sureline.model import Model, PathModel, PerceptronModel, Prediction
from sureline.model.findings import Effect, Skill
from sureline.model.whole_terms import rows_by_term
from sureline.names import listed
from sureline.present.documents import interval_text
from sureline.present.methods import LOSSES, METHODS, key_parameters
from sureline.present.paper import TIMES

MOST_SENTENCES = 5
MOST_PARAMETER_SENTENCES, PARAMETERS_EACH = 3, 4
MOST_NAMED, MOST_MOVES = 5, 4


def plain_findings(model: Model, tests: Sequence[TermTest]) -> list[str]:
    if isinstance(model, PerceptronModel):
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
            target=_quoted(associations[0].model.target),
        )
    elif also and unclear:
        both = N_("There are also clear links with {clear}, while for {unclear} the data are unclear.")
        last = both(clear=also, unclear=unclear)
    elif also:
        last = _("There are also clear links with {clear}.", clear=also)
    else:
        last = _("For {names} the data are unclear, allowing for the number of terms tested.", names=unclear)
    return [*map(_of_association, clear[: room - 1]), last]


def _name(association: Association) -> str:
    if association.is_interaction:
        return TIMES.join(map(_quoted, association.term.columns))
    if association.groups:
        group = association.term.categories[0]
        levels = listed(group.levels[k] for k in association.groups)
        return _where_text(_quoted(association.feature), {group.name: levels})
    return listed(map(_quoted, association.curved or [association.feature]))


def _of_association(association: Association) -> str:
    model, evidence = association.model, association.evidence
    if evidence == "aliased":
        return _("These data cannot tell a link with {name} from those of the other terms.", name=_name(association))
    if association.is_interaction and evidence != "untested":
        return _of_interaction(association)
    if evidence in ("hint", "unclear"):
        return _of_doubtful(association)
    n_named = 1 + (len(association.partners) if association.curved else 0)  # a curve is given for each partner's value
    is_adjusted = len({each for term in model.design.terms for each in term.columns}) > n_named
    if association.shapes:
        return _shapes_sentence(model, association.feature, association.shapes, is_adjusted)
    if association.extremes:
        high, low = map(_settings_text, association.extremes)
        sentence = N_("The {quantity} is highest near {high}, and lowest near {low}.")
        return sentence(quantity=_scale_of(model).level, high=high, low=low)
    if not (effects := association.effects):
        return _("The {quantity} varies with {name}.", quantity=_scale_of(model).level, name=_name(association))
    words = _words(association)
    if len(effects) == 2:
        return _("In this fit, {change} goes with {amount}, and {second}.", **words)
    if evidence == "untested":
        return _("In this fit, without a test, {change} goes with {amount}.", **words)
    if effects[0].n_levels <= 2 and is_adjusted:
        return _("Among otherwise similar rows, {change} goes with {amount}.", **words)
    if effects[0].n_levels <= 2:
        return _("In these data, {change} goes with {amount}.", **words)
    words |= {"name": _name(association), "count": effects[0].n_levels}
    if not effects[0].is_signed:  # the test of all the levels can be clear where the interval of no one pair is
        return _(
            "The {count:,} levels of {name} differ as a whole, but the gap between the extremes is uncertain: {change} "
            "goes with {amount}.",
            **words,
        )
    if is_adjusted:
        return _(
            "Among otherwise similar rows, the {count:,} levels of {name} differ: at the extremes, {change} goes with "
            "{amount}.",
            **words,
        )
    return _("The {count:,} levels of {name} differ: at the extremes, {change} goes with {amount}.", **words)


def _of_interaction(association: Association) -> str:
    others = (_quoted(each) for each in association.term.columns if each != association.feature)
    words = {"feature": _quoted(association.feature), "other": listed(others)}
    if association.evidence == "hint":
        return _(
            "Perhaps the link with {feature} differs by {other}, but with several terms tested that could be a fluke.",
            **words,
        )
    if association.evidence == "unclear":
        return _("The data are unclear on whether the link with {feature} differs by {other}.", **words)
    effects, words = association.effects, words | _words(association)
    if len(effects) == 2:
        return _("The link with {feature} differs by {other}: {change} goes with {amount}, against {second}.", **words)
    if [each.feature for each in effects] == [association.term.name]:
        return _(
            "The link with {feature} differs by {other}: beyond their separate links, their product goes with "
            "{amount}.",
            **words,
        )
    return _("The link with {feature} differs by {other}.", **words)


def _of_doubtful(association: Association) -> str:
    model, effects, name = association.model, association.effects, _name(association)
    if association.evidence == "hint" and len(effects) == 1:
        perhaps = N_("Perhaps {change} goes with {amount}, but with several terms tested that could be a fluke.")
        return perhaps(**_words(association))
    if association.evidence == "hint":
        return _("For {name} the data hint at a link, but with several terms tested that could be a fluke.", name=name)
    if len(effects) == 1 and (span := _span_text(model, effects[0])):
        change = _change_text(model, effects[0])
        return _("For {name} the data are unclear: {change} may go with {span}.", name=name, change=change, span=span)
    return _("For {name} the data are unclear, which does not show that there is no link.", name=name)


def _words(association: Association) -> dict[str, Any]:
    """The fields of its sentence that give its effects."""
    model, effects = association.model, association.effects
    words = {"change": _change_text(model, effects[0]), "amount": _amount_text(model, effects[0])} if effects else {}
    return words | ({"second": _amount_text(model, effects[1], brief=True)} if len(effects) == 2 else {})


def _largest(model: Model) -> list[tuple[str, float]]:
    """The names and coefficients of the terms that are not zero."""
    terms = [each for each in model.findings.terms if each.coef and each.name != "intercept"]
    return [(terms[k].name, terms[k].coef) for k in np.argsort(-prominence(model, terms), kind="stable")]


def _kept(model: Model, is_useless: bool) -> list[str]:
    if not (isinstance(model, PathModel) and model.spec.l1_ratio):
        return []
    names = list(dict.fromkeys(name for name, _coef in _largest(model)))
    total = model.path.n_terms // model.layout.copies
    words = {"method": METHODS[model.findings.method], "count": len(names), "total": total}
    if is_useless or not names:
        return [_("The {method} kept {count:,} of {total:,} terms.", **words)]
    largest = listed(map(_quoted, names), MOST_NAMED + 1)
    return [_("The {method} kept {count:,} of {total:,} terms, the largest first: {names}.", names=largest, **words)]


def _skill(model: Model) -> Skill | None:
    findings = model.findings
    if findings.digest.skill is None and findings.goodness.r_squared is not None:
        return Skill("r_squared", findings.goodness.r_squared, 0.0, findings.reading.n_rows)
    return findings.digest.skill


def _is_unchecked(model: Model) -> bool:
    """A given penalty that keeps terms for over half the rows would fit noise about as well."""
    skill = model.findings.digest.skill
    if not isinstance(model, PathModel) or model.is_tuned or (skill and skill.is_held_out):
        return False
    return 2 * model.path.n_kept[model.path.chosen] > model.findings.reading.n_rows * model.layout.copies


def _predicts_nothing(model: Model, associations: Sequence[Association]) -> bool:
    """Without held-out rows, the fit must gain more than AIC charges for its terms, and more than chance would give."""
    findings, skill = model.findings, _skill(model)
    path, reading = model.path if isinstance(model, PathModel) else None, findings.reading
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
    skill = _skill(model)
    if is_useless:
        useless = N_("The model predicts {target} no better than one with no features, as far as these data show.")
        return [useless(target=_quoted(model.target))]
    if isinstance(model, PathModel) and (path := model.path).baseline and not (skill and skill.is_held_out):
        loss, gain = LOSSES[path.measure or "log loss"], _percent(1 - (path.scores[path.chosen] or 0) / path.baseline)
        tuned = N_("In cross-validation, its {loss} is {gain} below that of a model with no features.")
        return [tuned(loss=loss, gain=gain)]
    if skill is None or not (model.design.intercept or skill.is_held_out or skill.measure != "r_squared"):
        return []  # an uncentred R-squared is no share of the variation
    rows = _("rows that it was not fitted to") if skill.is_held_out else _("the fitted rows")
    if not skill.is_held_out and skill.n_rows < model.findings.reading.n_rows:
        rows = _("{count:,} of the fitted rows", count=skill.n_rows)
    if skill.held_whole:
        rows = _("levels of {column} that it was not fitted to", column=_quoted(skill.held_whole))
    groups = [] if skill.is_held_out else [each.name for each in model.design.random]  # those are held out whole
    columns = listed([*model.formula.absorbed, *groups])
    if skill.measure == "auc" and model.outcome.classes:
        sentence = N_(
            "On {rows}, given one row of each class, the model tells which is which {share} of the time, where "
            "guessing gets 50%."
        )
    elif skill.measure == "auc":
        sentence = N_(
            "On {rows}, given one success and one failure, the model tells which is which {share} of the time, where "
            "guessing gets 50%."
        )
    elif skill.measure == "accuracy":
        sentence = N_(
            "On {rows}, the model picks the right {target} {share} of the time, against {plain} with no features."
        )
    elif columns:
        sentence = N_(
            "On {rows}, the model accounts for {share} of the variation in {target}, with the levels of {columns}."
        )
    else:
        sentence = N_("On {rows}, the model accounts for {share} of the variation in {target}.")
    target, share = _quoted(model.target if model.findings.digest.skill else model.outcome.name), _percent(skill.value)
    return [sentence(rows=rows, share=share, target=target, plain=_percent(skill.baseline), columns=columns)]


def _percent(share: float) -> str:
    """Nearly all is not all, and little is not none."""
    share = min(max(share, 0), 1)
    nearest = min(share, 1 - share)
    return f"{share:.{min(max(-2 - math.floor(math.log10(nearest)), 0), 3) if nearest > 1e-12 else 0}%}"


def _of_equation(model: Model) -> list[str]:
    """Where there is no room for all, the key parameters come first, and one of many groups gives its two extremes."""
    terms, found = list(model.findings.terms), list[str]()
    if len(terms) > MOST_PARAMETER_SENTENCES * PARAMETERS_EACH:
        by_term, key, terms = rows_by_term(model.parameters, terms), key_parameters(model), []
        for term in sorted(model.parameters.terms, key=lambda each: each not in key):
            own = [model.findings.terms[k] for k in by_term.get(term, ())]
            if len(own) <= PARAMETERS_EACH:
                terms += own
            elif term in key:
                found.append(_of_extremes(term.name, own))
    values = [_parameter_text(term, brief=k > 0) for k, term in enumerate(terms)]
    for start in range(0, len(values), PARAMETERS_EACH):
        sentence = N_("Others came to {values}.") if found else N_("The parameters came to {values}.")
        found.append(sentence(values=listed(values[start : start + PARAMETERS_EACH])))
    name, shapes = equation_shapes(model)
    shape = [_shapes_sentence(model, name, shapes, is_adjusted=False)] if shapes else []
    return [*shape, *found[:MOST_PARAMETER_SENTENCES]]


def _of_extremes(name: str, terms: Sequence[Coefficient]) -> str:
    low, *_others, high = sorted(terms, key=lambda term: term.coef)
    ends = {"low": _parameter_text(low, brief=False), "high": _parameter_text(high, brief=True)}
    return _("Over the {count:,} groups, {name} runs from {low} to {high}.", count=len(terms), name=name, **ends)


def _parameter_text(term: Coefficient, brief: bool) -> str:
    value, *ends = _rounded([term.coef, term.lower, term.upper])
    return _with_interval(f"{term.name} = {value}", *ends, brief=brief)


def odds_in_points(model: Model) -> str:
    """What joins findings in percentage points to a chart or a table of odds ratios, by one example."""
    for average in model.findings.digest.averages if model.ratio and model.layout.copies == 1 else ():
        term = next(term for term in model.design.terms if term.name == average.feature)
        if (odds := lone_effect(model, term)) and odds.is_signed == average.is_signed:
            return _(
                "The odds ratios below say the same on another scale: {change} goes with {ratio} times the odds, "
                "which over these rows is a change of {points} percentage points.",
                change=_change_text(model, odds),
                ratio=_scale_of(model).figures(odds)[0],
                points=_scale_of(model, is_average=True).figures(average)[0],
            )
    return ""


def _of_constant(model: Model) -> list[str]:
    if model.design.offsets or model.family.several_scores:
        return [_("The model has no features, so it predicts alike for all rows.")]
    row, scale = Prediction(model, model.rows_at({})), _scale_of(model)
    figures, is_share = [row.response[0], *row.interval()[0]], model.family.kind.predicts_probability
    if (term := next(iter(model.findings.terms), None)) and term.lower is not None and term.upper is not None:
        figures[1:] = model.response(np.array([term.lower, term.upper]) / model.outcome.scale)  # it may be a profile's
    texts = [text + "%" * is_share for text in _rounded([x * (100 if is_share else 1) for x in figures])]
    quantity = _("median {target}", target=model.target) if model.inverse else scale.level
    value = _with_interval(*texts) if model.findings.inference else texts[0]
    return [_("The {quantity} is {value}.", quantity=quantity, value=value)]


def _of_perceptron(model: PerceptronModel) -> list[str]:
    verdict, target, classes = model.verdict, model.outcome.name, model.outcome.class_texts
    fields = {"event": f"{_quoted(target)} = {classes[1]}", "other": classes[0]}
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
            sides.append(_("higher {name}", name=_quoted(name)) if coef > 0 else _("lower {name}", name=_quoted(name)))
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
    sentence = N_("From level to level, the coefficients vary with a standard deviation of {spreads}.")
    return [sentence(spreads=listed(spreads, MOST_NAMED))]


def _quoted(name: str) -> str:
    """A name of several words, such as a survey's question, would run into the sentence round it."""
    return _("'{name}'", name=name) if re.search(r"\w \w", name) else name


def _change_text(model: Model, effect: Effect) -> str:
    name = _quoted(effect.feature)
    if effect.levels:
        return _("{column} = {level} rather than {other}", column=name, level=effect.levels[0], other=effect.levels[1])
    if effect.step is None:
        return _("each doubling of {column}", column=name)
    step, count = f"{effect.step:,.15g}", math.ceil(effect.step)
    for each in (column for column in model.design.columns if column.name == effect.feature):
        if each.kind == "date" and count == effect.step:
            step = ngettext("{count:,.15g} day", "{count:,.15g} days", count)
        elif each.kind == "time" and count == effect.step:
            step = ngettext("{count:,.15g} hour", "{count:,.15g} hours", count)
        else:
            step = f"{step} {each.unit}".strip()
    return _("each increase of {step} in {column}", step=step, column=name)


class Scale(NamedTuple):
    """How a difference of scores is put."""

    kind: Literal["difference", "points", "ratio"]
    quantity: str  # what it is a difference or a ratio of
    level: str  # what a curve is said to raise or lower
    base: float = math.e

    def shown(self, value: float) -> float:
        if self.kind == "ratio":
            return float(np.float64(self.base) ** value)
        return 100 * value if self.kind == "points" else value

    def figures(self, effect: Effect, sign: int = 1) -> list[str]:
        """The estimate and its bounds."""
        figures = (effect.estimate, *(effect.lower, effect.upper)[::sign])
        return _rounded([None if x is None else self.shown(sign * x) for x in figures], self.kind == "ratio")


def _scale_of(model: Model, label: str | None = None, is_average: bool = False) -> Scale:
    family, classes, inverse = model.family, model.outcome.class_texts, model.inverse
    name = _quoted(model.outcome.name)
    if family.kind.is_ordered:
        odds, chance = _("odds of a higher {target}", target=name), _("chance of a higher {target}", target=name)
        return Scale("ratio", odds, chance)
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
        median = _("median {target}", target=_quoted(model.target))
        return Scale("ratio", median, median, LOG_BASES[inverse.function])
    return Scale("difference", mean, mean)


def _amount_text(model: Model, effect: Effect, brief: bool = False) -> str:
    """A `brief` one follows another, which has said of what."""
    scale = _scale_of(model, effect.label, effect.is_average)
    is_lower = scale.kind != "ratio" and effect.estimate < 0
    size, *ends = scale.figures(effect, -1 if is_lower else 1)
    if scale.kind != "ratio" and all(ends) and ends[0].startswith("-"):  # "-2 lower" would be a riddle
        below, above = (ends[1], ends[0][1:]) if is_lower else (ends[0][1:], ends[1])
        ends = [_("{size} less", size=below), _("{size} more", size=above)]
    amounts = {
        ("ratio", False): (N_("{size} times the {quantity}"), N_("{size} times")),
        ("difference", False): (N_("a {quantity} that is {size} higher"), N_("{size} higher")),
        ("difference", True): (N_("a {quantity} that is {size} lower"), N_("{size} lower")),
        ("points", False): (N_("a {quantity} that is {size} percentage points higher on average"),),
        ("points", True): (N_("a {quantity} that is {size} percentage points lower on average"),),
    }
    amount: str = amounts[scale.kind, is_lower][-1 if brief else 0](quantity=scale.quantity, size=size)
    if any(ends) and effect.n_levels > 2 and not brief:
        widened = N_("{value} (95% interval {interval}, widened for picking these two)")
        amount = widened(value=amount, interval=interval_text(*ends))
    else:
        amount = _with_interval(amount, *ends, brief=brief)
    return _where_text(amount, effect.where)


def _span_text(model: Model, effect: Effect) -> str:
    if effect.lower is None or effect.upper is None or effect.is_signed or effect.n_levels > 2:
        return ""
    scale = _scale_of(model, effect.label, effect.is_average)
    _value, low, high = scale.figures(effect)
    spans = {
        "ratio": N_("anything from {low} to {high} times the {quantity}"),
        "points": N_("a change of anything from {low} to {high} percentage points in the {quantity}"),
        "difference": N_("a change of anything from {low} to {high} in the {quantity}"),
    }
    return _where_text(spans[scale.kind](quantity=scale.quantity, low=low, high=high), effect.where)


def _with_interval(value: str, lower: str, upper: str, *, brief: bool = False) -> str:
    sentence = N_("{value} ({interval})") if brief else N_("{value} (95% interval {interval})")
    return sentence(value=value, interval=interval_text(lower, upper)) if lower or upper else value


def _rounded(figures: Sequence[float | None], is_ratio: bool = False) -> list[str]:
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


def _settings_text(setting: Mapping[str, str]) -> str:
    return listed(f"{_quoted(name)} = {value}" for name, value in setting.items())


def _where_text(what: str, setting: Mapping[str, str]) -> str:
    return _("{what} where {settings}", what=what, settings=_settings_text(setting)) if setting else what


def _shapes_sentence(model: Model, name: str, shapes: Sequence[CurveShape], is_adjusted: bool) -> str:
    name = _quoted(name)
    alike: dict[str, list[dict[str, str]]] = {}
    for shape in shapes:
        alike.setdefault(str(_moves(model, name, shape, len(shapes) > 1 or bool(shape.where))), []).append(shape.where)
    parts = []
    for text, own in alike.items():
        groups = _settings_text({key: listed(dict.fromkeys(each[key] for each in own), MOST_NAMED) for key in own[0]})
        parts.append(_("{moves} (for {groups})", moves=text, groups=groups) if groups else text)
    moves = reduce(lambda first, second: _("{first}; and {second}", first=first, second=second), parts[:MOST_NAMED])
    quantity = _("chance of each class") if model.layout.copies > 1 else _scale_of(model).level
    fields = {"column": name, "quantity": quantity, "moves": moves}
    if is_adjusted:
        return _("Among otherwise similar rows, as {column} increases, the {quantity} shows {moves}.", **fields)
    return _("As {column} increases, the {quantity} shows {moves}.", **fields)


def _moves(model: Model, name: str, shape: CurveShape, is_of_group: bool) -> str:
    """A group's rows may cover only part of the range, so its curve is given no ends and no sizes."""
    places, changes, scale = shape.places, np.diff(shape.scores).tolist(), _scale_of(model)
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
