"""What the classifiers read of the channels. Tracked points become speeds and distances."""

from itertools import combinations

import numpy as np
from scipy.ndimage import uniform_filter1d

from guides.learned import Learned

# Each point is measured against this many of the next, which are its neighbours in a body's usual order.
N_NEIGHBOURS = 2
STILL = 1e-3


class Signals(Learned):
    """From (time, channel) values without gaps to standardised (time, signal) ones.

    The (channel, column) `units` and the (column,) `origin` give the user's columns, among which the points have
    their (point, 2) `places`. `size` is the usual distance between neighbouring points, and `animals` numbers each
    point's animal. Without points, `units` picks the channels that are read, or is empty for all.
    """

    names = ("units", "origin", "places", "size", "centre", "gains", "animals")

    @classmethod
    def learn(
        cls, pieces: list[np.ndarray], units: np.ndarray, origin: np.ndarray, places: np.ndarray, animals: np.ndarray
    ) -> "Signals":
        """`places` may be empty."""
        signals = cls()
        signals.hold(units=units)
        if len(places):
            size = np.median(distances((np.concatenate(pieces) @ units + origin)[:, places])) or 1.0
            signals.hold(origin=origin, places=places, size=np.array(size), animals=animals)
        rows = np.concatenate(list(map(signals._unscaled, pieces)))
        centre = rows.mean(0)
        spread = rows.std(0)
        signals.hold(centre=centre, gains=1 / np.where(spread > 1e-9 * np.abs(centre), spread, np.inf))
        return signals

    @property
    def width(self) -> int:
        return len(self.array("centre"))

    @property
    def has_points(self) -> bool:
        return bool(self.array("places").size)

    @property
    def left_out(self) -> np.ndarray:
        """The places of the channels that are not read."""
        units = self.array("units")
        return np.flatnonzero(~units.any(1) if units.size else [])

    def forward(self, values: np.ndarray) -> np.ndarray:
        return ((self._unscaled(values) - self.array("centre")) * self.array("gains")).astype(np.float32)

    def _unscaled(self, values: np.ndarray) -> np.ndarray:
        if not self.has_points:
            return values @ self.array("units") if self.array("units").size else values
        units, origin, places, size = map(self.array, self.names[:4])
        values = values @ units + origin
        animals = self.array("animals")
        signals = pose_signals(values, places, float(size))
        return np.c_[signals, between_animals(values[:, places], animals) / size] if animals.any() else signals


def pose_signals(values: np.ndarray, places: np.ndarray, size: float) -> np.ndarray:
    """Speeds and distances in body `size`s, in place of the (point, 2) channels of (time, channel) values."""
    points = values[:, places]
    steps = np.diff(uniform_filter1d(points, 3, 0), axis=0, prepend=points[:1])
    speeds = np.linalg.norm(steps, axis=-1) / size
    speeds = np.log(np.c_[speeds, np.median(speeds, 1)] + STILL)
    return np.c_[speeds, distances(points) / size, np.delete(values, places.ravel(), 1)]


def distances(points: np.ndarray) -> np.ndarray:
    """(time, pair) between neighbours among (time, point, 2) places."""
    pairs = [points[:, apart:] - points[:, :-apart] for apart in range(1, N_NEIGHBOURS + 1)]
    return np.linalg.norm(np.concatenate(pairs, 1), axis=-1)


def between_animals(points: np.ndarray, animals: np.ndarray) -> np.ndarray:
    """(time, distance) from (time, point, 2): for each two animals, among their first points, middles and last."""
    bodies = [points[:, animals == animal] for animal in np.unique(animals)]
    marks = [np.stack([body[:, 0], body.mean(1), body[:, -1]], 1) for body in bodies]
    pairs = [first[:, :, None] - second[:, None] for first, second in combinations(marks, 2)]
    return np.linalg.norm(np.concatenate(pairs, 1), axis=-1).reshape(len(points), -1)
