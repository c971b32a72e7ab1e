"""The ends of all the profiles at once, as matrix products.

Each end takes plain Newton steps, after Venzon and Moolgavkar (1988). The loss is convex, so an end that settles is
right. The coordinates are those in which the fit is at zero and its information is the identity.
"""

import operator
from contextlib import suppress
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.solvers.solution import Solution
from sureline.table.rows import Rows

MAX_STEPS, MOST_TERMS = 12, 120
BOUND_TOLERANCE, TEST_TOLERANCE = 1e-5, 3e-7  # of the log-likelihood
CELLS_IN_CACHE = 2**14


def all_ends(rows: Rows[Block], fit: Solution, contrasts: Matrix, goal: float) -> Matrix:
    """For each contrast: how far it falls and rises before the root of the likelihood-ratio statistic is `goal`, and
    that statistic where it is zero. NaN is an end that did not settle.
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
            sums = rows.reduce(partial(_sums, coef=fit.coef, root=root, points=points), operator.add)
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
            error = np.vecdot(step, np.matvec(hessian, step)) * np.linalg.norm(step, axis=1) * reach / 6
            error /= np.where(side, BOUND_TOLERANCE, TEST_TOLERANCE)
            results = np.where(side, np.vecdot(normal, points), floor + stride**2 * variance)
            found[ends] = np.where(error < 1, results, np.nan)
            ends, points = ends[error >= 1], points[error >= 1]
            if len(ends) == 0:
                break
    return found.reshape(3, p)


def _steepest_row(block: Block, root: Matrix) -> float:
    return float(block.family.link.steepness * np.sqrt(block.squared_lengths(root).max(initial=0)))


def _sums(block: Block, coef: Vector, root: Matrix, points: Matrix) -> Matrix:
    """For each point: the loss, its gradient and its Hessian. The last only steers, so single precision is enough."""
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
