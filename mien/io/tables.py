"""Long tables as sequences: a row is a frame."""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from mien.data.clock import Clock
from mien.data.names import natural_order
from mien.data.sequences import Layout, Sequences
from mien.errors import InputError, check_limit
from mien.io import cells
from mien.io.files import PathLike
from mien.io.grid import Grid, write_changed

Names = str | Sequence[str] | None
USUAL_NAMES = {
    "id": ("id", "sequence", "recording"),
    "label": ("label", "style", "class", "activity"),
    "time": ("time", "t", "timestamp", "date", "datetime"),
}


@dataclass(frozen=True)
class Roles:
    """The columns that are not channels."""

    id: tuple[str, ...] = ()
    label: tuple[str, ...] = ()
    time: tuple[str, ...] = ()
    covariates: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()

    @classmethod
    def of(cls, *given: Names) -> "Roles":
        """From one name, several or None for each role, in the order above."""
        return cls(*((names,) if isinstance(names, str) else tuple(names or ()) for names in given))

    def names(self) -> list[str]:
        return [name for names in asdict(self).values() for name in names]


@dataclass(frozen=True)
class Piece:
    """The rows of one sequence, in time order."""

    name: str
    rows: np.ndarray
    values: np.ndarray
    covariates: np.ndarray
    labels: np.ndarray
    times: np.ndarray | None


class Table:
    """Reads grids into `sequences`, and remembers the row of every frame."""

    def __init__(self, grids: dict[str, Grid], roles: Roles, like: Layout | None) -> None:
        self.notes: list[str] = []
        self.grid = first = next(iter(grids.values()))
        if like:
            stored = {role: tuple(names) for role, names in like.details.get("roles", {}).items()}
            self.roles = Roles(**stored | {role: names for role, names in asdict(roles).items() if names})
            self.channels = like.columns or self._channels(first)
        else:
            self.roles = self._with_usual_names(roles, first)
            self.channels = self._channels(first)
        for name in roles.names():
            first.column(name)
        self.pieces = [piece for name, grid in grids.items() for piece in self._pieces(grid, name, len(grids) > 1)]
        self.clock = self._clock(like)
        self.frames = [self._frames(piece) for piece in self.pieces]
        self.sequences = self._sequences()

    def _with_usual_names(self, roles: Roles, grid: Grid) -> Roles:
        for role, usual in USUAL_NAMES.items():
            taken = {grid.find(name) for name in roles.names()}
            # A column called T is more often a temperature than a time, unless it rises.
            found = [
                c for name in usual if (c := grid.find(name)) and c not in taken and (name != "t" or _rises(grid, c))
            ]
            if role == "id":
                found = [column for column in found if grid.cells[column].duplicated().any() or len(grid.cells) == 1]
            if found and not getattr(roles, role):
                roles = replace(roles, **{role: (found[0],)})
                self.notes.append(f"took the column {found[0]} as the {role}")
        return roles

    def _channels(self, grid: Grid) -> tuple[str, ...]:
        taken = {grid.find(name) for name in self.roles.names()}
        rest = [name for name in grid.cells if name not in taken]
        check_limit("channels", len(rest), grid.source)
        decimal = cells.decimal_mark(grid, rest)
        channels = [
            name
            for name in rest
            if (values := cells.numbers(grid, name, decimal)) is not None and not np.isnan(values).all()
        ]
        if left_out := [name for name in rest if name not in channels]:
            self.notes.append(f"left out columns without numbers: {', '.join(left_out)}")
        if not channels:
            raise InputError(f"{grid.source} has no column of numbers; it has {', '.join(grid.cells.columns[:40])}")
        return tuple(channels)

    def _pieces(self, grid: Grid, file_name: str, several: bool) -> list[Piece]:
        roles, table = self.roles, grid.cells
        numeric = [grid.column(name) for name in (*self.channels, *roles.covariates)]
        time = [grid.column(name) for name in roles.time]
        self.decimal = cells.decimal_mark(grid, numeric + time)
        columns = [cells.numbers(grid, name, self.decimal) for name in numeric]
        if words := [name for name, column in zip(numeric, columns) if column is None]:
            raise InputError(f"{grid.source}, column {words[0]}: expected numbers, found text")
        values, covariates = np.split(np.stack(columns, 1), [len(self.channels)], 1)  # type: ignore[arg-type]
        if np.isnan(covariates).any():
            row, column = np.argwhere(np.isnan(covariates))[0]
            raise InputError(
                f"{grid.place(table.index[row])}: the covariate {roles.covariates[column]} is empty; "
                f"covariates cannot have gaps"
            )
        label = grid.find(roles.label[0]) if roles.label else None
        labels = cells.labels(cells.text(table[label])) if label else np.full(len(table), None)
        times = cells.times(grid, time, self.decimal) if time else None
        pieces = []
        for name, rows in self._groups(grid, file_name, several).items():
            if times is not None:
                rows = rows[np.argsort(times[rows], kind="stable")]
                if len(repeats := np.flatnonzero(times[rows][1:] == times[rows][:-1])):
                    earlier, later = table.index[rows[repeats[0] : repeats[0] + 2]]
                    raise InputError(
                        f"{grid.place(later)} repeats the time of row {earlier} in sequence {name}; "
                        f"name the columns that tell sequences apart as ids"
                    )
            pieces.append(
                Piece(
                    name,
                    table.index.to_numpy()[rows],
                    values[rows],
                    covariates[rows],
                    labels[rows],
                    None if times is None else times[rows],
                )
            )
        return pieces

    def _groups(self, grid: Grid, file_name: str, several: bool) -> dict[str, np.ndarray]:
        """Each sequence's rows, sorted by name so that the order of the file does not matter."""
        if not self.roles.id:
            return {file_name: np.arange(len(grid.cells))}
        parts = [cells.text(grid.cells[grid.column(name)]) for name in self.roles.id]
        for part in parts:
            if (part == "").any():
                raise InputError(f"{grid.place(part.index[part == ''][0])}: the id {part.name} is empty")
        names = parts[0].str.cat(parts[1:], sep="/") if len(parts) > 1 else parts[0]
        groups = names.groupby(names.to_numpy()).indices
        return {f"{file_name}/" * several + str(name): groups[name] for name in sorted(groups, key=natural_order)}

    def _clock(self, like: Layout | None) -> Clock | None:
        if not self.roles.time:
            return None
        clock = Clock.of([piece.times for piece in self.pieces])  # type: ignore[misc]
        stored = Clock(*like.details["clock"]) if like and like.details.get("clock") else clock
        if (stored.unit == "number") != (clock.unit == "number"):
            raise InputError(
                f"{self.grid.source}: the times are dates in one of this table and the model's, "
                f"and numbers in the other"
            )
        return stored

    def _frames(self, piece: Piece) -> np.ndarray:
        if self.clock is None or piece.times is None:
            return np.arange(len(piece.rows))
        frames = self.clock.frames(piece.times)
        row = piece.rows[np.diff(frames, prepend=0).argmax()]
        place = f"{self.grid.source}, sequence {piece.name}, whose longest pause ends in row {row}"
        check_limit(
            "cells filled in for skipped time steps", (frames[-1] + 1 - len(frames)) * len(self.channels), place
        )
        return frames.astype(np.int64)

    def _sequences(self) -> Sequences:
        arrays, labels, covariates, times = [], [], [], []
        for piece, frames in zip(self.pieces, self.frames):
            # A skipped step has no values, and the label and covariates of the row before it.
            latest = np.searchsorted(frames, np.arange(frames[-1] + 1), side="right") - 1
            arrays.append(np.full((len(latest), len(self.channels)), np.nan))
            arrays[-1][frames] = piece.values
            labels.append(piece.labels[0] if len(set(piece.labels)) == 1 else piece.labels[latest])
            covariates.append(piece.covariates[latest])
            if self.clock and piece.times is not None:
                times.append(piece.times[latest])
                for frame in np.flatnonzero(np.diff(frames) > 1):
                    start, stop = frames[frame : frame + 2]
                    times[-1][start + 1 : stop] = self.clock.after(piece.times[frame], np.arange(1, stop - start))
        if skipped := sum(len(array) - len(frames) for array, frames in zip(arrays, self.frames)):
            self.notes.append(f"{skipped:,} skipped time step(s) are treated as gaps")
        details: dict[str, Any] = {
            "roles": {role: list(names) for role, names in asdict(self.roles).items()},
            "clock": self.clock and list(self.clock),
        }
        layout = Layout("table", self.channels, self.roles.covariates, None, details)
        ids = [piece.name for piece in self.pieces]
        return Sequences(
            arrays, ids, labels, covariates if self.roles.covariates else None, layout, times or None, tuple(self.notes)
        )

    def write_filled(self, path: PathLike, filled: list[np.ndarray]) -> int:
        """Write the table of a single file with its empty cells taken from `filled`, and count them."""
        changes, names = {}, [self.grid.column(name) for name in self.channels]
        for piece, frames, array in zip(self.pieces, self.frames, filled):
            for row, channel in np.argwhere(np.isnan(piece.values)):
                changes[int(piece.rows[row]), names[channel]] = float(array[frames[row], channel])
        write_changed(path, self.grid, changes, self.decimal)
        return len(changes)


def _rises(grid: Grid, column: str) -> bool:
    """Whether a column moves in even steps, in whatever order the rows come."""
    values = pd.to_numeric(cells.text(grid.cells[column]).str.replace(",", "."), errors="coerce").to_numpy(float)
    steps = np.diff(np.unique(values))
    return bool(
        np.isnan(values).all()
        or (len(steps) and np.isclose(steps, steps.min(), rtol=0.05).mean() > 0.9 and np.nanmin(values) in (0, 1))
    )
