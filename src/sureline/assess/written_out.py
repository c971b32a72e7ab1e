"""A row that counts as several, written out as that many: a weighted table, k of n and their rows then check alike."""

from dataclasses import dataclass, replace

import numpy as np

from sureline.arrays import Indices, Vector
from sureline.design.block import Block
from sureline.formula.tree import column
from sureline.model import Model

SORTING_COLUMNS = 20  # rows alike in so many are seldom told apart by another


@dataclass(frozen=True)
class WrittenOut:
    block: Block  # in the table's order; a row of k of n has become trials of 1 or 0
    order: Indices  # of its rows by their values, which is the same however the table was written


def counts_of(model: Model, block: Block) -> Vector | None:
    """How many observations each row stands for, if that is not always one."""
    if _weights_count(model, block):
        return block.weight
    return block.trials if model.family.trials_role else None


def _weights_count(model: Model, block: Block) -> bool:
    """A fraction of a row cannot be written out, so such weights stay weights."""
    return model.weight_kind == "count" and "weight" in block.batch.roles and not (block.copies % 1).any()


def written_out(model: Model, block: Block, most: int) -> WrittenOut:
    """Past `most` observations, an even sample of them."""
    counts, rows, y = counts_of(model, block), np.arange(len(block)), block.y
    counts = np.ones(len(block)) if counts is None else counts
    if role := model.family.trials_role:
        rows, y, counts = np.tile(rows, 2), np.repeat([0.0, 1.0], len(rows)), np.r_[counts * (1 - y), counts * y]
    numbers = [block.values(column(name)) for name in list(block.design.numbers)[:SORTING_COLUMNS]]
    keys = [each[rows] for each in (*numbers, *block.levels.values())]
    by_value = np.lexsort([*keys[::-1], y])
    ends = np.cumsum(counts[by_value])
    taken = min(max(round(ends[-1]), 1), most)
    chosen = by_value[np.searchsorted(ends, (np.arange(taken) + 0.5 - 1e-6) * (ends[-1] / taken))]
    in_table_order = np.argsort(rows[chosen], kind="stable")
    chosen = chosen[in_table_order]
    batch = block.batch.take(rows[chosen])
    roles = dict(batch.roles)
    if role:
        roles |= {"target": y[chosen], role: np.ones(taken)}
    if _weights_count(model, block):
        roles["weight"] = np.ones(taken)
    return WrittenOut(model.block(replace(batch, roles=roles)), np.argsort(in_table_order))
