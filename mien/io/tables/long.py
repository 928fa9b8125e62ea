"""Long tables as sequences: a row is a frame."""

import sys
from collections.abc import Iterator

import numpy as np
import pandas as pd

from mien.data.categories import codes_of, names_of
from mien.data.date_rules import DateRule
from mien.data.poses import LEAST, points_of
from mien.data.sequences import Layout, Sequences
from mien.data.time_axis import TimeAxis, Times
from mien.data.time_text import SERIAL
from mien.errors import InputError
from mien.io.option_names import ROLES
from mien.io.options import Options, listed, option
from mien.io.tables import cells, doubts, units
from mien.io.tables.clock import Clock, at_rate, in_steps, read_clock, with_step
from mien.io.tables.grid import Grid, column_key
from mien.io.tables.pieces import Piece, as_slice, pieces_of

MANY_ROWS = 100_000


class LongTable:
    """Reads grids into `sequences`, and remembers the row of every frame."""

    def __init__(
        self, grids: dict[str, Grid], roles: Options, channels: tuple[str, ...], like: Layout | None, notes: list[str]
    ) -> None:
        self.grids = grids
        self.roles = roles
        self.channels = channels
        self.notes = notes
        self.known = TimeAxis(*like.details["clock"]) if like and like.details.get("clock") else None
        self.categories = like.details.get("categories", {}) if like else self._categories()
        self.units = dict(like.details.get("units", {})) if like else {}
        """The unit of each column that spells one: the model's, or else that of the first file."""
        clocks = {name: self._clock(grid) for name, grid in grids.items()}
        self.pieces = [
            piece
            for name, grid in grids.items()
            for piece in pieces_of(grid, name, f"{name}/" if len(grids) > 1 else "", roles, clocks[name], notes)
        ]
        self.axis = self._axis([clock for clock in clocks.values() if clock]) if roles.time else None
        self.frames = self._frames()
        frame_rate = roles.frame_rate or self.pieces[0].grid.frame_rate or (like and like.frame_rate) or None
        self.sequences = self._sequences(frame_rate, doubting=not like)

    def _clock(self, grid: Grid) -> Clock | None:
        names = [grid.column(name) for name in self.roles.time]
        clock = read_clock(grid, names, self.roles, self.known) if names else None
        return in_steps(clock, self.roles.step) if clock and self.roles.step else clock

    def _axis(self, clocks: list[Clock]) -> TimeAxis:
        source = self.pieces[0].grid.source
        known = self.known
        kinds = {(clock.times.values.dtype.kind == "M", clock.times.offsets is None) for clock in clocks}
        if len(kinds) > 1 or (known and (known.unit != "number") != kinds.pop()[0]):
            raise InputError(
                f"{source}: the times are dates in one of the tables or the model, and in another "
                "they are numbers or lack the zone"
            )
        series = [piece.times for piece in self.pieces if piece.times]
        axis = TimeAxis.of(series)._replace(spelling=clocks[0].spelling, zone=clocks[0].zone)
        if axis.spelling == SERIAL and not self.roles.time_format:
            self.notes.append(f"took the numbers in {self.roles.time[0]} as a spreadsheet's dates")
        if self.roles.frame_rate:
            axis = at_rate(axis, series, self.roles.frame_rate, self.roles.time[0], source)
        if self.roles.step:
            axis = with_step(axis, self.roles.step)
        if not known:
            if not self.roles.frame_rate and not self.roles.step:
                doubts.check_even(axis, series, source, self.roles.time[0])
            return axis
        known = known._replace(spelling=axis.spelling, zone=axis.zone)
        are_same_months = known.unit == axis.unit == "month" and axis.step == known.step
        if are_same_months and sum(len(times.values) for times in series) > 3:
            known = known._replace(rule=axis.rule)
        steps = np.concatenate([np.diff(known.positions(times)) for times in series]) / known.step
        usual = np.mean(steps[steps <= 3 * np.percentile(steps, 50)]) if len(steps) else 1
        cause = f"this table's step is {axis.step_text()}, the model's {known.step_text()}"
        if usual <= 0.7:
            raise InputError(
                f"{source}: {cause}; fit a model on such data, or combine the rows into the model's steps with "
                f"{option('step')} and {option('repeats')}"
            )
        if len(steps) and np.percentile(steps, 25) >= 1.6 and not self.roles.absent:
            self.notes.append(f"{cause}; the steps between the rows are gaps")
        return axis if self._breaks(known, series) else known

    @staticmethod
    def _breaks(axis: TimeAxis, series: list[Times]) -> bool:
        """Whether some row falls on a day on which the axis is closed."""
        dates = (times.local.astype("datetime64[D]") for times in series)
        days = DateRule(axis.unit, axis.rule).weekmask
        return axis.unit == "business day" and not all(np.is_busday(each, days).all() for each in dates)

    def _frames(self) -> list[np.ndarray]:
        if not self.axis:
            return [np.arange(len(piece.rows)) for piece in self.pieces]
        frames = []
        longest = -1.0
        place = ""
        width = len(self.channels) + len(self.roles.covariates)
        for piece in self.pieces:
            assert piece.times
            piece_frames = self.axis.frames(piece.times)
            if (pauses := np.diff(piece_frames, prepend=0)).max() > longest:
                longest = pauses.max()
                place = piece.grid.place(piece.grid.cells.index[piece.rows[pauses.argmax()]])
            frames.append(piece_frames.astype(np.int32) if piece_frames[-1] < 2**31 else piece_frames)
        n_rows = sum(map(len, frames))
        n_invented = sum(float(places[-1]) + 1 for places in frames) - n_rows
        notes = doubts.about_gaps(n_invented, n_rows, width, f"{place}, after the longest pause", self.roles.time[0])
        if self.roles.absent != "zero":
            self.notes += notes
        return frames

    def _categories(self) -> dict[str, list[str]]:
        """Those of each covariate that is text, or a pandas category."""
        categories = {}
        for name in self.roles.covariates:
            parts = [(grid, grid.column(name)) for grid in self.grids.values()]
            is_category = any(grid.cells[column].dtype == "category" for grid, column in parts)
            if is_category or any(cells.numbers(grid, column, self.roles) is None for grid, column in parts):
                texts = np.concatenate([grid.cells[column].to_numpy(object) for grid, column in parts])
                categories[name] = names_of(texts, name)
        return categories

    def _column(self, grid: Grid, name: str) -> np.ndarray | None:
        if name not in self.categories:
            values = cells.numbers(grid, grid.column(name), self.roles)
            if values is None or not (unit := cells.unit_of(grid.cells[grid.column(name)])):
                return values
            return values * (units.ratio(unit, self.units.setdefault(name, unit)) or 1)
        try:
            return codes_of(grid.cells[grid.column(name)], self.categories[name], name)
        except InputError as error:
            raise InputError(f"{grid.source}: {error}") from error

    def _columns(self, grid: Grid, names: tuple[str, ...]) -> dict[str, np.ndarray]:
        columns = {name: self._column(grid, name) for name in names}
        if words := [name for name, column in columns.items() if column is None]:
            raise InputError(f"{grid.source}, column {words[0]}: expected numbers, found text")
        return {name: column for name, column in columns.items() if column is not None}

    def _blank_unlikely(self, grid: Grid, columns: dict[str, np.ndarray]) -> None:
        """A tracked point of low likelihood is a gap, unless that likelihood is itself a channel."""
        names = list(grid.cells.columns)
        by_column = {grid.column(name): name for name in columns} if points_of(names) else {}
        for point in points_of(names):
            for sure, least in ((names[point[key]], least) for key, least in LEAST.items() if key in point):
                if sure not in by_column and (likelihoods := cells.numbers(grid, sure, self.roles)) is not None:
                    for name in filter(None, (by_column.get(names[point[axis]]) for axis in "xy")):
                        columns[name] = np.where(likelihoods < least, np.nan, columns[name])

    def _covariates(self, grid: Grid) -> np.ndarray:
        columns = self._columns(grid, self.roles.covariates)
        for name, column in columns.items():
            if np.isnan(column).any():
                place = grid.first_place(np.isnan(column))
                raise InputError(f"{place}: the covariate {name} is empty; covariates cannot have gaps")
        return np.reshape(list(columns.values()), (len(columns), len(grid.cells))).T

    def _by_grid(self) -> Iterator[tuple[Grid, list[tuple[Piece, np.ndarray]]]]:
        groups: dict[int, list[tuple[Piece, np.ndarray]]] = {}
        for piece, frames in zip(self.pieces, self.frames):
            groups.setdefault(id(piece.grid), []).append((piece, frames))
        return ((group[0][0].grid, group) for group in groups.values())

    def _sequences(self, frame_rate: float | None, doubting: bool) -> Sequences:
        arrays = []
        labels = []
        covariates = []
        times = []
        given = []
        for grid, group in self._by_grid():
            columns = self._columns(grid, self.channels)
            controls = self._covariates(grid)
            self._blank_unlikely(grid, columns)
            measured = set(map(column_key, self.roles.measurements))
            for name in (name for name in columns if column_key(name) not in measured):
                columns[name] = doubts.without_fills(columns[name], name, self.notes)
            self.notes += doubts.about_columns(grid, columns, doubting, bool(self.roles.time))
            label_columns = [grid.find(name) for name in self.roles.label]
            has_labels = label_columns and all(label_columns)
            names = cells.joined_labels(grid.cells[label_columns], grid.source, self.roles) if has_labels else None
            # Where pandas keeps text in Arrow, Arrow holds on to what it has freed: half the size of a large file.
            if len(grid.cells) > MANY_ROWS and (arrow := sys.modules.get("pyarrow")):
                arrow.default_memory_pool().release_unused()
            values = np.array(list(columns.values())).T
            for piece, frames in group:
                # A skipped step has no values, and the label and covariates of the row before it.
                latest = _latest(frames)
                rows = as_slice(piece.rows) if len(latest) == len(frames) else piece.rows[latest]
                arrays.append(piece.values(values, self.roles.repeats))
                given.append(arrays[-1])
                if len(latest) > len(frames):
                    arrays[-1] = self._with_absent(arrays[-1], frames)
                labels.append(None if names is None else names[rows])
                covariates.append(controls[rows])
                times += [self._times(piece, frames, latest)] if piece.times else []
        if not self.roles.absent and (n_skipped := sum(map(len, arrays)) - sum(map(len, given))):
            doubts.check_absent(given, n_skipped, self.pieces[0].grid.source)
        clock = self.axis and list(self.axis)
        details = {"roles": self.roles.stored(ROLES), "options": self.roles.remembered(), "clock": clock}
        if self.units:
            details["units"] = self.units
        if self.categories:
            details["categories"] = self.categories
        if self.roles.covariates and any(np.isnan(array[-1]).all() for array in arrays):
            self.notes.append(
                "the last rows have covariates but no values, so they are gaps, and a forecast starts after them; to "
                "forecast those rows, leave them out and give them as --future (future_covariates=), or use impute"
            )
        offsets = [part.offsets for part in times if part.offsets is not None]
        return Sequences(
            arrays,
            [piece.name for piece in self.pieces],
            labels,
            covariates if self.roles.covariates else None,
            Layout("table", self.channels, self.roles.covariates, frame_rate, details),
            [part.values for part in times] or None,
            tuple(dict.fromkeys(self.notes)),
            offsets or None,
        )

    def _with_absent(self, values: np.ndarray, frames: np.ndarray) -> np.ndarray:
        """The rows on their frames, with gaps or zeros between them."""
        whole = np.full((frames[-1] + 1, values.shape[1]), 0.0 if self.roles.absent == "zero" else np.nan)
        whole[frames] = values
        return whole

    def _times(self, piece: Piece, frames: np.ndarray, latest: np.ndarray) -> Times:
        assert self.axis and piece.times
        if len(latest) == len(frames):
            return Times(piece.times.local) if piece.local else piece.times
        times = piece.times.take(latest)
        since = np.arange(len(latest)) - frames[latest]
        if since.any():
            skipped = self.axis.after(times.take(since > 0), since[since > 0])
            times = times._replace(values=times.values.astype(np.result_type(times.values, skipped.values)))
            for column, filling in zip(times, skipped):
                if column is not None:
                    column[since > 0] = filling
        return Times(times.local) if piece.local else times

    def changes(self, filled: list[np.ndarray]) -> dict[str, pd.Series]:
        """For a single file: each channel's new values, by the row of the gap that they fill."""
        grid = self.pieces[0].grid
        rows = np.concatenate([piece.rows for piece in self.pieces])
        old = np.concatenate([array[frames] for array, frames in zip(self.sequences.arrays, self.frames)])
        new = np.concatenate([array[frames] for array, frames in zip(filled, self.frames)])
        for index, name in enumerate(self.channels):
            new[:, index] *= units.ratio(self.units.get(name), cells.unit_of(grid.cells[grid.column(name)])) or 1
        return {
            grid.column(name): pd.Series(values[gaps], grid.cells.index[rows[gaps]])
            for name, values, gaps in zip(self.channels, new.T, np.isnan(old).T)
            if gaps.any()
        }

    def other_columns(self) -> pd.DataFrame:
        """A row for each frame, with the cells of every column that is neither a channel nor a time."""
        parts = []
        for grid, group in self._by_grid():
            rest = grid.cells.drop(columns=[grid.column(name) for name in (*self.channels, *self.roles.time)])
            parts.append(rest.iloc[np.concatenate([piece.rows[_latest(frames)] for piece, frames in group])])
        return pd.concat(parts, ignore_index=True)


def _latest(frames: np.ndarray) -> np.ndarray:
    """For every frame up to the last, the position of the latest one among `frames`."""
    if frames[-1] == len(frames) - 1:
        return frames
    return np.repeat(np.arange(len(frames)), np.diff(frames, append=frames[-1] + 1))


def no_channels(grid: Grid) -> InputError:
    advice = f"; if that is not how it is laid out, give {option('separator')} or {option('header')}"
    problem = f"{grid.source} has no column of numbers; it has {listed(list(grid.cells.columns), 40)}"
    return InputError(problem + advice if grid.separator else problem)
