"""A family's derivatives, compiled over a tile. The one kernel calls them by address, so no family has its own.

Their elementary functions are given here in forms that vectorise, as the C library's do not.
"""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
import numpy as np
from numba.extending import overload, register_jitable
from numpy.polynomial import chebyshev

from sureline.design.compiled.intrinsics import polynomial
from sureline.design.compiled.tiles import PITCH, TILE
from sureline.families import elementary
from sureline.families.elementary import LARGEST_EXPONENT
from sureline.jit import callback

INLINED: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True}
LN2_HIGH, LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))

_exp_series = polynomial([1 / math.factorial(k) for k in range(14)])
_atanh_series = polynomial([1 / k for k in range(1, 22, 2)])
_expm1_series = polynomial([1 / math.factorial(k) for k in range(1, 16)])


def _flattened_erfcx(t: Any) -> Any:
    """(1 + 2x) erfcx(x) is nearly flat in t = (x - 4) / (x + 4), after Shepherd and Laframboise (1981)."""
    x = 4 * (1 + t) / (1 - t)
    return (1 + 2 * x) * elementary.erfcx(x)


_erfcx_series = polynomial(chebyshev.cheb2poly(chebyshev.chebinterpolate(_flattened_erfcx, 23)).tolist())


def _exp(x: Any) -> Any:
    bounded = LARGEST_EXPONENT if x > LARGEST_EXPONENT else -700.0 if x < -700.0 else x
    doublings = np.int32(np.floor(bounded * (1 / math.log(2)) + 0.5))
    rest = (bounded - doublings * LN2_HIGH) - doublings * LN2_LOW
    value = _exp_series(rest) * np.int64((doublings + 1023) << 52).view(np.float64)
    return 0.0 if x < -700.0 else value


def _log1p(x: Any) -> Any:
    """1 + x is 2^k m with m near 1, and log m = 2 atanh((m - 1) / (m + 1))."""
    k = (np.float64(1 + x).view(np.int64) - ROOT_HALF_BITS) >> 52
    shrink = np.int64((1023 - k) << 52).view(np.float64)
    excess = x * shrink + (shrink - 1)  # m - 1, without rounding 1 + x
    ratio = excess / (2 + excess)
    return np.int32(k) * math.log(2) + 2 * ratio * _atanh_series(ratio * ratio)


def _expm1(x: Any) -> Any:
    return x * _expm1_series(x) if x > -0.5 else elementary.exp(x) - 1


def _erfcx(x: Any) -> Any:
    return _erfcx_series((x - 4) / (x + 4)) / (1 + 2 * x)


overload(elementary.expm1, INLINED, strict=False)(lambda x: _expm1)
overload(elementary.erfcx, INLINED, strict=False)(lambda x: _erfcx)
overload(elementary.exp, INLINED, strict=False)(lambda x: _exp)
overload(elementary.log1p, INLINED, strict=False)(lambda x: _log1p)


# The rows of the work space. The curvature replaces the score.
SCORE, TARGET, WEIGHT, LOSS, SLOPE, SHAPE = range(6)


@cache
def compiled_loss(derivatives: Callable[..., Any]) -> Any:
    register_jitable(**INLINED)(derivatives)
    edition = derivatives.__code__.co_code

    def over_tile(address: Any) -> None:
        len(edition)  # part of the closure, and so of the key under which numba keeps the result
        work = numba.carray(address, (SHAPE + 1) * PITCH)
        shape = work[SHAPE * PITCH]
        for i in range(TILE):
            loss, slope, curvature = derivatives(work[SCORE * PITCH + i], work[TARGET * PITCH + i], shape)
            weight = work[WEIGHT * PITCH + i]
            work[LOSS * PITCH + i], work[SLOPE * PITCH + i] = weight * loss, weight * slope
            work[SCORE * PITCH + i] = weight * curvature

    return callback(numba.void(numba.types.CPointer(numba.float64)), over_tile)
