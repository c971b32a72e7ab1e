"""What the kernels need and numba does not spell: a few machine operations, and elementary functions that vectorise.

numba notices an edit only to a function's own file: after changing this one, delete `__pycache__`.
"""

import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, overload
from numpy.polynomial import chebyshev

from sureline.families import elementary
from sureline.families.elementary import LARGEST_EXPONENT

GROUP = 8  # the floats in a cache line, and in the widest vector register
INLINED: dict[str, Any] = {"error_model": "numpy", "fastmath": {"contract"}, "forceinline": True}
LN2_HIGH, LN2_LOW = 6.93147180369123816490e-01, 1.90821492927058770002e-10
BIASED = 2.0**52 + 1023  # added to a whole number k, it leaves the exponent of 2^k in the lowest bits
ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))


def _loader(stored: Any) -> Any:
    """A function that reads one value of this type at an address, as a float. Dask's arrays are not aligned."""

    def load(_: Any, address: Any, offset: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            # Offsetting a pointer, rather than its address, lets loops over it vectorise.
            start = builder.inttoptr(args[0], cgutils.voidptr_t)
            pointer = builder.bitcast(builder.gep(start, [args[1]]), context.get_data_type(stored).as_pointer())
            return context.cast(builder, builder.load(pointer, align=1), stored, types.float64)

        return types.float64(types.intp, types.intp), generate

    return intrinsic(load)


load_float64 = _loader(types.float64)
load_float32 = _loader(types.float32)
load_int64 = _loader(types.int64)
load_byte = _loader(types.uint8)


def _prefetch(_: Any, address: Any) -> Any:
    """Ask for the cache line at an address. Any address is harmless."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        int32 = ir.IntType(32)
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, int32, int32, int32])
        function = cgutils.get_or_insert_function(builder.module, signature, "llvm.prefetch.p0")
        for_reading, into_second_level, as_data = int32(0), int32(2), int32(1)
        pointer = builder.inttoptr(args[0], cgutils.voidptr_t)
        builder.call(function, [pointer, for_reading, into_second_level, as_data])
        return context.get_dummy_value()

    return types.void(types.intp), generate


def _call_address(_: Any, address: Any, pointers: Any, owners: Any) -> Any:
    """Call a C function of pointers that returns nothing. Passing their `owners` keeps those alive until then."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        values = [builder.inttoptr(each, cgutils.voidptr_t) for each in cgutils.unpack_tuple(builder, args[1])]
        signature = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t] * len(values))
        builder.call(builder.inttoptr(args[0], signature.as_pointer()), values)
        return context.get_dummy_value()

    return types.void(types.intp, pointers, owners), generate


def _transpose_square(_: Any, source: Any, stride: Any, out: Any, pitch: Any) -> Any:
    """Copy 8 x 8 floats from one address to another, transposed. Rows are `stride` and `pitch` bytes apart."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        def row_at(start: Any, step: Any, k: int) -> Any:
            address = builder.add(start, builder.mul(step, step.type(k)))
            return builder.inttoptr(address, ir.VectorType(ir.DoubleType(), GROUP).as_pointer())

        rows = [builder.load(row_at(args[0], args[1], k), align=1) for k in range(GROUP)]
        mask = ir.VectorType(ir.IntType(32), GROUP)
        for bit in (1, 2, 4):  # swap this bit between the row's number and the column's
            low = mask([GROUP + k - bit if k & bit else k for k in range(GROUP)])
            high = mask([GROUP + k if k & bit else k + bit for k in range(GROUP)])
            rows = [
                builder.shuffle_vector(rows[j & ~bit], rows[j | bit], high if j & bit else low) for j in range(GROUP)
            ]
        for k, row in enumerate(rows):
            builder.store(row, row_at(args[2], args[3], k), align=8)

    return types.void(types.intp, types.intp, types.intp, types.intp), generate


def polynomial(coefficients: list[float]) -> Any:
    """A function of x with these coefficients, lowest power first, written out with no loop to get in the way."""

    def evaluate(_: Any, x: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            terms, power = [ir.DoubleType()(each) for each in coefficients], args[0]
            while len(terms) > 1:  # Estrin's scheme: pairs, then pairs of pairs, which run side by side
                odd = [builder.fmul(term, power, flags=("contract",)) for term in terms[1::2]]
                pairs = [builder.fadd(a, b, flags=("contract",)) for a, b in zip(terms[::2], odd, strict=False)]
                terms, power = pairs + terms[2 * len(pairs) :], builder.fmul(power, power)
            return terms[0]

        return types.float64(types.float64), generate

    return intrinsic(evaluate)


def _extremum(name: str) -> Any:
    """The lesser or greater of two floats, in a form whose running value vectorises."""

    def choose(_: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
            signature = ir.FunctionType(ir.DoubleType(), [ir.DoubleType()] * 2)
            function = cgutils.get_or_insert_function(builder.module, signature, f"llvm.{name}.f64")
            return builder.call(function, args, fastmath=("nnan", "nsz"))

        return types.float64(types.float64, types.float64), generate

    return intrinsic(choose)


prefetch = intrinsic(_prefetch)
call_address = intrinsic(_call_address)
transpose_square = intrinsic(_transpose_square)
lesser = _extremum("minnum")
greater = _extremum("maxnum")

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
    doublings = np.floor(bounded * (1 / math.log(2)) + 0.5)
    rest = (bounded - doublings * LN2_HIGH) - doublings * LN2_LOW
    value = _exp_series(rest) * np.int64(np.float64(doublings + BIASED).view(np.int64) << 52).view(np.float64)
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
