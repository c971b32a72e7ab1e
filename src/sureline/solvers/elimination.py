"""The factor of an `Arrow`: the levels go first, and leave a Schur complement as small as the other terms."""

import math
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.arrow import Arrow
from sureline.design.block import Block
from sureline.design.split_root import SplitRoot, sparse_matrix
from sureline.solvers.factor import Factor, Weigh, cholesky, merge_triangles, row_triangle, squared
from sureline.table.rows import Rows


class Eliminated(Factor):
    """Its triangle, inverse and root are `SplitRoot`s. Their coordinates are the other terms', then the levels'."""

    gram: Arrow
    rest: Factor  # of the Schur complement

    def __init__(self, gram: Arrow, free: Indices, rest: Factor) -> None:
        vars(self).update(gram=gram, free=free, rest=rest, n_slots=len(gram))

    @classmethod
    def by_cholesky(cls, gram: Arrow, free: Indices) -> "Eliminated | None":
        others, levels = split(gram, free)
        rest = cholesky(complement(gram, levels), others)
        return cls(gram, free, rest) if rest is not None and (gram.weights[levels] > 0).all() else None

    @classmethod
    def by_qr(cls, rows: Rows[Block], gram: Arrow, free: Indices, weigh: Weigh) -> "Eliminated":
        return cls.of_within(gram, free, within_triangle(rows, gram, split(gram, free)[0], weigh))

    @classmethod
    def of_within(cls, gram: Arrow, free: Indices, within: Matrix) -> "Eliminated":
        """From the R factor of the other free slots about their levels' means."""
        others, levels = split(gram, free)
        triangle = merge_triangles(within, _held_rows(gram, levels)[:, others])
        return cls(gram, free, Factor(others, squared(triangle), len(gram.lower)))

    @cached_property
    def levels(self) -> Indices:
        """The free ones, counted from the first level."""
        return split(self.gram, self.free)[1]

    @cached_property
    def weights(self) -> Vector:
        return self.gram.weights[self.levels]

    @cached_property
    def loadings(self) -> Matrix:
        """How every slot moves with each whitened coordinate of the other terms."""
        loadings = np.zeros((self.n_slots, len(self.rest.free)))
        loadings[: self.rest.n_slots] = self.rest.root
        loadings[self.rest.n_slots + self.levels] = (self.gram.means @ -self.rest.root)[self.levels]
        return loadings

    @cached_property
    def root(self) -> Any:
        return self.with_own(self.weights**-0.5, np.eye(len(self.rest.free)))

    @cached_property
    def inverse(self) -> Any:
        return self.root[self.free]

    @cached_property
    def triangle(self) -> Any:
        others, size = self.free < self.rest.n_slots, len(self.free)
        roots, width = np.sqrt(self.weights), len(self.rest.free)
        own = sparse_matrix(roots, np.arange(width, size), np.flatnonzero(~others), (size, size))
        loadings = np.vstack([self.rest.triangle, self.gram.means[self.levels][:, self.rest.free] * roots[:, None]])
        places = np.flatnonzero(others)
        return SplitRoot(own, loadings, 1.0 * (places[:, None] == np.arange(places.max(initial=-1) + 1)))

    @cached_property
    def norms(self) -> Vector:
        return np.sqrt(self.gram.diagonal()[self.free])

    @cached_property
    def inflation(self) -> float:
        """Of the other terms but the constant, since that and the levels are eliminated without loss."""
        inflations = np.square(self.rest.root).sum(axis=1) * self.gram.lower.diagonal()
        inflation = inflations[1:].max(initial=1)
        return float(inflation) if math.isfinite(inflations.sum()) and self.weights.all() else np.inf

    @property
    def log_determinant(self) -> float:
        return self.rest.log_determinant + float(np.log(self.weights).sum())

    def variance_inflations(self, centred: bool) -> Vector:
        sums = np.concatenate([self.gram.corner[0], self.gram.weights])[self.free]
        return np.asarray((self.norms**2 - centred * sums**2 / self.gram[0, 0]) * self.inverse.lengths() ** 2)

    def inflations_within(self) -> Vector:
        """Of the other free slots about their levels' means."""
        return np.asarray((np.square(self.rest.root).sum(axis=1) * self.gram.within.diagonal())[self.rest.free])

    def solve(self, by_slot: Vector) -> Vector:
        solved: Vector = self.loadings @ (by_slot @ self.loadings)
        slots = self.rest.n_slots + self.levels
        solved[slots] += by_slot[slots] / self.weights
        return solved

    def with_own(self, spreads: Vector, shared: Matrix) -> SplitRoot:
        """A root by slot, in which each free level has a column of its own, after one for each other term."""
        width, size = len(self.rest.free), len(self.free)
        own = sparse_matrix(spreads, self.rest.n_slots + self.levels, np.arange(width, size), (self.n_slots, size))
        return SplitRoot(own, self.loadings, shared)

    def sandwich(self, meat: Arrow, half: Matrix | None = None) -> SplitRoot:
        """A root by slot of inverse @ meat @ inverse. The meat's own levels are eliminated in the same way.

        `half` is the R factor of what they leave, where that needed QR.
        """
        root, spreads = self.rest.root, np.sqrt(meat.weights[self.levels])
        whitened = None if half is None else half @ self.rest.inverse
        left = root.T @ complement(meat, self.levels) @ root if whitened is None else whitened.T @ whitened
        values, vectors = np.linalg.eigh(left)
        with_levels = ((meat.means - self.gram.means) @ root)[self.levels].T * spreads
        return self.with_own(spreads / self.weights, np.hstack([vectors * np.sqrt(np.maximum(values, 0)), with_levels]))


def split(gram: Arrow, slots: Indices) -> tuple[Indices, Indices]:
    """Into the other slots, and the levels counted from the first."""
    first = len(gram.lower)
    return slots[slots < first], slots[slots >= first] - first


def complement(gram: Arrow, levels: Indices) -> Matrix:
    """What is left of the other slots after these levels. Those held, such as a reference, are added back."""
    held = _held_rows(gram, levels)
    return np.asarray(gram.within + held.T @ held)


def within_triangle(rows: Rows[Block], gram: Arrow, slots: Indices, weigh: Weigh) -> Matrix:
    return row_triangle(rows, slots, weigh, gram.means[:, slots])


def _held_rows(gram: Arrow, levels: Indices) -> Matrix:
    held = gram.weights > 0
    held[levels] = False
    return np.asarray(gram.means[held] * np.sqrt(gram.weights[held, None]))
