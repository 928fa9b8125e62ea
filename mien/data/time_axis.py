"""The time axis: which frame a time falls on, which times come next, and how they are written."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.ndimage import median_filter

from mien.data.date_rules import DateRule

SECOND = np.timedelta64(1, "s")
DAY = 86_400
TIME_OF_DAY, ELAPSED, QUARTER = "time of day", "elapsed", "quarter"
CALENDAR_UNITS = ("day", "business day", "month")
# How far steps lie from whole multiples of the usual one, on average. Times with no grid at all give 0.25.
LARGEST_JITTER = 0.17
SAMPLED_STEPS = 10**5
FEWEST_SESSIONS = 3
ROUND_STEPS = np.r_[
    np.outer([1, 60], [1, 2, 3, 5, 10, 15, 20, 30]).ravel(), 3600 * np.array([1, 2, 3, 4, 6, 8, 12, 24])
]


class Times(NamedTuple):
    """The times of one sequence's rows."""

    values: np.ndarray
    """Numbers or datetimes. Datetimes with an offset are in UTC."""
    offsets: np.ndarray | None = None
    """What each row's local time is ahead of UTC, if the times have a zone."""

    @property
    def local(self) -> np.ndarray:
        return self.values if self.offsets is None else self.values + self.offsets

    @property
    def latest(self) -> "Times":
        """The (1,) last of them."""
        return self.take(slice(-1, None))

    def take(self, rows: np.ndarray | slice) -> "Times":
        return Times(self.values[rows], None if self.offsets is None else self.offsets[rows])

    @classmethod
    def joined(cls, parts: list["Times"]) -> "Times":
        offsets = [part.offsets for part in parts if part.offsets is not None]
        return cls(np.concatenate([part.values for part in parts]), np.concatenate(offsets) if offsets else None)


class TimeAxis(NamedTuple):
    """A table's clock. A model stores it as a list."""

    step: float
    unit: str
    """"number", "second", "session", or one of `CALENDAR_UNITS`, which count in local time."""
    spelling: str = ""
    """The strftime pattern that read the times, `TIME_OF_DAY`, `ELAPSED` or `QUARTER`; empty for ISO and numbers."""
    zone: str | None = None
    """A named zone, whose clock changes are known ahead."""
    session: Sequence[float] = ()
    """For the unit "session": the second of the day at which it opens, its steps, and its days a week."""
    rule: str = ""
    """Which dates a unit of business days or months keeps to, as `DateRule` spells it."""

    @classmethod
    def of(cls, series: list[Times]) -> "TimeAxis":
        """The usual step of these sorted times."""
        unit = _calendar_unit(series) if series[0].values.dtype.kind == "M" else "number"
        if unit in CALENDAR_UNITS and (rule := DateRule.of([times.local for times in series], unit == "month")):
            unit, finest = rule.unit, rule.finest_step
            places = np.concatenate([np.diff(rule.positions(times.local)) for times in series])
            return cls(finest * round(_usual_step(places / finest)), unit, rule=rule.text)
        most = max(1000, SAMPLED_STEPS // len(series))
        steps = np.concatenate([np.diff(cls(1, unit).positions(times.take(slice(most)))) for times in series])
        step = _usual_step(steps) if steps.any() else 1.0
        if unit in CALENDAR_UNITS and step % 1:
            # Dates are whole days apart. Where no step is usual, they lie on the finest grid that they share.
            is_usual = np.abs(steps / step - np.round(steps / step).clip(1)).mean() < LARGEST_JITTER
            step = step if is_usual else float(np.gcd.reduce(steps.round().astype(int)))
        if unit == "second":
            # A clock that jitters or drifts a little still means a round step.
            step = next((float(usual) for usual in ROUND_STEPS if abs(step / usual - 1) < 0.02), step)
        if unit == "second" and (session := _session(series, step)):
            return cls(step, "session", session=session)
        return cls(step, unit)

    def positions(self, times: Times) -> np.ndarray:
        """Each time as a float, in units after the first."""
        if self.unit == "session":
            dates = times.local.astype("datetime64[D]")
            seconds = np.busday_count(dates[0], dates, self._week) * self.session[1] * self.step
            seconds = seconds + (times.local - dates) / SECOND
            return seconds - seconds[0]
        if self.unit not in CALENDAR_UNITS:
            since = times.values - times.values[0]
            return since / SECOND if self.unit == "second" else since.astype(float)
        if self.unit == "day":
            return np.round((times.local - times.local[0]) / SECOND / DAY)
        return DateRule(self.unit, self.rule).positions(times.local)

    @property
    def _week(self) -> list[bool]:
        return [day < self.session[2] for day in range(7)]

    def _session_step(self, local: np.ndarray, counts: np.ndarray) -> np.ndarray:
        dates = local.astype("datetime64[D]")
        since_opening = np.round(((local - dates) / SECOND - self.session[0]) / self.step + counts)
        days, steps = np.divmod(since_opening, self.session[1])
        time_of_day = _duration(self.session[0] + steps * self.step)
        return np.busday_offset(dates, days.astype(np.int64), "backward", self._week) + time_of_day

    def frames(self, times: Times) -> np.ndarray:
        """The frame of each time, as floats, since a stray time can be very far off."""
        positions = self.positions(times)
        positions /= self.step
        steps = np.diff(positions)
        rows = np.arange(len(positions), dtype=float)
        late = steps >= 1.5
        if late.any() and (tick := _resolution(steps * self.step) / self.step) > 0.5 and abs(tick - 1) > 0.01:
            late &= steps > 1 + tick
        if not late.any():
            return rows
        # A row that is only late is followed by early ones. A running median keeps the delays that last.
        early = np.flatnonzero(np.r_[True, steps >= 0.5, True])
        delay = median_filter(positions - rows, 2 * int(np.diff(early).max().clip(2, 50)) + 1, mode="nearest")
        return rows + np.r_[0, (late * np.round(np.diff(delay)).clip(0)).cumsum()]

    def after(self, starts: Times, counts: np.ndarray) -> Times:
        """The times that lie `counts` steps after `starts`, which has one time or one for each count."""
        values = starts.values
        offsets = starts.offsets
        amounts = counts * self.step
        if self.unit == "number":
            if values.dtype.kind == "i":
                return Times(values + np.round(amounts).astype(np.int64))
            # Rounding leaves 0.3, where adding steps of 0.1 gives 0.30000000000000004.
            digits = min(6 - np.floor(np.log10(self.step)), 14 - np.floor(np.log10(np.abs(values).max() + 1)))
            return Times((values + amounts).round(max(0, int(digits))))
        if self.unit == "second":
            values = values + _duration(amounts)
        else:
            if self.session:
                local = self._session_step(starts.local, counts)
            elif self.unit == "day":
                local = starts.local + _duration(amounts * DAY)
            else:
                local = DateRule(self.unit, self.rule).after(starts.local, amounts)
            values = local if offsets is None else local - offsets
            if self.zone:
                placed = pd.DatetimeIndex(local).tz_localize(self.zone, np.ones(len(local), bool), "shift_forward")
                values = placed.tz_convert(None).to_numpy()
        if self.zone:
            return zoned(pd.DatetimeIndex(values, tz="UTC").tz_convert(self.zone))
        return Times(values, None if offsets is None else np.broadcast_to(offsets, values.shape))

    def written(self, times: Times) -> pd.Index:
        """A table's column: in the user's calendar and zone, with full dates in ISO order."""
        values = times.values
        if self.spelling in (TIME_OF_DAY, ELAPSED):
            return _clock_faces(values % DAY if self.spelling == TIME_OF_DAY else values)
        if values.dtype.kind != "M":
            whole = values.dtype.kind == "f" and not (values % 1).any() and np.abs(values).max() < 2**63
            return pd.Index(values.astype(np.int64) if whole else values)
        local = pd.DatetimeIndex(times.local)
        if self.spelling == QUARTER:
            return local.to_period("Q").astype(str)
        if self.spelling.startswith("%Y") and self.spelling.replace("%", "").isalpha():
            return local.strftime(self.spelling).astype(np.int64)
        if times.offsets is None:
            return local
        instants = pd.DatetimeIndex(values, tz="UTC")
        minutes = (times.offsets / SECOND // 60).astype(int)
        if self.zone or not np.ptp(minutes):
            return instants.tz_convert(self.zone or _offset_text(minutes[0]))
        return pd.Index([f"{time.isoformat()}{_offset_text(offset)}" for time, offset in zip(local, minutes)])

    def step_text(self) -> str:
        if self.unit == "number" and self.spelling not in (TIME_OF_DAY, ELAPSED):
            return f"{self.step:.6g}"
        step = self.step
        unit = "second" if self.unit in ("number", "session") else self.unit
        for larger in ("minute", "hour"):
            if unit not in CALENDAR_UNITS and step % 60 == 0:
                step = step / 60
                unit = larger
        return f"1 {unit}" if step == 1 else f"{step:.6g} {unit}s"


def zoned(index: pd.DatetimeIndex) -> Times:
    if index.tz is None:
        return Times(index.to_numpy())
    instants = index.tz_convert(None).to_numpy()
    return Times(instants, index.tz_localize(None).to_numpy() - instants)


def _calendar_unit(series: list[Times]) -> str:
    if any((np.diff(times.take(slice(1000)).local) / SECOND < 0.9 * DAY).any() for times in series):
        return "second"
    days = np.concatenate([np.diff(times.local) / SECOND / DAY for times in series])
    if not len(days) or days.min() < 0.9:
        return "second"
    if days.min() >= 25:
        months = np.concatenate([np.diff(TimeAxis(1, "month").positions(times)) for times in series])
        if (np.abs(days - 30.44 * months) < 5.5).all() and (len(days) < 3 or np.ptp(days) or days[0] > 31):
            return "month"
    # Local midnights that are written in UTC move by an hour when the clocks change.
    if (np.abs(days - days.round()) > 1.01 / 24).any():
        return "second"
    weekdays = all(np.is_busday(times.local.astype("datetime64[D]")).all() for times in series)
    return "business day" if weekdays and np.median(days) == 1 and days.max() >= 3 else "day"


def _session(series: list[Times], step: float) -> tuple[float, ...]:
    """The same hours on each of several days, as a market keeps, with the nights left out."""
    local = np.concatenate([times.take(slice(SAMPLED_STEPS)).local for times in series[:20]])
    dates = local.astype("datetime64[D]")
    seconds = pd.Series((local - dates) / SECOND).groupby(dates.astype(np.int64))
    opens = seconds.min()
    closes = seconds.max()
    length = closes.max() - opens.min()
    are_hours_kept = min((opens == opens.min()).mean(), (closes == closes.max()).mean()) > 0.75
    if len(opens) < FEWEST_SESSIONS or not are_hours_kept or not 2 * step <= length <= 0.7 * DAY or length % step:
        return ()
    every = [times.local for times in series]
    times_of_day = ((times - times.astype("datetime64[D]")) / SECOND for times in every)
    if any((np.abs(seconds - opens.min() - length / 2) > length / 2).any() for seconds in times_of_day):
        return ()
    n_days = 5 if all(np.is_busday(series.astype("datetime64[D]")).all() for series in every) else 7
    return float(opens.min()), float(length // step + 1), n_days


def _resolution(steps: np.ndarray) -> float:
    """The power of ten that the times were rounded to."""
    sample = steps[:: 1 + len(steps) // 2000]
    ticks = 10.0 ** (np.floor(np.log10(steps[steps > 0].min()) + 0.01) - np.arange(4))
    return float(next((tick for tick in ticks if np.abs(sample / tick - np.round(sample / tick)).max() < 0.01), 0))


def _usual_step(steps: np.ndarray) -> float:
    tick = _resolution(steps)
    if tick and (rounded := _step_before_rounding(np.round(steps / tick), tick)):
        return rounded * tick
    # Gaps can be the majority, so start from the steps near the lower quartile.
    low = np.percentile(steps[steps > 0], 25, method="lower")
    near = steps[(steps >= 0.5 * low) & (steps < 1.75 * low)]
    if np.ptp(near) < 1e-3 * low:
        step = float(f"{round(low / tick) * tick:.12g}") if tick else float(near.mean())
    else:
        step = float(near.mean())
    if np.abs(steps / step - np.round(steps / step).clip(1)).mean() < LARGEST_JITTER:
        return step
    calm = steps[steps <= 3 * np.percentile(steps, 90)]
    return float(calm.mean()) or step


def _step_before_rounding(ticks: np.ndarray, tick: float) -> float:
    """The true step in ticks, where it is under two and the times show its rounding. Otherwise 0.

    Rounded times stay within a tick of a straight line, which times with gaps at random do not.
    """
    if (ticks == 0).mean() > 0.2:
        return float(ticks[ticks <= 1].mean())
    short = ticks[ticks <= 2][:200]
    n_long = (short == 2).sum()
    if tick >= 1 or n_long == len(short) or n_long < (3 if n_long > len(short) / 4 else 10):
        return 0.0
    strays = np.ptp(np.r_[0, (short - short.mean()).cumsum()])
    return float(ticks[ticks <= 2].mean()) if strays < 1 + len(short) / 200 + (ticks[:200] > 2).sum() else 0.0


def _duration(seconds: np.ndarray) -> np.ndarray:
    return np.round(seconds * 1e6).astype("timedelta64[us]")


def _clock_faces(seconds: np.ndarray) -> pd.Index:
    digits = next(n for n in (0, 3, 6) if n == 6 or np.allclose(seconds.round(n), seconds, rtol=0, atol=1e-7))
    minutes, rest = np.divmod(seconds.round(digits), 60)
    width = digits + 3 if digits else 2
    return pd.Index([f"{m // 60:02.0f}:{m % 60:02.0f}:{s:0{width}.{digits}f}" for m, s in zip(minutes, rest)])


def _offset_text(minutes: int) -> str:
    return f"{'-' if minutes < 0 else '+'}{abs(minutes) // 60:02}:{abs(minutes) % 60:02}"
