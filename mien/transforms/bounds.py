"""What was never negative stays so, and what was always whole stays whole."""

from dataclasses import dataclass

import numpy as np

from mien.transforms.base import Passed, State, Transform, require


@dataclass(frozen=True)
class Bounds(Transform):
    """It changes only what the model gives back. New data outside the bounds is read as it is."""

    lowest: np.ndarray
    """(channel,) 0 or minus infinity."""
    is_whole: np.ndarray
    only_scales = True

    def apply(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return values

    def undo(self, frames: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return np.maximum(np.where(self.is_whole, frames.round(), frames), self.lowest) + 0.0

    def forward(self, values: np.ndarray, covariates: np.ndarray, state: State) -> Passed:
        # It takes means back, and a mean of whole numbers is not whole.
        return Passed(values, np.zeros(len(values)), state, lambda frames: np.maximum(frames, self.lowest))

    def check(self, width: int) -> int:
        require(self.lowest.shape == self.is_whole.shape == (width,), "bounds")
        return width
