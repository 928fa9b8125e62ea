"""Times as whole steps, so that a skipped step becomes a gap."""

from typing import NamedTuple

import numpy as np
import pandas as pd

SECOND = np.timedelta64(1, "s")


class Clock(NamedTuple):
    step: float
    unit: str
    """"number", "second" or "month"."""

    @classmethod
    def of(cls, series: list[np.ndarray]) -> "Clock":
        """The usual step of these sorted times."""
        unit = "second" if series[0].dtype.kind == "M" else "number"
        steps = cls(1, unit)._steps(series)
        if unit == "second" and steps.min() >= 28 * 86400:
            months = cls(1, "month")._steps(series)
            if (np.abs(steps / 86400 - 30.44 * months) < 3.5).all():
                unit, steps = "month", months
        # Gaps can be the majority and times can jitter: average the steps near the lower quartile.
        low = np.percentile(steps, 25, method="lower")
        return cls(float(steps[(steps >= 0.5 * low) & (steps < 1.75 * low)].mean()), unit)

    def _steps(self, series: list[np.ndarray]) -> np.ndarray:
        steps = np.concatenate([np.diff(self._numbers(times)) for times in series])
        return steps if len(steps) else np.ones(1)

    def _numbers(self, times: np.ndarray) -> np.ndarray:
        if self.unit == "month":
            return times.astype("datetime64[M]").astype(float)
        return (times - times[0]) / SECOND if self.unit == "second" else times

    def frames(self, times: np.ndarray) -> np.ndarray:
        """The frame of each time, as floats, since a stray time can be very far off."""
        return np.r_[0, np.maximum(1, np.round(np.diff(self._numbers(times)) / self.step)).cumsum()]

    def after(self, time: np.generic, counts: np.ndarray) -> np.ndarray:
        """The times that lie `counts` steps after `time`."""
        if self.unit == "month":
            start = pd.Timestamp(time)
            move = pd.offsets.MonthEnd if start.is_month_end else lambda n: pd.DateOffset(months=n)
            return pd.DatetimeIndex([start + move(round(count * self.step)) for count in counts]).to_numpy()
        if self.unit == "second":
            return time + np.round(counts * self.step * 1e6).astype("timedelta64[us]")
        return time + counts * self.step
