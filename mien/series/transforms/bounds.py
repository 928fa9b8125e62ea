"""What was never negative stays so, and what was always whole stays whole, until the series in hand says otherwise."""

from dataclasses import dataclass

import numpy as np

from mien.data.transforms import Passed, State, Transform, require


@dataclass(frozen=True)
class Bounds(Transform):
    """It changes only what the model gives back. Its state is the two beliefs, as far as they still hold."""

    lowest: np.ndarray
    """(channel,) 0 or minus infinity."""
    is_whole: np.ndarray
    only_scales = True

    def start(self) -> State:
        return self.lowest[None], self.is_whole[None]

    def forward(self, values: np.ndarray, covariates: np.ndarray, state: State) -> Passed:
        lowest = np.minimum.accumulate(np.r_[state[0], np.where(values < 0, -np.inf, 0)])
        is_whole = state[1] & ~(values % 1 > 0).any(0)
        # It takes means back, and a mean of whole numbers is not whole.
        return Passed(values, np.zeros(len(values)), (lowest[-1:], is_whole), lambda frames: frames.clip(lowest[:-1]))

    def inverse(
        self, frames: np.ndarray, covariates: np.ndarray, state: State, done: float
    ) -> tuple[np.ndarray, State]:
        lowest, is_whole = (belief[:, None] for belief in state)
        return np.where(is_whole, frames.round(), frames).clip(lowest) + 0.0, state

    def given(self, values: np.ndarray) -> "Bounds":
        """The beliefs that are left after all of these (time, channel) values."""
        lowest, is_whole = self.forward(values, values, self.start()).state
        return Bounds(lowest[0], is_whole[0])

    def check(self, width: int) -> int:
        require(self.lowest.shape == self.is_whole.shape == (width,), "bounds")
        return width
