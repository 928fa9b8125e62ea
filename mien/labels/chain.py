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
    """(state, state) from one cell to the next."""
    sharpness: np.ndarray
    """The power of the smoothed chances under which bouts that were left out are likeliest."""
    phases: np.ndarray
    """(class,) how many states each has, one class after another."""

    def smoothed(self, logits: np.ndarray, known: np.ndarray | None = None) -> tuple[np.ndarray, np.ndarray]:
        """From (cell, state) logits: (cell, class) chances, and how often each class is expected to follow each.

        They hold to the (cell,) `known` classes but -1.
        """
        owned = np.eye(len(self.phases)).repeat(self.phases, 0)
        evidence = softmax(EVIDENCE * logits.astype(float), axis=1) + 1e-30
        if known is not None:
            evidence = np.where(known[:, None] < 0, evidence, owned.T[known])
        chances, taken = chains.forward_backward(evidence, self.transitions)
        return chances @ owned, owned.T @ taken @ owned

    def calibrated(self, smoothed: np.ndarray) -> np.ndarray:
        return softmax(self.sharpness * np.log(smoothed + DOUBT), axis=1)

    def probabilities(self, logits: np.ndarray, length: int, labels: np.ndarray) -> np.ndarray:
        """(time, class) from the logits of cells of this `length`, holding to the (time,) `labels` but -1."""
        cells = self.calibrated(self.smoothed(logits, in_cells(labels, length))[0])
        middles = (np.arange(len(cells)) + 0.5) * length - 0.5
        times = np.arange(len(labels))
        by_frame = np.stack([np.interp(times, middles, column) for column in cells.T], 1)
        by_frame[labels >= 0] = np.eye(len(self.phases))[labels[labels >= 0]]
        return by_frame


def in_cells(labels: np.ndarray, length: int) -> np.ndarray:
    """The label in the middle of each cell."""
    return labels.take(np.arange(0, len(labels), length) + length // 2, mode="clip")
