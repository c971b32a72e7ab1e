"""Bins that stand in for a curve's rows, so that a pass adds up weights and evaluates no Gaussian.

Each row takes the bases' values and slopes from its bin's *node*. Nodes are so close that scores and gradients are
all but exact.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.distinct import MOST_DISTINCT, Distinct
from sureline.design.gaussians import Basis, Surface, spread_over
from sureline.design.squeeze import Squeeze

NODES_PER_WIDTH = 64
REACH = 8  # in widths; beyond, a Gaussian is zero to fourteen digits
SURFACE_NODES = 128  # along each feature


@dataclass(frozen=True, eq=False)
class Bins:
    basis: Basis | Surface
    axes: tuple[Vector, ...]  # the nodes along each feature

    @classmethod
    def of(cls, basis: Basis | Surface, distinct: Distinct) -> "Bins":
        """A feature with few values gets a node at each."""
        if isinstance(basis, Basis):
            nodes = _along_curve(basis, distinct.keys[0], distinct.keys[-1])
            return cls(basis, (distinct.keys if len(distinct) < min(len(nodes), MOST_DISTINCT) else nodes,))
        return cls(basis, tuple(map(_along_surface, basis.squeezes, map(np.unique, distinct.points))))

    def __len__(self) -> int:
        return math.prod(map(len, self.axes))

    def __reduce__(self) -> Any:
        """The tables are quicker to make than to send."""
        return Bins, (self.basis, self.axes)

    def locate(self, features: Sequence[Vector]) -> Indices:
        first, *second = map(_nearest, self.axes, features)
        return first * len(self.axes[1]) + second[0] if second else first

    @cached_property
    def nodes(self) -> list[Vector]:
        """For each feature."""
        return [each.ravel() for each in np.meshgrid(*self.axes, indexing="ij")]

    @cached_property
    def values(self) -> Matrix:
        """Nodes x bases."""
        return np.ascontiguousarray(self.basis.values(*self.nodes).T)

    @cached_property
    def units(self) -> list[float]:
        """Of each feature's slopes and shifts, so that their squares stay in range."""
        return [float(each[-1] - each[0]) for each in self.axes]

    @cached_property
    def slopes(self) -> list[Matrix]:
        slopes = self.basis.slopes(self.values.T, *self.nodes)
        return [np.ascontiguousarray(each.T) * unit for each, unit in zip(slopes, self.units, strict=True)]


def _along_curve(basis: Basis, low: float, high: float) -> Vector:
    """Evenly spaced in widths of the narrowest Gaussian that reaches them."""
    starts, ends = basis.centers - REACH * basis.widths, basis.centers + REACH * basis.widths
    breaks = np.unique(np.clip(np.r_[starts, ends], low, high))
    reaches = (starts[:, None] <= breaks[:-1]) & (breaks[1:] <= ends[:, None])
    narrowest = np.where(reaches, basis.widths[:, None], basis.widths.max()).min(axis=0)
    scale = np.r_[0, np.cumsum(np.diff(breaks) / narrowest)]
    return np.asarray(np.interp(np.linspace(0, scale[-1], round(scale[-1] * NODES_PER_WIDTH) + 1), scale, breaks))


def _along_surface(squeeze: Squeeze, x: Vector) -> Vector:
    return x if len(x) <= SURFACE_NODES else squeeze.undone(spread_over(squeeze(x), SURFACE_NODES))


def _nearest(nodes: Vector, x: Vector) -> Indices:
    """Sorting the rows is several times faster than a search for each."""
    order, nearest = np.argsort(x), np.empty(len(x), dtype=np.intp)
    ends = np.searchsorted(x[order], nodes[:-1] + np.diff(nodes) / 2, side="right")
    nearest[order] = np.repeat(np.arange(len(nodes)), np.diff(ends, prepend=0, append=len(x)))
    return nearest
