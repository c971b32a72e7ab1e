"""Fitting two classes by maximum likelihood, or finding out that they are separated."""

from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Indices, Matrix, Vector
from sureline.design.block import Block
from sureline.design.quadratic import total_quadratic
from sureline.fitting.problem import Problem
from sureline.fitting.redundancy import STRONG_INFLATION, Terms, choose_terms, variance_inflation
from sureline.names import listed
from sureline.solvers.factor import cholesky
from sureline.solvers.logistic import DoubtfulError, Likelihood, approach, maximum_likelihood
from sureline.solvers.rank import Rank, well_conditioned
from sureline.solvers.separation import Separation, find_separation, has_pure_level, needed_features
from sureline.solvers.solution import Solution
from sureline.table.batch import Batch
from sureline.table.rows import LocalRows, Rows

# How far any one term may still move a score. Standard errors are then right to half of this, and the
# coefficients, which take that last step, to its square.
SMALL_TOLERANCE, LARGE_TOLERANCE = 1e-9, 2e-6
ROWS_OF_EACH_CLASS_FOR_A_WARM_START = 50


@dataclass(frozen=True)
class Attempt:
    terms: Terms
    result: Solution | Separation


def attempt_likelihood(problem: Problem, candidates: Indices | None = None) -> Attempt:
    design, data = problem.design, problem.data
    start = np.zeros(design.n_slots)
    sampled = len(data.sample) < data.n_rows
    sample_rows = _sample_rows(problem) if sampled else problem.rows
    at_zero = total_quadratic(sample_rows, start)
    sample_gram = 4 * at_zero.hessian  # at zero every row's curvature is 1/4
    terms = (_terms_proved_by_sample if sampled else choose_terms)(problem, sample_gram, candidates)
    exists = terms.penalty is not None
    if design.categories and not exists and has_pure_level(problem.rows):
        return Attempt(terms, find_separation(problem.rows, problem.sample, terms.free, start))
    if sampled:
        start = _warm_start(problem, terms, sample_rows, sample_gram)
    elif not exists:  # Newton's first step falls short, the more so the more it explains
        start = -4 * terms.rank.factor.solve(at_zero.gradient)
        start /= max(1 + float(start @ at_zero.gradient) / data.weight, 0.35) ** 0.7
    likelihood = Likelihood(problem.rows, terms.free, terms.penalty)
    tolerance = SMALL_TOLERANCE if data.is_small else LARGE_TOLERANCE
    try:
        return Attempt(terms, maximum_likelihood(likelihood, design, start, tolerance=tolerance, exists=exists))
    except DoubtfulError as doubt:
        separation = find_separation(problem.rows, problem.sample, terms.free, doubt.coef)
        if separation.kind != "none":
            return Attempt(terms, separation)
    # From zero, since a warm start may be what went wrong.
    solution = maximum_likelihood(likelihood, design, np.zeros(len(start)), tolerance=tolerance, exists=True)
    return Attempt(terms, solution)


def describe_separation(problem: Problem, terms: Terms, separation: Separation) -> str:
    """The first half of a sentence, naming the columns or levels that are responsible."""
    design = problem.design
    alone = separation.one_sided
    if separation.kind == "complete":
        by_number = [design.slot_name(slot) for slot in alone[alone < design.n_dense].tolist()]
        names = by_number or needed_features(problem.rows, terms.free, separation.direction)
        return f"The classes are completely separated by {listed(names, 20)}"
    moving = np.flatnonzero(np.abs(separation.direction) > 1e-6 * np.abs(separation.direction).max())
    # To move a pure reference level, all the others must move together; they are not to blame.
    blamed = {design.owners[slot].name for slot in alone.tolist()}
    slots = {*alone.tolist(), *(slot for slot in moving.tolist() if slot and design.owners[slot].name not in blamed)}
    shown = listed(map(design.slot_name, sorted(slots)), 20)
    if len(alone) == len(slots) and (alone >= design.n_dense).all():
        return f"All the rows with {shown} have the same outcome (quasi-complete separation)"
    return f"The classes are quasi-completely separated by {shown}"


def _sample_rows(problem: Problem) -> Rows[Block]:
    batch, threads = problem.data.sample, problem.data.table.threads
    pieces = batch.split(-(-len(batch) // max(4, len(batch.split()))))
    # Rows picked from separate columns are scattered in memory, and are about to be read many times.
    blocks = LocalRows[Batch](pieces, threads).each(Batch.compact)
    return LocalRows([replace(problem.sample, batch=piece) for piece in blocks], threads)


def _terms_proved_by_sample(problem: Problem, sample_gram: Matrix, candidates: Indices | None) -> Terms:
    """Terms that are plainly independent in some rows are so in all, which saves a pass."""
    design = problem.design
    if candidates is not None or problem.settings.alpha == 0:
        factor = well_conditioned(design, sample_gram, design.terms if candidates is None else candidates)
        if factor is not None:
            numbers = factor.free < design.n_dense
            if variance_inflation(design, factor)[numbers].max(initial=0) < STRONG_INFLATION / 2:
                return Terms(design, Rank(factor, {}))
    return choose_terms(problem, 4 * total_quadratic(problem.rows, np.zeros(design.n_slots)).hessian, candidates)


def _warm_start(problem: Problem, terms: Terms, sample_rows: Rows[Block], sample_gram: Matrix) -> Vector:
    """Fit the sample, then close in on all rows with gradients, steering by the sample's Hessian."""
    data, size = problem.data, problem.design.n_slots
    zero, hits = np.zeros(size), int(np.count_nonzero(problem.sample.target))
    if min(hits, len(data.sample) - hits) < ROWS_OF_EACH_CLASS_FOR_A_WARM_START:
        return zero
    share = sample_gram[0, 0] / data.weight
    own_penalty = 0.0 if terms.penalty is None else share * terms.penalty
    # A light ridge keeps the sample's fit finite where a level is missing from it, or pure in it.
    ridge = np.full(size, 1e-3 * data.weight / data.n_rows)
    ridge[problem.design.n_dense :] *= 300
    penalty = np.diag(ridge) + own_penalty
    likelihood = Likelihood(sample_rows, terms.free, penalty)
    coef, hessian = zero, sample_gram / 4
    for _ in range(4):
        guess = cholesky(hessian + penalty, terms.free)
        if guess is None:
            return zero
        coef = approach(likelihood, coef, guess, sample_gram[0, 0], tolerance=2e-3, passes=12)
        sums = total_quadratic(sample_rows, coef)
        hessian, gradient = sums.hessian, sums.gradient + penalty @ coef
        guess = cholesky((hessian + penalty) / share, terms.free)
        # Good enough once the remaining step is well within the sample's own noise.
        if guess is not None and gradient @ guess.solve(gradient) / share < 0.1 * len(terms.free):
            whole = Likelihood(problem.rows, terms.free, terms.penalty)
            passes = 6 + problem.design.n_dense // 20
            start = coef - guess.solve(gradient) / share
            return approach(whole, start, guess, data.weight, tolerance=LARGE_TOLERANCE / 10, passes=passes)
    return zero
