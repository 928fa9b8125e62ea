"""Labels for the frames of long recordings: codes and running statistics, a softmax, and a chain over the labels."""

from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.special import softmax

from mien.linear import chains
from mien.linear.frame_codes import FrameCodes

CELLS_A_BOUT = 16
# The lengths of the running means, in usual bouts. Codes are too noisy for the shortest.
POOLS = (1 / 16, 0.2, 0.6)
FLOOR = 1e-3
# A cell's evidence counts for this much in the chain.
EVIDENCE = 1.5
# The chain is soon all but certain. This much doubt is put back before the calibration.
DOUBT = 0.003


def cell_length(bout: float) -> int:
    return max(1, round(bout / CELLS_A_BOUT))


def raw_features(codes: FrameCodes, values: np.ndarray, bout: float, shares: np.ndarray) -> np.ndarray:
    """(cell, feature) of (time, channel) values in the user's units: pooled codes, then statistics of each signal."""
    signals, length = codes.signals(values), cell_length(bout)
    pools = [max(1, round(bout * share / length)) | 1 for share in shares]
    coded = codes.in_cells(signals, length)
    parts = [np.sqrt(uniform_filter1d(coded, pool, 0).clip(0)) for pool in pools[1:]]
    starts = np.arange(0, len(signals), length)
    counts = np.diff(starts, append=len(signals)).astype(np.float32)[:, None]
    moves = np.abs(np.diff(signals, axis=0, prepend=signals[:1]))
    means, squares, moves = (np.add.reduceat(part, starts) / counts for part in (signals, signals**2, moves))
    highs, lows = np.maximum.reduceat(signals, starts), np.minimum.reduceat(signals, starts)
    for pool in pools:
        mean = uniform_filter1d(means, pool, 0)
        spread = np.log((uniform_filter1d(squares, pool, 0) - mean**2).clip(0) + FLOOR) / 2
        before, after = (
            (np.arange(len(starts)) + side * max(1, pool // 2)).clip(0, len(starts) - 1) for side in (-1, 1)
        )
        change = mean[after] - mean[before]
        parts += [
            mean,
            spread,
            maximum_filter1d(highs, pool, 0),
            minimum_filter1d(lows, pool, 0),
            change,
            np.abs(change),
        ]
        parts += [spread[after] - spread[before], np.log(uniform_filter1d(moves, pool, 0).clip(0) + FLOOR)]
    return np.hstack(parts)


class FrameLabeller(NamedTuple):
    """It works on cells of a few frames."""

    codes: FrameCodes
    bout: np.ndarray
    """The frames in a usual bout, which sets every scale."""
    pools: np.ndarray
    centre: np.ndarray
    scale: np.ndarray
    gains: np.ndarray
    """(feature,) each."""
    weights: np.ndarray
    bias: np.ndarray
    transitions: np.ndarray
    """(class, class) from one cell to the next."""
    sharpness: np.ndarray
    """The power of the smoothed chances under which bouts that were left out are likeliest."""
    hidden: np.ndarray = np.zeros(0, np.float32)
    readout: np.ndarray = np.zeros(0, np.float32)
    """(feature + 1, unit) and (unit + 1, class), if there is a layer. Its scores are averaged with the linear ones."""

    @property
    def length(self) -> int:
        return cell_length(float(self.bout))

    def standardised(self, raw: np.ndarray) -> np.ndarray:
        return np.arcsinh((raw - self.centre) / self.scale) * self.gains

    def features(self, values: np.ndarray) -> np.ndarray:
        return self.standardised(raw_features(self.codes, values, float(self.bout), self.pools))

    def evidence(self, features: np.ndarray, known: np.ndarray | None = None) -> np.ndarray:
        """(cell, class) likelihoods, which hold to the (cell,) `known` classes where those are not -1."""
        scores = features @ self.weights + self.bias
        if self.hidden.size:
            units = (features @ self.hidden[:-1] + self.hidden[-1]).clip(0)
            scores = (scores + units @ self.readout[:-1] + self.readout[-1]) / 2
        chances = softmax(EVIDENCE * scores.astype(float), axis=1) + 1e-30
        return chances if known is None else np.where(known[:, None] < 0, chances, np.eye(len(self.bias))[known])

    def calibrated(self, smoothed: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * np.log(smoothed + DOUBT), axis=1)

    def probabilities(self, values: np.ndarray, labels: np.ndarray) -> np.ndarray:
        """(time, class) for (time, channel) values, holding to their (time,) classes where those are not -1."""
        evidence = self.evidence(self.features(values), in_cells(labels, self.length))
        cells = self.calibrated(chains.forward_backward(evidence, self.transitions)[0])
        middles, times = (np.arange(len(cells)) + 0.5) * self.length - 0.5, np.arange(len(values))
        found = np.stack([np.interp(times, middles, own) for own in cells.T], 1)
        found[labels >= 0] = np.eye(len(self.bias))[labels[labels >= 0]]
        return found


def in_cells(labels: np.ndarray, length: int) -> np.ndarray:
    """The label in the middle of each cell."""
    return labels.take(np.arange(0, len(labels), length) + length // 2, mode="clip")
