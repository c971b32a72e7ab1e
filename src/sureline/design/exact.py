"""The least-squares gradient in double-double arithmetic: each number is an unevaluated sum of two floats.

The error-free sums and products are Knuth's and Dekker's, and the summation is Rump, Ogita and Oishi's.
"""

import operator
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from sureline.arrays import AnyArray, Vector
from sureline.design.block import Block


@dataclass(frozen=True)
class Double:
    high: AnyArray
    low: AnyArray

    @classmethod
    def of(cls, values: AnyArray) -> "Double":
        return cls(values, np.zeros(values.shape))

    def __getitem__(self, index: Any) -> "Double":
        return Double(self.high[index], self.low[index])

    def __add__(self, other: "Double") -> "Double":
        total = _exact_sum(self.high, other.high)
        return _exact_sum(total.high, total.low + (self.low + other.low))

    def __mul__(self, other: "Double") -> "Double":
        product = self.high * other.high
        (a, b), (c, d) = _halves(self.high), _halves(other.high)
        lost = ((a * c - product) + a * d + b * c) + b * d
        return Double(product, lost + (self.high * other.low + self.low * other.high))

    def summed(self, add_up: Callable[[AnyArray], AnyArray]) -> "Double":
        """Apply a plain summation to slices of the bits, each so coarse that its sums are exact."""
        rest, parts = self.high, []
        for _ in range(2):
            grid = np.ldexp(4.0, np.frexp(np.abs(rest).max() * rest.size)[1])
            coarse = (rest + grid) - grid
            parts.append(add_up(coarse))
            rest = rest - coarse
        return _exact_sum(*parts) + Double.of(add_up(rest + self.low))


def _exact_sum(a: AnyArray, b: AnyArray) -> Double:
    total = a + b
    from_b = total - a
    return Double(total, (a - (total - from_b)) + (b - from_b))


def _halves(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    stretched = a * (2.0**27 + 1)
    upper = stretched - (stretched - a)
    return upper, a - upper


@dataclass(frozen=True)
class Residuals:
    squares: float
    gradient: Double  # of half the squares

    def __add__(self, other: "Residuals") -> "Residuals":
        return Residuals(self.squares + other.squares, self.gradient + other.gradient)


def exact_residuals(block: Block, *, coef: Double) -> Residuals:
    chunks = block.chunks(2 * (block.design.n_slots - block.design.n_straight) + 32, least_rows=4096)
    return reduce(operator.add, (_chunk_residuals(chunk, coef) for chunk in chunks))


def _chunk_residuals(block: Block, coef: Double) -> Residuals:
    size = block.design.n_slots
    gradient = Double.of(np.zeros(size))
    if len(block) == 0:
        return Residuals(0.0, gradient)
    columns = _exact_columns(block)
    error = Double.of(-block.y)
    for slot, column in columns.items():
        error += column * coef[slot]
    for slots in block.level_slots:
        error += coef[slots]
    weighted = error if block.batch.weight is None else error * Double.of(block.weight)
    for slot, column in columns.items():
        total = (column * weighted).summed(np.sum)
        gradient.high[slot], gradient.low[slot] = total.high, total.low
    for slots in block.level_slots:
        gradient += weighted.summed(partial(np.bincount, slots, minlength=size))
    return Residuals(float(weighted.high @ error.high), gradient)


def _exact_columns(block: Block) -> dict[int, Double]:
    """All the slots but the levels. Even rounding a power to float64 would cost NIST's Filip six digits."""
    design = block.design
    columns = {0: Double.of(np.ones(len(block)))}
    for feature, values in zip(design.numbers, block.batch.numbers, strict=True):
        x: Vector = values.astype(np.float64)
        slots = design.slots[feature.name]
        u = _exact_sum(x / feature.scale, np.array(-feature.center / feature.scale))
        for k, slot in enumerate(slots.powers):
            columns[slot] = columns[slot - 1] * u if k else u
        if feature.basis is not None:
            columns |= dict(zip(slots.bases, map(Double.of, feature.basis.values(x)), strict=True))
    return columns
