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
    return float(rows.reduce(partial(_chi_squared, coef=coef), operator.add))


def shows_overdispersion(chi_squared: float, df: float) -> bool:
    return bool(special.chdtrc(df, chi_squared) < OVERDISPERSED_BELOW)


def _chi_squared(block: Block, coef: Vector) -> float:
    _, slope, curvature = block.derivatives(coef)
    return float(block.weight @ (slope**2 / np.maximum(curvature, 1e-300)))
