"""The time columns of a table."""

import re
import zoneinfo
from typing import NamedTuple

import numpy as np
import pandas as pd

from mien.data import time_text
from mien.data.names import name_key
from mien.data.time_axis import ELAPSED, QUARTER, TimeAxis, Times, zoned
from mien.errors import InputError
from mien.io.options import Options, option
from mien.io.tables import cells
from mien.io.tables.grid import Grid

SECONDS_IN = {"ms": 1e-3, "millis": 1e-3, "us": 1e-6, "μs": 1e-6, "micros": 1e-6, "ns": 1e-9, "nanos": 1e-9, "min": 60}


class Clock(NamedTuple):
    """The times of all of a file's rows, with the fields of `TimeAxis` that their spelling gives."""

    times: Times
    spelling: str = ""
    zone: str | None = None


def read_clock(grid: Grid, names: list[str], options: Options, known: TimeAxis | None = None) -> Clock:
    """From one column, a date beside a time, or a year, a month and so on. `known` is a model's axis."""
    place = f"{grid.source}, column {names[0]}"
    try:
        clock = _clock(grid, names, options, known)
    except time_text.AmbiguousDates as error:
        first, second = error.patterns
        raise InputError(
            f"{place}: dates such as {cells.text(grid.cells[names[0]]).iloc[-1]!r} could be day first or month first; "
            f"give {option('time_format', first)} or {second!r}"
        ) from None
    except (ValueError, OverflowError, re.error) as error:
        raise error if isinstance(error, InputError) else InputError(f"{place}: {error}") from None
    if (unread := pd.isna(clock.times.values)).any():
        row = grid.cells.index[unread][0]
        text = " ".join(cells.text(grid.cells.loc[[row], name]).iloc[0] for name in names)
        cause = "is not a time that mien knows" if unread.all() else "is not a time like those of the other rows"
        if unread[0] and not unread[1:].any() and len(unread) > 1 and grid.heading.lines:
            cause += f"; if the data starts below it, give {option('first_row', int(grid.cells.index[1]))}"
        raise InputError(
            f"{grid.place(row)}, column {names[0]}: {text[:60]!r} {cause}; give its pattern as "
            f"{option('time_format')}, or take the rows as they come with {option('ignore', names[0])}"
        )
    return clock


def in_steps(clock: Clock, step: str) -> Clock:
    """Each time moved back to the start of its step, on the local clock."""
    try:
        if clock.times.values.dtype.kind != "M":
            size = _size_of(step)
            return clock._replace(times=Times(np.floor(clock.times.values / size + 1e-9) * size))
        local = pd.DatetimeIndex(clock.times.local)
        offset = pd.tseries.frequencies.to_offset(_spelled(step))
        if isinstance(offset, pd.offsets.Tick | pd.offsets.Day) and offset.n > 0:
            starts = local.floor(offset)
        else:
            period = {"W": "W", "MS": "M", "QS": "Q", "YS": "Y"}[offset.name.partition("-")[0] if offset.n == 1 else ""]
            starts = local.to_period(period).start_time
    except (ValueError, KeyError, ZeroDivisionError) as error:
        raise InputError(f"step is {step!r}; expected one such as 15min, 1h, 1D, 1W or 1MS, or a number") from error
    return Clock(Times(starts.to_numpy()))


def _size_of(step: str) -> float:
    """For times that are numbers. A step with a unit is in seconds."""
    return pd.Timedelta(step).total_seconds() if re.search("[a-df-z]", step.lower()) else float(step)


def _spelled(step: str) -> str:
    return re.sub(r"(?<=\d)(d|w)$", lambda unit: unit[0].upper(), step.replace(" ", "").replace("H", "h"))


def with_step(axis: TimeAxis, step: str) -> TimeAxis:
    """The axis of times that `in_steps` moved. Many of its steps may be empty."""
    if axis.unit == "number":
        return axis._replace(step=_size_of(step))
    measured = TimeAxis.of([Times(pd.date_range("2001-01-01", periods=60, freq=_spelled(step)).to_numpy())])
    return axis if (axis.unit, measured.unit) in (("business day", "day"), ("session", "second")) else measured


def _clock(grid: Grid, names: list[str], options: Options, known: TimeAxis | None) -> Clock:
    column = grid.cells[names[0]]
    pattern = options.time_format
    if len(names) == 1 and isinstance(column.dtype, pd.PeriodDtype):
        return Clock(Times(column.dt.start_time.to_numpy()), QUARTER if column.dt.freq.rule_code[0] == "Q" else "")
    if len(names) == 1 and column.dtype.kind == "m":
        return Clock(Times(column.dt.total_seconds().to_numpy()), ELAPSED)
    if len(names) == 1 and column.dtype.kind == "M":
        index = pd.DatetimeIndex(column)
        return Clock(zoned(index), zone=str(index.tz) if str(index.tz) in zoneinfo.available_timezones() else None)
    plain = Options(decimal=options.decimal)
    pattern = None if pattern == time_text.SERIAL else pattern
    parts = [None if pattern or _is_spelled(grid.cells[name]) else cells.numbers(grid, name, plain) for name in names]
    numbers = [part for part in parts if part is not None]
    if len(numbers) == len(names) == 1:
        if _are_serials(numbers[0], names[0], options, known):
            return Clock(*time_text.from_serials(numbers[0] + grid.first_serial))
        if np.isnan(numbers[0]).any() or (known and known.unit == "number" and column.dtype.kind != "i"):
            return Clock(Times(numbers[0]))
        exact = column.to_numpy(np.int64) if column.dtype.kind == "i" else numbers[0]
        return Clock(*time_text.from_numbers(exact, packed=not known or known.unit != "number"))
    if len(numbers) == len(names) and not (numbers[0] > 9999).any():
        part = next((part for part, usual in time_text.YEAR_PARTS.items() if name_key(names[1]) in usual), None)
        if part and len(names) == 2:
            return Clock(*time_text.from_year_and(part, *numbers))
        return Clock(time_text.from_parts(numbers))
    words = [_words(grid.cells[name]) for name in names]
    joined = words[0].str.cat(words[1:], sep=" ") if len(words) > 1 else words[0]
    # A pattern for the date alone leaves the clock beside it to be read as usual.
    if pattern and not re.search("%[HIXc]", pattern) and joined.iloc[:20].str.contains(r"\d:\d\d").any():
        return Clock(*time_text.from_text(joined, likely=pattern))
    return Clock(*time_text.from_text(joined, pattern, known.spelling if known else ""))


def _are_serials(numbers: np.ndarray, name: str, options: Options, known: TimeAxis | None) -> bool:
    """Whether numbers are a spreadsheet's dates: by the option, or in a column that is said or known to hold dates."""
    if options.time_format == time_text.SERIAL:
        return True
    are_dates = known.unit != "number" if known else "date" in name.casefold()
    return are_dates and time_text.USUAL_SERIALS[0] < numbers.min() and numbers.max() < time_text.USUAL_SERIALS[1]


def _words(column: pd.Series) -> pd.Series:
    return column.dt.strftime("%Y-%m-%d").fillna("") if column.dtype.kind == "M" else cells.text(column)


def _is_spelled(column: pd.Series) -> bool:
    """Whether a column holds dates or clock times, which must not be read as numbers."""
    if column.dtype.kind in "fiub":
        return False
    return bool(cells.text(column.iloc[:20]).str.contains(r"\d[-/:]\d|\d\.\d+\.\d|[A-DF-Za-df-z]").mean() > 0.5)


def at_rate(axis: TimeAxis, series: list[Times], rate: float, name: str, source: str) -> TimeAxis:
    """The axis with the step that a user's frame rate gives."""
    steps = np.concatenate([np.diff(axis.positions(times)) for times in series])
    if not steps.any():
        return axis
    named = [SECONDS_IN[word] for word in re.findall(r"[^\W\d_]+", name.casefold()) if word in SECONDS_IN]
    if axis.unit == "number":
        units = named or [1, 1e-3, 1e-6, 1e-9]
    else:
        units = [1] if axis.unit in ("second", "session") else []
    least = min(axis.step, steps[steps > 0].min())
    most = max(axis.step, steps.mean())
    if fitting := [1 / rate / unit for unit in units if least / 1.25 <= 1 / rate / unit <= 1.25 * most]:
        return axis._replace(step=min(fitting, key=lambda step: abs(np.log(step / axis.step))))
    if axis.unit == "number" and axis.step == 1 and not named and not axis.spelling:
        return axis  # The column counts frames.
    raise InputError(
        f"{source}, column {name}: the rows are {axis.step_text()} apart, which is not {rate:g} a second, and tables "
        f"are not resampled; leave out {option('frame_rate')}, or add {option('ignore', name)}"
    )
