"""Which errors a fit gets, and their covariance."""

import math
import operator
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.problem import Problem
from sureline.fitting.results.small_sample import corrected, sizes
from sureline.fitting.results.statistics import Statistics
from sureline.inference.level_sandwich import LevelClusters, at_least, without_levels
from sureline.inference.sandwich import (
    cluster_meat,
    cluster_sums,
    penalty_meat,
    robust_level_root,
    robust_meat,
    sandwich_root,
)
from sureline.inference.uncertainty import Uncertainty
from sureline.linalg.root import BlockedRoot
from sureline.model.findings import Errors

# The squared coefficient of variation of the counts' sizes, up to which scaled errors reject at most 8% of true nulls.
UNEVEN = 0.15


def choose_errors(statistics: Statistics) -> Errors:
    problem = statistics.estimate.problem
    if "cluster" in problem.roles:
        return "cluster"
    asked, is_sampled = problem.spec.errors, problem.weight_kind == "sampling"
    if asked == "scaled" and not statistics.has_dispersion:
        raise SurelineError(
            f"A row of one trial or one class cannot be overdispersed, so {option('errors', 'scaled')} has no meaning "
            f"here. Omit it, or use {option('errors', 'robust')}."
        )
    if asked != "auto" or is_sampled:
        return "robust" if asked == "auto" else asked
    if not statistics.is_overdispersed:
        return "model"
    if problem.spec.inference == "profile":
        raise SurelineError(
            f"The counts are overdispersed, so the intervals of {option('inference', 'profile')} would be too narrow. "
            f"Omit it for scaled errors, or give {option('errors', 'model')} to have them anyway."
        )
    # One factor cannot scale extra spread that grows with a count's size. An update has no rows for a sandwich.
    return "robust" if problem.earlier is None and _has_uneven_sizes(statistics) else "scaled"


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
    problem, solution = statistics.estimate.problem, statistics.estimate.solution
    factor = solution.factor
    usual, df = 1.0, statistics.df if problem.family.estimates_dispersion or errors == "scaled" else None
    if df == 0:
        return None
    dispersion = 1.0 if df is None else statistics.pearson / df
    if errors in ("model", "scaled"):
        root = factor.inverse if df is None else factor.inverse * math.sqrt(dispersion)
        return Uncertainty(factor.free, root, factor.n_slots, df)
    weights_count = problem.weight_kind == "count"
    # Separated rows have next to no residuals, which a sandwich would take for certainty.
    is_separated = statistics.estimate.separation not in (None, "none")
    if problem.design.eliminated:
        if errors == "robust":
            split = robust_level_root(problem.rows, solution, weights_count, dispersion)
        else:
            split, usual, df = _clustered_with_levels(statistics)
        split = at_least(split, factor) if is_separated else split
        return corrected(statistics, Uncertainty(factor.free, split, factor.n_slots, df), usual)
    if errors == "robust":
        meat = robust_meat(problem.rows, solution, weights_count, not problem.family.several_scores, dispersion)
    else:
        meat, usual, df = _clustered(statistics)
    if statistics.estimate.bias is not None:
        meat = meat + dispersion * factor.root.T @ (statistics.estimate.bias @ factor.root)
    elif statistics.estimate.edf < len(factor.free) - 1e-6:
        meat = meat + dispersion * penalty_meat(problem.rows, solution)
    root = sandwich_root(solution, meat, is_separated)
    return corrected(statistics, Uncertainty(factor.free, root, factor.n_slots, df), usual)


def _clustered(statistics: Statistics) -> tuple[Matrix, float, float]:
    problem = statistics.estimate.problem
    meat, count = cluster_meat(problem.rows, statistics.estimate.solution, problem.data.table.origin.labels)
    usual = _correction(problem, count, problem.n, statistics.df)
    return meat * usual, usual, count - 1.0


def _clustered_with_levels(statistics: Statistics) -> tuple[BlockedRoot, float, float]:
    """As in fixest, absorbed levels of one row are left out, and levels within clusters cost no degrees of freedom."""
    problem, solution = statistics.estimate.problem, statistics.estimate.solution
    factor, rows, n, df = solution.factor, problem.rows, problem.n, statistics.df
    if (lone := statistics.lone_levels) is not None:
        rows, n = rows.map(partial(without_levels, levels=lone)), n - np.count_nonzero(lone)
    clusters = LevelClusters(factor, cluster_sums(rows, solution, problem.data.table.origin.labels))
    if problem.design.absorbed and clusters.hold_the_levels:
        df = n - len(factor.rest.free) - 1
    correction = _correction(problem, count := len(clusters.sums.keys), n, df)
    if problem.design.absorbed:
        root = clusters.absorbed_root(correction, statistics.dispersion or 1.0)
    else:
        root = clusters.root() * math.sqrt(correction)
    return root[factor.free], correction, count - 1.0


def _correction(problem: Problem, count: int, n: float, df: float) -> float:
    name = problem.roles["cluster"].name
    if name in problem.formula.target.columns:
        raise SurelineError(f"{name!r} is the target, so it cannot also mark the clusters. Choose another column.")
    if count < 2:
        raise SurelineError(
            f"Every row has the same {name!r}, and one cluster cannot show how clusters vary. "
            f"Omit {option('cluster')}, or give a column that tells them apart."
        )
    return count / (count - 1) * ((n - 1) / df if problem.family.is_quadratic else 1)
