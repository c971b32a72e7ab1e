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
    return "scaled"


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
