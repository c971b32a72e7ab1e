"""What a model keeps of its sandwich's small-sample correction, and the answers that follow from it.

The method is Pustejovsky and Tipton's (2018, J. Business & Economic Statistics 36): a bias-reduced sandwich (CR2),
Satterthwaite's degrees of freedom for one combination of coefficients, and Hotelling's T-squared for several.

Their degrees of freedom take a matrix from each cluster, which for robust errors is the row itself. A model holds no
rows, so it keeps a bound that serves for every combination, and by how much that bound is too cautious for each of the
summary's coefficients and terms, the *anchors*.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.inference.hypotheses import wald
from sureline.linalg.root import BlockedRoot, row_lengths, sparse_matrix

# Linear combinations of the coefficients: multiplies their Jacobian by a root that has a row for each slot.
Combine = Callable[[Any], Any]

MOST_UNSEEN = 0.1  # of a combination's variance, beyond which it has no test
TINY = 1e-300


@dataclass(frozen=True)
class Correction:
    """The square matrices are in coordinates where the covariance would be the identity if the working model held."""

    loadings: Matrix  # slots x coordinates
    plain: Matrix  # a root of the sandwich that gives the standard errors
    unbiased: Matrix  # a root of the bias-reduced one
    unseen: Matrix  # a root of the variance that lies within one cluster, where no residual can show it
    noise: Matrix  # c' noise c bounds 1 / df, for c of length 1
    joint_noise: Matrix  # the same for the covariances among several combinations
    anchors: Matrix  # orthonormal rows for each anchor, one anchor after another
    anchor_sizes: Indices
    anchor_ratios: Vector  # the true noise over its bound
    shown: Indices  # the slots of the summary's coefficients
    shown_loadings: Matrix
    # For each eliminated level: the variance of its own mean, and that times its bias, its noise and its unseen share.
    levels: Matrix | None = None

    @property
    def _anchors(self) -> Matrix:
        return self.anchors.reshape(-1, len(self.noise))  # a file does not keep the width of no rows

    def of_terms(self) -> "Correction":
        """For combinations of the summary's coefficients, in place of the slots."""
        levels = None if self.levels is None else self.levels[:, self.shown]
        return replace(self, loadings=self.shown_loadings, levels=levels)

    def each(self, combine: Combine) -> tuple[Vector, Vector]:
        """For each combination, what multiplies its variance (NaN where it has no test), and 1 / df."""
        along = np.asarray(combine(self.loadings))
        own, own_bias, own_noise, own_unseen = self._of_levels(combine, len(along))
        size = np.maximum(np.abs(along).max(axis=1, initial=TINY), np.sqrt(own))  # so that no square overflows
        along, own = along / size[:, None], own / size / size
        shared = _squares(along)
        share, unit = shared / np.maximum(shared + own, TINY), along / np.sqrt(np.maximum(shared, TINY))[:, None]
        is_single = self.anchor_sizes == 1
        overlaps = (unit @ self._anchors[np.repeat(is_single, self.anchor_sizes)].T) ** 2
        noise = np.vecdot(unit @ self.noise, unit) * _discount(overlaps, self.anchor_ratios[is_single])
        bias = (_squares(unit @ self.unbiased) + TINY) / (_squares(unit @ self.plain) + TINY)
        unseen = share * _squares(unit @ self.unseen) + (1 - share) * own_unseen
        bias = np.where(unseen > MOST_UNSEEN, np.nan, share * bias + (1 - share) * own_bias)
        return bias / (1 - np.minimum(unseen, MOST_UNSEEN)), share**2 * noise + (1 - share) ** 2 * own_noise

    def jointly(self, combine: Combine, values: Vector, n_given: int) -> tuple[float, float]:
        """The same for a test of several, beyond the first `n_given`. The multiplier is of their covariance."""
        along, count = np.asarray(combine(self.loadings)), len(values) - n_given
        own, own_bias, own_noise, own_unseen = self._of_levels(combine, len(along))
        if (own > 1e-12 * _squares(along)).any():  # a test of the levels themselves, whose noises add up
            bias = np.nan if own_unseen.max() > MOST_UNSEEN else own_bias.mean()
            return float(bias), float(2 * own_noise[n_given:].sum() / (count * (count + 1)))
        basis = orthonormal(along, n_given)
        if self.unseen.size and np.linalg.norm(basis @ self.unseen, 2) ** 2 > MOST_UNSEEN:
            return np.nan, 1.0
        overlaps = np.bincount(
            np.repeat(np.arange(len(self.anchor_sizes)), self.anchor_sizes), _squares(self._anchors @ basis.T)
        )
        discount = _discount(overlaps / np.maximum(self.anchor_sizes, count), self.anchor_ratios)
        # The given rows are taken out by the working model. To do it by a noisy sandwich would reject too often.
        contrasts = np.linalg.lstsq((along / (sizes := row_lengths(along))[:, None]).T, basis.T)[0].T @ (values / sizes)
        plain, unbiased = wald(values, along @ self.plain, n_given), wald(contrasts, basis @ self.unbiased)
        bias = np.nan if plain is None or unbiased is None else (plain + TINY) / (unbiased + TINY)
        return bias, float(noise_bound(basis, self.noise, self.joint_noise) * discount)

    def _of_levels(self, combine: Combine, count: int) -> Matrix:
        """The variance that each combination has from levels' own means, and those levels' mean figures."""
        if self.levels is None:
            return np.zeros((4, count))
        size = self.levels.shape[1]
        slots, nothing = np.arange(size), (np.empty((size, 0)), np.empty((0, 0)))
        roots = (BlockedRoot(sparse_matrix(np.sqrt(row), slots, slots, (size, size)), *nothing) for row in self.levels)
        found = np.array([row_lengths(combine(root)) ** 2 for root in roots])
        found[1:] /= np.maximum(found[0], TINY)
        return found


def orthonormal(along: Matrix, n_given: int = 0) -> Matrix:
    """Rows that span what these rows add to the first `n_given` of them."""
    return np.asarray(np.linalg.qr((along / row_lengths(along).clip(TINY)[:, None]).T)[0].T[n_given:])


def noise_bound(basis: Matrix, noise: Matrix, joint_noise: Matrix) -> float:
    """An upper bound on 1 / df of the Wishart distribution that the covariance of these rows is taken to have."""
    count, own, joint = len(basis), np.sum(basis @ noise * basis), np.sum(basis @ joint_noise * basis)
    return float(own + min(count * own, joint)) / (count * (count + 1))


def _discount(overlaps: Matrix, ratios: Vector) -> Vector:
    """An anchor's ratio holds in full for the anchor itself, and fades quickly for what only lies near it."""
    return np.asarray(1 - np.max((1 - ratios) * np.minimum(overlaps, 1) ** 4, axis=-1, initial=0))


def _squares(rows: Matrix) -> Vector:
    return np.asarray(np.vecdot(rows, rows))
