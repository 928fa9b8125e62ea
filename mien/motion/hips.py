"""Which joint is the figure's hips. Exporters put its travel on that joint, or on a helper above it."""

import numpy as np

from mien.motion.skeleton import Clip, Skeleton

STILL = 1e-6


def children(skeleton: Skeleton, joint: int) -> list[int]:
    """The joints directly below, without end sites. Those of -1 are the roots."""
    return [index for index, other in enumerate(skeleton) if other.parent == joint and not other.is_end]


def ancestors(skeleton: Skeleton, joint: int) -> list[int]:
    """The joints above, nearest first."""
    parent = skeleton[joint].parent if joint >= 0 else -1
    return [] if parent < 0 else [parent, *ancestors(skeleton, parent)]


def descendants(skeleton: Skeleton, joint: int) -> range:
    """The joint and all below it, which follow it in depth-first order."""
    later = range(joint + 1, len(skeleton))
    return range(joint, next((index for index in later if skeleton[index].parent < joint), len(skeleton)))


def find_hips(clips: list[Clip]) -> int:
    """The joint where the body branches, or -1 if nothing lets the figure travel and turn."""
    skeleton = clips[0].skeleton

    def largest(joints: list[int]) -> int:
        return max(joints, key=lambda joint: len(descendants(skeleton, joint)))

    trunk = [largest(children(skeleton, -1))]
    while below := children(skeleton, trunk[-1]):
        body = largest(below)
        branches = any(len(children(skeleton, joint)) > 1 for joint in descendants(skeleton, body))
        free = all(len(skeleton[joint].channels) == 6 for joint in below)
        if not (branches and len(below) == 1) and not (free and _carries(clips, trunk[-1], body)):
            break
        trunk.append(body)
    turning = [joint for joint in trunk if len(skeleton[joint].axes("rotation")) == 3]
    return turning[-1] if turning and mover(skeleton, turning[-1]) >= 0 else -1


def mover(skeleton: Skeleton, hips: int) -> int:
    """The joint whose channels hold the travel in a written file: the hips, or the nearest above that can."""
    return next((j for j in (hips, *ancestors(skeleton, hips)) if len(skeleton[j].axes("position")) == 3), -1)


def _carries(clips: list[Clip], helper: int, body: int) -> bool:
    """Whether a joint keeps its height and never tilts, while the one below it moves against it."""
    level = all(
        np.ptp(clip.translations[:, helper], axis=0)[1:].min() < STILL
        and np.ptp(clip.rotation(helper).as_matrix(), axis=0).max(1).min() < STILL
        for clip in clips
    )
    return level and any(np.ptp(clip.translations[:, body], axis=0).max() > STILL for clip in clips)
