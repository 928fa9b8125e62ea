"""Between clips and the rows of numbers that a BVH file holds, with angles in degrees."""

import warnings
from collections.abc import Iterator
from dataclasses import replace

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from mien.motion.skeleton import AXES, Clip, Skeleton


def _columns(skeleton: Skeleton, kind: str) -> Iterator[tuple[int, str, list[int]]]:
    """For each joint with channels of this kind: its index, their axes and their columns."""
    first = 0
    for index, joint in enumerate(skeleton):
        if axes := joint.axes(kind):
            yield index, axes, [first + joint.channels.index(axis + kind) for axis in axes]
        first += len(joint.channels)


def from_channels(skeleton: Skeleton, rows: np.ndarray, frame_rate: float) -> Clip:
    """A position channel takes the place of the joint's offset, as in Blender."""
    clip = Clip.at_rest(skeleton, len(rows), frame_rate)
    missing = np.isnan(rows)
    if missing.any():
        owners = np.repeat(np.eye(len(skeleton), dtype=bool), [len(joint.channels) for joint in skeleton], 0)
        clip = replace(clip, gaps=missing @ owners)
        rows = pd.DataFrame(rows).ffill().bfill().fillna(0).to_numpy()
    for index, axes, columns in _columns(skeleton, "position"):
        clip.translations[:, index, list(map(AXES.index, axes))] = rows[:, columns]
    for index, axes, columns in _columns(skeleton, "rotation"):
        clip.rotations[:, index] = Rotation.from_euler(axes, rows[:, columns], degrees=True).as_quat()
    return clip


def to_channels(clip: Clip) -> np.ndarray:
    rows = np.zeros((len(clip), sum(len(joint.channels) for joint in clip.skeleton)))
    for index, axes, columns in _columns(clip.skeleton, "position"):
        rows[:, columns] = clip.translations[:, index, list(map(AXES.index, axes))]
    for index, axes, columns in _columns(clip.skeleton, "rotation"):
        order = axes + "".join(axis for axis in AXES if axis not in axes)
        # In gimbal lock the angles are not unique, but any choice gives the same rotation.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            angles = clip.rotation(index).as_euler(order, degrees=True)
        if len(axes) < 3:
            # Of the two solutions, take the one that does not need the missing axis.
            flipped = np.abs(angles[:, 2]) > 90
            angles[flipped] = [180, 180, 0] + angles[flipped] * [1, -1, 0]
        rows[:, columns] = np.unwrap(angles[:, : len(axes)], period=360, axis=0)
    return rows
