"""The loss of several fits at once. Fit k leaves out the rows of fold k; a fit past the last fold leaves out none.

A table with few terms is read piece by piece, and its Hessians are matrices. A wide one is held by its columns.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce
from itertools import pairwise
from typing import Any, NamedTuple, Protocol

import numpy as np
from scipy import sparse
from scipy.linalg.blas import dgemm

from sureline.arrays import AnyArray, Indices, Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.layout import Layout
from sureline.design.parts import CodedPart, DensePart, Part, SparsePart
from sureline.design.quadratic import Quadratic, block_quadratic, merge_moments
from sureline.solvers.penalised.descent import Hessian, product
from sureline.table.rows import Rows, add_each, map_in_order

NEVER_HELD = 99  # in place of a fold, for a row that is in every fit
ROWS_AT_ONCE = 8192
ALWAYS_CORRECTED_TERMS = 300  # with more, only a fit that is slow repays it
CELLS_PER_THREAD = 200_000
THREADS_FROM_ROWS = 2000


class Folded(NamedTuple):
    block: Block
    folds: Indices
    kept: Sequence[Block] = ()  # `by_fold`, where it is read often and there is room

    def by_fold(self, n_folds: int) -> Iterator[Block]:
        """And last, for a family that can have them, the rows that are never held out."""
        folds = self.folds.astype(np.uint8)
        wanted = [*range(n_folds), NEVER_HELD] if self.block.family.can_escape else range(n_folds)
        return (self.block.take(np.flatnonzero(folds == k)) for k in wanted)


class Point(NamedTuple):
    """One fit at some coefficients."""

    coef: Vector
    loss: float
    held_out: float
    gradient: Vector
    by_row: AnyArray | None = None  # where the rows are held: their weighted curvatures, or if several, their scores


class Loss(Protocol):
    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]: ...

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        """They may be approximate, but not once several attempts at one penalty have failed."""


def _by_score(layout: Layout, coef: Vector) -> Matrix:
    """Scores x slots."""
    return coef[None] if layout.n_scores == 1 else np.ascontiguousarray(layout.matrix(to_family(layout, coef)).T)


def _row_sums(piece: Folded, fit: int, moves: Matrix) -> tuple[float, float, Matrix, AnyArray]:
    """The loss, the held-out loss, the training rows' weighted slopes, and `Point.by_row`.

    `moves` are the scores without the offset. They and the slopes are scores x rows.
    """
    block, family = piece.block, piece.block.family
    scores = moves if block.offset is None else moves + block.offset
    if family.several_scores:
        loss, slopes = block.several.slopes(scores.T, block.y)
        slopes, curvature = slopes.T, np.zeros(1)
    else:
        derivatives = family.derivatives_for(expected=False)
        loss, slope, curvature = derivatives(scores[0], block.y, block.outcome.shape)
        slopes = slope[None]
    held = piece.folds == fit
    training = block.weight * ~held
    held_out = float(np.dot(block.weight - training, loss))
    if not math.isfinite(held_out):  # a held-out row may overflow, and zero times that is not zero
        held_out = math.inf
        loss, slopes, curvature = (np.where(held, 0.0, each) for each in (loss, slopes, curvature))
    by_row = scores if family.several_scores else curvature * training
    return float(np.dot(training, loss)), held_out, slopes * training, by_row


def _gradients(layout: Layout, products: Matrix) -> Matrix:
    """Fits x coefficients, from one product of all their slopes with Z."""
    if layout.n_scores == 1:
        return np.ascontiguousarray(products)
    by_fit = products.reshape(-1, layout.n_scores, layout.n_slots)
    return np.ascontiguousarray(_from_family(layout, layout.flat(by_fit.T)).T)


def symmetric_layout(layout: Layout) -> Layout:
    """Each of many classes gets penalised coefficients, the reference too, as in glmnet.

    So the choice of the reference changes no prediction. The family sees only their differences from the reference's.
    """
    return layout if layout.copies == 1 else Layout(layout.n_slots, layout.n_scores + 1)


def to_family(layout: Layout, own: AnyArray) -> AnyArray:
    if layout.copies == 1:
        return own
    by_class = own.reshape(-1, layout.n_slots)
    return np.asarray(by_class[1:] - by_class[0]).ravel()


def _from_family(layout: Layout, derivatives: AnyArray) -> AnyArray:
    """The transpose of `to_family`, along the first axis."""
    if layout.copies == 1:
        return derivatives
    by_class = derivatives.reshape(layout.copies, layout.n_slots, *derivatives.shape[1:])
    return np.concatenate([-by_class.sum(axis=0), derivatives])


def _symmetric_hessian(layout: Layout, quadratic: Quadratic) -> Matrix:
    return np.ascontiguousarray(_from_family(layout, _from_family(layout, quadratic.hessian.rest).T))


class StreamedLoss:
    """A Hessian costs as much as many gradients, so each is reused until convergence slows."""

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout) -> None:
        self.rows, self.n_folds, self.layout = rows, n_folds, layout
        self.kept: dict[int, Matrix] = {}
        self.last: dict[int, Point] = {}
        self.wasted = 0  # gradients, since the Hessians were renewed

    def around(self, coef: Vector) -> "QuadraticLoss":
        """One fit's curvature is close to the others', and then the folds' shares add up to them all."""
        grams = QuadraticLoss(self.rows, self.n_folds, self.layout, coef)
        self.kept, self.wasted = dict(enumerate(grams.grams)), 0
        return grams

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        return list(map(Point, coefs, *self.rows.reduce(partial(_piece_sums, fits=fits, coefs=coefs), add_each)))

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        self.wasted += len(fits) * (attempt > 0)
        coefs = [to_family(self.layout, point.coef) for point in points]
        cost = len(coefs[0]) / 5  # of a Hessian, in gradients
        if attempt > 3 + min(cost / 5, 8) or not self.n_folds:
            own = self.rows.reduce(partial(_training_quadratics, fits=fits, coefs=coefs), add_each)
            self.kept |= zip(fits, (_symmetric_hessian(self.layout, each) for each in own), strict=True)
        else:
            # With few terms or many classes, a Hessian takes far longer than its arithmetic.
            is_small = len(points[0].coef) <= ALWAYS_CORRECTED_TERMS
            patience = 5 if is_small or self.layout.copies > 1 else 1
            if len(self.kept) <= self.n_folds or self.wasted > patience * cost:
                self.around(points[-1].coef)
            for fit, point in zip(fits, points, strict=True):
                if attempt > 1 or is_small:
                    _bfgs_update(self.kept[fit], self.last.get(fit, point), point)
        self.last |= zip(fits, points, strict=True)
        return [Hessian(self.kept[fit]) for fit in fits]


class QuadraticLoss:
    """After one pass, each fit's loss as a quadratic about `origin`. For least squares that is exact everywhere.

    With `starting`, it is that of least squares on the family's starting scores.
    """

    def __init__(self, rows: Rows[Folded], n_folds: int, layout: Layout, origin: Vector, starting: bool = False):
        share = partial(_piece_quadratics, n_folds=n_folds, coef=to_family(layout, origin), starting=starting)
        folds = rows.reduce(share, add_each)
        self.origin, self.moments = origin, reduce(merge_moments, (each.moments for each in folds))
        self.fold_weights = np.array([each.hessian.lower[0, 0] for each in folds[:n_folds]])
        self.values = np.array(_leaving_each_out([each.value for each in folds], n_folds))
        self.gradients = np.array(_leaving_each_out([_from_family(layout, each.gradient) for each in folds], n_folds))
        self.grams = _leaving_each_out([_symmetric_hessian(layout, each) for each in folds], n_folds)

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        steps, first = np.array(coefs) - self.origin, self.gradients[fits]
        gradients = first + [product(Hessian(self.grams[fit]), step) for fit, step in zip(fits, steps, strict=True)]
        losses = self.values[fits] + np.vecdot(steps, first + gradients) / 2
        everywhere = self.values[-1] + np.vecdot(steps, self.gradients[-1] + steps @ self.grams[-1] / 2)
        return list(map(Point, coefs, losses.tolist(), (everywhere - losses).tolist(), gradients))

    def hessians(self, fits: Sequence[int], points: Sequence[Point], attempt: int) -> list[Hessian]:
        return [Hessian(self.grams[fit]) for fit in fits]


def _bfgs_update(hessian: Matrix, before: Point, after: Point) -> None:
    """BFGS, in place. It corrects a shared Hessian where this fit differs, as at a level that its fold holds."""
    step, change = after.coef - before.coef, after.gradient - before.gradient
    expected = hessian @ step
    found, assumed = step @ change, step @ expected
    if 0 < 1e-3 * assumed < found < 1e3 * assumed:
        dgemm(1, np.array([change / found, -expected / assumed]).T, [change, expected], 1, hessian.T, overwrite_c=True)


def _piece_quadratics(piece: Folded, n_folds: int, coef: Vector, starting: bool) -> list[Quadratic]:
    blocks = (piece.kept or piece.by_fold(n_folds)) if n_folds else [piece.block]
    return [block_quadratic(block, coef=coef, hessian=True, starting=starting) for block in blocks]


def _training_quadratics(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Quadratic]:
    training = (piece.folds != fit for fit in fits)
    blocks = (piece.block if rows.all() else piece.block.take(rows) for rows in training)
    return [block_quadratic(block, coef=coef, hessian=True) for block, coef in zip(blocks, coefs, strict=True)]


def _piece_sums(piece: Folded, fits: Sequence[int], coefs: Sequence[Vector]) -> list[AnyArray]:
    """Each fit's loss, its held-out loss and its gradient."""
    block, layout, design = piece.block, piece.block.layout, piece.block.design
    if block.compiled and design.n_dense < 20 * len(design.coded):
        # For so many products at once, categories are quicker written out, a few rows at a time.
        runs = (slice(k, k + ROWS_AT_ONCE) for k in range(0, max(len(block), 1), ROWS_AT_ONCE))
        chunks = (Folded(replace(block.take(run), compiled=False), piece.folds[run]) for run in runs)
        return reduce(add_each, (_piece_sums(chunk, fits, coefs) for chunk in chunks))
    moves = block.matvec(np.concatenate([_by_score(layout, coef) for coef in coefs]).T)
    by_fit = np.ascontiguousarray(moves.T).reshape(len(coefs), layout.n_scores, len(block))
    losses, held_out, slopes, _ = zip(*map(partial(_row_sums, piece), fits, by_fit), strict=True)
    return [np.array(losses), np.array(held_out), _gradients(layout, block.rmatvec(np.concatenate(slopes).T).T)]


def _leaving_each_out(shares: list[Any], n_folds: int) -> list[Any]:
    total = sum(shares[1:], shares[0])
    return [*(total - share for share in shares[:n_folds]), total]


@dataclass(frozen=True)
class Columns:
    """A wide or sparse design matrix, held by its columns."""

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
    """For a wide or sparse table. No Hessian is ever multiplied out."""

    def __init__(self, piece: Folded, layout: Layout, columns: Columns, threads: int) -> None:
        self.piece, self.layout, self.columns, self.threads = piece, layout, columns, threads
        self.form = columns.unweighted if layout.n_scores == 1 else columns.compressed().unweighted

    def at(self, fits: Sequence[int], coefs: Sequence[Vector]) -> list[Point]:
        def sums_of(k: int) -> tuple[float, float, Matrix, AnyArray]:
            moves = np.array([product(self.columns.unweighted, each) for each in _by_score(self.layout, coefs[k])])
            return _row_sums(self.piece, fits[k], moves)

        threads = self.threads if len(self.piece.folds) > THREADS_FROM_ROWS else 1
        losses, held_out, slopes, by_row = zip(*map_in_order(sums_of, range(len(fits)), threads), strict=True)
        gradients = _gradients(self.layout, self.columns.rmatvec(np.concatenate(slopes), self.threads))
        return list(map(Point, coefs, losses, held_out, gradients, by_row))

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
