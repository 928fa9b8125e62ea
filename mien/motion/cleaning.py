"""Frames that belong to the recording and not to the style: a calibration pose, and standing at the ends."""

from dataclasses import replace

import numpy as np
from scipy.ndimage import uniform_filter1d
from scipy.spatial.transform import Rotation

from mien.data.sequences import Layout, Sequences
from mien.motion.features import Rig
from mien.motion.skeleton import Clip

# Shares of the usual speed: over the ground for a figure that travels, and of the joints for any other.
TRAVELLING, STIRRING = 0.5, 0.2
# A figure travels if this share of its steps goes one way.
ONWARD = 0.6
# A slow walk covers about a tenth of the summed bone lengths in a second.
TRAVEL = 0.04
# A clip is a cycle if its ends are at most so many usual steps apart. It is repeated to last this long.
CLOSED, CYCLE_SECONDS = 1.2, 8


def starts_with_t_pose(clip: Clip) -> bool:
    """Whether the first step turns the joints far more than the steps after it."""
    opening = clip.rotations[:60]
    steps = 2 * np.arccos(np.abs((opening[1:] * opening[:-1]).sum(-1)).clip(max=1)).sum(1)
    return len(steps) > 1 and steps[0] > max(0.5, 4 * np.percentile(steps[1:], 90))


def moving(features: np.ndarray, layout: Layout) -> np.ndarray:
    """(time,) whether each frame has a fair part of the clip's usual speed."""
    rate = layout.frame_rate or 1.0
    if layout.kind != "motion" or len(features) < 2 * rate:
        return np.ones(len(features), bool)
    rig = Rig.from_layout(layout)
    features = np.nan_to_num(features)
    if rig.carrier >= 0:
        steps = features[:, rig.channels(rig.carrier, "position")[rig.ground]]
        speeds = np.linalg.norm(steps, axis=1)
        bones = sum(np.linalg.norm(joint.offset) for joint in rig.skeleton[1:])
        if np.percentile(speeds, 80) * rate > TRAVEL * bones and np.linalg.norm(steps.mean(0)) > ONWARD * speeds.mean():
            return _shares(speeds, rate) >= TRAVELLING
    # A dance goes on where its root rests, and may have quiet passages.
    turning = [rig.channels(joint, "rotation") for joint in range(len(rig.skeleton)) if joint != rig.carrier]
    joints = _shares(np.abs(np.gradient(features[:, np.concatenate(turning)], axis=0)).sum(1), rate)
    return joints >= STIRRING


def _shares(speeds: np.ndarray, rate: float) -> np.ndarray:
    """(time,) speeds over half a second, as shares of the usual one."""
    speeds = uniform_filter1d(speeds, max(1, round(rate / 2)))
    usual = np.percentile(speeds, 80)
    return speeds / usual if usual > 0 else np.ones(len(speeds))


def without_still_ends(sequences: Sequences) -> Sequences:
    """Motion clips cut to where they move. Other sequences come back as they are."""
    layout = sequences.layout
    if layout.kind != "motion":
        return sequences
    frames = (np.flatnonzero(moving(array, layout)) for array in sequences)
    return sequences.cut([slice(int(moving_frames[0]), int(moving_frames[-1]) + 1) for moving_frames in frames])


def with_cycles_repeated(sequences: Sequences) -> Sequences:
    """A game's cycle ends on its first pose, or just before. Seen once, its end leads nowhere, and a run freezes."""
    if sequences.layout.kind != "motion" or sequences.covariates:
        return sequences
    arrays = list(sequences.arrays)
    wanted = CYCLE_SECONDS * (sequences.layout.frame_rate or 30)
    for row, (frames, label) in enumerate(zip(sequences, sequences.labels)):
        if 3 < len(frames) < wanted and np.ndim(label) == 0 and not np.isnan(frames).any():
            poses = _without_windings(frames, sequences.layout)
            seam = np.linalg.norm(poses[-1] - poses[0])
            steps = np.linalg.norm(np.diff(poses, axis=0), axis=1)
            if seam < CLOSED * steps.mean():
                cycle = np.asarray(frames[int(seam < steps.mean() / 2) :])
                arrays[row] = np.tile(cycle, (int(np.ceil(wanted / len(frames))), 1))
    return replace(sequences, arrays=arrays)


def _without_windings(features: np.ndarray, layout: Layout) -> np.ndarray:
    """(time, value) with about the features' distances, in which a joint that has spun a full turn is back again."""
    is_rotation = np.array([kind == "rotation" for _, kind in Rig.from_layout(layout).parts])
    parts = np.asarray(features, float).reshape(len(features), -1, 3)
    turns = Rotation.from_rotvec(parts[:, is_rotation].reshape(-1, 3)).as_matrix() / np.sqrt(2)
    return np.c_[parts[:, ~is_rotation].reshape(len(parts), -1), turns.reshape(len(parts), -1)]
