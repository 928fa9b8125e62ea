"""How long a motion file's unit is. BVH does not say."""

import numpy as np

from mien.motion.hips import descendants, find_hips
from mien.motion.skeleton import Clip

# For metres, centimetres, millimetres and inches: the sizes in metres at which a figure is believed to use them.
UNITS = {1.0: (0.4, 4.0), 0.01: (0.9, 4.0), 0.001: (0.9, 4.0), 0.0254: (1.3, 2.2)}
PERSON = 1.7


def metres_per_unit(clip: Clip) -> float:
    """A common unit that gives the figure a likely size, or else the one that makes it as tall as a person."""
    sample = clip[:: 1 + len(clip) // 100]
    body = descendants(clip.skeleton, hips) if (hips := find_hips([sample])) >= 0 else slice(None)
    size = float(np.ptp(sample.positions()[:, body], axis=1).max(1).mean()) or PERSON
    return next((unit for unit, (low, high) in UNITS.items() if low <= unit * size <= high), PERSON / size)
