"""Side information from the time axis: the hour, the weekday, the month, the year's cycle and holidays."""

import re
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from mien.data.date_rules import DateRule
from mien.data.time_axis import DAY, SECOND, TimeAxis, Times
from mien.errors import InputError

YEAR = 365.2425
N_HARMONICS = 6
# In days. Longer steps are months, whose year is a whole number of steps.
LONGEST_DAILY_STEP = 25
WIDTHS = {"year": 2 * N_HARMONICS, "hour": 24, "weekday": 7, "month": 12}
# Any holiday, the step before one, and the step after one.
N_AROUND = 3


@dataclass(frozen=True)
class Calendar:
    """Its features are the holidays', then those of each part. They are all 0 for a frame without a date."""

    parts: tuple[str, ...] = ()
    """Names from `WIDTHS`, in its order."""
    country: str = ""
    holidays: tuple[str, ...] = ()
    """The names of those that training saw."""
    days: int = 1
    """A frame has a holiday if one falls in this many days from its date on."""

    @classmethod
    def of(
        cls, axis: TimeAxis, times: list[Times], country: str, with_indicators: bool, has_year: bool | None = None
    ) -> "Calendar":
        """The parts that are longer than a step, and that the dates go through twice. `has_year` settles the year."""
        first = min(series.local[0] for series in times)
        last = max(series.local[-1] for series in times)
        step = step_in_days(axis)
        span = (last - first) / SECOND / DAY
        suits = {
            "year": step < LONGEST_DAILY_STEP and span > 2 * YEAR if has_year is None else has_year,
            "hour": with_indicators and step < 0.9 and span > 3,
            "weekday": with_indicators and step < 2 and span > 21,
            "month": with_indicators and 25 <= step < 200 and span > 2 * YEAR,
        }
        years = range(_years(first), _years(last) + 1) if country else ()
        names = sorted({name for year in years for _, name in _holidays(country, year)})
        return cls(tuple(part for part in WIDTHS if suits[part]), country, tuple(names), max(1, round(step)))

    @property
    def n_holiday(self) -> int:
        return N_AROUND + len(self.holidays) if self.country else 0

    @property
    def width(self) -> int:
        return self.n_holiday + sum(WIDTHS[part] for part in self.parts)

    def features(self, local: np.ndarray) -> np.ndarray:
        """(time, width) for (time,) local datetimes."""
        dates = local.astype("datetime64[D]")
        days = dates.astype(np.int64)
        counts = {
            "hour": (local - dates) / SECOND // 3600,
            "weekday": days % 7,
            "month": dates.astype("datetime64[M]").astype(np.int64) % 12,
        }
        parts = [self._holiday_features(dates)] if self.country else []
        for part in self.parts:
            if part == "year":
                angles = 2 * np.pi * days[:, None] / YEAR * np.arange(1, N_HARMONICS + 1)
                parts.append(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(len(days), -1))
            else:
                parts.append(counts[part][:, None] == np.arange(WIDTHS[part]))
        return np.concatenate(parts, 1, dtype=np.float32)

    def _holiday_features(self, dates: np.ndarray) -> np.ndarray:
        years = range(_years(dates.min()) - 1, _years(dates.max()) + 2)
        known = sorted(entry for year in years for entry in _holidays(self.country, year))
        days = np.array([day for day, _ in known], "datetime64[D]")
        names = np.array([name for _, name in known], str)

        def holds(days: np.ndarray, shift: int = 0) -> np.ndarray:
            start = dates + shift * self.days
            return np.searchsorted(days, start + self.days) > np.searchsorted(days, start)

        around = [holds(days, shift) for shift in (0, 1, -1)]
        return np.stack([*around, *(holds(days[names == name]) for name in self.holidays)], 1)


def step_in_days(axis: TimeAxis) -> float:
    return axis.step * {"second": 1 / DAY, "session": 1 / DAY, "month": YEAR / 12}.get(axis.unit, 1)


def natural_periods(axis: TimeAxis) -> list[int]:
    """The frames in a day and a week, or else in a year, where those are whole numbers."""
    if axis.session:
        return [int(axis.session[1]), int(axis.session[1] * axis.session[2])]
    if axis.unit == "business day":
        return [len(DateRule(axis.unit, axis.rule).weekmask.split())] if axis.step == 1 else []
    step = step_in_days(axis)
    lengths = [1 / step, 7 / step] if step < 5 else [YEAR / step if axis.unit == "month" else 364 / step]
    return [round(length) for length in lengths if length > 1.5 and abs(length - round(length)) < 0.01]


def _years(time: np.datetime64) -> int:
    return int(time.astype("datetime64[Y]").astype(np.int64)) + 1970


@lru_cache(maxsize=512)
def _holidays(place: str, year: int) -> list[tuple[np.datetime64, str]]:
    """A day that stands in for a holiday has that holiday's name."""
    import holidays

    country, _, region = place.upper().partition("-")
    regions = {name.upper(): name for name in holidays.list_supported_countries().get(country, ())}
    try:
        calendar = holidays.country_holidays(country, regions.get(region, region) or None, year, language="en_US")
    except NotImplementedError as error:
        raise InputError(
            f"holidays is {place!r}; expected a country's code such as US, or DE-BY for a region"
        ) from error
    return [(np.datetime64(day), re.sub(r" \(.*", "", name)) for day in calendar for name in calendar.get_list(day)]
