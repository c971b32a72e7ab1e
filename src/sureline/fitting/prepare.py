"""From a table and a spec to a problem: make the first pass, and settle what the spec left to the data."""

from dataclasses import replace

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families import FAMILIES, MODELS
from sureline.fitting.absorbed import check_absorbed
from sureline.fitting.designing import build_design
from sureline.fitting.family_choice import choose_family
from sureline.fitting.frame import framed
from sureline.fitting.limits import check_classes
from sureline.fitting.problem import Problem
from sureline.fitting.resolve import Resolved, columns_for, input_names, resolve
from sureline.fitting.targets import check_events, check_targets
from sureline.fitting.weights import weight_kind_of
from sureline.names import listed
from sureline.spec import Spec
from sureline.table.survey import survey
from sureline.table.table import Table


def prepare(table: Table, spec: Spec, resolved: Resolved | None = None, scan_numbers: bool = True) -> Problem:
    """`resolved` is an earlier fit's formula, to be fitted again as it stands."""
    if spec.family is not None and spec.family not in MODELS:
        choices = listed(map(repr, ["auto", *MODELS, "curve", "perceptron"]), 20)
        raise SurelineError(f"{option('model')} is {spec.family!r}, but the models are {choices}.")
    meaning = resolved or resolve(spec, table)
    check_absorbed(spec, meaning.formula)
    data = survey(
        framed(table, columns_for(meaning.formula, table), meaning.roles),
        drop_missing=spec.missing == "drop",
        count_classes=spec.family is None or FAMILIES[spec.family].kind.takes_labels,
        scan_numbers=scan_numbers,
        keep_columns=resolved is not None,
        named=meaning.named,
        absorbed=meaning.formula.absorbed,
    )
    formula = resolve(spec, table, without=data.left_out).formula if data.left_out else meaning.formula
    outcome = choose_family(data, spec, formula.target).outcome(data, spec, formula.intercept)
    family = outcome.family
    check_absorbed(spec, formula, family)
    weight_kind = weight_kind_of(data, spec, family, meaning.roles.get("weight"))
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
