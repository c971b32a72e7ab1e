"""The parts of a design matrix. Each holds some slots of some rows, in the form that is cheapest to multiply."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain, combinations_with_replacement
from typing import Any, Protocol

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.groupings import Grouping
from sureline.linalg.gram import Blocks, Gram, Piece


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
    """From a sparse matrix. It is never centred, and the only part beside it is the constant."""

    slots: slice
    values: Any  # a SciPy CSR array of rows x slots

    def matvec(self, coef: AnyArray) -> AnyArray:
        return np.asarray(self.values @ coef[self.slots])

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        return np.asarray(self.values.T @ by_row)

    def cross(self, earlier: Any, weight: Vector) -> Matrix:
        if earlier is self:
            return np.asarray((self.values.T @ (self.values * weight[:, None]).tocsr()).toarray())
        return self.rmatvec(weight[:, None])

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


def by_group(values: Matrix, groups: AnyArray, n_groups: int) -> Matrix:
    """Bases x rows, with a copy of the bases for each group, which is zero in the rows of the others."""
    copies = np.zeros((n_groups, *values.shape))
    copies[groups, :, np.arange(len(groups))] = values.T
    return copies.reshape(n_groups * len(values), len(groups))


def gram_of_parts(parts: Sequence[Any], weight: Vector, levels: CodedPart | None = None) -> Gram:
    """Of parts that can `cross` those before them, and after them any eliminated `levels`."""
    lower = np.zeros((parts[-1].slots.stop,) * 2)
    for k, part in enumerate(parts):
        for earlier in parts[: k + 1]:
            lower[part.slots, earlier.slots] = part.cross(earlier, weight)
    if levels is None:
        return Gram(lower)
    width, n = len(lower) + 1, len(weight)
    if levels.size * width <= n * sum(1 if isinstance(p, CodedPart) else p.slots.stop - p.slots.start for p in parts):
        sums = np.column_stack([*(levels.cross(part, weight) for part in parts), levels.rmatvec(weight)])
        return gram_with_levels(lower, sums)
    # Most of the levels' sums get nothing from these rows, so only the others are listed.
    starts = levels.codes * np.intp(width)
    pieces = [(starts + (width - 1), weight)]
    for part in parts:
        if isinstance(part, CodedPart):
            pieces.append((starts + part.slots.start + part.codes, part.times(weight)))
        else:
            own, firsts = (levels, np.arange(levels.size) * width) if levels.size < n else (_each_row(n), starts)
            places = firsts[:, None] + np.arange(part.slots.start, part.slots.stop)
            pieces.append((places.ravel(), own.cross(part, weight).ravel()))
    return gram_with_levels(lower, np.broadcast_to(0.0, (levels.size, width)), tuple(pieces))


def _each_row(n: int) -> CodedPart:
    return CodedPart(slice(0, n), np.arange(n))


def gram_with_levels(lower: Matrix, sums: Matrix, pieces: tuple[Piece, ...] = ()) -> Gram:
    """`sums` has a row for each level: its sums of the other slots, and last its weight."""
    slots = np.arange(len(lower), len(lower) + len(sums))[:, None]
    return Gram(lower, (Blocks(slots, sums[:, None], pieces=pieces),), totals=(0,))


def gram_with_groupings(
    parts: Sequence[Any], weight: Vector, groupings: Sequence[Grouping], random: Sequence[Sequence[CodedPart]]
) -> Gram:
    """Of the fixed `parts`, and of a part for each effect of each grouping."""
    n_crossed = sum(not each.eliminated for each in groupings)
    rest, nested, found = [*parts, *chain(*random[:n_crossed])], list[CodedPart](), []
    for grouping, own in zip(groupings[n_crossed:], random[n_crossed:], strict=True):
        nested += own
        rows = [
            np.column_stack([*(a.cross(b, weight) for b in rest), *(a.rmatvec(b.times(weight)) for b in nested)])
            for a in own
        ]
        slots = np.arange(own[0].slots.start, own[-1].slots.stop).reshape(len(own), -1).T
        found.append(Blocks(slots, np.stack(rows, axis=1), grouping.parents))
    return Gram(gram_of_parts(rest, weight).lower, tuple(reversed(found)))


def level_forms(random: Sequence[Sequence[CodedPart]], matrix: Gram) -> Vector:
    """z' matrix z, where z is each row's part of the random effects."""
    parts, width, forms = list(chain(*random)), len(matrix.lower), np.zeros(len(random[0][0].codes))
    rows = [blocks.rows[:, k] for blocks in reversed(matrix.groupings) for k in range(blocks.slots.shape[1])]
    n_crossed = len(parts) - len(rows)
    for (j, inner), (k, outer) in combinations_with_replacement(reversed(list(enumerate(parts))), 2):
        columns = outer.slots.start + outer.codes if k < n_crossed else width + k - n_crossed
        if j < n_crossed:
            entries = matrix[inner.slots.start + inner.codes, columns]
        else:
            entries = rows[j - n_crossed][inner.codes, columns]
        forms += inner.times(outer.times(entries if j == k else 2 * entries))
    return forms
