"""A formula's design for one dataset: its levels, centres and scales."""

import operator
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import chain

import numpy as np

from sureline.arrays import Mask, Matrix, Vector, larger
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.quadratic import NotFiniteError
from sureline.design.terms import Coded, Term, code_terms
from sureline.design.units import standardised
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import Outcome
from sureline.families.kinds import find_class
from sureline.fitting.curves.terms import check_groups
from sureline.fitting.frame import as_fitted, evaluated, require_numbers
from sureline.fitting.groupings import with_groupings
from sureline.fitting.limits import check_terms, check_units, most_terms
from sureline.formula.tree import Formula, Node, call, features_and_group, straight_products
from sureline.language import _, sentences
from sureline.names import find_column, listed
from sureline.spec import Spec
from sureline.table.batch import Batch, Label, SparseNumbers
from sureline.table.labels import label_text, label_texts
from sureline.table.survey import Dataset, middle_and_spread, pilot, power_of_two_near
from sureline.table.table import Column, Table

_FLAGS = (("False", "True"), ("FALSE", "TRUE"), ("false", "true"))


def build_design(data: Dataset, spec: Spec, formula: Formula, outcome: Outcome) -> Design:
    """The straight terms. A curve starts as its straight part, and its recipe adds the bases."""
    table = data.table
    if table.n_unlisted:
        return Design((), (), formula.intercept, n_unlisted=table.n_unlisted)
    products = straight_products(formula.all_terms)
    levels = _levels(data, spec, outcome)
    design = _without_terms(table, formula, levels)
    check_groups(formula, levels, max(data.weight, data.n_rows))
    coded = {
        factor: levels[factor.columns[0]]
        for term in (*products, *formula.random_terms)
        for factor in term
        if factor.op == "C" or (factor.op == "column" and factor.value not in design.numbers)
    }
    terms = code_terms(products, coded, formula.intercept)
    terms[: len(formula.absorbed)] = _absorbed_terms(data, formula.absorbed, levels)
    check_terms(terms, most_terms(spec, sum(term.size for term in terms), data.n_rows), spec.alpha != 0)
    bars = {bar: code_terms(bar.terms, coded, bar.intercept) for bar in formula.random}
    expressions = list(dict.fromkeys(n.expression for term in chain(terms, *bars.values()) for n in term.numbers))
    check_arithmetic(data, [each for each in (*expressions, *formula.offsets) if each.op != "column"], formula, design)
    values = partial(_values, expressions=expressions, design=design)
    # A ridge penalty is on the centred terms, so then the centres of products matter and must be the means.
    on_means = spec.learner != "curve" and spec.alpha != 0 and not spec.l1_ratio and not all(map(_is_lone, products))
    centers, spreads = _centers_and_spreads(data, values, on_means)
    centred = zip(centers.tolist(), power_of_two_near(spreads).tolist(), strict=True)
    uncentred = power_of_two_near(np.maximum(spreads, np.abs(centers))).tolist()
    units = dict(zip(expressions, centred, strict=True)), dict(zip(expressions, uncentred, strict=True))
    design = replace(design, terms=standardised(terms, formula.intercept, *units, as_written=spec.l1_ratio > 0))
    check_units(design.terms, outcome)
    if bars:  # centring a slope would change which effects are uncorrelated
        effects = {b: standardised(t, b.intercept and b.correlated, *units, not b.correlated) for b, t in bars.items()}
        design = with_groupings(data, design, outcome, effects, levels)
    return _with_empty_cells(data, design, outcome)


def _without_terms(table: Table, formula: Formula, levels: Mapping[str, tuple[str, ...]]) -> Design:
    """Enough to work out the arithmetic, whose values give the terms their centres and scales."""
    factors = chain(*formula.terms, *formula.random_terms, formula.offsets)
    labels = [(node.columns[0], str(node.value)) for each in factors for node in each.walk() if node.op == "label"]
    tested = tuple(Coded(name, levels[name]) for name in dict(labels))
    design = Design(as_fitted(table), (), formula.intercept, formula.offsets, table.origin.from_files, tested=tested)
    for name, label in labels:
        if design.level_indexes[name].find(label) < 0:
            fault = _("No row has {column} = {label!r}.", column=name, label=label)
            raise SurelineError(sentences(fault, _("It has {names}.", names=listed(map(repr, levels[name]), 20))))
    return design


def _absorbed_terms(data: Dataset, names: Sequence[str], levels: Mapping[str, tuple[str, ...]]) -> list[Term]:
    """The one with the most levels is eliminated."""
    counts = {column.name: each for column, each in zip(data.table.categories, data.levels, strict=True)}
    # A flag of one value is not given its other level, as it is in a term.
    seen = {name: levels[name] if len(counts[name]) > 1 else tuple(label_texts(counts[name])) for name in names}
    largest = max(names, key=lambda name: len(seen[name]), default=None)
    return [Term((), (Coded(name, seen[name], False),), eliminated=name == largest, absorbed=True) for name in names]


def _is_lone(factors: Sequence[Node]) -> bool:
    return len(factors) == 1 and factors[0].op not in ("^", "s")


def _levels(data: Dataset, spec: Spec, outcome: Outcome) -> dict[str, tuple[str, ...]]:
    """Each category's, with the reference first."""
    columns = {column.name: column for column in data.table.categories}
    levels = {name: in_order(counts, columns[name]) for name, counts in zip(columns, data.levels, strict=True)}
    for typed, wanted in spec.reference.items():
        used = list(dict.fromkeys([*(each.name for each in data.table.features), outcome.name]))
        try:
            name = find_column(typed, used)
        except SurelineError as error:
            fault = _("{option} takes a column that the model uses.", option=option("reference"))
            raise SurelineError(sentences(fault, error.args[0])) from None
        if name in levels:
            levels[name].insert(0, levels[name].pop(find_class(wanted, levels[name], columns[name])))
        elif name != outcome.name or outcome.classes is None:
            fault = _(
                "{option} picks a level, but {column!r} is fitted as numbers. Write C({column}) in a formula.",
                option=option("reference"),
                column=name,
            )
            others = _("Or choose among {columns}.", columns=listed(map(repr, levels)))
            raise SurelineError(sentences(fault, others if levels else ""))
    return {name: tuple(each) for name, each in levels.items()}


def in_order(counts: Counter[Label], column: Column) -> list[str]:
    """As declared; or else numbers by size, and text by code point."""
    if len(counts) == 1 and (flags := next((pair for pair in _FLAGS if label_text(*counts) in pair), None)):
        return list(flags)  # like a column of zeros, it loses its term, but rows of the other value can be predicted
    kinds = set(map(type, counts))
    texts = sorted(label_texts(counts)) if any(issubclass(each, str) for each in kinds) else label_texts(sorted(counts))
    texts = list(dict.fromkeys(texts)) if len(kinds) > 1 else texts  # 1 and "1" are one level
    declared = {level: k for k, level in enumerate(column.levels)}
    return sorted(texts, key=lambda level: declared.get(level, len(declared))) if declared else texts


def check_arithmetic(data: Dataset, expressions: list[Node], formula: Formula, design: Design) -> None:
    labels = {column.name: column for column in data.table.categories if column.name not in design.numbers}
    curves = (call("s", *features_and_group(curve)[0]) for curve in formula.curves)
    for expression in (*expressions, *formula.offsets, *curves):
        require_numbers(expression, labels)
    if expressions:
        check = partial(evaluated, places=design.numbers, locate=data.table.origin.locate, labels=design.labels)
        data.table.rows.sum(lambda batch: len([check(each, batch) for each in expressions]))


def _values(batch: Batch, expressions: Sequence[Node], design: Design) -> Matrix:
    if [each.value for each in expressions] == list(design.numbers):
        return batch.number_matrix()
    values = [each.on(batch, design.numbers, design.labels) for each in expressions]
    return np.reshape(values, (len(expressions), len(batch)))


def _centers_and_spreads(data: Dataset, values: Callable[[Batch], Matrix], on_means: bool) -> tuple[Vector, Vector]:
    if isinstance(data.sample.numbers, SparseNumbers):  # centring would fill it
        return np.zeros(data.sample.width), data.table.rows.reduce(_largest, larger)
    centers, spreads = middle_and_spread(values(pilot(data)), centred=True)
    # A column can look constant in a few rows without being so.
    furthest = partial(_furthest, values=values, centers=centers)
    if not spreads.all():
        spreads = np.where(spreads > 0, spreads, furthest(data.sample))
    if not spreads.all() and not data.is_small:
        spreads = np.where(spreads > 0, spreads, data.table.rows.reduce(furthest, larger))
    if not np.isfinite(centers.sum() * 0 + spreads.sum() * 0):
        raise NotFiniteError
    if on_means:
        centers = centers + data.table.rows.sum(partial(_sums, values=values, centers=centers)) / data.weight
    return centers, spreads


def _largest(batch: Batch) -> Vector:
    assert isinstance(batch.numbers, SparseNumbers)
    low, high = batch.numbers.ends()
    return np.maximum(-low, high)


def _furthest(batch: Batch, values: Callable[[Batch], Matrix], centers: Vector) -> Vector:
    return np.asarray(np.abs(values(batch) - centers[:, None]).max(axis=1, initial=0))


def _sums(batch: Batch, values: Callable[[Batch], Matrix], centers: Vector) -> Vector:
    offsets = values(batch) - centers[:, None]
    return np.asarray(offsets.sum(axis=1) if batch.weight is None else offsets @ batch.weight)


def _with_empty_cells(data: Dataset, design: Design, outcome: Outcome) -> Design:
    if not any(term.categories[1:] for term in design.terms):
        return design
    seen = occupied(Block(design, outcome, data.sample))
    if not seen.all() and not data.is_small:
        seen = data.table.rows.map(partial(Block, design, outcome)).reduce(occupied, operator.or_)
    return design.with_empty_cells(seen)


def occupied(block: Block) -> Mask:
    design = block.design
    seen = np.arange(design.n_slots) < design.n_dense
    for term in design.coded:
        seen[design.slots[term].start + block.cells(term)] = True
    return seen
