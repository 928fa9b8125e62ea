"""Sums of forecasts over sequences."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Sequences
from mien.errors import InputError
from mien.io.data_frames import Given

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
    for group, summand in zip(groups, draws):
        sums[group] = sums.get(group, 0) + summand
    if quantiles is None:
        return np.array(list(sums.values()))
    tables = {
        name: data.summarised(groups.index(name), total, data.data.columns, quantiles) for name, total in sums.items()
    }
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
    values_by_id = []
    for cells, name in zip(values, ids):
        if (count := cells.nunique()) != 1:
            raise InputError(f"a total by {column} needs one value of it for each id, and {name} has {count}")
        values_by_id.append(str(cells.dropna().iloc[0]))
    return values_by_id


def _column(data: Given, name: str) -> list[str]:
    sequences = data.data
    key = name_key(name)
    if data.tables and (column := {name_key(column): column for column in data.tables[0]}.get(key)):
        by_id = (data.tables[place.table][column].iloc[place.rows] for place in data.places)
        return one_each(by_id, sequences.ids, name)
    roles = sequences.layout.roles
    ids = list(map(name_key, roles.get("id", ())))
    if key in ids:
        return [name.split("/")[ids.index(key) - len(ids)] for name in sequences.ids]
    if [key] == list(map(name_key, roles.get("label", ()))):
        return one_each((pd.Series(labels) for labels in sequences.labels), sequences.ids, name)
    raise InputError(f"there is no column {name!r} to total by; give a DataFrame that has it, or read it as an id")
