"""Finding the few rows that stand out, wherever they are."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.table.batch import join
from sureline.table.rows import Rows
from sureline.table.sampling import lowest


@dataclass(frozen=True)
class Picked:
    """The rows with the lowest keys, lowest first; ties go to the earlier row."""

    block: Block
    keys: Vector
    most: int

    def __add__(self, other: "Picked") -> "Picked":
        return pick(joined(self.block, other.block), np.concatenate([self.keys, other.keys]), self.most)


def pick(block: Block, keys: Vector, most: int) -> Picked:
    """A row whose key is infinite is never picked."""
    rows = lowest(keys, most)
    return Picked(Block(block.design, block.outcome, block.batch.take(rows)), keys[rows], most)


def lowest_rows(rows: Rows[Block], key: Callable[[Block], Vector], most: int) -> Picked:
    return rows.reduce(partial(_pick_by, key=key, most=most), Picked.__add__)


def joined(first: Block, second: Block) -> Block:
    return Block(first.design, first.outcome, join([first.batch, second.batch]))


def _pick_by(block: Block, key: Callable[[Block], Vector], most: int) -> Picked:
    return pick(block, key(block), most)
