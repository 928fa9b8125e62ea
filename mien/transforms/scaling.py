"""Each channel less its mean, over its spread."""

from dataclasses import dataclass

import numpy as np

from mien.transforms.base import Transform, require


@dataclass(frozen=True)
class Scaling(Transform):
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
