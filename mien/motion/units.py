"""How long a motion file's unit is, and which way is up. BVH says neither."""

import numpy as np

from mien.motion.hips import children, descendants
from mien.motion.skeleton import Clip, Skeleton, up_axis

# For metres, centimetres, millimetres and inches: the spans in metres at which a figure is believed to use them.
UNITS = {1.0: (0.5, 5.0), 0.01: (1.1, 5.0), 0.001: (1.1, 5.0), 0.0254: (1.6, 2.8)}
# A person's bones from a toe to a fingertip.
PERSON = 2.2


def metres_per_unit(clip: Clip) -> float:
    """A common unit that gives the figure a likely size, or else the one that makes it as large as a person.

    Only the skeleton counts, so all clips of one figure get the same.
    """
    reach, span = np.zeros(len(clip.skeleton)), 0.0
    for index in _body(clip.skeleton)[:0:-1]:
        parent, own = clip.skeleton[index].parent, reach[index] + np.linalg.norm(clip.skeleton[index].offset)
        span, reach[parent] = max(span, reach[parent] + own), max(reach[parent], own)
    return next((unit for unit, (low, high) in UNITS.items() if low <= unit * span <= high), PERSON / (span or PERSON))


def up_of(clip: Clip) -> int:
    return up_axis([clip[:: 1 + len(clip) // 100].positions()[:, _body(clip.skeleton)]])


def _body(skeleton: Skeleton) -> list[int]:
    """The joints from the first that has two limbs. Those above it only carry the figure."""

    def n_limbs(joint: int) -> int:
        return sum(len(descendants(skeleton, child)) > 2 for child in children(skeleton, joint))

    return sorted(descendants(skeleton, next((joint for joint in range(len(skeleton)) if n_limbs(joint) > 1), 0)))
