"""The least-squares gradient in double-double arithmetic: each number is an unevaluated sum of two floats.

The error-free sums and products are Knuth's and Dekker's, and the summation is Rump, Ogita and Oishi's.
Products with a matrix follow Ozaki, Ogita, Oishi and Rump.
"""

import operator
from collections.abc import Callable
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
        bits = 51 - self.high.size.bit_length()
        grid = _grid(np.abs(self.high).max(), bits)
        first, second, rest = self.slices(grid, grid * 2.0**-bits)
        return _exact_sum(add_up(first), add_up(second)) + Double.of(add_up(rest))

    def slices(self, coarse: AnyArray, fine: AnyArray) -> AnyArray:
        """Multiples of the `coarse` power of two, multiples of the `fine` one, and what is left."""
        slices = np.empty((3, *self.high.shape))
        rest = slices[2]
        for source, out, grid in (self.high, slices[0], coarse), (rest, slices[1], fine):
            shift = grid * (3 * 2.0**51)  # adding it rounds away all that is below the grid
            np.subtract(np.add(source, shift, out=out), shift, out=out)
            np.subtract(source, out, out=rest)
        rest += self.low
        return slices


def _grid(size: AnyArray, bits: int) -> AnyArray:
    """The power of two on which numbers up to `size` have so many bits."""
    return np.asarray(np.ldexp(2.0**-bits, np.frexp(size)[1]))


class _Sliced:
    """A matrix in slices so coarse that BLAS multiplies them without rounding."""

    BITS = 23

    def __init__(self, matrix: Double) -> None:
        self.sizes = _grid(np.abs(matrix.high).max(axis=1), 0)
        grids = self.sizes[:, None] * 2.0**-self.BITS
        self.slices = matrix.slices(grids, grids * 2.0**-self.BITS)

    def times(self, vector: Double) -> Double:
        return self._product(self.slices.transpose(0, 2, 1), vector, np.ones(1))

    def transposed_times(self, vector: Double) -> Double:
        return self._product(self.slices, vector, self.sizes)

    def _product(self, slices: AnyArray, vector: Double, sizes: AnyArray) -> Double:
        bits = 53 - self.BITS - len(vector.high).bit_length()
        grids = _grid(np.abs(vector.high * sizes).max(), bits) / sizes
        first, second = vector.slices(grids, grids * 2.0**-bits) @ slices[:2]
        small = first[2] + second[1] + second[2] + vector.high @ slices[2]
        return Double(first[0], small) + _exact_sum(first[1], second[0])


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
    design = block.design
    chunks = block.chunks(max(4 * (design.n_dense + design.n_slots - design.n_straight), 32))
    return reduce(operator.add, (_chunk_residuals(chunk, coef) for chunk in chunks))


def _chunk_residuals(block: Block, coef: Double) -> Residuals:
    design = block.design
    gradient = Double.of(np.zeros(design.n_slots))
    if len(block) == 0:
        return Residuals(0.0, gradient)
    inputs = _inputs(block)
    dense_slots, dense = np.arange(design.n_dense), inputs[: design.n_dense]
    if design.curved:
        bases = np.arange(design.n_straight, design.n_slots)
        values = block.dense(bases).T
        dense_slots = np.concatenate([dense_slots, bases])
        dense = Double(np.vstack([dense.high, values]), np.vstack([dense.low, np.zeros(values.shape)]))
    sliced = _Sliced(dense)
    starts = [design.slots[term].start for term in design.coded]
    coded = [
        (start + block.cells(term), inputs[design.input_of_slot[start]] if term.numbers else None)
        for term, start in zip(design.coded, starts, strict=True)
    ]
    error = sliced.transposed_times(coef[dense_slots])
    error += Double.of(-block.y) if block.offset is None else _exact_sum(block.offset, -block.y)
    for slots, column in coded:
        error += coef[slots] if column is None else column * coef[slots]
    weighted = error * Double.of(block.weight) if block.is_weighted else error
    total = sliced.times(weighted)
    gradient.high[dense_slots], gradient.low[dense_slots] = total.high, total.low
    for slots, column in coded:
        products = weighted if column is None else column * weighted
        gradient += products.summed(partial(np.bincount, slots, minlength=design.n_slots))
    return Residuals(float(weighted.high @ error.high), gradient)


def _inputs(block: Block) -> Double:
    """`Block.standard` without its rounding. Even rounding a power to float64 would cost NIST's Filip six digits."""

    def standardise(number: Scaled) -> Double:
        return _exact_sum(block.values(number.expression) / number.scale, np.array(-number.center / number.scale))

    design, plain = block.design, np.ones((1 + len(block.design.multiplied), len(block)))
    if design.multiplied:
        np.divide(block.inputs, design.scales[:, None], out=plain[1:], dtype=np.float64)
    inputs = _exact_sum(plain, np.append(0, -design.centers / design.scales)[:, None])
    for k, (term, single) in enumerate(zip(design.multiplied, design.singles, strict=True), start=1):
        if single is None:
            product = term.multiplier(standardise)
            inputs.high[k], inputs.low[k] = product.high, product.low
    return inputs
