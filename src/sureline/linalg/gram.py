"""A symmetric matrix Z'WZ, held as small blocks for the levels of some groupings and a dense *rest*.

A row of Z lies in one level of a grouping, so the grouping's own part is block-diagonal, with a k x k block for each
level. A grouping that is nested in the next meets only one level of that. A dense matrix has no groupings.
The layout is that of MixedModels.jl.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.table.labels import group_adder

SPARSE_FROM_WIDTH = 500
Piece = tuple[Indices, Vector]  # places in a flattened array, and what adds to them


@dataclass(frozen=True)
class Blocks:
    """One grouping's rows of the lower triangle.

    A few rows of Z touch few of their entries. Such pieces wait until adding them up costs no more than they did.
    """

    slots: Indices  # levels x k: their places in the whole matrix
    whole: AnyArray  # `rows`, without the pieces
    parents: Indices | None = None  # each level's level of the next grouping, which every grouping but the last has
    pieces: tuple[Piece, ...] = ()

    @cached_property
    def rows(self) -> AnyArray:
        """Levels x k x columns: the rest, then the levels that enclose it from the outermost, then its own block."""
        if not self.pieces:
            return self.whole
        rows = self.whole.copy(order="C")
        for places, values in self.pieces:
            np.add.at(rows.reshape(-1), places, values)
        return rows

    @property
    def own(self) -> AnyArray:
        """Levels x k x k, with both triangles."""
        return self.rows[..., -self.slots.shape[1] :]

    @property
    def cross(self) -> AnyArray:
        return self.rows[..., : -self.slots.shape[1]]

    def __add__(self, other: "Blocks") -> "Blocks":
        is_empty = not any(other.whole.strides)  # zeros that take no memory
        whole = self.whole if is_empty else self.whole + other.whole
        total = Blocks(self.slots, whole, self.parents, self.pieces + other.pieces)
        return total.with_rows(total.rows) if sum(len(values) for _, values in total.pieces) >= whole.size else total

    def with_rows(self, rows: AnyArray) -> "Blocks":
        return Blocks(self.slots, rows, self.parents)


@dataclass(frozen=True)
class Gram:
    """It adds, scales and multiplies like an array, and `np.asarray` writes it out."""

    lower: Matrix  # of the rest; what is above the diagonal means nothing
    groupings: tuple[Blocks, ...] = ()  # the innermost first
    # With one grouping: the k places in the rest whose columns of Z are the sums of the levels', as a constant's is.
    totals: Sequence[int] = ()

    __array_ufunc__ = None  # so that `array + self` and `array @ self` come here

    @cached_property
    def rest(self) -> Matrix:
        return mirrored(self.lower)

    @cached_property
    def rest_slots(self) -> Indices:
        is_rest = np.ones(len(self), dtype=bool)
        for blocks in self.groupings:
            is_rest[blocks.slots] = False
        return np.flatnonzero(is_rest)

    def __len__(self) -> int:
        return len(self.lower) + sum(blocks.slots.size for blocks in self.groupings)

    def __getitem__(self, index: Any) -> Any:
        """Entries of the rest."""
        return self.rest[index]

    def __add__(self, other: "Gram | Matrix") -> "Gram":
        """A matrix, or a Gram matrix with no groupings, is added to the rest."""
        other = other if isinstance(other, Gram) else Gram(other)
        if not other.groupings:
            totals = () if self.totals and other.rest[list(self.totals)].any() else self.totals
            return Gram(self.lower + other.lower, self.groupings, totals)
        groupings = tuple(a + b for a, b in zip(self.groupings, other.groupings, strict=True))
        return Gram(self.lower + other.lower, groupings, self.totals if other.totals else ())

    __radd__ = __add__

    def plus_blocks(self, *penalties: AnyArray) -> "Gram":
        """For each grouping, add one k x k matrix to every level's block, or levels x k x k to each its own."""
        rows = [blocks.rows.copy() for blocks in self.groupings]
        for each, penalty in zip(rows, penalties, strict=True):
            each[..., -each.shape[1] :] += penalty
        return Gram(self.lower, tuple(map(Blocks.with_rows, self.groupings, rows)))

    def __mul__(self, factor: float | np.floating) -> "Gram":
        groupings = tuple(blocks.with_rows(blocks.rows * factor) for blocks in self.groupings)
        return Gram(self.lower * factor, groupings, self.totals)

    def __sub__(self, other: "Gram") -> "Gram":
        return self + other * -1.0

    def __matmul__(self, right: AnyArray) -> AnyArray:
        if not self.groupings:
            return np.asarray(self.rest @ right)
        columns = right.reshape(len(right), -1)
        product = np.zeros(columns.shape)
        product[self.rest_slots] = self.rest @ columns[self.rest_slots]
        for k, blocks in enumerate(self.groupings):
            own = columns[blocks.slots]
            product[blocks.slots] += times(blocks.own, own) + self.cross_times(k, blocks.cross, columns)
            self.add_crossed(k, blocks.cross, own, product)
        return product.reshape(right.shape)

    def __rmatmul__(self, left: AnyArray) -> AnyArray:
        return (self @ left.T).T

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Matrix:
        if self.groupings:
            return self @ np.eye(len(self))
        return self.rest.copy() if copy else self.rest

    def diagonal(self) -> Vector:
        if not self.groupings:
            return self.lower.diagonal()
        diagonal = np.empty(len(self))
        diagonal[self.rest_slots] = self.lower.diagonal()
        for blocks in self.groupings:
            diagonal[blocks.slots] = blocks.own.diagonal(axis1=1, axis2=2)
        return diagonal

    def enclosing(self, k: int) -> Iterator[tuple[int, Indices, slice]]:
        """For each grouping that grouping k is nested in: its index, each level's level of it, and its columns."""
        widths = np.cumsum([len(self.lower), *(blocks.slots.shape[1] for blocks in self.groupings[:k:-1])]).tolist()
        levels: Any = slice(None)
        for outer in range(k + 1, len(self.groupings)):
            parents = self.groupings[outer - 1].parents
            assert parents is not None
            levels = parents[levels]
            yield outer, levels, slice(widths[-2], widths.pop())

    def cross_times(self, k: int, cross: AnyArray, by_slot: Matrix) -> AnyArray:
        """cross @ by_slot, where `cross` is laid out as grouping k's is."""
        product = times_rest(cross, by_slot[self.rest_slots])
        for outer, levels, columns in self.enclosing(k):
            product += times(cross[..., columns], by_slot[self.groupings[outer].slots[levels]])
        return product

    def add_crossed(self, k: int, cross: AnyArray, by_level: AnyArray, by_slot: Matrix) -> None:
        """The transpose: add cross' @ by_level to `by_slot`."""
        by_slot[self.rest_slots] += stacked(cross)[:, : len(self.lower)].T @ stacked(by_level)
        for outer, levels, columns in self.enclosing(k):
            slots = self.groupings[outer].slots
            by_slot[slots] += sum_by_group(levels, times(cross[..., columns].mT, by_level), len(slots))


def mirrored(lower: Matrix) -> Matrix:
    """The symmetric matrix with this lower triangle."""
    index = np.arange(len(lower))
    return np.where(index[:, None] >= index, lower, lower.T)


def stacked(by_level: AnyArray) -> Matrix:
    """Each level's rows, one level below another."""
    return by_level.reshape(len(by_level) * by_level.shape[1], by_level.shape[2])


def times(left: AnyArray, right: AnyArray, out: AnyArray | None = None) -> AnyArray:
    """Level by level. For blocks of 1 x 1, matmul would take several times as long."""
    return np.asarray((np.multiply if left.shape[-1] == 1 else np.matmul)(left, right, out=out))


def times_rest(rows: AnyArray, matrix: Matrix) -> AnyArray:
    """The leading columns of each level's rows times one matrix, in one product."""
    left = stacked(rows)[:, : len(matrix)]
    product = (_sparse_if_quicker(left) if matrix.shape[1] >= SPARSE_FROM_WIDTH else left) @ matrix
    return np.asarray(product).reshape(*rows.shape[:2], matrix.shape[1])


def gram_of(rows: Matrix) -> Matrix:
    rows = _sparse_if_quicker(rows) if rows.shape[1] >= SPARSE_FROM_WIDTH else rows
    product: Any = rows.T @ rows
    return np.asarray(product if isinstance(product, np.ndarray) else product.toarray())


def _sparse_if_quicker(matrix: Matrix) -> Any:
    """A level often meets only a few of the rest's thousands of slots, as a worker does few firms."""
    from scipy import sparse  # slow to import

    is_filled = matrix != 0
    if np.count_nonzero(is_filled) > matrix.size / 30:
        return matrix
    places = np.divmod(np.flatnonzero(is_filled), matrix.shape[1])
    return sparse.csr_array((matrix[places], places), shape=matrix.shape)


def sum_by_group(groups: AnyArray, values: AnyArray, n_groups: int) -> AnyArray:
    """Along the first axis."""
    sums = group_adder(groups, n_groups) @ values.reshape(len(values), int(np.prod(values.shape[1:])))
    return np.asarray(sums).reshape(n_groups, *values.shape[1:])
