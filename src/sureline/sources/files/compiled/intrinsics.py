"""Vector operations on text. Nothing checks their addresses, so spare bytes must lie on both sides of it."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

WINDOW = 32  # bytes, looked at all at once
_BYTE, _WORD = ir.IntType(8), ir.IntType(64)
_BYTES, _FLAGS = ir.VectorType(_BYTE, WINDOW), ir.IntType(WINDOW)


def _load(builder: Any, address: Any, stored: Any) -> Any:
    return builder.load(builder.inttoptr(address, stored.as_pointer()), align=1)


def _all(vector: Any, value: int) -> Any:
    return vector([value] * vector.count)


def _repeated(builder: Any, value: Any) -> Any:
    first = builder.insert_element(_all(_BYTES, 0), builder.trunc(value, _BYTE), _WORD(0))
    return builder.shuffle_vector(first, first, _all(ir.VectorType(ir.IntType(32), WINDOW), 0))


def _byte_at(_: Any, address: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        return builder.zext(_load(builder, args[0], _BYTE), _WORD)

    return types.int64(types.intp), generate


def _distance_to(_: Any, address: Any, one: Any, other: Any) -> Any:
    """How far it is to either of two bytes, or `WINDOW` if it is further."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        text = _load(builder, args[0], _BYTES)
        found = builder.or_(*(builder.icmp_unsigned("==", text, _repeated(builder, byte)) for byte in args[1:]))
        return builder.zext(builder.cttz(builder.bitcast(found, _FLAGS), cgutils.false_bit), _WORD)

    return types.int64(types.intp, types.int64, types.int64), generate


def _digits_before(_: Any, end: Any, n_digits: Any, n_after_mark: Any) -> Any:
    """The digits that end at an address, passing over one mark, as four numbers of eight digits each.

    The first is -1 if any of them is not a digit.
    """

    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        from_end = _BYTES(list(reversed(range(WINDOW))))
        counts, after_mark = (builder.icmp_signed("<", from_end, _repeated(builder, n)) for n in args[1:])
        near, far = (_load(builder, builder.sub(args[0], _WORD(back)), _BYTES) for back in (WINDOW, WINDOW + 1))
        values = builder.sub(builder.select(after_mark, near, far), _all(_BYTES, ord("0")))
        values = builder.select(counts, values, _all(_BYTES, 0))
        strays = builder.bitcast(builder.icmp_unsigned(">", values, _all(_BYTES, 9)), _FLAGS)
        for width in (1, 2, 4):  # neighbours merge; the earlier is in the low bits, wherever polars runs
            pairs = ir.VectorType(ir.IntType(16 * width), WINDOW // (2 * width))
            values = builder.bitcast(values, pairs)
            earlier = builder.and_(values, _all(pairs, 2 ** (8 * width) - 1))
            later = builder.lshr(values, _all(pairs, 8 * width))
            values = builder.add(builder.mul(earlier, _all(pairs, 10**width)), later)
        groups = [builder.extract_element(values, _WORD(k)) for k in range(4)]
        groups[0] = builder.select(builder.icmp_unsigned("==", strays, _FLAGS(0)), groups[0], _WORD(-1))
        return cgutils.pack_array(builder, groups)

    return types.UniTuple(types.int64, 4)(types.intp, types.int64, types.int64), generate


def _copy_window(_: Any, source: Any, target: Any) -> Any:
    def generate(context: Any, builder: Any, _: Any, args: Any) -> Any:
        builder.store(_load(builder, args[0], _BYTES), builder.inttoptr(args[1], _BYTES.as_pointer()), align=1)
        return context.get_dummy_value()

    return types.void(types.intp, types.intp), generate


def _fused(_: Any, a: Any, b: Any, c: Any) -> Any:
    """a * b + c, rounded only once."""
    return types.float64(*[types.float64] * 3), lambda context, builder, _, args: builder.fma(*args)


byte_at = intrinsic(_byte_at)
distance_to = intrinsic(_distance_to)
digits_before = intrinsic(_digits_before)
copy_window = intrinsic(_copy_window)
fused = intrinsic(_fused)
