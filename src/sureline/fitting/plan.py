"""Which recipe fits a problem, and whether it gets a penalty by default. Importing this module does not load numba."""

import math
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from sureline.arrays import Vector
from sureline.design.design import Design
from sureline.fitting.curves.recipe import wants_curves
from sureline.fitting.designing import build_design
from sureline.fitting.limits import check_penalised_size, check_unpenalised_size
from sureline.fitting.problem import Problem
from sureline.fitting.rules import NO_COVARIANCE, check_together
from sureline.notes.fit import MoreTermsThanRows
from sureline.policy import POLICY
from sureline.table.batch import Batch, SparseNumbers

LEAST_TUNED_ROWS = 3  # two points give their line
COPIES_MATTER_FROM = 12  # numbers in a row


class Plan(NamedTuple):
    problem: Problem
    # The last follows a path of penalties.
    recipe: Literal["perceptron", "curves", "equation", "mixed", "straight", "path"]
    note: MoreTermsThanRows | None = None  # why the problem has a penalty that was not asked for


def plan(problem: Problem) -> Plan:
    """Refuses a problem that is too large for its recipe, or whose options that recipe cannot honour."""
    if problem.formula.equation is not None:
        return Plan(problem, "equation")
    if problem.design.random:
        return Plan(problem, "mixed")
    is_straight = problem.spec.learner == "regression" and not wants_curves(problem)
    may_penalise = is_straight and not problem.formula.absorbed
    problem, note = _with_default_penalty(problem) if may_penalise else (problem, None)
    spec = problem.spec
    if spec.alpha == 0 or not may_penalise:
        check_unpenalised_size(problem.layout, problem.outcome, problem.design)
        return Plan(problem, "straight" if is_straight else "perceptron" if spec.learner == "perceptron" else "curves")
    if keeps_covariance(problem):  # a ridge of a given size can then simply be factored
        return Plan(problem, "path" if spec.alpha == "auto" else "straight", note)
    check_penalised_size(problem.layout, problem.design)
    check_together(spec, also=[NO_COVARIANCE])
    return Plan(problem, "path", note)


def _with_default_penalty(problem: Problem) -> tuple[Problem, MoreTermsThanRows | None]:
    """A tuned ridge, if nothing else was asked for and there are more terms than rows."""
    spec, design = problem.spec, problem.design
    if spec.alpha != 0 or spec.firth is True:
        return problem, None
    n_terms = count_terms(design)
    n_numbers = design.n_dense + design.n_unlisted - (not design.intercept)
    is_wide = n_terms > max(problem.n, problem.data.n_rows)
    if not is_wide and (n_numbers < COPIES_MATTER_FROM or not problem.data.is_small):
        return problem, None
    n_rows = _different_rows(problem, n_terms)
    if n_rows < LEAST_TUNED_ROWS or (not is_wide and n_numbers <= n_rows):
        return problem, None
    spec = replace(spec, alpha="auto")
    if not design.is_plain:  # then the penalty depends on the centres
        design = build_design(problem.data, spec, problem.formula, problem.outcome)
    return replace(problem, spec=spec, design=design), MoreTermsThanRows(n_terms, n_rows)


def count_terms(design: Design) -> int:
    return len(design.candidates) - sum(len(term.empty) for term in design.coded)


def _different_rows(problem: Problem, enough: int) -> int:
    """Copies of a row settle no more than it does. Counting stops at `enough`."""
    if not problem.data.is_small:
        return problem.data.n_rows
    sample = problem.sample
    head = sample.batch.take(slice(2 * enough))
    if any(len(set(values.tolist())) >= enough for values in (sample.y[: 2 * enough], *_first_numbers(head))):
        return enough
    # Single precision hides the rounding of a product, which depends on where the row is.
    mixed = sample.matvec(np.cos(np.outer(np.arange(problem.design.n_slots), [1, math.e]))).astype(np.float32)
    return len(np.unique(np.column_stack([mixed, sample.y]), axis=0))


def _first_numbers(batch: Batch) -> list[Vector]:
    return [] if isinstance(batch.numbers, SparseNumbers) else list(batch.numbers[:8])


def keeps_covariance(problem: Problem) -> bool:
    """Whether it is a ridge with so few terms that their covariance is kept."""
    is_light = problem.spec.alpha == "auto" or isinstance(problem.data.sample.numbers, SparseNumbers)
    most = POLICY.banded_terms if is_light else POLICY.most_terms + 1
    size = problem.layout.copies * len(problem.design.candidates)
    return not problem.spec.l1_ratio and not problem.design.n_unlisted and size <= most
