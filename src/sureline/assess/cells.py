"""A model's columns and their levels, the values that a question sets them to, and the cells of a nested design."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np

from sureline.assess.averages import Setting
from sureline.doors import door, number, option
from sureline.errors import SurelineError
from sureline.fitting.subset import typed_number
from sureline.formatting import Kind, format_amount, format_value
from sureline.formula.tree import LOG_BASES, column
from sureline.language import _, sentences
from sureline.model import Model
from sureline.names import find_column, listed
from sureline.notes import Note
from sureline.notes.answers import FarSetting
from sureline.table.batch import Batch
from sureline.table.labels import LabelIndex
from sureline.table.table import Table

Levels = dict[str, str | float]  # of one column, by their text
Columns = str | Sequence[str] | Mapping[str, Any]  # names, or for each the values to take as its levels
COMMAS = r"\s*[,、，]\s*"


def features_of(model: Model) -> list[str]:
    names = dict.fromkeys(name for term in model.design.terms for name in term.columns)
    return [name for name in names if name not in model.formula.absorbed]


def find_feature(wanted: str, names: Sequence[str]) -> str:
    """Like `find_column`, but its error speaks of the model, since the table may well have that column."""
    try:
        return find_column(wanted, names)
    except SurelineError:
        others = _("It has {names}.", names=listed(map(repr, names), 20)) if names else _("It has none at all.")
        raise SurelineError(sentences(_("The model has no feature {name!r}.", name=wanted), others)) from None


def levels_of(model: Model, name: str, given: Iterable[Any] | None = None) -> Levels:
    """Those `given`, or else all, with the reference first. A number has none of its own, unless it is 0 or 1."""
    known = model.design.levels.get(name)
    if given is None:
        if known is not None:
            return {level: level for level in known}
        return {"0": 0.0, "1": 1.0} if model.extents[name].is_indicator else {}
    if known is None:
        kind = kind_of(model, name)
        return {format_value(value, kind, 15): value for value in (typed_number(name, each, kind) for each in given)}
    return {known[place]: known[place] for place in find_levels(name, given, known)}


def codes_of(model: Model, name: str) -> list[float]:
    """A category's codes, or the two values of a column such as 0/1. Other numbers have none."""
    if name in model.design.levels:
        return list(range(len(model.design.levels[name])))
    extent = model.extents[name]
    return [extent.low, extent.high] if extent.is_binary else []


def value_text(model: Model, name: str, value: float, more_digits: int = 0) -> str:
    """Of a number or a level's code."""
    if name in model.design.levels:
        return model.design.levels[name][int(value)]
    extent = model.extents[name]
    return format_amount(float(value), kind_of(model, name), 15 if extent.is_binary else extent.digits + more_digits)


def is_logged(model: Model, name: str) -> bool:
    """Whether the model knows this column only through its logarithm."""
    nodes = [node for term in model.design.terms for each in term.numbers for node in each.expression.walk()]
    logged = sum(node.op in LOG_BASES and node.args == (column(name),) for node in nodes)
    return 0 < logged == nodes.count(column(name))


def find_levels(name: str, labels: Iterable[Any], known: Sequence[str]) -> list[int]:
    """Where each is among those `known`."""
    index, places = LabelIndex(known, loose=True), []
    for each in labels:
        if (place := index.find(each)) < 0:
            fault = _("The model has no level {level!r} of {column!r}.", level=each, column=name)
            raise SurelineError(sentences(fault, _("It has {names}.", names=listed(map(repr, known), 20))))
        places.append(place)
    return places


def chosen_levels(model: Model, asked: Columns | None, keyword: str) -> dict[str, Levels]:
    """By column. As on the command line, a name may bring its values with it: day=0,7,21."""
    features = features_of(model)
    settable = [*features, *(name for each in model.design.offsets for name in each.columns if keyword == "at")]
    if not isinstance(asked, Mapping):
        names = asked if isinstance(asked, Iterable) and not isinstance(asked, str) else [asked] * (asked is not None)
        parts = ([each] if each in settable else re.split("[=＝]", str(each), maxsplit=1) for each in names)
        asked = {name: re.split(COMMAS, *values) if values else None for name, *values in parts}
    chosen = {}
    for typed, given in asked.items():
        if typed in model.formula.absorbed:
            raise SurelineError(
                _("The levels of {column!r} are absorbed. Fit it as a term to compare them.", column=typed)
            )
        name = find_feature(str(typed), list(dict.fromkeys(settable)))
        is_several = given is None or (isinstance(given, Iterable) and not isinstance(given, str))
        chosen[name] = levels_of(model, name, given if is_several else [given])
        if keyword == "at" and len(chosen[name]) != 1:
            raise SurelineError(
                _(
                    "{option} takes one value of {column!r}. For several, use {within}.",
                    option=option("at"),
                    column=name,
                    within=option("within"),
                )
            )
        if not chosen[name] and given is not None:
            raise SurelineError(_("{option} lists no value of {column!r}.", option=option(keyword), column=name))
        if not chosen[name]:
            ends = [each if door() != "python" else number(each) for each in _ends(model, name)]
            raise SurelineError(
                _(
                    "{column!r} is a number, which has no levels. Give the values to take, as in {example}, or fit it "
                    "as C({column}) to make it a category.",
                    column=name,
                    example=option(keyword, {name: tuple(ends)}),
                )
            )
    return chosen


def extrapolations(model: Model, chosen: Mapping[str, Levels]) -> list[Note]:
    notes: list[Note] = []
    for name in (each for each in chosen if each in features_of(model) and each not in model.design.levels):
        low, high = model.extents[name].low, model.extents[name].high
        if far := [text for text, value in chosen[name].items() if not low <= float(value) <= high]:
            notes.append(FarSetting(name, tuple(far), *_ends(model, name)))
    return notes


def _ends(model: Model, name: str) -> list[str]:
    return [format_value(each, kind_of(model, name)) for each in (model.extents[name].low, model.extents[name].high)]


def kind_of(model: Model, name: str) -> Kind:
    return next(each.kind for each in model.design.columns if each.name == name)


def nested_pairs(model: Model, table: Table) -> list[tuple[str, str]]:
    """Each outer column with an inner one, as farms with their pens."""
    design, dropped = model.design, set(model.findings.dropped_terms)
    terms = [term for term in design.terms if not term.numbers and not term.basis]
    coded = [{each.name for each in term.categories} for term in terms]
    labelled = [name for name in features_of(model) if any(name in each for each in coded)]
    with_empty_cells = [{each.name for each in term.categories} for term in design.terms if term.empty]
    redundant = {name for slot, own in design.names.items() if own in dropped for name in design.owners[slot].columns}

    def is_nested(outer: str, inner: str) -> bool:
        if any({outer, inner} <= each for each in with_empty_cells):  # farm / pen
            is_alone = any(outer in each and inner not in each for each in coded)
            return is_alone and all(outer in each for each in coded if inner in each)
        n_inner = len(design.levels[inner])
        if redundant.isdisjoint((outer, inner)) or {outer, inner} in coded or len(design.levels[outer]) >= n_inner:
            return False
        cells = _weights(model, table, [outer, inner])  # farm + pen, where each pen has one farm
        return len(cells) == len({cell[1] for cell in cells}) == n_inner

    return [pair for pair in permutations(labelled, 2) if is_nested(*pair)]


def nested_cells(
    model: Model, table: Table, pairs: Sequence[tuple[str, str]], names: Sequence[str]
) -> list[tuple[Setting, float]]:
    """Of these columns and all that the `pairs` nest with them: the cells that have rows, and their weights."""
    nest: set[str] = set()
    for _step in pairs:
        nest = nest.union(*(pair for pair in pairs if {*pair} & {*nest, *names}))
    columns = sorted(nest)
    return [
        ({name: model.design.levels[name][k] for name, k in zip(columns, cell, strict=True)}, weight)
        for cell, weight in sorted(_weights(model, table, columns).items() if columns else ())
    ]


def _weights(model: Model, table: Table, names: Sequence[str]) -> Counter[tuple[int, ...]]:
    return table.rows.sum(partial(_weights_in_batch, model, names))


def _weights_in_batch(model: Model, names: Sequence[str], batch: Batch) -> Counter[tuple[int, ...]]:
    block = model.block(batch).known_rows()
    block = block.take(np.isfinite(block.batch.number_matrix()).all(axis=0) & (block.weight > 0))
    cells, places = np.unique(np.column_stack([block.levels[name] for name in names]), axis=0, return_inverse=True)
    return Counter(dict(zip(map(tuple, cells.tolist()), np.bincount(places, block.weight).tolist(), strict=True)))
