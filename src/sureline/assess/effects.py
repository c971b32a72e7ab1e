"""Average effects, adjusted means and their differences, in the target's own terms."""

import operator
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import combinations, product
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Mask, Matrix
from sureline.assess.averages import Averages, Scenario, Subdesign, average
from sureline.design.block import COMPILE_FROM_CELLS
from sureline.design.design import Design
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.frame import framed, to_read
from sureline.inference.hypotheses import holm
from sureline.inference.uncertainty import LEVEL, finite
from sureline.language import _, sentences
from sureline.model import Model
from sureline.model.groups import null_vectors
from sureline.model.prediction import check_level, class_names
from sureline.names import find_column, listed
from sureline.notes import Note
from sureline.notes.answers import NotAveraged, NotEstimable, Unweighted
from sureline.notes.fit import Redundant
from sureline.policy import POLICY
from sureline.table.batch import Batch, Category, Label, Role
from sureline.table.table import Column, Table

FIGURES = ("estimate", "std_err", "lower", "upper", "p_value")
MEDIANS = {"median": "estimate", "median_lower": "lower", "median_upper": "upper"}  # and what each is made from
_ValuesByLevel = tuple[int, set[tuple[Label, Label]] | None]


@dataclass(frozen=True)
class Estimates:
    rows: list[dict[str, Any]]  # text, then figures
    n_rows: int  # averaged over
    notes: tuple[Note, ...]
    level: float
    weights: tuple[str, ...]  # of the rows in the average
    by: tuple[str, ...] = ()


def columns_to_average(model: Model) -> tuple[tuple[Column, ...], tuple[Column, ...]]:
    """Those that the rows must have, and those that weight them if they are there."""
    needed = to_read(model.design.columns)
    names = dict.fromkeys(name for role in _counting_roles(model) for name in model.roles[role].columns)
    return needed, tuple(Column(name) for name in names if name not in {each.name for each in needed})


def effects(model: Model, table: Table, level: float = LEVEL) -> Estimates:
    """`table` has the user's own columns, or the design's."""
    _check(model, level)
    scenarios, labels, places, start = [], [], [], 0
    for name in _features(model):
        levels = _levels(model, name)
        settings = [{name: value} for value in levels.values()]
        scenarios.append(Scenario(Subdesign(model.design, [name]), settings, only_differences=True))
        for k, text in list(enumerate(levels))[1:] if levels else [(0, None)]:
            labels.append({"feature": name, "level": text})
            places.append((start + k, start if levels else -1))
        start += len(levels) or 1
    if not labels:
        raise SurelineError(_("The model has no feature that varies, so there are no effects. Add one."))
    return _estimates(model, *_averages(model, table, scenarios), labels, places, level)


def means(model: Model, table: Table, by: Sequence[str], differences: bool = False, level: float = LEVEL) -> Estimates:
    """With every row set to each level of `by`, or to each combination of several columns' levels."""
    _check(model, level)
    for name in filter(by.__contains__, model.formula.absorbed):
        raise SurelineError(_("The levels of {column!r} are absorbed. Fit it as a term to compare them.", column=name))
    names = list(dict.fromkeys(find_feature(str(name), _features(model)) for name in by))
    levels = [_levels(model, name) for name in names]
    if not names:
        raise SurelineError(_("No column is named. Give {option} a category or a 0/1 column.", option=option("by")))
    if not all(levels):
        raise SurelineError(
            _(
                "{column!r} is a number, which has no levels. Fit it as C({column}) to make it a category.",
                column=names[levels.index({})],
            )
        )
    count = int(np.prod([float(len(each)) for each in levels]))
    if (asked := count * (count - 1) // 2 if differences else count) > POLICY.most_terms:
        raise SurelineError(
            _(
                "That asks for {count:,} estimates, and the limit is {most:,}. Merge levels.",
                count=asked,
                most=POLICY.most_terms,
            )
        )
    texts = [", ".join(cell) for cell in product(*levels)]
    settings = [dict(zip(names, cell, strict=True)) for cell in product(*(each.values() for each in levels))]
    found = _averages(model, table, [Scenario(Subdesign(model.design, names), settings, differences)])
    if differences:
        if count < 2:
            raise SurelineError(
                _("{column} has only one level, so there is no difference to give.", column=listed(map(repr, names)))
            )
        pairs = [(b, a) for a, b in combinations(range(count), 2)]
        labels = [{"level": texts[b], "versus": texts[a]} for b, a in pairs]
        return _estimates(model, *found, labels, pairs, level, names)
    estimates = _estimates(
        model, *found, [{"level": text} for text in texts], [(k, -1) for k in range(count)], level, names
    )
    lowest, highest = model.family.kind.mean_range
    for row in estimates.rows:
        del row["p_value"]  # nobody asks whether a mean is zero
        if row["lower"] is not None:
            row["lower"], row["upper"] = max(row["lower"], lowest), min(row["upper"], highest)
        if model.inverse is not None:
            fitted = np.array([row[key] for key in MEDIANS.values()], dtype=np.float64)
            row |= zip(MEDIANS, map(finite, model.inverse(fitted).tolist()), strict=True)
    return estimates


def find_feature(wanted: str, names: Sequence[str]) -> str:
    """Like `find_column`, but its error speaks of the model, since the table may well have that column."""
    try:
        return find_column(wanted, names)
    except SurelineError:
        others = _("It has {names}.", names=listed(map(repr, names), 20)) if names else _("It has none at all.")
        raise SurelineError(sentences(_("The model has no feature {name!r}.", name=wanted), others)) from None


def to_average(model: Model, table: Table) -> Table:
    """A fit's own table, with only the roles that weight an average."""
    kept = {role: column for role, column in table.roles.items() if role in _counting_roles(model)}
    return replace(table, roles=kept, rows=table.rows.map(partial(_keep_roles, roles=list(kept))), whole=None)


def _keep_roles(batch: Batch, roles: list[Role]) -> Batch:
    return replace(batch, roles={role: batch.roles[role] for role in roles})


def _counting_roles(model: Model) -> list[Role]:
    """Those that say how many a row stands for. A precision does not."""
    roles: list[Role] = ["trials"] if model.weight_kind == "precision" else ["weight", "trials"]
    return [role for role in roles if role in model.roles]


def _averages(
    model: Model, table: Table, scenarios: Sequence[Scenario]
) -> tuple[Averages, list[Note], list[str], set[str]]:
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
    compiled = table.whole is not None and len(table.whole) * table.whole.width >= COMPILE_FROM_CELLS
    arranged = framed(table, model.design.columns, roles)
    found = average(model, arranged.rows, scenarios, compiled)
    notes: list[Note] = [Unweighted(node.name) for role, node in wanted.items() if role not in roles]
    notes += [NotAveraged(found.n_left_out)] if found.n_left_out else []
    weights = [*(each.name for each in table.roles.values()), *(node.name for node in roles.values())]
    return found, notes, weights, _fixed_within_levels(model, arranged)


def _fixed_within_levels(model: Model, table: Table) -> set[str]:
    """Columns that are only in interactions, and differ between absorbed levels but never within one.

    In `treated:after | firm`, the firms' levels take in the rest of the effect of `treated`.
    """
    alone = {term.columns[0] for term in model.design.terms if len(term.columns) == 1}
    names, fixed = table.column_names, set()
    for name, absorbed in product(set(_features(model)) - alone, model.formula.absorbed):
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


def _check(model: Model, level: float) -> None:
    check_level(level)
    model.require_probabilities()


def _features(model: Model) -> list[str]:
    names = dict.fromkeys(name for term in model.design.terms for name in term.columns)
    return [name for name in names if name not in model.formula.absorbed]


def _levels(model: Model, name: str) -> dict[str, str | float]:
    """By their text, with the reference first. A number has none, unless it is a 0/1 column."""
    if name in model.design.levels:
        return {level: level for level in model.design.levels[name]}
    return {"0": 0.0, "1": 1.0} if model.extents[name].is_indicator else {}


def _estimates(
    model: Model,
    found: Averages,
    notes: list[Note],
    weights: list[str],
    fixed: set[str],
    labels: Sequence[dict[str, Any]],
    places: Sequence[tuple[int, int]],
    level: float,
    by: Sequence[str] = (),
) -> Estimates:
    """Each is one average less another, by their `places`; -1 is zero."""
    first, second = np.array(places, dtype=np.intp).reshape(-1, 2).T

    def contrasted(by_answer: AnyArray) -> AnyArray:
        padded = np.concatenate([by_answer, np.zeros((1, *by_answer.shape[1:]))])
        return np.asarray(padded[first] - padded[second]).swapaxes(0, 1)

    rows, unknown, changed = [], {}, [by or [text["feature"]] for text in labels]
    classes: Sequence[str | None] = class_names(model) or ()
    with np.errstate(all="ignore"):
        values, jacobians = contrasted(found.values), contrasted(found.jacobians)
        for label, value, jacobian in zip(classes or [None], values, jacobians, strict=True):
            is_estimable = _is_estimable(model, changed, jacobian) & [fixed.isdisjoint(each) for each in changed]
            figures = np.full((len(FIGURES), len(value)), np.nan)
            figures[0] = np.where(is_estimable, value, np.nan)
            if model.uncertainty is not None and model.findings.inference is not None:
                combine = partial(operator.matmul, model.layout.flat(jacobian.transpose(1, 2, 0)).T)
                figures[1:, is_estimable] = model.uncertainty.estimate(value, combine, level)[:4, is_estimable]
            if "versus" in labels[0]:
                figures[-1] = holm(figures[-1])
            for text, each in zip(labels, figures.T.tolist(), strict=True):
                rows.append(
                    ({} if label is None else {"class": label})
                    | text
                    | dict(zip(FIGURES, map(finite, each), strict=True))
                )
                if rows[-1]["estimate"] is None:
                    unknown[tuple(text.values())] = _answer_name(text, by)
    notes = [*notes, NotEstimable(tuple(unknown.values()))] if unknown else notes
    return Estimates(rows, found.n_rows, tuple(notes), level, tuple(weights), tuple(by))


def _answer_name(label: dict[str, Any], by: Sequence[str]) -> str:
    if "versus" in label:
        return _("{column} = {level} less {versus}", column=", ".join(by), **label)
    return " = ".join(filter(None, [", ".join(by), *label.values()]))


def _is_estimable(model: Model, columns: Sequence[Sequence[str]], jacobians: AnyArray) -> Mask:
    """Whether each answer, which changes these columns, is the same whichever redundant term is dropped.

    It is if its Jacobian (slots x scores) is orthogonal to the design's null vectors. In `treated * after | firm`, the
    firms' levels take in `treated`, and what is left of it is not its effect. A column that was dropped whole has no
    effect, but is taken to spoil no other's.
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
    vectors = vectors[:, [in_use.issuperset(design.owners[slot].columns) for slot in dropped]]
    by_slot = jacobians.swapaxes(1, 2)
    sizes = np.abs(by_slot) + 1e-4 * np.abs(by_slot).max(axis=2, keepdims=True)
    is_moved = np.abs(by_slot @ vectors) > 1e-6 * sizes @ np.abs(vectors)
    return np.asarray(~is_moved.any(axis=(1, 2)) & [in_use.issuperset(each) for each in columns])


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
    return [dropped for dropped, _slot in pairs], np.equal.outer(
        range(design.n_slots), [slot for _dropped, slot in pairs]
    ) * 1.0
