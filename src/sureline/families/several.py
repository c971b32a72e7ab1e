"""The families with a score for each class but one, and the multinomial. Scores are rows x (classes - 1)."""

from collections.abc import Iterator
from functools import cache

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.families.family import Family
from sureline.families.kinds import Labels
from sureline.families.links import Softmax
from sureline.language import _

# A symmetric matrix of scores x scores for each row, as its entries (a, b, by row) with a >= b. The rest are zero.
Pairs = Iterator[tuple[int, int, Vector]]


class SeveralScores(Family):
    several_scores = True

    def slopes(self, scores: Matrix, y: Vector) -> tuple[Vector, Matrix]:
        """Each row's loss, and its derivatives by the scores."""
        raise NotImplementedError

    def curvatures(self, scores: Matrix, y: Vector) -> Pairs:
        """The second derivatives."""
        return self.information(scores)

    def information(self, scores: Matrix) -> Pairs:
        """Their expectation."""
        raise NotImplementedError

    def contrasts(self, scores: Matrix) -> tuple[Indices, Indices, Matrix]:
        """The information as a sum of weight (score a - score b)^2: a, b, and the weights as contrasts x rows.

        Firth's penalty treats each contrast as a row of one score. Scores are numbered as in `rivals`.
        """
        raise NotImplementedError

    def log_weight_slopes(self, scores: Matrix, shares: Matrix) -> Matrix:
        """By row, the derivatives of the sum over contrasts of share x log weight."""
        raise NotImplementedError

    def each_log_weight_slope(self, scores: Matrix) -> AnyArray:
        """Rows x contrasts x scores."""
        count = len(self.contrasts(scores[:1])[0])
        slopes = self.log_weight_slopes(scores.repeat(count, axis=0), np.tile(np.eye(count), len(scores)))
        return slopes.reshape(len(scores), count, -1)

    def penalised_curvatures(self, scores: Matrix, y: Vector, shares: Matrix) -> Pairs:
        """The second derivatives of the loss less that sum."""
        raise NotImplementedError

    def probability_slopes(self, scores: Matrix) -> AnyArray:
        """Rows x classes x scores."""
        raise NotImplementedError

    def sides(self, y: Vector, n_scores: int) -> list[Mask]:
        return [y == k for k in range(n_scores + 1)]

    def mean(self, score: AnyArray) -> AnyArray:
        return self.probabilities(score)

    def start(self, y: Vector) -> Vector:
        return np.zeros(len(y))  # which makes the classes equally likely

    def likeliest(self, score: AnyArray) -> AnyArray:
        return np.asarray(self.probabilities(score).argmax(axis=1))


def own_places(y: AnyArray) -> Indices:
    """Where each row's own class is, in a flattened matrix of classes x rows."""
    return np.asarray(y * y.shape[-1] + np.arange(y.shape[-1]))


def pair_matrices(pairs: Pairs, weight: Vector, n_scores: int) -> AnyArray:
    """Rows x scores x scores, each times its row's weight."""
    matrices = np.zeros((len(weight), n_scores, n_scores))
    for a, b, values in pairs:
        matrices[:, a, b] = matrices[:, b, a] = weight * values
    return matrices


class Multinomial(SeveralScores):
    """Three or more classes with no order. Each score is a class's log-odds against the reference."""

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

    def contrasts(self, scores: Matrix) -> tuple[Indices, Indices, Matrix]:
        shares = self.probabilities(scores).T
        a, b, _ = _class_pairs(len(shares))
        return a, b, shares[a] * shares[b]

    def log_weight_slopes(self, scores: Matrix, shares: Matrix) -> Matrix:
        members = _class_pairs(scores.shape[1] + 1)[2]
        return np.asarray(shares.T @ members - 2 * self.probabilities(scores) * shares.sum(axis=0)[:, None])[:, 1:]

    def each_log_weight_slope(self, scores: Matrix) -> AnyArray:
        return np.asarray(_class_pairs(scores.shape[1] + 1)[2][:, 1:] - 2 * self.probabilities(scores)[:, None, 1:])

    def penalised_curvatures(self, scores: Matrix, y: Vector, shares: Matrix) -> Pairs:
        heavier = 1 + 2 * shares.sum(axis=0)
        return ((a, b, heavier * values) for a, b, values in self.information(scores))

    def probability_slopes(self, scores: Matrix) -> AnyArray:
        shares = self.probabilities(scores)
        slopes, own = np.einsum("ia,ib->iab", -shares, shares[:, 1:], order="C"), np.arange(scores.shape[1])
        slopes[:, own + 1, own] = (shares * complements(shares.T).T)[:, 1:]
        return np.asarray(slopes)

    def rivals(self, y: Vector, n_scores: int) -> tuple[Indices, Indices]:
        own = y.astype(np.intp)
        others = (own + np.arange(1, n_scores + 1)[:, None]) % (n_scores + 1)
        return np.broadcast_to(own, others.shape), others


MULTINOMIAL = Multinomial("multinomial", "logistic", _("Multinomial logistic regression"), Labels(), Softmax())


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
