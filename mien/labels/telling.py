"""Which channels can tell regimes apart. Noise drowns the others, and a running total only tells the time."""

import numpy as np
from scipy.signal import fftconvolve

# Standard errors by which a correlation must differ from zero.
SURE = 5.0
# Correlations are summed over lags of up to this share of the frames.
LONGEST_LAG = 0.1
# A total grows in at least this share of the frames. With fewer steps it is a setting that was turned up.
OFTEN = 0.05
MOST_COMPARED = 500


def telling(pieces: list[np.ndarray]) -> np.ndarray:
    """(channel,) which of the (time, channel) pieces' channels to read. Where none tells anything, all are read."""
    values = np.concatenate(pieces, dtype=float)
    steps = np.concatenate([np.diff(piece, axis=0) for piece in pieces])
    is_total = (steps >= 0).all(0) & ((steps > 0).sum(0) > OFTEN * len(values))
    tells = ~is_total & ~_is_noise(values)
    return tells if tells.any() else ~tells


def _is_noise(values: np.ndarray) -> np.ndarray:
    """(channel,) whether neither its values nor their sizes go with their own past or with another channel's."""
    if values.shape[1] > MOST_COMPARED:
        return np.zeros(values.shape[1], bool)
    levels = _standardised(values)
    sizes = _standardised(np.abs(levels))
    memories = np.r_[_memory(levels), _memory(sizes)]
    is_noise = (np.abs(memories) < SURE).all(0) & ~_has_partner(levels) & ~_has_partner(sizes)
    # Many faint channels, such as rare words, can tell together what none does alone.
    together = np.abs(memories[:, is_noise].sum(1)).max()
    return is_noise & (together < SURE * np.sqrt(is_noise.sum()))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / (values.std(0) + 1e-12)


def _memory(values: np.ndarray) -> np.ndarray:
    """(lag, channel) the sum of each channel's correlations with its own past up to that lag, in standard errors."""
    lags = np.arange(1, 2 + int(LONGEST_LAG * len(values)))[:, None]
    products = fftconvolve(values, values[::-1], axes=0)[len(values) :][: len(lags)]
    return products.cumsum(0) / np.sqrt(lags * len(values))


def _has_partner(values: np.ndarray) -> np.ndarray:
    """Whether each channel correlates with another, since a regime may change only how they go together."""
    products = values.T @ values
    np.fill_diagonal(products, 0)
    return (np.abs(products) > SURE * np.sqrt(len(values))).any(0)
