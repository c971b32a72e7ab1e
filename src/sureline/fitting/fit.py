"""From a table and a spec to a model: prepare, choose a recipe, estimate and conclude."""

from contextlib import suppress
from dataclasses import replace
from functools import partial

import numpy as np

from sureline.design.quadratic import NotFiniteError
from sureline.fitting.absorbed import with_absorbed_levels
from sureline.fitting.curves.recipe import estimate_curves, wants_curves
from sureline.fitting.draft import Draft
from sureline.fitting.frame import units_of
from sureline.fitting.limits import check_columns, check_penalised_size, check_unpenalised_size
from sureline.fitting.perceptron import fit_perceptron
from sureline.fitting.prepare import prepare
from sureline.fitting.problem import Problem
from sureline.fitting.resolve import Resolved
from sureline.fitting.results.conclude import draft_of, with_boundary
from sureline.fitting.ridge import keeps_covariance, with_default_penalty
from sureline.fitting.rules import NO_COVARIANCE, check_together
from sureline.fitting.straight.recipe import estimate_straight
from sureline.model import Model
from sureline.notes.outcomes import LackOfFit, ReplicatesMissed
from sureline.policy import POLICY
from sureline.solvers.solution import HigherMaximumError, NotConvergedError, solving
from sureline.spec import Spec
from sureline.table.survey import Dataset
from sureline.table.table import Table

MOST_RESTARTS = 20


def fit(table: Table, spec: Spec, resolved: Resolved | None = None) -> Model:
    """`resolved` is an earlier fit's formula, to be fitted again as it stands."""
    return drafted(table, spec, resolved)[0].finished()


def drafted(table: Table, spec: Spec, resolved: Resolved | None = None) -> tuple[Draft, Dataset]:
    """With the rows that were fitted, in the design's columns."""
    if spec.formula is None:
        check_columns(table, spec)
    with solving():
        if _can_skip_scan(table, spec):
            with suppress(NotFiniteError):
                return _drafted(prepare(table, spec, resolved, scan_numbers=False), table)
        return _drafted(prepare(table, spec, resolved), table)


def _can_skip_scan(table: Table, spec: Spec) -> bool:
    """Scanning a large array for NaN costs as much as fitting it, and the fit's own passes notice one anyway."""
    large = table.whole is not None and len(table.whole) * table.whole.width > POLICY.small_cells
    return large and spec.learner == "regression" and spec.formula is None


def _with_units(table: Table, model: Model) -> Model:
    of_roles = {name for node in model.roles.values() for name in node.columns}
    units = {name: unit for name, unit in units_of(table).items() if name in of_roles}
    return replace(model, units=units) if units else model


def _drafted(problem: Problem, table: Table) -> tuple[Draft, Dataset]:
    draft = _by_recipe(problem)
    if not np.isfinite(draft.model.user_coef).all():
        raise NotFiniteError
    return draft.now(partial(_with_units, table)).later(partial(_with_shape_or_boundary, problem)), problem.data


def _by_recipe(problem: Problem) -> Draft:
    """Refuses a problem that is too large for its recipe. Those that are slow to import load only when needed."""
    asked = problem.spec
    if problem.formula.equation is not None:
        from sureline.fitting.equations.recipe import fit_equation

        return Draft(fit_equation(problem))
    if problem.design.random:
        from sureline.fitting.mixed import draft_mixed

        return draft_mixed(problem)
    if asked.learner == "regression" and not (wants_curves(problem) or problem.formula.absorbed):
        problem, note = with_default_penalty(problem)
        if problem.spec.alpha != 0:
            if not keeps_covariance(problem):
                check_penalised_size(problem.layout, problem.design)
                check_together(problem.spec, also=[NO_COVARIANCE])
            elif problem.spec.alpha != "auto":  # a ridge of a given size can simply be factored
                return _by_newton(problem)
            from sureline.fitting.penalised import fit_penalised

            return Draft(fit_penalised(problem, asked, note))
    check_unpenalised_size(problem.layout, problem.outcome, problem.design)
    return Draft(fit_perceptron(problem)) if asked.learner == "perceptron" else _by_newton(problem)


def _with_shape_or_boundary(problem: Problem, model: Model) -> Model:
    is_missed = any(isinstance(note, LackOfFit | ReplicatesMissed) for note in model.findings.notes)
    if is_missed and model.findings.method == "ols" and len(model.design.columns) == len(model.design.numbers) == 1:
        from sureline.fitting.equations.diagnose import with_shape_named

        return with_shape_named(model, problem)
    return with_boundary(model)


def _by_newton(problem: Problem) -> Draft:
    """The straight recipe or that for curves, beside any absorbed levels. Least squares is Newton's single step.

    Firth's likelihood can have several maxima. If a profile meets a higher one, the fit starts again from there.
    """
    recipe = estimate_curves if wants_curves(problem) else estimate_straight
    problem = problem.with_elimination() if problem.spec.alpha == 0 else problem
    for _restart in range(MOST_RESTARTS):
        estimate = with_absorbed_levels(recipe, problem)
        try:
            return draft_of(estimate)
        except HigherMaximumError as higher:
            problem = replace(problem, start=higher.coef, outcome=estimate.problem.outcome)
    raise NotConvergedError
