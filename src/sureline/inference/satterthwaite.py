"""Satterthwaite's degrees of freedom beside random effects (Kuznetsova, Brockhoff and Christensen 2017, lmerTest).

A combination's variance v depends on the estimated variances, and its df are 2 / var(log v), by the delta method.
"""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.inference.hypotheses import FTest
from sureline.inference.sandwich.correction import TINY, Combine, degrees_of_freedom, orthonormal
from sureline.linalg.root import placed, row_lengths


@dataclass(frozen=True)
class Satterthwaite:
    """A kind of `Uncertainty.corrections`, in coordinates where the coefficients' covariance is the identity."""

    loadings: Matrix  # the slots before the levels' x coordinates
    n_slots: int
    shown_loadings: Matrix  # of the summary's coefficients
    # One below another: how the covariance moves with one standard error of each independent variance parameter.
    slopes: Matrix
    residual_noise: float = 0.0  # 1 / df of the dispersion
    is_restricted: bool = True  # or else the variances are too small, as those of maximum likelihood are

    @cached_property
    def _by_slot(self) -> Matrix:
        return np.asarray(placed(self.loadings, np.arange(len(self.loadings)), self.n_slots))

    @property
    def _slopes(self) -> AnyArray:
        return self.slopes.reshape(-1, *[self.slopes.shape[1]] * 2)

    def of_terms(self) -> "Satterthwaite":
        return replace(self, loadings=self.shown_loadings, n_slots=len(self.shown_loadings))

    def each(self, combine: Combine) -> tuple[Vector, Vector]:
        """For each combination, what multiplies its variance, and 1 / df."""
        along = np.asarray(combine(self._by_slot))
        return self._of_units(along / row_lengths(along).clip(TINY)[:, None])

    def jointly(
        self, combine: Combine, values: Vector, n_given: int, chi_squared: float, most_df: float
    ) -> FTest | None:
        """F has the mean of the sum of its independent squared t's (Fai and Cornelius 1996)."""
        basis = orthonormal(np.asarray(combine(self._by_slot)), n_given)
        slopes = basis @ self._slopes @ basis.T
        bias, noise = self._of_units(np.linalg.eigh((slopes @ slopes).sum(axis=0))[1].T @ basis)
        least = noise.max() if noise.max() >= 0.5 else np.average(noise, weights=1 / (1 - 2 * noise))
        return FTest(chi_squared / len(basis) / bias.mean(), len(basis), float(degrees_of_freedom(least, most_df)))

    def _of_units(self, units: Matrix) -> tuple[Vector, Vector]:
        changes = np.array([np.vecdot(units @ each, units) for each in self._slopes])
        bias = np.ones(len(units))
        if not self.is_restricted:  # one Newton step towards REML, which in a balanced design gives n / (n - p)
            bias /= np.clip(1 - np.trace(self._slopes, axis1=1, axis2=2) @ changes / 2, 0.25, 1)
        return bias, self.residual_noise + bias * np.square(changes).sum(axis=0) / 2
