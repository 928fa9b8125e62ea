"""The options that every compiled kernel shares."""

from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numba
from numba.extending import register_jitable

# Not all of fastmath: gaps are NaN, and thresholds can be infinite.
OPTIONS: dict[str, Any] = {
    "fastmath": {"reassoc", "contract", "nsz", "arcp"},
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
}


def kernel(function: Callable[..., Any], is_finite: bool = False) -> Callable[..., Any]:
    """Compile on first use and cache on disk, where numba finds a folder it may write to.

    If every value `is_finite`, the compiler may also turn minima and maxima into vector instructions.
    """
    options: dict[str, Any] = OPTIONS | {"fastmath": True} if is_finite else OPTIONS
    compiled = numba.njit(**options)(function)
    # With NUMBA_DISABLE_JIT it is the plain function, and without a folder to write to it is compiled in each run.
    with suppress(AttributeError, RuntimeError):
        compiled.enable_caching()
    return compiled


finite_kernel = partial(kernel, is_finite=True)


def inner(function: Callable[..., Any]) -> Callable[..., Any]:
    """For a function that only kernels call. Without an entry from Python it compiles sooner."""
    return register_jitable(**OPTIONS)(function)
