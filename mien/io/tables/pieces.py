"""The rows of one table, split by id and put in time order."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from mien.data import time_text
from mien.data.names import name_key, natural_order
from mien.data.time_axis import TIME_OF_DAY, Times
from mien.errors import InputError
from mien.io.options import Options, option
from mien.io.tables import cells
from mien.io.tables.clock import Clock
from mien.io.tables.grid import Grid

# A clock that ticks more slowly than the rows come repeats at least this share of its times.
COARSE_SHARE = 0.2


@dataclass(frozen=True)
class Piece:
    """One sequence."""

    name: str
    grid: Grid
    rows: np.ndarray
    """Positions in the grid, in time order."""
    times: Times | None = None
    local: bool = False
    """Whether the offsets of `times` were inferred from a clock change, and are not the user's."""


def pieces_of(grid: Grid, name: str, prefix: str, roles: Options, clock: Clock | None, notes: list[str]) -> list[Piece]:
    """Without ids the table is one sequence called `name`. With them, each is called `prefix` and its id."""
    groups = _groups(grid, roles, clock, notes) if roles.id else {"": np.arange(len(grid.cells), dtype=np.int32)}
    pieces = [Piece(prefix + key if key else name, grid, rows) for key, rows in groups.items()]
    found: dict[str, str] = {}
    pieces = [_in_time_order(piece, clock, roles, found) for piece in pieces] if clock else pieces
    notes += found.values()
    return pieces


def as_slice(rows: np.ndarray) -> np.ndarray | slice:
    """Rows that follow one another as a slice, which takes them without a copy."""
    in_a_run = rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(rows[0], rows[-1] + 1) if in_a_run else rows


def _groups(grid: Grid, roles: Options, clock: Clock | None, notes: list[str]) -> dict[str, np.ndarray]:
    """Each id's rows, sorted by name so that the order of the file does not matter."""
    parts = [cells.distinct_texts(grid.cells[grid.column(name)]) for name in roles.id]
    for name, (which, names) in zip(roles.id, parts):
        if "" in names:
            raise InputError(f"{grid.place(grid.cells.index[which == names.get_loc('')][0])}: the id {name} is empty")
    for more, words in parts[:-1][::-1]:
        which, names = pd.factorize(words[more] + "/" + names[which])
    merged, keys = pd.factorize(pd.Series(list(map(name_key, names))))
    # Ids that share a time are different sequences, however alike their names.
    if len(keys) < len(names) and not (clock and _repeats(merged[which], clock.times.values)):
        twins = names[merged == np.bincount(merged).argmax()]
        notes.append(f"took ids that differ only in letter case as one, such as {twins[0]} and {twins[1]}")
        which, names = merged[which], names[np.unique(merged, return_index=True)[1]]
    rows = np.split(np.argsort(which, kind="stable").astype(np.int32), np.bincount(which).cumsum()[:-1])
    return dict(sorted(zip(names.str.normalize("NFC"), rows), key=lambda group: natural_order(group[0])))


def _repeats(*columns: np.ndarray) -> bool:
    return bool(pd.DataFrame(dict(enumerate(columns))).duplicated().any())


def _in_time_order(piece: Piece, clock: Clock, roles: Options, notes: dict[str, str]) -> Piece:
    grid, rows, times, local = piece.grid, piece.rows, clock.times.take(as_slice(piece.rows)), False
    if clock.spelling == TIME_OF_DAY:
        times = Times(time_text.past_midnight(times.values))
    values = times.values
    if (values[1:] > values[:-1]).all():
        return Piece(piece.name, grid, rows, times)
    repeated = pd.Index(values).duplicated()
    is_local = repeated.any() and values.dtype.kind == "M" and times.offsets is None
    if is_local and (placed := time_text.across_clock_changes(values)):
        place = grid.place(grid.cells.index[rows[repeated][0]])
        notes["change"] = f"{place}: took the repeated local time for a clock change, and kept both rows"
        times, values, local, repeated = placed, placed.values, True, repeated & False
    backward = values[1:] < values[:-1]
    if repeated.any():
        notes["coarse"] = _coarse_clock(piece, values, repeated, roles)
    elif backward.any() and not backward.all():
        place = grid.place(grid.cells.index[rows[1:][backward][0]])
        notes["order"] = f"{place}: the time goes back, so rows were sorted; {option('id')} tells recordings apart"
    order = np.argsort(values, kind="stable")
    return Piece(piece.name, grid, rows[order], times.take(order), local)


def _coarse_clock(piece: Piece, values: np.ndarray, repeated: np.ndarray, roles: Options) -> str:
    """A note if times repeat because they were rounded. Any other repeat is refused."""
    grid, lines = piece.grid, piece.grid.cells.index[piece.rows]
    later = int(repeated.argmax())
    cause = f"{grid.place(lines[later])} repeats the time of row {lines[(values == values[later]).argmax()]}"
    sample, most = grid.cells.iloc[piece.rows[:2000]], pd.Series(values[:2000]).value_counts().max()
    telling = [
        name
        for name in sample
        if sample[name].nunique() <= 2 * most < len(sample)
        and (sample[name].dtype.kind != "f" or not (sample[name] % 1).any())
        and not _repeats(cells.text(sample[name]).to_numpy(), values[:2000])
    ]
    daily = values.dtype.kind == "M" and (values == values.astype("datetime64[D]")).all()
    rounded = repeated.mean() >= COARSE_SHARE and not telling and not daily and not repeated[1:].all()
    if (values[1:] >= values[:-1]).all() and (roles.frame_rate or rounded):
        return f"{cause}; took such rows as frames of a faster clock, whose rate {option('frame_rate')} sets"
    raise InputError(
        f"{cause} in sequence {piece.name}; name the columns that tell sequences apart, as in "
        f"{option('id', telling[0] if telling else None)}; if the times are rounded, give {option('frame_rate')}; "
        f"to take the rows as they come, {option('ignore', roles.time[0])}"
    )
