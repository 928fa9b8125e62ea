"""Pose features that do not depend on place or heading, and their inverse."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from mien.data.sequences import Layout
from mien.motion.skeleton import AXES, Clip, Skeleton, skeleton_from_json, skeleton_to_json, up_axis

NO_TURN = 3


@dataclass(frozen=True)
class Rig:
    """How the clips of one skeleton become features.

    A joint gives its translation, if it has position channels, and its rotation vector in radians.
    The `carrier`, which takes the figure over the ground, gives instead its height, its step in its
    own frame, its tilt and its change of heading.
    """

    skeleton: Skeleton
    carrier: int
    """A joint's index, or -1 when the figure does not travel."""
    up: int
    half_turns: tuple[int, ...]
    """For each joint, the axis of a half turn that its rotation is measured from, or `NO_TURN`.

    Rotation vectors jump at 180 degrees, which is where some exporters keep a thigh or the hips.
    """

    @classmethod
    def of(cls, clips: list[Clip]) -> "Rig":
        skeleton = clips[0].skeleton
        samples = [clip[:: 1 + len(clip) // 200] for clip in clips]
        free = [
            i
            for i, joint in enumerate(skeleton)
            if len(joint.channels) == 6 and all(_still(s, joint.parent) for s in samples)
        ]
        carrier = next((i for i in free if not all(_still(s, i) for s in samples)), free[0] if free else -1)
        up = up_axis([_in_parent_frame(sample, carrier) for sample in samples])
        shares = (np.concatenate([sample.rotations for sample in samples]) ** 2).mean(0)
        half_turns = np.where(shares[:, 3] < 0.2, shares.argmax(1), NO_TURN)
        if carrier >= 0:
            half_turns[carrier] = 0 if shares[carrier, [up, 3]].sum() < 0.2 else NO_TURN
        return cls(skeleton, carrier, up, tuple(half_turns.tolist()))

    @classmethod
    def from_layout(cls, layout: Layout) -> "Rig":
        details = layout.details
        return cls(
            skeleton_from_json(details["skeleton"]), details["carrier"], details["up"], tuple(details["half_turns"])
        )

    def layout(self, frame_rate: float) -> Layout:
        details: dict[str, Any] = {"carrier": self.carrier, "up": self.up, "half_turns": list(self.half_turns)}
        return Layout(
            "motion", self._columns(), (), frame_rate, details | {"skeleton": skeleton_to_json(self.skeleton)}
        )

    def _parts(self) -> list[tuple[int, str]]:
        """The joint and the kind of each three features."""
        return [
            (i, kind) for i, joint in enumerate(self.skeleton) for kind in ("position", "rotation") if joint.axes(kind)
        ]

    def _columns(self) -> tuple[str, ...]:
        names, seen = [], Counter[str]()
        for joint in self.skeleton:
            seen[joint.name] += 1
            names.append(joint.name if seen[joint.name] == 1 else f"{joint.name} ({seen[joint.name]})")
        columns = []
        for index, kind in self._parts():
            words = [f"{kind} {axis}" for axis in AXES]
            if index == self.carrier:
                words = [f"{'step' if kind == 'position' else 'tilt'} {axis}" for axis in AXES]
                words[self.up] = "height" if kind == "position" else "turn"
            turned = kind == "rotation" and self.half_turns[index] != NO_TURN
            suffix = f" from a half turn on {AXES[self.half_turns[index]]}" if turned else ""
            columns += [f"{names[index]} {word}{suffix}" for word in words]
        return tuple(columns)

    def features(self, clip: Clip) -> np.ndarray:
        """(time, feature). The first frame repeats the second one's step and turn."""
        parts = {}
        for index, kind in self._parts():
            if kind == "position":
                parts[index, kind] = clip.translations[:, index]
            elif index != self.carrier:
                parts[index, kind] = _continuous_vectors(self._relative(clip, index))
            else:
                heading, place = self.headings(clip), clip.translations[:, index]
                facing = self._yaw(heading).inv()
                step = facing.apply(np.diff(place, axis=0, prepend=place[:1]))
                tilt = _continuous_vectors(facing * self._relative(clip, index))
                tilt[:, self.up] = np.diff(heading, prepend=heading[0])
                step[0] = step[min(1, len(clip) - 1)]
                tilt[0, self.up] = tilt[min(1, len(clip) - 1), self.up]
                step[:, self.up] = place[:, self.up]
                parts[index, "position"], parts[index, kind] = step, tilt
        return np.concatenate(list(parts.values()), 1)

    def clip(self, features: np.ndarray, frame_rate: float, place: Any = 0.0, heading: float = 0.0) -> Clip:
        """The inverse of `features`, for a figure that starts at `place` with `heading`."""
        clip = Clip.at_rest(self.skeleton, len(features), frame_rate)
        for (index, kind), part in zip(self._parts(), np.split(np.array(features, dtype=float), len(self._parts()), 1)):
            if kind == "position":
                clip.translations[:, index] = part
                continue
            facing = Rotation.identity()
            if index == self.carrier:
                facing = self._yaw(heading + part[:, self.up].cumsum() - part[0, self.up])
                part[:, self.up] = 0
                steps, ground = facing.apply(clip.translations[:, index]), np.arange(3) != self.up
                clip.translations[:, index, ground] = (place + steps.cumsum(0) - steps[0])[:, ground]
            clip.rotations[:, index] = (facing * Rotation.from_rotvec(part) * self._reference(index)).as_quat()
        return clip

    def headings(self, clip: Clip) -> np.ndarray:
        """The carrier's twist about the up axis in radians, without jumps."""
        quaternions = self._relative(clip, self.carrier).as_quat()
        return np.unwrap(2 * np.arctan2(quaternions[:, self.up], quaternions[:, 3]))

    def _reference(self, joint: int) -> Rotation:
        return Rotation.from_quat(np.eye(4)[self.half_turns[joint]])

    def _relative(self, clip: Clip, joint: int) -> Rotation:
        return clip.rotation(joint) * self._reference(joint).inv()

    def _yaw(self, angles: np.ndarray) -> Rotation:
        return Rotation.from_rotvec(angles[:, None] * np.eye(3)[self.up])


def _still(clip: Clip, joint: int) -> bool:
    """Whether a joint and all above it stay as they are."""
    while joint >= 0:
        if (
            max(np.ptp(clip.translations[:, joint], axis=0).max(), np.ptp(clip.rotations[:, joint], axis=0).max())
            > 1e-6
        ):
            return False
        joint = clip.skeleton[joint].parent
    return True


def _in_parent_frame(clip: Clip, carrier: int) -> np.ndarray:
    """Joint positions with the fixed turns above the carrier taken out."""
    plain = Clip(clip.skeleton, clip.translations, clip.rotations.copy(), clip.frame_rate)
    plain.rotations[:, : max(carrier, 0)] = [0, 0, 0, 1]
    return plain.positions()[:, max(carrier, 0) :]


def _continuous_vectors(rotations: Rotation) -> np.ndarray:
    """Rotation vectors that pass through 180 degrees instead of jumping there."""
    quaternions = rotations.as_quat()
    flips = np.where((quaternions[1:] * quaternions[:-1]).sum(1) < 0, -1, 1)
    quaternions[1:] *= flips.cumprod()[:, None]
    quaternions *= 1 if quaternions[:, 3].mean() >= 0 else -1
    sine = np.linalg.norm(quaternions[:, :3], axis=1, keepdims=True)
    return quaternions[:, :3] * 2 * np.arctan2(sine, quaternions[:, 3:]) / np.maximum(sine, 1e-300)
