"""A batch seen through a design: a matrix Z that is multiplied by, but never built whole."""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial, reduce
from itertools import chain, combinations
from operator import iadd
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.model_rows import CELLS_PER_CHUNK, ModelRows
from sureline.design.parts import (
    CodedPart,
    DensePart,
    Part,
    Products,
    SparsePart,
    by_group,
    gram_of_parts,
    gram_with_groupings,
)
from sureline.design.terms import Term
from sureline.families import FAMILIES
from sureline.families.links import Derivatives
from sureline.linalg.gram import Gram
from sureline.linalg.root import BlockedRoot, Root
from sureline.linalg.sparse import block_matrix, dense
from sureline.policy import POLICY
from sureline.table.batch import SparseNumbers, join
from sureline.table.rows import Rows
from sureline.table.sampling import lowest

if TYPE_CHECKING:
    from sureline.design.kernels import Passes

# Below this many cells in the whole table, the compiled kernels are not worth loading.
COMPILE_FROM_CELLS = 500_000
MOST_SLOTS_WRITTEN_OUT = 32  # in `Block.products`
MANY_LEVELS = 60  # from here, looking up their covariances costs less than multiplying by a root
MOST_COMPILED_PRODUCTS = 2000  # for each row; BLAS is quicker with more
ROWS_WITH_BASES = 4096  # whose Gaussians are held at once


class BlockedLevels(NamedTuple):
    """With several scores: a category whose levels each get a block of scores x scores."""

    term: Term
    unused: Indices  # other slots with no coefficient. As levels that no row has, they do not widen the rest


@dataclass(frozen=True)
class Block(ModelRows):
    compiled: bool = False
    grouping: BlockedLevels | None = None
    whitening: Matrix | None = None  # the dense slots then stand for these combinations of them; never if compiled

    @property
    def uses_kernels(self) -> bool:
        if self.is_sparse or self.design.n_unlisted or self.design.random:
            return False
        design = self.design  # a kernel crosses every level with every other slot, which few rows would not repay
        crossings = (design.n_slots - design.n_narrow) * max((design.n_narrow - design.n_dense) / 16, 1)
        return self.compiled and not design.curved and crossings <= len(self)

    def kernels(self) -> "Passes":
        from sureline.design.kernels import Passes

        return Passes(self.inputs, self.design, list(map(self.cells, self.design.coded)), len(self))

    @cached_property
    def standard(self) -> Matrix:
        """The constant and the standardised inputs, each a row."""
        if self.whitening is not None:
            dense, others = np.split(self._standard_and_ends[0], [self.design.n_dense])
            return np.vstack([self.whitening.T @ dense, others])
        return self.kernels().standard() if self.uses_kernels else self._standard_and_ends[0]

    @cached_property
    def _standard_and_ends(self) -> tuple[Matrix, Matrix]:
        """The inputs' ends are found on the way, while each lies together in memory."""
        design = self.design
        standard = np.empty((1 + len(design.multiplied), len(self)))
        standard[0], inputs = 1, standard[1:]
        if design.multiplied:
            inputs[:] = self.inputs
        ends = np.array([inputs.min(axis=1, initial=np.inf), inputs.max(axis=1, initial=-np.inf)])
        inputs -= design.centers[:, None]
        inputs *= 1 / design.scales[:, None]  # exact, since they are powers of two
        return standard, ends

    @cached_property
    def coded(self) -> list[CodedPart]:
        design, parts = self.design, []
        for term in design.coded:
            slots = design.slots[term]
            multiplier = self.standard[design.input_of_slot[slots.start]] if term.numbers else None
            parts.append(CodedPart(design.span(term), self.cells(term).astype(np.intp), multiplier))
        return parts

    @cached_property
    def random(self) -> list[list[CodedPart]]:
        """For each grouping, a part for each effect. It is zero in a row whose level is unknown."""
        found = []
        for grouping, span in self.design.random_spans.items():
            codes, values, size = self.groups[grouping], self.effects(grouping), grouping.n_levels
            if codes.min(initial=0) < 0:
                codes, values = (
                    codes.clip(0),
                    [np.where(codes < 0, 0.0, 1.0 if each is None else each) for each in values],
                )
            starts = range(span.start, span.stop, size)
            found.append(
                [CodedPart(slice(at, at + size), codes, each) for at, each in zip(starts, values, strict=True)]
            )
        return found

    @cached_property
    def parts(self) -> list[Part]:
        design, numbers = self.design, self.batch.numbers
        if design.n_unlisted or (self.is_sparse and design.is_plain and not design.curved and not design.centers.any()):
            constant, rest = DensePart(slice(0, 1), np.ones((1, len(self)))), slice(1, design.n_slots)
            if not isinstance(numbers, SparseNumbers):
                return [constant, DensePart(rest, self.batch.number_matrix())]
            return [constant, SparsePart(rest, numbers.matrix if design.n_unlisted else numbers.over(design.scales))]
        first = DensePart(slice(0, design.n_dense), self.standard[: design.n_dense])
        parts: list[Part] = [first, *self.coded, *map(self.curve_part, design.curved), *chain(*self.random)]
        return sorted(parts, key=lambda part: part.slots.start)

    def curve_part(self, term: Term) -> Part:
        assert term.basis is not None
        span, values = self.design.span(term), term.basis.values(*self.features(term))
        if not term.categories:
            return DensePart(span, values)
        if term.shape[0] < POLICY.many_curves:
            return DensePart(span, by_group(values, self.cells(term), term.shape[0]))
        return SparsePart(span, block_matrix(values.T[:, None], self.cells(term) % term.shape[0], term.shape[0]))

    @property
    def is_bulky(self) -> bool:
        """Whether its parts would take too much memory, so that it is multiplied piece by piece."""
        return bool(self.design.curved) and len(self) > ROWS_WITH_BASES

    def _pieces(self) -> Iterator[tuple["Block", slice]]:
        step = min(max(CELLS_PER_CHUNK // 2 // self.design.n_narrow, 256), ROWS_WITH_BASES)
        return ((self.take(rows), rows) for rows in (slice(k, k + step) for k in range(0, len(self), step)))

    @cached_property
    def _factors(self) -> list[Part]:
        """The parts to multiply by. Many short categories cost less written out than crossed pair by pair."""
        design, n = self.design, max(len(self), 1)
        if design.curved or design.random:
            dense = [part.values for part in self.parts if isinstance(part, DensePart)]
            is_one_matrix = 2 < len(dense) == len(self.parts) and n <= POLICY.exact_curve_rows  # used in many passes
            return [DensePart(slice(0, design.n_slots), np.vstack(dense))] if is_one_matrix else self.parts
        crossings = len(design.coded) * (design.n_dense + len(design.coded) / 2)
        if self.compiled or n * design.n_slots > 4 * CELLS_PER_CHUNK or design.n_slots**2 > crossings * (100 + 1e5 / n):
            return self.parts
        values = np.zeros((design.n_slots, len(self)))
        for part in self.parts:
            part.write(values.T)
        return [DensePart(slice(0, design.n_slots), values)]

    def matvec(self, coef: AnyArray) -> AnyArray:
        """Z @ coef, for a vector or a matrix with a row for each slot."""
        if self.uses_kernels and coef.ndim == 1:
            return self.kernels().matvec(coef)
        if self.is_bulky:
            return np.concatenate([piece.matvec(coef) for piece, _ in self._pieces()])
        first, *others = self._factors
        product = first.matvec(coef)
        for part in others:
            product += part.matvec(coef)
        return product

    def moves(self, coef: AnyArray) -> AnyArray:
        """The scores without the offset: by row, then by score if there are several, then by column of `coef`."""
        if not self.family.several_scores:
            return self.matvec(coef)
        matrix = self.layout.matrix(coef)
        return self.matvec(matrix.reshape(len(matrix), -1)).reshape(len(self), *matrix.shape[1:])

    def scores(self, coef: Vector) -> AnyArray:
        moves = self.moves(coef)
        return moves if self.offset is None else (moves.T + self.offset).T

    def repeatable_scores(self, coef: Vector) -> AnyArray:
        """`scores`, with the terms added in order, so that equal rows get equal bits wherever they are."""
        if self.is_bulky:
            return np.concatenate([piece.repeatable_scores(coef) for piece, _ in self._pieces()])
        by_slot = self.layout.matrix(coef) if self.family.several_scores else coef
        if self.uses_kernels:
            scores = self.kernels().matvec(by_slot)
        else:
            products = (
                p.matvec_in_order(by_slot) if isinstance(p, DensePart) else p.matvec(by_slot) for p in self.parts
            )
            scores = reduce(iadd, products)
        return scores if self.offset is None else (scores.T + self.offset).T

    def derivatives(self, coef: Vector) -> Derivatives:
        """Of each row's loss, before its weight."""
        return self.family.derivatives(self.scores(coef), self.y, self.outcome.shape)

    def rmatvec(self, by_row: AnyArray) -> AnyArray:
        """Z' @ by_row, for a vector or a matrix."""
        if self.is_bulky:
            return np.asarray(sum(piece.rmatvec(by_row[rows]) for piece, rows in self._pieces()))
        return np.concatenate([part.rmatvec(by_row) for part in self._factors])

    def gram(self, weight: Vector) -> Gram:
        """Z' diag(weight) Z."""
        if self.uses_kernels:
            return self._compiled_gram(weight)[0]
        if self.is_bulky:
            weight = np.broadcast_to(weight, len(self))
            return reduce(operator.add, (piece.gram(weight[rows]) for piece, rows in self._pieces()))
        return self._gram_of(self.parts if self.design.eliminated else self._factors, weight)

    def _gram_of(self, parts: list[Any], weight: Vector) -> Gram:
        if self.design.random:
            return gram_with_groupings(parts[: -sum(map(len, self.random))], weight, self.design.random, self.random)
        if self.design.eliminated:
            return gram_of_parts(parts[:-1], weight, self.coded[-1])
        return gram_of_parts(parts, weight)

    def _compiled_gram(self, weight: Vector) -> tuple[Gram, Matrix]:
        """With the moments. It is the Hessian of any weighted least squares."""
        zero = np.zeros(self.design.n_slots)
        squares = FAMILIES["linear"].derivatives
        return self.kernels().quadratic(squares, 0.0, (weight, weight, None), zero, True)[2:4]

    def dense(self, slots: Indices) -> Matrix:
        """Rows x `slots` of Z itself. For chunks only."""
        if slots.max(initial=0) < self.design.n_dense:
            return self.standard[slots].T
        parts = [part for part in self.parts if part.slots.start <= slots.max()]
        matrix = np.zeros((len(self), parts[-1].slots.stop))
        for part in parts:
            part.write(matrix)
        return matrix[:, slots]

    @property
    def has_sparse_products(self) -> bool:
        design = self.design
        return bool(design.coded) and not design.curved and design.n_slots > MOST_SLOTS_WRITTEN_OUT

    @property
    def n_products(self) -> int:
        """That each row has."""
        width = self.design.n_dense + len(self.design.coded) if self.has_sparse_products else self.design.n_slots
        return width * (width + 1) // 2

    @cached_property
    def products(self) -> Products:
        if self.has_sparse_products:
            products = Products.of_levels(self.standard[: self.design.n_dense], self.coded)
        else:
            products = Products.of(np.ascontiguousarray(self.dense(np.arange(self.design.n_slots)).T))
        return products.without(self.grouping.unused) if self.grouping else products

    def squared_lengths(self, root: Root) -> Vector:
        """|z' root|^2 for each row z: a variance or a leverage. `root` has a row for each slot."""
        design = self.design
        if design.random and isinstance(root, BlockedRoot):
            own: Any = sum(
                root.own[p.slots.start + p.codes] * p.times(np.ones((len(self), 1))) for p in chain(*self.random)
            )
            return np.asarray(self.squared_lengths(root.loadings @ root.shared) + own.power(2).sum(axis=1))
        if isinstance(root, BlockedRoot) and not root.shared.size:  # only the levels' own errors
            return np.asarray(sum(root.variances[design.span(term)][self.cells(term)] for term in design.coded))
        if (
            isinstance(root, BlockedRoot)
            and not design.curved
            and root.loadings.shape[1] - design.n_dense > MANY_LEVELS
        ):
            return np.maximum(self.quadratic_forms(root), 0)
        if isinstance(root, BlockedRoot):
            loadings = dense(root.loadings)
            chunks = (
                (chunk.coded[-1].codes + design.n_narrow, chunk.matvec(loadings))
                for chunk in self.chunks(max(loadings.shape[1], 1))
            )
            return np.asarray(np.maximum(np.concatenate([root.squared_lengths(*each) for each in chunks]), 0))
        width = max(root.shape[1], 1)
        if self.uses_kernels and design.n_dense * width <= MOST_COMPILED_PRODUCTS:
            return self.kernels().squared_lengths(root)
        if not (design.curved or design.random) and 200 < design.n_slots - design.n_dense < min(len(self), 2 * width):
            return np.maximum(self.quadratic_forms(root @ root.T), 0)
        written_out = design.n_dense + design.n_narrow - design.n_straight  # a category takes one code for a row
        products = (chunk.matvec(root) for chunk in self.chunks(max(width, written_out)))
        return np.concatenate([np.einsum("ij,ij->i", each, each) for each in products])

    def quadratic_forms(self, matrix: Root) -> Vector:
        """z' matrix z for each row z, at a cost that does not grow with the number of levels. A root is squared."""
        n_dense, is_root = self.design.n_dense, isinstance(matrix, BlockedRoot)
        columns, diagonal = (
            (matrix.columns(n_dense), matrix.variances) if is_root else (matrix[:, :n_dense], matrix.diagonal())
        )
        numbers = self.standard[:n_dense]
        forms: Vector = ((columns[:n_dense] @ numbers) * numbers).sum(axis=0)
        for part in self.coded:
            forms += 2 * (part.matvec(columns) * numbers.T).sum(axis=1) + part.times(part.matvec(diagonal))
        for a, b in combinations(self.coded, 2):
            places = b.slots.start + b.codes, a.slots.start + a.codes
            forms += 2 * a.times(b.times(matrix.entries(*places, self.design.n_narrow) if is_root else matrix[places]))
        return forms

    @cached_property
    def moments(self) -> Matrix:
        """For each input: its least and greatest value, and the weighted sums of its standardised value and square."""
        if self.uses_kernels:
            return self._compiled_gram(self.weight)[1]
        if isinstance(numbers := self.batch.numbers, SparseNumbers) and isinstance(part := self.parts[-1], SparsePart):
            return np.empty((4, 0)) if self.design.n_unlisted else np.array([*numbers.ends(), *part.sums(self.weight)])
        standard, ends = self._standard_and_ends
        weighted = standard[1:] * self.weight if self.is_weighted else standard[1:]
        return np.array([*ends, standard[1:] @ self.weight, np.vecdot(weighted, standard[1:])])


@dataclass(frozen=True)
class Picked:
    """The few rows that stand out, wherever they are: those with the lowest keys, lowest first."""

    block: Block
    keys: Vector
    most: int

    def __add__(self, other: "Picked") -> "Picked":
        return pick(joined(self.block, other.block), np.concatenate([self.keys, other.keys]), self.most)


def pick(block: Block, keys: Vector, most: int) -> Picked:
    """Ties go to the earlier row. A row whose key is infinite is never picked."""
    rows = lowest(keys, most)
    return Picked(Block(block.design, block.outcome, block.batch.take(rows)), keys[rows], most)


def lowest_rows(rows: Rows[Block], key: Callable[[Block], Vector], most: int) -> Picked:
    return rows.sum(lambda block: pick(block, key(block), most))


def rows_below(rows: Rows[Block], key: Callable[[Block], Vector], floor: float, known: Block, most: int) -> Block:
    """The lowest of those that are not `known`: the constraints to add, in a problem that is solved on a few rows."""
    return lowest_rows(rows, partial(_keys_below, key, floor, known.batch.position_array()), most).block


def _keys_below(key: Callable[[Block], Vector], floor: float, known: Indices, block: Block) -> Vector:
    below = np.flatnonzero((keys := key(block)) < floor)
    below = below[~np.isin(block.batch.position_array()[below], known)]
    found = np.full(len(block), np.inf)
    found[below] = keys[below]
    return found


def joined(first: Block, second: Block) -> Block:
    return Block(first.design, first.outcome, join([first.batch, second.batch]))
