"""The options that every compiled kernel of the sequence models shares."""

from collections.abc import Callable
from typing import Any

import numba


def kernel(function: Callable[..., Any]) -> Callable[..., Any]:
    """Compile on first use and cache on disk, where numba finds a folder it may write to."""
    # Not all of fastmath: gaps are NaN, and thresholds can be infinite.
    compiled = numba.njit(fastmath={"reassoc", "contract", "nsz", "arcp"}, nogil=True, error_model="numpy")(function)
    try:
        compiled.enable_caching()
    except RuntimeError:
        return compiled
    return compiled
