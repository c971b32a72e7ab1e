"""A covariance that does not rest on the family's variance."""

import operator
from functools import partial

import numpy as np

from sureline.arrays import Matrix, Vector
from sureline.design.block import Block
from sureline.design.parts import mirrored
from sureline.design.several import flat_gram
from sureline.solvers.likelihood import curvatures
from sureline.solvers.solution import Solution
from sureline.table.rows import Rows


def robust_root(rows: Rows[Block], fit: Solution, weights_count: bool) -> Matrix:
    """HC3: each row's score is divided by 1 - leverage. A row that counts as several has the leverage of one."""
    root = fit.factor.root
    meat = rows.reduce(partial(_meat, coef=fit.coef, root=root, weights_count=weights_count), operator.add)
    values, vectors = np.linalg.eigh(root.T @ mirrored(meat) @ root)
    return np.asarray(fit.factor.inverse @ (vectors * np.sqrt(np.maximum(values, 0))))


def _meat(block: Block, coef: Vector, root: Matrix, weights_count: bool) -> Matrix:
    copies = block.copies if weights_count else 1.0
    if block.family.several_scores:  # the plain sandwich
        slopes = block.several.slopes(block.scores(coef), block.y)[1].T
        pairs = ((a, b, slopes[a] * slopes[b]) for a in range(len(slopes)) for b in range(a + 1))
        return flat_gram(block, pairs, block.weight**2 / copies)
    free = 1 - curvatures(block, coef=coef) * block.squared_lengths(root) / copies
    score = block.weight * block.derivatives(coef)[1]
    return block.gram(np.where(free > 1e-10, (score / free) ** 2 / copies, 0.0))
