"""Each whole term's association with the target: whether the data show one, and its size or shape, without the rows.

One is clear if its term's test passes after Holm's adjustment, so a table of noise yields one in 5% of fits at most.
"""

import math
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, partial
from itertools import combinations, pairwise
from typing import Any, Literal, NamedTuple

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.assess.averages import Subdesign
from sureline.assess.cells import codes_of, is_logged, value_text
from sureline.design.block import Block
from sureline.design.terms import Term
from sureline.formula.tree import CONDITIONS, LOG_BASES, Node
from sureline.inference.hypotheses import TermTest, holm
from sureline.inference.uncertainty import LEVEL, Coefficient, finite
from sureline.model import Model, PathModel, Prediction
from sureline.model.findings import Effect
from sureline.model.whole_terms import WholeTerm, groups_of, null_vectors, slots_of, term_roots, wald_test
from sureline.table.labels import label_text

# A hint passes its own test, but not as one of many. An aliased term follows from the others.
Evidence = Literal["clear", "hint", "unclear", "untested", "aliased"]
Setting = Mapping[str, Any]  # for `Model.rows_at`
GRID, MOST_GROUPS = 81, 10
MOST_CURVES = 50  # of an equation; to describe only some would suggest that the others differ
TURN_LEVEL = 0.998  # of a curve's rise or fall, whose ends were picked from the whole grid
LEAST_MOVE = 0.02  # of a curve's whole range
LEAST_UNTESTED = 0.15  # of that range or of the largest term, where only size can tell what to speak of


@dataclass(frozen=True)
class CurveShape:
    """A curve, as straight moves between the turns that the data support."""

    places: tuple[str, ...]  # where it starts, turns and ends
    scores: tuple[float, ...]  # there, on the link's scale; with several classes, one's probabilities
    where: dict[str, str]  # the values of the columns that it depends on, or its class


class Contrast(NamedTuple):
    """Differences between rows, in one of their scores."""

    slots: Indices
    by_slot: Matrix  # differences x slots
    score: int

    def estimate(self, model: Model, level: float) -> Matrix | None:
        """Their values; their bounds; their p-values. None if they depend on which term was dropped."""
        by_slot = self.by_slot * model.outcome.scale
        null = null_vectors(model.design, model.findings.notes)[1][self.slots]
        if null.size and (np.abs(by_slot @ null) > 1e-6 * np.abs(by_slot).max() * np.abs(null).max(axis=0)).any():
            return None
        is_used = by_slot.any(axis=0)  # one group's curve, among hundreds
        places, by_slot = self.slots[is_used] + self.score * model.layout.n_slots, by_slot[:, is_used]
        found = np.full((4, len(by_slot)), np.nan)
        found[0] = by_slot @ model.coef[places]
        if model.sampling:
            found[1:] = model.sampling.estimate(found[0], lambda root: by_slot @ root[places], level)[1:4]
        return found


@dataclass(frozen=True)
class Association:
    model: Model
    bent: Collection[str]  # the model's columns that no one slope describes
    term: Term
    evidence: Evidence
    groups: tuple[int, ...] = ()  # of a curve for each group, those that this is about

    @cached_property
    def curved(self) -> list[str]:
        """Those of the term's columns, unless its coefficient says it all."""
        names = () if stands_alone(self.model, self.term) else self.term.columns
        return [name for name in names if name in self.bent]

    @cached_property
    def feature(self) -> str:
        """A number if there is one, or else the category of fewest levels; but not one that others took in."""
        if stands_alone(self.model, self.term):
            return self.term.name
        within = [each.name for each in self.term.categories if not each.contrasts]
        names = self.curved or self.term.columns
        dropped = {name.partition("[")[0] for name in self.model.findings.dropped_terms if ":" not in name}
        return min(names, key=lambda name: (name in dropped, name in within, len(codes_of(self.model, name))))

    @cached_property
    def partners(self) -> list[str]:
        """The columns that share a term with the feature, those of this term first."""
        terms = (self.term, *self.model.design.terms) if not stands_alone(self.model, self.term) else ()
        names = (name for term in terms if self.feature in term.columns for name in term.columns)
        return [name for name in dict.fromkeys(names) if name != self.feature]

    @property
    def is_interaction(self) -> bool:
        """Whether its test is that the feature's effect differs. That of g:x alone is that every slope is zero."""
        term = self.term
        is_product = len(term.numbers) + len(term.categories) > 1 and len(term.columns) > 1
        return is_product and term.basis is None and all(each.contrasts for each in term.categories)

    @cached_property
    def effects(self) -> list[Effect]:
        """One; or the least and the greatest over a partner's values; or none, where the rows do not settle it."""
        model = self.model
        if stands_alone(model, self.term):
            if (effect := lone_effect(model, self.term)) is None:
                return []
            averages = (each for each in model.findings.digest.averages if each.feature == self.feature)
            # The delta method is rougher than the term's own test, and must not seem to contradict it.
            return [next((each for each in averages if each.is_signed == effect.is_signed), effect)]
        if not self.curved and (found := _effects(model, self.feature, self.partners, self.is_interaction)):
            return found
        # The coefficient of a term that another contains holds only where the other's columns are zero.
        is_contained = any({*self.term.columns} < {*each.columns} for each in model.design.terms)
        rows = [] if self.curved or is_contained else _rows_of(model, self.term.name)
        return [_from_table(rows[0], 1.0, step=1.0)] if len(rows) == 1 else []

    @cached_property
    def shapes(self) -> list[CurveShape]:
        if len(self.curved) != 1:
            return []
        held = _typical(self.model, self.partners)
        settings = [held]
        if self.partners and (levels := codes_of(self.model, self.partners[0])):
            settings = [
                held | {self.partners[0]: levels[k]} for k in self.groups or range(min(len(levels), MOST_GROUPS))
            ]
        return [shape for each in settings for shape in shapes_along(self.model, self.feature, each)]

    @cached_property
    def extremes(self) -> list[dict[str, str]]:
        """Where a surface is highest and lowest, of the places that the rows pin down."""
        model = self.model
        if len(self.curved) != 2 or model.layout.copies > 1:
            return []
        axes = [np.linspace(model.extents[name].low, model.extents[name].high, 21) for name in self.curved]
        grid = dict(zip(self.curved, (each.ravel() for each in np.meshgrid(*axes)), strict=True))
        rows = Prediction(model, model.rows_at(grid))
        reach = np.nan_to_num(rows.band()[1].reshape(len(rows.scores), -1)[:, 0])
        scores = np.where(reach <= 1.5 * np.median(reach), rows.scores.reshape(len(reach), -1)[:, 0], np.nan)
        picks = () if np.isnan(scores).all() else (np.nanargmax(scores), np.nanargmin(scores))
        return [_texts(model, {name: values[k] for name, values in grid.items()}) for k in picks]


def associations_of(model: Model, tests: Sequence[TermTest]) -> list[Association]:
    """The clearest first. Without tests, the largest first."""
    terms: dict[str, tuple[Term, tuple[int, ...]]] = {}
    for term in model.design.curved:
        name = f"s({', '.join(each.name for each in term.numbers)})"
        for group in term.categories:
            terms |= {f"{name}:{group.name}[{level}]": (term, (k,)) for k, level in enumerate(group.levels)}
        terms.setdefault(name, (term, ()))
    groups, of_term = groups_of(model), partial(Association, model, _bent(model))
    terms |= {group.name: (group.terms[-1], ()) for group in groups}
    if model.findings.inference is None:
        sizes = prominence(model, model.findings.terms)
        ranked = sorted((-sizes[group.rows].max(), k) for k, group in enumerate(groups))
        kept = [
            *model.design.curved,
            *(groups[k].terms[-1] for size, k in ranked if size < LEAST_UNTESTED * ranked[0][0]),
        ]
        return _merged([of_term(term, "untested") for term in kept])
    joint = _joint_tests(model, groups)
    constant = {
        name for name, (term, _groups) in terms.items() if term.size == 1 and term.categories and not term.numbers
    }
    tests = [joint.get(test.name, test) for test in tests if test.name in terms and test.name not in constant]
    tests = [_of_differences(model, terms[test.name][0], test) for test in {each.name: each for each in tests}.values()]
    untested = [terms[test.name] for test in tests if test.df and test.p_value is None]
    aliased = [of_term(terms[test.name][0], "aliased") for test in tests if not test.df]
    untested += [] if model.findings.inference.tests else [(term, ()) for term in model.design.curved]  # an old file's
    tests = [test for test in tests if test.p_value is not None]
    tests.sort(key=lambda test: (test.p_value, -(test.statistic or 0)))
    associations = []
    for test, adjusted in zip(tests, holm(np.array([test.p_value for test in tests], dtype=float)), strict=True):
        is_hint = (test.p_value or 0) < 1 - LEVEL
        evidence: Evidence = "clear" if adjusted < 1 - LEVEL else "hint" if is_hint else "unclear"
        associations.append(of_term(terms[test.name][0], evidence, terms[test.name][1]))
    for term, own in untested:
        is_aliased = term.basis is not None and all(_lost_a_term(model, name) for name in term.columns)
        associations.append(of_term(term, "aliased" if is_aliased else "untested", own))
    associations += aliased
    # That an effect differs changes the reading of its parts, so it comes before them.
    return _merged(sorted(associations, key=lambda each: not (each.evidence == "clear" and each.is_interaction)))


def _lost_a_term(model: Model, column: str) -> bool:
    dropped = null_vectors(model.design, model.findings.notes)[0]
    return any(column in model.design.owners[slot].columns for slot in dropped)


def _joint_tests(model: Model, groups: Sequence[WholeTerm]) -> dict[str, TermTest]:
    """x and I(x^2) can each seem needless beside the other, so all the terms of one column are tested together."""
    by_column: dict[str, list[WholeTerm]] = {}
    for group in groups:
        if len(columns := group.terms[0].columns) == 1:
            by_column.setdefault(columns[0], []).append(group)
    tests: dict[str, TermTest] = {}
    for own in (each for each in by_column.values() if len(each) > 1):
        relatives = sorted({k for each in own for k in each.relatives})
        whole = WholeTerm(own[0].name, own[0].terms, [k for each in own for k in each.rows], relatives)
        tests |= dict.fromkeys((each.name for each in own), wald_test(model, partial(term_roots, model), whole))
    return tests


def _of_differences(model: Model, term: Term, test: TermTest) -> TermTest:
    """With no intercept, a category's test is that every mean is zero. Bonferroni's of its extremes stands in."""
    if term.numbers or any(each.contrasts for each in term.categories) or len(term.categories) != 1:
        return test
    found = _effects(model, term.name, [])
    return replace(test, p_value=found[0].p_value if found else None)


def _merged(associations: Sequence[Association]) -> list[Association]:
    """One for each thing to say: x and I(x^2) make one curve, and a slope that differs has been given."""
    merged: dict[Any, Association] = {}
    for association in associations:
        is_apart = association.is_interaction and (association.evidence != "clear" or bool(association.curved))
        key = (association.feature, is_apart and association.term, association.groups and association.evidence)
        first = merged.setdefault(key, association)
        if first is not association:
            merged[key] = replace(first, groups=tuple(sorted(first.groups + association.groups)))
    return list(merged.values())


def prominence(model: Model, terms: Sequence[Coefficient]) -> Vector:
    """A size for each that is free of units: in standard errors, or else per standard deviation of its term."""
    if model.findings.inference is not None:
        return np.array([abs(each.coef) / each.std_err if each.std_err else 0.0 for each in terms])
    by_slot = np.abs(model.layout.matrix(model.coef)).max(axis=1)
    sizes = by_slot[slots_of(model.parameters, terms)] * [each.coef != 0 for each in terms]
    if isinstance(model, PathModel):  # it has the largest exactly, where the solver's scales are only powers of two
        path = model.path
        names = (each.name + ("" if each.label is None else f" ({label_text(each.label)})") for each in terms)
        exact = np.array([abs(path.traces[name][path.chosen]) if name in path.traces else 0 for name in names])
        sizes = np.where(exact > 0, exact, sizes / (2 * sizes.max(initial=0) or 1) * min(exact[exact > 0], default=1))
    return np.asarray(sizes)


def prominent_first(model: Model, terms: Sequence[Coefficient], count: int) -> list[Coefficient]:
    """First the intercept and the others that stand out most, `count` in all, in their own order. Then the rest."""
    if len(terms) <= count:
        return list(terms)
    sizes = np.where([each.name == "intercept" for each in terms], np.inf, prominence(model, terms))
    order = np.argsort(-sizes, kind="stable")
    return [terms[k] for k in (*np.sort(order[:count]), *np.sort(order[count:]))]


def stands_alone(model: Model, term: Term) -> bool:
    """Whether its coefficients are effects as they stand."""
    return term.basis is None and model.design.names.get(model.design.slots[term][-1]) in model.steps


def lone_effect(model: Model, term: Term) -> Effect | None:
    """From the table's own row, if it has one for the comparison."""
    name = term.name
    if term.categories:
        levels = term.categories[0].levels
        if len(levels) > 2:
            return _of_extreme_levels(model, term)
        row = max(_rows_of(model, f"{name}[{levels[1]}]"), key=_size)
        return replace(_from_table(row, 1.0, levels=levels[::-1]), feature=name)
    row, inside = max(_rows_of(model, name), key=_size), term.numbers[0].expression
    if inside.op in LOG_BASES and inside.args[0].op == "column":
        return replace(_from_table(row, math.log(2, LOG_BASES[inside.op])), feature=term.columns[0])
    if inside.op == "I" and inside.args[0].op in CONDITIONS:
        return _from_table(row, 1.0, levels=("True", "False"))
    if inside.op == "column" and (ends := codes_of(model, term.columns[0])):
        low, high = (value_text(model, term.columns[0], end) for end in ends)
        return _from_table(row, ends[1] - ends[0], levels=(high, low))
    return _from_table(row, step := model.steps[name] or 1.0, step=step)


def _of_extreme_levels(model: Model, term: Term) -> Effect | None:
    """The highest against the lowest. Each level is one slot, so no rows need be made up."""
    levels, slots = term.categories[0].levels, np.array([0, *model.design.slots[term]])
    scores = model.layout.matrix(model.coef)[slots[1:], : model.layout.copies]
    scores[list(term.empty)] = np.nan
    score = int((np.fmax.reduce(scores) - np.fmin.reduce(scores)).argmax())
    high, low = np.nanargmax(scores[:, score]), np.nanargmin(scores[:, score])
    by_slot = np.zeros((1, len(slots)))
    by_slot[0, [1 + high, 1 + low]] = 1, -1
    contrast, pair = Contrast(slots, by_slot, score), (levels[high], levels[low])
    return None if high == low else _effect(model, term.name, contrast, len(levels), levels=pair)


def _rows_of(model: Model, name: str) -> list[Coefficient]:
    return [each for each in model.findings.terms if each.name == name]


def _size(row: Coefficient) -> float:
    return abs(row.coef) / (row.std_err or 1)


def _from_table(row: Coefficient, times: float, **change: Any) -> Effect:
    lower, upper = (None if end is None else times * end for end in (row.lower, row.upper))
    label = None if row.label is None else label_text(row.label)
    return Effect(row.name, times * row.coef, lower, upper, label=label, **change)


def _effects(model: Model, name: str, partners: Sequence[str], most_unlike: bool = False) -> list[Effect]:
    """Of many levels, the highest against the lowest, or the two whose difference is `most_unlike` over the partner."""
    held, levels = _typical(model, partners), codes_of(model, name)
    values, step = (levels, None) if levels else _step(model, name)
    settings = [held]
    if partners and partners[0] not in _bent(model):
        settings = [held | {partners[0]: value} for value in codes_of(model, partners[0]) or _inner(model, partners[0])]
    grid = {each: np.repeat([setting[each] for setting in settings], len(values)) for each in partners}
    rows = _Rows(model, grid | {name: np.tile(values, len(settings))})
    scores = rows.scores.reshape(len(settings), len(values), -1)
    if len(values) < 2 or np.isnan(scores).all():
        return []
    known: Any = scores if np.isfinite(scores).all() else np.ma.masked_invalid(scores)
    known = known - known.mean(axis=1, keepdims=True)
    spread = known - known.mean(axis=0) if most_unlike and len(settings) > 1 else known.mean(axis=0, keepdims=True)
    at, score = np.unravel_index((spread.max(axis=1) - spread.min(axis=1)).argmax(), spread[:, 0].shape)
    high, low = (spread[at, :, score].argmax(), spread[at, :, score].argmin()) if len(values) > 2 else (1, 0)
    gaps = scores[:, high, score] - scores[:, low, score]
    # Where a lasso dropped the interaction they are equal, and rounding must not tell them apart.
    gaps = np.round(gaps / (np.fmax.reduce(np.abs(gaps)) or 1), 9)
    picks = () if high == low or np.isnan(gaps).all() else dict.fromkeys([np.nanargmax(gaps), np.nanargmin(gaps)])
    pair = (value_text(model, name, values[high]), value_text(model, name, values[low])) if levels else None
    effects = []
    for k in picks:
        contrast = rows.contrast([k * len(values) + high], [k * len(values) + low], int(score))
        effects.append(
            _effect(model, name, contrast, len(values), step=step, levels=pair, where=_texts(model, settings[k]))
        )
    return list(filter(None, effects))


def _effect(model: Model, name: str, contrast: Contrast, n_levels: int, **change: Any) -> Effect | None:
    """Of many levels, its interval and p-value allow for picking the pair, and its class."""
    copies = model.layout.copies
    n_pairs = math.comb(n_levels, 2) * (copies if n_levels > 2 else 1)
    if (found := contrast.estimate(model, widened(n_pairs))) is None:
        return None
    lower, upper, p_value = map(finite, found[1:, 0] * [1, 1, n_pairs])
    label = model.outcome.class_texts[contrast.score + 1] if copies > 1 else None
    return Effect(name, float(found[0, 0]), lower, upper, p_value, n_levels=n_levels, label=label, **change)


def widened(n_choices: int) -> float:
    """The level at which an interval holds although it was picked from so many (Bonferroni)."""
    return 1 - (1 - LEVEL) / n_choices


def equation_shapes(model: Model) -> tuple[str, list[CurveShape]]:
    """Of an equation in one number, and perhaps a category."""
    numbers, groups = list(model.design.numbers), list(model.design.levels)
    if len(numbers) != 1 or len(groups) > 1 or any(len(codes_of(model, name)) > MOST_CURVES for name in groups):
        return "", []
    settings = [{name: level} for name in groups for level in codes_of(model, name)] or [{}]
    return numbers[0], [shape for each in settings for shape in shapes_along(model, numbers[0], each)]


def shapes_along(model: Model, name: str, held: Setting) -> list[CurveShape]:
    """One, or one for each class. None where other terms take in the slope, since any tilt would then fit as well."""
    extent, where = model.extents[name], _texts(model, held)
    is_geometric = is_logged(model, name) and extent.low > 0
    x = (np.geomspace if is_geometric else np.linspace)(extent.low, extent.high, GRID)
    rows = _Rows(model, {**held, name: x})
    if _lost_a_term(model, name) and rows.contrast(range(1, GRID), [0] * (GRID - 1)).estimate(model, LEVEL) is None:
        return []
    curves: list[tuple[Vector, dict[str, str], _Rows | None]]
    if model.is_equation:
        curves = [(Prediction(model, rows.whole).scores * model.outcome.scale, where, None)]
    elif model.layout.copies == 1:
        curves = [(rows.scores[:, 0], where, rows)]
    else:
        shares = zip(Prediction(model, rows.whole).probabilities.T, model.outcome.class_texts, strict=True)
        curves = [(values, where | {model.outcome.name: label}, None) for values, label in shares]
    shapes = []
    for values, setting, tested in curves:
        if 0 < np.ptp(values) < np.inf:
            # Near separation no move is clear by its standard error, though the curve's own test is.
            turns = _turns(values, tested) or _turns(values, None) or [0, GRID - 1]
            places = tuple(
                value_text(model, name, x[k] if is_geometric else _rounded(model, name, x[k]), -1) for k in turns
            )
            shapes.append(CurveShape(places, tuple(values[turns].tolist()), setting))
    return shapes


def _turns(values: Vector, rows: "_Rows | None") -> list[int]:
    """Where the clear moves start and end. The weakest goes until all are clear, as in persistence simplification."""
    whole_range = np.ptp(values)

    @cache
    def strength(start: int, end: int) -> float:
        """Above 1 if it counts. One clear stretch is enough, since the ends of a curve are poorly known."""
        move = values[end] - values[start]
        first, second = zip(
            *combinations(dict.fromkeys(np.linspace(start, end, 7).astype(int).tolist()), 2), strict=True
        )
        found = None if rows is None else rows.contrast(second, first).estimate(rows.model, TURN_LEVEL)
        if found is None or np.isnan(found[1]).all():
            return float(abs(move) / whole_range / LEAST_UNTESTED)
        clearest = np.nanmax(np.sign(move) * found[0] / np.maximum(found[0] - found[1], 1e-300))
        return float(min(abs(move) / whole_range / LEAST_MOVE, clearest))

    turns = [0, *(np.flatnonzero(np.diff(np.diff(values) > 0)) + 1).tolist(), GRID - 1]
    while weak := [k for k, move in enumerate(pairwise(turns)) if strength(*move) < 1]:
        if len(turns) == 2:
            return []
        k = min(weak, key=lambda k: abs(values[turns[k + 1]] - values[turns[k]]))
        del turns[k + (k == len(turns) - 2) : k + 2 - (k == 0)]  # a move at either end takes only that end with it
    return turns


@dataclass(frozen=True)
class _Rows:
    """Made-up rows, through only the terms of the columns that are set."""

    model: Model
    setting: Setting

    @cached_property
    def whole(self) -> Block:
        return self.model.rows_at(self.setting)

    @cached_property
    def terms(self) -> Subdesign:
        design = self.model.design
        return Subdesign(design if design.null_vector is None else replace(design, null_vector=None), [*self.setting])

    @cached_property
    def block(self) -> Block:
        return self.terms.block(self.whole)

    @cached_property
    def scores(self) -> Matrix:
        """Rows x copies of the coefficients, in the target's units. NaN for a combination that no fitted row had."""
        block, layout = self.block, self.model.layout
        scores = block.matvec(layout.matrix(self.model.coef)[self.terms.slots, : layout.copies])
        return np.where(block.is_known[:, None], scores * self.model.outcome.scale, np.nan)

    def contrast(self, first: Sequence[Any], second: Sequence[Any], score: int = 0) -> Contrast:
        """Some rows less others."""
        slots, rows = self.terms.slots, np.array([*first, *second])
        every = np.arange(len(slots))  # with many levels, all the rows would be too many to write out
        sides = self.block.dense(every)[rows] if len(self.block) <= GRID else self.block.take(rows).dense(every)
        return Contrast(slots, sides[: len(first)] - sides[len(first) :], score)


def _bent(model: Model) -> set[str]:
    """The columns that have no levels, and enter neither only as themselves nor only as their logarithms."""
    bent, first = set(), dict[str, Node]()
    for term in model.design.terms:
        for each in term.numbers:
            inside = each.expression
            is_plain = (inside.args[0] if inside.op in LOG_BASES else inside).op == "column"
            for name in inside.columns:
                if not is_plain or term.basis is not None or each.power > 1 or first.setdefault(name, inside) != inside:
                    bent.add(name)
    return {name for name in bent if not codes_of(model, name)}


def _step(model: Model, name: str) -> tuple[list[float], float | None]:
    """Two values a round step apart, and the step. A logged column doubles, and has none."""
    extent = model.extents[name]
    if is_logged(model, name):
        return [extent.middle, 2 * extent.middle], None
    step = 10.0 ** math.floor(math.log10((extent.high - extent.low) / 4 or 1))
    step = max(step, 1.0) if extent.low.is_integer() and extent.high.is_integer() and extent.high > 1 else step
    return [extent.middle, extent.middle + step], step


def _typical(model: Model, names: Sequence[str]) -> dict[str, float]:
    """A number near its mean, and any other column at its reference."""
    return {name: (codes_of(model, name) or [_rounded(model, name, model.extents[name].middle)])[0] for name in names}


def _inner(model: Model, name: str) -> list[float]:
    """A low value and a high one, each half-way from the mean to an end."""
    extent = model.extents[name]
    return [_rounded(model, name, (extent.middle + end) / 2) for end in (extent.low, extent.high)]


def _rounded(model: Model, name: str, value: float) -> float:
    """To a hundredth of the column's range or so, but never down to zero, where a logarithm would fail."""
    extent = model.extents[name]
    rounded = round(value, 1 - math.floor(math.log10((extent.high - extent.low) / 2 or 1)))
    return float(f"{value:.2g}") if rounded <= 0 < extent.low else float(min(max(rounded, extent.low), extent.high))


def _texts(model: Model, setting: Setting) -> dict[str, str]:
    return {name: value_text(model, name, value, -1) for name, value in setting.items()}
