"""Two-bone inverse kinematics that does not snap a knee straight."""

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from mien.motion.skeleton import Clip

# Radians of bend. Near a straight leg a small change of reach takes a large one of angle, so under this it is eased.
NEARLY_STRAIGHT = 0.25


def reach(
    clip: Clip, world: tuple[np.ndarray, list[Rotation]], joints: np.ndarray, hinge: np.ndarray, target: np.ndarray
) -> None:
    """Turn a leg's joints in `clip`, so that the ankle nears (time, 3) `target` and the foot keeps its tilt."""
    places, turns = world
    hip, knee, ankle = joints[:3]
    thigh = places[:, knee] - places[:, hip]
    shin = places[:, ankle] - places[:, knee]
    axis = turns[knee].apply(hinge)
    wanted = target - places[:, hip]
    # About the hinge, the squared reach is fixed + 2 size cos(bend).
    level = _dot(thigh, axis) * _dot(shin, axis)
    cosine = _dot(thigh, shin) - level
    sine = _dot(axis, np.cross(thigh, shin))
    size = np.hypot(cosine, sine) + 1e-12
    bend = np.arctan2(sine, cosine)
    slack = 1 - (_dot(wanted, wanted) - _dot(thigh, thigh) - _dot(shin, shin) - 2 * level) / (2 * size)
    change = _eased(slack) - _eased(1 - np.cos(bend))
    bent = Rotation.from_rotvec(gaussian_filter1d(change, clip.frame_rate / 45, mode="nearest")[:, None] * axis)
    leg = thigh + bent.apply(shin)
    normal = np.cross(leg, wanted)
    real_part = np.sqrt(_dot(leg, leg) * _dot(wanted, wanted)) + _dot(leg, wanted) + 1e-12
    swung = Rotation.from_quat(np.c_[normal, real_part])
    for joint, above, new_turn in ((hip, None, swung), (knee, swung, swung * bent), (ankle, swung * bent, None)):
        if clip.skeleton[joint].axes("rotation"):
            parent = turns[clip.skeleton[joint].parent]
            parent = parent if above is None else above * parent
            turn = turns[joint] if new_turn is None else new_turn * turns[joint]
            clip.rotations[:, joint] = (parent.inv() * turn).as_quat()


def _eased(slack: np.ndarray) -> np.ndarray:
    """The bend whose 1 - cosine is `slack`. Below `NEARLY_STRAIGHT` it only tends to zero."""
    least = 1 - np.cos(NEARLY_STRAIGHT)
    tail = NEARLY_STRAIGHT * np.exp((slack - least).clip(max=0) / (NEARLY_STRAIGHT * np.sin(NEARLY_STRAIGHT)))
    return np.where(slack > least, np.arccos(1 - slack.clip(0, 2)), tail)


def _dot(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.einsum("ti,ti->t", first, second)
