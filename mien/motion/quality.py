"""How a figure fares in the world: what an animator would notice first."""

from typing import NamedTuple

import numpy as np

from mien.motion.features import Rig
from mien.motion.routes import flat, route_of, slow_drift


class Quality(NamedTuple):
    sliding: float
    """The mean ground speed of the slowest point of the feet."""
    jerk: float
    """The mean size of the third differences of the joints' places."""
    speed: float
    veering: float
    """Degrees between the extremes of the heading, without the stride's sway."""
    heights: np.ndarray
    """(time, point) of the feet."""


def quality(rig: Rig, features: np.ndarray, feet: np.ndarray, rate: float) -> Quality:
    """Of at least four (time, feature) frames. `feet` are joints, and speeds are for one frame."""
    places, route = rig.clip(features, rate).positions(), route_of(rig, features)
    sliding = np.abs(np.diff(flat(rig, places[:, feet]), axis=0)).min(1).mean() if len(feet) else np.nan
    jerk = np.linalg.norm(np.diff(places[:, rig.carrier :], 3, axis=0), axis=2).mean()
    veering = np.degrees(np.ptp(slow_drift(route.headings, rate)))
    return Quality(sliding, jerk, np.abs(np.diff(route.places)).mean(), veering, places[:, feet, rig.up])
