"""Rao's score tests of columns that a model could have had."""

import math
from dataclasses import dataclass

import numpy as np
from scipy import special
from scipy.linalg import lapack

from sureline.arrays import Matrix, Vector


@dataclass(frozen=True)
class ScoreTests:
    """Of columns of unit length, less what the columns already taken explain."""

    gram: Matrix
    gradient: Vector
    df: float
    pearson: float | None  # None where the dispersion is known
    noise: float  # the rounding in it

    @classmethod
    def of(cls, rooted: Matrix, gradient: Vector, df: float, pearson: float | None) -> "ScoreTests":
        gram = rooted @ rooted.T
        norms = np.sqrt(gram.diagonal()) + 1e-150
        return cls(gram / norms / norms[:, None], gradient / norms, df, pearson, 1e-9 * (pearson or 0))

    def gain(self, place: slice) -> tuple[float, int]:
        """The statistic, and its degrees of freedom."""
        whitened = self.gradient[place] @ _inverse_root(self.gram[place, place])
        return float(whitened @ whitened), len(whitened)

    def p_value(self, place: slice) -> float:
        gain, rank = self.gain(place)
        if rank == 0 or rank >= self.df or gain <= self.noise:
            return 1.0
        if self.pearson is None:
            return float(special.chdtrc(rank, gain))
        df, left = self.df - rank, self.pearson - gain
        return float(special.fdtrc(rank, df, gain / rank / (left / df))) if left > 0 else 0.0

    def after(self, place: slice) -> "ScoreTests":
        root = _inverse_root(self.gram[place, place])
        shares, whitened = self.gram[:, place] @ root, self.gradient[place] @ root
        pearson = None if self.pearson is None else self.pearson - float(whitened @ whitened)
        gram, gradient = self.gram - shares @ shares.T, self.gradient - shares @ whitened
        return ScoreTests(gram, gradient, self.df - len(whitened), pearson, self.noise)


def _inverse_root(gram: Matrix) -> Matrix:
    """R with R R' = gram^+, for columns that were of unit length."""
    if len(gram) == 1:
        return np.full((1, 1), 1 / math.sqrt(gram[0, 0])) if gram[0, 0] > 1e-9 else np.empty((1, 0))
    values, vectors, _ = lapack.dsyevd(gram)
    kept = values > 1e-9
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


def score_statistic(gram: Matrix, gradient: Vector) -> tuple[float, int]:
    """gradient' gram^+ gradient, and the rank."""
    norms = np.sqrt(gram.diagonal()) + 1e-150
    whitened = (gradient / norms) @ _inverse_root(gram / norms / norms[:, None])
    return float(whitened @ whitened), len(whitened)
