"""A family's derivatives, compiled over a tile. The one kernel calls them by address, so no family has its own."""

from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.extending import register_jitable

from sureline.design.compiled.elementary import INLINED
from sureline.design.compiled.tiles import PITCH, TILE
from sureline.jit import callback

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
