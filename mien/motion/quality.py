"""How a figure fares in the world: what an animator would notice first."""

from typing import NamedTuple

import numpy as np
from scipy.spatial.distance import cdist

from mien.motion.features import Rig
from mien.motion.routes import flat, route_of, slow

# Seconds. A quicker turn that is taken back is part of the movement.
VEERING = 2.0


class Quality(NamedTuple):
    sliding: float
    """The mean ground speed of the slowest point of the feet."""
    acceleration: float
    jerk: float
    """The mean sizes of the second and the third differences of the joints' places."""
    speed: float
    veering: float
    """Degrees between the extremes of the heading, without the stride's sway."""
    heights: np.ndarray
    """(time, point) of the feet."""
    poses: np.ndarray
    """(time, n) the joints about the hips, as the figure faces. Each counts by the length of its bone."""


def quality(rig: Rig, features: np.ndarray, feet: np.ndarray, rate: float) -> Quality:
    """Of at least four (time, feature) frames. `feet` are joints, and speeds are for one frame."""
    places = rig.clip(features, rate).positions()
    hips = max(rig.carrier, 0)
    sliding = np.abs(np.diff(flat(rig, places[:, feet]), axis=0)).min(1).mean() if len(feet) else np.nan
    changes = [np.linalg.norm(np.diff(places[:, hips:], order, axis=0), axis=2).mean() for order in (2, 3)]
    about = places[:, hips:] - places[:, [hips]]
    speed = np.nan
    veering = np.nan
    if rig.carrier >= 0:
        route = route_of(rig, np.asarray(features))
        about = about @ rig.yaw(route.headings).as_matrix()
        speed = np.abs(np.diff(route.places)).mean()
        veering = np.degrees(np.ptp(slow(route.headings, rate, VEERING)))
    bones = np.linalg.norm([joint.offset for joint in rig.skeleton[hips:]], axis=1, keepdims=True)
    poses = (about * np.sqrt(bones)).reshape(len(places), -1)
    return Quality(sliding, changes[0], changes[1], speed, veering, places[:, feet, rig.up], poses)


def spread(poses: np.ndarray) -> float:
    return float(np.sqrt(poses.var(0).sum()))


def nearest_windows(real: np.ndarray, made: np.ndarray, width: int) -> np.ndarray:
    """For each window of (time, n) real poses, the root mean squared distance to the nearest made one."""
    squares = cdist(real, made, "sqeuclidean")
    width = min(width, len(real), len(made))
    n_real, n_made = np.array(squares.shape) - width + 1
    return np.sqrt(sum(squares[lag : lag + n_real, lag : lag + n_made] for lag in range(width)).min(1) / width)  # type: ignore[union-attr]
