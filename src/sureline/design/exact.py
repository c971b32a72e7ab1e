"""The least-squares gradient in double-double arithmetic: each number is an unevaluated sum of two floats.

The error-free sums and products are Knuth's and Dekker's, and the summation is Rump, Ogita and Oishi's.
"""

import operator
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

import numpy as np

from sureline.arrays import AnyArray
from sureline.design.block import Block
from sureline.design.terms import Scaled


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
    design = block.design
    gradient = Double.of(np.zeros(design.n_slots))
    if len(block) == 0:
        return Residuals(0.0, gradient)
    pieces = list(_pieces(block))
    error = Double.of(-block.y) if block.offset is None else _exact_sum(block.offset, -block.y)
    for slots, column in pieces:
        error += coef[slots] if column is None else column * coef[slots]
    weighted = error * Double.of(block.weight) if block.is_weighted else error
    for slots, column in pieces:
        products = weighted if column is None else column * weighted
        if isinstance(slots, int):
            total = products.summed(np.sum)
            gradient.high[slots], gradient.low[slots] = total.high, total.low
        else:
            gradient += products.summed(partial(np.bincount, slots, minlength=design.n_slots))
    return Residuals(float(weighted.high @ error.high), gradient)


def _pieces(block: Block) -> Iterator[tuple[int | AnyArray, Double | None]]:
    """A slot, or each row's, with its value there; None is 1.

    Even rounding a power to float64 would cost NIST's Filip six digits.
    """

    def standardise(number: Scaled) -> Double:
        return _exact_sum(block.values(number.expression) / number.scale, np.array(-number.center / number.scale))

    design = block.design
    yield 0, None
    for term in (*design.dense, *design.coded):
        start = design.slots[term].start
        slots = start + block.cells(term) if term.categories else start
        yield slots, term.multiplier(standardise) if term.numbers else None
    if design.curved:
        bases = np.arange(design.n_straight, design.n_slots)
        yield from zip(bases.tolist(), map(Double.of, block.dense(bases).T), strict=True)
