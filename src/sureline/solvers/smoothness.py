"""How smooth each curve should be: restricted maximum likelihood (REML), from a Gram matrix alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import lapack, solve_triangular

from sureline.arrays import Indices, Matrix, Vector
from sureline.solvers.solution import NotConvergedError

# Neighbouring Gaussians nearly repeat one another. A trace of ridge, far below anything that the data can
# tell, keeps both the penalty and the penalised Gram matrix positive definite in floating point.
TRACE_OF_PENALTY, TRACE_OF_GRAM = 1e-10, 1e-12
GRID_STEP = 2.0  # in the logarithm of a penalty's strength
MAX_SWEEPS = 10


@dataclass(frozen=True)
class Curve:
    """One curve's slots, and its penalty as a function of the log of its strength."""

    slots: Indices
    roughness: Matrix
    ridge: Vector
    weakest: float
    strongest: float

    @classmethod
    def of(cls, slots: Indices, roughness: Matrix, gram: Matrix, ridge: Vector) -> "Curve":
        support, own = gram.diagonal()[slots], roughness.diagonal()
        ratios = np.log(support[support > 1e-6 * support.max()] / own[support > 1e-6 * support.max()])
        steadied = roughness + np.diag(TRACE_OF_PENALTY * own)
        strongest = max(ratios.max() + 10, np.log(gram[0, 0]) + 4)
        return cls(slots, steadied, TRACE_OF_GRAM * support + ridge, ratios.min() - 14, strongest)

    def penalty(self, log_strength: float) -> Matrix:
        penalty = np.exp(log_strength) * self.roughness
        penalty[np.diag_indices(len(penalty))] += self.ridge
        return np.asarray(penalty)

    def log_determinant(self, log_strength: float) -> float:
        return _log_determinant(_upper(self.penalty(log_strength)))


def total_penalty(curves: list[Curve], log_strengths: Vector, base: Vector) -> Matrix:
    penalty = np.diag(base)
    for curve, log_strength in zip(curves, log_strengths, strict=True):
        penalty[np.ix_(curve.slots, curve.slots)] = curve.penalty(log_strength)
    return penalty


@dataclass(frozen=True)
class Working:
    """A penalised least-squares problem: squares - 2 score . b + b' (gram + penalty) b."""

    gram: Matrix
    score: Vector
    squares: float
    straight: Indices
    base: Vector  # a ridge on each slot, usually none
    # Residual degrees of freedom where the noise must be estimated. None for two classes, where it is known.
    df: float | None
    # For two classes the weights move with b, and log det(gram + penalty) / 2 with them, at this rate.
    drift: Vector

    def criterion(self, penalised_squares: float, log_determinants: float) -> float:
        """Twice the negative restricted log-likelihood, up to a constant."""
        if self.df is None:
            return penalised_squares + log_determinants
        floor = 1e-13 * self.squares + 1e-300  # an exact fit leaves only rounding, which may be negative
        return float(self.df * np.log(max(penalised_squares, floor)) + log_determinants)


def choose_smoothness(problem: Working, curves: list[Curve], start: Vector | None = None) -> tuple[Vector, float]:
    """The log strengths and their criterion. Each is searched in turn, over its whole range at first."""
    chosen = np.array([(c.weakest + c.strongest) / 2 for c in curves]) if start is None else start.copy()
    best = np.inf
    for sweep in range(MAX_SWEEPS):
        before = best
        for j, curve in enumerate(curves):
            criterion = _along_one_curve(problem, curves, chosen, j)
            everywhere = start is None and sweep < 2
            chosen[j], best = _search(criterion, curve, None if everywhere else chosen[j])
        if len(curves) == 1 or before - best < 0.05:
            break
    return chosen, best


def _along_one_curve(problem: Working, curves: list[Curve], chosen: Vector, j: int) -> Callable[[float], float]:
    """Eliminate all other slots once, so that each trial strength costs only this curve's own matrices."""
    own, others = curves[j].slots, [k for k in range(len(curves)) if k != j]
    rest = np.concatenate([problem.straight, *(curves[k].slots for k in others)])
    gram, sides = problem.gram[np.ix_(own, own)], np.c_[problem.score, problem.drift]
    own_sides, squares = sides[own], problem.squares
    log_determinants = -sum(curves[k].log_determinant(chosen[k]) for k in others)
    if len(rest):
        upper = _upper((problem.gram + total_penalty(curves, chosen, problem.base))[np.ix_(rest, rest)])
        link = solve_triangular(upper, problem.gram[np.ix_(rest, own)], trans="T", check_finite=False)
        solved = solve_triangular(upper, sides[rest], trans="T", check_finite=False)
        gram, own_sides = gram - link.T @ link, own_sides - link.T @ solved
        squares -= solved[:, 0] @ (solved[:, 0] - 2 * solved[:, 1])
        log_determinants += _log_determinant(upper)

    def criterion(log_strength: float) -> float:
        penalty = curves[j].penalty(log_strength)
        upper, failed = lapack.dpotrf((gram + penalty).T, overwrite_a=True, clean=False)
        if failed:
            return np.inf
        score, drift = lapack.dtrtrs(upper, own_sides, trans=1)[0].T
        own_determinants = _log_determinant(upper) - _log_determinant(_upper(penalty))
        return problem.criterion(squares - score @ (score - 2 * drift), log_determinants + own_determinants)

    return criterion


def _search(criterion: Callable[[float], float], curve: Curve, near: float | None) -> tuple[float, float]:
    """A grid, since the criterion can have several minima; then downhill in ever shorter steps."""
    values: dict[float, float] = {}

    def best_of(points: list[float]) -> float:
        for point in points:
            if curve.weakest <= point <= curve.strongest and point not in values:
                values[point] = criterion(point)
        return min(values, key=lambda point: (values[point], -point))

    grid = np.arange(curve.strongest, curve.weakest, -GRID_STEP).tolist()
    best = best_of(grid if near is None else [float(np.clip(near, curve.weakest, curve.strongest))])
    step = GRID_STEP / 2
    while step > 0.03:
        previous, best = best, best_of([best - step, best + step])
        if near is None or best == previous:
            step /= 2
    if not np.isfinite(values[best]):
        raise NotConvergedError
    return best, values[best]


def _upper(matrix: Matrix) -> Matrix:
    upper, failed = lapack.dpotrf(matrix.T, overwrite_a=True)
    if failed:
        raise NotConvergedError
    return np.asarray(upper)


def _log_determinant(upper: Matrix) -> float:
    return 2 * float(np.log(upper.diagonal()).sum())
