"""The groupings of random effects: their levels, which are nested in which, and what the rows cannot support.

That is refused where the rows show it before the fit. Where only the fit does, a note gives a better formula.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import compress

import numpy as np
from numpy.typing import ArrayLike

from sureline.arrays import AnyArray, Indices, Matrix
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.terms import Coded, Effects, Grouping, Term
from sureline.errors import SurelineError
from sureline.families import Outcome
from sureline.formula.tree import Bar
from sureline.language import _
from sureline.model import Model
from sureline.model.random import Spread
from sureline.notes import Note
from sureline.notes.groups import FarIntercepts, NoSpread, PerfectCorrelation
from sureline.policy import POLICY
from sureline.table.survey import Dataset

FAR = 2  # from zero to the nearest value of a column, in widths of its range


def with_groupings(
    data: Dataset,
    design: Design,
    outcome: Outcome,
    bars: Mapping[Bar, tuple[Term, ...]],
    levels: Mapping[str, tuple[str, ...]],
) -> Design:
    """Bars with the same columns after them share one grouping."""
    merged: dict[frozenset[str], Grouping] = {}
    for bar, terms in bars.items():
        empty = Grouping(tuple(Coded(name, levels[name], False) for name in bar.group), ())
        known = merged.get(key := frozenset(bar.group), empty)
        merged[key] = replace(known, effects=(*known.effects, Effects(terms, bar.intercept, bar.correlated)))
    groupings, design = list(merged.values()), replace(design, random=tuple(merged.values()))
    rows = data.table.rows.map(partial(Block, design, outcome))
    for k, each in enumerate(groupings):
        _check_names(each)
        if each.categories[1:]:
            groupings[k] = replace(each, cells=rows.map(partial(_codes, k=k)).reduce(np.unique, np.union1d))
    design = replace(design, random=tuple(sorted(groupings, key=lambda each: (-each.size, each.name))))
    rows, sample = data.table.rows.map(partial(Block, design, outcome)), Block(design, outcome, data.sample)

    def by_level(k: int, values: Callable[[Block], ArrayLike]) -> Matrix | None:
        """Each level's one value of each row of `values`; None if any has two. The sample usually shows that."""
        ends = (share := partial(_ends, k=k, values=values))(sample)
        if not (data.is_small or (ends[0] > -ends[1]).any()):
            ends = rows.reduce(share, np.maximum)
        return None if (ends[0] > -ends[1]).any() else ends[0]

    for k, each in enumerate(design.random):
        _check_levels(each, data, outcome)
        signs = by_level(k, lambda block: block.sign) if outcome.family.kind.predicts_probability else None
        if signs is not None and signs.all():
            raise SurelineError(
                _(
                    "{target} never changes within a level of {group}, so the spread between levels has no finite "
                    "estimate. Keep one row for each level, and fit them without random effects.",
                    target=outcome.name,
                    group=each.name,
                )
            )
        for term in (term for effects in each.effects for term in effects.terms):
            if by_level(k, partial(Block.term_values, term=term)) is not None:
                raise SurelineError(
                    _(
                        "{term} never changes within a level of {group}, so the levels can have no slopes of their own "
                        "on it. Take it out of the brackets, as in y ~ {term} + (1 | {group}).",
                        term=term.name,
                        group=each.name,
                    )
                )
    chain, inner, crossed = [replace(design.random[0], eliminated=True)], 0, []
    for k, each in enumerate(design.random[1:], start=1):
        if (parents := by_level(inner, partial(_codes, k=k))) is None:
            crossed.append(each)
        else:
            _check_distinct(chain[-1], each)
            chain[-1:] = replace(chain[-1], parents=parents[0].astype(np.intp)), replace(each, eliminated=True)
            inner = k
    _check_size(chain[0], crossed)
    return replace(design, random=(*crossed, *reversed(chain)))


def _codes(block: Block, k: int) -> Indices:
    return block.groups[block.design.random[k]]


def _ends(block: Block, k: int, values: Callable[[Block], ArrayLike]) -> AnyArray:
    """For each level, the greatest of the values and of their negatives."""
    grouping, found = block.design.random[k], np.array(values(block), dtype=np.float64, ndmin=2)
    ends = np.full((2, len(found), grouping.n_levels), -np.inf)
    for own, each in zip(ends.reshape(-1, grouping.n_levels), (*found, *-found), strict=True):
        np.maximum.at(own, block.groups[grouping], each)
    return ends


def _check_names(grouping: Grouping) -> None:
    if len(names := grouping.names) > POLICY.most_effects or math.prod(grouping.shape) >= 2**63:
        raise SurelineError(
            _(
                "Each level of {group} would have {count:,} random effects, and the limit is {limit}. For a category "
                "f of many levels, write (1 | {group} / f).",
                group=grouping.name,
                count=len(names),
                limit=POLICY.most_effects,
            )
        )
    if twice := [name for name in names if names.count(name) > 1]:
        raise SurelineError(
            _(
                "The levels of {group} are given the random effect {name} twice. Write all its effects in one pair of "
                "brackets, or begin the second with 0 +, as in (1 | {group}) + (0 + x | {group}).",
                group=grouping.name,
                name=twice[0],
            )
        )


def _check_levels(grouping: Grouping, data: Dataset, outcome: Outcome) -> None:
    if grouping.n_levels == 1:
        raise SurelineError(
            _(
                "{group} has only one level, so there is no spread between levels to estimate. Leave its random "
                "effects out of the formula.",
                group=grouping.name,
            )
        )
    if not (outcome.family.estimates_dispersion or outcome.family.kind.takes_labels):
        return  # a level for each count is a way to model overdispersion
    n = data.n_rows if outcome.weight_scale != 1 or outcome.family.estimates_dispersion else data.weight
    if grouping.n_levels >= n:
        raise SurelineError(
            _(
                "{group} has a level for every row, so its spread cannot be told from that of the rows. Leave its "
                "random effects out of the formula, or group by a column whose levels repeat.",
                group=grouping.name,
            )
        )
    widest = max(len(each.names) if each.correlated else 1 for each in grouping.effects)
    if outcome.family.estimates_dispersion and widest * grouping.n_levels >= n:
        raise SurelineError(
            _(
                "The {levels:,} levels of {group} would have {count:,} random effects for {rows:,} rows, which leaves "
                "nothing to measure the rows' own spread. Write (1 | {group}).",
                levels=grouping.n_levels,
                group=grouping.name,
                count=widest * grouping.n_levels,
                rows=data.n_rows,
            )
        )


def _check_distinct(inner: Grouping, outer: Grouping) -> None:
    if inner.n_levels == outer.n_levels and not set(inner.names).isdisjoint(outer.names):
        raise SurelineError(
            _(
                "{first} and {second} divide the rows into the same groups, so their spreads cannot be told apart. "
                "Keep the random effects of only one of them.",
                first=inner.name,
                second=outer.name,
            )
        )


def _check_size(largest: Grouping, crossed: Sequence[Grouping]) -> None:
    if (count := sum(each.size for each in crossed)) > POLICY.most_other_levels:
        raise SurelineError(
            _(
                "The groupings that cross {largest} have {count:,} random effects in all, and the limit is {limit:,}. "
                "Merge the levels of {group} into fewer, or leave it out.",
                largest=largest.name,
                count=count,
                limit=POLICY.most_other_levels,
                group=crossed[0].name,
            )
        )


def with_boundary_notes(model: Model) -> Model:
    notes = (*model.findings.notes, *(note for spread in model.spreads for note in _boundary_notes(model, spread)))
    return model.with_findings(notes=notes)


def _boundary_notes(model: Model, spread: Spread) -> Iterator[Note]:
    """A variance of zero, a correlation of one or intercepts far from the data, each with the formula it points to."""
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
        if others or name not in model.extents or term.categories or term.numbers[0].power > 1:
            continue
        extent, expression = model.extents[name], term.numbers[0].expression
        low, middle, high = np.sort(expression.at({name: [extent.low, extent.middle, extent.high]})).tolist()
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
