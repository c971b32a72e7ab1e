"""A run of typed rows, whose numbers may be dense or sparse."""

import sys
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from copy import copy, deepcopy
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector

if TYPE_CHECKING:
    from scipy.sparse import csc_array, csr_array


@dataclass(frozen=True)
class SparseNumbers:
    """A sequence of columns, like any batch's numbers. Only a column or a few rows at a time are ever written out."""

    matrix: "csr_array"  # rows x columns, of float64, with no cell twice

    @classmethod
    def joined(cls, parts: Sequence[Any]) -> "SparseNumbers":
        from scipy import sparse

        return cls(sparse.vstack([part.matrix for part in parts], format="csr"))

    def __len__(self) -> int:
        return int(self.matrix.shape[1])

    def __getitem__(self, column: int) -> Vector:
        values, held = np.zeros(self.matrix.shape[0]), slice(*self.by_column.indptr[column : column + 2])
        values[self.by_column.indices[held]] = self.by_column.data[held]
        return values

    def __iter__(self) -> Iterator[Vector]:
        return map(self.__getitem__, range(len(self)))

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> AnyArray:
        return np.asarray(self.matrix.toarray().T, dtype=dtype)

    @cached_property
    def by_column(self) -> "csc_array":
        return self.matrix.tocsc()

    def take(self, rows: slice | Indices | Mask) -> "SparseNumbers":
        return SparseNumbers(self.matrix[rows])

    def over(self, scales: Vector) -> "csr_array":
        matrix = self.matrix
        return type(matrix)((matrix.data / scales[matrix.indices], matrix.indices, matrix.indptr), shape=matrix.shape)

    def not_finite(self) -> list[int]:
        """The columns with a missing or infinite value."""
        return list(np.unique(self.matrix.indices[~np.isfinite(self.matrix.data)]).tolist())

    def ends(self) -> tuple[Vector, Vector]:
        """Each column's least and greatest value."""
        if self.matrix.shape[0] == 0:
            return np.full(len(self), np.inf), np.full(len(self), -np.inf)
        return self.by_column.min(axis=0).toarray(), self.by_column.max(axis=0).toarray()


Label = str | bool | int | float
# What a column can be to a fit, other than a feature.
Role = Literal["target", "weight", "trials", "cluster", "second cluster"]
CLUSTER_ROLES: tuple[Role, ...] = ("cluster", "second cluster")
Selection = slice | Indices | Mask

# Enough work to outweigh handing a batch to a thread, and little enough to copy without notice.
CELLS_PER_BATCH = 2**20


@dataclass(frozen=True)
class Category:
    """A column of labels, as positions in `levels`. A missing label is -1."""

    codes: AnyArray
    levels: Sequence[Label]

    def __getitem__(self, rows: Selection) -> "Category":
        return Category(self.codes[rows], self.levels)

    def __len__(self) -> int:
        return len(self.codes)

    def __copy__(self) -> "Category":
        return Category(self.codes.copy(), self.levels)

    def without_unused(self) -> "Category":
        used, codes = np.unique(np.append(-1, self.codes), return_inverse=True)  # so that a gap stays -1
        return Category(codes[1:] - 1, self.labels_at(used[1:]))

    def as_numbers(self, by_level: Iterable[float | None]) -> Vector:
        """Each row's number, given that of each level. A gap is NaN."""
        return np.asarray(np.array([*by_level, None], dtype=np.float64)[self.codes])

    def counts(self) -> Counter[Label]:
        """Of the levels that occur."""
        counts = np.bincount(self.codes if self.codes.min(initial=0) >= 0 else self.codes[self.codes >= 0])
        present = np.flatnonzero(counts)
        return Counter(dict(zip(self.labels_at(present), counts[present].tolist(), strict=True)))

    def labels_at(self, places: AnyArray) -> list[Label]:
        """Packed levels are far quicker to unpack together than one by one."""
        levels = self.levels if 20 * len(places) < len(self.levels) else list(self.levels)
        return list(map(levels.__getitem__, places.tolist()))


Values = AnyArray | Category


@dataclass(frozen=True)
class Batch:
    """The features of some rows, and their columns that have a role. Numbers keep the user's type and memory."""

    # A sequence of columns: the transpose of the user's array, or one array for each.
    numbers: AnyArray | tuple[AnyArray, ...] | SparseNumbers
    categories: tuple[Category, ...]
    positions: range | Indices  # identify the rows within the whole table
    roles: Mapping[Role, Values] = field(default_factory=dict)
    n_usable: int | None = None  # where known: the rows that can be fitted, which then come before the others

    @classmethod
    def of(cls, features: Sequence[Values], positions: range | Indices, roles: Mapping[Role, Values] = {}) -> "Batch":
        numbers = tuple(values for values in features if not isinstance(values, Category))
        return cls(numbers, tuple(values for values in features if isinstance(values, Category)), positions, roles)

    def __len__(self) -> int:
        return len(self.positions)

    def __sizeof__(self) -> int:
        """Roughly. Dask reads this too, and would move a batch between workers if it seemed small."""
        labelled = [each for each in (*self.categories, *self.roles.values()) if isinstance(each, Category)]
        return 8 * len(self) * (self.width + 2) + sum(_size_of_levels(each.levels) for each in labelled)

    @property
    def width(self) -> int:
        return len(self.numbers) + len(self.categories)

    @property
    def target(self) -> Values:
        return self.roles["target"]

    @property
    def weight(self) -> AnyArray | None:
        return np.asarray(self.roles["weight"]) if "weight" in self.roles else None

    def position_array(self) -> Indices:
        at = self.positions
        return np.arange(at.start, at.stop, at.step) if isinstance(at, range) else at

    def number_matrix(self) -> Matrix:
        """The numbers as float64, columns x rows."""
        return np.asarray(self.numbers, dtype=np.float64).reshape(len(self.numbers), len(self))

    def take(self, rows: Selection) -> "Batch":
        numbers = self.numbers
        if isinstance(numbers, tuple):
            numbers = tuple(column[rows] for column in numbers)
        elif isinstance(numbers, SparseNumbers):
            numbers = numbers.take(rows)
        elif isinstance(rows, np.ndarray) and rows.dtype.kind == "i" and numbers.flags.f_contiguous:
            numbers = numbers.T.take(rows, axis=0).T  # twice as fast as indexing, where each row lies together
        else:
            numbers = numbers.T[rows].T
        return Batch(
            numbers,
            tuple(category[rows] for category in self.categories),
            self._positions_of(rows),
            {role: values[rows] for role, values in self.roles.items()},
        )

    def _positions_of(self, rows: Selection) -> range | Indices:
        at = self.positions
        if isinstance(rows, slice):
            return at[rows]
        if isinstance(at, range) and rows.dtype == np.intp:  # a few rows need not write out every position
            return at.start + at.step * (rows % len(at))
        return self.position_array()[rows]

    def copied(self) -> "Batch":
        """Sharing no memory with the user's table."""
        numbers = tuple(map(copy, self.numbers)) if isinstance(self.numbers, tuple) else deepcopy(self.numbers)
        roles = {role: copy(values) for role, values in self.roles.items()}
        return Batch(numbers, tuple(map(copy, self.categories)), self.positions, roles, self.n_usable)

    def compact(self) -> "Batch":
        """With its numbers copied together, unless that would save little reading."""
        numbers = self.numbers
        if isinstance(numbers, SparseNumbers) or len(numbers) == 0 or numbers[0].strides[0] <= 64:
            return self
        if isinstance(numbers, np.ndarray) and numbers.strides[0] <= 8 and len(numbers) >= 16:
            return self  # each row is a long run of memory
        return replace(self, numbers=np.array(numbers, dtype=np.float64, order="C"))

    def split(self, rows: int | None = None) -> list["Batch"]:
        """Views of about equal length; an empty batch gives one."""
        # Setting up a narrow batch is a tenth of a pass over it, so they are doubled where that still leaves several.
        rows = rows or batch_rows(self.width) * (2 if self.width < 8 and len(self) > 1_500_000 else 1)
        if len(self) <= rows:
            return [self]
        edges = np.linspace(0, len(self), -(-len(self) // rows) + 1).astype(int).tolist()
        return [self.take(slice(edges[k], edges[k + 1])) for k in range(len(edges) - 1)]


def _size_of_levels(levels: Sequence[Label]) -> int:
    return 64 * len(levels) if isinstance(levels, list) else sys.getsizeof(levels)


def batch_rows(width: int) -> int:
    return min(max(CELLS_PER_BATCH // max(width, 1), 4096), 131_072)


def join(batches: Sequence[Batch]) -> Batch:
    """The rows of several batches, copied into one."""
    batches = [batch for batch in batches if len(batch)] or batches[:1]
    first = batches[0]
    if len(batches) == 1:
        return first
    return Batch(
        SparseNumbers.joined([batch.numbers for batch in batches])
        if isinstance(first.numbers, SparseNumbers)
        else np.concatenate([batch.number_matrix() for batch in batches], axis=1),
        tuple(map(_join_categories, zip(*(batch.categories for batch in batches), strict=True))),
        np.concatenate([batch.position_array() for batch in batches]),
        {role: join_values([batch.roles[role] for batch in batches]) for role in first.roles},
    )


def join_values(parts: Sequence[Values]) -> Values:
    categories = [part for part in parts if isinstance(part, Category)]
    return _join_categories(categories) if categories else np.concatenate([np.asarray(p) for p in parts])


def _join_categories(parts: Sequence[Category]) -> Category:
    if all(part.levels is parts[0].levels for part in parts):
        return Category(np.concatenate([part.codes for part in parts]), parts[0].levels)
    known: dict[Label, int] = {}
    codes = []
    for part in parts:
        is_many = len(part.levels) > max(len(part), 1000)  # a few rows of a batch that had a great many levels
        own = part.without_unused() if is_many else part
        codes.append(
            np.array([*(known.setdefault(level, len(known)) for level in own.levels), -1], np.int32)[own.codes]
        )
    return Category(np.concatenate(codes), list(known))
