"""Names for the arrays that pass between layers."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Vector = NDArray[np.float64]
Matrix = NDArray[np.float64]
Indices = NDArray[np.intp]
Mask = NDArray[np.bool_]
AnyArray = NDArray[Any]

EPSILON = float(np.finfo(np.float64).eps)


def larger(a: AnyArray, b: AnyArray) -> AnyArray:
    return np.asarray(np.maximum(a, b))


# Once glibc has freed a block this large, it reuses smaller ones rather than unmap them. That saves a third of a
# small fit's time.
bytes(2**25 - 2**20)
