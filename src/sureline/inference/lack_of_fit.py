"""Does a straight model miss a bend? A score test of bends in the score and in each number."""

import numpy as np
from scipy import special
from scipy.linalg import lapack

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.solvers.solution import Solution

ROWS_PER_BEND = 15
MOST_NUMBERS_TO_BEND = 10


def lack_of_fit(block: Block, fit: Solution, scaled: bool) -> float:
    """The p-value. The block may be a sample, as what the model's own terms can explain is taken out.

    With `scaled`, the dispersion is estimated.
    """
    score, family = block.matvec(fit.coef), block.family
    _, slope, curvature = block.derivatives(fit.coef)
    weight = block.weight * curvature
    # An event of probability p tells as much as 4 p (1 - p) of a measured row.
    information = min(4 * weight.sum(), block.weight.sum())
    if family.estimates_dispersion:
        information = min(information, len(block))
    bends = _bends(block, score, weight, int(information - len(fit.factor.free)) // ROWS_PER_BEND)
    if len(bends) == 0:
        return 1.0
    own = block.matvec(fit.factor.root).T
    columns = np.vstack([own, bends])
    rooted = columns * np.sqrt(weight)
    gram, gradient = rooted @ rooted.T, columns @ (block.weight * slope)
    before, rank_before = explained(gram[: len(own), : len(own)], gradient[: len(own)])
    after, rank = explained(gram, gradient)
    gain, added = max(after - before, 0), rank - rank_before
    if added <= 0:
        return 1.0
    if not scaled:
        return float(special.chdtrc(added, gain))
    df, left = information - rank, block.weight @ (slope**2 / curvature) - after
    return float(special.fdtrc(added, df, gain / added / (left / df))) if left > 0 else 0.0


def _bends(block: Block, score: Vector, weight: Vector, most: int) -> Matrix:
    """Hinges at weighted quantiles of the score, and at the centre of each number."""
    if most < 1:
        return np.empty((0, len(block)))
    order = np.argsort(score)
    shares = np.arange(1, min(most, 5) + 1) * (weight.sum() / (min(most, 5) + 1))
    knots = score[order[np.searchsorted(np.cumsum(weight[order]), shares)]]
    hinges = np.abs(score - knots[:, None])
    numbers = block.standard[1 : block.design.n_dense]
    several = len(block.design.columns) > 1 and all(block.design.singles)
    if several and len(numbers) <= min(MOST_NUMBERS_TO_BEND, most - len(knots)):
        return np.vstack([hinges, np.abs(numbers)])
    return np.asarray(hinges)


def explained(gram: Matrix, gradient: Vector) -> tuple[float, int]:
    """gradient' gram^+ gradient, and the rank."""
    norms = np.sqrt(gram.diagonal()) + 1e-300
    values, vectors, _ = lapack.dsyevd(gram / norms / norms[:, None])
    kept = values > 1e-9
    return float((np.square((gradient / norms) @ vectors[:, kept]) / values[kept]).sum()), int(kept.sum())
