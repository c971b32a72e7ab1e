"""The ends of all the profiles at once, as matrix products.

Each end takes plain Newton steps, after Venzon and Moolgavkar (1988). The loss is convex, so an end that settles is
right. The coordinates are those in which the fit is at zero and its information is the identity.
"""

import operator
from contextlib import suppress
from functools import cache, partial

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.solvers.solution import Solution
from sureline.table.rows import Rows

MAX_STEPS, MOST_TERMS = 12, 120
TOLERANCE = 1e-7  # of the log-likelihood
CELLS_IN_CACHE = 2**14


def all_ends(rows: Rows[Block], fit: Solution, contrasts: Matrix, goal: float) -> Matrix:
    """For each contrast: how far it falls and rises before the root of the likelihood-ratio statistic is `goal`, and
    that statistic where it is zero. NaN is an end that did not settle.
    """
    root, p = fit.factor.root, len(contrasts)
    found = np.full(3 * p, np.nan)
    if root.shape[1] > MOST_TERMS:
        return found.reshape(3, p)
    normals, sides = np.tile(contrasts @ root, (3, 1)), np.repeat([-1.0, 1.0, 0.0], p)
    zeros = np.tile(-contrasts @ fit.coef, 3)
    lengths = np.linalg.norm(normals, axis=1)
    points = normals * (np.where(sides, sides * goal, zeros / lengths) / lengths)[:, None]
    ends, reach = np.arange(3 * p), rows.reduce(partial(_longest_row, root=root), max)
    with suppress(np.linalg.LinAlgError):
        for _ in range(MAX_STEPS):
            sums = rows.reduce(partial(_sums, coef=fit.coef, root=root, points=points), operator.add)
            value, gradient, hessian = sums[:, 0], sums[:, 1 : 1 + root.shape[1]], sums[:, _square(root.shape[1])]
            normal, side = normals[ends], sides[ends]
            downhill, path = np.linalg.solve(hessian, np.stack([gradient, normal], axis=2)).transpose(2, 0, 1)
            # Along `path` from its own minimum, the quadratic model's statistic is floor + stride^2 variance.
            floor, variance = 2 * (value - fit.loss) - np.vecdot(gradient, downhill), np.vecdot(normal, path)
            to_zero = (zeros[ends] - np.vecdot(normal, points - downhill)) / variance
            stride = np.where(side, side * np.sqrt((goal**2 - floor) / variance), to_zero)
            step = stride[:, None] * path - downhill
            points = points + step
            # No family's curvature changes faster than its score does, which bounds the model's error.
            size = np.vecdot(step, np.matvec(hessian, step))
            error = size * np.linalg.norm(step, axis=1) * reach / 6
            results = np.where(side, np.vecdot(normal, points), floor + stride**2 * variance)
            found[ends] = np.where(error < TOLERANCE, results, np.nan)
            ends, points = ends[error >= TOLERANCE], points[error >= TOLERANCE]
            if len(ends) == 0:
                break
    return found.reshape(3, p)


def _longest_row(block: Block, root: Matrix) -> float:
    return float(np.sqrt(block.squared_lengths(root).max(initial=0)))


def _sums(block: Block, coef: Vector, root: Matrix, points: Matrix) -> Matrix:
    """For each point: the loss, its gradient, and the lower triangle of its Hessian."""
    (m, p), shape, derivatives = points.shape, block.outcome.shape, block.family.derivatives_for(expected=False)
    whitened, scores = block.matvec(root).T, block.scores(coef)
    weighted = whitened * block.weight if block.is_weighted else whitened
    sums, (left, right) = np.zeros((m, 1 + p + p * (p + 1) // 2)), np.tril_indices(p)
    size = max(CELLS_IN_CACHE // max(m, p), 256)
    for rows in (slice(start, start + size) for start in range(0, len(block), size)):
        plain, heavy = whitened[:, rows], weighted[:, rows]
        loss, slope, curvature = derivatives(points @ plain + scores[rows], block.y[rows], shape)
        sums[:, 0] += loss @ block.weight[rows]
        sums[:, 1 : 1 + p] += slope @ heavy.T
        sums[:, 1 + p :] += curvature @ (plain[left] * heavy[right]).T
    return sums


@cache
def _square(p: int) -> AnyArray:
    """Where each entry of the Hessian is among the sums."""
    lower, upper = np.maximum.outer(range(p), range(p)), np.minimum.outer(range(p), range(p))
    return np.asarray(1 + p + lower * (lower + 1) // 2 + upper)
