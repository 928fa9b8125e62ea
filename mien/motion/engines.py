"""What game engines expect of a clip: a loop that ends on its first pose, and the travel on the root."""

import numpy as np
from scipy.spatial.transform import Rotation

from mien.motion.features import Rig
from mien.motion.hips import ancestors, children
from mien.motion.routes import flat, slow_drift, solid
from mien.motion.skeleton import Clip


def closed(clip: Clip) -> Clip:
    """Any miss between the last pose and the first is spread over the clip. The travel and the turn stay."""
    rig = Rig.of([clip], clip.up)
    clip = clip.copy()
    share = np.linspace(0, 1, len(clip))[:, None]
    trunk = [rig.carrier, *ancestors(clip.skeleton, rig.carrier)]
    for joint in range(len(clip.skeleton)):
        miss = clip.translations[0, joint] - clip.translations[-1, joint]
        clip.translations[:, joint] += share * miss * (np.arange(3) == rig.up if joint in trunk else 1)
        if joint not in trunk:
            turns = clip.rotation(joint)
            closing = Rotation.from_rotvec(share * (turns[-1].inv() * turns[0]).as_rotvec())
            clip.rotations[:, joint] = (turns * closing).as_quat()
    return clip


def with_root_motion(clip: Clip) -> Clip | None:
    """The same motion, with its smooth route on the joint above the hips. None if no joint there can carry it."""
    rig = Rig.of([clip], clip.up)
    helpers = ancestors(clip.skeleton, rig.carrier)
    free = [joint for joint in helpers if len(clip.skeleton[joint].channels) == 6]
    if not free or len(clip.skeleton[rig.carrier].channels) < 6:
        return None
    places, turns = clip.in_world()
    route, headings = rig.route_of(clip)
    moved = clip.copy()
    ground, headings = (_smooth(part, clip.frame_rate) for part in (flat(rig, route), headings))
    root = free[-1]
    moved.rotations[:, helpers] = [0, 0, 0, 1]
    moved.rotations[:, root] = rig.yaw(headings - headings[0]).as_quat()
    moved.translations[:, root] += solid(rig, ground - flat(rig, moved.positions()[:, root]))
    under, above = moved.in_world()
    for helper in helpers:
        for joint in set(children(clip.skeleton, helper)).difference(helpers):
            if len(clip.skeleton[joint].channels) == 6:
                moved.translations[:, joint] = above[helper].inv().apply(places[:, joint] - under[:, helper])
                moved.rotations[:, joint] = (above[helper].inv() * turns[joint]).as_quat()
    return moved


def _smooth(values: np.ndarray, rate: float) -> np.ndarray:
    """Without the stride's sway, and through the first and the last value, so that a loop stays closed."""
    line = slow_drift(values, rate)
    return line + np.linspace(values[0] - line[0], values[-1] - line[-1], len(values))
