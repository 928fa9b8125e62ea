"""The frames in which causes are sought, with all sequences end to end."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

UNMARKED = -1
Scorer = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""From (n, cause) states of one frame, and those of the frame before, to the frame's (n,) log-likelihoods."""


@dataclass(frozen=True)
class Recordings:
    values: np.ndarray
    """(time, channel) standardised values or counts, with NaN in gaps."""
    side: np.ndarray
    """(time, n_side): 1, the label's indicators and the covariates."""
    age: np.ndarray
    """(time,) frames since the start of each frame's sequence."""
    is_held: np.ndarray
    """(time,) the frames that no weight learns from. Their states are still inferred."""
    marks: np.ndarray
    """(time, marked cause): 1, 0 or `UNMARKED`. Marked causes come first."""

    @classmethod
    def of(
        cls, values: list[np.ndarray], sides: list[np.ndarray], marks: list[np.ndarray] | None = None
    ) -> "Recordings":
        """From a (time, ...) array for each sequence."""
        age = np.concatenate([np.arange(len(array)) for array in values])
        marked = (np.concatenate(marks) if marks else np.zeros((len(age), 0))).astype(np.int8)
        is_held = np.zeros(len(age), bool)
        return cls(np.concatenate(values, dtype=float), np.concatenate(sides, dtype=float), age, is_held, marked)

    def __len__(self) -> int:
        return len(self.values)

    @cached_property
    def gaps(self) -> np.ndarray:
        return np.isnan(self.values)

    @cached_property
    def n_gaps(self) -> np.ndarray:
        """(time,)"""
        return self.gaps.sum(1)

    @cached_property
    def with_zeros(self) -> np.ndarray:
        """The values with 0 in the gaps."""
        return np.nan_to_num(self.values)

    @cached_property
    def side_changes(self) -> np.ndarray:
        """(time,) whether a frame's side information differs from that of the frame before."""
        return np.r_[True, (self.side[1:] != self.side[:-1]).any(1)]

    def part(self, rows: np.ndarray) -> "Recordings":
        """These rising frames. A sequence starts anew wherever some are skipped."""
        is_first = (self.age[rows] == 0) | (np.diff(rows, prepend=-2) > 1)
        age = np.arange(len(rows)) - np.maximum.accumulate(np.arange(len(rows)) * is_first)
        return Recordings(self.values[rows], self.side[rows], age, self.is_held[rows], self.marks[rows])

    def every(self, stride: int) -> "Recordings":
        """One frame in `stride` of each sequence. A mark that falls between two of those goes to the first."""
        rows = np.flatnonzero(self.age % stride == 0)
        marks = np.maximum.reduceat(self.marks, rows)
        return Recordings(self.values[rows], self.side[rows], self.age[rows] // stride, self.is_held[rows], marks)

    def split(self, frames: np.ndarray) -> list[np.ndarray]:
        """(time, ...) results for each sequence."""
        return np.split(frames, np.flatnonzero(self.age == 0)[1:])


def lags(frames: np.ndarray, order: int) -> np.ndarray:
    """(time, 1 + order, n): each of (time, n) frames and those before it, nearest first. Before the first is zero."""
    if not order:
        return frames[:, None]
    padded = np.concatenate([np.zeros((order, frames.shape[1]), frames.dtype), frames])
    return np.stack([padded[order - lag : len(padded) - lag] for lag in range(order + 1)], 1)


def correlations(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """(first's cause, second's cause) from (time, cause) states or chances."""
    first, second = ((part - part.mean(0)) / (part.std(0) + 1e-9) for part in (first, second))
    return first.T @ second / len(first)
