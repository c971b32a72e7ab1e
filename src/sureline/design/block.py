"""A batch seen through a design: a matrix that is multiplied by, but never built whole."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import combinations

import numpy as np
from numpy.typing import NDArray

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.gaussians import Patch
from sureline.design.outcome import Outcome
from sureline.design.terms import Design
from sureline.table.batch import Batch, Category, Selection

# Below this many cells in the whole table, the compiled kernels are not worth loading.
COMPILE_FROM_CELLS = 500_000
CELLS_PER_CHUNK = 2**18


@dataclass(frozen=True)
class Block:
    design: Design
    outcome: Outcome
    batch: Batch
    compiled: bool = False

    def __len__(self) -> int:
        return len(self.batch)

    def take(self, rows: Selection) -> "Block":
        return replace(self, batch=self.batch.take(rows))

    def chunks(self, width: int, least_rows: int = 256) -> Iterator["Block"]:
        """Pieces for which a matrix of `width` columns stays small."""
        for batch in self.batch.split(max(CELLS_PER_CHUNK // width, least_rows)):
            yield self if batch is self.batch else replace(self, batch=batch)

    @cached_property
    def target(self) -> AnyArray:
        """Whether each row is of the modelled class, or else the user's numbers as they are."""
        target = self.batch.target
        assert target is not None
        if self.outcome.classes:
            return self.outcome.is_positive(target)
        assert not isinstance(target, Category)
        return target

    @cached_property
    def y(self) -> Vector:
        return self.target.astype(np.float64) / self.outcome.scale

    @cached_property
    def sign(self) -> Vector:
        """+1 for the modelled class and -1 for the other."""
        return 2.0 * self.target - 1

    @cached_property
    def weight(self) -> Vector:
        weight = self.batch.weight
        return np.ones(len(self)) if weight is None else weight.astype(np.float64, copy=False)

    @cached_property
    def extent(self) -> tuple[Vector, Vector]:
        """The least and the greatest value of each number."""
        numbers = np.ascontiguousarray(self.batch.number_matrix())
        return numbers.min(axis=1, initial=np.inf), numbers.max(axis=1, initial=-np.inf)

    @cached_property
    def powers(self) -> Matrix:
        """The constant and the powers of the standardised numbers, slots x rows."""
        design = self.design
        if self.compiled and not design.curves:
            from sureline.design import compiled

            return compiled.powers(self)
        powers = np.empty((design.n_dense, len(self)))
        powers[0] = 1
        standard = powers[1:] if design.is_linear else np.empty((len(design.numbers), len(self)))
        np.subtract(self.batch.number_matrix(), design.centers[:, None], out=standard)
        standard *= 1 / design.scales[:, None]  # exact, since they are powers of two
        if not design.is_linear:
            for feature, u in zip(design.numbers, standard, strict=True):
                for k, slot in enumerate(design.slots[feature.name].powers):
                    powers[slot] = powers[slot - 1] * u if k else u
        return powers

    @cached_property
    def level_slots(self) -> NDArray[np.int32]:
        """The slot of each row's level, categories x rows; -1 where it is missing or unknown."""
        design = self.design
        slots = np.empty((len(design.categories), len(self)), dtype=np.int32)
        for j, category in enumerate(self.batch.categories):
            found = design.level_indexes[j].lookup(category)
            first = design.slots[design.categories[j].name].levels.start
            slots[j] = np.where(found < 0, -1, found + first).astype(np.int32)[category.codes]
        return slots

    @property
    def has_known_levels(self) -> Mask:
        return np.asarray((self.level_slots >= 0).all(axis=0))

    @cached_property
    def bands(self) -> list[list[Patch]]:
        """Each curve's patches, with their bases numbered as slots."""
        bands = []
        for feature, x in zip(self.design.numbers, self.batch.numbers, strict=True):
            if feature.basis is not None:
                first = self.design.slots[feature.name].bases.start
                patches = feature.basis.patches(x.astype(np.float64))
                bands.append([replace(patch, bases=patch.bases + first) for patch in patches])
        return bands

    def matvec(self, coef: AnyArray) -> AnyArray:
        """Z @ coef, for a vector or a matrix with a row for each slot."""
        if self.compiled and coef.ndim == 1 and not self.design.curves:
            from sureline.design import compiled

            return compiled.scores(self, coef)
        product = self.powers.T @ coef[: self.design.n_dense]
        for slots in self.level_slots:
            product += coef[slots]
        for band in self.bands:
            for patch in band:
                product[patch.rows] += patch.values.T @ coef[patch.bases]
        return np.asarray(product)

    def rmatvec(self, by_row: Vector) -> Vector:
        """Z' @ by_row."""
        product = np.zeros(self.design.n_slots)
        product[: self.design.n_dense] = np.dot(self.powers, by_row)  # for a small result, @ would hold the GIL
        for slots in self.level_slots:
            product += np.bincount(slots, by_row, len(product))
        for band in self.bands:
            for patch in band:
                product[patch.bases] += patch.values @ by_row[patch.rows]
        return product

    def gram(self, weight: Vector) -> Matrix:
        """The lower triangle of Z' diag(weight) Z. What is above the diagonal means nothing."""
        size, n_dense = self.design.n_slots, self.design.n_dense
        gram = np.zeros((size, size))
        rooted = self.powers if (weight == 1).all() else self.powers * np.sqrt(weight)
        gram[:n_dense, :n_dense] = np.dot(rooted, rooted.T)
        if size == n_dense:
            return gram
        weighted = self.powers * weight
        for slots in self.level_slots:
            gram[:, :n_dense] += np.transpose([np.bincount(slots, row, size) for row in weighted])
            gram[np.diag_indices(size)] += np.bincount(slots, weight, size)
        for earlier, later in combinations(self.level_slots, 2):
            np.add.at(gram, (later, earlier), weight)
        if self.bands:
            self._add_bands(gram, weight)
        return gram

    def _add_bands(self, gram: Matrix, weight: Vector) -> None:
        first_slots = [self.design.slots[feature.name].bases.start for feature in self.design.curves]
        earlier = self.dense(np.arange(first_slots[-1]))
        for band, first in zip(self.bands, first_slots, strict=True):
            for patch in band:
                weighted = patch.values * weight[patch.rows]
                gram[np.ix_(patch.bases, patch.bases)] += weighted @ patch.values.T
                gram[patch.bases, :first] += weighted @ earlier[patch.rows, :first]

    def dense(self, slots: Indices) -> Matrix:
        """Rows x `slots` of Z itself. For chunks only."""
        design = self.design
        size = int(slots.max(initial=0)) + 1
        if size <= design.n_dense:
            return self.powers[slots].T
        matrix = np.zeros((len(self), max(size, design.n_straight)))
        matrix[:, : design.n_dense] = self.powers.T
        rows = np.arange(len(self))
        for level_slots in self.level_slots:
            matrix[rows, level_slots] = 1
        for band in self.bands:
            for patch in band:
                wanted = patch.bases < size
                matrix[np.ix_(rows[patch.rows], patch.bases[wanted])] = patch.values[wanted].T
        return matrix[:, slots]

    def squared_lengths(self, root: Matrix) -> Vector:
        """|z' root|^2 for each row z: a variance or a leverage. `root` has a row for each slot."""
        design = self.design
        if not design.curves and 200 < design.n_slots - design.n_dense < len(self):
            return np.maximum(self._quadratic_forms(root @ root.T), 0)
        parts = [np.square(chunk.matvec(root)).sum(axis=1) for chunk in self.chunks(max(root.shape))]
        return np.concatenate(parts)

    def _quadratic_forms(self, matrix: Matrix) -> Vector:
        """z' matrix z for each row z, at a cost that does not grow with the number of levels."""
        n_dense, powers = self.design.n_dense, self.powers
        forms: Vector = ((matrix[:n_dense, :n_dense] @ powers) * powers).sum(axis=0)
        for slots in self.level_slots:
            forms += 2 * (matrix[slots, :n_dense] * powers.T).sum(axis=1) + matrix[slots, slots]
        for earlier, later in combinations(self.level_slots, 2):
            forms += 2 * matrix[later, earlier]
        return forms
