"""The mean as a function of the scores, with its derivatives, in one shape for every family."""

import numpy as np

from sureline.arrays import AnyArray, Matrix
from sureline.design.block import Block
from sureline.families.several import SeveralScores
from sureline.model.model import Model


def class_names(model: Model) -> list[str] | None:
    """Where each class has a mean of its own."""
    return model.outcome.class_texts if model.family.several_scores else None


def score_matrix(block: Block, coef: Matrix) -> Matrix:
    """Rows x scores, from slots x scores."""
    scores = block.matvec(coef[:, 0])[:, None] if coef.shape[1] == 1 else block.matvec(coef)
    return np.asarray(scores if block.offset is None else scores + block.offset[:, None])


def mean_and_slopes(model: Model, scores: Matrix) -> tuple[Matrix, AnyArray]:
    """Rows x classes, and rows x classes x scores. A transformed target stays on the fitted scale."""
    family = model.family
    if isinstance(family, SeveralScores):
        return family.probabilities(scores), family.probability_slopes(scores)
    mean, scale = family.mean(scores[:, 0]), model.outcome.scale
    return scale * mean[:, None], scale * family.link.slope(scores[:, 0])[:, None, None]
