"""The rows of one table, split by id and put in time order."""

import re
from dataclasses import dataclass, replace
from itertools import combinations

import numpy as np
import pandas as pd

from mien.data import time_text
from mien.data.names import name_key, natural_order
from mien.data.time_axis import DAY, SECOND, TIME_OF_DAY, Times
from mien.errors import InputError
from mien.io.options import Options, listed, option
from mien.io.tables import cells
from mien.io.tables.clock import Clock
from mien.io.tables.grid import Grid
from mien.io.tables.roles import taken_columns

# A clock that ticks more slowly than the rows come repeats at least this share of its times.
COARSE_SHARE = 0.2
TOTAL = re.compile(r"(?i)(grand )?(totals?|sum|mean|average):?")
# Up to one differing repeat in this many rows is a slip, and is averaged. A short series may have one.
ROWS_A_SLIP, FEWEST_FOR_A_SLIP = 100, 10
MOST_COMPARED, FEWEST_TURNS = 50_000, 7
# Numbers that take turns are mostly hours or months, so they count as ids only under such a name.
NAMES_A_SERIES = re.compile(
    r"(?i)(sensor|device|station|site|store|shop|item|product|meter|node|machine|subject)|.*[ _]id"
)
# Words that take turns within one series.
OF_THE_CLOCK = (
    r"(?i)(mon|tue|wed|thu|fri|sat|sun|jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)([a-z]*day|[a-z]{0,6}(ary|ber)|ch|il|e|y|ust)?"
    r"|q[1-4]|[ap]m|\d\d?:\d\d.*|spring|summer|autumn|fall|winter"
)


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
    repeats: np.ndarray | None = None
    """Where rows share a time: (2, n) the positions of all rows in time order, and the place of each among `rows`."""

    def values(self, table: np.ndarray, how: str | None) -> np.ndarray:
        """Its part of the grid's (row, channel) values."""
        if self.repeats is None:
            return table[as_slice(self.rows)]
        groups = pd.DataFrame(table[self.repeats[0]]).groupby(self.repeats[1])
        return (groups.sum(min_count=1) if how == "sum" else groups.agg(how or "mean")).to_numpy(copy=True)


def pieces_of(grid: Grid, name: str, prefix: str, roles: Options, clock: Clock | None, notes: list[str]) -> list[Piece]:
    """Without ids the table is one sequence called `name`. With them, each is called `prefix` and its id."""
    groups = _groups(grid, roles, clock, notes) if roles.id else {"": np.arange(len(grid.cells), dtype=np.int32)}
    pieces = [Piece(prefix + key if key else name, grid, rows) for key, rows in groups.items()]
    notes_by_kind: dict[str, str] = {}
    pieces = [_in_time_order(piece, clock, roles, notes_by_kind) for piece in pieces] if clock else pieces
    notes += notes_by_kind.values()
    check_one_series(max(pieces, key=lambda piece: len(piece.rows)), roles)
    return pieces


def check_one_series(piece: Piece, roles: Options) -> None:
    """Refuse rows that take turns between several series, each on a clock of its own."""
    grid = piece.grid
    rows = piece.rows[:MOST_COMPARED]
    taken = taken_columns(grid, roles) | {*map(grid.find, roles.measurements)}
    times = piece.times.values[: len(rows)] if piece.times else np.arange(len(rows))
    seconds = (times - times[0]) / SECOND if times.dtype.kind == "M" else times - times[0]
    for name in (name for name in grid.cells if name not in taken):
        column = grid.cells[name]
        is_text = column.dtype.kind not in "fiubM" and not cells.look_numeric(cells.text(column.iloc[:5]))
        if not is_text and not NAMES_A_SERIES.fullmatch(name.strip()):
            continue
        which, words = cells.distinct_texts(grid.cells[name].iloc[rows])
        if not 1 < len(words) <= len(rows) / 2 or "" in words or words.str.fullmatch(OF_THE_CLOCK).all():
            continue
        groups = pd.DataFrame({"step": seconds, "rows": np.arange(len(rows))}).groupby(which).diff()
        usual = groups["step"].groupby(which).transform("median")
        returns = groups["rows"] > 1
        is_calendar = times.dtype.kind == "M" and (usual / DAY).round().isin([7, 365, 366]).all()
        returns_often = returns.sum() > max(FEWEST_TURNS, len(rows) / 10) and not is_calendar
        if returns_often and np.isclose(groups["step"], usual, 0.15)[returns].mean() > 0.8:
            raise InputError(
                f"{grid.source}: the rows take turns between {listed(list(words), 3)} in the column {name}; for a "
                f"series each, give {option('id', name)}; if they are one series, {option('ignore', name)}"
            )


def without_total(grid: Grid, roles: Options, notes: list[str]) -> Grid:
    """Without a last row that has a word such as Total in place of its time."""
    last = str(grid.cells[grid.column(roles.time[0])].iloc[-1]) if roles.time and len(grid.cells) > 1 else ""
    if not TOTAL.fullmatch(last.strip()):
        return grid
    notes.append(f"{grid.place(grid.cells.index[-1])}: left out the row {last}")
    return replace(grid, cells=grid.cells.iloc[:-1])


def as_slice(rows: np.ndarray) -> np.ndarray | slice:
    """Rows that follow one another as a slice, which takes them without a copy."""
    in_a_run = rows[-1] - rows[0] == len(rows) - 1 and (rows[1:] > rows[:-1]).all()
    return slice(rows[0], rows[-1] + 1) if in_a_run else rows


def _groups(grid: Grid, roles: Options, clock: Clock | None, notes: list[str]) -> dict[str, np.ndarray]:
    """Each id's rows, sorted by name so that the order of the file does not matter."""
    parts = [cells.distinct_texts(grid.cells[grid.column(name)]) for name in roles.id]
    for name, (which, names) in zip(roles.id, parts):
        if "" in names:
            place = grid.first_place(which == names.get_loc(""))
            raise InputError(
                f"{place}: the id {name} is empty; fill it in, or if it is no id, give {option('ignore', name)}"
            )
    for more, words in parts[:-1][::-1]:
        which, names = pd.factorize(words[more] + "/" + names[which])
    merged, keys = pd.factorize(pd.Series(list(map(name_key, names))))
    # Ids that share a time are different sequences, however alike their names.
    if len(keys) < len(names) and not (clock and _repeats(merged[which], clock.times.values)):
        twins = names[merged == np.bincount(merged).argmax()]
        notes.append(f"took ids that differ only in letter case as one, such as {twins[0]} and {twins[1]}")
        which = merged[which]
        names = names[np.unique(merged, return_index=True)[1]]
    rows = np.split(np.argsort(which, kind="stable").astype(np.int32), np.bincount(which).cumsum()[:-1])
    return dict(sorted(zip(names.str.normalize("NFC"), rows), key=lambda group: natural_order(group[0])))


def _repeats(*columns: np.ndarray) -> bool:
    return bool(pd.DataFrame(dict(enumerate(columns))).duplicated().any())


def _in_time_order(piece: Piece, clock: Clock, roles: Options, notes: dict[str, str]) -> Piece:
    grid = piece.grid
    rows = piece.rows
    times = clock.times.take(as_slice(piece.rows))
    local = False
    if clock.spelling == TIME_OF_DAY:
        times = Times(time_text.past_midnight(times.values))
    values = times.values
    if (values[1:] > values[:-1]).all():
        return Piece(piece.name, grid, rows, times)
    repeated = pd.Index(values).duplicated()
    is_local = repeated.any() and values.dtype.kind == "M" and times.offsets is None
    if is_local and (placed := time_text.across_clock_changes(values)):
        place = grid.first_place(rows[repeated])
        notes["change"] = f"{place}: took the repeated local time for a clock change, and kept both rows"
        times = placed
        values = placed.values
        local = True
        repeated = np.zeros_like(repeated)
    backward = values[1:] < values[:-1]
    if repeated.any():
        if not (note := None if roles.repeats or roles.step else _coarse_clock(piece, values, repeated, roles)):
            return _merged(Piece(piece.name, grid, rows, times), roles, notes)
        notes["coarse"] = note
    elif backward.any() and not backward.all():
        place = grid.first_place(rows[1:][backward])
        notes["order"] = f"{place}: the time goes back, so rows were sorted; {option('id')} tells recordings apart"
    order = np.argsort(values, kind="stable")
    return Piece(piece.name, grid, rows[order], times.take(order), local)


def _telling(piece: Piece, values: np.ndarray) -> tuple[str, ...]:
    """One or two columns of few values that would tell the rows of one time apart."""
    # The sample holds all the rows of the earliest times, however many share one.
    order = np.argsort(values, kind="stable")
    most = pd.Series(values).value_counts().max()
    order = order[: max(2000, 4 * most)]
    sample = piece.grid.cells.iloc[piece.rows[order]]
    few = {}
    for name, column in sample.items():
        is_measured = column.dtype.kind == "f" and (column % 1).any()
        if column.nunique() <= min(2 * most, len(sample) / 2) and not is_measured and column.notna().all():
            few[name] = cells.text(column).to_numpy()
    tried = (*combinations(few, 1), *combinations(list(few)[:8], 2))
    return next((ids for ids in tried if not _repeats(*(few[name] for name in ids), values[order])), ())


def _cause(piece: Piece, values: np.ndarray) -> str:
    lines = piece.grid.cells.index[piece.rows]
    later = int(pd.Index(values).duplicated().argmax())
    return f"{piece.grid.place(lines[later])} repeats the time of row {lines[(values == values[later]).argmax()]}"


def _coarse_clock(piece: Piece, values: np.ndarray, repeated: np.ndarray, roles: Options) -> str | None:
    """A note if times repeat because they were rounded."""
    daily = values.dtype.kind == "M" and (values == values.astype("datetime64[D]")).all()
    rounded = repeated.mean() >= COARSE_SHARE and not daily and not repeated[1:].all() and not _telling(piece, values)
    # A clock has about as many rows on each of its ticks, which events have not.
    ticks, counts = np.unique(values, return_counts=True)
    steps = np.diff(ticks).astype(float)
    counts = counts[1:-1] if len(counts) > 2 else counts
    rounded = rounded and (steps == steps.min()).mean() > 0.8
    rounded = rounded and np.ptp(np.percentile(counts, [10, 90])) <= max(1, np.median(counts) / 4)
    if (values[1:] >= values[:-1]).all() and (roles.frame_rate or rounded):
        cause = _cause(piece, values)
        return f"{cause}; took such rows as frames of a faster clock, whose rate {option('frame_rate')} sets"
    return None


def _merged(piece: Piece, roles: Options, notes: dict[str, str]) -> Piece:
    """One frame for each time. Rows that differ are refused, unless they are a handful or an option settles them."""
    assert piece.times
    grid = piece.grid
    is_copy = piece.grid.cells.iloc[piece.rows].astype(str).duplicated().to_numpy()
    most_slips = 0 if roles.step else max(len(is_copy) >= FEWEST_FOR_A_SLIP, len(is_copy) / ROWS_A_SLIP)
    # In a log of sales, two equal rows are two sales.
    if is_copy.any() and roles.repeats != "sum":
        place = grid.first_place(piece.rows[is_copy])
        if is_copy.sum() > max(1, most_slips) and not roles.repeats and not _telling(piece, piece.times.values):
            raise InputError(
                f"{place} and {is_copy.sum() - 1:,} more rows are copies of others; if each is an event, such as a "
                f"sale, give {option('repeats', 'sum')}; to count them once, {option('repeats', 'first')}"
            )
        notes["copies"] = f"{place}: counted exact copies of a row once; {option('repeats', 'sum')} adds them up"
        piece = Piece(piece.name, grid, piece.rows[~is_copy], piece.times.take(~is_copy))
    assert piece.times
    values = piece.times.values
    if (n_repeats := pd.Index(values).duplicated().sum()) and not roles.repeats:
        cause = _cause(piece, values)
        telling = _telling(piece, values)
        if telling or n_repeats > most_slips:
            raise InputError(
                f"{cause} in sequence {piece.name}; name the columns that tell sequences apart, as in "
                f"{' with '.join(option('id', name) for name in telling) or option('id')}; to combine such rows, give "
                f"{option('repeats', 'mean')} or sum; if the times are rounded, give {option('frame_rate')}; "
                f"to take the rows as they come, {option('ignore', roles.time[0])}"
            )
        notes["repeats"] = f"{cause}; took the mean of such rows, which {option('repeats')} changes"
    _, firsts, places = np.unique(values, return_index=True, return_inverse=True)
    return Piece(piece.name, grid, piece.rows[firsts], piece.times.take(firsts), repeats=np.stack([piece.rows, places]))
