"""Three or more classes with no order. Each score is a class's log-odds against the reference."""

from functools import cache

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.families.kinds import Labels
from sureline.families.links import Softmax
from sureline.families.several import Pairs, SeveralScores, own_places


class Multinomial(SeveralScores):
    def probabilities(self, score: AnyArray) -> Matrix:
        odds = np.exp(_below_top(score))
        odds /= sum(odds)  # in order, even for one row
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

    def links(self, scores: Matrix) -> tuple[Indices, Indices, Matrix]:
        shares = self.probabilities(scores).T
        a, b, _ = _class_pairs(len(shares))
        return a, b, shares[a] * shares[b]

    def log_weight_slopes(self, scores: Matrix, shares: Matrix) -> Matrix:
        members = _class_pairs(scores.shape[1] + 1)[2]
        return np.asarray(shares.T @ members - 2 * self.probabilities(scores) * shares.sum(axis=0)[:, None])[:, 1:]

    def penalised_curvatures(self, scores: Matrix, y: Vector, shares: Matrix) -> Pairs:
        heavier = 1 + 2 * shares.sum(axis=0)
        return ((a, b, heavier * values) for a, b, values in self.information(scores))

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


MULTINOMIAL = Multinomial("multinomial", "logistic", "Multinomial logistic regression", Labels(), Softmax())


def complements(shares: Matrix) -> Matrix:
    """1 - shares (classes x rows), as the sum of the other classes, which does not cancel."""
    return np.asarray((1 - np.eye(len(shares))) @ shares)


@cache
def _class_pairs(n_classes: int) -> tuple[Indices, Indices, Matrix]:
    """With a matrix of pairs x classes that marks each one's members."""
    a, b = np.tril_indices(n_classes, -1)
    return a, b, np.eye(n_classes)[a] + np.eye(n_classes)[b]


def _below_top(scores: Matrix) -> Matrix:
    """Classes x rows, with the reference, less each row's greatest."""
    shifted = np.zeros((scores.shape[1] + 1, len(scores)))
    shifted[1:] = scores.T
    shifted -= shifted.max(axis=0)
    return shifted
