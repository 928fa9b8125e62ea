"""Statistics that compare predictive draws with data."""

import numpy as np
from scipy import signal

from mien.data.gaps import interpolated


def pit(draws: np.ndarray, observed: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Each observed cell's rank among its (draw, ...) predictions, between 0 and 1.

    Ties are broken at random, so a calibrated model gives uniform values for discrete data too.
    """
    below = (draws < observed).sum(0)
    equal = (draws == observed).sum(0)
    return ((below + rng.random(observed.shape) * (equal + 1)) / (len(draws) + 1))[~np.isnan(observed)]


def autocorrelation(sequences: list[np.ndarray], n_lags: int) -> np.ndarray:
    """(lag,) from lag 0, averaged over channels, about the mean of all sequences together."""
    centre = np.nanmean(np.concatenate(sequences), 0)
    centred = [array - centre for array in sequences]
    means = []
    for lag in range(n_lags):
        products = np.concatenate([array[lag:] * array[: len(array) - lag] for array in centred if len(array) > lag])
        means.append(np.nansum(products, 0) / (~np.isnan(products)).sum(0).clip(1))
    return (np.array(means) / means[0].clip(1e-300)).mean(1)


def spectrum(sequences: list[np.ndarray], length: int) -> np.ndarray:
    """Power at each of `np.fft.rfftfreq(length)`, averaged over channels and the sequences that are long enough."""
    long_enough = [interpolated(array) for array in sequences if len(array) >= length]
    return np.mean([signal.welch(array, nperseg=length, detrend=False, axis=0)[1].mean(1) for array in long_enough], 0)


def calibration_error(chances: np.ndarray, truth: np.ndarray) -> float:
    """The mean gap between the top label's probability and how often it is right, over ten bins."""
    confidence = chances.max(1)
    right = chances.argmax(1) == truth
    return float(np.abs(np.bincount((10 * confidence).astype(int).clip(max=9), confidence - right)).sum() / len(truth))
