"""Where Newton's method starts: for a large table, from its sample. That only saves passes: no answer depends on it."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from itertools import islice

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.design.quadratic import Quadratic, starting_quadratic, total_quadratic
from sureline.fitting.problem import Problem
from sureline.fitting.straight.identify import STRONG_INFLATION, Identified, identify
from sureline.linalg.factor import Factor, cholesky
from sureline.linalg.gram import Gram
from sureline.linalg.rank import Rank
from sureline.solvers.factorise import well_conditioned
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Local, Trail, newton_iterates
from sureline.solvers.penalty import Precision
from sureline.solvers.solution import NotConvergedError
from sureline.table.batch import Batch
from sureline.table.rows import LocalRows, Rows

FEWEST_ROWS_ON_EACH_SIDE = 50
COSTLY_HESSIAN_SLOTS = 100
MOST_STRETCH = 2.0


def start_from_gram(problem: Problem, kept: Identified, starting: Quadratic, tolerance: float) -> Vector:
    """The least-squares fit to the starting scores. Where a Hessian costs many gradients, they close in from there."""
    design, sample = problem.design, problem.sample
    coef = problem.layout.padded(-kept.rank.factor.solve(starting.gradient))
    if design.eliminated:
        return _with_matching_totals(problem, coef) if design.absorbed or not kept.dropped else coef
    is_logistic = problem.family.kind.has_boundary and problem.family.is_canonical
    if is_logistic and design.intercept and not design.offsets and kept.ridge is None and problem.earlier is None:
        coef = _as_discriminant(coef, starting)
    if design.n_dense < COSTLY_HESSIAN_SLOTS or problem.family.several_scores:
        return coef
    hessian = starting.hessian * np.mean(sample.derivatives(coef)[2])
    likelihood = Likelihood(problem.rows, kept.free, kept.penalty(problem.layout))
    if (guess := cholesky(likelihood.penalty.added_to(hessian), kept.free)) is None:
        return coef
    return _quasi_newton(likelihood, coef, guess, np.inf, tolerance=tolerance, passes=design.n_dense // 10)


def _as_discriminant(coef: Vector, starting: Quadratic) -> Vector:
    """Fisher's discriminant is a multiple of the least-squares fit to two classes, and estimates their log-odds where
    the features are normal (Haggstrom 1983). Others can make it overshoot, so the multiple is limited.
    """
    weight = starting.hessian.diagonal()[0]
    mean = -starting.gradient[0] / weight  # of the starting scores, 4 (y - 1/2)
    share, explained = 0.5 + mean / 4, (-starting.gradient @ coef / weight - mean**2) / 16
    if not (variance := share * (1 - share)) > 1e-9:
        return coef
    stretch = 1 / max(4 * (variance - explained), 1 / MOST_STRETCH)
    stretched = stretch * coef
    stretched[0] += np.log(share / (1 - share)) + stretch * mean * (explained / variance - 1)
    return stretched


def _with_matching_totals(problem: Problem, coef: Vector) -> Vector:
    """Under a log link, move each level to where its fitted total is its observed one.

    One level far from its start would otherwise shorten every Newton step, for all the others too.
    """
    if not problem.family.is_log_linear:
        return coef
    sums, first = total_quadratic(problem.rows, coef, expected=True), problem.design.n_narrow
    ratios = 1 - sums.gradient[first:] / sums.hessian.diagonal()[first:]
    moves = np.log(np.where(ratios > 0, ratios, 1))
    term = problem.design.eliminated
    assert term is not None
    if term.categories[0].contrasts:  # the reference moves with the intercept
        return np.concatenate([coef[:1] + moves[0], coef[1:first], coef[first:] + moves - moves[0]])
    return np.concatenate([coef[:first], coef[first:] + moves])


def start_from_sample(
    problem: Problem, candidates: Indices | None, tolerance: float, known: Vector | None = None
) -> tuple[Identified, Vector]:
    rows = _sample_rows(problem)
    sums = starting_quadratic(rows, problem.design.n_slots)
    kept = _identified_by_sample(problem, sums.hessian, candidates)
    return kept, _warm_start(problem, kept, rows, sums, tolerance) if known is None else known


def _sample_rows(problem: Problem) -> Rows[Block]:
    batch, threads = problem.data.sample, problem.data.table.threads
    pieces = batch.split(-(-len(batch) // max(4, len(batch.split()))))
    # Rows picked from separate columns are scattered in memory, and are about to be read many times.
    blocks = LocalRows[Batch](pieces, threads).each(Batch.compact)
    return LocalRows([replace(problem.sample, batch=piece) for piece in blocks], threads)


def _identified_by_sample(problem: Problem, gram: Gram, candidates: Indices | None) -> Identified:
    """Terms that are plainly independent in some rows are so in all, which saves a pass."""
    design = problem.design
    if candidates is not None or problem.spec.alpha == 0:
        factor = well_conditioned(design, gram, design.candidates if candidates is None else candidates)
        if factor is not None:
            numbers = factor.free < design.n_dense
            if factor.variance_inflations(design.intercept)[numbers].max(initial=0) < STRONG_INFLATION / 2:
                return Identified(design, Rank(factor, {}))
    return identify(problem, starting_quadratic(problem.rows, len(gram)).hessian, candidates)


def _warm_start(problem: Problem, kept: Identified, rows: Rows[Block], starting: Quadratic, tolerance: float) -> Vector:
    """Fit the sample, then close in on all rows with gradients, steering by the sample's Hessian."""
    sample, layout, gram = problem.sample, problem.layout, starting.hessian
    zero, free, share = np.zeros(layout.size), layout.free(kept.free), gram[0, 0] / problem.total_weight
    # A light ridge keeps the sample's fit finite where a level is missing from it, or pure in it.
    ridge = np.full(layout.n_slots, 1e-3 * problem.total_weight / problem.data.n_rows)
    ridge[problem.design.n_dense :] *= 300
    ridge += 0.0 if kept.ridge is None else share * kept.ridge
    guess = cholesky(Precision.ridge(ridge).added_to(gram), kept.free)
    if guess is None:
        return zero
    coef, penalty = layout.padded(-guess.solve(starting.gradient)), Precision.ridge(ridge, layout)
    if min(map(np.count_nonzero, sample.sides)) < FEWEST_ROWS_ON_EACH_SIDE / min(layout.n_scores, 2):
        return coef if problem.family.is_log_linear else zero
    likelihood = Likelihood(rows, free, penalty)
    if problem.family.several_scores:
        sums = total_quadratic(rows, zero)
        at_zero, hessian = sums.value, sums.hessian
    else:
        offset = np.zeros(len(sample)) if sample.offset is None else sample.offset
        at_zero = float(sample.weight @ problem.family.derivatives(offset, sample.y, problem.outcome.shape)[0])
        hessian = gram * np.mean(sample.take(slice(None, None, 16)).derivatives(coef)[2])
    for _ in range(4):
        if (guess := cholesky(penalty.added_to(hessian), free)) is None:
            return zero
        coef = _quasi_newton(likelihood, coef, guess, at_zero, tolerance=2e-3, passes=12)
        sums = total_quadratic(rows, coef)
        hessian, gradient = sums.hessian, sums.gradient + penalty @ coef
        guess = cholesky(penalty.added_to(hessian) * (1 / share), free)
        # Good enough once the remaining step is well within the sample's own noise.
        if guess is not None and gradient @ guess.solve(gradient) / share < 0.1 * len(free):
            whole = Likelihood(problem.rows, free, kept.penalty(layout))
            start, passes = coef - guess.solve(gradient) / share, 6 + layout.copies * problem.design.n_dense // 20
            return _quasi_newton(whole, start, guess, at_zero / share, tolerance=tolerance, passes=passes)
    return coef if problem.family.is_log_linear else zero


def _quasi_newton(
    likelihood: Likelihood, coef: Vector, guess: Factor, at_zero: float, *, tolerance: float, passes: int
) -> Vector:
    """Close in on the maximum with gradients alone: BFGS, from a `guess` at the Hessian.

    It gives up as soon as progress is slow. A start whose loss is over that `at_zero` is dropped.
    """
    trail, sizes = Trail(), [np.inf, np.inf]

    def objective(coef: Vector) -> Local:
        sums, shrinkage = total_quadratic(likelihood.rows, coef, hessian=False), likelihood.penalty @ coef
        second_order = partial(trail.second_order, coef, sums.gradient + shrinkage, guess)
        return Local(sums.value + float(shrinkage @ coef) / 2, sums, second_order)

    if (first := objective(coef)).value > at_zero + 0.001 * abs(at_zero):  # a far-off row is badly fitted
        return np.zeros(len(coef))
    with suppress(NotConvergedError):
        for iterate in islice(newton_iterates(objective, coef, first=first), passes):
            coef, size = iterate.coef + iterate.step, float(np.abs(iterate.step).max())
            if size * (size / sizes[-1] if len(sizes) > 2 else 1) <= tolerance or size > sizes[-2] > 0:
                break
            sizes.append(size)
    return coef
