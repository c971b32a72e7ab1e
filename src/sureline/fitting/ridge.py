"""The ridge: when a fit gets one by default, and when it keeps its covariance. This module does not load numba."""

import math
from dataclasses import replace

import numpy as np

from sureline.design.design import Design
from sureline.fitting.designing import build_design
from sureline.fitting.problem import Problem
from sureline.notes.fit import MoreTermsThanRows
from sureline.policy import POLICY
from sureline.table.batch import SparseNumbers

LEAST_TUNED_ROWS = 3  # two points give their line
COPIES_MATTER_FROM = 12  # numbers in a row


def with_default_penalty(problem: Problem) -> tuple[Problem, MoreTermsThanRows | None]:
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
    sample, numbers = problem.sample, problem.data.sample.numbers
    columns = (sample.y, *(() if isinstance(numbers, SparseNumbers) else numbers[:8]))
    if any(len(set(values[: 2 * enough].tolist())) >= enough for values in columns):
        return enough
    # Single precision hides the rounding of a product, which depends on where the row is.
    mixed = sample.matvec(np.cos(np.outer(np.arange(problem.design.n_slots), [1, math.e]))).astype(np.float32)
    return len(np.unique(np.column_stack([mixed, sample.y]), axis=0))


def keeps_covariance(problem: Problem) -> bool:
    """Whether it is a ridge with so few terms that their covariance is kept."""
    is_light = problem.spec.alpha == "auto" or isinstance(problem.data.sample.numbers, SparseNumbers)
    most = POLICY.banded_terms if is_light else POLICY.most_terms + 1
    size = problem.layout.copies * len(problem.design.candidates)
    return not problem.spec.l1_ratio and not problem.design.n_unlisted and size <= most
