"""What a model keeps to correct its tests in small samples: a `Correction` of a sandwich, or `Satterthwaite`'s degrees
of freedom beside random effects. The *noise* of a combination of coefficients is 1 / df.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.inference.hypotheses import FTest, wald
from sureline.linalg.root import BlockedRoot, dense_root, placed, row_lengths
from sureline.linalg.sparse import sparse_matrix

# Linear combinations of the coefficients: multiplies their Jacobian by a root that has a row for each slot.
Combine = Callable[[Any], Any]

MOST_UNSEEN = 0.1  # of a combination's variance, beyond which it has no test
SAME = 1 - 1e-10  # the squared cosine from which a combination is an anchor
MOST_TRACE_DF = 40  # an F on more would take the few percent of bias left in a trace for a finding
TINY = 1e-300


@dataclass(frozen=True)
class Correction:
    """Pustejovsky and Tipton's (2018, J. Business & Economic Statistics 36): a bias-reduced sandwich (CR2),
    Satterthwaite's degrees of freedom for one combination of coefficients, and Hotelling's T-squared for several.

    Their degrees of freedom take a matrix from each cluster, which for robust errors is the row itself. A model holds
    no rows, so it keeps a bound that serves for every combination, and the exact figure for each of the summary's
    coefficients and terms, the *anchors*.

    The square matrices are in coordinates where the covariance would be the identity if the working model held.
    """

    loadings: Matrix  # slots x coordinates
    plain: Matrix  # a root of the sandwich that gives the standard errors
    unbiased: Matrix  # a root of the bias-reduced one
    unseen: Matrix  # a root of the variance that lies within one cluster, where no residual can show it
    noise: Matrix  # c' noise c bounds the noise, for c of length 1
    joint_noise: Matrix  # the same for the covariances among several combinations
    anchors: Matrix  # orthonormal rows for each anchor, one anchor after another
    anchor_sizes: Indices
    anchor_noises: Vector
    reaching: Indices  # the anchors that also bound the noise of combinations near them
    shown: Indices  # the slots of the summary's coefficients
    shown_loadings: Matrix
    # For each level apart: the variance of its own mean, and that times its bias, its noise and its unseen share.
    levels: Matrix | None = None
    shown_unit: float = 1.0  # the outcome's scale, which the summary's coefficients have and the loadings lack
    unit: float = 1.0

    @property
    def _anchors(self) -> Matrix:
        return self.anchors.reshape(-1, len(self.noise))  # a file does not keep the width of no rows

    def of_terms(self) -> "Correction":
        """For combinations of the summary's coefficients, in place of the slots."""
        levels = None if self.levels is None else self.levels[:, self.shown]
        return replace(self, loadings=self.shown_loadings, levels=levels, unit=self.shown_unit)

    def each(self, combine: Combine) -> tuple[Vector, Vector]:
        """For each combination, what multiplies its variance (NaN where it has no test), and 1 / df."""
        along = np.asarray(combine(self.loadings))
        own, own_bias, own_noise, own_unseen = self._of_levels(combine, len(along))
        size = np.maximum(np.abs(along).max(axis=1, initial=TINY), np.sqrt(own))  # so that no square overflows
        along, own = along / size[:, None], own / size / size
        shared = _squares(along)
        share, unit = shared / np.maximum(shared + own, TINY), along / np.sqrt(np.maximum(shared, TINY))[:, None]
        bias = (_squares(unit @ self.unbiased) + TINY) / (_squares(unit @ self.plain) + TINY)
        unseen = share * _squares(unit @ self.unseen) + (1 - share) * own_unseen
        # A two-way sandwich that was raised to be semidefinite can leave a standard error of zero.
        bias = np.where((unseen > MOST_UNSEEN) | (bias > 1e12), np.nan, share * bias + (1 - share) * own_bias)
        noise = share**2 * self._noises(unit) + (1 - share) ** 2 * own_noise
        return bias / (1 - np.minimum(unseen, MOST_UNSEEN)), noise

    def jointly(
        self, combine: Combine, values: Vector, n_given: int, chi_squared: float, most_df: float
    ) -> FTest | None:
        """That `values` beyond the first `n_given` are zero. `chi_squared` is Wald's, and None is no honest test."""
        along, count = np.asarray(combine(self.loadings)), len(values) - n_given
        own, own_bias, own_noise, own_unseen = self._of_levels(combine, len(along))
        if (own > 1e-12 * _squares(along)).any():  # a test of the levels themselves, whose noises add up
            assert n_given == 0, "`beyond_given` takes them out"
            df = degrees_of_freedom(2 * own_noise.sum() / (count * (count + 1)), most_df)
            bias = own_bias[own > 0].mean()  # a level's slope has no share in its own mean
            return None if own_unseen.max() > MOST_UNSEEN else _hotelling(chi_squared / bias, count, df)
        basis = orthonormal(along, n_given)
        if self.unseen.size and np.linalg.norm(basis @ self.unseen, 2) ** 2 > MOST_UNSEEN:
            return None
        # The given rows are taken out by the working model. To do it by a noisy sandwich would reject too often.
        sizes = row_lengths(along)
        contrasts = np.linalg.lstsq((along / sizes[:, None]).T, basis.T)[0].T @ (values / self.unit / sizes)
        roots, df = basis @ self.unbiased, degrees_of_freedom(self._joint_noise(basis), most_df)
        if df < 2 * count - 1:
            return _rao_scott(contrasts, roots, df)
        unbiased = wald(contrasts, roots)
        return None if unbiased is None else _hotelling(unbiased, count, df)

    def beyond_given(self, combine: Combine, n_given: int) -> Matrix | None:
        """Contrasts of the later combinations, less what the working model expects of them from the first `n_given`.

        None where no level that is apart has a share, as `jointly` then takes them out by itself.
        """
        along = np.asarray(combine(self.loadings))
        if self.levels is None or not (self._of_levels(combine, len(along))[0] > 1e-12 * _squares(along)).any():
            return None
        roots = np.hstack([along, dense_root(combine(_independent(self.levels[0])))])
        sizes = row_lengths(roots)
        given, later = np.split(roots / sizes[:, None], [n_given])
        return np.asarray(np.hstack([-np.linalg.lstsq(given.T, later.T)[0].T, np.eye(len(later))]) / sizes)

    def _noises(self, units: Matrix) -> Vector:
        """Of rows of length 1. The fourth root of noise is a norm, so near an anchor the triangle inequality holds."""
        is_single = self.anchor_sizes == 1
        anchors, bounds = self._anchors[np.repeat(is_single, self.anchor_sizes)], np.vecdot(units @ self.noise, units)
        cosines, pulls = units @ anchors.T, anchors @ self.noise
        of_rest = bounds[:, None] - 2 * cosines * (units @ pulls.T) + cosines**2 * np.vecdot(pulls, anchors)
        of_rest = np.maximum(of_rest, 0) * np.where(cosines**2 < SAME, 1 - cosines**2, 0)
        near = (np.abs(cosines) * self.anchor_noises[is_single] ** 0.25 + np.sqrt(np.sqrt(of_rest))) ** 4
        is_used = (cosines**2 >= SAME) | np.isin(np.flatnonzero(is_single), self.reaching)
        return np.asarray(np.minimum(bounds, near.min(axis=1, initial=np.inf, where=is_used)))

    def _joint_noise(self, basis: Matrix) -> float:
        """Of the Wishart distribution that the covariance of these orthonormal rows is taken to have."""
        if (count := len(basis)) == 1:
            return float(self._noises(basis)[0])
        owners = np.repeat(np.arange(len(self.anchor_sizes)), self.anchor_sizes)
        overlaps = np.bincount(owners, _squares(self._anchors @ basis.T)) / np.maximum(self.anchor_sizes, count)
        own, joint = np.sum(basis @ self.noise * basis), np.sum(basis @ self.joint_noise * basis)
        bound = (own + min(count * own, joint)) / (count * (count + 1))
        return float(self.anchor_noises[overlaps >= SAME].min(initial=bound))

    def _of_levels(self, combine: Combine, count: int) -> Matrix:
        """The variance that each combination has from levels' own means, and those levels' mean figures."""
        if self.levels is None:
            return np.zeros((4, count))
        found = np.zeros((4, count))
        for k, root in enumerate(map(_independent, self.levels)):
            found[k] = row_lengths(combine(root)) ** 2
            if not found[0].any():  # no level has a share in them
                break
        found[1:] /= np.maximum(found[0], TINY)
        return found


@dataclass(frozen=True)
class Satterthwaite:
    """As in lmerTest (Kuznetsova, Brockhoff and Christensen 2017), in coordinates where the covariance is the identity.

    A combination's variance v depends on the estimated variances, and its df are 2 / var(log v), by the delta method.
    """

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


def degrees_of_freedom(noise: Any, most: float) -> Any:
    with np.errstate(divide="ignore"):
        return np.minimum(1 / np.clip(noise, 0, 1), most)


def _independent(variances: Vector) -> BlockedRoot:
    """The root of a diagonal covariance."""
    slots = np.arange(size := len(variances))
    own = sparse_matrix(np.sqrt(variances), slots, slots, (size, size))
    return BlockedRoot(own, np.empty((size, 0)), np.empty((0, 0)))


def _hotelling(chi_squared: float, count: int, df: float) -> FTest | None:
    left = float(df - count + 1)
    return FTest(chi_squared / count * (1 - (count - 1) / df), count, left) if left >= 1 else None


def _rao_scott(contrasts: Vector, roots: Matrix, df: float) -> FTest:
    """Where the sandwich is too noisy to invert, only its trace is used (Rao and Scott 1984, Ann. Statist. 12)."""
    count, size = len(contrasts), np.linalg.norm(roots)
    covariance = (roots / size) @ (roots / size).T
    effective = min(1 / float(np.sum(covariance**2)), MOST_TRACE_DF)
    return FTest(float(np.sum((contrasts / size) ** 2)), effective, df * min(2 * count / (count + 1), effective))


def orthonormal(along: Matrix, n_given: int = 0) -> Matrix:
    """Rows that span what these rows add to the first `n_given` of them."""
    units = along / row_lengths(along).clip(TINY)[:, None]
    return np.asarray(units if len(units) == 1 and units.any() else np.linalg.qr(units.T)[0].T)[n_given:]


def _squares(rows: Matrix) -> Vector:
    return np.asarray(np.vecdot(rows, rows))
