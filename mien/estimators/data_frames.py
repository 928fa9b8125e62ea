"""DataFrames as sequences, and results as DataFrames with the user's index and names."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

import numpy as np
import pandas as pd

from mien.data.names import name_key
from mien.data.sequences import Covariates, Labels, Layout, SequenceData, Sequences, as_sequences, time_axis
from mien.data.time_axis import TimeAxis, zoned
from mien.errors import InputError
from mien.io.options import Options
from mien.io.tables import read_tables

QUANTILES = (5, 25, 50, 75, 95)
Tables: TypeAlias = list[pd.DataFrame] | pd.DataFrame
"""One DataFrame for each sequence or DataFrame of a list. A single DataFrame gives a single one."""


class Rows(NamedTuple):
    """Which `rows` of which `table` hold which `frames` of a sequence."""

    table: int
    rows: np.ndarray
    frames: np.ndarray


@dataclass(frozen=True)
class Given:
    """Checked sequences, and the DataFrames that they came as."""

    data: Sequences
    tables: Sequence[pd.DataFrame] = ()
    places: Sequence[Rows] = ()
    is_single: bool = False

    def framed(self, arrays: Sequence[np.ndarray], columns: Sequence[object]) -> Tables:
        """A (time, column) result for each sequence, on the rows that the user gave."""
        if not self.tables:
            return [pd.DataFrame(array, self.index(row), list(columns)) for row, array in enumerate(arrays)]
        found = []
        for number, table in enumerate(self.tables):
            parts = [
                pd.DataFrame(array[own.frames], own.rows, list(columns))
                for array, own in zip(arrays, self.places)
                if own.table == number
            ]
            found.append(pd.concat(parts).reindex(range(len(table))).set_axis(table.index))
        return found[0] if self.is_single else found

    def index(self, row: int) -> pd.Index:
        """A sequence's times, or else what counts its frames."""
        axis, times = time_axis(self.data)
        if axis:
            return axis.written(times[row]).rename("time")
        if self.tables:
            return self.tables[self.places[row].table].index[self.places[row].rows]
        return pd.RangeIndex(len(self.data[row]), name="frame")

    def index_after(self, row: int, n_steps: int) -> pd.Index:
        """The same for the frames that follow it."""
        (axis, times), index, ahead = time_axis(self.data), self.index(row), np.arange(1, n_steps + 1)
        given = self.tables[self.places[row].table].index if self.tables else index
        if isinstance(given, pd.PeriodIndex):
            return pd.PeriodIndex(given[self.places[row].rows].max() + ahead, name=given.name)
        if not axis and isinstance(index, pd.DatetimeIndex):
            times = [zoned(index)] * (row + 1)
            axis = TimeAxis.of(times[:1])._replace(zone=index.tz and str(index.tz))
        if axis:
            name = given.name if isinstance(given, pd.DatetimeIndex) else index.name
            return axis.written(axis.after(times[row].take(slice(-1, None)), ahead)).rename(name)
        if index.dtype.kind in "iuf":
            return pd.Index(index[-1] + ahead * (index[-1] - index[-2] if len(index) > 1 else 1), name=index.name)
        return pd.Index(ahead, name="step")

    def forecasts(self, draws: np.ndarray, columns: Sequence[object]) -> Tables:
        """(sequence, draw, step, channel) as a mean and quantiles, under columns of (statistic, channel)."""
        found = [summarised(own, self.index_after(row, own.shape[1]), columns) for row, own in enumerate(draws)]
        if not self.is_single:
            return found
        return found[0] if len(found) == 1 else pd.concat(found, keys=self.data.ids, names=["id"])


def statistics(draws: np.ndarray) -> dict[str, np.ndarray]:
    """The mean and the quantiles of (..., draw, step, channel) values, by name."""
    levels = zip(QUANTILES, np.percentile(draws, QUANTILES, axis=-3))
    return {"mean": draws.mean(-3)} | {f"q{level:02}": values for level, values in levels}


def summarised(draws: np.ndarray, index: pd.Index, columns: Sequence[object]) -> pd.DataFrame:
    parts = statistics(draws)
    return pd.concat({name: pd.DataFrame(part, index, list(columns)) for name, part in parts.items()}, axis=1)


def given(sequences: SequenceData, labels: Labels, covariates: Covariates, like: Layout | None) -> Given:
    """Check what a user passed, and put its channels in the order of `like`.

    A list of DataFrames of numbers has a frame in each row and a channel in each column. Any other DataFrame
    is read as a table would be, with its id, label and time.
    """
    sequences = sequences.to_frame() if isinstance(sequences, pd.Series) and sequences.dtype != object else sequences
    is_single, columns = isinstance(sequences, pd.DataFrame), like.columns if like else ()
    tables: list[pd.DataFrame] = (
        [sequences] if is_single else list(sequences) if isinstance(sequences, list | tuple) else []
    )
    if not tables or not all(isinstance(table, pd.DataFrame) for table in tables):
        return Given(as_sequences(sequences, labels, covariates).in_order_of(columns))
    if _is_plain(tables, like, is_single and covariates is None):
        data, places = _plain(tables, columns)
    else:
        data, read = read_tables(tables, Options(), like if columns else None)
        assert read
        numbers = {id(grid): number for number, grid in enumerate(read.grids.values())}
        places = [Rows(numbers[id(piece.grid)], piece.rows, frames) for piece, frames in zip(read.pieces, read.frames)]
        for note in data.notes:
            if not (note.endswith("as the time") and isinstance(tables[0].index, pd.DatetimeIndex | pd.PeriodIndex)):
                warnings.warn(note, UserWarning, stacklevel=4)
    if is_single:
        labels, covariates = (_by_sequence(entries, len(tables[0]), places) for entries in (labels, covariates))
    return Given(as_sequences(data, labels, covariates), tables, places, is_single)


def as_read_by(
    like: Layout | None, sequences: SequenceData, labels: Labels = None, covariates: Covariates = None
) -> Sequences:
    """The checked sequences alone."""
    return given(sequences, labels, covariates, like).data


def _is_plain(tables: list[pd.DataFrame], like: Layout | None, may_have_roles: bool) -> bool:
    if like and like.kind != "table":
        return bool(like.columns) or all(dtype.kind in "fiub" for table in tables for dtype in table.dtypes)
    if may_have_roles or any(dtype.kind not in "fiub" for table in tables for dtype in table.dtypes):
        return False
    roles = like.details.get("roles", {}) if like else {}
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
    return [values[own.rows[np.searchsorted(own.frames, np.arange(own.frames[-1] + 1), "right") - 1]] for own in places]
