"""A variance of zero or a correlation of one, and the simpler formula that each points to."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import compress

from sureline.design.groupings import Effects
from sureline.formula.tree import Bar
from sureline.model import Model
from sureline.model.random import Spread
from sureline.notes import Note
from sureline.notes.groups import NoSpread, PerfectCorrelation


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
    if zero and (simpler := formula_with({b: [_without(b, e, zero)] for b, e in pairs})) != formula_with({}):
        yield NoSpread(grouping.name, zero, simpler)
    joint = [(bar, effects) for bar, effects in pairs if bar.correlated and len(effects.names) > 1]
    if joint and spread.rank < len(grouping.names) - len(zero):
        bar, effects = joint[-1]
        fewer, last = [replace(bar, terms=bar.terms[:-1], intercept=True)], effects.terms[-1]
        if last.categories and not last.numbers:  # one spread for all its levels, in place of one for each
            fewer.append(Bar((), (*bar.group, *last.columns)))
        yield PerfectCorrelation(grouping.name, tuple(effects.names), formula_with({bar: fewer}))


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
