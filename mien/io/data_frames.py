"""DataFrames as sequences, and results as DataFrames with the user's index and names."""

import warnings
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Covariates, Labels, Layout, SequenceData, Sequences, as_pandas, as_sequences, time_axis
from mien.data.time_axis import TimeAxis, Times, zoned
from mien.errors import InputError
from mien.io.options import Options
from mien.io.tables import read_tables
from mien.io.tables.future import read_future

QUANTILES = (0.05, 0.25, 0.5, 0.75, 0.95)
CELLS_AT_ONCE = 2**22
Tables: TypeAlias = list[pd.DataFrame] | pd.DataFrame
"""One DataFrame for each sequence or DataFrame of a list. A single DataFrame gives a single one."""


class Rows(NamedTuple):
    """Which `rows` of which `table` hold which `frames` of a sequence."""

    table: int
    rows: np.ndarray
    frames: np.ndarray

    @property
    def latest(self) -> np.ndarray:
        """For each frame its row, or for a skipped step the row before."""
        return self.rows[np.searchsorted(self.frames, np.arange(self.frames[-1] + 1), "right") - 1]


@dataclass(frozen=True)
class Given:
    """Checked sequences, and the DataFrames that they came as."""

    data: Sequences
    tables: Sequence[pd.DataFrame] = ()
    places: Sequence[Rows] = ()
    is_single: bool = False

    @cached_property
    def clock(self) -> tuple[TimeAxis | None, list[Times]]:
        return time_axis(self.data)

    def futures(self, table: pd.DataFrame, n_steps: int) -> list:
        """One table of coming covariates, for each sequence. Without ids or times, its rows are the steps."""
        roles = self.data.layout.roles
        keys = {name_key(name) for name in (*roles.get("id", ()), *roles.get("time", ()))}
        has_keys = keys & set(map(name_key, [*table.columns, *table.index.names]))
        is_keyed = has_keys or (_has_dates(table) and self.data.times)
        if not (roles and self.data.layout.covariates and is_keyed):
            return [table] * len(self.data)
        return read_future(table, self.data, n_steps)

    def framed(self, arrays: Sequence[np.ndarray], columns: Sequence[object]) -> Tables:
        """A (time, column) result for each sequence, on the rows that the user gave."""
        if not self.tables:
            return [pd.DataFrame(array, self.index(row), list(columns)) for row, array in enumerate(arrays)]
        frames_by_table = []
        parts: list[list[pd.DataFrame]] = [[] for _ in self.tables]
        for array, place in zip(arrays, self.places):
            parts[place.table].append(pd.DataFrame(array[place.frames], place.rows, list(columns)))
        for table, own_parts in zip(self.tables, parts):
            frames_by_table.append(pd.concat(own_parts).reindex(range(len(table))).set_axis(table.index))
        return frames_by_table[0] if self.is_single else frames_by_table

    def index(self, row: int) -> pd.Index:
        """A sequence's times, or else what counts its frames."""
        axis, times = self.clock
        if axis:
            return axis.written(times[row]).rename("time")
        if self.tables:
            return self.tables[self.places[row].table].index[self.places[row].rows]
        return pd.RangeIndex(len(self.data[row]), name="frame")

    def index_after(self, row: int, n_steps: int) -> pd.Index:
        """The same for the frames that follow it."""
        axis, times = self.clock
        index = self.index(row)
        ahead = np.arange(1, n_steps + 1)
        given = self.tables[self.places[row].table].index if self.tables else index
        if isinstance(given, pd.PeriodIndex):
            return pd.period_range(given[self.places[row].rows].max(), periods=n_steps + 1, name=given.name)[1:]
        if isinstance(given, pd.DatetimeIndex | pd.TimedeltaIndex) and given.freq is not None and given.freq.n > 0:
            last = given[self.places[row].rows[-1] if self.tables else -1]
            return pd.Index([last + given.freq * step for step in ahead], name=given.name)
        if isinstance(given, pd.TimedeltaIndex) and axis:
            return pd.to_timedelta(axis.after(times[row].latest, ahead).values, "s").rename(given.name)
        if not axis and isinstance(index, pd.DatetimeIndex):
            times = [zoned(index)] * (row + 1)
            axis = TimeAxis.of(times[:1])._replace(zone=index.tz and str(index.tz))
        if axis:
            name = given.name if isinstance(given, pd.DatetimeIndex) else index.name
            return axis.written(axis.after(times[row].latest, ahead)).rename(name)
        if index.dtype.kind in "iuf":
            return pd.Index(index[-1] + ahead * (index[-1] - index[-2] if len(index) > 1 else 1), name=index.name)
        return pd.Index(ahead, name="step")

    def spans(self, spans: np.ndarray) -> pd.DataFrame:
        """(n, 3) rows of sequence, first frame and end frame as id, start and end."""
        ids = np.array(self.data.ids, object)[spans[:, 0]]
        table = pd.DataFrame({"id": ids, "start": spans[:, 1], "end": spans[:, 2]})
        axis, times = self.clock
        if not axis or not len(spans):
            return table
        edges = Times.joined([part for series in times for part in (series, axis.after(series.latest, np.ones(1)))])
        firsts = np.cumsum([0, *self.data.lengths + 1])[spans[:, 0]]
        ends = {name: axis.written(edges.take(firsts + table[name].to_numpy())) for name in ("start", "end")}
        return table.assign(**ends)

    def summarised(
        self, row: int, draws: np.ndarray, columns: Sequence[object], quantiles: dict[str, float]
    ) -> pd.DataFrame:
        """The (draw, step, channel) values after a sequence as a mean and quantiles, under (statistic, channel)."""
        names = pd.MultiIndex.from_product([["mean", *quantiles], list(columns)])
        index = self.index_after(row, draws.shape[1])
        return pd.DataFrame(np.hstack([*statistics(draws, quantiles).values()]), index, names)

    def forecasts(self, draws: Iterable[np.ndarray], columns: Sequence[object], quantiles: dict[str, float]) -> Tables:
        """The same for all sequences."""
        tables = [self.summarised(row, values, columns, quantiles) for row, values in enumerate(draws)]
        if not self.is_single:
            return tables
        return tables[0] if len(tables) == 1 else pd.concat(tables, keys=self.data.ids, names=["id"])


def checked_quantiles(quantiles: Sequence[float]) -> dict[str, float]:
    """By their names, such as q05 and q97.5."""
    levels = np.ravel(quantiles)
    if levels.dtype.kind not in "fi" or not ((levels > 0) & (levels < 1)).all():
        raise InputError(f"quantiles are shares between 0 and 1, such as 0.05 and 0.95, not {quantiles}")
    return {f"q{'0' if level < 0.1 else ''}{100 * level:.6g}": level for level in sorted(levels.tolist())}


def statistics(draws: np.ndarray, quantiles: dict[str, float]) -> dict[str, np.ndarray]:
    """The mean and the named quantiles of (draw, step, channel) values."""
    parts = np.array_split(draws, min(draws.shape[1], 1 + draws.size // CELLS_AT_ONCE), 1)
    levels = np.concatenate([np.quantile(part, list(quantiles.values()), axis=0) for part in parts], 1)
    return {"mean": draws.mean(0)} | dict(zip(quantiles, levels))


def given(sequences: SequenceData, labels: Labels, covariates: Covariates, like: Layout | None) -> Given:
    """Check what a user passed, and put its channels in the order of `like`.

    A list of DataFrames of numbers has a frame in each row and a channel in each column. Any other DataFrame
    is read as a table would be, with its id, label and time. An index of dates is always the time.
    """
    sequences = [*map(as_pandas, sequences)] if isinstance(sequences, list | tuple) else as_pandas(sequences)
    sequences = sequences.to_frame() if isinstance(sequences, pd.Series) and sequences.dtype != object else sequences
    is_single = isinstance(sequences, pd.DataFrame)
    columns = like.columns if like else ()
    tables: list[Any] = [sequences] if is_single else sequences if isinstance(sequences, list) else []
    names = [covariates] if isinstance(covariates, str) else covariates if isinstance(covariates, list | tuple) else ()
    named = tuple(name for name in names if isinstance(name, str))
    if not tables or not all(isinstance(table, pd.DataFrame) for table in tables):
        if named:
            raise InputError(f"covariates by name need DataFrames; read a file with covariates={list(named)}")
        return Given(as_sequences(sequences, labels, covariates).in_order_of(columns))
    is_plain = not named and _is_plain(tables, like, is_single and covariates is None)
    if is_plain:
        data, places = _plain(tables, columns)
    if not is_plain or (all(map(_has_dates, tables)) and (not like or like.kind in ("array", "table"))):
        read_as = like if columns else None
        to_read = tables
        if is_plain:
            # Every column is a channel, and only the index is read as a table's is.
            to_read = [pd.DataFrame(array, table.index, data.columns) for array, table in zip(data, tables)]
            read_as = like if like and like.details.get("clock") else Layout(columns=tuple(data.columns))
        data, read = read_tables(to_read, Options(covariates=named), read_as)
        covariates = None if named else covariates
        for note in data.notes:
            if not (note.endswith("as the time") and isinstance(tables[0].index, pd.DatetimeIndex | pd.PeriodIndex)):
                warnings.warn(note, UserWarning, stacklevel=4)
        if not read:
            return Given(as_sequences(data, labels, covariates))
        numbers = {id(grid): number for number, grid in enumerate(read.grids.values())}
        places = [Rows(numbers[id(piece.grid)], piece.rows, frames) for piece, frames in zip(read.pieces, read.frames)]
        if is_plain and not is_single:
            labels, covariates = (_by_frame(entries, places) for entries in (labels, covariates))
    if is_single:
        labels, covariates = (_by_sequence(entries, len(tables[0]), places) for entries in (labels, covariates))
    return Given(as_sequences(data, labels, covariates), tables, places, is_single)


def as_read_by(
    like: Layout | None, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None
) -> Sequences:
    """The checked sequences alone."""
    return given(sequences, labels, covariates, like).data


def _has_dates(table: pd.DataFrame) -> bool:
    index = table.index
    return isinstance(index, pd.DatetimeIndex | pd.PeriodIndex) and index.is_unique and not index.hasnans


def _is_plain(tables: list[pd.DataFrame], like: Layout | None, may_have_roles: bool) -> bool:
    if like and like.kind != "table":
        return bool(like.columns) or all(dtype.kind in "fiub" for table in tables for dtype in table.dtypes)
    if may_have_roles or any(dtype.kind not in "fiub" for table in tables for dtype in table.dtypes):
        return False
    roles = like.roles if like else {}
    names = {name_key(name) for role in ("id", "label", "covariates") for name in roles.get(role, ())}
    return not names.intersection(map(name_key, tables[0].columns))


def _plain(tables: list[pd.DataFrame], columns: tuple[str, ...]) -> tuple[Sequences, list[Rows]]:
    """Columns that are only numbered have no names to match."""
    first = tables[0].columns
    names = columns or (() if isinstance(first, pd.RangeIndex) or first.has_duplicates else tuple(map(str, first)))
    arrays = []
    for number, table in enumerate(tables):
        if names and not isinstance(table.columns, pd.RangeIndex):
            table = table.iloc[:, Layout(columns=tuple(map(str, table.columns))).places_of(names)]
        try:
            arrays.append(table.to_numpy(float, na_value=np.nan))
        except (TypeError, ValueError) as error:
            raise InputError(f"DataFrame {number} has a channel that is not numbers: {error}") from error
    data = Sequences(arrays, list(map(str, range(len(arrays)))), [None] * len(arrays), layout=Layout(columns=names))
    return data, [Rows(number, *[np.arange(len(array))] * 2) for number, array in enumerate(arrays)]


def _by_sequence(entries: Labels | Covariates, n_rows: int, places: Sequence[Rows]) -> Labels | Covariates:
    """Labels or covariates with an entry for each row, cut into sequences. A skipped step keeps the one before."""
    if entries is None or isinstance(entries, str) or len(entries) != n_rows or n_rows == len(places):
        return entries
    values = np.asarray(entries)
    return [values[place.latest] for place in places]


def _by_frame(entries: Any, places: Sequence[Rows]) -> Any:
    """The same for a list with an entry for each DataFrame."""
    if entries is None or isinstance(entries, str | dict) or len(entries) != len(places):
        return entries
    return [
        np.asarray(entry)[place.latest] if np.shape(entry)[:1] == place.rows.shape else entry
        for entry, place in zip(entries, places)
    ]
