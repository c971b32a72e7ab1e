"""Each row as inequalities on a direction of the coefficients: along one that meets them all, no loss ever rises.

Rows count by direction alone, so that one far-off row cannot dwarf the others.
"""

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.design.several import flat_rmatvec


def lengths(block: Block) -> Vector:
    squares: Vector = np.einsum("ij,ij->j", block.standard, block.standard)
    return np.sqrt(squares + len(block.design.coded))


def margins(block: Block, direction: Vector) -> Vector:
    """By row, the least of its inequalities. None may be negative."""
    if block.family.several_scores:
        return np.asarray(gains(block, direction).min(axis=0))
    moves = block.matvec(direction) / lengths(block)
    return np.where(block.sign == 0, -np.abs(moves), block.sign * moves)


def greatest_margin(block: Block, direction: Vector) -> float:
    return float((gains if block.family.several_scores else margins)(block, direction).max(initial=0))


def gains(block: Block, direction: AnyArray) -> AnyArray:
    """With several scores: inequalities x rows, and x directions if there are several."""
    moves = block.moves(direction)
    moves = np.concatenate([np.zeros_like(moves[:, :1]), moves], axis=1)
    (own, rival), rows = block.several.rivals(block.y, block.layout.n_scores), np.arange(len(block))
    return np.asarray((moves[rows, own] - moves[rows, rival]) / lengths(block).reshape(-1, *[1] * (moves.ndim - 2)))


def inequality_matrix(block: Block, frame: Matrix) -> Matrix:
    """Inequalities x the directions of `frame`."""
    if block.family.several_scores:
        return gains(block, frame).reshape(-1, frame.shape[1])
    unit = block.matvec(frame) / lengths(block)[:, None]
    return np.vstack([unit[block.sign >= 0], -unit[block.sign <= 0]])  # a row that cannot move is in both


def total_inequality(block: Block) -> Vector:
    """The sum of all the inequalities."""
    if not block.family.several_scores:
        return block.rmatvec(block.sign / lengths(block))
    n_scores, rows = block.layout.n_scores, np.arange(len(block))
    counts = np.zeros((len(block), n_scores + 1))
    for own, rival in zip(*block.several.rivals(block.y, n_scores), strict=True):
        counts[rows, own] += 1
        counts[rows, rival] -= 1
    return flat_rmatvec(block, counts[:, 1:] / lengths(block)[:, None])
