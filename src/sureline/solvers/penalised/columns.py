"""A wide or sparse design matrix, held by its columns, and its loss. No Hessian is ever multiplied out."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import pairwise

import numpy as np
from scipy import sparse

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.layout import Layout
from sureline.design.parts import CodedPart, DensePart, Part, SparsePart
from sureline.solvers.penalised.descent import Hessian, product
from sureline.solvers.penalised.losses import Folded, Point, RowSums, by_score, gradients, row_sums
from sureline.table.rows import map_in_order

CELLS_PER_THREAD = 200_000
THREADS_FROM_ROWS = 2000


@dataclass(frozen=True)
class Columns:
    dense: Matrix  # columns x rows, starting with the constant
    others: sparse.csr_array  # the same way round

    @classmethod
    def of(cls, block: Block) -> "Columns":
        dense = [part.values for part in block.parts if isinstance(part, DensePart)]
        others = [_compressed(part) for part in block.parts if not isinstance(part, DensePart)]
        stacked = np.empty((sum(map(len, dense)), len(block)))
        return cls(np.concatenate(dense, out=stacked), sparse.vstack([_none(len(block)), *others], format="csr"))

    @cached_property
    def unweighted(self) -> Hessian:
        others, ones = self.others, np.ones((1, 1, self.dense.shape[1]))
        return Hessian(self.dense, others.data, others.indices.astype(np.uint32), others.indptr.astype(np.uint64), ones)

    def arranged(self, wanted: Mask) -> tuple["Columns", Indices]:
        """Those `wanted` that are not empty, and where each was. The well filled become dense, to be centred."""
        n_dense, n_rows = self.dense.shape
        counts = np.diff(self.others.indptr) * wanted[n_dense:]
        filled, others = np.flatnonzero(counts > n_rows / 3), np.flatnonzero((counts > 0) & (counts <= n_rows / 3))
        dense = np.vstack([self.dense, self.others[filled].toarray()]) if len(filled) else self.dense
        places = np.concatenate([np.arange(n_dense), n_dense + filled, n_dense + others])
        return Columns(dense, self.others[others]), places

    def compressed(self) -> "Columns":
        return Columns(self.dense[:0], sparse.vstack([sparse.csr_array(self.dense), self.others], format="csr"))

    def __len__(self) -> int:
        return len(self.dense) + int(self.others.shape[0])

    def rmatvec(self, by_row: Matrix, threads: int = 1) -> Matrix:
        """`by_row` @ Z. Each thread takes a run of the columns."""
        product, transposed = np.empty((len(by_row), len(self))), np.ascontiguousarray(by_row.T)

        def fill(run: tuple[int, Matrix | sparse.csr_array]) -> None:
            first, columns = run
            out = product[:, first : first + columns.shape[0]]
            if isinstance(columns, np.ndarray):
                np.matmul(by_row, columns.T, out=out)
            else:
                out[:] = (columns @ transposed).T

        list(map_in_order(fill, self._runs, threads if len(self._runs) > 2 else 1))
        return product

    @cached_property
    def _runs(self) -> list[tuple[int, Matrix | sparse.csr_array]]:
        runs = []
        for first, columns in ((0, self.dense), (len(self.dense), self.others)):
            edges = np.linspace(0, columns.shape[0], 2 + min(columns.size // CELLS_PER_THREAD, 3)).astype(int)
            runs += [(first + a, columns[a:b]) for a, b in pairwise(edges) if a < b]
        return runs

    def centre(self, weight: Vector) -> Vector:
        """Centre the dense columns in place, and give what was taken from each column."""
        means = np.zeros(len(self))
        means[1 : len(self.dense)] = self.dense[1:] @ weight / weight.sum()
        self.dense[1:] -= means[1 : len(self.dense), None]
        return means

    def sums(self, weight: Vector) -> tuple[Vector, Vector]:
        """Of each column's values, and of their squares."""
        squares = np.einsum("ji,ji,i->j", self.dense, self.dense, weight), self.others.power(2) @ weight
        return self.rmatvec(weight[None])[0], np.concatenate(squares)

    def max_abs(self) -> Vector:
        """The greatest size of a value in each column."""
        return np.concatenate([np.abs(self.dense).max(axis=1), abs(self.others).max(axis=1).toarray()])

    def rotated(self, weight: Vector, means: Vector, scales: Vector) -> tuple["Columns", Callable[[Vector], Vector]]:
        """The weighted principal components of (Z - means) * scales, and the way back from their coefficients to Z's.

        A ridge penalty is the same on either, and there are no more components than rows.
        """
        n_dense, n_rows = self.dense.shape
        dense, others = self.dense * scales[:n_dense, None], sparse.diags_array(scales[n_dense:]) @ self.others
        middle = means * scales
        overlap = middle[:n_dense] @ dense + middle[n_dense:] @ others
        kernel = dense.T @ dense + (others.T @ others).toarray() - overlap - overlap[:, None] + middle @ middle
        roots = np.sqrt(weight)
        squares, vectors = np.linalg.eigh(kernel * roots * roots[:, None])
        kept = squares > 1e-12 * squares[-1]
        lengths, vectors = np.sqrt(squares[kept]), vectors.T[kept]

        def back(coef: Vector) -> Vector:
            by_row = coef[1:] / lengths @ vectors * roots
            result: Vector = (self.rmatvec(by_row[None])[0] - by_row.sum() * means) * scales**2
            result[0] = coef[0] - result @ means
            return result

        return Columns(np.vstack([np.ones(n_rows), lengths[:, None] * vectors / roots]), _none(n_rows)), back


def _none(n_rows: int) -> sparse.csr_array:
    return sparse.csr_array((0, n_rows))


def _compressed(part: Part) -> sparse.csr_array:
    if isinstance(part, SparsePart):
        return part.values.T.tocsr()
    assert isinstance(part, CodedPart)
    n_rows = len(part.codes)
    cells = part.codes, np.arange(n_rows)
    return sparse.csr_array((part.times(np.ones(n_rows)), cells), shape=(part.size, n_rows))


class ColumnLoss:
    def __init__(self, piece: Folded, layout: Layout, columns: Columns, threads: int) -> None:
        self.piece, self.layout, self.columns, self.threads = piece, layout, columns, threads
        self.form = columns.unweighted if layout.n_scores == 1 else columns.compressed().unweighted

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        def sums_of(k: int) -> RowSums:
            moves = np.array([product(self.columns.unweighted, each) for each in by_score(self.layout, coefs[k])])
            return row_sums(self.piece, fits[k], moves)

        threads = self.threads if len(self.piece.folds) > THREADS_FROM_ROWS else 1
        sums = list(map_in_order(sums_of, range(len(fits)), threads))
        found = gradients(self.layout, partial(self.columns.rmatvec, threads=self.threads), sums)
        return [Point(c, s.loss, s.held_out, g, s.by_row) for c, s, g in zip(coefs, sums, found, strict=True)]

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        return [self._hessian(fit, np.asarray(point.by_row)) for fit, point in zip(fits, points, strict=True)]

    def _hessian(self, fit: int, by_row: AnyArray) -> Hessian:
        block, n_scores = self.piece.block, self.layout.n_scores
        if not block.family.several_scores:
            return self.form._replace(weights=by_row[None, None])
        training = block.weight * (self.piece.folds != fit)
        if not self.layout.parallel:
            shares = np.ascontiguousarray(block.family.probabilities(by_row.T).T)
            return self.form._replace(weights=(shares * training)[None], shares=shares)
        weights = np.zeros((n_scores, n_scores, len(block)))
        for a, b, values in block.several.curvatures(by_row.T, block.y):
            weights[a, b] = weights[b, a] = values * training
        # From the scores to what they share, and how far each lies below the first.
        lift = Layout(1, n_scores, parallel=True).flat
        return self.form._replace(weights=np.ascontiguousarray(lift(lift(weights[None]).swapaxes(0, 1)[None])))
