"""A simple walking figure in three styles, for examples."""

from typing import NamedTuple

import numpy as np

from mien.data.randomness import Seed, numpy_generator
from mien.data.sequences import Sequences
from mien.motion.channels import from_channels
from mien.motion.features import Rig
from mien.motion.skeleton import SLIDES, TURNS, Clip, Joint, Skeleton

FRAME_RATE = 30.0


class Gait(NamedTuple):
    """Strides a second, then angles in degrees."""

    cadence: float
    stride: float
    knee_lift: float
    crouch: float
    lean: float
    arm_swing: float
    elbow: float


GAITS = {
    "march": Gait(1.1, 32, 75, 0, -4, 55, 15),
    "sneak": Gait(0.65, 20, 45, 32, 35, 6, 95),
    "stroll": Gait(0.85, 22, 45, 3, 3, 18, 20),
}


def _skeleton() -> Skeleton:
    joints = [Joint("Hips", -1, (0, 0, 0), (*SLIDES, *TURNS))]

    def chain(parent: int, *links: tuple[str, tuple[float, float, float]]) -> None:
        for name, offset in links:
            joints.append(Joint(name, parent, offset, TURNS if name else (), not name))
            parent = len(joints) - 1

    chain(0, ("Spine", (0, 10, 0)), ("Neck", (0, 45, 0)), ("", (0, 20, 0)))
    for side, x in (("Left", 1), ("Right", -1)):
        chain(1, (f"{side}Arm", (18 * x, 42, 0)), (f"{side}Elbow", (0, -28, 0)), ("", (0, -27, 0)))
    for side, x in (("Left", 1), ("Right", -1)):
        leg = (f"{side}Thigh", (9 * x, 0, 0)), (f"{side}Knee", (0, -44, 0)), (f"{side}Foot", (0, -43, 0))
        chain(0, *leg, ("", (0, -4, 15)))
    return tuple(joints)


def _walk(gait: Gait, n_frames: int, rng: np.random.Generator) -> Clip:
    time = np.arange(n_frames) / FRAME_RATE

    def wander(size: float) -> np.ndarray:
        return size * np.sin(rng.uniform(0.3, 1.5, 3) * time[:, None] + rng.uniform(0, 7, 3)).mean(1)

    phase = rng.uniform(0, 7) + 2 * np.pi * np.cumsum(gait.cadence * (1 + wander(0.08))) / FRAME_RATE
    pitch = {"Spine": gait.lean + 2 * np.sin(2 * phase) + wander(3), "Neck": -0.6 * gait.lean + wander(6)}
    for side, side_phase in (("Left", phase), ("Right", phase + np.pi)):
        thigh = -gait.crouch - 5 - gait.stride * (1 + wander(0.1)) * np.sin(side_phase)
        knee = 1.8 * gait.crouch + 5 + gait.knee_lift * ((1 + np.cos(side_phase + 0.3)) / 2) ** 3
        arm = gait.arm_swing * (1 + wander(0.2)) * np.sin(side_phase) - gait.lean
        pitch |= {f"{side}Thigh": thigh, f"{side}Knee": knee, f"{side}Foot": -0.7 * (thigh + knee)}
        pitch |= {f"{side}Arm": arm, f"{side}Elbow": -gait.elbow + 8 * np.sin(side_phase)}
    skeleton = _skeleton()
    turning = [joint.name for joint in skeleton if joint.channels]
    angles = np.zeros((n_frames, len(turning), 3))
    for name, angle in pitch.items():
        angles[:, turning.index(name), 1] = angle + rng.normal(0, 0.1, n_frames)
    angles[:, 0, 2] = rng.uniform(0, 360) + wander(15)
    clip = from_channels(skeleton, np.c_[np.zeros((n_frames, 3)), angles.reshape(n_frames, -1)], FRAME_RATE)
    # The lower foot stays where it is, and the body moves over it.
    feet = clip.positions()[:, [index for index, joint in enumerate(skeleton) if joint.name.endswith("Foot")]]
    support = 1 / (1 + np.exp(6 * np.cos(phase)[:, None] * [1, -1]))[..., None]
    clip.translations[1:, 0] = -(np.diff(feet, axis=0) * support[1:]).sum(1).cumsum(0)
    clip.translations[:, 0, 1] = 4 - (feet * support).sum(1)[:, 1]
    return clip


def walking_figures(n_clips: int = 2, seconds: float = 12.0, random_state: Seed = 0) -> Sequences:
    """Simulate walks in the styles march, sneak and stroll.

    Args:
        n_clips: Clips of each style.
        seconds: The length of each, at 30 frames a second.
        random_state: The same seed gives the same result.

    Returns:
        Labelled (time, channel) motion, as `read_sequences` would give it.
    """
    rng = numpy_generator(random_state)
    labels = [style for style in GAITS for _ in range(n_clips)]
    clips = [_walk(GAITS[style], round(seconds * FRAME_RATE), rng) for style in labels]
    rig = Rig.of(clips)
    ids = [f"{style}_{index % n_clips + 1}" for index, style in enumerate(labels)]
    return Sequences([rig.features(clip) for clip in clips], ids, list(labels), layout=rig.layout(FRAME_RATE))
