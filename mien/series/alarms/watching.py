"""One rule for the command, Python and a stream: what leaves its range, and what the model finds very surprising."""

from dataclasses import dataclass, replace

import numpy as np

from mien.data.schema import Schema
from mien.series.alarms.ranges import FALSE_ALARMS, SPIKE, Usual, Watch, levels_of, margins_for

# Above this rank few held-out frames are left, and an exponential tail stands in for them.
TAIL_RANK = 90
# The share of the allowed false alarms that surprise may use.
SURPRISE_SHARE = 0.5
# The limit on surprise is a high one of those seen so far too, of which so many are kept.
N_KEPT, RECORD_MARGIN = 64, 1.0


@dataclass(frozen=True)
class Watcher:
    """The state after some rows of one sequence. Nothing is changed in place."""

    watch: Watch
    highest: np.ndarray
    """The greatest surprises so far, in falling order."""
    n_seen: int = 0

    @classmethod
    def start(cls, usual: Usual) -> "Watcher":
        return cls(Watch.start(usual), np.full(N_KEPT, -np.inf))

    def after(
        self,
        schema: Schema,
        usual_surprise: list[float],
        rows: tuple[np.ndarray, np.ndarray, np.ndarray],
        false_alarms: float = FALSE_ALARMS,
    ) -> tuple["Watcher", np.ndarray]:
        """From (time, channel) values, their encoded covariates, and their (time, 2) surprises and blamed channels.

        Returns the watcher after them, and each cell's kind of alarm or 0.
        """
        values, covariates, surprises = rows
        kinds = np.zeros(values.shape, np.int8)
        watch = self.watch
        margins = margins_for(false_alarms, len(watch.numbers))
        if len(watch.numbers):
            levels = levels_of(schema, values, covariates)
            watch, kinds[:, schema.active] = watch.after(values[:, schema.active], levels, margins)
        least = threshold(usual_surprise, SURPRISE_SHARE * false_alarms)
        highest = self.highest
        n_seen = self.n_seen
        middle = usual_surprise[50] if usual_surprise else 0.0
        for t in np.flatnonzero(~np.isnan(values).all(1)):
            surprise = surprises[t, 0]
            n_seen = n_seen + 1
            # The first frames have no past, and no spread around a level.
            if n_seen <= 2:
                continue
            if surprise > least and surprise > _limit(highest, n_seen, middle, false_alarms, bool(usual_surprise)):
                blamed = int(surprises[t, 1])
                kinds[t, blamed] = kinds[t, blamed] or SPIKE
            if surprise > highest[-1]:
                highest = -np.sort(-np.r_[highest[:-1], surprise])
        return replace(self, watch=watch, highest=highest, n_seen=n_seen), kinds


def _limit(highest: np.ndarray, n_seen: int, middle: float, false_alarms: float, knows_usual: bool) -> float:
    """What the sequence's own past asks of a surprise. Held-out frames are too few to show a heavy tail."""
    rank = int(SURPRISE_SHARE * false_alarms * n_seen)
    if not knows_usual and n_seen < N_KEPT:
        return np.inf
    if rank >= N_KEPT:
        return -np.inf if knows_usual else highest[-1]
    return highest[rank] + RECORD_MARGIN * min(1, FALSE_ALARMS / false_alarms) * (highest[rank] - middle)


def threshold(usual: list[float], false_alarms: float) -> float:
    """The surprise that this share of ordinary frames exceeds, from their percentiles."""
    if not usual:
        return -np.inf
    share = 1 - TAIL_RANK / 100
    between = float(np.interp(100 * (1 - false_alarms), np.arange(101), usual))
    if false_alarms >= share:
        return between
    # A few frames can show too short a tail. Even under a perfect Gaussian model it falls off by one nat.
    excess = max(1, np.trapezoid(usual[TAIL_RANK:]) / (100 - TAIL_RANK) - usual[TAIL_RANK])
    return max(between, float(usual[TAIL_RANK] + excess * np.log(share / false_alarms)))
