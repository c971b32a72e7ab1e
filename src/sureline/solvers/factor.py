"""Triangular factors of Z'WZ: by Cholesky where that is accurate, and by QR of the rows where it is not."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import TYPE_CHECKING, Any

import numpy as np
from scipy.linalg import lapack

from sureline.arrays import AnyArray, Indices, Matrix, Vector
from sureline.design.arrow import Arrow
from sureline.design.block import Block
from sureline.design.several import flat_rows
from sureline.policy import POLICY
from sureline.solvers.earlier import Continued
from sureline.table.rows import Rows

if TYPE_CHECKING:
    from sureline.solvers.elimination import Eliminated

Weigh = Callable[[Block], AnyArray]  # each row's weight; with several scores, a matrix of scores x scores

# Where QR of the rows would take minutes, Cholesky's seven digits at this inflation are accepted.
COSTLY_INFLATION_LIMIT = 1e9


@dataclass(frozen=True)
class Factor:
    """An upper triangle R whose R'R is the matrix of the `free` slots."""

    free: Indices
    triangle: Matrix
    n_slots: int

    @cached_property
    def inverse(self) -> Matrix:
        if len(self.free) == 0:  # which LAPACK refuses
            return self.triangle
        inverse, singular = lapack.dtrtri(self.triangle)
        return np.full_like(self.triangle, np.inf) if singular else np.asarray(inverse)

    @cached_property
    def root(self) -> Matrix:
        """T with a row for every slot, such that T T' is the inverse matrix and Z T is orthonormal."""
        return self.on_all_slots(self.inverse)

    @cached_property
    def norms(self) -> Vector:
        return np.asarray(np.sqrt(np.einsum("ij,ij->j", self.triangle, self.triangle)))

    @cached_property
    def inflation(self) -> float:
        """The greatest variance inflation: Cholesky's relative error is about this times epsilon."""
        inflation = (np.einsum("ij,ij->i", self.inverse, self.inverse) * self.norms**2).max()
        return float(inflation) if math.isfinite(inflation) else np.inf

    @property
    def log_determinant(self) -> float:
        return 2 * float(np.log(np.abs(self.triangle.diagonal())).sum())

    def variance_inflations(self, centred: bool) -> Vector:
        """Of each free term. The first row of the triangle is the part that an intercept explains."""
        return np.asarray(np.square(self.triangle[int(centred) :]).sum(axis=0) * np.square(self.inverse).sum(axis=1))

    def solve(self, by_slot: Vector) -> Vector:
        return self.on_all_slots(self.inverse @ (by_slot[self.free] @ self.inverse))

    def on_all_slots(self, by_term: AnyArray) -> AnyArray:
        by_slot = np.zeros((self.n_slots, *by_term.shape[1:]))
        by_slot[self.free] = by_term
        return by_slot


def cholesky(gram: Matrix | Arrow, free: Indices) -> Factor | None:
    if isinstance(gram, Arrow):
        return _eliminated().by_cholesky(gram, free)
    triangle, failed = lapack.dpotrf(gram.take(free, 0).take(free, 1).T, overwrite_a=True)
    return None if failed else Factor(free, triangle, len(gram))


def factorise(
    rows: Rows[Block], gram: Any, free: Indices, weigh: Weigh, *, limit: float, penalty: Matrix | None
) -> Factor:
    """Factor `gram` + `penalty`. Past `limit` of inflation, go back to the rows that gave it."""
    factor = cholesky(gram if penalty is None else gram + penalty, free)
    if (len(gram.lower) if isinstance(gram, Arrow) else len(free)) > POLICY.costly_qr_terms:
        limit = max(limit, COSTLY_INFLATION_LIMIT)
    if factor is not None and factor.inflation <= limit:
        return factor
    if isinstance(gram, Arrow):
        return _eliminated().by_qr(rows, gram, free, weigh)
    triangle = row_triangle(rows, free, weigh)
    if penalty is not None:
        triangle = merge_triangles(triangle, _penalty_root(penalty[np.ix_(free, free)]))
    return Factor(free, squared(triangle), len(gram))


def _eliminated() -> "type[Eliminated]":
    from sureline.solvers.elimination import Eliminated  # which is built on this module

    return Eliminated


def squared(triangle: Matrix) -> Matrix:
    """With rows of zeros for those that it lacks."""
    square = np.zeros((triangle.shape[1],) * 2)
    square[: len(triangle)] = triangle
    return square


def row_weights(block: Block) -> Vector:
    return block.weight


def row_triangle(rows: Rows[Block], slots: Indices, weigh: Weigh, means: Matrix | None = None) -> Matrix:
    """The R of the QR decomposition of sqrt(W) Z. With few rows it is wider than tall.

    `means` has a row for each eliminated level, which is first taken from that level's rows of Z.
    """
    triangle = rows.reduce(partial(_block_triangle, slots=slots, weigh=weigh, means=means), merge_triangles)
    return merge_triangles(triangle, rows.earlier.stand_ins(slots, means)) if isinstance(rows, Continued) else triangle


def merge_triangles(upper: Matrix, lower: Matrix) -> Matrix:
    """The R factor of two stacked matrices. Adding their R'R would square the condition number."""
    stacked = np.empty((len(upper) + len(lower), upper.shape[1]), order="F")
    stacked[: len(upper)], stacked[len(upper) :] = upper, lower
    if stacked.size == 0:
        return stacked[:0]
    # Unlike NumPy's qr, this call releases the GIL.
    packed = lapack.dgeqrf(stacked, lwork=64 * stacked.shape[1], overwrite_a=True)[0]
    return np.triu(np.asarray(packed[: min(stacked.shape)]))


def _block_triangle(block: Block, slots: Indices, weigh: Weigh, means: Matrix | None) -> Matrix:
    weight = weigh(block)
    if weight.ndim == 3:
        return _several_triangle(block, slots, weight)
    if not weight.all():
        block, weight = block.take(weight > 0), weight[weight > 0]
    triangle, done = np.empty((0, len(slots))), 0
    for chunk in block.chunks(
        4 * (block.design.n_slots if means is None else block.design.n_narrow), least_rows=4 * len(slots) + 1
    ):
        root = np.sqrt(weight[done : done + len(chunk), None])
        values = chunk.dense(slots) if means is None else chunk.dense(slots) - means[chunk.coded[-1].codes]
        triangle = merge_triangles(triangle, values * root)
        done += len(chunk)
    return triangle


def _several_triangle(block: Block, free: Indices, weight: AnyArray) -> Matrix:
    """Each row gives one for each eigenvector of its weight."""
    triangle, done = np.empty((0, len(free))), 0
    for chunk in block.chunks(4 * block.design.n_slots * block.layout.n_scores, least_rows=4 * len(free)):
        values, vectors = np.linalg.eigh(weight[done : done + len(chunk)])
        for roots in (vectors * np.sqrt(np.maximum(values, 0))[:, None]).transpose(2, 0, 1):
            triangle = merge_triangles(triangle, flat_rows(chunk, roots, free))
        done += len(chunk)
    return triangle


def _penalty_root(penalty: Matrix) -> Matrix:
    penalised = np.flatnonzero(penalty.diagonal())
    root = np.zeros((len(penalised), len(penalty)))
    root[:, penalised] = np.linalg.cholesky(penalty[np.ix_(penalised, penalised)]).T
    return root
