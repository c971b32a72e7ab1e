"""Ordered classes, with proportional odds: P(y <= k) = sigmoid(cut_k - z).

Score k is z - cut_k, the log-odds of a class above k, but for a fixed ladder that makes the classes equally likely
where all scores are zero. A class between log-odds a > b has probability sigmoid(a) sigmoid(-b) (1 - e^(b - a)), so
its loss is two logistic losses and a term in the gap.
"""

import numpy as np
from scipy.special import expit, logit

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.doors import option
from sureline.errors import SurelineError
from sureline.families.classes import ordered_classes
from sureline.families.elementary import LARGEST_EXPONENT, exp
from sureline.families.family import Outcome
from sureline.families.several import Pairs, SeveralScores, own_places
from sureline.spec import Spec
from sureline.table.survey import Dataset

FAR = 1e100  # stands for the infinite log-odds beyond the two ends
TINY = 1e-300
LEAST_GAP = 1e-100  # keeps the derivatives finite at a trial step that crosses two cuts


class Ordinal(SeveralScores):
    name, title, inverse_link = "ordinal", "Ordinal logistic regression", "sigmoid"
    is_ordered = True

    def outcome(self, data: Dataset, spec: Spec, intercept: bool) -> Outcome:
        target = data.table.target
        if not intercept:
            raise SurelineError("An ordinal model's cuts are its intercepts, so it needs them. Keep the intercept.")
        if spec.positive is not None or target.name in spec.reference:
            other = "reference" if spec.positive is None else "positive"
            raise SurelineError(
                f"{option(other)} picks one class of {target.name!r}, but an ordinal model ranks them all. "
                f"Use {option('order')} instead."
            )
        classes = tuple(ordered_classes(data, spec))
        return Outcome(self, target.name, target.kind, classes=classes, loose_labels=data.table.origin.from_files)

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
        edges, own = _edges(scores), own_places(y)
        reached, passed = edges.take(own), edges.take(own + len(y))
        inside = np.maximum(1 - _odds(passed - reached), LEAST_GAP)
        squeeze = (1 - inside) / inside**2
        edges[:] = 0
        edges.put(own, _density(reached) + squeeze)
        edges.put(own + len(y), _density(passed) + squeeze)
        for k, diagonal in enumerate(edges[1:-1]):
            yield k, k, diagonal
            if k:
                yield k, k - 1, -squeeze * (y == k)

    def information(self, scores: Matrix) -> Pairs:
        density, down, up = self._ratios(scores)
        for k in range(len(density)):
            yield k, k, density[k] * (down[k] + up[k])
            if k:
                yield k, k - 1, -density[k] * up[k - 1]

    def leverage_slopes(self, scores: Matrix, covariances: AnyArray) -> Matrix:
        # The trace is the sum over classes of p u'Vu, where u, the slope of log p, has two entries: up and -down.
        density, down, up = self._ratios(scores)
        own, nothing = np.einsum("aan->an", covariances), np.zeros((1, len(scores)))
        between = np.einsum("aan->an", covariances[1:, :-1])
        of_above = own * up - np.vstack([between * down[1:], nothing])  # (V u)_k, for the class above score k
        of_below = np.vstack([nothing, between * up[:-1]]) - own * down
        forms = np.vstack([nothing, up * of_above]) - np.vstack([down * of_below, nothing])
        skew = -np.tanh(_edges(scores)[1:-1] / 2)
        return np.asarray(density * (2 * skew * (of_above - of_below) - np.diff(forms, axis=0))).T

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

    def _ratios(self, scores: Matrix) -> tuple[Matrix, Matrix, Matrix]:
        """By score and row: the density, and its ratios to the probabilities of the classes below and above."""
        density, shares = _density(_edges(scores)[1:-1]), self.probabilities(scores).T
        shares = np.where(shares > 0, np.maximum(shares, TINY), 1)
        return density, density / shares[:-1], density / shares[1:]


def ladder(n_scores: int) -> Vector:
    """The cuts where every coefficient is zero."""
    return np.asarray(logit(np.arange(1, n_scores + 1) / (n_scores + 1)))


def _edges(scores: Matrix) -> Matrix:
    """For each class and one more, by row: the log-odds of that class or a higher one."""
    edges = np.empty((scores.shape[1] + 2, len(scores)))
    edges[0], edges[-1] = FAR, -FAR
    np.subtract(scores.T, ladder(scores.shape[1])[:, None], out=edges[1:-1])
    return edges


def _odds(log_odds: AnyArray) -> AnyArray:
    """The C library is several times slower where the result underflows."""
    return exp(np.maximum(log_odds, -500)) * (log_odds > -500)


def _density(log_odds: AnyArray) -> AnyArray:
    odds = _odds(-np.abs(log_odds))
    return np.asarray(odds / (1 + odds) ** 2)
