"""A linear prediction of each channel from hundreds of its own past values.

    level_t = sum over j of tap_j (level_{t-j} + j slope) + stretch_t residual_t

It chooses a local level's taps, and helps to fill gaps.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from coding.jit import kernel

# Taps for a short past come from a stationary model, whose roots are at most this large.
LARGEST_ROOT = 0.9995
# Levels have variance 1, so no prediction is much worse than this.
LARGEST_ERROR = 1.5


class Recalled(NamedTuple):
    """(time, channel) each."""

    levels: np.ndarray
    """With each gap set to what was expected."""
    doubt: np.ndarray
    """The variance of those guesses."""
    expected: np.ndarray
    stretch: np.ndarray


@dataclass(frozen=True)
class Memory:
    taps: np.ndarray
    """(1 or channel, lag), nearest first."""
    slope: np.ndarray
    scale: np.ndarray
    """(channel,) the stretch after a full past without gaps."""

    @property
    def length(self) -> int:
        return self.taps.shape[1]

    def recall(self, levels: np.ndarray, before: tuple[np.ndarray, ...] | None = None) -> Recalled:
        """Predict each of (time, channel) levels from those before it. `before` has earlier levels and their doubt."""
        past, doubt = (levels[:0],) * 2 if before is None else (part[-self.length :] for part in before[:2])
        rows = np.ascontiguousarray(np.r_[past, levels].T, float)
        doubts = np.ascontiguousarray(np.r_[doubt, np.zeros(levels.shape)].T, float)
        expected, stretch = _recall(rows, doubts, len(past), *self.rungs(len(past)))
        return Recalled(rows.T, doubts.T, expected.T, stretch.T)

    def run(self, past: np.ndarray, residuals: np.ndarray) -> np.ndarray:
        """(chain, time, channel) levels after (chain or 1, time, channel) ones."""
        rows = np.broadcast_to(past[:, -self.length :], (len(residuals), *past[0, -self.length :].shape))
        start = rows.shape[1]
        rows = np.ascontiguousarray(np.concatenate([rows, residuals], 1, dtype=float).swapaxes(1, 2))
        _run(rows, start, *self.rungs(start))
        return rows[..., start:].swapaxes(1, 2)

    def rungs(self, n_before: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Taps (oldest first), intercepts and stretches for each length of past from `n_before` on.

        With a full past there is only one.
        """
        return self._top if n_before >= self.length else self._ladder

    @cached_property
    def _top(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        return self._with_slope(self.taps[:, None], self.scale[:, None])

    @cached_property
    def _ladder(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        taps, variances = map(np.array, zip(*(steady_taps(row, np.inf)[1:] for row in self.taps)))
        taps[:, -1] = self.taps
        stretch = np.minimum(self.scale[:, None] * np.sqrt(variances), np.maximum(self.scale, LARGEST_ERROR)[:, None])
        return self._with_slope(taps, stretch)

    def _with_slope(self, taps: np.ndarray, stretch: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        intercepts = self.slope[:, None] * (taps @ np.arange(1.0, self.length + 1))
        return np.ascontiguousarray(taps[..., ::-1]), intercepts, np.ascontiguousarray(stretch)


def steady_taps(taps: np.ndarray, most: float, leak: float = 0.0) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The least damped taps that are stationary with a variance under `most`, and their `_step_down`.

    Their sum is also under 1 by `leak`.
    """
    for damping in [*(1 - np.geomspace(1 - LARGEST_ROOT, 0.9, 40)), 0.0]:
        damped = taps * damping ** np.arange(1, len(taps) + 1)
        ladder, variances = _step_down(damped)
        if variances[0] < most and damped.sum() <= 1 - leak:
            break
    return damped, ladder, variances


@kernel
def _step_down(taps: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Levinson's recursion backwards: the best taps for each shorter past, and their errors' relative variance."""
    ladder = np.zeros((len(taps) + 1, len(taps)))
    variances = np.ones(len(taps) + 1)
    ladder[-1] = taps
    for k in range(len(taps), 0, -1):
        last = ladder[k, k - 1]
        if abs(last) >= 1:
            variances[:] = np.inf
            break
        for j in range(k - 1):
            ladder[k - 1, j] = (ladder[k, j] + last * ladder[k, k - 2 - j]) / (1 - last**2)
        variances[k - 1] = variances[k] / (1 - last**2)
    return ladder, variances


@kernel
def _weighed(taps: np.ndarray, row: np.ndarray, t: int) -> float:
    count = min(t, len(taps))
    used_taps = taps[len(taps) - count :]
    past = row[t - count : t]
    total = 0.0
    for j in range(count):
        total += used_taps[j] * past[j]
    return total


@kernel
def _recall(
    levels: np.ndarray, doubt: np.ndarray, start: int, taps: np.ndarray, intercepts: np.ndarray, stretches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    expected = np.empty((len(levels), levels.shape[1] - start))
    stretch = np.empty((len(levels), levels.shape[1] - start))
    length = taps.shape[2]
    for m in range(len(levels)):
        last_gap = start if doubt[m, :start].any() else -length - 1
        for t in range(start, levels.shape[1]):
            rung = min(t, taps.shape[1] - 1)
            rung_taps = taps[m % len(taps), rung]
            variance = stretches[m, rung] ** 2
            if t - last_gap <= length:
                # Errors of the guesses count as independent.
                variance += min(_weighed(rung_taps**2, doubt[m], t), LARGEST_ERROR**2)
            expected[m, t - start] = _weighed(rung_taps, levels[m], t) + intercepts[m, rung]
            stretch[m, t - start] = variance**0.5
            doubt[m, t] = 0
            if np.isnan(levels[m, t]):
                levels[m, t] = min(max(expected[m, t - start], -1e3), 1e3)
                doubt[m, t] = variance
                last_gap = t
    return expected, stretch


@kernel
def _run(rows: np.ndarray, start: int, taps: np.ndarray, intercepts: np.ndarray, stretches: np.ndarray) -> None:
    """Turn the residuals from `start` on of (chain, channel, time) rows into levels."""
    for chain in range(len(rows)):
        for m in range(rows.shape[1]):
            row = rows[chain, m]
            for t in range(start, len(row)):
                rung = min(t, taps.shape[1] - 1)
                row[t] = _weighed(taps[m % len(taps), rung], row, t) + intercepts[m, rung] + stretches[m, rung] * row[t]
                row[t] = min(max(row[t], -1e6), 1e6)
