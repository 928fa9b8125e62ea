"""Checks of arguments that several estimators take."""

from typing import Any

import numpy as np
import torch

from coding.dictionary import METHODS
from mien.errors import InputError, check_choice, check_count, check_limit

PRECISIONS = ("auto", "float32")


def check_device(device: str) -> None:
    try:
        # Gaps and running statistics need float64, which Apple's mps lacks.
        torch.zeros(1, dtype=torch.float64, device=device).cpu()
    except (RuntimeError, AssertionError, ImportError, TypeError) as error:
        raise InputError(
            f"the device {device!r} is not available here, or lacks float64: {str(error).splitlines()[0]}"
        ) from error


def check_dictionary(coder: Any, n_atoms: int, n_rows: int, rows: str, width: int) -> None:
    """The arguments that both coders take."""
    check_limit("atoms", check_count("n_atoms", n_atoms))
    check_limit("values in a patch or vector", width)
    check_choice("dictionary", coder.dictionary, METHODS)
    check_device(coder.device)
    if n_atoms > n_rows:
        raise InputError(f"{n_atoms:,} atoms cannot be learned from {n_rows:,} {rows}; ask for fewer")
    if check_count("n_nonzero", coder.n_nonzero) > min(n_atoms, width):
        raise InputError(f"n_nonzero is {coder.n_nonzero}, but there are {n_atoms} atoms of {width} values")
    if not 0 <= coder.threshold < float("inf"):
        raise InputError(f"threshold must be zero or more, not {coder.threshold}")


def check_seasons(seasons: Any) -> tuple[float, ...]:
    periods = np.ravel(seasons)
    if periods.dtype.kind not in "fi" or not ((periods >= 2) & np.isfinite(periods)).all():
        raise InputError(f"seasons are periods of two steps or more, such as [7, 365.25], not {seasons}")
    return tuple(sorted(set(map(float, periods))))
