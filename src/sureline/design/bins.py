"""Bins that stand in for a curve's rows, so that a pass adds up weights and evaluates no Gaussian.

Each row takes the bases' values and slopes from its bin's *node*. Nodes are so close that scores and gradients are
all but exact.
"""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from scipy import sparse
from scipy.linalg import block_diag

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.gaussians import MOST_DISTINCT, Basis, Distinct, Squeeze, Surface, spread_over
from sureline.design.parts import CodedPart, DensePart, Part, by_group
from sureline.design.terms import Term
from sureline.linalg.gram import Gram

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
    """An even grid settles most rows at a look. Sorting the others is several times faster than a search for each."""
    edges, low, reach = nodes[:-1] + np.diff(nodes) / 2, nodes[0], nodes[-1] - nodes[0]
    of_edges, of_rows = (((each - low) / reach * len(x)).clip(0, len(x)).astype(np.intp) for each in (edges, x))
    nearest, ends = np.bincount(of_edges + 1, minlength=len(x) + 2).cumsum().take(of_rows), np.append(edges, np.inf)
    beyond = np.flatnonzero(x > ends.take(nearest))
    order = beyond[np.argsort(x[beyond])]
    nearest[order] = np.searchsorted(edges, x[order])
    return np.asarray(nearest)


@dataclass(frozen=True)
class BinnedPart:
    """A category times a small matrix. With groups, each has its own copy of the bins and the slots."""

    slots: slice
    bins: Bins
    nodes: Indices  # of each row
    groups: AnyArray | None
    # The bases' slopes by node, and each row's shift from its node; not for a feature whose every value is a node.
    tangents: list[tuple[Matrix, Vector]]

    @classmethod
    def of(cls, slots: slice, bins: Bins, features: Sequence[Vector], groups: AnyArray | None) -> "BinnedPart":
        nodes = bins.locate(features)
        shifts = (x - at.take(nodes) for x, at in zip(features, bins.nodes, strict=True))
        tangents = [(bins.slopes[k], shift / bins.units[k]) for k, shift in enumerate(shifts) if shift.any()]
        return cls(slots, bins, nodes, groups, tangents)

    @property
    def n_groups(self) -> int:
        return int(self.slots.stop - self.slots.start) // len(self.bins.basis)

    @cached_property
    def cells(self) -> CodedPart:
        """Each row's bin within its group."""
        codes = self.nodes if self.groups is None else self.nodes + self.groups * np.intp(len(self.bins))
        return CodedPart(slice(0, len(self.bins) * self.n_groups), codes)

    @property
    def values(self) -> Matrix:
        """Slots x rows. For chunks only."""
        values = self.bins.values.take(self.nodes, axis=0)
        for slopes, shift in self.tangents:
            values += slopes.take(self.nodes, axis=0) * shift[:, None]
        return values.T if self.groups is None else by_group(values.T, self.groups, self.n_groups)

    def matvec(self, coef: AnyArray) -> AnyArray:
        if coef.ndim > 1 and self.cells.size > len(self.nodes):  # a table by bin would be larger than the rows
            return DensePart(self.slots, self.values).matvec(coef)
        own, codes = coef[self.slots].T.reshape(-1, len(self.bins.basis)), self.cells.codes
        shape = *coef.shape[1:], -1
        product = (own @ self.bins.values.T).reshape(shape).take(codes, axis=-1)
        for slopes, shift in self.tangents:
            product += (own @ slopes.T).reshape(shape).take(codes, axis=-1) * shift
        return product.T

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        product = _onto_slots(self.bins.values, self.cells.rmatvec(by_row))
        for slopes, shift in self.tangents:
            product += _onto_slots(slopes, self.cells.rmatvec((by_row.T * shift).T))
        return product

    def write(self, matrix: Matrix) -> None:
        matrix[:, self.slots] = self.values.T

    def weighed(self, weight: Vector) -> "BinMeans":
        totals = self.cells.rmatvec(weight).reshape(self.n_groups, -1, 1)
        means, spreads = np.broadcast_to(self.bins.values, (self.n_groups, *self.bins.values.shape)), []
        for slopes, shift in self.tangents:
            moment = weight * shift
            first, second = (self.cells.rmatvec(each).reshape(totals.shape) for each in (moment, moment * shift))
            mean = first / np.maximum(totals, 1e-300)
            means = means + slopes * mean
            spreads.append((slopes, np.maximum(second - first * mean, 0)))
        return BinMeans(self, means, [(means, totals), *spreads])


@dataclass(frozen=True)
class BinMeans:
    """A binned part for one Gram matrix: each row stands at the weighted mean of its bin.

    The spread within bins counts in the curve's own block, which is therefore exact. It is taken as unrelated to
    every other term, and so the whole matrix stays semidefinite.
    """

    part: BinnedPart
    means: AnyArray  # groups x nodes x bases
    squares: list[tuple[AnyArray, AnyArray]]  # the tables of its own block, each with its weights

    @property
    def slots(self) -> slice:
        return self.part.slots

    def cross(self, earlier: object, weight: Vector) -> Matrix:
        cells = self.part.cells
        if earlier is self:
            halves = (table * np.sqrt(weights) for table, weights in self.squares)
            blocks = np.sum([[np.dot(each.T, each) for each in half] for half in halves], axis=0)
            return np.asarray(block_diag(*blocks))
        if isinstance(earlier, BinMeans):
            if len(earlier.means.T) > len(self.means.T):  # every row pays for the bases of the one that is summed
                return earlier.cross(self, weight).T
            return _onto_slots(self.means, earlier.summed_by(cells, weight))
        assert isinstance(earlier, DensePart | CodedPart)
        if isinstance(earlier, CodedPart) and earlier.size * cells.size > len(self.means.T) * len(weight) // 8:
            return self.summed_by(earlier, weight).T
        return _onto_slots(self.means, cells.cross(earlier, weight))

    def summed_by(self, levels: CodedPart, weight: Vector) -> Matrix:
        """Levels x slots. The weights by level and bin are a sparse table, with an entry for each row."""
        own, n_groups = self.part.cells, self.part.n_groups
        codes = levels.codes if self.part.groups is None else levels.codes * np.intp(n_groups) + self.part.groups
        table = sparse.coo_array((levels.times(weight), (codes, own.codes)), shape=(levels.size * n_groups, own.size))
        return np.asarray(table @ self.means.reshape(own.size, -1)).reshape(levels.size, -1)


def _onto_slots(table: AnyArray, sums: AnyArray) -> AnyArray:
    """From sums by cell, along the first axis."""
    by_node = sums.reshape(len(sums) // table.shape[-2], table.shape[-2], -1)
    return np.asarray(table.swapaxes(-1, -2) @ by_node).reshape(-1, *sums.shape[1:])


@dataclass(frozen=True)
class BinnedBlock(Block):
    bins: Mapping[Term, Bins] = field(default_factory=dict)  # for every curve

    @property
    def is_bulky(self) -> bool:
        return False

    def curve_part(self, term: Term) -> Part:
        groups = self.cells(term) if term.categories else None
        return BinnedPart.of(self.design.span(term), self.bins[term], self.features(term), groups)

    def gram(self, weight: Vector) -> Gram:
        parts = [each.weighed(weight) if isinstance(each, BinnedPart) else each for each in self.parts]
        return self._gram_of(parts, weight)
