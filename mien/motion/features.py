"""Pose features that do not depend on place or heading, and their inverse."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from mien.data.sequences import Layout
from mien.motion import quaternions
from mien.motion.hips import STILL, ancestors, find_hips, mover
from mien.motion.skeleton import AXES, Clip, Skeleton, skeleton_from_json, skeleton_to_json, without_flips
from mien.motion.up import up_axis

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
    in_world: bool = False
    """Whether the carrier is measured in the world, and not from its parent."""
    followers: tuple[int, ...] = ()
    """Moving joints outside the carrier's tree, such as a second root. They are measured from the ground under it."""

    @classmethod
    def of(cls, clips: list[Clip], up: int | None = None) -> "Rig":
        skeleton = clips[0].skeleton
        samples = [clip[:: 1 + len(clip) // 200] for clip in clips]
        carrier = find_hips(samples)
        rig = cls(skeleton, carrier, 1, (), carrier >= 0)
        samples = [rig._lifted(sample) for sample in samples]
        up = up or up_axis(samples)
        shares = (np.concatenate([sample.rotations for sample in samples]) ** 2).mean(0)
        half_turns = np.where(shares[:, 3] < 0.2, shares.argmax(1), NO_TURN)
        if carrier >= 0:
            half_turns[carrier] = 0 if shares[carrier, [up, 3]].sum() < 0.2 else NO_TURN
        reach = np.max([np.ptp(sample.translations, axis=0).max(1) for sample in samples], 0)
        followers = [joint for joint in rig._loose if joint != carrier and reach[joint] > STILL]
        return replace(rig, up=up, half_turns=tuple(half_turns.tolist()), followers=tuple(followers))

    @classmethod
    def from_layout(cls, layout: Layout) -> "Rig":
        details = layout.details
        half_turns, followers = (tuple(details[name]) for name in ("half_turns", "followers"))
        skeleton = skeleton_from_json(details["skeleton"])
        return cls(skeleton, details["carrier"], details["up"], half_turns, details["in_world"], followers)

    def layout(self, frame_rate: float) -> Layout:
        details = {
            "carrier": self.carrier,
            "up": self.up,
            "half_turns": list(self.half_turns),
            "in_world": self.in_world,
            "followers": list(self.followers),
            "skeleton": skeleton_to_json(self.skeleton),
        }
        return Layout("motion", self._columns(), (), frame_rate, details)

    @cached_property
    def parts(self) -> list[tuple[int, str]]:
        """The joint and the kind, "position" or "rotation", of each three features."""
        return [
            (index, kind)
            for index, joint in enumerate(self.skeleton)
            for kind in ("position", "rotation")
            if joint.axes(kind) or index == self.carrier
        ]

    @cached_property
    def mover(self) -> int:
        """The joint whose channels hold the travel."""
        return mover(self.skeleton, self.carrier)

    @cached_property
    def _rest(self) -> Clip:
        return Clip.at_rest(self.skeleton, 1, 1.0)

    @cached_property
    def _owners(self) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """(part,) joints; whether each part is a rotation; and the references of those that are."""
        joints = np.array([j for j, _ in self.parts], int)
        turning = np.array([k == "rotation" for _, k in self.parts], bool)
        return joints, turning, self.references(joints[turning])

    def references(self, joints: np.ndarray | int) -> np.ndarray:
        """(joint, 4) quaternions that these joints' rotations are measured from."""
        return np.eye(4)[np.array(self.half_turns)[joints]]

    def channels(self, joint: int, kind: str) -> np.ndarray:
        """The three features of a joint's "position" or "rotation", or none if it lacks them."""
        return 3 * self.parts.index((joint, kind)) + np.arange(3) if (joint, kind) in self.parts else np.arange(0)

    @cached_property
    def moves(self) -> np.ndarray:
        """The features of the carrier's step, as the two parts of a complex number, and of its turn."""
        steps = self.channels(self.carrier, "position")[[(self.up + 1) % 3, (self.up + 2) % 3]]
        return np.r_[steps, self.channels(self.carrier, "rotation")[self.up]]

    @cached_property
    def ground(self) -> np.ndarray:
        """The two level axes."""
        return np.flatnonzero(np.arange(3) != self.up)

    @cached_property
    def _loose(self) -> list[int]:
        """The carrier, and the free joints that hang from a helper above it or from nothing."""
        above = ancestors(self.skeleton, self.carrier)
        return [
            index
            for index, joint in enumerate(self.skeleton)
            if joint.parent in (-1, *above)
            and index not in above
            and (len(joint.channels) == 6 or index == self.carrier)
        ]

    def _lifted(self, clip: Clip) -> Clip:
        """The same motion, with the helpers above the carrier at the origin, so that loose joints are in the world."""
        above = ancestors(self.skeleton, self.carrier)
        if not self.in_world or not above:
            return clip
        positions, turns = clip.in_world()
        lifted = clip.copy()
        lifted.translations[:, above] = 0
        lifted.rotations[:, above] = [0, 0, 0, 1]
        for joint in self._loose:
            lifted.translations[:, joint] = positions[:, joint]
            lifted.rotations[:, joint] = turns[joint].as_quat()
        return lifted

    def _lower(self, clip: Clip) -> None:
        """Give the helpers their offsets back, and put the travel on a joint that has the channels for it."""
        places = clip.translations
        rest = self._rest.translations[0]
        if self.carrier == 0 and self._loose == [0]:
            return
        wanted = {joint: places[:, joint].copy() for joint in self._loose}
        trunk = [self.carrier, *ancestors(self.skeleton, self.carrier)]
        moved = self.mover
        places[:, trunk] = rest[trunk]
        places[:, moved] += wanted.pop(self.carrier) - rest[trunk].sum(0)
        for joint, place in wanted.items():
            places[:, joint] = place - places[:, ancestors(self.skeleton, joint)].sum(1)

    def _columns(self) -> tuple[str, ...]:
        names = []
        seen = Counter[str]()
        for joint in self.skeleton:
            seen[joint.name] += 1
            names.append(joint.name if seen[joint.name] == 1 else f"{joint.name} ({seen[joint.name]})")
        columns = []
        for index, kind in self.parts:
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
        clip = self._lifted(clip)
        parts = {}
        if self.carrier >= 0:
            heading = self._headings(clip)
            place = clip.translations[:, self.carrier]
            facing = self.yaw(heading).inv()
            clip = clip.copy()
            for joint in self.followers:
                clip.translations[:, joint] = facing.apply(clip.translations[:, joint] - self._on_ground(place))
                clip.rotations[:, joint] = (facing * clip.rotation(joint)).as_quat()
        for index, kind in self.parts:
            if kind == "position":
                parts[index, kind] = clip.translations[:, index]
            elif index != self.carrier:
                parts[index, kind] = _continuous_vectors(self._relative(clip, index))
            else:
                step = facing.apply(np.diff(place, axis=0, prepend=place[:1]))
                tilt = _continuous_vectors(facing * self._relative(clip, index))
                tilt[:, self.up] = np.diff(heading, prepend=heading[0])
                step[0] = step[min(1, len(clip) - 1)]
                tilt[0, self.up] = tilt[min(1, len(clip) - 1), self.up]
                step[:, self.up] = place[:, self.up]
                parts[index, "position"], parts[index, kind] = step, tilt
        return np.concatenate(list(parts.values()), 1)

    def clip(self, features: np.ndarray, frame_rate: float, place: ArrayLike = 0.0, heading: float = 0.0) -> Clip:
        """The inverse of `features`, for a figure that starts at `place` with `heading`."""
        rest = self._rest.translations.repeat(len(features), 0), self._rest.rotations.repeat(len(features), 0)
        clip = Clip(self.skeleton, *rest, frame_rate, up=self.up)
        parts = np.array(features, dtype=float).reshape(len(features), len(self.parts), 3)
        joints, turning, references = self._owners
        vectors = parts[:, turning]
        vectors[:, joints[turning] == self.carrier, self.up] = 0
        clip.translations[:, joints[~turning]] = parts[:, ~turning]
        clip.rotations[:, joints[turning]] = quaternions.product(quaternions.from_vectors(vectors), references)
        if self.carrier >= 0:
            places, headings = self.route(features, place, heading)
            facing = self._facing(headings)[:, None]
            loose = [self.carrier, *self.followers]
            clip.rotations[:, loose] = quaternions.product(facing, clip.rotations[:, loose])
            clip.translations[:, self.carrier] = places
            if followers := loose[1:]:
                moved = quaternions.turned(facing, clip.translations[:, followers])
                clip.translations[:, followers] = moved + self._on_ground(places)[:, None]
        if self.in_world:
            self._lower(clip)
        return clip

    def route(
        self, features: np.ndarray, place: ArrayLike = 0.0, heading: float = 0.0
    ) -> tuple[np.ndarray, np.ndarray]:
        """The carrier's (time, 3) places and (time,) headings, from its steps and turns."""
        steps, turns = (features[:, self.channels(self.carrier, kind)] for kind in ("position", "rotation"))
        if len(features) == 1:
            return np.where(np.arange(3) == self.up, steps, place), np.array([heading])
        headings = heading + turns[:, self.up].cumsum(dtype=float) - turns[0, self.up]
        moves = quaternions.turned(self._facing(headings), steps)
        places = place + moves.cumsum(0) - moves[0]
        places[:, self.up] = steps[:, self.up]
        return places, headings

    def route_of(self, clip: Clip) -> tuple[np.ndarray, np.ndarray]:
        """The same from a clip."""
        clip = self._lifted(clip)
        return clip.translations[:, self.carrier], self._headings(clip)

    def _headings(self, clip: Clip) -> np.ndarray:
        """The carrier's twist about the up axis in radians, without jumps."""
        turns = self._relative(clip, self.carrier).as_quat()
        return np.unwrap(2 * np.arctan2(turns[:, self.up], turns[:, 3]))

    def _on_ground(self, places: np.ndarray) -> np.ndarray:
        return places * (np.arange(3) != self.up)

    def _relative(self, clip: Clip, joint: int) -> Rotation:
        return clip.rotation(joint) * Rotation.from_quat(self.references(joint)).inv()

    def _facing(self, headings: np.ndarray) -> np.ndarray:
        return quaternions.from_vectors(headings[:, None] * (np.arange(3) == self.up))

    def yaw(self, angles: np.ndarray) -> Rotation:
        return Rotation.from_rotvec(angles[:, None] * np.eye(3)[self.up])


def _continuous_vectors(rotations: Rotation) -> np.ndarray:
    """Rotation vectors that pass through 180 degrees instead of jumping there."""
    turns = without_flips(rotations.as_quat())
    turns *= 1 if turns[:, 3].mean() >= 0 else -1
    return quaternions.to_vectors(turns)
