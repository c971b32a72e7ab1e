"""Z'WZ where the last slots are the levels of one category, whose own block is diagonal and is held as such."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.parts import CodedPart, DensePart, lower_gram, mirrored
from sureline.table.labels import group_adder

Piece = tuple[AnyArray | None, Matrix]  # levels, or None for all in order; and for each, its row of `Arrow.by_level`


@dataclass(frozen=True)
class Arrow:
    """A block of rows may meet few of the levels. So pieces wait until adding them up costs no more than they did."""

    lower: Matrix  # the lower triangle of the other slots' block
    pieces: tuple[Piece, ...]
    n_levels: int

    @classmethod
    def of_parts(cls, parts: Sequence[Any], weight: Vector) -> "Arrow":
        *others, levels = parts
        assert isinstance(levels, CodedPart)
        is_thin = len(weight) < levels.size
        own = CodedPart(slice(0, len(weight)), np.arange(len(weight))) if is_thin else levels
        crossed = [own.cross(each, weight) for each in others if isinstance(each, DensePart | CodedPart)]
        assert len(crossed) == len(others), "only straight terms go with eliminated levels"
        sums = np.column_stack([*crossed, own.rmatvec(weight)])
        return cls(lower_gram(others, weight), ((levels.codes if is_thin else None, sums),), levels.size)

    @classmethod
    def of_rows(cls, rows: Matrix) -> "Arrow":
        """From a row for each slot, and a column for each but the levels, whose diagonal is the last column."""
        width = rows.shape[1] - 1
        return cls(rows[:width, :width], ((None, rows[width:]),), len(rows) - width)

    @cached_property
    def corner(self) -> Matrix:
        return mirrored(self.lower)

    @cached_property
    def by_level(self) -> Matrix:
        """Each level's weighted sums of the other slots, and last its weight."""
        whole = [sums for levels, sums in self.pieces if levels is None]
        if thin := [(levels, sums) for levels, sums in self.pieces if levels is not None]:
            levels, sums = (np.concatenate(each) for each in zip(*thin, strict=True))
            whole.append(group_adder(levels, self.n_levels) @ sums)
        return sum(whole[1:], whole[0])

    @property
    def weights(self) -> Vector:
        return self.by_level[:, -1]

    @cached_property
    def means(self) -> Matrix:
        """Levels x other slots; zeros for a level of no weight."""
        return np.asarray(self.by_level[:, :-1] / np.where(self.weights > 0, self.weights, 1)[:, None])

    @cached_property
    def within(self) -> Matrix:
        """The Gram matrix of the other slots about their levels' means, where the constant is exactly zero."""
        within: Matrix = self.corner - self.by_level[:, :-1].T @ self.means
        within[0] = within[:, 0] = 0
        return within

    def __len__(self) -> int:
        return len(self.lower) + self.n_levels

    def __add__(self, other: "Arrow") -> "Arrow":
        total = Arrow(self.lower + other.lower, self.pieces + other.pieces, self.n_levels)
        if sum(len(sums) for _, sums in total.pieces) < 2 * self.n_levels:
            return total
        return Arrow(total.lower, ((None, total.by_level),), self.n_levels)

    def __getitem__(self, index: tuple[int, int]) -> float:
        return float(self.corner[index])

    def __matmul__(self, vector: Vector) -> Vector:
        others, levels = np.split(vector, [len(self.lower)])
        sums = self.by_level[:, :-1]
        return np.concatenate([self.corner @ others + levels @ sums, sums @ others + self.weights * levels])

    def dense(self) -> Matrix:
        sums = self.by_level[:, :-1]
        return np.block([[self.corner, sums.T], [sums, np.diag(self.weights)]])

    def diagonal(self) -> Vector:
        return np.concatenate([self.lower.diagonal(), self.weights])

    def trace(self) -> float:
        return float(self.diagonal().sum())
