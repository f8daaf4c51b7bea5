"""The one place that says how Numba compiles texseg's kernels."""

from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar, cast

import numba

P = ParamSpec("P")
R = TypeVar("R")

# Everything in fast-math but the promise that there is no NaN and no infinity.
_FAST_MATH = {"nsz", "arcp", "contract", "afn", "reassoc"}


def kernel(function: Callable[P, R]) -> Callable[P, R]:
    """Compile `function` on first use, releasing the GIL so that Dask owns the parallelism."""
    compiled = numba.njit(nogil=True, fastmath=_FAST_MATH, error_model="numpy")(function)
    with suppress(RuntimeError):  # a read-only installation compiles in each process instead
        compiled.enable_caching()
    return cast(Callable[P, R], compiled)
