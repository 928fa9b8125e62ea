"""The error that a user's mistake raises, and the limits on what is accepted."""

import importlib
from collections.abc import Collection
from numbers import Integral
from types import ModuleType
from typing import Any


class InputError(ValueError):
    """Something is wrong with a file or an argument. The message says what and where."""


LIMITS = {
    "joints": 2_000,
    "levels of joints": 200,
    "frames in a sequence": 100_000_000,
    "cells filled in for skipped time steps": 100_000_000,
    "steps in a piece of music": 1_000_000,
    "megabytes in a compressed table": 1_000,
    "cells in a sheet": 20_000_000,
    "channels": 50_000,
    "classes": 10_000,
    "hidden units": 20_000,
    "layers": 32,
    "frames of history": 1_000,
    "weights": 500_000_000,
    "generated values": 1_000_000_000,
    "pixels in an image": 80_000_000,
    "colour channels": 64,
    "values in a patch or vector": 10_000,
    "seconds of audio in a file": 14_400,
    "frames in a GIF": 10_000,
    "atoms": 100_000,
}


def check_limit(what: str, found: float, place: object = None) -> None:
    """Refuse input past one of `LIMITS`."""
    if found > LIMITS[what]:
        prefix = f"{place}: " if place else ""
        raise InputError(f"{prefix}{found:,.0f} {what} is past the limit of {LIMITS[what]:,}")


def free_memory() -> int:
    import psutil

    process = psutil.Process()
    free = psutil.virtual_memory().available
    limit = process.rlimit(psutil.RLIMIT_AS)[0] if hasattr(process, "rlimit") else -1
    return free if limit < 0 else min(free, limit - process.memory_info().vms)


def check_memory(n_bytes: float, what: str, advice: str) -> None:
    if n_bytes > (free := free_memory()):
        raise InputError(f"{what} would take {n_bytes / 1e9:,.1f} GB, and {free / 1e9:.1f} GB is free; {advice}")


def optional(module: str, extra: str) -> ModuleType:
    """Import a library that one of the package's extras installs."""
    try:
        return importlib.import_module(module)
    except ImportError as error:
        raise InputError(f'this needs {module}; in your clone of mien, run: pip install ".[{extra}]"') from error


def check_count(name: str, value: Any, least: int = 1) -> int:
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}")
    return int(value)


def check_choice(name: str, value: Any, choices: Collection[Any]) -> None:
    if value not in choices:
        raise InputError(f"{name} is {value!r}; expected one of {', '.join(map(repr, choices))}")
