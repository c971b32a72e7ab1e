"""Which errors a fit gets, and their covariance."""

import math

from sureline.doors import option
from sureline.errors import SurelineError
from sureline.fitting.results.statistics import Statistics
from sureline.inference.sandwich import robust_root
from sureline.inference.uncertainty import Uncertainty
from sureline.model.findings import Errors


def choose_errors(statistics: Statistics) -> Errors:
    problem = statistics.estimate.problem
    asked, is_sampled = problem.spec.errors, problem.weight_kind == "sampling"
    if is_sampled and (asked in ("model", "scaled") or problem.spec.inference == "profile"):
        other = option("inference", "profile") if asked in ("auto", "robust") else option("errors", asked)
        raise SurelineError(
            f"The weights are read as sampling weights, which need robust errors, so {other} cannot be used. "
            f"Omit it, or give {option('weight_kind', 'count')} if each weight counts rows."
        )
    return asked if asked != "auto" else "robust" if is_sampled else "model"


def uncertainty_of(statistics: Statistics, errors: Errors) -> Uncertainty | None:
    """None where the dispersion is needed, and no residual is left to tell it."""
    problem, solution = statistics.estimate.problem, statistics.estimate.solution
    factor = solution.factor
    df = statistics.df if problem.family.estimates_dispersion or errors == "scaled" else None
    if df == 0:
        return None
    if errors == "robust":
        root = robust_root(problem.rows, solution, problem.weight_kind == "count")
    else:
        root = factor.inverse if df is None else factor.inverse * math.sqrt(statistics.pearson / df)
    return Uncertainty(factor.free, root, factor.n_slots, df)
