"""How long a motion file's unit is. BVH does not say."""

import numpy as np

from mien.motion.skeleton import Clip
from mien.motion.up import body_of

# For metres, centimetres, millimetres and inches: the spans in metres at which a figure is believed to use them.
UNITS = {1.0: (0.5, 5.0), 0.01: (1.1, 5.0), 0.001: (1.1, 5.0), 0.0254: (1.6, 2.8)}
# A person's bones from a toe to a fingertip.
PERSON = 2.2


def metres_per_unit(clip: Clip) -> float:
    """A common unit that gives the figure a likely size, or else the one that makes it as large as a person.

    Only the skeleton counts, so all clips of one figure get the same.
    """
    reach = np.zeros(len(clip.skeleton))
    span = 0.0
    for index in body_of(clip.skeleton)[:0:-1]:
        parent = clip.skeleton[index].parent
        length = reach[index] + np.linalg.norm(clip.skeleton[index].offset)
        span = max(span, reach[parent] + length)
        reach[parent] = max(reach[parent], length)
    return next((unit for unit, (low, high) in UNITS.items() if low <= unit * span <= high), PERSON / (span or PERSON))
