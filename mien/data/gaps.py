"""The plainest way to fill gaps, for the closed forms that cannot take any."""

import numpy as np


def interpolated(values: np.ndarray) -> np.ndarray:
    """Gaps filled along time, and with zero in a channel that is never seen."""
    values, time = values.astype(np.float64), np.arange(len(values))
    for channel in values.T:
        gaps = np.isnan(channel)
        if gaps.any():
            channel[gaps] = 0 if gaps.all() else np.interp(time[gaps], time[~gaps], channel[~gaps])
    return values
