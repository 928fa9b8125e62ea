"""Sums of forecasts over sequences."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Sequences
from mien.errors import InputError
from mien.io.data_frames import Given, statistics

TOTAL = "total"


def groups_of(data: Given, total: bool | str | Sequence[object]) -> list[str]:
    """Each sequence's group, from the argument of `forecast`. Empty if no sum is wanted."""
    if total is False or total is None:
        return []
    sequences = data.data
    if isinstance(total, str):
        groups = _column(data, total)
    else:
        groups = [TOTAL] * len(sequences) if isinstance(total, bool | np.bool_) else list(map(str, total))
    if len(groups) != len(sequences):
        raise InputError(f"total has {len(groups)} groups for {len(sequences)} sequences")
    ends: dict[str, tuple[str, object]] = {}
    for group, name, times in zip(groups, sequences.ids, sequences.times or ()):
        other, end = ends.setdefault(group, (name, times[-1]))
        if end != times[-1]:
            raise InputError(
                f"{other} ends at {end} and {name} at {times[-1]}, so their forecasts are of other times and do not "
                "add up; give each a row at the last time, which may be empty, or leave out those that have ended"
            )
    return groups


def summed(
    data: Given, groups: list[str], draws: Iterable[np.ndarray], quantiles: dict[str, float] | None
) -> np.ndarray | pd.DataFrame:
    """(group, draw, step, channel) from each sequence's draws. Given `quantiles`, one table of those."""
    sums: dict[str, np.ndarray] = {}
    for group, own in zip(groups, draws):
        sums[group] = sums.get(group, 0) + own
    if quantiles is None:
        return np.array(list(sums.values()))
    names = pd.MultiIndex.from_product([["mean", *quantiles], data.data.columns])
    tables = {}
    for group, own in sums.items():
        index = data.index_after(groups.index(group), own.shape[1])
        tables[group] = pd.DataFrame(np.hstack([*statistics(own, quantiles).values()]), index, names)
    return tables[TOTAL] if list(tables) == [TOTAL] else pd.concat(tables, names=["id"])


def past_totals(sequences: Sequences, groups: list[str]) -> Sequences:
    """A sequence for each group, over the frames that all its members have."""
    names = list(dict.fromkeys(groups))
    arrays = []
    firsts = []
    for name in names:
        rows = np.flatnonzero(np.array(groups) == name)
        firsts.append(rows[sequences.lengths[rows].argmin()])
        arrays.append(np.sum([sequences[int(row)][-sequences.lengths[rows].min() :] for row in rows], 0))
    return replace(sequences[firsts], arrays=arrays, ids=names)


def one_each(values: Iterable[pd.Series], ids: list[str], column: str) -> list[str]:
    """The one value that a column has in each sequence's rows."""
    found = []
    for own, name in zip(values, ids):
        if own.nunique() != 1:
            raise InputError(f"a total by {column} needs one value of it for each id, and {name} has {own.nunique()}")
        found.append(str(own.dropna().iloc[0]))
    return found


def _column(data: Given, name: str) -> list[str]:
    sequences = data.data
    key = name_key(name)
    if data.tables and (column := {name_key(own): own for own in data.tables[0]}.get(key)):
        return one_each((data.tables[own.table][column].iloc[own.rows] for own in data.places), sequences.ids, name)
    roles = sequences.layout.details.get("roles", {})
    ids = list(map(name_key, roles.get("id", ())))
    if key in ids:
        return [own.split("/")[ids.index(key) - len(ids)] for own in sequences.ids]
    if [key] == list(map(name_key, roles.get("label", ()))):
        return one_each((pd.Series(own) for own in sequences.labels), sequences.ids, name)
    raise InputError(f"there is no column {name!r} to total by; give a DataFrame that has it, or read it as an id")
