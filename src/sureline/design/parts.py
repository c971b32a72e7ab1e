"""The parts of a design matrix. Each holds some slots of some rows, in the form that is cheapest to multiply."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations_with_replacement
from typing import Any, Protocol

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.terms import Grouping
from sureline.linalg.gram import Blocks, Gram, sum_by_group
from sureline.linalg.sparse import LEAST_CELLS, AnyMatrix, Entries, Sum, stacked
from sureline.table.labels import group_adder

MOST_COLUMNS_COUNTED = 64  # one by one; more repay a sparse product


@dataclass(frozen=True)
class DensePart:
    slots: slice
    values: Matrix  # slots x rows

    def matvec(self, coef: AnyArray) -> AnyArray:
        return np.asarray(np.dot(coef[self.slots].T, self.values).T)  # each column of it lies together

    def matvec_in_order(self, coef: AnyArray) -> AnyArray:
        """Without BLAS's matrix products, whose rounding depends on a row's place."""
        if coef.ndim == 1 and self.values.strides[0] < self.values.strides[1]:  # a wide matrix, stored by rows
            return np.asarray(np.vecdot(self.values.T, coef[self.slots]))
        # einsum would add up a lone row in another order.
        values = self.values if self.values.shape[1] != 1 else np.repeat(self.values, 2, axis=1)
        products = np.einsum("ji,...j->...i", values, np.ascontiguousarray(coef[self.slots].T))
        return np.asarray(products.T[: self.values.shape[1]])

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        return np.asarray(np.dot(self.values, by_row))  # for a small result, @ would hold the GIL

    def cross(self, earlier: "DensePart | CodedPart", weight: Vector) -> Matrix:
        """Own slots x the slots of an earlier part, or of itself."""
        if earlier is self:
            rooted = self.values if (weight == 1).all() else self.values * np.sqrt(weight)
            return np.asarray(np.dot(rooted, rooted.T))
        if isinstance(earlier, DensePart):
            return np.asarray(np.dot(self.values, (earlier.values * weight).T))
        return earlier.cross(self, weight).T

    def write(self, matrix: Matrix) -> None:
        matrix[:, self.slots] = self.values.T


@dataclass(frozen=True)
class CodedPart:
    """Each row is in one slot, where its value is 1 or its multiplier."""

    slots: slice
    codes: AnyArray  # from 0; -1 where a level is missing or unknown
    multiplier: Vector | None = None

    @property
    def size(self) -> int:
        return int(self.slots.stop - self.slots.start)

    def times(self, by_row: AnyArray) -> AnyArray:
        return by_row if self.multiplier is None else np.asarray((by_row.T * self.multiplier).T)

    def matvec(self, coef: AnyArray) -> AnyArray:
        return self.times(coef[self.slots].take(self.codes, axis=0))

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        if by_row.ndim == 2 and by_row.shape[1] > MOST_COLUMNS_COUNTED:
            return sum_by_group(self.codes, self.times(by_row), self.size)
        if by_row.ndim == 2:
            return np.reshape([self.rmatvec(each) for each in by_row.T], (-1, self.size)).T
        return np.asarray(np.bincount(self.codes, self.times(by_row), self.size), dtype=np.float64)

    def cross(self, earlier: Any, weight: Vector) -> Matrix:
        if isinstance(earlier, DensePart):
            return np.transpose([self.rmatvec(values * weight) for values in earlier.values])
        if not isinstance(earlier, CodedPart):  # a binned curve, before eliminated levels
            return np.asarray(earlier.cross(self, weight).T)
        pairs = self.codes * np.intp(earlier.size) + earlier.codes
        sums = np.bincount(pairs, self.times(earlier.times(weight)), self.size * earlier.size)
        return np.asarray(sums, dtype=np.float64).reshape(self.size, earlier.size)

    def write(self, matrix: Matrix) -> None:
        matrix[:, self.slots][np.arange(len(matrix)), self.codes] = 1 if self.multiplier is None else self.multiplier


@dataclass(frozen=True)
class SparsePart:
    """A sparse matrix's columns, which are never centred; or the bases of many groups' curves."""

    slots: slice
    values: Any  # a SciPy CSR array of rows x slots

    def matvec(self, coef: AnyArray) -> AnyArray:
        return np.asarray(self.values @ coef[self.slots])

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        return np.asarray(self.values.T @ by_row)

    def cross(self, earlier: Any, weight: Vector) -> Matrix:
        if isinstance(earlier, DensePart):
            return self.rmatvec((earlier.values * weight).T)
        if isinstance(earlier, SparsePart):
            other = earlier.values
        else:
            other = group_adder(earlier.codes, earlier.size, earlier.multiplier).T
        return np.asarray((self.values.T @ (other * weight[:, None]).tocsr()).toarray())

    def sums(self, weight: Vector) -> tuple[Vector, Vector]:
        """Of each slot's values, and of their squares."""
        return self.rmatvec(weight), self.values.power(2).T @ weight

    def write(self, matrix: Matrix) -> None:
        matrix[:, self.slots] = self.values.toarray()


class Part(Protocol):
    @property
    def slots(self) -> slice: ...

    def matvec(self, coef: AnyArray) -> AnyArray: ...

    def rmatvec(self, by_row: AnyArray) -> AnyArray: ...

    def write(self, matrix: Matrix) -> None: ...


@dataclass(frozen=True)
class Products:
    """Each row's products of two slots. One matrix product with them gives many Gram matrices, or quadratic forms."""

    first: Indices
    second: Indices  # never after the first
    values: AnyMatrix  # pairs x rows

    @classmethod
    def of(cls, columns: Matrix) -> "Products":
        """From slots x rows."""
        first, second = np.nonzero(np.tri(len(columns)))
        return cls(first, second, np.concatenate([columns[: k + 1] * columns[k] for k in range(len(columns))]))

    @classmethod
    def of_levels(cls, numbers: Matrix, coded: Sequence[CodedPart]) -> "Products":
        """Sparse, and only of the pairs that some row has."""
        from scipy.sparse import csc_array  # slow to import

        (n_dense, n), width = numbers.shape, coded[-1].slots.stop
        own = cls.of(np.vstack([numbers, *(part.times(np.ones(n)) for part in coded)]))
        slots = np.column_stack([np.tile(np.arange(n_dense), (n, 1)), *(p.slots.start + p.codes for p in coded)])
        pairs, occurs = (slots * width)[:, own.first] + slots[:, own.second], np.zeros(width * width, dtype=bool)
        occurs[pairs] = True
        places, starts = (
            (np.cumsum(occurs, dtype=np.int32) - 1)[pairs],
            len(own.first) * np.arange(n + 1, dtype=np.int32),
        )
        first, second = np.divmod(np.flatnonzero(occurs), width)
        return cls(first, second, csc_array((own.values.T.ravel(), places.ravel(), starts), shape=(len(first), n)))

    def without(self, slots: Indices) -> "Products":
        kept = np.flatnonzero(~(np.isin(self.first, slots) | np.isin(self.second, slots)))
        return Products(self.first[kept], self.second[kept], self.values[kept])


def by_group(values: Matrix, groups: AnyArray, n_groups: int) -> Matrix:
    """Bases x rows, with a copy of the bases for each group, which is zero in the rows of the others."""
    copies = np.zeros((n_groups, *values.shape))
    copies[groups, :, np.arange(len(groups))] = values.T
    return copies.reshape(n_groups * len(values), len(groups))


def gram_of_parts(parts: Sequence[Any], weight: Vector, levels: CodedPart | None = None) -> Gram:
    """Of parts that can `cross` those before them, and after them any eliminated `levels`."""
    if levels is None:
        return Gram(_lower(parts, weight))
    crossed, weights = _crossed([levels], parts, weight), Sum((levels.size, 1), pieces=((levels.codes, weight),))
    return gram_with_levels(_lower(parts, weight, may_be_sparse=True), crossed, weights)


def _lower(parts: Sequence[Any], weight: Vector, may_be_sparse: bool = False) -> Matrix | Sum:
    width, pairs = parts[-1].slots.stop, [(a, b) for k, a in enumerate(parts) for b in parts[: k + 1]]
    if may_be_sparse and width**2 > max(len(weight), LEAST_CELLS):
        return Sum((width, width), pieces=tuple(_piece(a, b, weight, a.slots.start * width, width) for a, b in pairs))
    lower = np.zeros((width, width))
    for part, earlier in pairs:
        lower[part.slots, earlier.slots] = part.cross(earlier, weight)
    return lower


def _crossed(effects: Sequence[CodedPart], rest: Sequence[Any], weight: Vector) -> Sum:
    """A row for each level and each of its effects."""
    k, width = len(effects), rest[-1].slots.stop
    pieces = (_piece(own, part, weight, j * width, k * width) for j, own in enumerate(effects) for part in rest)
    return Sum((effects[0].size * k, width), pieces=tuple(pieces))


def _piece(part: Any, earlier: Any, weight: Vector, start: int, step: int) -> Entries:
    """Their `cross`, whose rows lie `step` apart from `start`. Of one that is mostly zeros, only the rest is listed."""
    n, height, span = len(weight), part.slots.stop - part.slots.start, np.r_[earlier.slots]
    rows = np.arange(height)
    if isinstance(part, CodedPart):
        if earlier is part:
            return start + rows * step + span, part.rmatvec(part.times(weight))
        if isinstance(earlier, CodedPart) and height * len(span) > n:
            places = part.codes * np.intp(step) + earlier.codes
            return places + (start + span[0]), part.times(earlier.times(weight))
        if height > n:
            rows, part = part.codes, CodedPart(slice(0, n), np.arange(n), part.multiplier)
    return np.add.outer(start + rows * step, span).ravel(), part.cross(earlier, weight).ravel()


def gram_with_levels(lower: AnyMatrix | Sum, crossed: AnyMatrix | Sum, weights: Matrix | Sum) -> Gram:
    """The last two have a row for each level: its sums of the other slots, and its weight."""
    slots = lower.shape[0] + np.arange(weights.shape[0])[:, None]
    return Gram(lower, (Blocks(slots, Sum.of(crossed), Sum.of(weights)),), totals=(0,))


def gram_with_groupings(
    parts: Sequence[Any], weight: Vector, groupings: Sequence[Grouping], random: Sequence[Sequence[CodedPart]]
) -> Gram:
    """Of the fixed `parts`, and of a part for each effect of each grouping."""
    n_crossed = sum(not each.eliminated for each in groupings)
    rest, nested, found = [*parts, *chain(*random[:n_crossed])], list[CodedPart](), []
    for grouping, own in zip(groupings[n_crossed:], random[n_crossed:], strict=True):
        nested += own
        local = np.transpose([[a.rmatvec(b.times(weight)) for b in nested] for a in own], (2, 0, 1))
        slots = np.arange(own[0].slots.start, own[-1].slots.stop).reshape(len(own), -1).T
        found.append(Blocks(slots, _crossed(own, rest, weight), Sum.of(stacked(local)), grouping.parents))
    return Gram(_lower(rest, weight, may_be_sparse=True), tuple(reversed(found)))


def level_forms(random: Sequence[Sequence[CodedPart]], matrix: Gram) -> Vector:
    """z' matrix z, where z is each row's part of the random effects."""
    parts, forms = list(chain(*random)), np.zeros(len(random[0][0].codes))
    effects = [(blocks, k) for blocks in reversed(matrix.groupings) for k in range(blocks.slots.shape[1])]
    n_crossed = len(parts) - len(effects)
    for (j, inner), (k, outer) in combinations_with_replacement(reversed(list(enumerate(parts))), 2):
        if j < n_crossed:
            entries = matrix[inner.slots.start + inner.codes, outer.slots.start + outer.codes]
        elif k < n_crossed:
            blocks, effect = effects[j - n_crossed]
            entries = blocks.crossed[inner.codes * blocks.slots.shape[1] + effect, outer.slots.start + outer.codes]
        else:
            blocks, effect = effects[j - n_crossed]
            entries = blocks.local[inner.codes, effect, k - n_crossed]
        forms += inner.times(outer.times(entries if j == k else 2 * entries))
    return forms
