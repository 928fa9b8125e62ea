"""Where gaps and other runs lie, and the plainest way to fill gaps, for the closed forms that cannot take any."""

import numpy as np
from numpy.typing import ArrayLike


def interpolated(values: np.ndarray) -> np.ndarray:
    """Gaps filled along time, and with zero in a channel that is never seen."""
    values, time = values.astype(np.float64), np.arange(len(values))
    for channel in values.T:
        gaps = np.isnan(channel)
        if gaps.any():
            channel[gaps] = 0 if gaps.all() else np.interp(time[gaps], time[~gaps], channel[~gaps])
    return values


def runs_of(flags: ArrayLike) -> np.ndarray:
    """(run, 2): where each run of true (time,) flags starts, and where it has ended."""
    return np.flatnonzero(np.diff(flags, prepend=False, append=False)).reshape(-1, 2)
