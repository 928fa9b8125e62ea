"""A root or a logarithm, for channels whose swings grow with their level."""

from dataclasses import dataclass

import numpy as np
from scipy.special import boxcox1p, inv_boxcox1p

from mien.data.transforms import Transform, require

LARGEST_VALUE = 1e100


@dataclass(frozen=True)
class Power(Transform):
    """Box and Cox's ((1 + x / knee)^power - 1) / power, mirrored below zero. A power of 0 is the logarithm."""

    power: np.ndarray
    knee: np.ndarray
    """(channel,) each. Well below the knee the curve is straight, so zero has a finite slope."""
    is_linear = False

    def apply(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return np.sign(values) * boxcox1p(np.abs(values) / self.knee, self.power)

    def undo(self, frames: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return np.sign(frames) * self.knee * np.minimum(inv_boxcox1p(np.abs(frames), self.power), LARGEST_VALUE)

    def log_det(self, values: np.ndarray) -> np.ndarray:
        return (self.power - 1) * np.log1p(np.abs(values) / self.knee) - np.log(self.knee)

    def check(self, width: int) -> int:
        require(self.power.shape == self.knee.shape == (width,), "power")
        return width
