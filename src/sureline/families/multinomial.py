"""Three or more classes with no order. Each score is a class's log-odds against the reference."""

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.families.several import Pairs, SeveralScores, own_places


class Multinomial(SeveralScores):
    name, variant_of, title, inverse_link = "multinomial", "logistic", "Multinomial logistic regression", "softmax"

    def probabilities(self, score: AnyArray) -> Matrix:
        odds = np.exp(_below_top(score))
        odds /= odds.sum(axis=0)
        return np.asarray(odds.T)

    def slopes(self, scores: Matrix, y: Vector) -> tuple[Vector, Matrix]:
        shifted, own = _below_top(scores), own_places(y)
        odds, own_score = np.exp(shifted), shifted.take(own)
        own_odds = odds.take(own)
        odds.put(own, 0)
        others = odds.sum(axis=0)  # summed apart, so that a row fitted beyond doubt keeps its digits
        odds.put(own, -others)
        odds /= own_odds + others
        return np.log1p(others + (own_odds - 1)) - own_score, odds[1:].T

    def information(self, scores: Matrix) -> Pairs:
        shares = self.probabilities(scores).T
        rest = complements(shares)
        for a in range(1, len(shares)):
            yield a - 1, a - 1, shares[a] * rest[a]
            for b in range(1, a):
                yield a - 1, b - 1, -shares[a] * shares[b]

    def leverage_slopes(self, scores: Matrix, covariances: AnyArray) -> Matrix:
        shares = self.probabilities(scores).T[1:]
        spreads = np.einsum("aan->an", covariances) - 2 * np.einsum("abn,bn->an", covariances, shares)
        return np.asarray(shares * (spreads - (shares * spreads).sum(axis=0))).T

    def probability_slopes(self, scores: Matrix) -> AnyArray:
        shares = self.probabilities(scores)
        slopes, own = -shares[:, :, None] * shares[:, None, :], np.arange(shares.shape[1])
        slopes[:, own, own] = shares * complements(shares.T).T
        return slopes[:, :, 1:]

    def rivals(self, y: Vector, n_scores: int) -> tuple[Indices, Indices]:
        own = y.astype(np.intp)
        others = (own + np.arange(1, n_scores + 1)[:, None]) % (n_scores + 1)
        return np.broadcast_to(own, others.shape), others

    def lacking(self, occurs: Mask) -> Mask:
        return np.asarray(~occurs & occurs.any(axis=0))


def complements(shares: Matrix) -> Matrix:
    """1 - shares (classes x rows), as the sum of the other classes, which does not cancel."""
    return np.asarray((1 - np.eye(len(shares))) @ shares)


def _below_top(scores: Matrix) -> Matrix:
    """Classes x rows, with the reference, less each row's greatest."""
    shifted = np.zeros((scores.shape[1] + 1, len(scores)))
    shifted[1:] = scores.T
    shifted -= shifted.max(axis=0)
    return shifted
