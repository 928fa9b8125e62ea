"""The dates that a table keeps to: some days of the week, some days of the month, or a rule such as the last Friday."""

from typing import NamedTuple

import numpy as np
import pandas as pd

WEEKDAYS = ("Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun")
# pandas' names for the last and the first business day of a month, and for its first to last Monday and so on.
MONTHLY_OFFSETS = (
    "BME",
    "BMS",
    *(f"WOM-{week}{day.upper()}" for week in (1, 2, 3, 4) for day in WEEKDAYS),
    *(f"LWOM-{day.upper()}" for day in WEEKDAYS),
)
# Holidays move or drop a few dates, so a rule need only fit this share of them.
FITTING_SHARE = 0.8
FEWEST_CYCLES, MOST_DAYS_A_MONTH = 3, 4


class DateRule(NamedTuple):
    """Its methods take (time,) local datetimes."""

    unit: str
    """"business day" or "month"."""
    text: str = ""
    """Days of the week as "Mon Wed Fri", days of the month as "1 15", or one of `MONTHLY_OFFSETS`.

    Without any, business days are Monday to Friday, and a month keeps the day of the one before.
    """

    @classmethod
    def of(cls, series: list[np.ndarray], is_monthly: bool) -> "DateRule | None":
        """The rule behind sorted dates that are a day or more apart, unless they need none."""
        dates = pd.DatetimeIndex(np.unique(np.concatenate(series).astype("datetime64[D]")))
        text = _days_of_month(dates, series) or (_monthly_offset(dates) if is_monthly else "")
        if text:
            return cls("month", text)
        text = "" if is_monthly else _days_of_week(dates, series)
        return cls("business day", text) if text else None

    @property
    def weekmask(self) -> str:
        return self.text or " ".join(WEEKDAYS[:5])

    @property
    def days(self) -> np.ndarray:
        """The days of the month, or none. 31 is the last of any month."""
        return np.array([int(word) for word in self.text.split() if word.isdigit()], int)

    @property
    def finest_step(self) -> float:
        return 1 / max(1, len(self.days))

    def positions(self, local: np.ndarray) -> np.ndarray:
        """Units after the first date."""
        dates = local.astype("datetime64[D]")
        if self.unit == "business day":
            return np.busday_count(dates[0], dates, self.weekmask).astype(float)
        months = dates.astype("datetime64[M]").astype(np.int64) + self._place_in_month(dates) * self.finest_step
        return months - months[0]

    def after(self, local: np.ndarray, amounts: np.ndarray) -> np.ndarray:
        """The times so many units later, at the same time of day."""
        dates = local.astype("datetime64[D]")
        counts = np.round(amounts / self.finest_step).astype(np.int64)
        if self.unit == "business day":
            return np.busday_offset(dates, counts, "backward", self.weekmask) + (local - dates)
        month = dates.astype("datetime64[M]")
        if len(self.days):
            months_on, places = np.divmod(self._place_in_month(dates) + counts, len(self.days))
            coming = _day_of(month + months_on, self.days[places])
        elif self.text:
            offset = pd.tseries.frequencies.to_offset(self.text)
            firsts = pd.DatetimeIndex((month + counts).astype("datetime64[D]"))
            coming = np.array([offset.rollforward(first) for first in firsts], "datetime64[D]")
        else:
            is_last = dates == _day_of(month, np.array(31))
            coming = _day_of(month + counts, np.where(is_last, 31, (dates - month).astype(int) + 1))
        return coming + (local - dates)

    def _place_in_month(self, dates: np.ndarray) -> np.ndarray:
        day = (dates - dates.astype("datetime64[M]")).astype(int) + 1
        return np.searchsorted(self.days[:-1], day)


def _day_of(months: np.ndarray, days: np.ndarray) -> np.ndarray:
    """That day of each month, or its last."""
    return np.minimum(months.astype("datetime64[D]") + (days - 1), (months + 1).astype("datetime64[D]") - 1)


def _days_of_month(dates: pd.DatetimeIndex, series: list[np.ndarray]) -> str:
    days = set(dates.day[~dates.is_month_end])
    # A month's last day stands for a later one that the month lacks.
    if (dates.day[dates.is_month_end] > max(days, default=0)).any():
        days.add(31)
    longest = max(series, key=len).astype("datetime64[M]")
    per_month = np.unique(longest, return_counts=True)[1]
    is_kept = len(days) <= MOST_DAYS_A_MONTH and np.median(per_month) == len(days)
    if not is_kept or (len(days) > 1 and len(per_month) < FEWEST_CYCLES) or dates.to_period("M").nunique() < 2:
        return ""
    return " ".join(map(str, sorted(days)))


def _monthly_offset(dates: pd.DatetimeIndex) -> str:
    offsets = map(pd.tseries.frequencies.to_offset, MONTHLY_OFFSETS)
    latest = dates[-48:]
    shares = [np.mean([offset.is_on_offset(date) for date in latest]) for offset in offsets]
    return MONTHLY_OFFSETS[np.argmax(shares)] if max(shares) >= FITTING_SHARE and len(latest) > FEWEST_CYCLES else ""


def _days_of_week(dates: pd.DatetimeIndex, series: list[np.ndarray]) -> str:
    """Those of a business that is closed on the others, if they are not just Monday to Friday."""
    open_days = np.unique(dates.day_of_week)
    if len(open_days) in (1, 7) or open_days.tolist() == [0, 1, 2, 3, 4]:
        return ""
    text = " ".join(WEEKDAYS[day] for day in open_days)
    steps = np.concatenate([np.diff(DateRule("business day", text).positions(local)) for local in series])
    has_weeks = (dates[-1] - dates[0]).days >= 7 * FEWEST_CYCLES - 2
    return text if has_weeks and (steps == 1).mean() >= FITTING_SHARE else ""
