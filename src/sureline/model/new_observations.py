"""Where a new count or amount will fall: in a negative binomial or gamma distribution with the right two moments."""

import numpy as np
from scipy import special

from sureline.arrays import Matrix, Vector
from sureline.model.model import Model

LEAST_SPREAD = 1e-9


def observation_bounds(model: Model, scores: Vector, variance: Vector, weight: Vector | float, level: float) -> Matrix:
    """Rows x 2. `variance` is that of the scores, and `weight` a row's precision."""
    assert model.uncertainty is not None
    outcome, dispersion = model.outcome, model.findings.goodness.dispersion or 1.0
    if model.weight_kind == "precision":
        weight = weight * outcome.weight_scale
    # Student's t, where the dispersion is estimated, lengthens the tails.
    tails = special.ndtr(model.uncertainty.multiplier(level) * np.array([[-1], [1]]))
    mean = outcome.mean(scores)
    if model.family.estimates_dispersion:
        spread = np.maximum(dispersion / weight * (1 + variance) + variance, LEAST_SPREAD)  # variance / mean^2
        return np.asarray(special.gammaincinv(1 / spread, tails) * mean * spread).T
    from scipy.stats import nbinom  # slow to import

    excess = dispersion / weight * (1 + outcome.shape * mean * (1 + variance)) + mean * variance - 1
    excess = np.maximum(excess, LEAST_SPREAD)  # variance / mean - 1
    return np.asarray(nbinom.ppf(tails, np.maximum(mean, 1e-300) / excess, 1 / (1 + excess))).T
