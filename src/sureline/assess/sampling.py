"""Rows to stand for a large table. Every nth would keep step with a cycle, and could miss a rare class."""

import operator
from functools import partial

import numpy as np

from sureline.arrays import AnyArray, Matrix, Vector
from sureline.design.block import Block
from sureline.table.batch import Batch, join
from sureline.table.rows import Rows

ROWS_PER_CLASS = 1000  # in a sample, if the table has so many


def scrambled(whole_numbers: AnyArray) -> Vector:
    """From 0 to 1, and spread evenly for any run of them, or any stride."""
    return np.asarray(whole_numbers * ((5**0.5 - 1) / 2) % 1)


def scattered(block: Block, most: int) -> Block:
    """At most `most` rows from throughout, in their order."""
    if len(block) <= most:
        return block
    return block.take(np.sort(np.argpartition(scrambled(block.batch.position_array()), most)[:most]))


def class_shares(block: Block) -> Matrix:
    """Rows x classes. Failures and successes are two, as are counts of zero and the rest. Other numbers are one."""
    if block.family.several_scores:
        return np.asarray(block.y[:, None] == np.arange(len(block.outcome.classes or ())), dtype=np.float64)
    events = block.y if block.family.kind.predicts_probability else block.y > 0
    return np.ones((len(block), 1)) if block.family.is_quadratic else np.column_stack([1 - events, events])


def class_chances(rows: Rows[Block], share: float) -> Vector:
    """For each class, the chance that a row of it is sampled: `share`, or more for a rare one."""
    counts = rows.reduce(_rows_by_class, operator.add)
    return np.asarray(np.clip(ROWS_PER_CLASS / np.maximum(counts, 1), share, 1))


def row_chances(block: Block, chances: Vector) -> Vector:
    return np.asarray(((class_shares(block) > 0) * chances).max(axis=1))


def sampled(rows: Rows[Block], chances: Vector) -> Batch:
    return join(rows.reduce(partial(_sampled, chances=chances), operator.add))


def _rows_by_class(block: Block) -> AnyArray:
    return np.asarray(np.count_nonzero(class_shares(block), axis=0))


def _sampled(block: Block, chances: Vector) -> list[Batch]:
    return [block.batch.take(np.flatnonzero(scrambled(block.batch.position_array()) < row_chances(block, chances)))]
