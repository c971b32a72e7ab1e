"""The recipe for a lasso, an elastic net, and a ridge that is tuned or too wide to factor."""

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
from sureline.design.units import to_user_units, uncentred_norms
from sureline.errors import SurelineError
from sureline.fitting.folds import Folds, choose_folds
from sureline.fitting.problem import Problem
from sureline.fitting.results.coefficients import plain_coefficients, plain_cuts
from sureline.fitting.results.conclude import assemble, conclude
from sureline.fitting.results.statistics import target_sums
from sureline.fitting.ridge import keeps_covariance
from sureline.fitting.straight.recipe import estimate_straight
from sureline.inference.uncertainty import finite
from sureline.language import _
from sureline.model import Findings, Goodness, Model, PathModel
from sureline.model.findings import Measure, PenaltyPath, Reading
from sureline.notes import Note
from sureline.notes.fit import EmptyCells, NothingPredicts, Penalised
from sureline.policy import POLICY
from sureline.solvers.outer import best_shape
from sureline.solvers.penalised.losses import (
    ColumnLoss,
    Columns,
    Folded,
    Loss,
    QuadraticLoss,
    StreamedLoss,
    symmetric_layout,
    to_family,
)
from sureline.solvers.penalised.path import FoldFits, PathSearch, QuadraticFits, RidgeFits
from sureline.solvers.solution import NotConvergedError
from sureline.spec import Spec
from sureline.table.batch import Batch, SparseNumbers, batch_rows
from sureline.table.labels import label_text
from sureline.table.rows import LocalRows, Rows
from sureline.table.sampling import gather

MOST_GRAM_TERMS = 2000  # each fold has a matrix
MOST_QUADRATIC_TERMS = 300  # beyond, a Hessian costs more than the passes that it saves
MOST_ROTATED_ROWS = 4000
MOST_KEPT_CELLS = 2**25  # of standardised copies, which save each pass some work
# On the way to a given penalty. Many make a better picture, and few save passes.
SMALL_STEPS, LARGE_STEPS = 30, 10
MAX_ROUNDS, TUNED_ROUNDS = 200, 6
MOST_TRACES = 40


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

    def standardised(self, coef: Vector) -> Vector:
        """The penalised coefficients by slot, per standard deviation."""
        copies = (self.layout.column(coef, k) for k in range(self.layout.copies))
        return np.concatenate([self.to_slots(each) * self.slot_spreads for each in copies])


def _formulate(problem: Problem, folds: Folds) -> Formulation:
    """The loss that the solver works on: by Gram matrices, by passes, or by columns."""
    design, layout, sample, start = problem.design, problem.layout, problem.sample, 0.0
    if design.intercept and not problem.family.kind.takes_labels:
        start = float(np.median(problem.family.start(sample.y[:1000])))
        start -= 0.0 if sample.offset is None else float(np.median(sample.offset))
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
    design, size, n_rows = problem.design, symmetric_layout(problem.layout).size, problem.data.n_rows
    if size > MOST_GRAM_TERMS or design.n_slots > n_rows or _is_rotated(problem, n_rows, design.n_dense):
        return False
    if isinstance(numbers := problem.data.sample.numbers, SparseNumbers):
        # A column with no zeros may lie far from zero, and only the other route centres it.
        is_full = np.bincount(numbers.matrix.indices).max(initial=0) == numbers.matrix.shape[0]
        if is_full or not problem.family.is_quadratic:
            return False
    return size <= 100 or size * design.n_slots <= n_rows * _values_a_row(problem)


def _values_a_row(problem: Problem) -> float:
    design, sample = problem.design, problem.data.sample
    if isinstance(sample.numbers, SparseNumbers):
        return 1 + int(sample.numbers.matrix.nnz) / len(sample)
    return design.n_dense + design.n_unlisted + len(design.coded)


def _folded(problem: Problem, folds: Folds) -> Rows[Folded]:
    def fold(block: Block) -> Folded:
        return Folded(block, folds.of(block))

    if folds.table is not None:
        return LocalRows([fold(replace(problem.sample, batch=folds.table))])
    whole, threads = problem.data.table.whole, problem.data.table.threads
    if whole is None:
        return problem.rows.map(fold)
    # Each fold of a piece must repay a matrix of its own, and the pieces share out evenly among two or four threads.
    size = batch_rows(whole.width)
    count = len(whole) / (max(3 * size, 32 * problem.design.n_slots) if problem.family.is_quadratic else size)
    count = 1 if count <= 1 else 4 * math.ceil(count / 4)
    batches = whole.split(math.ceil(len(whole) / count))
    blocks = LocalRows[Block]([replace(problem.sample, batch=each) for each in batches], threads)
    if problem.family.is_quadratic:
        return blocks.map(fold)
    pieces = list(blocks.each(fold))
    if len(whole) * _values_a_row(problem) > MOST_KEPT_CELLS:  # each pass gets new blocks, so no cache is kept
        return LocalRows(pieces, threads).map(lambda piece: Folded(replace(piece.block), piece.folds))
    if folds.count and problem.design.n_slots <= MOST_QUADRATIC_TERMS:
        pieces = [piece._replace(kept=list(piece.by_fold(folds.count))) for piece in pieces]
    return LocalRows(pieces, threads)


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
    piece, weight = Folded(block, folds.of(block)), block.weight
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


@dataclass(frozen=True)
class PathFit:
    """The fit at the chosen penalty. Coordinate descent factors nothing, so it has no covariance."""

    problem: Problem
    coef: Vector
    loss: float
    null_loss: float  # with no terms
    moments: Matrix
    path: PenaltyPath


def fit_penalised(problem: Problem, asked: Spec, note: Note | None) -> Model:
    """`note` says why the problem has a penalty that was not `asked` for."""
    found = _with_best_shape(problem) if problem.family.estimates_shape else _follow_path(problem)
    problem, path = found.problem, found.path
    first = [note] if note else []
    last = [NothingPredicts()] if path.n_folds and not path.chosen and path.n_terms else []
    if not keeps_covariance(problem):
        return PathModel.of(_without_covariance(found, [*first, *last]), spec=asked, path=path)
    ridge = estimate_straight(replace(problem, spec=replace(problem.spec, alpha=path.alpha), start=found.coef))
    problem = replace(ridge.problem, spec=problem.spec, start=None)
    model = conclude(replace(ridge, problem=problem, notes=(*first, *ridge.notes, *last)))
    return PathModel.of(model, spec=asked, path=path)


def _without_covariance(found: PathFit, notes: list[Note]) -> Model:
    problem = found.problem
    design, layout, ratio = problem.design, problem.layout, problem.spec.l1_ratio
    user_coef = layout.in_each_copy(partial(to_user_units, design), found.coef)
    shown = layout.places(design.candidates[1:] if layout.parallel else design.candidates)
    if design.n_unlisted:
        shown = shown[(found.coef[shown] != 0) | (shown % design.n_slots == 0)]
    if empty := [design.slot_names[slot] for slot in design.empty_slots]:
        notes.append(EmptyCells(tuple(empty)))
    findings = Findings(
        "lasso" if ratio == 1 else "elastic net" if ratio else "ridge",
        Reading.of(problem.data),
        tuple(plain_coefficients(problem, user_coef, shown)),
        _goodness(found),
        cuts=plain_cuts(problem, user_coef),
        notes=(*notes, Penalised(bool(ratio))),
    )
    return assemble(problem, found.coef, user_coef, found.moments, None, findings)


def _goodness(found: PathFit) -> Goodness:
    problem, family = found.problem, found.problem.family
    if family.is_quadratic:
        return Goodness(r_squared=max(1 - max(found.loss, 0) / found.null_loss, 0.0) if found.null_loss > 0 else None)
    if problem.weight_kind == "sampling":
        return Goodness()
    constant = 0.0 if family.kind.takes_labels else float(target_sums(problem)[0])
    return Goodness(log_likelihood=finite(family.log_likelihood(found.loss, constant, problem.n)))


def _with_best_shape(problem: Problem) -> PathFit:
    """The path and the negative binomial's shape take turns. A tuned penalty moves a little at each, so few will do."""
    is_tuned, last_change = problem.spec.alpha == "auto", math.inf
    for rounds in range(MAX_ROUNDS):
        found, shape = _follow_path(problem), problem.outcome.shape
        better = best_shape(problem.rows, found.coef, shape)
        change = abs(better - shape) / max(better, shape, 1e-300)
        tolerance = 1e-3 if is_tuned else 1e-9 if problem.data.is_small else 1e-6
        if change <= tolerance or last_change <= change < 1e-5 or (is_tuned and rounds == TUNED_ROUNDS):
            return found
        problem, last_change = problem.with_shape(better), change
    raise NotConvergedError


def _follow_path(problem: Problem) -> PathFit:
    spec, design, layout = problem.spec, problem.design, problem.layout
    folds = choose_folds(problem) if spec.alpha == "auto" else Folds(0)
    formulation = _formulate(problem, folds)
    fits = _fits(problem, formulation)
    search = PathSearch(fits, formulation.start * np.eye(1, formulation.layout.size)[0], formulation.standardised)
    if spec.alpha == "auto":
        point = search.tune(_curvature(problem, fits), wide=problem.n < len(design.candidates))
    else:
        point = search.follow(spec.alpha, SMALL_STEPS if problem.data.is_small else LARGE_STEPS)
    coef = to_family(layout, formulation.layout.in_each_copy(formulation.to_slots, point.coef))
    record = _record(problem, formulation, search)
    return PathFit(problem, coef, point.loss, search.without_terms[-1].loss, formulation.moments, record)


def _fits(problem: Problem, formulation: Formulation) -> FoldFits:
    outcome, ratio, total = problem.outcome, problem.spec.l1_ratio, problem.total_weight
    shares: Vector = 1 - formulation.fold_weights / total
    by_column = formulation.spreads > 0
    by_column[0] = problem.design.intercept
    free = formulation.layout.padded(by_column, 1).astype(bool)
    free[0] &= formulation.layout.copies == 1  # only the differences between the classes' intercepts count
    return formulation.fits(
        formulation.loss,
        formulation.layout.padded(formulation.spreads),
        free,
        # The solver's target, and so its coefficients, are the user's over `scale`.
        ratio * outcome.weight_scale / outcome.scale,
        (1 - ratio) * outcome.weight_scale,
        [*shares.tolist(), 1.0],
        problem.data.table.threads if problem.design.n_slots > 100 else 1,
        1e-13 * total * _size_of_slopes(problem),
    )


def _curvature(problem: Problem, fits: FoldFits) -> float:
    """Of the loss along a standardised term, roughly, where no term is kept."""
    if problem.family.is_quadratic:
        return problem.total_weight
    # A difference is exact enough for choosing where the path runs.
    whole, step = fits.points[-1], 1e-4 * np.eye(1, len(fits.spreads))[0]
    (moved,) = fits.loss.at([len(fits.points) - 1], [whole.coef + step])
    return max(float(moved.gradient[0] - whole.gradient[0]) / step[0], fits.rounding)


def _size_of_slopes(problem: Problem) -> float:
    """Of what is subtracted to give a row's slope, which sets its rounding."""
    family = problem.family
    if family.kind.takes_labels or (family.estimates_dispersion and not family.is_quadratic):
        return 1.0
    return float(np.abs(problem.sample.y).mean()) + 1.0 * family.is_quadratic or 1.0


def _record(problem: Problem, formulation: Formulation, search: PathSearch) -> PenaltyPath:
    design, outcome, copies = problem.design, problem.outcome, formulation.layout.copies
    # The largest at the chosen penalty, and then of those that come in later.
    ends = search.largest[search.chosen], search.largest[-1]
    ranked = [kept[np.argsort(-np.abs(values))] for kept, values in ends]
    places = np.array(list(dict.fromkeys(np.concatenate(ranked).tolist()))[:MOST_TRACES], dtype=np.intp)
    labels = [f" ({label_text(label)})" for label in outcome.classes or ()] if copies > 1 else [""]
    names = (design.name_of(place % design.n_slots) + labels[place // design.n_slots] for place in places.tolist())
    traces = (tuple(float(f"{x:.5g}") for x in trace) for trace in (search.traces(places) * outcome.scale).tolist())
    n_terms = copies * (len(design.candidates) - design.intercept)
    path = PenaltyPath(
        tuple(search.alphas), search.chosen, tuple(search.n_kept), n_terms, dict(zip(names, traces, strict=True))
    )
    return _with_scores(path, problem, formulation, search) if np.count_nonzero(formulation.fold_weights) > 1 else path


def _with_scores(path: PenaltyPath, problem: Problem, formulation: Formulation, search: PathSearch) -> PenaltyPath:
    family, weights = problem.family, formulation.fold_weights
    sums = np.array([[point.held_out for point in search.without_terms[:-1]], *search.held_out])
    measure: Measure = "log loss"
    if family.is_quadratic:
        measure, sums = "mean squared error", 2 * np.maximum(sums, 0) * np.float64(problem.outcome.scale) ** 2
    elif family.is_log_linear:
        least = formulation.rows.sum(partial(_least_losses, n_folds=len(weights)))
        measure, sums = "mean deviance", 2 * (sums - least)
    scores, used = sums.sum(axis=1) / weights.sum(), weights > 0
    variances = np.average((sums[:, used] / weights[used] - scores[:, None]) ** 2, axis=1, weights=weights[used])
    std_errs = np.sqrt(variances) / math.sqrt(used.sum() - 1)
    return replace(
        path,
        n_folds=len(weights),
        measure=measure,
        scores=tuple(map(finite, scores[1:])),
        std_errs=tuple(map(finite, std_errs[1:])),
        baseline=finite(scores[0]),
    )


def _least_losses(piece: Folded, n_folds: int) -> Vector:
    """Of each fold, were every row fitted exactly."""
    block, family, shape = piece.block, piece.block.family, piece.block.outcome.shape
    score = family.start(block.y)
    least = family.derivatives(score, block.y, shape)[0] - family.deviance(block.y, family.mean(score), shape) / 2
    return np.asarray(np.bincount(piece.folds, block.weight * least, n_folds)[:n_folds], dtype=np.float64)
