"""The families with a score for each class but one: multinomial and ordinal. Scores are rows x (classes - 1)."""

from collections.abc import Iterator
from functools import cache

import numpy as np
from scipy.special import expit, logit

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.families.elementary import LARGEST_EXPONENT, exp
from sureline.families.family import Family
from sureline.families.kinds import Labels
from sureline.families.links import Softmax
from sureline.language import _

# A symmetric matrix of scores x scores for each row, as its entries (a, b, by row) with a >= b. The rest are zero.
Pairs = Iterator[tuple[int, int, Vector]]
FAR = 1e100  # stands for the infinite log-odds beyond the two ends
LEAST_GAP = 1e-100  # keeps the derivatives finite at a trial step that crosses two cuts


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


class Ordinal(SeveralScores):
    """Ordered classes, with proportional odds: P(y <= k) = sigmoid(cut_k - z).

    Score k is z - cut_k, the log-odds of a class above k, but for a fixed ladder that makes the classes equally likely
    where all scores are zero. A class between log-odds a > b has probability sigmoid(a) sigmoid(-b) (1 - e^(b - a)), so
    its loss is two logistic losses and a term in the gap.
    """

    def probabilities(self, score: AnyArray) -> Matrix:
        edges = _edges(score)
        return np.asarray(expit(edges[:-1]) * expit(-edges[1:]) * -np.expm1(edges[1:] - edges[:-1])).T

    def slopes(self, scores: Matrix, y: Vector) -> tuple[Vector, Matrix]:
        edges, own = _edges(scores), own_places(y)
        reached, passed = edges.take(own), edges.take(own + len(y))
        short, over, inside = _odds(-reached), _odds(passed), np.maximum(1 - _odds(passed - reached), 0)
        beyond = np.maximum(np.maximum(-reached, passed) - LARGEST_EXPONENT, 0)
        loss = np.log((1 + short) * (1 + over) / inside) + beyond
        squeeze = (1 - inside) / (inside + LEAST_GAP)
        edges[:] = 0
        edges.put(own, -short / (1 + short) - squeeze)
        edges.put(own + len(y), over / (1 + over) + squeeze)
        return loss, edges[1:-1].T

    def curvatures(self, scores: Matrix, y: Vector) -> Pairs:
        edges, occurs = _edges(scores)[1:-1], y == np.arange(scores.shape[1] + 1)[:, None]
        inside = _inside(edges, 1)
        return _banded(_density(edges) * (occurs[1:] | occurs[:-1]), {1: occurs[1:-1] * ((1 - inside) / inside**2)})

    def information(self, scores: Matrix) -> Pairs:
        weights, m = self.contrasts(scores)[2], scores.shape[1]
        return _banded(weights[:m], {1: weights[m:]})

    def contrasts(self, scores: Matrix) -> tuple[Indices, Indices, Matrix]:
        # Each score by itself, then each with the next. Every weight is a product of sigmoids and 1 - e^-gap.
        edges, own = _edges(scores), np.arange(1, scores.shape[1] + 1)
        up, down = expit(edges), expit(-edges)
        alone = up[1:-1] * down[1:-1] * up[:-2] * down[2:] * _inside(edges, 2)
        weights = np.vstack([alone, down[1:-2] * up[2:-1] / _inside(edges[1:-1], 1)])
        return np.concatenate([own, own[:-1]]), np.concatenate([0 * own, own[1:]]), weights

    def log_weight_slopes(self, scores: Matrix, shares: Matrix) -> Matrix:
        edges = _edges(scores)[1:-1]
        ups, downs, gaps = _powers(shares)
        slopes = ups * expit(-edges) - downs * expit(edges)
        for apart, powers in gaps.items():
            push = powers * (1 / _inside(edges, apart) - 1)
            slopes[:-apart] += push
            slopes[apart:] -= push
        return np.asarray(slopes.T)

    def penalised_curvatures(self, scores: Matrix, y: Vector, shares: Matrix) -> Pairs:
        ups, downs, gaps = _powers(shares)
        occurs = y == np.arange(len(ups) + 1)[:, None]
        gaps[1] += occurs[1:-1]
        edges = _edges(scores)[1:-1]
        for apart, powers in gaps.items():
            inside = _inside(edges, apart)
            gaps[apart] = powers * (1 - inside) / inside**2
        return _banded((ups + downs + occurs[1:] + occurs[:-1]) * _density(edges), gaps)

    def probability_slopes(self, scores: Matrix) -> AnyArray:
        m = scores.shape[1]
        return np.asarray(_density(_edges(scores)[1:-1]).T[:, None] * (np.eye(m + 1, m, -1) - np.eye(m + 1, m)))

    def rivals(self, y: Vector, n_scores: int) -> tuple[Indices, Indices]:
        # The score below a row's class may not fall, and the one above may not rise. An end class has only one.
        own = y.astype(np.intp)
        is_below = np.array([own > 0, own == n_scores])
        return np.where(is_below, own, 0), np.where(is_below, 0, own + 1)

    def lacking(self, occurs: Mask) -> Mask:
        return np.asarray(~occurs & (occurs.sum(axis=0) == 1) & (occurs[0] | occurs[-1]))


def ladder(n_scores: int) -> Vector:
    """The cuts where every coefficient is zero."""
    return np.asarray(logit(np.arange(1, n_scores + 1) / (n_scores + 1)))


def _edges(scores: Matrix) -> Matrix:
    """For each class and one more, by row: the log-odds of that class or a higher one."""
    edges = np.empty((scores.shape[1] + 2, len(scores)))
    edges[0], edges[-1] = FAR, -FAR
    np.subtract(scores.T, ladder(scores.shape[1])[:, None], out=edges[1:-1])
    return edges


def _inside(edges: Matrix, apart: int) -> Matrix:
    """1 - e^-gap, between edges so far apart."""
    return np.asarray(np.maximum(-np.expm1(edges[apart:] - edges[:-apart]), LEAST_GAP))


def _powers(shares: Matrix) -> tuple[Matrix, Matrix, dict[int, Matrix]]:
    """In the product of weight^share: the powers of each sigmoid(edge), each sigmoid(-edge), and each `_inside`."""
    alone, between = np.split(shares, [(len(shares) + 1) // 2])
    ups, downs = alone.copy(), alone.copy()
    ups[:-1] += alone[1:]
    ups[1:] += between
    downs[1:] += alone[:-1]
    downs[:-1] += between
    return ups, downs, {1: -between, 2: alone[1:-1]}


def _banded(own: Matrix, gaps: dict[int, Matrix]) -> Pairs:
    """The matrix of own score^2 + the squares of the differences between scores so far apart, with these weights."""
    for apart, weights in gaps.items():
        own[:-apart] += weights
        own[apart:] += weights
        yield from ((k + apart, k, -values) for k, values in enumerate(weights))
    yield from ((k, k, values) for k, values in enumerate(own))


def _odds(log_odds: AnyArray) -> AnyArray:
    """The C library is several times slower where the result underflows."""
    return exp(np.maximum(log_odds, -500)) * (log_odds > -500)


def _density(log_odds: AnyArray) -> AnyArray:
    odds = _odds(-np.abs(log_odds))
    return np.asarray(odds / (1 + odds) ** 2)
