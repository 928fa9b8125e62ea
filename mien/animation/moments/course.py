"""Where a run goes next: on through its clip, or over to a like moment that suits it better.

Costs are squared distances between keys, in units of the class's variance. Two moments at random are 2 apart.
"""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from mien.animation.moments.library import Moments

# Seconds: between searches; for which a moment answers for what follows it; and the least that is played after a jump.
SEARCH_EVERY, HORIZON, SHORTEST = 0.1, 1.2, 0.5
# The cost of a stretch for each time that it was lately played, and that of a clip's last frame.
WEAR, DEAD_END = 0.25, 2.0
# What a jump must gain at first. After `RESTLESS` seconds it may lose as much.
MARGIN, RESTLESS = 0.12, 4.0
# The cost of a control that is one of its scales from the wish, and the most that controls cost.
MISMATCH, WORST_MISMATCH = 0.25, 1.0
# The most that they cost where the user did not set them. Wear outgrows it, so all of a clip gets its turn.
MILD_MISMATCH = 0.15
# Wear fades in this many lengths of its class, or at least in these seconds.
FORGETTING, SHORTEST_MEMORY = 2.0, 12.0
# A class may lead while it has this share of the largest weight.
LEADING = 0.8


class Wanted(NamedTuple):
    weights: np.ndarray
    """(class,)"""
    controls: np.ndarray
    """(n,), with NaN for one that is free."""
    is_mild: bool


class Map:
    """What all runs over the same moments share."""

    def __init__(self, moments: Moments, n_classes: int, rate: float) -> None:
        self.moments = moments
        self.rate = rate
        self.horizon = max(1, round(HORIZON * rate))
        self.centres = moments.means(moments.keys, n_classes).astype(np.float32)
        self.keys = moments.keys - self.centres[moments.classes]
        self.sizes = (self.keys**2).sum(1)
        variances = moments.means(self.sizes[:, None], n_classes)[:, 0]
        self.variances = variances + 0.02 * variances.mean() + 1e-20
        self.is_kept = np.isin(np.arange(n_classes), moments.labels)
        left = moments.stops - 1 - np.arange(len(moments))
        whole = moments.stops - moments.starts
        self.dead_ends = DEAD_END * (1 - left / np.minimum(self.horizon, whole / 2)).clip(0) ** 2 + 1e3 * (left < 2)

    @cached_property
    def coming_controls(self) -> np.ndarray:
        """(n, moment) means over the horizon."""
        now = np.arange(len(self.moments))
        then = np.minimum(now + self.horizon, self.moments.stops)
        sums = np.pad(self.moments.controls.cumsum(0, dtype=float), ((1, 0), (0, 0)))
        return np.ascontiguousarray((sums[then] - sums[now]).T / (then - now))

    def distances(self, key: np.ndarray, label: int) -> np.ndarray:
        """From a centred (k,) key to each moment of a class."""
        rows = self.moments.rows[label]
        return (self.sizes[rows] - 2 * (self.keys[rows] @ key) + key @ key) / self.variances[label]

    def leaders(self, weights: np.ndarray) -> list[int]:
        """The classes whose moments may be played under (class,) weights."""
        kept = np.where(self.is_kept, weights.clip(0), -1)
        if weights.min() < -1e-6:
            # A pair that no clip had, such as an elderly run. Its largest weight may be that of a walk.
            distances = ((self.centres - weights @ self.centres) ** 2).sum(1)
            return [int(np.where(kept > 0, distances, np.inf).argmin())]
        return np.flatnonzero(kept >= LEADING * kept.max()).tolist()


class Course:
    def __init__(self, terrain: Map, rng: np.random.Generator) -> None:
        self.map, self.moments, self.rng = terrain, terrain.moments, rng
        # Some wear from the start gives each run its own order.
        stretches = rng.random(len(self.moments) // terrain.horizon + 2)
        self.wear = np.interp(np.arange(len(self.moments)) / terrain.horizon, np.arange(len(stretches)), stretches) / 2
        self.at, self.played, self.unsearched = 0.0, 0, 0

    def begin(self, wanted: Wanted, key: np.ndarray | None) -> None:
        """At the moment most like a (k,) key, or else anywhere that suits the wish."""
        options = []
        for label in self.map.leaders(wanted.weights):
            costs = self._costs(label, wanted)
            if key is None:
                costs -= DEAD_END / 4 * self.rng.gumbel(size=len(costs))
            else:
                costs = costs / 4 + self.map.distances((key - self.map.centres[label]).astype(np.float32), label)
            options.append((costs.min(), self.moments.rows[label].start + costs.argmin()))
        self.at = float(min(options)[1])

    def advance(self, pace: float, wanted: Wanted) -> float | None:
        """Move on by `pace` frames. After a jump, returns where the run would have been."""
        moments = self.moments
        rate = self.map.rate
        now = int(self.at)
        self.at = min(self.at + pace, moments.stops[now] - 1)
        self.wear[max(now + 1 - self.map.horizon, moments.starts[now]) : now + 1] += pace / self.map.horizon
        self.played += 1
        self.unsearched += 1
        is_due = self.played >= SHORTEST * rate and self.unsearched >= SEARCH_EVERY * rate
        if not is_due and self.at + pace < moments.stops[now] - 1:
            return None
        return self._search(wanted)

    def _search(self, wanted: Wanted) -> float | None:
        moments = self.moments
        now = round(self.at)
        staying = np.inf
        options = []
        near = round(SHORTEST * self.map.rate)
        for label in self.map.leaders(wanted.weights):
            rows = moments.rows[label]
            memory = max(FORGETTING * (rows.stop - rows.start), SHORTEST_MEMORY * self.map.rate)
            self.wear[rows] *= np.exp(-self.unsearched / memory)
            costs = self._costs(label, wanted) + self.map.distances(self.map.keys[now], label)
            if label == moments.classes[now]:
                place = now - rows.start
                staying = costs[place]
                # A little way on or back is always alike, and would only stutter.
                nearby = np.clip([now - near, now + near], moments.starts[now], moments.stops[now]) - rows.start
                costs[slice(*nearby)] += 10
            options.append((costs.min(), rows.start + costs.argmin()))
        self.unsearched = 0
        cost, best = min(options)
        margin = MARGIN * max(-1, 1 - 2 * self.played / (RESTLESS * self.map.rate) * self.rng.random())
        if cost + margin >= staying and now < moments.stops[now] - 1:
            return None
        left = self.at
        self.at = float(best)
        self.played = 0
        return left

    def _costs(self, label: int, wanted: Wanted) -> np.ndarray:
        rows = self.moments.rows[label]
        asked = ~np.isnan(wanted.controls)
        costs = self.map.dead_ends[rows] + WEAR * self.wear[rows]
        if asked.any():
            misses = MISMATCH * ((self.map.coming_controls[asked, rows] - wanted.controls[asked, None]) ** 2).sum(0)
            costs += misses / (1 + misses / (MILD_MISMATCH if wanted.is_mild else WORST_MISMATCH))
        return costs
