"""Tracked points, as DeepLabCut and SLEAP name them: nose_x and nose_y, perhaps with nose_likelihood."""

import re
from collections.abc import Sequence

import numpy as np
from scipy.ndimage import uniform_filter1d

FEWEST_POINTS = 3
# DeepLabCut's own cut-off. SLEAP's scores run lower, and it leaves out the points that it doubts.
LEAST = {"likelihood": 0.6, "score": 0.2}
# Each point is measured against this many of the next, which are its neighbours in a body's usual order.
N_NEIGHBOURS = 2
STILL = 1e-3


def points_of(columns: Sequence[str]) -> list[dict[str, int]]:
    """For each point, the places of its "x", its "y" and any key of `LEAST`. Axes with a z are a sensor's."""
    found: dict[str, dict[str, int]] = {}
    for place, name in enumerate(columns):
        if match := re.fullmatch(r"(.+)[ _.](x|y|z|likelihood|score)", name, re.IGNORECASE):
            found.setdefault(match[1], {})[match[2].lower()] = place
    points = [point for point in found.values() if {"x", "y"} <= point.keys() and "z" not in point]
    return points if len(points) >= FEWEST_POINTS else []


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
