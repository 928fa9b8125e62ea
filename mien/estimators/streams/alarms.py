"""The alarms of a stream."""

from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from mien.estimators.streams.clock import StreamClock
from mien.fitted import Fitted
from mien.series.alarms.ranges import KINDS, episodes
from mien.series.alarms.watching import Watcher

MOST_FLAGS = 10_000


@dataclass
class LiveAlarms:
    watcher: Watcher
    false_alarms: float
    n_frames: int = 0
    flags: list[list] = field(default_factory=list)
    """The frame, the channel and the kind of each, and where that frame starts and ends: in time, or else in frames."""

    @property
    def is_flagged(self) -> bool:
        return bool(self.flags) and self.flags[-1][0] == self.n_frames - 1

    def take(
        self, fitted: Fitted, row: tuple[np.ndarray, np.ndarray, np.ndarray], n_steps: int, clock: StreamClock
    ) -> None:
        """Judge a frame that comes `n_steps` after the last. `row` is as for `Watcher.after`."""
        usual = fitted.network.tuning.usual_surprise
        self.watcher, (kinds,) = self.watcher.after(fitted.schema, usual, row, self.false_alarms)
        self.n_frames += n_steps
        for channel in np.flatnonzero(kinds):
            ends = np.array([self.n_frames - 1, self.n_frames])
            following = clock.stepped().last
            if clock.last and following:
                ends = np.r_[clock.last.local, following.local]
            self.flags.append([self.n_frames - 1, int(channel), int(kinds[channel]), ends])
        del self.flags[:-MOST_FLAGS]

    def table(self, columns: list[str]) -> pd.DataFrame:
        times = {frame: ends for frame, _, _, ends in self.flags}
        frames, channels, kinds = np.array([flag[:3] for flag in self.flags], int).reshape(-1, 3).T
        rows = [
            (times[start][0], times[stop - 1][1], KINDS[kind], columns[channel])
            for start, stop, channel, kind in episodes(frames, channels, kinds)
        ]
        return pd.DataFrame(rows, columns=["start", "end", "kind", "channel"])
