"""The linear autoregression under a Gaussian emission, and the filling of gaps by it."""

import numpy as np
import torch
from torch import Tensor, nn

from coding.jit import kernel


class LinearDynamics(nn.Module):
    """A fixed linear prediction of each frame. The network learns what it leaves, in its units.

    A new instance predicts zero with unit errors, which gives the papers' model as written.
    """

    coefficients: Tensor
    """(order * channel, channel), oldest lag first."""
    intercept: Tensor
    scale: Tensor
    """(order + 1, channel) standard errors. Row k is for a frame with only k frames before it."""
    whitening: Tensor
    """Lower triangular (channel, channel): turns errors over their scale into uncorrelated ones."""

    def __init__(self, n_channels: int, order: int) -> None:
        super().__init__()
        self.register_buffer("coefficients", torch.zeros(order * n_channels, n_channels))
        self.register_buffer("intercept", torch.zeros(n_channels))
        self.register_buffer("scale", torch.ones(order + 1, n_channels))
        self.register_buffer("whitening", torch.zeros(n_channels, n_channels).fill_diagonal_(1))

    def forward(self, history: Tensor) -> Tensor:
        return history @ self.coefficients + self.intercept

    def fill(self, frames: np.ndarray, starts: np.ndarray, stops: np.ndarray) -> np.ndarray:
        """Fill the gaps of (sequence, time, channel) in place, each from its past and its own frame.

        Only rows `starts` to `stops` of each sequence are real. Returns, for every cell, the
        variance that guessed history adds to its prediction.
        """
        buffers = self.coefficients, self.intercept, self.scale[-1], self.whitening
        coefficients, intercept, scale, whitening = (buffer.double().numpy(force=True) for buffer in buffers)
        precision = whitening.T @ whitening / np.outer(scale, scale)
        added = np.zeros_like(frames)
        for row, start, stop, out in zip(frames, starts, stops, added):
            if np.isnan(row[start:stop]).any():
                _fill(row[start:stop], coefficients, intercept, precision, out[start:stop])
        return added


@kernel
def _fill(
    frames: np.ndarray, coefficients: np.ndarray, intercept: np.ndarray, precision: np.ndarray, added: np.ndarray
) -> None:
    n_frames, width = frames.shape
    order = len(coefficients) // width
    doubt = np.zeros((n_frames, width))
    for t in range(n_frames):
        missing = np.flatnonzero(np.isnan(frames[t]))
        if t == 0:
            frames[0][missing], doubt[0][missing] = 0.0, 1.0
            continue
        expected = intercept.copy()
        for lag in range(order):
            source = max(t - order + lag, 0)
            for k in range(width):
                weights = coefficients[lag * width + k]
                if len(missing):
                    for m in range(width):
                        expected[m] += frames[source, k] * weights[m]
                if doubt[source, k] > 0:
                    for m in range(width):
                        added[t, m] += doubt[source, k] * weights[m] ** 2
        for m in range(width):
            # Errors of the guesses count as independent, and never as worse than knowing nothing.
            added[t, m] = min(added[t, m], 1.0)
        if len(missing):
            block = np.empty((len(missing), len(missing)))
            pull = np.zeros(len(missing))
            for i, gap in enumerate(missing):
                block[i] = precision[gap][missing]
                for k in range(width):
                    if not np.isnan(frames[t, k]):
                        pull[i] -= precision[gap, k] * (frames[t, k] - expected[k])
            covariance = np.linalg.inv(block)
            for i, gap in enumerate(missing):
                guess = expected[gap] + (covariance[i] * pull).sum()
                # Through a long gap an autoregression with a root near 1 would drift off the data.
                frames[t, gap] = guess if abs(guess) < 8.0 else 0.0
                doubt[t, gap] = min(covariance[i, i] + added[t, gap], 1.0)
