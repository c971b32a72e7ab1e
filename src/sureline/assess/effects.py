"""Average effects, adjusted means and their differences, in the target's own terms."""

import math
import operator
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import combinations, groupby, product
from typing import Any, get_args

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Mask, Matrix, Vector
from sureline.assess.averages import Averages, Scenario, Setting, Subdesign, average, set_to
from sureline.assess.cells import (
    COMMAS,
    Columns,
    Levels,
    chosen_levels,
    extrapolations,
    features_of,
    levels_of,
    nested_cells,
    nested_pairs,
)
from sureline.design.block import COMPILE_FROM_CELLS
from sureline.design.design import Design
from sureline.doors import Option, option
from sureline.errors import SurelineError
from sureline.fitting.frame import framed, to_read
from sureline.formula.tree import COMPARISONS, slope
from sureline.inference.hypotheses import holm
from sureline.inference.multiplicity import Adjustment, dunnett, simultaneous, tukey
from sureline.inference.uncertainty import LEVEL, finite
from sureline.language import _, sentences
from sureline.linalg.root import row_lengths
from sureline.model import Model
from sureline.model.prediction import check_level, class_names
from sureline.model.whole_terms import null_vectors
from sureline.names import listed
from sureline.notes import Note
from sureline.notes.answers import Jump, NoFiniteEffect, NotAveraged, NotEstimable, Unweighted
from sureline.notes.fit import Redundant
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Label, Role
from sureline.table.table import Column, Table

FIGURES = ("estimate", "std_err", "lower", "upper", "p_value")
MEDIANS = {"median": "estimate", "median_lower": "lower", "median_upper": "upper"}  # and what each is made from
_Cell = tuple[str, ...]  # a level of each of some columns
_ValuesByLevel = tuple[int, set[tuple[Label, Label]] | None]


@dataclass(frozen=True)
class Estimates:
    rows: list[dict[str, Any]]  # text, then figures
    n_rows: int  # averaged over
    notes: tuple[Note, ...]
    level: float
    weights: tuple[str, ...]  # of the rows in the average
    by: tuple[str, ...] = ()
    within: tuple[str, ...] = ()
    at: dict[str, str] = field(default_factory=dict)
    nested: tuple[str, ...] = ()  # the columns that follow the levels asked for, as pens do their farms
    adjust: Adjustment | None = None  # None unless levels are compared
    ratios: bool = False


def columns_to_average(model: Model) -> tuple[tuple[Column, ...], tuple[Column, ...]]:
    """Those that the rows must have, and those that weight them if they are there."""
    needed = to_read(model.given().design.columns)
    names = dict.fromkeys(name for role in _counting_roles(model) for name in model.roles[role].columns)
    return needed, tuple(Column(name) for name in names if name not in {each.name for each in needed})


def effects(model: Model, table: Table, level: float = LEVEL, at: Columns | None = None) -> Estimates:
    """`table` has the user's own columns, or the design's."""
    model = _checked(model, level)
    if all(len(levels_of(model, name)) == 1 for name in features_of(model)):
        raise SurelineError(_("The model has no feature that varies, so there are no effects. Add one."))
    table, fixed, asked = _arranged(model, table, level, at)
    pairs = nested_pairs(model, table)
    outermost = {outer for outer, _inner in pairs} - {inner for _outer, inner in pairs}
    scenarios, labels, places, nested = [], [], [], set()
    shares: list[list[float]] = []  # for each average, of the settings that it pools
    for name in features_of(model):
        levels, start = levels_of(model, name), len(shares)
        plain: list[Setting] = [{name: value} for value in levels.values()]
        parts = _parts(plain, nested_cells(model, table, pairs, [name]) if name in outermost else [])
        if len(parts) < len(plain):  # these rows lack a level, and so cannot say what is inside it
            parts = _parts(plain, [])
        settings = [setting for each in parts.values() for setting, _share in each]
        others = set().union(*settings) - {name}
        scenarios.append(Scenario(Subdesign(model.design, [name, *others]), settings, only_differences=True))
        shares += [[share for _setting, share in each] for each in parts.values()] or [[1.0]]
        nested |= others
        for k, text in list(enumerate(levels))[1:] if levels else [(0, None)]:
            labels.append({"feature": name, "level": text})
            places.append((start + k, start if levels else -1))
    jumps = [each for each in _jumps(model) if {"feature": each.column, "level": None} in labels]
    asked = replace(asked, notes=(*asked.notes, *jumps), nested=tuple(sorted(nested)))
    found = _average(model, table, scenarios).pooled(shares)
    answer = _estimates(model, found, fixed, asked, labels, places)
    # A column that acts only by jumps has a slope of zero, which is not its effect.
    stepped = {each.column for each in jumps}
    for row in (each for each in answer.rows if each["feature"] in stepped and each["estimate"] == 0):
        row |= dict.fromkeys(FIGURES)
    return answer


def means(
    model: Model,
    table: Table,
    by: Columns,
    differences: bool = False,
    level: float = LEVEL,
    *,
    versus: Any = None,
    within: Columns | None = None,
    at: Columns | None = None,
    adjust: Adjustment | None = None,
    ratios: bool = False,
) -> Estimates:
    """With every row set to each level of `by`, or to each combination of several columns' levels."""
    model = _checked(model, level)
    compared, groups = chosen_levels(model, by, "by"), chosen_levels(model, within, "within")
    table, fixed, asked = _arranged(model, table, level, at)
    if not compared:
        raise SurelineError(_("No column is named. Give {option} a category or a 0/1 column.", option=option("by")))
    if twice := [name for name, count in Counter([*compared, *groups, *asked.at]).items() if count > 1]:
        raise SurelineError(_("{column!r} is given twice. Name it in only one option.", column=twice[0]))
    control = None if versus is None else _control(model, compared, versus)
    has_pairs = differences or ratios or control is not None
    _check_adjustment(adjust, has_pairs, control is not None)
    size, n_groups = (math.prod(map(len, each.values())) for each in (compared, groups))
    _check_count(size * n_groups)
    chosen = groups | compared
    notes = (*asked.notes, *extrapolations(model, chosen))
    asked = replace(asked, by=tuple(compared), within=tuple(groups), notes=notes, ratios=ratios)
    cells = list(product(*chosen.values()))
    settings: list[Setting] = [
        {name: chosen[name][text] for name, text in zip(chosen, cell, strict=True)} for cell in cells
    ]
    nest = nested_cells(model, table, nested_pairs(model, table), list(chosen))
    parts = _parts(settings, nest)
    labels, places = _rows({cells[k]: row for row, k in enumerate(parts)}, len(groups), has_pairs, control)
    if nest and not labels:
        raise SurelineError(
            _(
                "The design is nested, and these rows have no such levels of {column}. Give other rows.",
                column=listed(map(repr, compared)),
            )
        )
    if not labels:
        raise SurelineError(
            _("{column} has only one level, so there is no difference to give.", column=listed(map(repr, compared)))
        )
    settings = [setting for each in parts.values() for setting, _share in each]
    scenario = Scenario(Subdesign(model.design, list(settings[0])), settings, has_pairs and not ratios)
    found = _average(model, table, [scenario])
    if nest:
        shares = [[share for _setting, share in each] for each in parts.values()]
        found, asked = found.pooled(shares), replace(asked, nested=tuple(n for n in nest[0][0] if n not in chosen))
    if has_pairs:
        return _estimates(model, found, fixed, replace(asked, adjust=adjust or "holm"), labels, places)
    estimates = _estimates(model, found, fixed, asked, labels, places)
    lowest, highest = model.family.kind.mean_range
    # A few levels pin such a mean down only to within a factor, so its interval is symmetric in the logarithm.
    is_lognormal = model.family.is_log_linear and bool(model.design.random)
    for row in estimates.rows:
        del row["p_value"]  # nobody asks whether a mean is zero
        if row["lower"] is not None and is_lognormal and (mean := row["estimate"]) > 0:
            row["lower"], row["upper"] = (finite(mean * np.exp(row[end] / mean - 1)) for end in ("lower", "upper"))
        elif row["lower"] is not None:
            row["lower"], row["upper"] = max(row["lower"], lowest), min(row["upper"], highest)
        if model.inverse is not None:
            fitted = np.array([row[key] for key in MEDIANS.values()], dtype=np.float64)
            row |= zip(MEDIANS, map(finite, model.inverse(fitted).tolist()), strict=True)
    return estimates


def _control(model: Model, compared: dict[str, Levels], versus: Any) -> _Cell:
    """A control that is not among the chosen levels joins them."""
    if isinstance(versus, str) and len(compared) > 1:
        versus = re.split(COMMAS, versus)
    given = list(versus) if isinstance(versus, list | tuple) else [versus]
    if len(given) != len(compared):
        raise SurelineError(
            _("{option} takes one level for each of {columns}.", option=option("versus"), columns=listed(compared))
        )
    own = [levels_of(model, name, [value]) for name, value in zip(compared, given, strict=True)]
    for levels, each in zip(compared.values(), own, strict=True):
        levels |= each
    return tuple(text for each in own for text in each)


def _check_adjustment(adjust: Adjustment | None, has_pairs: bool, has_control: bool) -> None:
    if adjust is None:
        return
    Option("", choices=get_args(Adjustment)).checked("adjust", adjust)
    if adjust == "dunnett" and not has_control:
        raise SurelineError(
            _("Dunnett's method compares each level with a control. Name it with {option}.", option=option("versus"))
        )
    if not has_pairs:
        raise SurelineError(
            _(
                "{option} is for comparisons, and none is asked for. Add {differences} or {versus}.",
                option=option("adjust"),
                differences=option("differences", True),
                versus=option("versus"),
            )
        )


def _check_count(count: int, are_all_pairs: bool = False) -> None:
    if count > POLICY.most_terms:
        fault = _("That asks for {count:,} estimates, and the limit is {most:,}.", count=count, most=POLICY.most_terms)
        against_one = _("Compare each level with one control, by {option}.", option=option("versus"))
        raise SurelineError(sentences(fault, against_one if are_all_pairs else _("Merge levels.")))


def _parts(settings: list[Setting], nest: list[tuple[Setting, float]]) -> dict[int, list[tuple[Setting, float]]]:
    """For each setting that exists, those that it averages and their shares: a farm has only its own pens."""
    shared = [name for name in settings[0] if name in nest[0][0]] if nest else []
    inside = defaultdict(list)
    for cell, weight in nest or [({}, 1.0)]:
        inside[tuple(cell[name] for name in shared)].append((cell, weight))
    parts: dict[int, list[tuple[Setting, float]]] = {}
    for k, setting in enumerate(settings):
        if own := inside[tuple(setting[name] for name in shared)]:
            total = sum(weight for _cell, weight in own)
            parts[k] = [({**cell, **setting}, weight / total) for cell, weight in own]
    return parts


def _rows(
    cells: dict[_Cell, int], n_within: int, has_pairs: bool, control: _Cell | None
) -> tuple[list[dict[str, Any]], list[tuple[int, int]]]:
    """The labels and the places of an answer's rows. A cell's first `n_within` levels say which group it is of."""
    pairs: list[tuple[_Cell, _Cell | None]] = []
    for group, members in groupby(cells, lambda cell: cell[:n_within]):
        own = list(members)
        if control is not None:
            pairs += [(each, group + control) for each in own if each != group + control and group + control in cells]
        elif has_pairs:
            _check_count(len(pairs) + math.comb(len(own), 2), are_all_pairs=True)
            pairs += [(b, a) for a, b in combinations(own, 2)]
        else:
            pairs += [(each, None) for each in own]
    labels = []
    for cell, other in pairs:
        texts = {"within": cell[:n_within], "level": cell[n_within:], "versus": other and other[n_within:]}
        labels.append({key: ", ".join(each) for key, each in texts.items() if each})
    return labels, [(cells[cell], -1 if other is None else cells[other]) for cell, other in pairs]


def _jumps(model: Model) -> list[Jump]:
    numbers = [each.expression for term in model.design.terms for each in term.numbers]
    expressions = numbers if model.formula.equation is None else [model.formula.equation]
    steps = (node for each in expressions for node in each.walk() if node.op in COMPARISONS)
    return list({name: Jump(name, node.name) for node in steps for name in node.numbers}.values())


def to_average(model: Model, table: Table) -> Table:
    """A fit's own table, with only the roles that weight an average."""
    return replace(table, whole=None).with_roles(_counting_roles(model))


def _counting_roles(model: Model) -> list[Role]:
    """Those that say how many a row stands for. A precision does not."""
    roles: list[Role] = ["trials"] if model.weight_kind == "precision" else ["weight", "trials"]
    return [role for role in roles if role in model.roles]


def _arranged(model: Model, table: Table, level: float, at: Columns | None) -> tuple[Table, set[str], Estimates]:
    """The design's columns, set to `at`; those that absorbed levels take in; and an answer without its rows."""
    kinds = {each.name: each.kind for each in table.features}
    for each in model.design.columns:
        if each.name not in kinds:
            raise SurelineError(_("The model needs a column {column!r}, and these rows have none.", column=each.name))
        if kinds[each.name] == "category" and each.kind != "category":
            raise SurelineError(
                _("The model needs numbers in {column!r}, but these rows have labels.", column=each.name)
            )
    wanted = {role: model.roles[role] for role in _counting_roles(model) if role not in table.roles}
    roles = {role: node for role, node in wanted.items() if kinds.keys() >= {*node.columns}}
    arranged, chosen = framed(table, model.design.columns, roles), chosen_levels(model, at, "at")
    fixed = _fixed_within_levels(model, arranged)
    if setting := {name: value for name, each in chosen.items() for value in each.values()}:
        arranged = arranged.mapped(partial(set_to, design=model.design, setting=setting))
    notes: list[Note] = [Unweighted(node.name) for role, node in wanted.items() if role not in roles]
    weights = (*(each.name for each in table.roles.values()), *(node.name for node in roles.values()))
    texts = {name: text for name, each in chosen.items() for text in each}
    return arranged, fixed, Estimates([], 0, (*notes, *extrapolations(model, chosen)), level, weights, at=texts)


def _average(model: Model, table: Table, scenarios: Sequence[Scenario]) -> Averages:
    compiled = table.whole is not None and len(table.whole) * table.whole.width >= COMPILE_FROM_CELLS
    return average(model, table.rows, scenarios, compiled)


def _fixed_within_levels(model: Model, table: Table) -> set[str]:
    """Columns that are only in interactions, and differ between absorbed levels but never within one.

    In `treated:after | firm`, the firms' levels take in the rest of the effect of `treated`.
    """
    alone = {term.columns[0] for term in model.design.terms if len(term.columns) == 1}
    names, fixed = table.column_names, set()
    for name, absorbed in product(set(features_of(model)) - alone, model.formula.absorbed):
        by_level = partial(_value_by_level, names.index(name), names.index(absorbed))
        n_rows, pairs = table.rows.reduce(by_level, _merge_values)
        if pairs and n_rows > len(pairs) == len(dict(pairs)) and len(set(dict(pairs).values())) > 1:
            fixed.add(name)
    return fixed


def _value_by_level(column: int, absorbed: int, batch: Batch) -> _ValuesByLevel:
    """The number of rows and their distinct pairs of level and value; or no pairs, if a level has two values."""
    columns: list[Any] = [*batch.numbers, *batch.categories]
    levels, own = columns[absorbed], columns[column]
    values = np.where(own.codes < 0, np.nan, own.codes) if isinstance(own, Category) else np.asarray(own, np.float64)
    is_known = (levels.codes >= 0) & ~np.isnan(values)
    codes, values = levels.codes[is_known], values[is_known]
    distinct, first, places = np.unique(codes, return_index=True, return_inverse=True)
    if (values != values[first][places]).any():
        return len(codes), None
    shown = own.labels_at(values[first].astype(np.intp)) if isinstance(own, Category) else values[first].tolist()
    return len(codes), set(zip(levels.labels_at(distinct), shown, strict=True))


def _merge_values(first: _ValuesByLevel, second: _ValuesByLevel) -> _ValuesByLevel:
    return first[0] + second[0], None if first[1] is None or second[1] is None else first[1] | second[1]


def _checked(model: Model, level: float) -> Model:
    check_level(level)
    model.require_probabilities()
    return model.population()


def _estimates(
    model: Model,
    found: Averages,
    fixed: set[str],
    asked: Estimates,
    labels: Sequence[dict[str, Any]],
    places: Sequence[tuple[int, int]],
) -> Estimates:
    """Each is one average less another, by their `places`; -1 is zero. A ratio is a difference of logarithms."""
    pairs = np.array(places, dtype=np.intp).reshape(-1, 2)

    def contrasted(by_answer: AnyArray) -> AnyArray:
        padded = np.concatenate([by_answer, np.zeros((1, *by_answer.shape[1:]))])
        return np.asarray(padded[pairs[:, 0]] - padded[pairs[:, 1]]).swapaxes(0, 1)

    rows, unknown, changed = [], {}, [asked.by or [text["feature"]] for text in labels]
    notes = [*asked.notes, *[NotAveraged(found.n_left_out)] * bool(found.n_left_out)]
    classes: Sequence[str | None] = class_names(model) or ()
    with np.errstate(all="ignore"):
        found = _logarithms(model, found) if asked.ratios else found
        values, jacobians = contrasted(found.values), contrasted(found.jacobians)
        for label, value, jacobian in zip(classes or [None], values, jacobians, strict=True):
            is_estimable = _is_estimable(model, changed, jacobian) & [fixed.isdisjoint(each) for each in changed]
            is_estimable &= ~np.isnan(value)
            figures = np.full((len(FIGURES) + 1, len(value)), np.nan)  # and the degrees of freedom
            figures[0] = np.where(is_estimable, value, np.nan)
            if model.sampling:
                gradients = model.layout.flat(jacobian.transpose(1, 2, 0)).T
                combine = partial(operator.matmul, gradients)
                figures[1:, is_estimable] = model.sampling.estimate(value, combine, asked.level)[:, is_estimable]
                tested = np.flatnonzero(np.isfinite(figures[4]) & (figures[1] > 0)) if asked.adjust else ()
                for _group, members in groupby(tested, lambda k: labels[k].get("within")):
                    own = list(members)
                    figures[2:5, own] = _adjusted(model, asked, figures[:, own], gradients[own], pairs[own])
            if asked.ratios:
                figures[[0, 2, 3]] = np.exp(figures[[0, 2, 3]])
                figures[1] *= figures[0]
            for text, each in zip(labels, figures[:-1].T.tolist(), strict=True):
                row = {} if label is None else {"class": label}
                rows.append(row | text | dict(zip(FIGURES, map(finite, each), strict=True)))
                if rows[-1]["estimate"] is None:
                    unknown[tuple(text.values())] = _answer_name(text, asked)
    kind = NoFiniteEffect if model.is_equation else NotEstimable
    notes += [kind(tuple(unknown.values()))] if unknown else []
    return replace(asked, rows=rows, n_rows=found.n_rows, notes=tuple(notes))


def _logarithms(model: Model, found: Averages) -> Averages:
    """Of the means; or for a target such as log(y), of the medians in its own units."""
    values = model.in_own_units(found.values)
    if (values <= 0).any():
        raise SurelineError(
            _("A mean is zero or less, so a ratio says nothing. Omit {option}.", option=option("ratios", True))
        )
    stretch = 1 if model.inverse is None else slope(model.formula.target, model.target, lambda _column: values)
    return replace(found, values=np.log(values), jacobians=found.jacobians / (stretch * values)[:, :, None, None])


def _adjusted(model: Model, asked: Estimates, figures: Matrix, gradients: Matrix, pairs: AnyArray) -> list[Vector]:
    """The bounds and the p-values of one family of comparisons."""
    value, _std_err, lower, upper, p_value, df = figures
    if asked.adjust in ("holm", "none") or len(value) == 1:
        return [lower, upper, holm(p_value) if asked.adjust == "holm" else p_value]
    if asked.adjust == "tukey":
        tail = tukey(len(np.unique(pairs)))
    else:
        assert model.uncertainty is not None
        roots = gradients @ model.uncertainty.root_by_slot
        roots /= row_lengths(roots)[:, None]
        tail = dunnett(roots @ roots.T)
    spread = (upper - lower) / 2 / -special.stdtrit(df, (1 - asked.level) / 2)  # with any small-sample correction
    p_value, reach = simultaneous(tail, np.abs(value) / spread, df, asked.level)
    return [value - reach * spread, value + reach * spread, p_value]


def _answer_name(label: dict[str, Any], asked: Estimates) -> str:
    name = " = ".join(filter(None, [", ".join(asked.by), label.get("feature"), label["level"]]))
    if "versus" in label:
        name = _("{column} = {level} against {versus}", column=", ".join(asked.by), **label)
    return f"{name} ({', '.join(asked.within)} = {label['within']})" if asked.within else name


def _is_estimable(model: Model, columns: Sequence[Sequence[str]], jacobians: AnyArray) -> Mask:
    """Whether each answer, which changes these columns, is the same whichever redundant term is dropped.

    It is if its Jacobian (slots x scores) is orthogonal to the design's null vectors. In `treated * after | firm`, the
    firms' levels take in `treated`, and what is left of it is not its effect. A column that was dropped whole is
    taken to spoil no other's. It has answers only if others change with it, as pens do with their farm.
    """
    design, findings = model.design, model.findings
    if not findings.dropped_terms:
        return np.ones(len(columns), dtype=bool)
    gone = set(findings.dropped_terms)
    kept = {design.owners[slot] for slot, name in design.names.items() if slot and name not in gone}
    in_use = {name for term in kept for name in term.columns}
    dropped, vectors = null_vectors(design, findings.notes)
    for note in findings.notes:
        if isinstance(note, Redundant) and not note.null_vectors:
            dropped, vectors = _stand_ins_for_null_vectors(design, note)
    unused = [set(design.owners[slot].columns) - in_use for slot in dropped]
    counts = np.array([[not own or not own.isdisjoint(each) for own in unused] for each in columns], dtype=bool)
    by_slot = jacobians.swapaxes(1, 2)
    sizes = np.abs(by_slot) + 1e-4 * np.abs(by_slot).max(axis=2, keepdims=True)
    is_moved = np.abs(by_slot @ vectors) > 1e-6 * sizes @ np.abs(vectors)
    known = in_use.union(*unused)
    return np.asarray(~(is_moved.any(axis=1) & counts).any(axis=1) & [known.issuperset(each) for each in columns])


def _stand_ins_for_null_vectors(design: Design, note: Redundant) -> tuple[list[int], Matrix]:
    """Files before format 3 name what a term follows from but not how, so each name stands as a null vector.

    A term that follows from its own columns, as I(a + b) does from a and b, still does when they change.
    """
    slots = {name: slot for slot, name in design.names.items() if slot}
    pairs = []
    for name, sources in note.terms:
        own = set(design.owners[slots[name]].columns)
        if not all(each in slots and own.issuperset(design.owners[slots[each]].columns) for each in sources):
            pairs += [(slots[name], slots[each]) for each in (name, *sources) if each in slots]
    dropped, involved = [slot for slot, _other in pairs], [slot for _dropped, slot in pairs]
    return dropped, np.equal.outer(range(design.n_slots), involved) * 1.0
