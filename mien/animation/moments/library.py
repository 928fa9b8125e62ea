"""Real moments, each with the hidden units that the guide read in it."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

# Seconds. The units flicker from frame to frame, which would show in a blend.
STEADYING = 0.04
CUBIC = np.array([[0, 2, 0, 0], [-1, 0, 1, 0], [2, -5, 4, -1], [-1, 3, -3, 1]]) / 2


@dataclass(frozen=True)
class Moments:
    """Clips laid end to end, sorted by class. A model without labels has one class."""

    frames: np.ndarray
    """(moment, channel) in the user's units."""
    units: np.ndarray
    """(moment, unit) posterior means of the lowest layer, less their class's mean."""
    controls: np.ndarray
    """(moment, n) the side information after the labels."""
    standing: np.ndarray
    """(moment, leg, point) how firmly each point of a foot stands."""
    keys: np.ndarray
    """(moment, k): moments with near keys have like poses and velocities."""
    projection: np.ndarray
    """(description, k) gives the keys of other frames; see `keys.py`."""
    lengths: np.ndarray
    labels: np.ndarray
    """(clip,) each."""

    def __post_init__(self) -> None:
        counts = {len(part) for part in (self.frames, self.units, self.controls, self.standing, self.keys)}
        if counts != {self.lengths.sum()} or self.lengths.min() < 1 or np.diff(self.labels).min(initial=0) < 0:
            raise ValueError("its moments do not match its clips")

    def __len__(self) -> int:
        return len(self.frames)

    @cached_property
    def classes(self) -> np.ndarray:
        """(moment,)"""
        return np.repeat(self.labels, self.lengths)

    @cached_property
    def stops(self) -> np.ndarray:
        """(moment,) where its clip ends."""
        return np.repeat(self.lengths.cumsum(), self.lengths)

    @cached_property
    def starts(self) -> np.ndarray:
        """(moment,) where its clip begins."""
        return self.stops - np.repeat(self.lengths, self.lengths)

    @cached_property
    def rows(self) -> dict[int, slice]:
        """The moments of each class that has any."""
        labels = np.unique(self.labels).tolist()
        return {label: slice(*np.searchsorted(self.classes, [label, label + 1])) for label in labels}

    def means(self, values: np.ndarray, n_classes: int) -> np.ndarray:
        """(class, n) means of (moment, n) values. A class without moments gets the mean of all."""
        return np.array([values[self.rows.get(label, slice(None))].mean(0, dtype=float) for label in range(n_classes)])

    def between(self, values: np.ndarray, times: np.ndarray) -> np.ndarray:
        """(time, n) from (moment, n) values, at moments that need not be whole, by Catmull and Rom's cubic."""
        early = times.astype(int)
        if (early == times).all():
            return values[early].astype(float)
        rows = (early[:, None] + np.arange(-1, 3)).clip(self.starts[early, None], self.stops[early, None] - 1)
        return ((((times - early)[:, None] ** np.arange(4)) @ CUBIC)[:, None] @ values[rows])[:, 0]
