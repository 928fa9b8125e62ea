"""What the covariates add to each channel, as a broken line in each. After a logarithm the effects are factors."""

from dataclasses import dataclass

import numpy as np

from mien.data.transforms import Transform, require


@dataclass(frozen=True)
class Effects(Transform):
    columns: np.ndarray
    """(term,) the covariate that each term reads."""
    lows: np.ndarray
    highs: np.ndarray
    """(term,) a term is its covariate, clipped to these."""
    weights: np.ndarray
    """(term, channel)"""

    def terms(self, covariates: np.ndarray) -> np.ndarray:
        """(..., term), which are zero at the covariates' training means."""
        return covariates[..., self.columns].clip(self.lows, self.highs) - np.clip(0, self.lows, self.highs)

    def apply(self, values: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return values - self.terms(covariates) @ self.weights

    def undo(self, frames: np.ndarray, covariates: np.ndarray) -> np.ndarray:
        return frames + self.terms(covariates) @ self.weights

    def check(self, width: int) -> int:
        require(self.weights.shape == (len(self.columns), width), "covariate effects")
        return width
