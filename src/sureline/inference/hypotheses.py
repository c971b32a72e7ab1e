"""Tests that several coefficients are all zero."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from scipy import linalg, special

from sureline.arrays import Matrix, Vector
from sureline.linalg.root import row_lengths

Kind = Literal["F", "likelihood ratio", "Wald"]  # the last two are chi-squared


@dataclass(frozen=True)
class TermTest:
    name: str
    df: float
    statistic: float | None = None  # None where the covariance cannot test so many coefficients
    p_value: float | None = None
    kind: Kind = "Wald"
    df_denominator: float | None = None  # of an F


class FTest(NamedTuple):
    statistic: float
    df: float
    df_denominator: float  # infinite for a chi-squared


def from_chi_squared(
    name: str, df: float, chi_squared: float | None, kind: Kind, residual_df: float | None = None
) -> TermTest:
    """Where coefficients get Student's t, F gives the p-value, so that a term of one coefficient gets the same one."""
    if chi_squared is None:
        return TermTest(name, df, kind=kind)
    value = max(float(chi_squared), 0.0)
    kind = kind if residual_df is None else "F"
    p_value = special.chdtrc(df, value) if residual_df is None else special.fdtrc(df, residual_df, value / df)
    return TermTest(name, df, value / df if kind == "F" else value, float(p_value), kind, residual_df)


def wald(values: Vector, roots: Matrix, n_given: int = 0) -> float | None:
    """Chi-squared for `values`, whose covariance is roots @ roots.T, beyond that for the first `n_given` alone."""
    sizes = row_lengths(roots)
    if len(values) > roots.shape[1] or not np.all((sizes > 0) & np.isfinite(sizes)):
        return None
    triangle = np.asarray(np.linalg.qr((roots / sizes[:, None]).T, mode="r"))
    if np.abs(triangle.diagonal()).min() < 1e-11:
        return None
    independent = linalg.solve_triangular(triangle, values / sizes, trans="T")[n_given:]
    return float(independent @ independent) if np.abs(independent).max() < 1e150 else None


def holm(p_values: Vector) -> Vector:
    """Adjusted so that the chance of any false finding among them is at most the level. NaN is no test."""
    order = np.argsort(p_values)[: np.count_nonzero(~np.isnan(p_values))]
    adjusted = p_values.copy()
    adjusted[order] = np.minimum(np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1)), 1)
    return adjusted
