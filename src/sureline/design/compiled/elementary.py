"""The exponential and the logarithm in forms that vectorise, as the C library's do not."""

import math

import numpy as np

from sureline.design.compiled.intrinsics import in_order, polynomial, power_of_two

_exp_series = polynomial([1 / math.factorial(k) for k in range(14)])
_atanh_series = polynomial([1 / k for k in range(1, 34, 2)])
LN2_HIGH, LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10


@in_order
def exp_of_minus(x: float) -> float:
    """e^-x for x >= 0."""
    bounded = 700.0 if x > 700.0 else x
    halvings = np.int32(bounded * (1 / math.log(2)) + 0.5)
    rest = (halvings * LN2_HIGH - bounded) + halvings * LN2_LOW
    value: float = _exp_series(rest) * power_of_two(np.int32(-halvings))
    return 0.0 if x > 700.0 else value


@in_order
def log_one_plus(x: float) -> float:
    """log(1 + x) for x in [0, 1], as 2 atanh(x / (2 + x))."""
    ratio = x / (2 + x)
    series: float = _atanh_series(ratio * ratio)
    return 2 * ratio * series
