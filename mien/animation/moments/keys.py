"""What makes two moments alike: where the joints are, and where they are going. No later frame is read."""

import numpy as np
from sklearn.utils.extmath import randomized_svd

from mien.data.schema import Schema
from mien.motion.features import Rig
from mien.motion.gait import Gait
from mien.motion.routes import flat, route_of

N_KEYS = 40
# Seconds. A velocity counts as the distance that it covers in this time.
AHEAD = 0.2
# A miss at a foot shows as sliding, so it counts this many times.
FEET = 2.0
# A twist moves no joint. A radian of it counts as this share of the figure's size.
TWIST = 0.05


def described(schema: Schema, gait: Gait | None, frames: np.ndarray) -> np.ndarray:
    """(time, description) from (time, channel) frames without gaps."""
    frames = np.asarray(frames, float)
    rate = schema.layout.frame_rate or 30
    earlier = (np.arange(len(frames)) - 2).clip(0)
    later = (earlier + 2).clip(max=len(frames) - 1)
    if not gait:
        values = schema.encode(frames)
        return np.c_[values, values[later] - values[earlier]]
    rig = Rig.from_layout(schema.layout)
    places = rig.clip(frames, rate).positions()[:, rig.carrier :]
    route = route_of(rig, frames)
    ground = flat(rig, places)
    heights = places[..., rig.up]
    facing = np.exp(-1j * route.headings)[:, None]
    # Joints count by the length of their bones, so that thirty of the fingers do not outvote the legs.
    bones = np.array([np.linalg.norm(joint.offset) for joint in rig.skeleton])
    bones[: rig.carrier + 1] = 0
    bones[rig.carrier] = bones.max() or 1
    bones[gait.legs.feet] = np.maximum(FEET * bones[gait.legs.feet], bones.max() / FEET)
    weights = np.sqrt(bones[rig.carrier :] / bones.sum())
    reach = AHEAD * rate / 2
    level = np.c_[(ground - route.places[:, None]) * facing, reach * (ground[later] - ground[earlier]) * facing]
    parts = np.c_[level.real, level.imag, heights, reach * (heights[later] - heights[earlier])] * np.tile(weights, 6)
    turning = np.repeat([kind == "rotation" for _, kind in rig.parts], 3)
    return np.c_[parts, frames[:, turning] * TWIST * bones.sum() / turning.sum() ** 0.5 / 4]


def principal_axes(descriptions: list[np.ndarray]) -> np.ndarray:
    """(description, k) from each class's (moment, description). Every class counts the same."""
    centred = [description - description.mean(0) for description in descriptions]
    scaled = np.concatenate([description / (np.linalg.norm(description) + 1e-12) for description in centred])
    return randomized_svd(scaled, min(N_KEYS, *scaled.shape), random_state=0)[2].T
