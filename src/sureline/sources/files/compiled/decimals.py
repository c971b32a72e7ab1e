"""From a decimal numeral to the nearest float, or to NaN where that is in any doubt."""

import math
from fractions import Fraction

import numpy as np

from sureline.jit import jit
from sureline.sources.files.compiled.intrinsics import WINDOW, byte_at, digits_before, distance_to, fused

PLUS, MINUS, ZERO, SMALL_E, CAPITAL_E = b"+-0eE"
FURTHEST_POWER = 250  # of ten; nearer the ends of the floats' range, rounding errors are no longer floats
OUT_OF_RANGE = 1000

# Each power of ten as the sum of two floats, which is right to 106 bits.
_EXACT_TENS = [Fraction(10) ** power for power in range(-FURTHEST_POWER, FURTHEST_POWER + 1)]
_TENS = np.array([(float(ten), float(ten - Fraction(float(ten)))) for ten in _EXACT_TENS])


@jit(inline=True)
def read_decimal(start: int, end: int, mark: int, exponent: int) -> float:
    """A numeral such as -12.5 between two addresses at most `WINDOW` apart, times a power of ten."""
    sign = byte_at(start)
    n_fraction = end - start - distance_to(start, mark, mark) - 1
    has_mark = n_fraction >= 0
    n_digits, power = end - start - _is_sign(sign) - has_mark, exponent - max(n_fraction, 0)
    first, second, third, fourth = digits_before(end, n_digits, n_fraction if has_mark else WINDOW)
    too_long = second >= 1000  # 19 significant digits hold any float
    if first != 0 or too_long or n_digits < 1 or abs(power) > FURTHEST_POWER:
        return np.nan
    size = _nearest_float(second * 10**8 + third, fourth, power)
    return math.copysign(size, -1.0 if sign == MINUS else 1.0)


@jit(inline=True)
def read_scientific(start: int, end: int, mark: int) -> float:
    """The same with an optional exponent, as in 1.5E-07."""
    letter = min(start + distance_to(start, SMALL_E, CAPITAL_E), end)
    return read_decimal(start, letter, mark, _read_exponent(letter + 1, end) if letter < end else 0)


@jit(inline=True)
def _read_exponent(start: int, end: int) -> int:
    """A malformed one is far out of range."""
    first_digit, size = start + _is_sign(byte_at(start)), 0
    if not 1 <= end - first_digit <= 3:
        return OUT_OF_RANGE
    for at in range(first_digit, end):
        if not ZERO <= byte_at(at) <= ZERO + 9:
            return OUT_OF_RANGE
        size = 10 * size + byte_at(at) - ZERO
    return -size if byte_at(start) == MINUS else size


@jit(inline=True)
def _is_sign(byte: int) -> int:
    return int((byte == MINUS) | (byte == PLUS))


@jit(inline=True)
def _nearest_float(upper: int, lower: int, power: int) -> float:
    """To (upper * 10^8 + lower) * 10^power. Twice a float's precision nearly always settles which that is."""
    whole = fused(float(upper), 1e8, float(lower))
    if upper < 10**6 and -22 <= power <= 0:  # both are exact as floats, so only the quotient is rounded
        return float(whole / _TENS[np.uint64(FURTHEST_POWER - power), 0])
    rest_of_whole = fused(float(upper), 1e8, -whole) + lower  # exact, since both steps give small whole numbers
    row = np.uint64(power + FURTHEST_POWER)
    ten, rest_of_ten = _TENS[row, 0], _TENS[row, 1]
    product = whole * ten
    rest = fused(whole, rest_of_ten, fused(rest_of_whole, ten, fused(whole, ten, -product)))
    doubt = product * 2.0**-100 if power else 0.0  # several times the greatest error of product + rest
    least, greatest = product + (rest - doubt), product + (rest + doubt)
    return least if least == greatest else np.nan
