"""The test that a curve is flat, on the lines of mgcv's."""

import math
from dataclasses import dataclass

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.inference.hypotheses import Kind, TermTest, from_chi_squared
from sureline.inference.uncertainty import Uncertainty
from sureline.linalg.root import dense_root

# Near separation a likelihood ratio rejects too often, so it overrules Wald's test only with a p-value below this.
DECISIVE = 1e-4
NO_RANK = 1e-3  # as of a curve that other terms account for entirely, which has no test


@dataclass(frozen=True)
class FittedCurve:
    name: str
    slots: Indices
    gram: Matrix  # of its slots over the rows, about their means
    rank: float  # how many directions the penalty leaves to the data
    ratio: float | None = None  # the likelihood ratio's chi-squared, where Wald's would fail


def flatness_test(
    curve: FittedCurve, coef: Vector, uncertainty: Uncertainty, is_least_squares: bool, dispersion: float | None
) -> TermTest:
    """Wald's, on the leading directions of the centred curve's covariance. The others hold only the penalty.

    There is no `dispersion` where the errors do not trust the likelihood.
    """
    kind: Kind = "F" if is_least_squares else "Wald"
    df = min(max(math.ceil(curve.rank - 0.05), 1), len(curve.slots))
    if curve.ratio is not None and dispersion is not None:
        test = from_chi_squared(curve.name, df, curve.ratio / dispersion, "likelihood ratio", uncertainty.df)
        if test.p_value is not None and test.p_value < DECISIVE:
            return test
    roots = dense_root(uncertainty.for_terms.root_by_slot[curve.slots])
    sizes = np.sqrt(np.maximum(curve.gram.diagonal(), 1e-300))
    values, vectors = np.linalg.eigh(curve.gram / sizes / sizes[:, None])
    on_rows = (vectors * np.sqrt(np.where(values > 1e-14 * values[-1], values, 0))).T * sizes
    spread = on_rows @ roots
    variances, directions = np.linalg.eigh(spread @ spread.T)
    if curve.rank < NO_RANK or not variances[-df] > 1e-14 * variances[-1]:
        return from_chi_squared(curve.name, df, None, kind)
    leading = directions.T[-df:] @ on_rows
    along = leading @ coef[curve.slots]
    chi_squared = float(np.sum(along**2 / variances[-df:]))
    return uncertainty.test(curve.name, along, lambda root: leading @ root[curve.slots], chi_squared, kind)
