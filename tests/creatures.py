"""Figures other than the built-in walker, and other ways to rig it."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.spatial.transform import Rotation

from mien.motion.skeleton import Clip, Joint

TURNS = ("Zrotation", "Xrotation", "Yrotation")
FREE = ("Xposition", "Yposition", "Zposition", *TURNS)


def crawler(n_pairs=4, n_frames=96, travels=True):
    """A flat, wide figure whose legs take turns. A standing foot moves back as fast as the body moves on."""
    joints, time = [Joint("body", -1, (0, 0, 0), FREE)], np.arange(n_frames)
    for pair in range(n_pairs):
        for side in (1, -1):
            offsets = (2 * side, 0, 4 * pair - 2 * (n_pairs - 1)), (6 * side, 3, 0), (5 * side, -7, 0), (side, -1, 0)
            for link, offset in enumerate(offsets):
                name = f"leg{len(joints)}" * (link < 3)
                joints.append(Joint(name, len(joints) - 1 if link else 0, offset, TURNS * (link < 3), link == 3))
    clip = Clip.at_rest(tuple(joints), n_frames, 30.0)
    for leg in range(2 * n_pairs):
        side, phase = 1 - 2 * (leg % 2), (time / 24 + (leg // 2 + leg) % 2 / 2) % 1
        ahead, lift = 3 * (np.abs(4 * phase - 2) - 1), -0.25 * np.sin(2 * np.pi * phase).clip(max=0)
        angles = np.c_[-side * np.arcsin(ahead / 12), side * lift]
        clip.rotations[:, 1 + 4 * leg] = Rotation.from_euler("YZ", angles).as_quat()
    clip.translations[:, 0] = np.c_[0 * time, 0 * time + 5, time / 2 * travels]
    return clip


def tilted(clip, degrees=90, unit=1.0):
    """With Z up, and in another unit."""
    matrix = Rotation.from_euler("x", degrees, degrees=True).as_matrix().T
    skeleton = tuple(replace(joint, offset=tuple(unit * np.array(joint.offset) @ matrix)) for joint in clip.skeleton)
    rotations = np.concatenate([clip.rotations[..., :3] @ matrix, clip.rotations[..., 3:]], 2)
    return Clip(skeleton, unit * clip.translations @ matrix, rotations, clip.frame_rate)


def rerigged(skeleton, droop):
    """The walker at rest without its names, with longer arms that are `droop` degrees below a T, and a free root."""
    joints, angle = [Joint("ground", -1, (0, 0, 0), FREE)], np.radians(droop)
    for index, joint in enumerate(skeleton):
        offset, above = np.array(joint.offset, float) + [0, 91 * (index == 0), 0], skeleton[joint.parent].name
        if "Arm" in above or "Elbow" in above:
            offset = 35 * np.array([np.cos(angle) * (1 if "Left" in above else -1), -np.sin(angle), 0])
        joints.append(
            replace(joint, name=f"j{index}" * bool(joint.name), parent=joint.parent + 1, offset=tuple(offset))
        )
    return Clip.at_rest(tuple(joints), 1, 30.0)


def shuffler(n_frames=300):
    """Six legs that dance on the spot. The body sways and turns, and the feet stay low and drag."""
    clip = crawler(3, n_frames, travels=False)
    rng = np.random.default_rng(0)
    waves = gaussian_filter1d(rng.standard_normal((n_frames, 10)), 5, axis=0)
    waves /= waves.std(0)
    for leg in range(6):
        lift = 0.1 * (waves[:, 4 + leg] - 1).clip(0) * (1 - 2 * (leg % 2))
        clip.rotations[:, 1 + 4 * leg] = Rotation.from_euler("YZ", np.c_[0.1 * waves[:, 4 + leg], lift]).as_quat()
    clip.rotations[:, 0] = Rotation.from_euler("Y", 0.2 * waves[:, :1]).as_quat()
    clip.translations[:, 0] += waves[:, 1:4] * [0.8, 0.1, 0.8]
    return clip
