"""Values on a grid as the counts that they stand for: value = offset + unit * count."""

from dataclasses import dataclass

import numpy as np

from mien.transforms.base import Transform, require

# Nats for a value that no count stands for: past any usual alarm threshold, yet too few to swamp a score.
IMPOSSIBLE_COST, SLACK = 30.0, 0.1


@dataclass(frozen=True)
class Counting(Transform):
    """A count below 0 or above `highest` is read as the nearest possible one, as a return is read as no sale."""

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
