"""How every hot loop is compiled. Importing this module loads numba."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])


def jit(*liberties: str, inline: bool = False) -> Callable[[F], F]:
    """Compile without the GIL, taking only the named liberties with floating-point arithmetic."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": set(liberties), "forceinline": inline}

    def compile_function(function: F) -> F:
        try:
            return cast(F, numba.njit(cache=True, **options)(function))
        except RuntimeError:  # neither the package's folder nor the user's cache can be written
            return cast(F, numba.njit(**options)(function))

    return compile_function
