"""Contrast normalisation and ZCA whitening."""

from typing import NamedTuple

import numpy as np

# Added to a patch's variance. New coders scale their pixels so that it is this share of the mean variance.
CONTRAST_FLOOR, FLOOR_SHARE = 10.0, 0.5
# For patches whose contrast is normalised.
WHITENING_FLOOR = 0.1


def contrast_gain(patches: np.ndarray) -> float:
    """What pixels like these (patch, value) rows are multiplied by, so that faint patches stay faint at any scale."""
    variance = float(patches.var(1, dtype=float).mean())
    return (CONTRAST_FLOOR / (FLOOR_SHARE * variance)) ** 0.5 if variance > 1e-12 else 1.0


def normalise_contrast(patches: np.ndarray) -> np.ndarray:
    """Each row less its mean, over sqrt(variance + 10)."""
    centred = patches.astype(np.float32)
    centred -= centred.mean(1, keepdims=True)
    variance = np.einsum("ij,ij->i", centred, centred) / max(1, patches.shape[1] - 1)
    centred /= np.sqrt(variance + CONTRAST_FLOOR)[:, None]
    return centred


class Whitening(NamedTuple):
    """The map x -> (x - mean) @ matrix."""

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def of(cls, rows: np.ndarray, floor: float, standardise: bool = False) -> "Whitening":
        """ZCA with gain 1 / sqrt(eigenvalue + floor), of the columns as they are or standardised."""
        mean = rows.mean(0, dtype=np.float64)
        covariance = np.zeros((rows.shape[1],) * 2)
        for start in range(0, len(rows), 16384):
            block = rows[start : start + 16384] - mean
            covariance += block.T @ block / len(rows)
        variance = covariance.diagonal()
        scale = np.sqrt(np.where(variance > 1e-12 * mean**2, variance, np.inf)) if standardise else np.ones(len(mean))
        spectrum, basis = np.linalg.eigh(covariance / np.outer(scale, scale))
        matrix = (basis / np.sqrt(spectrum.clip(0) + floor)) @ basis.T / scale[:, None]
        return cls(mean.astype(np.float32), matrix.astype(np.float32))

    def __call__(self, rows: np.ndarray) -> np.ndarray:
        out = np.empty(rows.shape, np.float32)
        for start in range(0, len(rows), 16384):
            out[start : start + 16384] = (rows[start : start + 16384] - self.mean) @ self.matrix
        return out

    def fold(self, atoms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """(input, atom) filters and offsets that give the atoms' responses to unwhitened rows."""
        filters = self.matrix @ atoms.T
        return np.ascontiguousarray(filters, np.float32), (-self.mean @ filters).astype(np.float32)
