"""Does a straight model miss a bend? A score test of bends in the score and in each number."""

import numpy as np
from scipy import special
from scipy.linalg import lapack

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import loss
from sureline.solvers.solution import Solution

ROWS_PER_BEND = 15
MOST_NUMBERS_TO_BEND = 10


def lack_of_fit(block: Block, fit: Solution) -> float:
    """The p-value. The block may be a sample, as what the model's own terms can explain is taken out."""
    score = block.matvec(fit.coef)
    _, slope, curvature = loss(block, score)
    weight = block.weight * curvature
    # For two classes a row tells as much as 4 p (1 - p) of a measured one. Weights may not count rows.
    information = min(weight.sum() * (4 if block.outcome.classes else 1), block.weight.sum())
    if not block.outcome.classes:
        information = min(information, len(block))
    bends = _bends(block, score, weight, int(information - len(fit.factor.free)) // ROWS_PER_BEND)
    if len(bends) == 0:
        return 1.0
    own = block.matvec(fit.factor.root).T
    columns = np.vstack([own, bends])
    rooted = columns * np.sqrt(weight)
    gram, gradient = rooted @ rooted.T, columns @ (block.weight * slope)
    explained_before, rank_before = _explained(gram[: len(own), : len(own)], gradient[: len(own)])
    explained, rank = _explained(gram, gradient)
    gain, added = max(explained - explained_before, 0), rank - rank_before
    if added <= 0:
        return 1.0
    if block.outcome.classes:
        return float(special.chdtrc(added, gain))
    freedom, left = information - rank, block.weight @ slope**2 - explained
    return float(special.fdtrc(added, freedom, gain / added / (left / freedom))) if left > 0 else 0.0


def _bends(block: Block, score: Vector, weight: Vector, most: int) -> Matrix:
    """Hinges at weighted quantiles of the score, and at the centre of each number."""
    if most < 1:
        return np.empty((0, len(block)))
    order = np.argsort(score)
    shares = np.arange(1, min(most, 5) + 1) * (weight.sum() / (min(most, 5) + 1))
    knots = score[order[np.searchsorted(np.cumsum(weight[order]), shares)]]
    hinges = np.abs(score - knots[:, None])
    numbers = block.powers[1:]
    several = len(block.design.features) > 1 and block.design.is_linear
    if several and len(numbers) <= min(MOST_NUMBERS_TO_BEND, most - len(knots)):
        return np.vstack([hinges, np.abs(numbers)])
    return np.asarray(hinges)


def _explained(gram: Matrix, gradient: Vector) -> tuple[float, int]:
    """gradient' gram^+ gradient, and the rank."""
    norms = np.sqrt(gram.diagonal()) + 1e-300
    values, vectors, _ = lapack.dsyevd(gram / norms / norms[:, None])
    kept = values > 1e-9
    return float((np.square((gradient / norms) @ vectors[:, kept]) / values[kept]).sum()), int(kept.sum())
