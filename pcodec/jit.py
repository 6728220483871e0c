"""Compiling hot loops with numba."""

from collections.abc import Callable
from typing import TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., object])


def kernel(function: Function) -> Function:
    """Compile at the first call, free of the GIL, and keep the machine code where a folder is writable."""
    try:
        return cast(Function, numba.njit(function, nogil=True, cache=True))
    except RuntimeError:  # numba's way to say that it found no such folder
        return cast(Function, numba.njit(function, nogil=True))
