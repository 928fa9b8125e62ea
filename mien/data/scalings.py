"""The plain transforms, which every model has."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from mien.data.transforms import Passed, State, Transform, require

# Nats for a change that training never showed: far past any alarm threshold, yet finite.
CHANGE_COST = 1000.0
ROUNDING = 1e-6
# Nats for a value that no count stands for: past any usual alarm threshold, yet too few to swamp a score.
IMPOSSIBLE_COST, SLACK = 30.0, 0.1


@dataclass(frozen=True)
class Scaling(Transform):
    """Each channel less its mean, over its spread."""

    centre: np.ndarray
    scale: np.ndarray
    only_scales = True

    def apply(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return (values - self.centre) / self.scale

    def undo(self, frames: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return frames * self.scale + self.centre

    def log_det(self, values: np.ndarray) -> np.ndarray:
        return -np.log(self.scale)

    def check(self, width: int) -> int:
        require(self.centre.shape == self.scale.shape == (width,), "scaling")
        return width


@dataclass(frozen=True)
class Constants(Transform):
    """Channels that never changed in training. The network does not see them, and each keeps its latest value."""

    is_constant: np.ndarray
    """(channel,)"""
    values: np.ndarray
    """(constant channel,) those of training."""
    follows: np.ndarray
    """Whether new values count. In motion they do not: a still joint's noise and a clip's place are no events."""
    only_scales = True

    def start(self) -> State:
        return (self.values[None],)

    def forward(self, values: np.ndarray, covariates: np.ndarray, state: State) -> Passed:
        if not len(self.values):
            return Passed(values, np.zeros(len(values)), state, lambda frames: frames)
        held = np.concatenate([state[0], np.where(self.follows, values[:, self.is_constant], np.nan)])
        latest = np.maximum.accumulate(np.arange(len(held))[:, None] * ~np.isnan(held), 0)
        held = np.take_along_axis(held, latest, 0)
        changed = ~np.isclose(held[1:], held[:-1], rtol=ROUNDING, atol=0)
        blamed = np.where(changed.any(1), np.flatnonzero(self.is_constant)[changed.argmax(1)], -1)
        undo = partial(self._widened, held=held[:-1])
        return Passed(values[:, ~self.is_constant], -CHANGE_COST * changed.any(1), (held[-1:],), undo, blamed=blamed)

    def inverse(
        self, frames: np.ndarray, covariates: np.ndarray, state: State, done: float
    ) -> tuple[np.ndarray, State]:
        return self._widened(frames, state[0][:, None]), state

    def check(self, width: int) -> int:
        require(self.is_constant.shape == (width,) and self.values.shape == (self.is_constant.sum(),), "constants")
        return width - len(self.values)

    def _widened(self, frames: np.ndarray, held: np.ndarray) -> np.ndarray:
        values = np.empty((*frames.shape[:-1], len(self.is_constant)))
        values[..., ~self.is_constant] = frames
        values[..., self.is_constant] = held
        return values


@dataclass(frozen=True)
class Counting(Transform):
    """Value = offset + unit * count. An impossible count is read as the nearest possible one: a return as no sale."""

    offset: np.ndarray
    unit: np.ndarray
    """(channel,) each."""
    highest: np.ndarray
    """1 or infinity."""
    only_scales = True

    def apply(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return ((values - self.offset) / self.unit).clip(0, self.highest)

    def undo(self, frames: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return self.offset + self.unit * frames

    def log_det(self, values: np.ndarray) -> np.ndarray:
        misses = np.abs(self.undo(self.apply(values, values), values) - values)
        return np.where(misses > SLACK * self.unit, -IMPOSSIBLE_COST, 0.0)

    def check(self, width: int) -> int:
        require(self.offset.shape == self.unit.shape == (width,), "grid")
        return width
