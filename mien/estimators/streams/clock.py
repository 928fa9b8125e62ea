"""The time of a stream's rows: which step each falls on, and which times come next."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from datetime import date
from typing import Any

import numpy as np
import pandas as pd

from mien.data.local_clock import HOUR, steps_ahead
from mien.data.names import name_key
from mien.data.schema import Schema
from mien.data.time_axis import SECOND, TimeAxis, Times, zoned
from mien.data.time_text import CHANGING_ZONES
from mien.errors import InputError, check_limit
from mien.io.options import Options
from mien.io.tables.clock import read_clock
from mien.io.tables.grid import Grid


def as_stamp(time: Any) -> pd.Timestamp:
    try:
        stamp = time.to_timestamp() if isinstance(time, pd.Period) else pd.Timestamp(time)
    except (TypeError, ValueError):
        stamp = pd.NaT
    if stamp is pd.NaT:
        raise InputError(f"{time!r} is not a date and time, such as 2024-03-31 18:00")
    return stamp


@dataclass(frozen=True)
class StreamClock:
    schema: Schema
    axis: TimeAxis | None
    """None for a model that was fitted without times."""
    last: Times | None = None
    """The (1,) time of the last frame."""

    @classmethod
    def of(cls, schema: Schema, first: np.ndarray | None) -> "StreamClock":
        """`first` is the (1,) local time of the first frame, if it is known."""
        axis = schema.local_axis if schema.layout.details.get("clock") else None
        is_dated = axis and axis.unit != "number" and first is not None
        return cls(schema, axis, axis.after(Times(first), np.array([-1])) if is_dated else None)  # type: ignore[union-attr, arg-type]

    def at(self, frame: Any, time: Any) -> "StreamClock":
        """After a frame: at `time`, at the time that the frame carries, or else one step on."""
        axis = self.axis
        if time is None and isinstance(getattr(frame, "name", None), date | pd.Period):
            time = frame.name
        cells = self._time_cells(frame) if time is None and axis else {}
        if len(cells) == 1 and all(isinstance(cell, date) for cell in cells.values()):
            (time,) = cells.values()
        elif cells:
            told = Options.of(time_format=self.schema.layout.options.get("time_format"))
            grid = Grid.of_frame(pd.DataFrame([cells]), "the frame")
            return replace(self, last=read_clock(grid, list(cells), told, axis).times)
        if time is None:
            return self.stepped()
        if isinstance(time, int | float | np.number):
            return replace(self, last=Times(np.array([float(time)])))
        stamp = as_stamp(time)
        zone = getattr(stamp.tz, "key", None) or getattr(stamp.tz, "zone", None)
        return replace(self, axis=axis and axis._replace(zone=zone), last=zoned(pd.DatetimeIndex([stamp])))

    def stepped(self) -> "StreamClock":
        return replace(self, last=self.axis.after(self.last, np.ones(1)) if self.axis and self.last else None)

    def steps_since(self, before: "StreamClock") -> int:
        """Steps from the frame before. In the hour that autumn repeats, they are 0 or fewer."""
        if not self.last or not before.last or self.last.values.dtype.kind != before.last.values.dtype.kind:
            return 1
        is_zoned = self.last.offsets is not None and before.last.offsets is not None
        wall = Times(np.r_[before.last.local, self.last.local])
        real = Times(np.r_[before.last.values, self.last.values]) if is_zoned else wall
        if real.values[1] <= real.values[0] and (is_zoned or not _is_repeated_hour(wall.values)):
            raise InputError(f"the time {wall.values[1]} is not after the last frame's, {wall.values[0]}")
        if not self.axis or (self.axis.unit == "number") != (wall.values.dtype.kind != "M"):
            return 1
        times = real if self.axis.unit == "second" and not self.schema.has_seasons else wall
        steps = round(self.axis.positions(times)[1] / self.axis.step)
        check_limit("cells filled in for skipped time steps", steps * len(self.schema.scale))
        return max(1, steps) if times.values[1] > times.values[0] else steps

    def local_after(self, first: int, stop: int) -> np.ndarray | None:
        """The local times so many steps on, where the model has a calendar to read them."""
        if not self.last or self.last.values.dtype.kind != "M":
            return None
        return self.schema.times_from(self.last.local, first, stop)

    def steps_ahead(self, n_steps: int) -> np.ndarray:
        """Each coming frame's step on the wall clock, from 0."""
        if not self.last or not self.schema.has_seasons:
            return np.arange(n_steps)
        return steps_ahead(self.axis, self.last, n_steps)

    def _time_cells(self, frame: Any) -> dict[str, Any]:
        names = self.schema.layout.roles.get("time", ())
        if not names or not isinstance(frame, Mapping | pd.Series):
            return {}
        keys = {name_key(key): key for key in frame.keys()}  # noqa: SIM118
        return {name: frame[keys[name_key(name)]] for name in names} if {*map(name_key, names)} <= {*keys} else {}


def _is_repeated_hour(local: np.ndarray) -> bool:
    """Whether two times without a zone go back by under an hour, at a time when many clocks do."""
    if local.dtype.kind != "M" or (local[0] - local[1]) / SECOND >= HOUR:
        return False
    stamp = pd.Timestamp(local[1])
    return any(stamp.tz_localize(zone, "NaT", "shift_forward") is pd.NaT for zone in CHANGING_ZONES)
