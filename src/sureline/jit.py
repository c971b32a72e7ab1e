"""How every hot loop is compiled. Importing this module loads numba."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache
from numba.core.ccallback import CFunc

F = TypeVar("F", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):  # type: ignore[misc]
    """A cache only saves time. Numba's own raises over a file cut short by a crash, or over a full disk."""

    def load_overload(self, *key: Any) -> Any:
        try:
            return super().load_overload(*key)
        except Exception:  # unpickling damaged bytes can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, *entry: Any) -> None:
        with suppress(Exception):  # saving reads the index first
            super().save_overload(*entry)


def jit(*liberties: str, inline: bool = False) -> Callable[[F], F]:
    """Compile without the GIL, taking only the named liberties with floating-point arithmetic."""
    options = {"nogil": True, "error_model": "numpy", "fastmath": set(liberties), "forceinline": inline}

    def compile_function(function: F) -> F:
        compiled = numba.njit(**options)(function)
        with suppress(RuntimeError):  # neither the package's folder nor the user's cache can be written
            compiled._cache = _ForgivingCache(function)
        return cast(F, compiled)

    return compile_function


def callback(signature: Any, function: Callable[..., Any]) -> Any:
    """Compile to a C function, which a kernel can call by its `address`."""
    compiled: Any = CFunc(
        function, (signature.args, signature.return_type), {}, {"error_model": "numpy", "fastmath": {"contract"}}
    )
    with suppress(RuntimeError):
        compiled._cache = _ForgivingCache(function)
    compiled.compile()
    return compiled
