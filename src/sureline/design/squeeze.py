"""Drawing in a long tail or far-off values, which would leave the other rows in one corner of a surface."""

from dataclasses import dataclass

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Vector

LONG_TAILED = 1.5  # the standard deviation, over that by the quartiles
SKEWED, CURED = 0.15, 5  # a misfit, and how many times smaller a squeeze must make it
SHARES = np.linspace(0.03, 0.97, 48)  # no squeeze makes a stray value normal, so the ends have no say


@dataclass(frozen=True)
class Squeeze:
    """asinh((x - origin) / scale): straight near the origin, and a logarithm far from it. No scale leaves x alone."""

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
