"""A folder's tables joined on their times, for one series or one sensor in each file."""

from collections import Counter
from pathlib import PurePosixPath

import pandas as pd

from mien.data.sequences import Sequences, time_axis
from mien.errors import InputError
from mien.io.options import option


def joined(parts: dict[str, Sequences]) -> pd.DataFrame:
    """One table with every file's channels. A name that several files have gets the file's in front."""
    counts = Counter(column for part in parts.values() for column in part.columns)
    tables = []
    for name, part in parts.items():
        axis, times = time_axis(part)
        if not axis or len(part) > 1:
            raise InputError(f"{name} must be one sequence with times to be joined; see {option('time')}")
        stem = str(PurePosixPath(name).with_suffix(""))
        columns = [column if counts[column] == 1 else f"{stem} {column}" for column in part.columns]
        index = pd.Index(times[0].values) if times[0].offsets is None else pd.DatetimeIndex(times[0].values, tz="UTC")
        tables.append(pd.DataFrame(part[0], index, columns).dropna(how="all"))
        if not index.is_unique or _kind(index) != _kind(tables[0].index):
            raise InputError(f"{name} cannot be joined: its times repeat, or are of another kind than the first file's")
    return pd.concat(tables, axis=1, sort=True).rename_axis("time")


def _kind(index: pd.Index) -> tuple[str, bool]:
    return index.dtype.kind, hasattr(index.dtype, "tz")
