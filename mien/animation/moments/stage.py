"""Frames from moments: what the network emits from a moment's units, plus the detail that it left out there.

    frame = W(y) h + C y + temperature * (real frame - W(y') h - C y')

y is the side information that is asked for, and y' the moment's own.
"""

import numpy as np

from guides import Pair
from mien.animation.moments.course import Map
from mien.animation.moments.keys import described
from mien.animation.moments.library import Moments
from mien.data.schema import Schema
from mien.motion.gait import Gait


class Stage:
    """The moments, and the emission of the sampler's `pair` in the user's units. All runs share it."""

    def __init__(self, moments: Moments, pair: Pair, schema: Schema, gait: Gait | None) -> None:
        self.moments = moments
        self.schema = schema
        self.gait = gait
        self.rate = schema.layout.frame_rate or 30
        self.n_classes = max(1, pair.shape.n_classes)
        self.map = Map(moments, self.n_classes, self.rate)
        self.means = moments.means(moments.frames, self.n_classes)
        self.units = np.c_[moments.units, np.ones(len(moments))].astype(np.float32)
        self.sides = np.c_[np.ones(len(moments)), np.eye(self.n_classes)[moments.classes], moments.controls]
        self.readout = self._readout(pair)

    def keys_of(self, frames: np.ndarray) -> np.ndarray:
        """(time, k) keys of (time, channel) frames, like those of the moments."""
        projection = self.moments.projection
        return described(self.schema, self.gait, frames) @ projection if len(frames) else projection[:0]

    def frames(self, times: np.ndarray, sides: np.ndarray, temperature: float) -> np.ndarray:
        """(time, channel) at these moments, under (time or 1, n_side) side information. NaN is the moment's own."""
        moment_sides = self.sides[times.astype(int)]
        change = np.where(np.isnan(sides), moment_sides, sides) - temperature * moment_sides
        frames = temperature * self.moments.between(self.moments.frames, times)
        if change.any():
            frames += self.emitted(self.moments.between(self.units, times), change)
        return frames

    def emitted(self, units: np.ndarray, sides: np.ndarray) -> np.ndarray:
        """(time, channel) from (time, unit + 1) units that end in a 1, and (time, n_side) side information."""
        units = units.astype(np.float32)
        parts = (sides[:, [entry]] * (units @ self.readout[entry].T) for entry in np.flatnonzero(sides.any(0)))
        return sum(parts, np.zeros(1))

    def _readout(self, pair: Pair) -> np.ndarray:
        """(n_side, channel, unit + 1) weights beside their biases, with one class for a model without labels."""
        emission = pair.model.emission
        spreads = emission.get_buffer("dynamics.scale")[-1].numpy(force=True)
        in_units = np.eye(len(self.schema.scale))[self.schema.active] * self.schema.scale * spreads[:, None]
        weights = emission.get_parameter("location.links.units.weight").numpy(force=True).swapaxes(1, 2) @ in_units
        if not pair.shape.n_classes:
            weights = np.insert(weights, 1, 0, 0)
        effects = emission.get_parameter("location.bias").numpy(force=True)[1 + pair.shape.n_classes :] @ in_units
        levels = self.means - self.moments.means(self.moments.controls, self.n_classes) @ effects
        biases = np.r_[np.zeros_like(levels[:1]), levels, effects]
        return np.concatenate([weights.swapaxes(1, 2), biases[..., None]], 2).astype(np.float32)
