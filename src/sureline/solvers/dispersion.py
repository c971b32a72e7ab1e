"""Pearson's chi-squared, and whether it shows more spread than the family allows."""

import operator
from functools import partial

import numpy as np
from scipy import special

from sureline.arrays import Vector
from sureline.design.block import Block
from sureline.table.rows import Rows

OVERDISPERSED_BELOW = 0.01  # a p-value


def pearson_chi_squared(rows: Rows[Block], coef: Vector) -> float:
    return rows.reduce(partial(_chi_squared, coef=coef), operator.add)


def shows_overdispersion(chi_squared: float, df: float) -> bool:
    return bool(special.chdtrc(df, chi_squared) < OVERDISPERSED_BELOW)


def _chi_squared(block: Block, coef: Vector) -> float:
    mean = block.family.mean(block.scores(coef))
    variance = np.maximum(block.family.variance(mean, block.outcome.shape), 1e-300)
    return float(block.weight @ ((block.y - mean) ** 2 / variance))
