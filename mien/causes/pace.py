"""The pace at which causes show as sudden steps. Data is often recorded faster than its sensors can follow."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from mien.causes.recordings import Recordings
from mien.data.gaps import interpolated

# A stride leaves this many frames in all, and this many before the usual frame of a sequence.
LONGEST_STRIDE, FEWEST_FRAMES, FEWEST_BEFORE = 16, 250, 4
# The largest jumps are taken for switches: one in so many frames, and at least so many.
JUMP_ONE_IN, FEWEST_JUMPS = 150, 10
# A switch is sudden if under this share of it comes before or after its jump.
MOST_SPILLED = 0.3


def stride_of(data: Recordings) -> int:
    """The fewest frames in which every reading is renewed and a switch is over.

    Noise hides a slow switch at the shortest strides, so the longest at which it shows counts.
    """
    longest = min(LONGEST_STRIDE, len(data) // FEWEST_FRAMES, int(np.median(data.age)) // FEWEST_BEFORE)
    strides = range(1, longest + 1)
    holds = [hold for hold in map(_frames_held, data.values.T) if hold in strides]
    values = interpolated(data.values)
    too_short = max((stride for stride in strides if _spilled(values, stride) > MOST_SPILLED), default=0)
    # What is smooth at every stride has no switches to wait for.
    return max([too_short + 1 if too_short + 1 in strides else 1, *holds])


def on_all_frames(states: np.ndarray, data: Recordings, stride: int) -> np.ndarray:
    """(time, cause) states of the data, from those of `data.every(stride)`."""
    return states[np.cumsum(data.age % stride == 0) - 1]


def _frames_held(values: np.ndarray) -> int:
    """For how many frames a logger repeats each of a channel's (time,) readings, if it does so regularly."""
    runs = np.diff(np.flatnonzero(np.diff(values) != 0))
    if not len(runs):
        return 1
    short, long = np.quantile(runs, [0.1, 0.75], method="lower")
    return int(long) if short > 1 and long <= short + 1 else 1


def _spilled(values: np.ndarray, width: int) -> float:
    """By what share the largest jumps between means of `width` frames grow, if the next means out are compared."""
    means = uniform_filter1d(values, width, 0)
    inner = means[2 * width : -width] - means[width : -2 * width]
    outer = means[3 * width :] - means[: -3 * width]
    sizes = (inner**2).sum(1) + 1e-12
    peaks = np.flatnonzero(sizes == maximum_filter1d(sizes, 4 * width + 1))
    peaks = peaks[np.argsort(-sizes[peaks])[: max(FEWEST_JUMPS, len(values) // JUMP_ONE_IN)]]
    return float(np.median(((outer - inner) * inner).sum(1)[peaks] / sizes[peaks]))
