"""From a problem to the loss that a penalised solver works on: by Gram matrices, by passes, or by columns."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from sureline.arrays import Mask, Matrix, Vector
from sureline.design.block import Block
from sureline.design.design import Design
from sureline.design.layout import Layout
from sureline.design.quadratic import NotFiniteError
from sureline.design.units import uncentred_norms
from sureline.errors import SurelineError
from sureline.fitting.penalised.folds import Folds
from sureline.fitting.problem import Problem
from sureline.language import _
from sureline.policy import POLICY
from sureline.solvers.penalised.losses import (
    ColumnLoss,
    Columns,
    Folded,
    Loss,
    QuadraticLoss,
    StreamedLoss,
    symmetric_layout,
)
from sureline.solvers.penalised.path import FoldFits, QuadraticFits, RidgeFits
from sureline.table.batch import Batch, SparseNumbers, batch_rows
from sureline.table.rows import LocalRows, Rows
from sureline.table.sampling import gather

MOST_GRAM_TERMS = 2000  # each fold has a matrix
MOST_QUADRATIC_TERMS = 300  # beyond, a Hessian costs more than the passes that it saves
MOST_ROTATED_ROWS = 4000
MOST_KEPT_CELLS = 2**25  # of standardised copies, which save each pass some work


@dataclass(frozen=True)
class Formulation:
    loss: Loss
    layout: Layout  # of the solver's own coefficients
    spreads: Vector  # by the solver's column: 0 for a constant or a reference level
    start: float  # a score that suits the target
    rows: Rows[Folded]
    fold_weights: Vector
    moments: Matrix  # see `Block.moments`
    slot_spreads: Vector
    to_slots: Callable[[Vector], Vector] = np.asarray  # from one score's coefficients
    fits: Callable[..., FoldFits] = FoldFits


def formulate(problem: Problem, folds: Folds) -> Formulation:
    design, layout, y = problem.design, problem.layout, problem.sample.y
    start = float(np.median(problem.family.start(y[:1000]))) if design.intercept else 0.0
    if problem.sample.offset is not None and design.intercept:
        start -= float(np.median(problem.sample.offset))
    start = 0.0 if problem.family.kind.takes_labels else start
    if not _is_tall(problem):
        return _by_columns(problem, folds, start)
    rows, own = _folded(problem, folds), symmetric_layout(layout)
    squares = QuadraticLoss(rows, folds.count, Layout(design.n_slots), start * np.eye(1, design.n_slots)[0], True)
    gram, moments = squares.grams[-1], squares.moments
    spreads = _spreads(problem, gram[0] / gram[0, 0], gram.diagonal() / gram[0, 0])
    found = Formulation(squares, own, spreads, start, rows, squares.fold_weights, moments, spreads)
    if problem.family.is_quadratic:
        return found
    if folds.count and own.size <= MOST_QUADRATIC_TERMS:
        found = replace(found, fits=partial(QuadraticFits, reach=own.padded(design.reach(*moments[:2]), 1)))
    return replace(found, loss=StreamedLoss(rows, folds.count, layout))


def _is_rotated(problem: Problem, n_rows: int, n_dense: int) -> bool:
    """Whether it is a ridge with so few rows for its dense terms that the rows x rows matrix is the quickest way."""
    most = 2 * n_dense if problem.family.is_quadratic and n_dense > 100 else n_dense
    return not problem.spec.l1_ratio and n_rows < min(MOST_ROTATED_ROWS, most)


def _is_tall(problem: Problem) -> bool:
    """Whether a Hessian is smaller than the table itself."""
    size, n_rows = symmetric_layout(problem.layout).size, problem.data.n_rows
    if (
        size > MOST_GRAM_TERMS
        or problem.design.n_slots > n_rows
        or _is_rotated(problem, n_rows, problem.design.n_dense)
    ):
        return False
    if isinstance(numbers := problem.data.sample.numbers, SparseNumbers):
        # A column with no zeros may lie far from zero, and only the other route centres it.
        is_full = np.bincount(numbers.matrix.indices).max(initial=0) == numbers.matrix.shape[0]
        if is_full or not problem.family.is_quadratic:
            return False
    return size <= 100 or size * problem.design.n_slots <= n_rows * _values_a_row(problem)


def _values_a_row(problem: Problem) -> float:
    design, sample = problem.design, problem.data.sample
    if isinstance(sample.numbers, SparseNumbers):
        return 1 + int(sample.numbers.matrix.nnz) / len(sample)
    return design.n_dense + design.n_unlisted + len(design.coded)


def _folded(problem: Problem, folds: Folds) -> Rows[Folded]:
    fold = partial(_with_folds, folds=folds)
    if folds.table is not None:
        return LocalRows([fold(replace(problem.sample, batch=folds.table))])
    whole, threads = problem.data.table.whole, problem.data.table.threads
    if whole is None:
        return problem.rows.map(fold)
    # Each fold of a piece must repay a matrix of its own, and the pieces share out evenly among two or four threads.
    size = batch_rows(whole.width)
    count = len(whole) / (max(3 * size, 32 * problem.design.n_slots) if problem.family.is_quadratic else size)
    count = 1 if count <= 1 else 4 * math.ceil(count / 4)
    blocks = LocalRows[Block](
        [replace(problem.sample, batch=b) for b in whole.split(math.ceil(len(whole) / count))], threads
    )
    if problem.family.is_quadratic:
        return blocks.map(fold)
    pieces = list(blocks.each(fold))
    if len(whole) * _values_a_row(problem) > MOST_KEPT_CELLS:
        return LocalRows[Folded](pieces, threads).map(_afresh)
    if folds.count and problem.design.n_slots <= MOST_QUADRATIC_TERMS:
        pieces = [piece._replace(kept=list(piece.by_fold(folds.count))) for piece in pieces]
    return LocalRows(pieces, threads)


def _afresh(piece: Folded) -> Folded:
    """So that what a pass works out is not kept."""
    return Folded(replace(piece.block), piece.folds)


def _with_folds(block: Block, folds: Folds) -> Folded:
    return Folded(block, folds.of(block))


def _spreads(problem: Problem, means: Vector, squares: Vector, taken: Vector | float = 0.0) -> Vector:
    """Standard deviations, or without an intercept root mean squares. `taken` was subtracted from each column."""
    if not np.isfinite(squares).all():
        raise NotFiniteError
    design = problem.design
    variance = squares - means**2 * design.intercept
    rounding = 1e-14 * (uncentred_norms(design, np.sqrt(squares)) + np.abs(taken))
    variance[0] = 0
    return np.sqrt(np.where((variance > 1e-14 * squares + rounding**2) & _has_coefficient(design), variance, 0.0))


def _by_columns(problem: Problem, folds: Folds, start: float) -> Formulation:
    design, layout = problem.design, problem.layout
    batch = folds.table or _all_rows(problem)
    block = Block(design, problem.outcome, batch)
    piece, weight = _with_folds(block, folds), block.weight
    columns, slots = Columns.of(block).arranged(_has_coefficient(design))

    def by_slot(values: Vector) -> Vector:
        return np.asarray(np.bincount(slots, values, design.n_slots), dtype=np.float64)

    taken = columns.centre(weight) if design.intercept else np.zeros(len(columns))
    means, squares = (each / weight.sum() for each in columns.sums(weight))
    slot_spreads = _spreads(problem, by_slot(means), by_slot(squares), by_slot(taken))
    spreads = slot_spreads[slots]
    back: Callable[[Vector], Vector] = np.asarray
    fits: Callable[..., FoldFits] = FoldFits
    if _is_rotated(problem, len(block), len(columns.dense)):
        scales = np.divide(1, spreads, out=np.zeros(len(spreads)), where=spreads > 0)
        columns, back = columns.rotated(weight, means * design.intercept, scales)
        spreads = np.minimum(np.arange(len(columns)), 1.0)
        fits = partial(RidgeFits, piece=piece, components=columns.dense) if problem.family.is_quadratic else FoldFits

    def to_slots(coef: Vector) -> Vector:
        coef = back(coef)
        found = by_slot(coef)
        found[0] -= np.dot(coef, taken)
        return found

    layout = replace(layout, n_slots=len(columns))
    loss = ColumnLoss(piece, layout, columns, problem.data.table.threads)
    fold_weights = np.bincount(piece.folds, weight, folds.count)[: folds.count].astype(np.float64)
    rows, own = LocalRows[Folded]([piece]), symmetric_layout(layout)
    return Formulation(loss, own, spreads, start, rows, fold_weights, block.moments, slot_spreads, to_slots, fits)


def _has_coefficient(design: Design) -> Mask:
    return np.bincount(design.candidates, minlength=design.n_slots) > 0


def _all_rows(problem: Problem) -> Batch:
    table, n_values = problem.data.table, problem.data.n_rows * _values_a_row(problem)
    if table.whole is not None:
        return table.whole
    if n_values > POLICY.most_gathered_values and not isinstance(problem.data.sample.numbers, SparseNumbers):
        raise SurelineError(
            _(
                "A penalised fit of {terms:,} terms needs all the rows in memory at once. They hold {values:,.0f} "
                "values, and the limit for gathering them is {limit:,}. Load the table into memory first.",
                terms=problem.layout.size,
                values=n_values,
                limit=POLICY.most_gathered_values,
            )
        )
    return gather(table.rows)
