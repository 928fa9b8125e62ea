"""A tree of joints, and a clip of its poses."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

AXES = "XYZ"
SLIDES = ("Xposition", "Yposition", "Zposition")
TURNS = ("Zrotation", "Xrotation", "Yrotation")


@dataclass(frozen=True)
class Joint:
    name: str
    parent: int
    """The index of an earlier joint, or -1."""
    offset: tuple[float, ...]
    channels: tuple[str, ...] = ()
    """Such as "Zrotation" and "Xposition", in the file's order."""
    is_end: bool = False

    def axes(self, kind: str) -> str:
        """The axes of the "rotation" or "position" channels, in order."""
        return "".join(channel[0] for channel in self.channels if channel[1:] == kind)


Skeleton = tuple[Joint, ...]
"""Joints in depth-first order."""


def skeleton_to_json(skeleton: Skeleton) -> list[dict[str, Any]]:
    return [asdict(joint) | {"offset": list(joint.offset), "channels": list(joint.channels)} for joint in skeleton]


def skeleton_from_json(joints: list[dict[str, Any]]) -> Skeleton:
    return tuple(Joint(j["name"], j["parent"], tuple(j["offset"]), tuple(j["channels"]), j["is_end"]) for j in joints)


@dataclass(frozen=True)
class Clip:
    """Each joint's place and turn relative to its parent."""

    skeleton: Skeleton
    translations: np.ndarray
    """(time, joint, 3)"""
    rotations: np.ndarray
    """(time, joint, 4) unit quaternions, scalar last."""
    frame_rate: float
    gaps: np.ndarray | None = None
    """(time, joint): whether a pose is unknown, and only holds the place of one."""
    metres: float | None = None
    """The length of a unit, where it is known."""
    up: int | None = None
    """The axis that points up, where it is known."""

    @classmethod
    def at_rest(cls, skeleton: Skeleton, n_frames: int, frame_rate: float) -> "Clip":
        offsets = np.array([joint.offset for joint in skeleton], dtype=float)
        unturned = np.tile([0.0, 0, 0, 1], (n_frames, len(skeleton), 1))
        return cls(skeleton, np.tile(offsets, (n_frames, 1, 1)), unturned, frame_rate)

    def __len__(self) -> int:
        return len(self.rotations)

    def __getitem__(self, frames: slice) -> "Clip":
        gaps = None if self.gaps is None else self.gaps[frames]
        return replace(self, translations=self.translations[frames], rotations=self.rotations[frames], gaps=gaps)

    def copy(self) -> "Clip":
        return replace(self, translations=self.translations.copy(), rotations=self.rotations.copy())

    def in_order_of(self, other: Skeleton) -> "Clip":
        """With its joints in the order of a skeleton that differs at most in the order of siblings."""
        our_paths = _paths(self.skeleton)
        wanted = _paths(other)
        if our_paths == wanted or len(set(our_paths)) < len(our_paths) or sorted(our_paths) != sorted(wanted):
            return self
        order = list(map(our_paths.index, wanted))
        skeleton = tuple(replace(self.skeleton[at], parent=joint.parent) for at, joint in zip(order, other))
        gaps = None if self.gaps is None else self.gaps[:, order]
        clip = replace(self, translations=self.translations[:, order], rotations=self.rotations[:, order])
        return replace(clip, skeleton=skeleton, gaps=gaps)

    def rotation(self, joint: int) -> Rotation:
        return Rotation.from_quat(self.rotations[:, joint])

    def positions(self) -> np.ndarray:
        """(time, joint, 3) in the world."""
        return self.in_world()[0]

    def in_world(self) -> tuple[np.ndarray, list[Rotation]]:
        """(time, joint, 3) positions, and each joint's rotations."""
        positions = self.translations.copy()
        turns: list[Rotation] = []
        for index, joint in enumerate(self.skeleton):
            turns.append(self.rotation(index))
            if joint.parent >= 0:
                positions[:, index] = positions[:, joint.parent] + turns[joint.parent].apply(positions[:, index])
                turns[index] = turns[joint.parent] * turns[index]
        return positions, turns

    def resampled(self, frame_rate: float) -> "Clip":
        """The clip at another rate, by interpolation between the two nearest frames."""
        times = np.arange(int((len(self) - 1) * frame_rate / self.frame_rate + 1e-6) + 1) * self.frame_rate / frame_rate
        return self.at(times, frame_rate)

    def at(self, times: np.ndarray, frame_rate: float) -> "Clip":
        """The poses at these frames, which need not be whole. Past the end, the last one is held."""
        times = times.clip(0, len(self) - 1)
        early = (times + 1e-9).astype(int)
        late = np.minimum(early + 1, len(self) - 1)
        share = (times - early)[:, None, None]
        first = self.rotations[early]
        second = self.rotations[late]
        rotations = (1 - share) * first + share * np.where((first * second).sum(-1, keepdims=True) < 0, -second, second)
        translations = (1 - share) * self.translations[early] + share * self.translations[late]
        gaps = None if self.gaps is None else self.gaps[early] | (self.gaps[late] & (share[:, 0] > 1e-6))
        rotations /= np.linalg.norm(rotations, axis=-1, keepdims=True)
        return replace(self, translations=translations, rotations=rotations, frame_rate=frame_rate, gaps=gaps)


def _paths(skeleton: Skeleton) -> list[tuple[str, ...]]:
    """The names from the root down to each joint."""
    paths: list[tuple[str, ...]] = []
    for joint in skeleton:
        paths.append((*(paths[joint.parent] if joint.parent >= 0 else ()), joint.name))
    return paths


def without_flips(quaternions: np.ndarray) -> np.ndarray:
    """The same (time, ..., 4) rotations, each on the side of the sphere where the one before it is."""
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(-1, keepdims=True) < 0, -1, 1)
    return np.concatenate([quaternions[:1], quaternions[1:] * flips.cumprod(0)])
