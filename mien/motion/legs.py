"""Finding the legs from how a figure moves. No joint's name is read."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.motion.features import Rig
from mien.motion.hips import ancestors, children, descendants
from mien.motion.routes import flat
from mien.motion.skeleton import Clip, Skeleton

# A foot stands, at under this share of the body's speed, in at least this share of the frames.
STANDING, LEAST_SHARE = 0.3, 0.08
# Hips' heights a second. A body that stays where it is counts as this quick.
LEAST_SPEED = 0.5
# Radians. A joint that swings its bone less than this, such as a twist joint, is part of a longer bone.
LEAST_SWING = 0.05


class Legs(NamedTuple):
    joints: np.ndarray
    """(leg, 5): hip, knee, ankle, and two more points of the foot, which may repeat."""
    hinges: np.ndarray
    """(leg, 3): the axis that bends the knee further, in the knee's own frame."""

    @property
    def feet(self) -> np.ndarray:
        """(leg, 3) joints that may touch the ground."""
        return self.joints[:, 2:]


def find_legs(rig: Rig, clips: list[Clip]) -> Legs:
    """A leg is a limb whose end is low, and often stands still."""
    skeleton = rig.skeleton
    joints = list[list[int]]()
    hinges = []
    if not clips:
        return Legs(np.zeros((0, 5), int), np.zeros((0, 3)))
    worlds = [clip.in_world() for clip in clips]
    places = np.concatenate([positions for positions, _ in worlds])
    turns = [Rotation.concatenate([world[1][joint] for world in worlds]) for joint in range(len(skeleton))]
    speeds = np.concatenate([np.abs(np.diff(flat(rig, positions), axis=0)) for positions, _ in worlds])
    height = np.median(places[:, rig.carrier, rig.up] - places[:, rig.carrier :, rig.up].min(1))
    standing = (speeds < STANDING * speeds[:, [rig.carrier]].clip(LEAST_SPEED * height / clips[0].frame_rate)).mean(0)
    for tip in low_tips(rig, places):
        limb = _limb(rig, places, tip)
        bones = [(top, end) for top, end in pairwise(limb) if skeleton[top].axes("rotation")]
        swings = {top: _swing(places, turns, top, end, skeleton[top].parent) for top, end in bones}
        # In a bow or an idle, no joint of a leg may swing much.
        least = min(LEAST_SWING, 0.2 * max(swings.values(), default=0))
        bends = [joint for joint, swing in swings.items() if swing > least]
        bends = bends if len(bends) > 1 else list(swings)
        triples = list(zip(bends, bends[1:], [*bends[2:], tip]))
        if not triples or standing[limb].max() < LEAST_SHARE:
            continue
        hip, knee, ankle = max(triples, key=lambda triple: min(_apart(places, *pair) for pair in pairwise(triple)))
        if not any(knee in limb_of_other[:3] for limb_of_other in joints):
            foot = limb[limb.index(ankle) :]
            joints.append([hip, knee, ankle, foot[len(foot) // 2], tip])
            hinges.append(hinge_of(skeleton, places, turns, hip, knee, ankle))
    return Legs(np.array(joints, int).reshape(-1, 5), np.reshape(hinges, (-1, 3)))


def low_tips(rig: Rig, places: np.ndarray) -> list[int]:
    """The ends of the body that are often near the floor, lowest first. `places` is (time, joint, 3)."""
    body = descendants(rig.skeleton, rig.carrier)
    lows = np.percentile(places[..., rig.up], 10, axis=0)
    ceiling = lows[body].min() + 0.35 * (lows[rig.carrier] - lows[body].min())
    tips = [joint for joint in body if len(descendants(rig.skeleton, joint)) == 1 and lows[joint] < ceiling]
    return sorted(tips, key=lambda joint: lows[joint])


def leg_lengths(places: np.ndarray, legs: Legs) -> np.ndarray:
    """(leg,) from the hip over the knee to the ankle."""
    return np.linalg.norm(np.diff(places[0, legs.joints[:, :3]], axis=1), axis=2).sum(1)


def _apart(places: np.ndarray, first: int, second: int) -> float:
    return float(np.linalg.norm(places[:, first] - places[:, second], axis=1).mean())


def _limb(rig: Rig, places: np.ndarray, tip: int) -> list[int]:
    """The joints from the trunk down to the tip. Toes that branch near the tip are no trunk."""
    limb = [tip]
    reach = _apart(places, tip, rig.carrier)
    for joint in ancestors(rig.skeleton, tip):
        others = [j for c in children(rig.skeleton, joint) if c != limb[0] for j in descendants(rig.skeleton, c)]
        if joint == rig.carrier or any(_apart(places, joint, other) > 0.55 * reach for other in others):
            break
        limb.insert(0, joint)
    return limb


def _swing(places: np.ndarray, turns: list[Rotation], joint: int, child: int, parent: int) -> float:
    bones = turns[parent].inv().apply(places[:, child] - places[:, joint])
    return float(np.sqrt(bones.var(0).sum()) / (np.linalg.norm(bones, axis=1).mean() + 1e-6))


def hinge_of(
    skeleton: Skeleton, places: np.ndarray, turns: list[Rotation], hip: int, knee: int, ankle: int
) -> np.ndarray:
    """The axis that bends a knee further, in its own frame, from the joints' places and turns in the world."""
    normals = turns[knee].inv().apply(np.cross(places[:, knee] - places[:, hip], places[:, ankle] - places[:, knee]))
    local = turns[skeleton[knee].parent].inv() * turns[knee]
    vectors = (local.mean().inv() * local).as_rotvec()
    # A knee that hardly moves still shows its axis by the way that it is bent.
    bent = LEAST_SWING * normals / (np.linalg.norm(normals, axis=1, keepdims=True) + 1e-12)
    axis = np.linalg.svd(np.r_[vectors, bent], full_matrices=False)[2][0]
    return axis * (1 if (normals @ axis).sum() >= 0 else -1)
