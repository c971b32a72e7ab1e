"""Intervals for the probabilities of several classes: by the delta method, on each class's log-odds."""

import numpy as np
from scipy.special import expit

from sureline.arrays import AnyArray, Matrix
from sureline.design.block import Block
from sureline.design.several import score_roots
from sureline.families.multinomial import complements
from sureline.model.model import Model

TINY = 1e-300


def class_intervals(model: Model, block: Block, scores: Matrix, level: float) -> AnyArray:
    """Rows x classes x 2."""
    assert model.uncertainty is not None
    intervals, done = np.empty((len(block), model.layout.n_scores + 1, 2)), 0
    with np.errstate(all="ignore"):
        for chunk, roots in score_roots(block, model.uncertainty.root_by_slot):
            rows = slice(done, done := done + len(chunk))
            shares = np.maximum(block.several.probabilities(scores[rows]), TINY)
            rest = complements(shares.T).T
            spread = block.several.probability_slopes(scores[rows]) / (shares * rest)[:, :, None] @ roots
            reach = model.uncertainty.multiplier(level) * np.sqrt(np.vecdot(spread, spread))
            intervals[rows] = expit(np.log(shares / rest)[:, :, None] + reach[:, :, None] * [-1, 1])
    return intervals
