"""Separation that one slot makes alone, which a light pass finds: a pure level, or a number with a threshold."""

import operator

import numpy as np

from sureline.arrays import Indices, Mask, Matrix
from sureline.design.block import Block
from sureline.design.units import by_key, is_spanned
from sureline.families import Family
from sureline.families.several import SeveralScores
from sureline.table.rows import Rows


def has_pure_level(rows: Rows[Block], family: Family) -> bool:
    """Whether all the rows of some level can escape the same way."""
    if family.several_scores:
        return bool(lacking_classes(rows, family).any())
    falling, rising = rows.reduce(_levels_by_side, operator.or_)
    return bool((falling != rising).any())


def lacking_classes(rows: Rows[Block], family: Family) -> Mask:
    """With several scores, classes x slots: where a class's absence from a level lets the estimate escape."""
    assert isinstance(family, SeveralScores)
    return family.lacking(rows.reduce(_levels_by_side, operator.or_))


def one_sided(rows: Rows[Block], sample: Block, free: Indices) -> Indices:
    design = sample.design
    if sample.family.several_scores:
        return np.flatnonzero(lacking_classes(rows, sample.family).any(axis=0))
    (low0, high0), (low1, high1) = rows.reduce(_ranges_by_side, _widen)
    found = np.zeros(design.n_slots, dtype=bool)
    if design.intercept:  # a threshold anywhere will do
        found[free] = ((high0 <= low1) | (high1 <= low0))[free]
    else:
        found[free] = (((high0 <= 0) & (low1 >= 0)) | ((high1 <= 0) & (low0 >= 0)))[free]
    levels = np.r_[design.n_dense : design.n_straight, design.n_narrow : design.n_slots]
    found[levels] = (high0 != high1)[levels]  # reference levels too
    found[0] = False
    return np.flatnonzero(found)


def row_sides(block: Block) -> list[Mask]:
    """The rows whose scores may not rise, and those whose scores may not fall; with several scores, each class's."""
    if block.family.several_scores:
        return [block.y == k for k in range(block.layout.n_scores + 1)]
    return [block.sign <= 0, block.sign >= 0]


def _ranges_by_side(block: Block) -> Matrix:
    """For each side, the least and greatest of each dense slot, and which levels occur."""
    n_dense = block.design.n_dense
    ranges = np.zeros((2, 2, block.design.n_slots))
    ranges[:, 1] = _levels_by_side(block)
    for k, rows in enumerate(row_sides(block)):
        values = block.standard[:n_dense].compress(rows, axis=1)
        ranges[k, :, :n_dense] = values.min(axis=1, initial=np.inf), values.max(axis=1, initial=-np.inf)
    return ranges


def _levels_by_side(block: Block) -> Mask:
    """Of the cells whose score the model can move alone."""
    design, sides = block.design, row_sides(block)
    occurs, terms = np.zeros((len(sides), design.n_slots), dtype=bool), by_key(design.coded)
    for (powers, names), term in terms.items():
        if not powers and is_spanned((powers, names), terms, intercept=True):
            cells = block.cells(term) + design.slots[term].start
            for k, rows in enumerate(sides):
                occurs[k, cells[rows]] = True
    return occurs


def _widen(a: Matrix, b: Matrix) -> Matrix:
    return np.stack([np.minimum(a[:, 0], b[:, 0]), np.maximum(a[:, 1], b[:, 1])], axis=1)
