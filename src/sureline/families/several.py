"""What the families with a score for each class but one have in common. Scores are rows x (classes - 1)."""

from collections.abc import Iterator

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.families.family import Family

# A symmetric matrix of scores x scores for each row, as its entries (a, b, by row) with a >= b. The rest are zero.
Pairs = Iterator[tuple[int, int, Vector]]


class SeveralScores(Family):
    several_scores = True

    @property
    def is_canonical(self) -> bool:
        return True  # of ordered classes too, whose errors come from the observed information, as in `MASS::polr`

    def slopes(self, scores: Matrix, y: Vector) -> tuple[Vector, Matrix]:
        """Each row's loss, and its derivatives by the scores."""
        raise NotImplementedError

    def curvatures(self, scores: Matrix, y: Vector) -> Pairs:
        """The second derivatives."""
        return self.information(scores)

    def information(self, scores: Matrix) -> Pairs:
        """Their expectation."""
        raise NotImplementedError

    def links(self, scores: Matrix) -> tuple[Indices, Indices, Matrix]:
        """The information as a sum of weight (score a - score b)^2: a, b, and the weights as links x rows.

        Firth's penalty treats each link as a row of one score. Scores are numbered as in `rivals`.
        """
        raise NotImplementedError

    def log_weight_slopes(self, scores: Matrix, shares: Matrix) -> Matrix:
        """By row, the derivatives of the sum over links of share x log weight."""
        raise NotImplementedError

    def penalised_curvatures(self, scores: Matrix, y: Vector, shares: Matrix) -> Pairs:
        """The second derivatives of the loss less that sum."""
        raise NotImplementedError

    def probability_slopes(self, scores: Matrix) -> AnyArray:
        """Rows x classes x scores."""
        raise NotImplementedError

    def rivals(self, y: Vector, n_scores: int) -> tuple[Indices, Indices]:
        """Pairs of scores, by row: its likelihood never falls while each first one gains on the second.

        They are numbered from 1, and 0 stands for a score that stays at zero.
        """
        raise NotImplementedError

    def lacking(self, occurs: Mask) -> Mask:
        """From the classes that occur in each level (classes x levels), those whose absence lets it escape."""
        raise NotImplementedError

    def mean(self, score: AnyArray) -> AnyArray:
        return self.probabilities(score)

    def start(self, y: Vector) -> Vector:
        return np.zeros(len(y))  # which makes the classes equally likely

    def likeliest(self, score: AnyArray) -> AnyArray:
        return np.asarray(self.probabilities(score).argmax(axis=1))


def own_places(y: AnyArray) -> Indices:
    """Where each row's own class is, in a flattened matrix of classes x rows."""
    return np.asarray(y * len(y) + np.arange(len(y)))


def pair_matrices(pairs: Pairs, weight: Vector, n_scores: int) -> AnyArray:
    """Rows x scores x scores, each times its row's weight."""
    matrices = np.zeros((len(weight), n_scores, n_scores))
    for a, b, values in pairs:
        matrices[:, a, b] = matrices[:, b, a] = weight * values
    return matrices
