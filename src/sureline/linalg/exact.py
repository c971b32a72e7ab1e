"""Double-double arithmetic: each number is an unevaluated sum of two floats.

The error-free sums and products are Knuth's and Dekker's, and the summation is Rump, Ogita and Oishi's.
Products with a matrix follow Ozaki, Ogita, Oishi and Rump.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from sureline.arrays import AnyArray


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
        total = exact_sum(self.high, other.high)
        low = total.low + (self.low + other.low)
        high = total.high + low
        return Double(high, low - (high - total.high))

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
        return exact_sum(add_up(first), add_up(second)) + Double.of(add_up(rest))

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


class SlicedMatrix:
    """A matrix in slices so coarse that BLAS multiplies them without rounding."""

    BITS = 23

    def __init__(self, matrix: Double) -> None:
        self.sizes = _grid(np.maximum(matrix.high.max(axis=1), -matrix.high.min(axis=1)), 0)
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
        return Double(first[0], small) + exact_sum(first[1], second[0])


def exact_sum(a: AnyArray, b: AnyArray) -> Double:
    total = a + b
    from_b = total - a
    lost = a - (total - from_b)
    lost += b - from_b
    return Double(total, lost)


def _halves(a: AnyArray) -> tuple[AnyArray, AnyArray]:
    stretched = a * (2.0**27 + 1)
    upper = stretched - (stretched - a)
    return upper, a - upper
