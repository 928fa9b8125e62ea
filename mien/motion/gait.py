"""What the training clips show of each style's travel: its speed, its turning and where its feet meet the ground."""

from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from mien.motion.cleaning import ONWARD, TRAVEL
from mien.motion.features import Rig
from mien.motion.legs import Legs, find_legs
from mien.motion.routes import moves, slow

# A standing foot is a little above its lowest moments, which are noise.
FLOOR_RANK = 10
# The least scales of the controls: a share of the usual speed, and radians a second. Under them, the small
# wavering of straight clips would be blown up into something to learn.
SPEED_SCALE, TURN_SCALE = 0.25, 0.6


class Gait(NamedTuple):
    """Speeds and turns are for one frame. A model without labels has one class."""

    velocities: np.ndarray
    """(class, 2) the usual step as the figure faces, as the parts of a complex number; zero if it does not travel."""
    speeds: np.ndarray
    """(class, 2) the slowest and the fastest."""
    turns: np.ndarray
    """(class, 2) the usual size of a turn, and the largest."""
    floors: np.ndarray
    """(class, leg, 3) the heights of standing feet."""
    scales: np.ndarray
    """Those of the two controls."""
    joints: np.ndarray
    hinges: np.ndarray

    @property
    def legs(self) -> Legs:
        return Legs(self.joints, self.hinges)

    def velocity(self, weights: np.ndarray) -> np.ndarray:
        """Complex, under (..., class) weights. A blend of forwards and sideways keeps its speed."""
        each = self.velocities @ [1, 1j]
        return (weights @ np.abs(each)).clip(0) * np.exp(1j * np.angle(weights @ each))

    def within_reach(self, weights: np.ndarray, speeds: ArrayLike, turns: ArrayLike) -> tuple[np.ndarray, np.ndarray]:
        """The nearest speeds and turns that the clips had, under (..., class) weights."""
        lowest, highest = (weights @ self.speeds).T
        usual = np.abs(self.velocity(weights))
        sharpest = np.abs(weights) @ self.turns[:, 1]
        speeds = np.clip(speeds, np.minimum(lowest, usual), np.maximum(highest, usual))
        return speeds, np.clip(turns, -sharpest, sharpest)

    def controls(self, weights: np.ndarray, speeds: np.ndarray, turns: np.ndarray) -> np.ndarray:
        """(time, 2) side information: how much faster than the style's usual speed, and the turn."""
        return np.stack(np.broadcast_arrays(speeds - np.abs(self.velocity(weights)), turns), -1) / self.scales


def speed_and_turn(rig: Rig, features: np.ndarray, rate: float) -> tuple[np.ndarray, np.ndarray]:
    """(time,) each, without the stride's own sway."""
    steps, turns = moves(rig, features)
    return np.abs(slow(steps, rate)), slow(turns, rate)


def measure_gait(rig: Rig, clips: list[np.ndarray], labels: np.ndarray, n_classes: int, rate: float) -> Gait:
    """From (time, feature) clips without gaps, and the class of each."""
    bones = sum(np.linalg.norm(joint.offset) for joint in rig.skeleton[rig.carrier + 1 :])
    velocities = np.zeros((n_classes, 2))
    speeds = np.zeros((n_classes, 2))
    turns = np.zeros((n_classes, 2))
    spreads = []
    for label in np.unique(labels):
        style_clips = [clip for clip, style in zip(clips, labels) if style == label]
        speed, turn = np.concatenate([speed_and_turn(rig, clip, rate) for clip in style_clips], 1)
        steps = np.concatenate([moves(rig, clip)[0] for clip in style_clips])
        # A figure that sways, dances or fights about one place has speed, but gets nowhere.
        if abs(step := steps.mean()) * rate > TRAVEL * bones / 4 and abs(step) > ONWARD * np.abs(steps).mean():
            velocities[label] = speed.mean() * np.array([step.real, step.imag]) / abs(step)
        speeds[label] = np.percentile(speed, [2, 98])
        turns[label] = [np.sqrt(np.mean(turn**2)), np.abs(turn).max()]
        spreads.append(speed.std())
    pieces = [clip[start : start + 300] for clip in clips for start in range(0, len(clip) - 2, 300)]
    legs = find_legs(rig, [rig.clip(piece, rate) for piece in pieces[:: 1 + len(pieces) // 20]])
    floors = np.zeros((n_classes, *legs.feet.shape))
    for label in np.unique(labels) if len(legs.joints) else ():
        feet = [rig.clip(clip, rate).positions()[:, legs.feet] for clip, style in zip(clips, labels) if style == label]
        floors[label] = np.percentile(np.concatenate(feet)[..., rig.up], FLOOR_RANK, axis=0)
    mean_speed = np.linalg.norm(velocities, axis=1).mean()
    speed_scale = max(np.mean(spreads), SPEED_SCALE * mean_speed, TRAVEL * bones / rate, 1e-9)
    turn_scale = max(turns[:, 0].mean(), TURN_SCALE / rate)
    return Gait(velocities, speeds, turns, floors, np.array([speed_scale, turn_scale]), *legs)
