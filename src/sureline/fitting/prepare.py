"""From a table and a spec to a problem: make the first pass, choose the family, and check the target against it."""

import operator
from collections.abc import Callable
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.arrays import Mask
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import FAMILIES, Family
from sureline.fitting.designing import build_design
from sureline.fitting.frame import framed, survey_exposed
from sureline.fitting.limits import check_classes
from sureline.fitting.problem import Problem
from sureline.fitting.resolve import Resolved, columns_for, input_names, resolve
from sureline.fitting.rules import check_together
from sureline.fitting.weights import weight_kind_of, weights_are_trials
from sureline.formatting import format_number
from sureline.formula.tree import CONDITIONS, Node, call, column
from sureline.language import _, sentences
from sureline.notes.reading import Place
from sureline.sources.memory import common_unit
from sureline.spec import Spec
from sureline.table.rows import Rows
from sureline.table.survey import Dataset
from sureline.table.table import Table

MOST_CLASSES_WITH_A_UNIT = 10


def prepare(table: Table, spec: Spec, resolved: Resolved | None = None, scan_numbers: bool = True) -> Problem:
    """`resolved` is an earlier fit's formula, to be fitted again as it stands."""
    meaning = resolved or resolve(spec, table)
    data = survey_exposed(
        framed(table, columns_for(meaning.formula, table), meaning.roles),
        meaning.formula.offsets if spec.family and FAMILIES[spec.family].kind.is_count else (),
        drop_missing=spec.missing == "drop",
        count_classes=spec.family is None or FAMILIES[spec.family].kind.takes_labels,
        scan_numbers=scan_numbers,
        keep_columns=resolved is not None,
        named=meaning.named,
        absorbed=(*meaning.formula.absorbed, *meaning.formula.groups),
    )
    formula = resolve(spec, table, without=data.left_out).formula if data.left_out else meaning.formula
    family = choose_family(data, spec, formula.target) if formula.equation is None else FAMILIES["linear"]
    outcome = family.with_link(spec.link).outcome(data, spec, formula.intercept)
    family = outcome.family
    weight_kind = weight_kind_of(data, spec, family, meaning.roles.get("weight"))
    if resolved is None:  # a refit's options are our own
        check_together(spec, family, weight_kind)
    if weight_kind in ("precision", "sampling"):
        outcome = replace(outcome, weight_scale=data.n_rows / data.weight)
    inputs = input_names(table, spec, formula, meaning.roles)
    design = build_design(data, spec, formula, outcome)
    problem = Problem(data, spec, formula, meaning.roles, weight_kind, inputs, design, outcome)
    check_classes(problem.layout, outcome)
    if family.kind.requirement:
        check_targets(problem.rows, table.origin.locate)
        check_events(problem.rows, problem.sample)
    return problem


def choose_family(data: Dataset, spec: Spec, target: Node) -> Family:
    if "trials" in data.table.roles:
        return FAMILIES["binomial"]
    if spec.family not in (None, "logistic"):
        return FAMILIES[str(spec.family)]
    is_labelled = data.table.target.kind == "category" or spec.positive is not None or spec.learner == "perceptron"
    if not is_labelled and weights_are_trials(data, spec):
        return FAMILIES["proportion"]
    is_plain = target.op == "column" or (target.op == "I" and target.args[0].op in CONDITIONS)
    is_class = spec.family or is_labelled or (data.classes.distinct == 2 and is_plain)
    if spec.family is None and spec.positive is None:
        _check_not_measured(data)
    return FAMILIES["logistic" if is_class else "linear"]


def _check_not_measured(data: Dataset) -> None:
    """A data frame's 4.2 mm, 11.5 mm and so on are text, but not classes."""
    labels, name = list(data.classes.counts or ()), data.table.target.name
    if data.table.target.kind == "category" and len(labels) > MOST_CLASSES_WITH_A_UNIT and common_unit(labels):
        raise SurelineError(
            _(
                "The target {target!r} holds measurements as text, such as {text!r}. To fit them as numbers, write "
                "{term} in a formula. If they are classes, give {option}.",
                target=name,
                text=labels[0],
                term=call("I", column(name)).text(),
                option=option("model", "logistic"),
            )
        )


def check_targets(rows: Rows[Block], locate: Callable[[int], Place]) -> None:
    """Refuses the first row that the family cannot hold."""
    if faults := rows.sum(partial(_first_fault, locate=locate)):
        raise SurelineError(min(faults)[1])


def check_events(rows: Rows[Block], sample: Block) -> None:
    """Refuses counts that could all escape the same way, as a target of one class is refused."""
    if not sample.family.can_escape or _sides(sample).all():
        return
    falling, rising = rows.reduce(_sides, operator.or_)
    if falling and not rising:
        raise SurelineError(
            _(
                "{target!r} has no events in the rows used, so there is nothing to compare. Include rows that have "
                "some events.",
                target=sample.outcome.name,
            )
        )
    if not falling:
        raise SurelineError(
            _(
                "{target!r} has only successes in the rows used, so there is nothing to compare. Include rows that "
                "have some failures.",
                target=sample.outcome.name,
            )
        )


def _sides(block: Block) -> Mask:
    return np.array([(block.sign <= 0).any(), (block.sign >= 0).any()])


def _first_fault(block: Block, locate: Callable[[int], Place]) -> list[tuple[int, str]]:
    family, batch = block.family, block.batch
    with np.errstate(all="ignore"):
        faults = np.flatnonzero(~family.kind.holds(block.y, block.trials))
    for row in faults[:1].tolist():
        value, position = format_number(float(np.asarray(batch.target)[row]), 6), int(batch.positions[row])
        if family.kind.trials_role == "trials":
            value = _("{successes} out of {trials}", successes=value, trials=format_number(float(block.trials[row]), 6))
        is_share = family.kind.trials_role == "trials" and 0 < np.asarray(batch.target)[row] < 1
        remedy = (
            _(
                "For a proportion, give {weights} in place of {trials}.",
                weights=option("weights"),
                trials=option("trials"),
            )
            if is_share
            else _("Correct the row, or choose another model.")
        )
        fact = _("{target!r} is {value} in {row}.", target=block.outcome.name, value=value, row=locate(position))
        return [(position, sentences(fact, family.kind.requirement or "", remedy))]
    return []
