"""The Cholesky factor R of a `Gram`. The groupings are eliminated first, and leave the rest's Schur complement.

For a level with block B = U'U and cross products C, the rows of R are U [I, B^-1 C]. B^-1 C is called its *means*,
since with blocks of 1 x 1 it holds the level's mean of each other column.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from scipy.linalg import blas, lapack

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.linalg.gram import Gram, sum_by_group
from sureline.linalg.root import BlockedRoot, Root, placed
from sureline.linalg.sparse import (
    AnyMatrix,
    block_matrix,
    compressed,
    dense,
    gram_of,
    is_dense,
    level_times,
    product_like,
    row_forms,
    sparse_matrix,
    stacked,
    times,
)

WIDE = 1000  # slots of the rest, from which its triangle is inverted only for those who need the whole inverse
PROBES, PROBE_ERROR = 32, 3.0  # of Hutchinson's estimate, and the factor by which it may then be off


@dataclass(frozen=True)
class Pivots:
    """One grouping's rows of R. All are zero for a level that is not free, or whose block is singular."""

    slots: Indices  # levels x k
    levels: Indices  # the free ones
    triangles: AnyArray  # U
    inverses: AnyArray  # of U
    means: AnyMatrix  # of the rest, laid out as `Blocks.crossed`
    outer_means: AnyArray  # of the levels that enclose it, laid out as `Blocks.local`

    def means_at(self, levels: AnyArray) -> AnyArray:
        """Written out, as `levels` x k x the rest."""
        k = np.intp(self.slots.shape[1])
        return dense(self.means[np.ravel(levels[:, None] * k + np.arange(k))]).reshape(
            len(levels), k, self.means.shape[1]
        )

    @property
    def is_singular(self) -> bool:
        return not self.triangles.diagonal(axis1=1, axis2=2)[self.levels].all()

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(self.triangles.diagonal(axis1=1, axis2=2)[self.levels]).sum())


@dataclass(frozen=True)
class Factor:
    """R'R is the matrix of the `free` slots. *Whitened* coordinates are those in which that is the identity.

    They list the rest's free slots, in the order of `free`, and then each grouping's free levels.
    """

    free: Indices
    triangle: Matrix  # the upper triangle of the rest, which without groupings is all of R
    n_slots: int
    pivots: tuple[Pivots, ...] = ()
    gram: Gram = Gram(np.empty((0, 0)))  # noqa: RUF009 (frozen); only groupings need it

    @property
    def rest(self) -> "Factor":
        """Of the Schur complement, whose slots are the places in the rest."""
        return self._rest if self.pivots else self

    @cached_property
    def _rest(self) -> "Factor":
        return Factor(free_in_rest(self.gram, self.free), self.triangle, self.gram.width)

    @cached_property
    def inverse(self) -> Root:
        """The rows of `root` for the free slots."""
        if self.pivots:
            return self.root[self.free]
        if len(self.free) == 0:  # which LAPACK refuses
            return self.triangle
        inverse, singular = lapack.dtrtri(self.triangle)
        return np.full_like(self.triangle, np.inf) if singular else np.asarray(inverse)

    @cached_property
    def root(self) -> Root:
        """T with a row for every slot, such that T T' is the inverse matrix and Z T is orthonormal."""
        if not self.pivots:
            return self.on_all_slots(self.inverse)
        rest = self.gram.rest_slots
        slots = np.concatenate([rest, *(pivots.slots.ravel() for pivots in self.pivots)])
        if all(map(is_dense, self._following)):
            whole = np.vstack([np.eye(len(rest)), *self._following])
        else:
            from scipy import sparse  # slow to import

            whole = sparse.vstack([sparse.eye_array(len(rest), format="csr"), *map(compressed, self._following)], "csr")
        is_in_order = (np.diff(slots) > 0).all()
        return BlockedRoot(self.own, whole if is_in_order else placed(whole, slots, self.n_slots), self.rest.root)

    @cached_property
    def own(self) -> Any:
        """The entries of `root` in the levels' columns, as a sparse matrix."""
        columns, entries = self._split(np.arange(len(self.free), dtype=np.float64)[:, None])[1:], []
        for k, (pivots, own) in enumerate(zip(self.pivots, self._local_rows, strict=True)):
            outer = [columns[each][levels] for each, levels, _ in self.gram.enclosing(k)]
            places = np.concatenate([*outer[::-1], columns[k]], axis=1).mT.astype(np.intp)
            cells = np.broadcast_arrays(own, pivots.slots[..., None], places)
            entries.append([each[pivots.levels].ravel() for each in cells])
        values, slots, places = map(np.concatenate, zip(*entries, strict=True))
        return sparse_matrix(values, slots, places, (self.n_slots, len(self.free)))

    @cached_property
    def loadings(self) -> Matrix:
        """The columns of `root` for the rest. Without groupings they are all of it."""
        return self.profiled(self.rest.root)

    @cached_property
    def norms(self) -> Vector:
        """Of the free columns of Z."""
        if self.pivots:
            return np.sqrt(self.gram.diagonal()[self.free])
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.triangle, self.triangle)))

    @cached_property
    def rough_variances(self) -> Vector:
        """The inverse matrix's diagonal, for the rest's free slots. It is for bounds on rounding errors.

        A wide rest gets Hutchinson's estimate, so this and `inflation` may be off by a factor of `PROBE_ERROR`.
        """
        if (width := len(self.triangle)) < WIDE:
            root = self.rest.inverse
        else:
            root = blas.dtrsm(PROBES**-0.5, self.triangle, np.random.default_rng(0).normal(size=(width, PROBES)))
        return np.asarray(np.einsum("ij,ij->i", root, root))

    @cached_property
    def inflation(self) -> float:
        """The greatest variance inflation in the rest: Cholesky's relative error is about this times epsilon."""
        if not self.pivots:
            inflations = self.rough_variances * self.norms**2
        elif any(pivots.is_singular for pivots in self.pivots):
            return np.inf
        else:
            inflations = self.rest.on_all_slots(self.rough_variances) * self.gram.held.diagonal()
            inflations[list(self.gram.totals)] *= 0  # they are eliminated without loss
        inflation = inflations.max(initial=1)
        return float(inflation) if math.isfinite(inflation) else np.inf

    @property
    def log_determinant(self) -> float:
        """Of R'R. `rest` and each of the `pivots` have their own shares."""
        of_rest = 2 * float(np.log(np.abs(self.triangle.diagonal())).sum())
        return of_rest + sum(pivots.log_determinant for pivots in self.pivots)

    def variance_inflations(self, given: int) -> Vector:
        """Of the rest's free slots, about the first `given` of them: none, or the constant, say."""
        if not self.pivots:
            return np.asarray(np.square(self.triangle[given:]).sum(axis=0) * np.square(self.inverse).sum(axis=1))
        corner = self.gram.rest[np.ix_(self.rest.free, self.rest.free)]
        explained = corner[:given] * np.linalg.solve(corner[:given, :given], corner[:given])
        return np.asarray((corner.diagonal() - explained.sum(axis=0)) * np.square(self.rest.inverse).sum(axis=1))

    def solve(self, by_slot: AnyArray) -> AnyArray:
        """The inverse matrix times a vector, or the columns of a matrix. Slots that are not free get zeros."""
        return self.unwhiten(self.whiten(by_slot))

    def whiten(self, by_slot: AnyArray) -> AnyArray:
        """T' @ by_slot, by forward substitution."""
        if not self.pivots:
            return self._substituted(by_slot[self.free], is_forward=True)
        left, whitened = by_slot.reshape(self.n_slots, -1).astype(np.float64), []
        for k, pivots in enumerate(self.pivots):
            own = left[pivots.slots]
            whitened.append(stacked(times(pivots.inverses.mT, own)[pivots.levels]))
            self.gram.add_crossed(k, pivots.means, pivots.outer_means, -own, left)
        return np.vstack([self.rest.whiten(left[self.gram.rest_slots]), *whitened]).reshape(-1, *by_slot.shape[1:])

    def unwhiten(self, whitened: AnyArray) -> AnyArray:
        """T @ whitened, by back substitution."""
        if not self.pivots:
            return self.on_all_slots(self._substituted(whitened, is_forward=False))
        of_rest, *of_levels = self._split(whitened.reshape(len(whitened), -1))
        own = [times(pivots.inverses, each) for pivots, each in zip(self.pivots, of_levels, strict=True)]
        return self.profiled(self.rest.unwhiten(of_rest), own).reshape(self.n_slots, *whitened.shape[1:])

    def _substituted(self, right: AnyArray, *, is_forward: bool) -> AnyArray:
        if len(self.triangle) < WIDE:
            return np.asarray((right.T @ self.inverse).T if is_forward else self.inverse @ right)
        columns = right.reshape(len(right), right[0].size)
        return np.asarray(blas.dtrsm(1.0, self.triangle, columns, trans_a=is_forward)).reshape(right.shape)

    def profiled(self, of_rest: AnyArray, own: Sequence[AnyArray] = ()) -> AnyArray:
        """By slot: the rest's coefficients, and the levels' that best cancel them, plus any of their `own`."""
        if not self.pivots:
            return of_rest
        by_slot: Matrix = placed(of_rest.reshape(len(of_rest), -1), self.gram.rest_slots, self.n_slots)
        for k, pivots in reversed(list(enumerate(self.pivots))):
            by_slot[pivots.slots] = (own[k] if own else 0) - self.gram.cross_times(
                k, pivots.means, pivots.outer_means, by_slot
            )
        return by_slot.reshape(self.n_slots, *of_rest.shape[1:])

    def coordinates(self, by_slot: AnyArray) -> AnyArray:
        """R @ by_slot: the whitened coordinates of coefficients that are zero on the other slots."""
        if not self.pivots:
            return np.asarray(self.triangle @ by_slot[self.free])
        columns = by_slot.reshape(self.n_slots, -1)
        found = [self.rest.coordinates(columns[self.gram.rest_slots])]
        for k, pivots in enumerate(self.pivots):
            moves = columns[pivots.slots] + self.gram.cross_times(k, pivots.means, pivots.outer_means, columns)
            found.append(stacked(times(pivots.triangles, moves)[pivots.levels]))
        return np.vstack(found).reshape(-1, *by_slot.shape[1:])

    def on_all_slots(self, by_free: AnyArray) -> AnyArray:
        return np.asarray(placed(by_free, self.free, self.n_slots))

    def selected_inverse(self, crosses: bool = True) -> Gram:
        """The entries of the inverse wherever the matrix itself has them: the rest, the blocks and their crosses.

        Without `crosses`, those with the rest are left at zero.
        """
        of_rest, groupings = self.rest._inverse_matrix(), []
        # Gathering a level's entries one by one pays only while it meets few of the rest's slots.
        followings = [dense(each) if 25 * each.size > math.prod(each.shape) else each for each in self._following]
        for k, (blocks, rows) in enumerate(zip(self.gram.groupings, self._local_rows, strict=True)):
            following, size, local = followings[k], rows.shape[1], []
            product = following @ of_rest if is_dense(following) else None
            for outer, levels, _ in [(k, np.arange(len(rows)), None), *self.gram.enclosing(k)][::-1]:
                others = self._local_rows[outer][levels]
                local.append(entries := times(rows[..., : others.shape[2]], others.mT))
                if product is not None:
                    right = dense(followings[outer]).reshape(*self._local_rows[outer].shape[:2], len(of_rest))
                    right = right if outer == k else right[levels]
                    entries += product.reshape(*rows.shape[:2], len(of_rest)) @ right.mT
                for a, b in np.ndindex(entries.shape[1:]) if len(self.triangle) and product is None else ():
                    right = _like(following, followings[outer][levels * others.shape[1] + b])
                    entries[:, a, b] += row_forms(following[a::size], of_rest, right)
            if not crosses:
                product = blocks.crossed * 0.0
            elif product is None or not is_dense(blocks.crossed):
                product = product_like(following, of_rest, blocks.crossed)
            groupings.append(blocks.with_parts(product, np.concatenate(local, axis=2)))
        return Gram(of_rest, tuple(groupings))

    def _inverse_matrix(self) -> Matrix:
        """By slot, without groupings. A triangle's product with its transpose takes a third of a square's work."""
        upper = lapack.dlauum(self.inverse)[0] if len(self.free) else self.triangle
        matrix = upper + upper.T
        np.fill_diagonal(matrix, upper.diagonal())
        return self.on_all_slots(self.on_all_slots(matrix).T)

    def with_rest(self, triangle: Matrix, free: Indices | None = None) -> "Factor":
        """With a triangle from QR of the rows about their levels' means. It may lack its last rows."""
        square = np.zeros((triangle.shape[1],) * 2)
        square[: len(triangle)] = triangle
        return replace(self, triangle=square, free=self.free if free is None else free)

    @cached_property
    def _following(self) -> list[AnyMatrix]:
        """For each grouping, how its levels' coefficients follow those of the rest, if they best cancel them."""
        found: dict[int, AnyMatrix] = {}
        for k, pivots in reversed(list(enumerate(self.pivots))):
            found[k] = -pivots.means
            for outer, levels, columns in self.gram.enclosing(k):
                links = block_matrix(pivots.outer_means[..., columns], levels, len(self.pivots[outer].slots))
                found[k] = found[k] - links @ _like(found[k], found[outer])
        return [found[k] for k in range(len(found))]

    @cached_property
    def _local_rows(self) -> list[AnyArray]:
        """Each grouping's rows of T, in the columns of the enclosing levels and its own."""
        found: dict[int, AnyArray] = {}
        for k, pivots in reversed(list(enumerate(self.pivots))):
            found[k] = np.concatenate([np.zeros_like(pivots.outer_means), pivots.inverses], axis=2)
            for outer, levels, columns in self.gram.enclosing(k):
                found[k][..., : columns.stop] -= times(pivots.outer_means[..., columns], found[outer][levels])
        return [found[k] for k in range(len(found))]

    def _split(self, whitened: Matrix) -> list[AnyArray]:
        """Into the rest's part, and each grouping's by level."""
        parts, start = [whitened[: len(self.triangle)]], len(self.triangle)
        for pivots in self.pivots:
            shape = len(pivots.levels), pivots.slots.shape[1], whitened.shape[1]
            own = whitened[start : (start := start + shape[0] * shape[1])]
            parts.append(placed(own.reshape(shape), pivots.levels, len(pivots.slots)))
        return parts


def cholesky(gram: Gram | Matrix, free: Indices) -> Factor | None:
    """None unless the matrix of the `free` slots is positive definite. A level's slots are all free, or none is."""
    levels, complement = eliminate(gram if isinstance(gram, Gram) else Gram(gram), free)
    places = free_in_rest(levels.gram, free)
    triangle, failed = lapack.dpotrf(complement.take(places, 0).take(places, 1).T, overwrite_a=True)
    if failed or any(pivots.is_singular for pivots in levels.pivots):
        return None
    return Factor(free, triangle, levels.n_slots, levels.pivots, levels.gram)


def eliminate(gram: Gram, free: Indices | None = None) -> tuple[Factor, Matrix]:
    """A factor that awaits `with_rest`, and the Schur complement that the free levels leave of the rest."""
    free = np.arange(len(gram)) if free is None else free
    if not gram.groupings:
        return Factor(free, np.empty((0, 0)), len(gram)), gram.rest
    is_free = np.zeros(len(gram), dtype=bool)
    is_free[free] = True
    rows, found = [(blocks.crossed, blocks.local) for blocks in gram.groupings], []
    complement = gram.rest.copy() if is_dense(gram.held) else dense(gram.symmetric)
    for k, blocks in enumerate(gram.groupings):
        crossed, (of_outer, own) = rows[k][0], np.split(rows[k][1], [-blocks.slots.shape[1]], axis=2)
        is_taken = is_free[blocks.slots[:, 0]]
        triangles, inverses = _small_cholesky(own * is_taken[:, None, None])
        whitened, of_outer = level_times(inverses.mT, crossed), times(inverses.mT, of_outer)
        for outer, levels, columns in gram.enclosing(k):
            of_rest, local = rows[outer]
            links = block_matrix(of_outer[..., columns], levels, len(local))
            shares = times(of_outer[..., columns].mT, of_outer[..., : columns.stop])
            rows[outer] = of_rest - _like(of_rest, links.T @ whitened), local - sum_by_group(levels, shares, len(local))
        complement -= gram_of(whitened)
        means = level_times(inverses, whitened), times(inverses, of_outer)
        found.append(Pivots(blocks.slots, np.flatnonzero(is_taken), triangles, inverses, *means))
        if totals := list(gram.totals):  # only the other levels are left of these, and subtracting would lose them
            for j, place in enumerate(totals):
                complement[place] = crossed[np.flatnonzero(~is_taken) * len(totals) + j].sum(axis=0)
            complement[:, totals] = complement[totals].T
    return Factor(free, np.empty((0, 0)), len(gram), tuple(found), gram), complement


def _like(table: AnyMatrix, other: AnyMatrix) -> AnyMatrix:
    return dense(other) if is_dense(table) else compressed(other)


def free_in_rest(gram: Gram, free: Indices) -> Indices:
    """The places in the rest of those of the `free` slots that lie in it."""
    if not gram.groupings:
        return free
    places = np.full(len(gram), -1)
    places[gram.rest_slots] = np.arange(gram.width)
    return places[free][places[free] >= 0]


def merge_triangles(upper: Matrix, lower: Matrix) -> Matrix:
    """The R factor of two stacked matrices. Adding their R'R would square the condition number."""
    both = np.empty((len(upper) + len(lower), upper.shape[1]), order="F")
    both[: len(upper)], both[len(upper) :] = upper, lower
    if both.size == 0:
        return both[:0]
    # Unlike NumPy's qr, this call releases the GIL.
    packed = lapack.dgeqrf(both, lwork=64 * both.shape[1], overwrite_a=True)[0]
    return np.triu(np.asarray(packed[: min(both.shape)]))


def _small_cholesky(blocks: AnyArray) -> tuple[AnyArray, AnyArray]:
    """U and its inverse, by bordering, for all levels at once. A pivot that is not positive gives zeros."""
    triangles, inverses = np.zeros(blocks.shape), np.zeros(blocks.shape)
    for j in range(blocks.shape[1]):
        column = triangles[:, :j, j] = np.einsum("lab,la->lb", inverses[:, :j, :j], blocks[:, j, :j])
        pivot = triangles[:, j, j] = np.sqrt(np.fmax(blocks[:, j, j] - np.einsum("la,la->l", column, column), 0))
        scale = inverses[:, j, j] = (pivot > 0) / np.where(pivot > 0, pivot, 1)
        inverses[:, :j, j] = np.einsum("lab,lb->la", inverses[:, :j, :j], column) * -scale[:, None]
    return triangles, inverses
