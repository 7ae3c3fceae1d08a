"""The one way in which kernels are compiled."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])


def _compile(function: Function, **options: Any) -> Function:
    options |= {"nogil": True, "error_model": "numpy"}
    try:
        return cast(Function, numba.njit(cache=True, **options)(function))
    except RuntimeError:  # numba found no writable folder for its cache
        return cast(Function, numba.njit(**options)(function))


def kernel(function: Function) -> Function:
    """Compile on first use, cache on disk and release the GIL.

    numba refreshes the cache only when the kernel's own file changes. After changing a kernel or an
    intrinsic that other files call, delete their ``__pycache__``.
    """
    return _compile(function)


def float_kernel(function: Function) -> Function:
    """Like `kernel`, but free to reorder floating-point sums so that they vectorise."""
    return _compile(function, fastmath={"reassoc", "contract", "nsz", "arcp"})
