"""Intervals for the probabilities of several classes: by the delta method, on each class's log-odds."""

import numpy as np
from scipy.special import expit

from sureline.arrays import AnyArray, Matrix
from sureline.design.block import Block
from sureline.design.several import score_covariances
from sureline.families.multinomial import complements
from sureline.model.model import Model

TINY = 1e-300


def class_intervals(model: Model, block: Block, scores: Matrix, level: float) -> AnyArray:
    """Rows x classes x 2."""
    assert model.uncertainty is not None
    root, m = model.uncertainty.root_by_slot, model.layout.n_scores
    covariance, pairs = root @ root.T, [(a, b) for a in range(m) for b in range(a + 1)]
    intervals, done = np.empty((len(block), m + 1, 2)), 0
    for chunk in block.chunks(m * m + block.design.n_dense):
        rows = slice(done, done := done + len(chunk))
        with np.errstate(all="ignore"):
            shares = np.maximum(block.several.probabilities(scores[rows]), TINY)
            rest = complements(shares.T).T
            slopes = block.several.probability_slopes(scores[rows]) / (shares * rest)[:, :, None]
            spread = slopes @ score_covariances(chunk, covariance, pairs).transpose(2, 0, 1)
            reach = model.uncertainty.multiplier(level) * np.sqrt(np.maximum((spread * slopes).sum(axis=2), 0))
            intervals[rows] = expit(np.log(shares / rest)[:, :, None] + reach[:, :, None] * [-1, 1])
    return intervals
