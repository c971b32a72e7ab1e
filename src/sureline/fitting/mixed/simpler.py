"""A variance of zero, a correlation of one or intercepts far from the data, and the formula that each points to."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

import numpy as np

from sureline.design.groupings import Effects, Grouping
from sureline.formula.tree import Bar
from sureline.model import Model
from sureline.model.random import Spread
from sureline.notes import Note
from sureline.notes.groups import FarIntercepts, NoSpread, PerfectCorrelation
from sureline.table.batch import Batch

FAR = 2  # from zero to the nearest value of a column, in widths of its range


def with_boundary_notes(model: Model) -> Model:
    notes = (*model.findings.notes, *(note for spread in model.spreads for note in _notes(model, spread)))
    return replace(model, findings=replace(model.findings, notes=notes))


def _notes(model: Model, spread: Spread) -> Iterator[Note]:
    grouping, bars = spread.grouping, model.formula.random
    own = [bar for bar in bars if {*bar.group} == {each.name for each in grouping.categories}]

    def formula_with(changes: dict[Bar, list[Bar]]) -> str:
        kept = (new for bar in bars for new in changes.get(bar, [bar]) if new.intercept or new.terms)
        return str(replace(model.formula, random=tuple(dict.fromkeys(kept))))

    pairs, zero = list(zip(own, grouping.effects, strict=True)), tuple(compress(grouping.names, spread.sd == 0))
    far = list(_far_intercepts(model, grouping))
    yield from far
    if not all(each.is_correlated for each in far):  # then a spread of zero does not show that the levels are alike
        return
    if zero and (simpler := formula_with({b: [_without(b, e, zero)] for b, e in pairs})) != formula_with({}):
        yield NoSpread(grouping.name, zero, simpler)
    joint = [(bar, effects) for bar, effects in pairs if bar.correlated and len(effects.names) > 1]
    if joint and spread.rank < len(grouping.names) - len(zero):
        bar, effects = joint[-1]
        fewer, last = [replace(bar, terms=bar.terms[:-1], intercept=True)], effects.terms[-1]
        if last.categories and not last.numbers:  # one spread for all its levels, in place of one for each
            fewer.append(Bar((), (*bar.group, *last.columns)))
        yield PerfectCorrelation(grouping.name, tuple(effects.names), formula_with({bar: fewer}))


def _far_intercepts(model: Model, grouping: Grouping) -> Iterator[FarIntercepts]:
    if "intercept" not in grouping.names:
        return
    is_correlated = dict(zip(grouping.names, grouping.is_correlated[grouping.names.index("intercept")], strict=True))
    for term in (term for effects in grouping.effects for term in effects.terms):
        name, *others = term.columns
        if others or term.categories or term.numbers[0].power > 1:
            continue
        extent, expression = model.extents[name], term.numbers[0].expression
        marks = Batch((np.array([extent.low, extent.middle, extent.high]),), (), range(3))
        low, middle, high = np.sort(expression.on(marks, {name: 0})).tolist()
        if max(low, -high) > FAR * (high - low) > 0:
            middle = round(middle, -math.floor(math.log10((high - low) / 3)))
            centred = f"I({expression.text()} {'-' if middle > 0 else '+'} {abs(middle):.15g})"
            yield FarIntercepts(grouping.name, term.name, centred, bool(is_correlated[term.name]))


def _without(bar: Bar, effects: Effects, zero: tuple[str, ...]) -> Bar:
    """A category's effects go only all together, and its levels would take the place of an intercept that went."""
    stays = [not {*zero} >= {*Effects((term,), False).names} for term in effects.terms]
    if len(stays) != len(bar.terms):
        stays = [any(stays)] * len(bar.terms)
    has_levels = any(term.categories for term in compress(effects.terms, stays))
    intercept = bar.intercept and ("intercept" not in zero or has_levels)
    return replace(
        bar, terms=tuple(compress(bar.terms, stays)), intercept=intercept, correlated=bar.correlated or not any(stays)
    )
