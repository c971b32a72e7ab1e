"""Operations on eight neighbouring floats at once. The compiler would unroll such short loops, not vectorise them."""

from dataclasses import dataclass
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from sureline.design.compiled.intrinsics import GROUP

_VECTOR = ir.VectorType(ir.DoubleType(), GROUP)
_FLOATS, _INDEX, _FLOAT = types.float64[::1], types.intp, types.float64


@dataclass(frozen=True)
class _Writer:
    context: Any
    builder: Any

    def address(self, array: Any, index: Any, offset: int = 0) -> Any:
        data = self.context.make_array(_FLOATS)(self.context, self.builder, array).data
        return self.builder.gep(self.builder.gep(data, [index]), [index.type(offset)])

    def load(self, address: Any) -> Any:
        return self.builder.load(self.builder.bitcast(address, _VECTOR.as_pointer()), align=1)

    def store(self, vector: Any, address: Any) -> None:
        self.builder.store(vector, self.builder.bitcast(address, _VECTOR.as_pointer()), align=8)

    def repeated(self, value: Any) -> Any:
        vector = _VECTOR(ir.Undefined)
        for k in range(GROUP):
            vector = self.builder.insert_element(vector, value, ir.IntType(32)(k))
        return vector

    def accumulate(self, address: Any, factor: Any, vector: Any) -> None:
        product = self.builder.fmul(self.repeated(factor), vector, flags=("contract",))
        self.store(self.builder.fadd(self.load(address), product, flags=("contract",)), address)


def _add_multiple(_: Any, out: Any, at: Any, factor: Any, values: Any, start: Any) -> Any:
    """out[at + k] += factor * values[start + k]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        write, (out, at, factor, values, start) = _Writer(context, builder), args
        write.accumulate(write.address(out, at), factor, write.load(write.address(values, start)))

    return types.void(_FLOATS, _INDEX, _FLOAT, _FLOATS, _INDEX), generate


def _add_outer(_: Any, out: Any, at: Any, pitch: Any, factor: Any, values: Any, left: Any, right: Any) -> Any:
    """out[at + j * pitch + k] += factor * values[left + j] * values[right + k]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        write, (out, at, pitch, factor, values, left, right) = _Writer(context, builder), args
        scaled = builder.fmul(write.repeated(factor), write.load(write.address(values, right)))
        for j in range(GROUP):
            write.accumulate(write.address(out, at), builder.load(write.address(values, left, j)), scaled)
            at = builder.add(at, pitch)

    return types.void(_FLOATS, _INDEX, _INDEX, _FLOAT, _FLOATS, _INDEX, _INDEX), generate


def _set_distances(_: Any, out: Any, at: Any, x: Any, centers: Any, factors: Any, start: Any) -> Any:
    """out[at + k] = (x - centers[start + k]) * factors[start + k]."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        write, (out, at, x, centers, factors, start) = _Writer(context, builder), args
        offsets = builder.fsub(write.repeated(x), write.load(write.address(centers, start)))
        write.store(builder.fmul(offsets, write.load(write.address(factors, start))), write.address(out, at))

    return types.void(_FLOATS, _INDEX, _FLOAT, _FLOATS, _FLOATS, _INDEX), generate


def _transpose_square(_: Any, source: Any, stride: Any, out: Any, at: Any, pitch: Any) -> Any:
    """out[at + j * pitch + k] = the j-th float from address source + k * stride."""

    def generate(context: Any, builder: Any, _: Any, args: Any) -> None:
        write, (source, stride, out, at, pitch) = _Writer(context, builder), args
        addresses = (builder.add(source, builder.mul(stride, stride.type(k))) for k in range(GROUP))
        rows = [write.load(builder.inttoptr(address, _VECTOR.as_pointer())) for address in addresses]
        mask = ir.VectorType(ir.IntType(32), GROUP)
        for bit in (1, 2, 4):  # swap this bit between the row's number and the column's
            low = mask([GROUP + k - bit if k & bit else k for k in range(GROUP)])
            high = mask([GROUP + k if k & bit else k + bit for k in range(GROUP)])
            rows = [
                builder.shuffle_vector(rows[j & ~bit], rows[j | bit], high if j & bit else low) for j in range(GROUP)
            ]
        for row in rows:
            write.store(row, write.address(out, at))
            at = builder.add(at, pitch)

    return types.void(_INDEX, _INDEX, _FLOATS, _INDEX, _INDEX), generate


transpose_square = intrinsic(_transpose_square)
add_multiple = intrinsic(_add_multiple)
add_outer = intrinsic(_add_outer)
set_distances = intrinsic(_set_distances)
