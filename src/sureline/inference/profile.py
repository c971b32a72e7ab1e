"""Likelihood-ratio tests and profile intervals, which hold where Wald's fail: on steep or sparse fits."""

import math
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy import special

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.design.layout import Layout
from sureline.inference.uncertainty import LEVEL, Coefficient
from sureline.linalg.factor import Factor
from sureline.linalg.sparse import stacked
from sureline.solvers.likelihood import Likelihood
from sureline.solvers.newton import Iterate, Local, Objective, minimise
from sureline.solvers.solution import HigherMaximumError, NotConvergedError, Solution
from sureline.table.rows import Rows

TOLERANCE = 1e-7
MAX_TRIES = 100
GOAL = -float(special.ndtri((1 - LEVEL) / 2))
MAX_STEPS, MOST_TERMS = 12, 120
BOUND_TOLERANCE, TEST_TOLERANCE = 1e-5, 3e-7  # of the log-likelihood
CELLS_IN_CACHE = 2**14


def profile_terms(
    terms: list[Coefficient], contrasts: Matrix, objective: Objective, fit: Solution, layout: Layout
) -> list[Coefficient]:
    """Each term's coefficient is its row of `contrasts` times the coefficients by slot."""
    # In standard errors, so that the search is the same in any units.
    contrasts = contrasts / np.array([term.std_err for term in terms])[:, None]
    ends = np.full((3, len(terms)), np.nan)
    if isinstance(objective, Likelihood) and not layout.parallel:  # a step might cross two cuts
        ends = all_ends(objective.rows, fit, contrasts, GOAL)
    if np.isnan(ends).any():
        best = objective(fit.coef).value
        for end, k in np.argwhere(np.isnan(ends)).tolist():
            if end == 2:
                ends[end, k] = 2 * (least_value(objective, fit, contrasts[[k]], best) - best)
            else:
                ends[end, k] = _Profile(objective, contrasts[k], fit, best).bound(2 * end - 1)
    ends[2] = special.chdtrc(1, np.maximum(ends[2], 0))
    return [
        replace(term, lower=term.coef + term.std_err * below, upper=term.coef + term.std_err * above, p_value=p_value)
        for term, (below, above, p_value) in zip(terms, ends.T.tolist(), strict=True)
    ]


def least_value(objective: Objective, fit: Solution, zeros: Matrix, best: float) -> float:
    """Of the objective where `zeros` @ coef = 0. `best` is its value at the fit."""
    origin, root = np.zeros(len(fit.coef)), fit.factor.root
    if len(zeros) in (0, len(fit.factor.free)):
        return objective(origin).value if len(zeros) else best
    normals, triangle = np.linalg.qr((zeros @ root).T)
    guess = fit.coef - root @ normals @ np.linalg.solve(triangle.T, zeros @ fit.coef)
    start, first = min(((start, objective(start)) for start in (guess, origin)), key=lambda each: each[1].value)
    last = _refit(objective, start, first, zeros, best)
    return last.local.value - last.decrement / 2


def _refit(objective: Objective, start: Vector, first: Local, fixed: AnyArray, best: float) -> Iterate:
    last = minimise(objective, start, TOLERANCE, fixed, first)
    if last.local.value < best - 1e-6 - 1e-11 * abs(best):
        raise HigherMaximumError(last.coef)
    return last


@dataclass(frozen=True)
class _Profile:
    """A search for one end at a time, with the safeguards that steep fits and Firth's penalty need."""

    objective: Objective
    contrast: Vector
    fit: Solution
    best: float

    def bound(self, side: int) -> float:
        """Newton's method on the root of the likelihood-ratio statistic, which is nearly straight."""
        coef, path = self.fit.coef, side * self._path(self.fit.factor)
        at, inside, outside, trial = 0.0, 0.0, math.inf, GOAL
        for _ in range(MAX_TRIES):
            start = coef + path * (trial - at)
            if not (first := self.objective(start)).value < self.best + 20:  # too bold a stride to refit from
                trial = (at + trial) / 2
                continue
            last = _refit(self.objective, start, first, self.contrast, self.best)
            at, coef, path = trial, last.coef + last.step, side * self._path(last.second_order.factor)
            root = math.sqrt(max(2 * (last.local.value - self.best) - last.decrement, 0))
            rise = float(last.second_order.gradient @ path)
            trial = at + (GOAL - root) * root / rise if rise > 0 and root > 0 else math.inf
            inside, outside = (at, outside) if root < GOAL else (inside, at)
            if abs(root - GOAL) < 1e-4 and abs(trial - at) < 1e-2 * at:
                return side * trial
            if outside - inside < 1e-9:
                return side * at
            if not inside < trial < min(outside, 4 * at):
                trial = min((inside + outside) / 2, 4 * at)
        raise NotConvergedError

    def _path(self, factor: Factor) -> Vector:
        """How all the coefficients follow as the profiled one moves by 1."""
        path = factor.solve(self.contrast)
        return np.asarray(path / (self.contrast @ path))


def all_ends(rows: Rows[Block], fit: Solution, contrasts: Matrix, goal: float) -> Matrix:
    """For each contrast: how far it falls and rises before the root of the likelihood-ratio statistic is `goal`, and
    that statistic where it is zero. NaN is an end that did not settle.

    All the ends take plain Newton steps at once, as matrix products, after Venzon and Moolgavkar (1988). The loss is
    convex, so an end that settles is right. In the coordinates used, the fit is at zero and its information is I.
    """
    root, size, p = fit.factor.root, len(fit.factor.free), len(contrasts)
    found = np.full(3 * p, np.nan)
    if size > MOST_TERMS:
        return found.reshape(3, p)
    normals, sides = np.tile(contrasts @ root, (3, 1)), np.repeat([-1.0, 1.0, 0.0], p)
    zeros = np.tile(-contrasts @ fit.coef, 3)
    lengths = np.linalg.norm(normals, axis=1)
    points = normals * (np.where(sides, sides * goal, zeros / lengths) / lengths)[:, None]
    ends, reach = np.arange(3 * p), rows.reduce(partial(_steepest_row, root=root), max)
    with suppress(np.linalg.LinAlgError):
        for _ in range(MAX_STEPS):
            sums = rows.sum(partial(_sums, coef=fit.coef, root=root, points=points))
            value, gradient, hessian = sums[:, 0], sums[:, 1 : 1 + size], sums[:, 1 + size :].reshape(-1, size, size)
            normal, side = normals[ends], sides[ends]
            downhill, path = np.linalg.solve(hessian, np.stack([gradient, normal], axis=2)).transpose(2, 0, 1)
            # Along `path` from its own minimum, the quadratic model's statistic is floor + stride^2 variance.
            floor, variance = 2 * (value - fit.loss) - np.vecdot(gradient, downhill), np.vecdot(normal, path)
            to_zero = (zeros[ends] - np.vecdot(normal, points - downhill)) / variance
            stride = np.where(side, side * np.sqrt((goal**2 - floor) / variance), to_zero)
            step = stride[:, None] * path - downhill
            points = points + step
            # `reach` limits how fast any row's curvature changes along the step, which bounds the model's error.
            # It grows exponentially, so that an end which has run off to where the loss is flat never settles.
            error = (
                np.abs(np.vecdot(step, np.matvec(hessian, step))) * np.expm1(np.linalg.norm(step, axis=1) * reach) / 6
            )
            error /= np.where(side, BOUND_TOLERANCE, TEST_TOLERANCE)
            results = np.where(side, np.vecdot(normal, points), floor + stride**2 * variance)
            found[ends] = np.where(error < 1, results, np.nan)
            ends, points = ends[error >= 1], points[error >= 1]
            if len(ends) == 0:
                break
    return found.reshape(3, p)


def _steepest_row(block: Block, root: Matrix) -> float:
    lengths = (block.squared_lengths(block.layout.column(root, k)) for k in range(block.layout.n_scores))
    return float(block.family.link.steepness * np.sqrt(max(each.max(initial=0) for each in lengths)))


def _sums(block: Block, coef: Vector, root: Matrix, points: Matrix) -> Matrix:
    """For each point: the loss, its gradient and its Hessian. The last only steers, so single precision is enough."""
    if block.family.several_scores:
        chunks = block.chunks(max(points.shape) * root.shape[1] // 4, least_rows=32)
        return np.asarray(sum(_several_sums(chunk, coef, root, points) for chunk in chunks))
    (m, p), shape, derivatives = points.shape, block.outcome.shape, block.family.derivatives_for(expected=False)
    whitened, scores, sums = block.matvec(root).T, block.scores(coef), np.zeros((m, 1 + p + p * p))
    size, single = max(CELLS_IN_CACHE // m, 128), whitened.astype(np.float32)
    for rows in (slice(start, start + size) for start in range(0, len(block), size)):
        loss, slope, curvature = derivatives(points @ whitened[:, rows] + scores[rows], block.y[rows], shape)
        if block.is_weighted:
            slope, curvature = slope * block.weight[rows], curvature * block.weight[rows]
        sums[:, 0] += loss @ block.weight[rows]
        sums[:, 1 : 1 + p] += slope @ whitened[:, rows].T
        # Of the three factors, the two with fewer products go together first.
        fewer, more = sorted([curvature.astype(np.float32), single[:, rows]], key=len)
        hessians = more @ (fewer[:, None] * single[:, rows]).reshape(len(fewer) * p, -1).T
        sums[:, 1 + p :] += (hessians if m > p else hessians.T).reshape(m, -1)
    return sums


def _several_sums(block: Block, coef: Vector, root: Matrix, points: Matrix) -> Matrix:
    """Each row is taken once at each point."""
    (m, p), roots, family = points.shape, block.moves(root), block.several
    scores = (points @ stacked(roots).T + block.scores(coef).ravel()).reshape(m * len(block), -1)
    loss, slopes = family.slopes(scores, y := np.tile(block.y, m))
    gradients = (slopes.reshape(m, len(block), -1) * block.weight[:, None]).reshape(m, -1) @ stacked(roots)
    single, hessians = (roots.T * np.sqrt(block.weight)).astype(np.float32), np.zeros((m, p * p))
    for a, b, values in family.curvatures(scores, y):
        outer = (single[:, None, a] * single[:, b]).reshape(p * p, -1)
        hessians += values.astype(np.float32).reshape(m, -1) @ outer.T / (2 if a == b else 1)
    hessians += hessians.reshape(m, p, p).mT.reshape(m, -1)
    return np.column_stack([loss.reshape(m, -1) @ block.weight, gradients, hessians])
