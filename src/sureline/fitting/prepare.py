"""From a table and a spec to a problem: make the first pass, and settle what the spec left to the data."""

from dataclasses import replace

from sureline.families import FAMILIES
from sureline.fitting.designing import build_design
from sureline.fitting.family_choice import choose_family
from sureline.fitting.frame import framed, survey_exposed
from sureline.fitting.limits import check_classes
from sureline.fitting.problem import Problem
from sureline.fitting.resolve import Resolved, columns_for, input_names, resolve
from sureline.fitting.rules import check_together
from sureline.fitting.targets import check_events, check_targets
from sureline.fitting.weights import weight_kind_of
from sureline.spec import Spec
from sureline.table.table import Table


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
