"""Gaussian bases along one feature."""

from dataclasses import dataclass

import numpy as np

from sureline.arrays import Matrix, Vector

WIDTH_PER_SPACING = 1.5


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
        np.exp(values, out=values)
        if self.span is not None and (inside != x).any():
            values *= 1 - distance * (x - inside) / widths
        return values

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
        bend = (distance**2 - 1) * np.exp(-(distance**2) / 2) * ((high - low) / self.widths[:, None]) ** 2
        lengths = np.repeat(gaps / (high - low) / 6, 6)
        if by_spacing:
            lengths *= (np.interp(points, self.centers, self.widths) / self.widths.mean()) ** 3
        bend *= np.sqrt(lengths)
        return np.asarray(bend @ bend.T)


def spread_basis(distinct: Vector, size: int) -> Basis:
    """Centres evenly spaced on the average of two scales: x, and the rank of its distinct values."""
    low, high = float(distinct[0]), float(distinct[-1])
    blend = ((distinct - low) / (high - low) + np.linspace(0, 1, len(distinct))) / 2
    centers = np.interp(np.linspace(0, 1, size), blend, distinct)
    return Basis(centers, widths_for(centers), (low, high))


def widths_for(centers: Vector) -> Vector:
    order = np.argsort(centers)
    widths = np.empty(len(centers))
    widths[order] = WIDTH_PER_SPACING * np.gradient(centers[order])
    return widths
