"""Finding the legs from how a figure moves. No joint's name is read."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np
from scipy.spatial.transform import Rotation

from mien.motion.features import Rig
from mien.motion.hips import ancestors, children, descendants
from mien.motion.routes import flat
from mien.motion.skeleton import Clip

# A foot stands, at under this share of the body's speed, in at least this share of the frames.
STANDING, LEAST_SHARE = 0.3, 0.08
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
    """From clips that travel. A leg is a limb whose end is low, and often stands still while the body moves on."""
    skeleton, joints, hinges = rig.skeleton, list[list[int]](), []
    if not clips:
        return Legs(np.zeros((0, 5), int), np.zeros((0, 3)))
    worlds = [clip.in_world() for clip in clips]
    places = np.concatenate([positions for positions, _ in worlds])
    turns = [Rotation.concatenate([world[1][joint] for world in worlds]) for joint in range(len(skeleton))]
    speeds = np.concatenate([np.abs(np.diff(flat(rig, positions), axis=0)) for positions, _ in worlds])
    body, standing = descendants(skeleton, rig.carrier), (speeds < STANDING * speeds[:, [rig.carrier]]).mean(0)
    lows = np.percentile(places[..., rig.up], 20, axis=0)
    ceiling = lows[body].min() + 0.25 * (lows[rig.carrier] - lows[body].min())
    tips = [j for j in body if len(descendants(skeleton, j)) == 1 and lows[j] < ceiling]
    for tip in sorted(tips, key=lambda joint: lows[joint]):
        limb = _limb(rig, places, tip)
        bends = [
            a
            for a, b in pairwise(limb)
            if skeleton[a].axes("rotation") and _swing(places, turns, a, b, skeleton[a].parent) > LEAST_SWING
        ]
        triples = list(zip(bends, bends[1:], [*bends[2:], tip]))
        if not triples or standing[limb].max() < LEAST_SHARE:
            continue
        hip, knee, ankle = max(triples, key=lambda triple: min(_apart(places, *pair) for pair in pairwise(triple)))
        if not any(knee in limb_of_other[:3] for limb_of_other in joints):
            foot = limb[limb.index(ankle) :]
            joints.append([hip, knee, ankle, foot[len(foot) // 2], tip])
            normals = np.cross(places[:, knee] - places[:, hip], places[:, ankle] - places[:, knee])
            hinges.append(_hinge(turns[skeleton[knee].parent].inv() * turns[knee], turns[knee].inv().apply(normals)))
    return Legs(np.array(joints, int).reshape(-1, 5), np.reshape(hinges, (-1, 3)))


def _apart(places: np.ndarray, first: int, second: int) -> float:
    return float(np.linalg.norm(places[:, first] - places[:, second], axis=1).mean())


def _limb(rig: Rig, places: np.ndarray, tip: int) -> list[int]:
    """The joints from the trunk down to the tip. Toes that branch near the tip are no trunk."""
    limb, reach = [tip], _apart(places, tip, rig.carrier)
    for joint in ancestors(rig.skeleton, tip):
        others = [j for c in children(rig.skeleton, joint) if c != limb[0] for j in descendants(rig.skeleton, c)]
        if joint == rig.carrier or any(_apart(places, joint, other) > 0.55 * reach for other in others):
            break
        limb.insert(0, joint)
    return limb


def _swing(places: np.ndarray, turns: list[Rotation], joint: int, child: int, parent: int) -> float:
    bones = turns[parent].inv().apply(places[:, child] - places[:, joint])
    return float(np.sqrt(bones.var(0).sum()) / (np.linalg.norm(bones, axis=1).mean() + 1e-6))


def _hinge(local: Rotation, normals: np.ndarray) -> np.ndarray:
    axis = np.linalg.svd((local.mean().inv() * local).as_rotvec(), full_matrices=False)[2][0]
    return axis * (1 if (normals @ axis).sum() >= 0 else -1)
