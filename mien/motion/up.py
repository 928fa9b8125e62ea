"""Which way is up. BVH does not say, and a figure may well be longer than it is tall."""

import numpy as np

from mien.motion.hips import children, descendants
from mien.motion.skeleton import Clip, Skeleton

# As shares of the figure's size: how near the floor a tip touches it, and how near zero a file's floor is.
TOUCHING, AT_ZERO = 0.04, 0.08
# Odds in favour of a floor at zero, and of Y, which most tools write.
ZERO_ODDS, Y_ODDS = 3.0, 1.5


def up_axis(clips: list[Clip]) -> int:
    """1 for Y or 2 for Z. Along it the lowest point stays put, several tips rest there, and the figure has height."""
    skeleton = clips[0].skeleton
    body = body_of(clips[0].skeleton)
    places = [clip[:: 1 + len(clip) // 200].positions()[:, body] for clip in clips]
    tips = [len(descendants(skeleton, joint)) == 1 for joint in body]
    extent = np.mean([np.ptp(positions, axis=1).mean(0) for positions in places], 0)
    size = extent.max() + 1e-12
    lowest = [positions.min(1) for positions in places]
    wobble = np.mean([np.ptp(np.percentile(heights, [10, 60], axis=0), axis=0) for heights in lowest], 0)
    are_low = (clip_places[:, tips] < clip_places.min(1, keepdims=True) + TOUCHING * size for clip_places in places)
    touching = np.mean([is_low.sum(1).mean(0) for is_low in are_low], 0)
    at_zero = np.mean([np.abs(np.median(heights, 0)) < AT_ZERO * size for heights in lowest], 0)
    score = np.sqrt(touching.clip(1)) * extent / (wobble + TOUCHING * size) * ZERO_ODDS**at_zero
    return 2 if score[2] > Y_ODDS * score[1] else 1


def body_of(skeleton: Skeleton) -> list[int]:
    """The joints from the first that has two limbs. Those above it only carry the figure."""

    def n_limbs(joint: int) -> int:
        return sum(len(descendants(skeleton, child)) > 2 for child in children(skeleton, joint))

    return sorted(descendants(skeleton, next((joint for joint in range(len(skeleton)) if n_limbs(joint) > 1), 0)))


def up_of(clip: Clip) -> int:
    return clip.up or up_axis([clip])
