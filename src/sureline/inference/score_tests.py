"""Tests of what a model could have had: further columns (Rao's score test), a mean for each set of replicates, or
coefficients of its own for each cut between ordered classes.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import special
from scipy.linalg import lapack

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block

# A cut with few rows on one side gives false alarms, so such cuts are left out of the test.
ROWS_PER_TERM, FEWEST_ROWS, MOST_CUTS = 3, 15, 5
LEAST_LEFT = 1e-9  # of a column's squared length, below which the other columns are taken to explain it all


@dataclass(frozen=True)
class ScoreTests:
    """Of columns of unit length, less what the columns already taken explain."""

    gram: Matrix
    gradient: Vector
    df: float
    pearson: float | None  # None where the dispersion is known
    noise: float  # the rounding in it

    @classmethod
    def of(cls, gram: Matrix, gradient: Vector, df: float, pearson: float | None = None) -> "ScoreTests":
        norms = np.sqrt(gram.diagonal()) + 1e-150
        return cls(gram / norms / norms[:, None], gradient / norms, df, pearson, 1e-9 * (pearson or 0))

    def gain(self, place: slice) -> tuple[float, int]:
        """The statistic, and its degrees of freedom."""
        gram, gradient = self.gram[place, place], self.gradient[place]
        if len(gram) == 1:  # as most are
            return (float(gradient @ gradient) / gram.item(), 1) if gram.item() > LEAST_LEFT else (0.0, 0)
        whitened = gradient @ _inverse_root(gram)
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
    values, vectors, _ = lapack.dsyevd(gram)
    kept = values > LEAST_LEFT
    return np.asarray(vectors[:, kept] / np.sqrt(values[kept]))


class PureErrorTest(NamedTuple):
    statistic: float  # F
    df: int
    pure_df: int
    p_value: float  # exact, if the weights are in proportion to the rows' precisions
    cautious_p_value: float  # also allows for unequal spread, and for rows that were entered twice


def replicate_groups(columns: Sequence[AnyArray]) -> Indices:
    """Numbers the rows from 0, alike where every column is."""
    order = np.lexsort(columns)
    is_new = np.any([np.diff(each[order]) != 0 for each in columns], axis=0)
    groups = np.empty(len(order), dtype=np.intp)
    groups[order] = np.r_[0, np.cumsum(is_new)]
    return groups


def pure_error_test(groups: Indices, residuals: Vector, weight: Vector, jacobian: Matrix) -> PureErrorTest | None:
    """Fisher's test of a model against a free mean for each of the `replicate_groups`. None if there can be none.

    `jacobian` is rows x parameters, the derivatives of the fitted mean, so the model need not be linear.
    """
    sizes, totals = np.bincount(groups), np.bincount(groups, weight)
    if len(sizes) == len(groups) or not totals.all():
        return None
    means = np.bincount(groups, weight * residuals) / totals
    within = np.bincount(groups, weight * (residuals - means[groups]) ** 2)
    firsts = np.unique(groups, return_index=True)[1]
    columns = jacobian[firsts] * np.sqrt(totals)[:, None]
    columns = columns / (np.linalg.norm(columns, axis=0) + 1e-150)
    basis = columns @ _inverse_root(columns.T @ columns)
    df, pure_df = len(sizes) - basis.shape[1], len(groups) - len(sizes)
    scaled_means = means * np.sqrt(totals)
    lack = float(np.square(scaled_means - basis @ (basis.T @ scaled_means)).sum())
    if df < 1 or not within.sum() > 1e-20 * lack:
        return None
    pooled = float(within.sum()) / pure_df
    statistic = lack / df / pooled
    p_value = float(special.fdtrc(df, pure_df, statistic))

    # Brown and Forsythe's (1974) ratio, with Satterthwaite's degrees of freedom on both sides (Mehrotra 1997).
    variances = np.where(sizes > 1, within / np.maximum(sizes - 1, 1), pooled)
    leverages = np.square(basis).sum(axis=1)
    shares = (1 - leverages) * variances
    expected = float(shares.sum())
    if not expected > 1e-9 * pooled:
        return PureErrorTest(statistic, df, pure_df, p_value, 1.0)
    squares = (1 - 2 * leverages) @ variances**2 + np.square((basis.T * variances) @ basis).sum()
    noise = (shares**2 / np.where(sizes > 1, sizes - 1, np.inf)).sum() + shares[sizes == 1].sum() ** 2 / pure_df
    unrepeated = (replicate_groups([residuals.astype(np.float32), groups]).max() + 1 - len(sizes)) / pure_df
    cautious = special.fdtrc(expected**2 / squares, unrepeated * expected**2 / noise, unrepeated * lack / expected)
    return PureErrorTest(statistic, df, pure_df, p_value, max(float(np.nan_to_num(cautious, nan=1)), p_value))


def proportional_odds(block: Block, coef: Vector, slots: Indices) -> tuple[float, str]:
    """The p-value, and the term that fails most. `slots` are the free ones; the block may be a sample.

    Each tested cut is a logistic regression, and their scores are correlated as in Brant's test.
    """
    family, design = block.several, block.design
    shares = family.probabilities(block.scores(coef))
    above = np.cumsum(shares[:, :0:-1], axis=1)[:, ::-1]
    below, total = np.cumsum(shares[:, :-1], axis=1), block.weight.sum()
    smaller_side = np.minimum(block.weight @ above, total - block.weight @ above)
    usable = np.flatnonzero(smaller_side >= max(FEWEST_ROWS, ROWS_PER_TERM * len(slots)))
    if len(usable) < 2 or len(slots) < 2:
        return 1.0, ""
    cuts = np.unique(usable[np.linspace(0, len(usable) - 1, MOST_CUTS).round().astype(int)]).tolist()

    def gram(a: int, b: int) -> Vector:
        whole: Vector = block.gram(block.weight * above[:, max(a, b)] * below[:, min(a, b)]).rest
        return whole[np.ix_(slots, slots)]

    # One Newton step of each cut's own regression, and the covariance of those steps.
    inverses = {a: np.linalg.pinv(gram(a, a), hermitian=True) for a in cuts}
    steps = [inverses[a] @ block.rmatvec(block.weight * ((block.y > a) - above[:, a]))[slots] for a in cuts]
    covariance = np.block([[inverses[a] @ gram(a, b) @ inverses[b] for b in cuts] for a in cuts])

    def test(tested: Indices) -> tuple[float, int]:
        differences = np.kron(np.diff(np.eye(len(cuts)), axis=0), np.eye(len(slots))[tested])
        tests = ScoreTests.of(differences @ covariance @ differences.T, differences @ np.concatenate(steps), total)
        return tests.gain(slice(None))

    statistic, df = test(np.arange(1, len(slots)))
    owners = np.array(["", *(design.owners[slot].name for slot in slots[1:].tolist())])
    by_term = {name: test(np.flatnonzero(owners == name)) for name in dict.fromkeys(owners[1:].tolist())}
    worst = max(by_term, key=lambda name: (by_term[name][0] - by_term[name][1]) / np.sqrt(by_term[name][1] + 1e-9))
    return float(special.chdtrc(df, statistic)) if df else 1.0, worst
