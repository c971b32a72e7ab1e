"""A symmetric matrix Z'WZ, held as small blocks for the levels of some groupings and a dense *rest*.

A row of Z lies in one level of a grouping, so the grouping's own part is block-diagonal, with a k x k block for each
level. A grouping that is nested in the next meets only one level of that. A dense matrix has no groupings.
The layout is that of MixedModels.jl.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.linalg.sparse import AnyMatrix, Sum, dense, is_dense, stacked, times
from sureline.table.labels import group_adder


@dataclass(frozen=True)
class Blocks:
    """One grouping's rows of the lower triangle, one level's below another's."""

    slots: Indices  # levels x k: their places in the whole matrix
    of_rest: Sum
    of_levels: Sum
    parents: Indices | None = None  # each level's level of the next grouping, which every grouping but the last has

    @classmethod
    def of(cls, slots: Indices, rows: AnyArray, width: int, parents: Indices | None = None) -> "Blocks":
        """From levels x k x columns: `width` for the rest, and then those of `local`."""
        return cls(slots, Sum.of(stacked(rows)[:, :width]), Sum.of(stacked(rows)[:, width:]), parents)

    @property
    def crossed(self) -> AnyMatrix:
        """(Levels x k) x the rest. It is sparse if the levels meet few of the rest's slots."""
        return self.of_rest.total

    @cached_property
    def local(self) -> AnyArray:
        """Levels x k x columns: the levels that enclose it from the outermost, then its own block."""
        return dense(self.of_levels.total).reshape(*self.slots.shape, -1)

    @property
    def own(self) -> AnyArray:
        """Levels x k x k, with both triangles."""
        return self.local[..., -self.slots.shape[1] :]

    def __add__(self, other: "Blocks") -> "Blocks":
        return Blocks(self.slots, self.of_rest + other.of_rest, self.of_levels + other.of_levels, self.parents)

    def with_parts(self, crossed: AnyMatrix, local: AnyArray) -> "Blocks":
        return Blocks(self.slots, Sum.of(crossed), Sum.of(stacked(local)), self.parents)


@dataclass(frozen=True)
class Gram:
    """It adds, scales and multiplies like an array, and `np.asarray` writes it out."""

    of_rest: AnyMatrix | Sum  # its lower triangle; what is above the diagonal means nothing
    groupings: tuple[Blocks, ...] = ()  # the innermost first
    # With one grouping: the k places in the rest whose columns of Z are the sums of the levels', as a constant's is.
    totals: Sequence[int] = ()

    __array_ufunc__ = None  # so that `array + self` and `array @ self` come here

    @property
    def width(self) -> int:
        """Of the rest."""
        return int(self.of_rest.shape[0])

    @cached_property
    def held(self) -> AnyMatrix:
        """`lower`, which is sparse if the rest is mostly levels."""
        return Sum.of(self.of_rest).total

    @cached_property
    def lower(self) -> Matrix:
        return dense(self.held)

    @cached_property
    def symmetric(self) -> AnyMatrix:
        return mirrored(self.held)

    @cached_property
    def rest(self) -> Matrix:
        return dense(self.symmetric)

    @cached_property
    def rest_slots(self) -> Indices:
        is_rest = np.ones(len(self), dtype=bool)
        for blocks in self.groupings:
            is_rest[blocks.slots] = False
        return np.flatnonzero(is_rest)

    def __len__(self) -> int:
        return self.width + sum(blocks.slots.size for blocks in self.groupings)

    def __getitem__(self, index: Any) -> Any:
        """Entries of the rest."""
        is_one = isinstance(index, tuple) and all(map(np.isscalar, index))
        return (self.symmetric if is_one else self.rest)[index]

    def __add__(self, other: "Gram | Matrix") -> "Gram":
        """A matrix, or a Gram matrix with no groupings, is added to the rest."""
        other = other if isinstance(other, Gram) else Gram(other)
        if is_dense(self.of_rest) and is_dense(other.of_rest):
            of_rest = self.of_rest + other.of_rest
        else:
            of_rest = Sum.of(self.of_rest) + Sum.of(other.of_rest)
        if not other.groupings:
            totals = () if self.totals and other.rest[list(self.totals)].any() else self.totals
            return Gram(of_rest, self.groupings, totals)
        groupings = tuple(a + b for a, b in zip(self.groupings, other.groupings, strict=True))
        return Gram(of_rest, groupings, self.totals if other.totals else ())

    __radd__ = __add__

    def plus_blocks(self, *penalties: AnyArray) -> "Gram":
        """For each grouping, add one k x k matrix to every level's block, or levels x k x k to each its own."""
        groupings = tuple(blocks.with_parts(blocks.crossed, blocks.local.copy()) for blocks in self.groupings)
        for blocks, penalty in zip(groupings, penalties, strict=True):
            blocks.own[...] += penalty
        return Gram(self.of_rest, groupings)

    def __mul__(self, factor: float | np.floating) -> "Gram":
        groupings = tuple(each.with_parts(each.crossed * factor, each.local * factor) for each in self.groupings)
        return Gram(self.held * factor, groupings, self.totals)

    def __sub__(self, other: "Gram") -> "Gram":
        return self + other * -1.0

    def __matmul__(self, right: AnyArray) -> AnyArray:
        if not self.groupings:
            return np.asarray(self.rest @ right)
        columns = right.reshape(len(right), -1)
        product = np.zeros(columns.shape)
        product[self.rest_slots] = self.symmetric @ columns[self.rest_slots]
        for k, blocks in enumerate(self.groupings):
            own = columns[blocks.slots]
            product[blocks.slots] += times(blocks.own, own) + self.cross_times(k, blocks.crossed, blocks.local, columns)
            self.add_crossed(k, blocks.crossed, blocks.local, own, product)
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
        diagonal[self.rest_slots] = self.held.diagonal()
        for blocks in self.groupings:
            diagonal[blocks.slots] = blocks.own.diagonal(axis1=1, axis2=2)
        return diagonal

    def enclosing(self, k: int) -> Iterator[tuple[int, Indices, slice]]:
        """For each grouping that grouping k is nested in: its index, each level's level of it, its `local` columns."""
        widths = [0, *accumulate(blocks.slots.shape[1] for blocks in self.groupings[:k:-1])]
        levels: Any = slice(None)
        for outer in range(k + 1, len(self.groupings)):
            parents = self.groupings[outer - 1].parents
            assert parents is not None
            levels = parents[levels]
            yield outer, levels, slice(widths[-2], widths.pop())

    def cross_times(self, k: int, crossed: AnyMatrix, local: AnyArray, by_slot: Matrix) -> AnyArray:
        """Rows that are laid out as grouping k's are, without its own blocks, times `by_slot`."""
        product = np.reshape(crossed @ by_slot[self.rest_slots], (*local.shape[:2], by_slot.shape[1]))
        for outer, levels, columns in self.enclosing(k):
            product += times(local[..., columns], by_slot[self.groupings[outer].slots[levels]])
        return product

    def add_crossed(self, k: int, crossed: AnyMatrix, local: AnyArray, by_level: AnyArray, by_slot: Matrix) -> None:
        """Add their transpose times `by_level` to `by_slot`."""
        by_slot[self.rest_slots] += crossed.T @ stacked(by_level)
        for outer, levels, columns in self.enclosing(k):
            slots = self.groupings[outer].slots
            by_slot[slots] += sum_by_group(levels, times(local[..., columns].mT, by_level), len(slots))


def mirrored(lower: AnyMatrix) -> AnyMatrix:
    """The symmetric matrix with this lower triangle."""
    if not is_dense(lower):
        from scipy.sparse import tril  # slow to import

        return (tril(lower) + tril(lower, -1).T).tocsr()
    index = np.arange(len(lower))
    return np.where(index[:, None] >= index, lower, lower.T)


def sum_by_group(groups: AnyArray, values: AnyArray, n_groups: int) -> AnyArray:
    """Along the first axis."""
    sums = group_adder(groups, n_groups) @ values.reshape(len(values), int(np.prod(values.shape[1:])))
    return np.asarray(sums).reshape(n_groups, *values.shape[1:])
