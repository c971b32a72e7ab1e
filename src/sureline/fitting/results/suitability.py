"""Whether a model suits its data: too many terms for the rows, or least squares for counts, shares or classes."""

import numpy as np
from scipy import special

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.fitting.estimate import Estimate
from sureline.notes import Note
from sureline.notes.fit import FewRowsPerTerm, SmallStrata
from sureline.notes.outcomes import Looks, WrongModel

MOST_CODES = 7
UNEQUAL_BELOW = 0.002  # the p-value of a spread that follows the mean
UNEQUAL_RATIO = 2.5  # and the least ratio of variances, between the upper and lower thirds
MANY = 10  # terms or strata
SMALL_STRATUM = 10  # observations; with m of them, coefficients are about m / (m - 1) times too large


def size_notes(estimate: Estimate) -> tuple[Note, ...]:
    """Of a fit with too many terms for its rows, and no penalty to make up for it."""
    problem, design = estimate.problem, estimate.problem.design
    if estimate.method not in ("ols", "mle", "firth") or design.absorbed or problem.earlier is not None:
        return ()
    plain = [term for term in design.coded if not term.numbers]
    if problem.family.kind.predicts_probability and plain and len(design.terms) > 1:
        strata = max(plain, key=lambda term: term.size)
        n_levels = strata.size - len(strata.empty)
        if n_levels >= MANY and (size := problem.total_weight / n_levels) < SMALL_STRATUM:
            return (SmallStrata(strata.name, n_levels, size, estimate.method == "firth"),)
    # Least squares' squared error on new rows is about n / (n - p) times the noise. Levels alone are only means.
    n_terms = round(estimate.edf / problem.layout.copies)
    if n_terms - sum(term.n_coefficients for term in plain) >= MANY and n_terms >= 2 / 3 * problem.n:
        return (FewRowsPerTerm(n_terms, round(problem.n)),)
    return ()


def wrong_model_notes(block: Block, coef: Vector, is_weighted_for_spread: bool) -> tuple[Note, ...]:
    """`block` may be a sample."""
    y = block.y * block.outcome.scale
    low, high = float(y.min()), float(y.max())
    if low < 0 or block.outcome.kind != "number":
        return ()
    is_whole = bool((y == np.rint(y)).all())
    if not (is_whole or high <= 1 or 90 <= high <= 100):
        return ()
    fitted = block.scores(coef) * block.outcome.scale
    squares = (y - fitted) ** 2
    if squares.mean() <= 0.005 * y.var():  # a line this good is a calibration, whatever the values look like
        return ()
    looks = _impossible(y, fitted, is_whole)
    if looks is not None:
        return (WrongModel(block.outcome.name, looks, "impossible"),)
    if is_weighted_for_spread:
        return ()
    if is_whole and low <= 10 and _grows_with(squares, fitted):
        return (WrongModel(block.outcome.name, "counts", "spread"),)
    if not is_whole and high <= 1 and _grows_with(squares, fitted * (1 - fitted)):
        return (WrongModel(block.outcome.name, "proportions", "spread"),)
    return ()


def _impossible(y: Vector, fitted: Vector, is_whole: bool) -> Looks | None:
    """What the target looks like, if some predictions are no such thing."""
    low, high = y.min(), y.max()
    slack = 0.005 * (high - low)
    negative, top = np.mean(fitted < -slack), fitted.max() - slack
    if high <= 1:
        return "proportions" if negative or top > 1 else None
    if 90 <= high <= 100 and top > 100:
        return "proportions"
    if not is_whole:
        return None
    is_coded = low <= 1 and high - low < MOST_CODES and 3 <= len(np.unique(y)) == high - low + 1 <= len(y) / 3
    if is_coded and (top > high or (low == 1 and fitted.min() < low - slack)):
        return "class codes"
    return "counts" if negative > (0 if low <= 1 else 0.05) else None


def _grows_with(squares: Vector, size: Vector) -> bool:
    """A rank test of the squared residuals, and a ratio large enough to matter."""
    n = len(size)
    if n < 20 or np.ptp(size) <= 1e-9 * np.abs(size).max():
        return False
    lower, upper = np.quantile(size, [1 / 3, 2 / 3])
    if squares[size >= upper].mean() < UNEQUAL_RATIO * squares[size <= lower].mean():
        return False
    ranks = [np.searchsorted(np.sort(each), each) for each in (squares, size)]
    return bool(special.ndtr(-np.asarray(np.corrcoef(ranks))[0, 1] * np.sqrt(n - 1)) < UNEQUAL_BELOW)
