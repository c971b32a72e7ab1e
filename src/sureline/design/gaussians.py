"""Gaussian bases along one feature and over two, and how their centres are placed among the data's distinct values."""

from dataclasses import dataclass
from typing import ClassVar

import numpy as np
from scipy import special
from scipy.linalg import solve_triangular

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.table.sampling import fibonacci_hash, hash_values

LONG_TAILED = 1.5  # the standard deviation, over that by the quartiles
SKEWED, CURED = 0.15, 5  # a misfit, and how many times smaller a squeeze must make it
SHARES = np.linspace(0.03, 0.97, 48)  # no squeeze makes a stray value normal, so the ends have no say
WIDTH_PER_SPACING = 1.5
WIDEST = 5000  # in distances to the nearest centre
FINEST_LATTICE, FEWEST_CENTERS = 1 / 16, 16  # of a surface; the spacing is in standard deviations
FAINTEST = -345.0  # a lower exponent, or the product of two, would underflow, which is many times slower
MOST_DISTINCT = 8192


@dataclass(frozen=True)
class Squeeze:
    """asinh((x - origin) / scale): straight near the origin, and a logarithm far from it. No scale leaves x alone.

    It draws in a long tail or far-off values, which would leave the other rows in one corner of a surface.
    """

    origin: float = 0.0
    scale: float | None = None

    @classmethod
    def of(cls, x: Vector) -> "Squeeze":
        """For a long tail, the one that makes the distinct values most nearly normal."""
        x = np.unique(x)
        bulk, sample = _quartile_deviation(x), np.quantile(x, SHARES, method="nearest")
        # The origin is at an end for one tail, and amid the values for two.
        origins, scales = np.quantile(sample, [0, 0.1, 0.25, 0.5, 0.75, 0.9, 1]), bulk * 2.0 ** np.arange(-20, 3)
        misfits = _misfit(np.arcsinh((sample - origins[:, None, None]) / scales[:, None]))
        j, k = np.unravel_index(misfits.argmin(), misfits.shape)
        # Two clumps are far from normal too, but no squeeze cures that.
        is_skewed = _misfit((sample - origins[0]) / bulk) > max(SKEWED, CURED * misfits[j, k])
        return cls(float(origins[j]), float(scales[k])) if is_skewed or _deviation(x) > LONG_TAILED * bulk else cls()

    def __call__(self, x: Vector) -> Vector:
        return x if self.scale is None else np.arcsinh((x - self.origin) / self.scale)

    def undone(self, squeezed: Vector) -> Vector:
        return squeezed if self.scale is None else self.origin + self.scale * np.sinh(squeezed)

    def slope(self, x: Vector) -> Vector | float:
        return 1.0 if self.scale is None else 1 / np.hypot(x - self.origin, self.scale)

    def spread(self, squeezed: Vector) -> float:
        """The standard deviation, unless stray values would still decide it."""
        return _deviation(squeezed) if self.scale is None else _quartile_deviation(np.unique(squeezed))


def _misfit(quantiles: AnyArray) -> AnyArray:
    """The share of their variance that a normal's quantiles do not explain."""
    normal = special.ndtri(SHARES)
    return np.asarray(1 - (quantiles @ normal / len(normal)) ** 2 / quantiles.var(axis=-1) / normal.var())


def _deviation(x: Vector) -> float:
    centred = x - x.mean()
    reach = np.abs(centred).max()  # so that no square overflows
    return float(reach * np.std(centred / reach))


def _quartile_deviation(x: Vector) -> float:
    """The standard deviation of a normal with the same quartiles."""
    return float(np.ptp(np.quantile(x, [0.25, 0.75])) / 1.349)


@dataclass(frozen=True)
class Basis:
    centers: Vector
    widths: Vector
    # The range of the data, outside which each basis follows its tangent. The textbook model has none.
    span: tuple[float, float] | None = None

    def __len__(self) -> int:
        return len(self.centers)

    def values(self, x: Vector) -> Matrix:
        """exp(-((x - c) / s)^2 / 2), bases x rows."""
        inside = x if self.span is None else np.clip(x, *self.span)
        widths = self.widths[:, None]
        distance = inside - self.centers[:, None]
        distance /= widths
        values = np.square(distance)
        values *= -0.5
        np.exp(values if self.is_given else np.maximum(values, FAINTEST, out=values), out=values)
        if self.span is not None and (inside != x).any():
            values *= 1 - distance * (x - inside) / widths
        return values

    def slopes(self, values: Matrix, x: Vector) -> list[Matrix]:
        """The derivatives of `values` within the span."""
        widths = self.widths[:, None]
        return [values * ((self.centers[:, None] - x) / widths) / widths]

    @property
    def is_given(self) -> bool:
        return self.span is None

    @property
    def places(self) -> Matrix:
        """The centres, features x bases."""
        return self.centers[None]

    @property
    def unevenness(self) -> float:
        return float(self.widths.max() / self.widths.min())

    def roughness(self, *, by_spacing: bool) -> Matrix:
        """S such that w' S w is the integral of the squared second derivative, with x scaled to [0, 1].

        `by_spacing` measures x in local spacings of the centres instead, so that the curve is stiffer where
        the data thin out.
        """
        low, high = self.span or (self.centers.min(), self.centers.max())
        knots = np.unique(np.clip(np.r_[low, self.centers, high], low, high))
        gaps = np.diff(knots)
        # The midpoint rule, with six points in each gap between centres.
        points = (knots[:-1, None] + gaps[:, None] * (np.arange(6) + 0.5) / 6).ravel()
        distance = (points - self.centers[:, None]) / self.widths[:, None]
        second_derivative = (distance**2 - 1) * np.exp(-(distance**2) / 2) * ((high - low) / self.widths[:, None]) ** 2
        lengths = np.repeat(gaps / (high - low) / 6, 6)
        if by_spacing:
            lengths *= (np.interp(points, self.centers, self.widths) / self.widths.mean()) ** 3
        second_derivative *= np.sqrt(lengths)
        return np.asarray(second_derivative @ second_derivative.T)


@dataclass(frozen=True)
class Surface:
    """Gaussians over two features, each the product of one along either. Far from the data they vanish."""

    places: Matrix  # the centres, features x bases
    widths: Vector  # for each feature, once squeezed
    squeezes: tuple[Squeeze, ...] = (Squeeze(), Squeeze())
    is_given: ClassVar[bool] = False
    unevenness: ClassVar[float] = 1.0

    def __len__(self) -> int:
        return int(self.places.shape[1])

    def values(self, x: Vector, z: Vector) -> Matrix:
        """Bases x rows."""
        values = self._along(0, x)
        values *= self._along(1, z)
        return np.asarray(np.maximum(values, np.exp(FAINTEST), out=values))

    def slopes(self, values: Matrix, x: Vector, z: Vector) -> list[Matrix]:
        return [
            values * ((squeeze(centers)[:, None] - squeeze(each)) / width) * (squeeze.slope(each) / width)
            for each, centers, width, squeeze in zip((x, z), self.places, self.widths, self.squeezes, strict=True)
        ]

    def roughness(self, *, by_spacing: bool) -> Matrix:
        """The precision of the weights, if the surface is a Gaussian process with covariance C at the centres.

        C sums kernels of 1, 2 and 4 widths, each with a variance that grows as its width squared, like a thin plate's.
        """
        kernel = self.values(*self.places)
        twice = np.sqrt(np.sqrt(kernel))  # as wide
        covariance = kernel + 4 * twice + 16 * np.sqrt(np.sqrt(twice)) + 1e-10 * np.eye(len(self))
        root = solve_triangular(np.linalg.cholesky(covariance), kernel, lower=True, check_finite=False)
        return np.asarray(root.T @ root)

    def _along(self, axis: int, x: Vector) -> Matrix:
        """The centres lie on a lattice, so many share each Gaussian of one feature."""
        squeeze, (centers, own) = self.squeezes[axis], np.unique(self.places[axis], return_inverse=True)
        distances = (squeeze(x) - squeeze(centers)[:, None]) / self.widths[axis]
        return np.asarray(np.exp(np.maximum(-0.5 * np.square(distances), FAINTEST))[own])


def spread_over(distinct: Vector, size: int) -> Vector:
    """Points evenly spaced on the average of two scales: x, and the rank of its distinct values."""
    blend = ((distinct - distinct[0]) / (distinct[-1] - distinct[0]) + np.linspace(0, 1, len(distinct))) / 2
    return np.asarray(np.interp(np.linspace(0, 1, size), blend, distinct))


def spread_basis(distinct: Vector, size: int) -> Basis:
    centers = spread_over(distinct, size)
    # The last Gaussian before a vast gap must stay narrow enough to shape the rows beside it.
    gaps = np.r_[np.inf, np.diff(centers), np.inf]
    widths = np.minimum(widths_for(centers), WIDEST * np.minimum(gaps[:-1], gaps[1:]))
    return Basis(centers, widths, (float(distinct[0]), float(distinct[-1])))


def spread_surface(distinct: Matrix, size: int) -> Surface:
    """The centres are the corners of the occupied cells of a lattice, and the widths are the standard deviations.

    The lattice is the finest with at most `size` such corners, so a saved model tells only roughly where rows were.
    """
    squeezes = tuple(map(Squeeze.of, distinct))
    distinct = np.array([squeeze(each) for squeeze, each in zip(squeezes, distinct, strict=True)])
    means = distinct.mean(axis=1, keepdims=True)
    spreads = np.array([[squeeze.spread(each)] for squeeze, each in zip(squeezes, distinct, strict=True)])
    spacing, standard = FINEST_LATTICE, (distinct - means) / spreads
    while len(corners := _corners(standard / spacing)) > (most := max(size, FEWEST_CENTERS)):
        spacing *= max(1.03, (len(corners) / most) ** 0.25)
    squeezed = means + np.array([corners.real, corners.imag]) * spacing * spreads
    places = np.array([squeeze.undone(each) for squeeze, each in zip(squeezes, squeezed, strict=True)])
    return Surface(places, spreads[:, 0], squeezes)


def _corners(points: Matrix) -> AnyArray:
    """Of the unit squares that hold these points, as complex numbers."""
    x, z = np.floor(points)
    return np.unique(np.unique(x + 1j * z)[:, None] + [0, 1, 1j, 1 + 1j])


def widths_for(centers: Vector) -> Vector:
    order = np.argsort(centers)
    widths = np.empty(len(centers))
    widths[order] = WIDTH_PER_SPACING * np.gradient(centers[order])
    return widths


@dataclass(frozen=True)
class Distinct:
    """The distinct values of a curve's feature, or the distinct pairs of a surface's.

    Of very many it keeps those with the lowest hashes and those at each feature's ends. That sample is the same however
    the rows are ordered, split or repeated.
    """

    keys: AnyArray  # sorted; a pair is one complex number

    @classmethod
    def of(cls, x: Vector, z: Vector | None = None) -> "Distinct":
        return cls._thinned(x + 0.0 if z is None else x + 1j * z + 0j)  # adding zero makes -0.0 into 0.0

    def __add__(self, other: "Distinct") -> "Distinct":
        return self._thinned(np.concatenate([self.keys, other.keys]))

    def __len__(self) -> int:
        return len(self.keys)

    @property
    def points(self) -> Matrix:
        """Features x points."""
        return np.asarray(self.keys.view(np.float64).reshape(len(self), -1).T)

    @classmethod
    def _thinned(cls, keys: AnyArray) -> "Distinct":
        every = cls(np.unique(keys))
        if len(every) <= MOST_DISTINCT:
            return every
        hashes = fibonacci_hash(map(hash_values, every.points))
        hashes[[*every.points.argmin(axis=1), *every.points.argmax(axis=1)]] = 0
        return cls(every.keys[np.sort(np.argpartition(hashes, MOST_DISTINCT)[:MOST_DISTINCT])])
