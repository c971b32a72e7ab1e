"""Which errors a fit gets, and their covariance."""

import operator
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.fitting.results.sandwich import clustered_uncertainty, model_uncertainty, robust_uncertainty, sizes
from sureline.fitting.results.statistics import Statistics
from sureline.inference.uncertainty import Uncertainty
from sureline.language import _
from sureline.model.findings import Errors

# The squared coefficient of variation of the counts' sizes, up to which scaled errors reject at most 8% of true nulls.
UNEVEN = 0.15


def choose_errors(statistics: Statistics) -> Errors:
    problem = statistics.estimate.problem
    if statistics.estimate.mixed:
        return statistics.estimate.mixed.errors
    if "cluster" in problem.roles:
        return "cluster"
    asked, is_sampled = problem.spec.errors, problem.weight_kind == "sampling"
    if asked == "scaled" and not statistics.has_dispersion:
        raise SurelineError(
            _(
                "A row of one trial or one class cannot be overdispersed, so {option} has no meaning here. Omit it, "
                "or use {robust}.",
                option=option("errors", "scaled"),
                robust=option("errors", "robust"),
            )
        )
    if asked != "auto" or is_sampled:
        return "robust" if asked == "auto" else asked
    if problem.earlier is not None and problem.earlier.meat is not None:
        return "robust"
    if not statistics.is_overdispersed:
        return "model"
    if problem.spec.inference == "profile":
        raise SurelineError(
            _(
                "The counts are overdispersed, so the intervals of {option} would be too narrow. Omit it.",
                option=option("inference", "profile"),
            )
        )
    # One factor cannot scale extra spread that grows with a count's size. An update cannot begin a sandwich.
    return "robust" if problem.earlier is None and _has_uneven_sizes(statistics) else "scaled"


def is_robust_for_overdispersion(problem: Problem, errors: Errors) -> bool:
    """Rather than because the user asked, or for sampling weights."""
    return errors == "robust" and problem.spec.errors == "auto" and problem.weight_kind != "sampling"


def _has_uneven_sizes(statistics: Statistics) -> bool:
    estimate = statistics.estimate
    moments = partial(_size_moments, estimate.solution.coef, estimate.problem.weight_kind == "count")
    count, total, squares = estimate.problem.rows.reduce(moments, operator.add)
    return bool(count * squares > (1 + UNEVEN) * total**2)


def _size_moments(coef: Vector, weights_count: bool, block: Block) -> Vector:
    copies = block.copies if weights_count else np.ones(len(block))
    each = sizes(coef, weights_count, block)
    return np.array([copies.sum(), copies @ each, copies @ each**2])


def uncertainty_of(statistics: Statistics, errors: Errors) -> Uncertainty | None:
    """None where the dispersion is needed, and no residual is left to tell it."""
    if statistics.estimate.mixed:
        return statistics.estimate.mixed.uncertainty
    problem = statistics.estimate.problem
    df = statistics.df if problem.family.estimates_dispersion or errors == "scaled" else None
    if df == 0:
        return None
    dispersion = 1.0 if df is None else statistics.pearson / df
    if errors in ("model", "scaled"):
        return model_uncertainty(statistics, dispersion, df)
    if errors == "robust":
        return robust_uncertainty(statistics, dispersion, df)
    return clustered_uncertainty(statistics, dispersion)
