"""Adding a tile's rows to the Gram matrix."""

import numpy as np
from llvmlite import binding
from numba.extending import get_cython_function_address

from sureline.arrays import AnyArray, Indices, Matrix
from sureline.design.compiled.intrinsics import call_address, in_order, summing
from sureline.design.compiled.tiles import PITCH, TILE, fetch_ahead

SYRK: int = get_cython_function_address("scipy.linalg.cython_blas", "dsyrk")
# A square's sums fit AVX-512's registers, and then beat BLAS until a tile outgrows the cache.
BLAS_FROM_WIDTH = 1500 if binding.get_host_cpu_features().get("avx512f") else 60

Four = tuple[float, float, float, float]


@in_order
def add_by_blas(syrk: int, tile: Matrix, slots: int, gram: Matrix) -> None:
    """Add tile @ tile.T to the lower triangle. To Fortran, both matrices are transposed."""
    flags = np.array([ord("U"), ord("T")], dtype=np.uint8)
    sizes, one = np.array([slots, TILE, PITCH, gram.shape[1]], dtype=np.int32), np.ones(1)
    flag, size, unit = np.intp(flags.ctypes.data), np.intp(sizes.ctypes.data), np.intp(one.ctypes.data)
    arguments = flag, flag + 1, size, size + 4, unit, tile.ctypes.data, size + 8, unit, gram.ctypes.data, size + 12
    call_address(syrk, arguments, (flags, sizes, one))


@summing
def _add_multiples(sums: Four, factor: float, of: Four) -> Four:
    return (sums[0] + factor * of[0], sums[1] + factor * of[1], sums[2] + factor * of[2], sums[3] + factor * of[3])


@summing
def add_by_squares(tile: Matrix, slots: int, gram: Matrix, places: Indices, upcoming: int) -> None:
    """The same for a narrow tile, in squares of 4 x 4 whose sums stay in registers. `gram` has room to overrun."""
    flat, side = tile.reshape(-1), (slots + 3) // 4
    done, fetched = 0, 0
    for row in range(0, slots, 4):
        left = flat[row * PITCH :]
        for column in range(0, row + 1, 4):
            done += 1
            while fetched * (side * (side + 1) // 2) < done * len(places):  # the next tile loads while we multiply
                fetch_ahead(places, fetched, upcoming)
                fetched += 1
            right = flat[column * PITCH :]
            a = b = c = d = (0.0, 0.0, 0.0, 0.0)
            for i in range(TILE):
                others = (right[i], right[i + PITCH], right[i + 2 * PITCH], right[i + 3 * PITCH])
                a = _add_multiples(a, left[i], others)
                b = _add_multiples(b, left[i + PITCH], others)
                c = _add_multiples(c, left[i + 2 * PITCH], others)
                d = _add_multiples(d, left[i + 3 * PITCH], others)
            for k in range(4):
                gram[row, column + k] += a[k]
                gram[row + 1, column + k] += b[k]
                gram[row + 2, column + k] += c[k]
                gram[row + 3, column + k] += d[k]


@in_order
def add_coded(
    tile: Matrix, n_dense: int, slots: AnyArray, multipliers: Indices, first: int, count: int, gram: Matrix
) -> None:
    """Each row adds to one row of the Gram matrix for each coded part. The tile holds sqrt(curvature) x its values.

    Eliminated levels share the last column, which then holds their diagonal.
    """
    last = np.uintp(gram.shape[1] - 1)
    for j in range(len(slots)):
        values = tile[multipliers[j]]
        for i in range(count):
            slot, value = np.uintp(slots[j, first + i]), values[i]
            for k in range(n_dense):
                gram[slot, k] += value * tile[k, i]
            for k in range(j + 1):
                gram[slot, min(np.uintp(slots[k, first + i]), last)] += value * tile[np.uintp(multipliers[k]), i]
