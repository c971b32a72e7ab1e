"""From a table and a spec to a problem: make the first pass, and settle what the spec left to the data."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import FAMILIES, Family
from sureline.fitting.designing import build_design
from sureline.fitting.frame import framed
from sureline.fitting.problem import Problem
from sureline.fitting.resolve import Resolved, columns_for, resolve
from sureline.formatting import format_number
from sureline.formula.tree import Node
from sureline.names import listed
from sureline.spec import Spec, WeightKind
from sureline.table.survey import Dataset, survey
from sureline.table.table import Table


def prepare(table: Table, spec: Spec, resolved: Resolved | None = None, scan_numbers: bool = True) -> Problem:
    """`resolved` is an earlier fit's formula, to be fitted again as it stands."""
    if spec.family is not None and spec.family not in FAMILIES:
        choices = listed(map(repr, ["auto", *FAMILIES, "curve", "perceptron"]), 20)
        raise SurelineError(f"{option('model')} is {spec.family!r}, but the models are {choices}.")
    meaning = resolved or resolve(spec, table)
    data = survey(
        framed(table, columns_for(meaning.formula, table), meaning.roles),
        drop_missing=spec.missing == "drop",
        count_classes=spec.family is None or FAMILIES[spec.family].takes_labels,
        scan_numbers=scan_numbers,
        keep_columns=resolved is not None,
        named=meaning.named,
    )
    formula = resolve(spec, table, without=data.left_out).formula if data.left_out else meaning.formula
    family = _family(data, spec, formula.target)
    outcome = family.outcome(data, spec, formula.intercept)
    weight_kind = _weight_kind(data, spec, family, meaning.roles.get("weight"))
    if weight_kind not in (None, "count"):
        outcome = replace(outcome, weight_scale=data.n_rows / data.weight)
    inputs = tuple(column.name for column in table.features)
    design = build_design(data, spec, formula, outcome)
    problem = Problem(data, spec, formula, meaning.roles, weight_kind, inputs, design, outcome)
    if family.requirement:
        problem.rows.reduce(partial(check_target, locate=table.origin.locate), lambda a, b: None)
    return problem


def check_target(block: Block, locate: Callable[[int], str]) -> None:
    for row in np.flatnonzero(~block.family.holds(block.y))[:1].tolist():
        raise SurelineError(
            f"{block.outcome.name!r} is {format_number(block.y[row] * block.outcome.scale, 6)} in "
            f"{locate(int(block.batch.positions[row]))}, but a {block.family.name} model needs "
            f"{block.family.requirement}. Correct the row, or choose another model."
        )


def _family(data: Dataset, spec: Spec, target: Node) -> Family:
    if spec.family is not None:
        return FAMILIES[spec.family]
    is_labelled = data.table.target.kind == "category" or spec.positive is not None or spec.learner == "perceptron"
    return FAMILIES["logistic" if is_labelled or (data.classes.distinct == 2 and target.op == "column") else "linear"]


def _weight_kind(data: Dataset, spec: Spec, family: Family, weights: Node | None) -> WeightKind | None:
    if weights is None:
        if spec.weight_kind != "auto":
            raise SurelineError(f"{option('weight_kind')} says what weights mean, but there are none. Give weights.")
        return None
    if spec.weight_kind != "auto":
        return spec.weight_kind
    # 1 / x^2 is no count, even where it happens to be whole.
    is_count = not data.fractional_weights and not any(each.op in ("/", "^") for each in weights.walk())
    return "count" if is_count else family.fractional_weights
