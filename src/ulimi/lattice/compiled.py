"""How this project compiles a loop."""

# mypy: allow-untyped-calls

from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar, cast

import numba
from numba.core.caching import FunctionCache

Function = TypeVar("Function", bound=Callable[..., Any])


class _ForgivingCache(FunctionCache):
    """Numba's own cache fails the call if an entry is damaged or the disk is full."""

    def load_overload(self, sig: Any, target_context: Any) -> Any:
        try:
            return super().load_overload(sig, target_context)
        except Exception:  # unpickling can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, sig: Any, data: Any) -> None:
        with suppress(Exception):
            super().save_overload(sig, data)


def compiled(function: Function, **options: Any) -> Function:
    """Compile at the first call, keep the machine code on disk, and run without the GIL."""
    dispatcher = numba.njit(nogil=True, **options)(function)
    with suppress(RuntimeError):  # no folder can be written, so each process compiles
        dispatcher._cache = _ForgivingCache(function)
    return cast(Function, dispatcher)


def inlined(function: Function) -> Function:
    """The same for a step of an inner loop, where a call would cost more than the step."""
    return cast(Function, numba.njit(inline="always")(function))
