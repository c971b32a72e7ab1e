"""Keeping what an update will need. Most fits have it at hand."""

import numpy as np

from sureline.arrays import Matrix
from sureline.design.quadratic import starting_quadratic
from sureline.fitting.estimate import Estimate
from sureline.fitting.results.statistics import Statistics
from sureline.linalg.factor import eliminate
from sureline.linalg.gram import Gram
from sureline.model.findings import Errors
from sureline.model.memory import Curvature, Memory
from sureline.notes.penalty import MoreTermsThanRows
from sureline.policy import POLICY
from sureline.solvers.factor import row_triangle, row_weights
from sureline.solvers.rank import INFLATION_LIMIT
from sureline.solvers.theta import shape_slopes


def remember(statistics: Statistics, errors: Errors) -> Memory | None:
    """None for a fit that cannot be updated. `updating.refusals` says why."""
    estimate = statistics.estimate
    problem, solution = estimate.problem, estimate.solution
    is_exact, is_ridge = problem.family.is_quadratic, estimate.method == "ridge"
    if solution.sums is None or estimate.curves or _is_tuned_for_good(estimate) or errors not in ("model", "scaled"):
        return None
    if estimate.method == "firth" or (problem.design.absorbed and not is_exact):
        return None
    (at, sums), plain = solution.sums, None
    if is_ridge and not is_exact and problem.earlier is None:
        plain = Curvature.of(starting_quadratic(problem.rows, problem.design.n_slots).hessian)
    has_shape = problem.family.estimates_shape and problem.earlier is None
    return Memory(
        Curvature.of(sums.hessian, _triangle(estimate, sums.hessian) if is_exact else None),
        solution.loss,
        statistics.pearson if statistics.has_dispersion else 0.0,
        statistics.constant,
        statistics.has_dispersion,
        None if solution.information is None else Curvature.of(solution.information),
        sums.gradient + sums.hessian @ (solution.coef - at) if is_ridge else None,
        plain,
        by_shape=shape_slopes(problem.rows, solution.coef) if has_shape else None,
    )


def _is_tuned_for_good(estimate: Estimate) -> bool:
    """The default ridge of least squares lasts only until there are enough rows."""
    problem = estimate.problem
    is_default = any(isinstance(note, MoreTermsThanRows) for note in estimate.notes)
    return problem.spec.alpha == "auto" and not (is_default and problem.family.is_quadratic)


def _triangle(estimate: Estimate, gram: Gram) -> Matrix | None:
    """Where the fit itself needed QR."""
    problem, factor, width = estimate.problem, estimate.solution.factor, estimate.problem.design.n_narrow
    if factor.inflation <= INFLATION_LIMIT or problem.data.n_rows * width**2 >= POLICY.costly_qr_work:
        return None
    if len(factor.free) == len(gram) == width and estimate.method == "ols" and (np.diff(factor.free) > 0).all():
        return factor.triangle
    return row_triangle(problem.rows, np.arange(width), row_weights, eliminate(gram)[0])
