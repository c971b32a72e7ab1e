"""Do the terms of an ordinal model act alike at every cut? A score test against a model that gives each cut its own."""

import numpy as np
from scipy import special

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.inference.score_tests import score_statistic

# A cut with few rows on one side gives false alarms, so such cuts are left out of the test.
ROWS_PER_TERM, FEWEST_ROWS, MOST_CUTS = 3, 15, 5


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
        return score_statistic(differences @ covariance @ differences.T, differences @ np.concatenate(steps))

    statistic, df = test(np.arange(1, len(slots)))
    owners = np.array(["", *(design.owners[slot].name for slot in slots[1:].tolist())])
    by_term = {name: test(np.flatnonzero(owners == name)) for name in dict.fromkeys(owners[1:].tolist())}
    worst = max(by_term, key=lambda name: (by_term[name][0] - by_term[name][1]) / np.sqrt(by_term[name][1] + 1e-9))
    return float(special.chdtrc(df, statistic)) if df else 1.0, worst
