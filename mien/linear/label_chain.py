"""The chain over labels, which turns the logits of a long recording's cells into calibrated chances."""

from typing import NamedTuple

import numpy as np
from scipy.special import softmax

from mien.linear import chains

# A cell's evidence counts for this much in the chain.
EVIDENCE = 1.5
# The chain is soon all but certain. This much doubt is put back before the calibration.
DOUBT = 0.003


class LabelChain(NamedTuple):
    transitions: np.ndarray
    """(class, class) from one cell to the next."""
    sharpness: np.ndarray
    """The power of the smoothed chances under which bouts that were left out are likeliest."""

    def smoothed(self, logits: np.ndarray, known: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """(cell, class) chances, which hold to the `known` classes but -1, and how often each transition is taken."""
        evidence = softmax(EVIDENCE * logits.astype(float), axis=1) + 1e-30
        if known is not None:
            evidence = np.where(known[:, None] < 0, evidence, np.eye(len(self.transitions))[known])
        return chains.forward_backward(evidence, self.transitions)

    def calibrated(self, smoothed: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * np.log(smoothed + DOUBT), axis=1)

    def probabilities(self, logits: np.ndarray, length: int, labels: np.ndarray) -> np.ndarray:
        """(time, class) from the logits of cells of this `length`, holding to the (time,) `labels` but -1."""
        cells = self.calibrated(self.smoothed(logits, in_cells(labels, length))[0])
        middles, times = (np.arange(len(cells)) + 0.5) * length - 0.5, np.arange(len(labels))
        found = np.stack([np.interp(times, middles, own) for own in cells.T], 1)
        found[labels >= 0] = np.eye(len(self.transitions))[labels[labels >= 0]]
        return found


def in_cells(labels: np.ndarray, length: int) -> np.ndarray:
    """The label in the middle of each cell."""
    return labels.take(np.arange(0, len(labels), length) + length // 2, mode="clip")
