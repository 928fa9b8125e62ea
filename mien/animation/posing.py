"""Frames as poses in the world, one at a time, with feet that are locked without looking ahead."""

from typing import NamedTuple

import numpy as np

from mien.data.sequences import Layout
from mien.motion.features import Rig
from mien.motion.gait import Gait
from mien.motion.legs import leg_lengths
from mien.motion.one_frame import chained, reached
from mien.motion.planting import FARTHEST, LARGEST_DROP, twist
from mien.motion.quaternions import INVERSE, from_vectors, product, to_vectors
from mien.motion.routes import flat, solid
from mien.motion.skeleton import Clip

# Seconds in which a lifted foot goes back to its path, heights settle, and a body follows its feet.
RELEASE, SETTLING, FOLLOWING = 0.12, 0.08, 0.5


class Pose(NamedTuple):
    """A figure in one frame. End sites are left out."""

    names: tuple[str, ...]
    """The joints, each after its parent."""
    positions: np.ndarray
    """(joint, 3) places in the world, in the file's units."""
    rotations: np.ndarray
    """(joint, 4) quaternions x y z w, each relative to its parent, as the skeleton's own file has them."""
    root: np.ndarray
    """(3,) the place on the ground, as a path has it, and the heading in degrees to the left."""


class Poser:
    def __init__(self, layout: Layout, gait: Gait | None) -> None:
        self.rig = Rig.from_layout(layout)
        self.rate = layout.frame_rate or 30
        self.gait = gait
        rig = self.rig
        self.parents = np.array([joint.parent for joint in rig.skeleton])
        self.shown = np.flatnonzero([not joint.is_end for joint in rig.skeleton])
        self.names = tuple(rig.skeleton[joint].name for joint in self.shown)
        self.moves = np.r_[rig.channels(rig.carrier, "position"), rig.channels(rig.carrier, "rotation")]
        self.place, self.heading = 0j, 0.0
        self.clip: Clip | None = None
        self.feet: np.ndarray | None = None
        self.nudge = np.zeros(3)
        if self.gait:
            self.bent = self.gait.joints[:, :3].ravel()
            self.turns = np.array([bool(rig.skeleton[joint].axes("rotation")) for joint in self.bent], bool)
            self.channels = np.array([rig.channels(joint, "rotation") for joint in self.bent[self.turns]], int)
            self.references = rig.references(self.bent[self.turns]) * INVERSE
            self.shifts = np.zeros(len(self.gait.joints), complex)
            self.lifts = 0.0
            self.drop = 0.0

    def follow(self, frame: np.ndarray) -> None:
        """Take a (channel,) frame's step and turn. The first frame is at the origin."""
        if len(self.moves) and self.clip is not None and not np.isnan(frame[self.moves]).any():
            step, tilt = frame[self.moves].reshape(2, 3)
            self.heading += tilt[self.rig.up]
            self.place += flat(self.rig, step) * np.exp(1j * self.heading)

    def step(self, frame: np.ndarray, weights: np.ndarray, standing: np.ndarray | None, is_free: bool) -> np.ndarray:
        """The frame with its (leg, point) `standing` feet held, under (class,) weights.

        If it `is_free` of steering and its style does not travel, the figure also follows its feet.
        """
        weights = weights if len(weights) else np.ones(1)
        frame = frame.copy()
        follows = is_free and self.gait is not None and weights @ self.gait.velocities.any(1) < 0.5
        if follows:
            frame[self.rig.moves] += self.nudge
        self.follow(frame)
        self.clip = clip = self.rig.clip(frame[None], self.rate, solid(self.rig, np.array(self.place)), self.heading)
        if standing is None or not self.gait or not len(self.gait.joints):
            return frame
        self._lock(clip, standing, (self.gait.floors.T @ weights).T)
        self.nudge = self._towards_feet(standing.sum(1)) if follows else np.zeros(3)
        frame[self.moves[self.rig.up]] -= self.drop
        turns = product(clip.rotations[0, self.bent[self.turns]], self.references)
        # Of the two vectors that give one rotation, keep the one near the frame's own.
        signs = np.sign((turns * from_vectors(frame[self.channels])).sum(1, keepdims=True))
        frame[self.channels] = to_vectors(signs * turns)
        return frame

    @property
    def pose(self) -> Pose | None:
        if self.clip is None:
            return None
        places = chained(self.parents, self.clip.translations[0], self.clip.rotations[0])[0]
        root = np.array([*solid(self.rig, np.array(self.place))[self.rig.ground], np.degrees(self.heading)])
        return Pose(self.names, places[self.shown], self.clip.rotations[0, self.shown], root)

    def _towards_feet(self, firm: np.ndarray) -> np.ndarray:
        """The step and turn that take up some of the shifts of the feet that stand, by (leg,) firmness."""
        assert self.feet is not None
        step = (firm * self.shifts).sum() / (firm.sum() + 0.1) * np.exp(-1j * self.heading)
        turn = twist(self.feet[:, 0], self.shifts, firm, np.abs(self.feet[:, 0] - self.place).max() + 1e-9)
        return np.array([step.real, step.imag, turn]) / (FOLLOWING * self.rate)

    def _lock(self, clip: Clip, standing: np.ndarray, floors: np.ndarray) -> None:
        assert self.gait
        rig, legs = self.rig, self.gait.legs
        places, world = chained(self.parents, clip.translations[0], clip.rotations[0])
        feet = places[legs.feet]
        lengths = leg_lengths(places[None], legs)
        firm = standing.sum(1)
        ground = flat(rig, feet)
        settling = 1 - np.exp(-1 / (SETTLING * self.rate))
        slips = (standing * (ground - (ground if self.feet is None else self.feet))).sum(1) / (firm + 1e-9)
        held = (2 * firm - 0.5).clip(0, 1)
        self.shifts = (self.shifts - held * slips) * np.exp(-(1 - held) / (RELEASE * self.rate))
        self.shifts /= np.maximum(1, np.abs(self.shifts) / (1.5 * FARTHEST * lengths))
        sunk = (floors - feet[..., rig.up]).max(1)
        self.feet, self.lifts = ground, np.maximum(self.lifts + settling * (sunk * firm**2 - self.lifts), sunk)
        targets = feet[:, 0] + solid(rig, self.shifts, self.lifts)
        hips = places[legs.joints[:, 0]]
        # Where a leg would have to grow, the hips come down.
        allowed = np.maximum(np.linalg.norm(feet[:, 0] - hips, axis=1), 0.985 * lengths)
        short = (np.linalg.norm(targets - hips, axis=1) - allowed).clip(0, 2 * LARGEST_DROP * lengths) * firm
        self.drop += settling * (short.max() - self.drop)
        clip.translations[0, rig.mover, rig.up] -= self.drop
        places[:, rig.up] -= self.drop
        turns = reached(self.parents, places, world, legs.joints, legs.hinges, targets)
        clip.rotations[0, self.bent[self.turns]] = turns.reshape(-1, 4)[self.turns]
