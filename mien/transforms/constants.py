"""Channels that never changed in training. The network does not see them, and each keeps its latest value."""

from dataclasses import dataclass

import numpy as np

from mien.transforms.base import Passed, State, Transform, require

# Nats for a change that training never showed: far past any alarm threshold, yet finite.
CHANGE_COST = 1000.0
ROUNDING = 1e-6


@dataclass(frozen=True)
class Constants(Transform):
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
        return Passed(
            values[:, ~self.is_constant],
            -CHANGE_COST * changed.any(1),
            (held[-1:],),
            lambda frames: self._widened(frames, held[:-1]),
            blamed=blamed,
        )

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
