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
        return self.builder.load(self.builder.bitcast(address, _VECTOR.as_pointer()), align=8)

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


add_multiple = intrinsic(_add_multiple)
add_outer = intrinsic(_add_outer)
set_distances = intrinsic(_set_distances)
