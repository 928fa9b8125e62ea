"""The posterior of the gaps under a long memory and a short autoregression of its residuals."""

import numpy as np
from scipy import fft
from scipy.sparse.linalg import LinearOperator, lsqr

from mien.linear.ridge import Autoregression
from mien.series.transforms.memory import Memory

MOST_ITERATIONS = 1500


def smooth_long(
    levels: np.ndarray,
    memory: Memory,
    short: Autoregression,
    rng: np.random.Generator | None = None,
    known_errors: np.ndarray | None = None,
) -> np.ndarray:
    """Fill the NaN of (time, channel) levels with their posterior mean, or a draw if `rng` is given.

    `known_errors` are (time, channel) errors that are added to those of the linear parts.
    The precision's band is as wide as the memory, so the least squares are solved by iteration.
    """
    missing = np.isnan(levels)
    n_frames, width = levels.shape
    taps, intercepts, stretches = memory.rungs(0)
    rungs = np.minimum(np.arange(n_frames), memory.length)
    head = min(n_frames, memory.length)
    # Each of the first frames has taps of its own. Later ones share theirs, which makes a convolution.
    opening = np.zeros((len(taps), head, head))
    for t in range(1, head):
        opening[:, t, :t] = taps[:, t, memory.length - t :]
    size = fft.next_fast_len(n_frames + memory.length + 1, True)
    stretch = stretches[:, rungs].T
    response = fft.rfft(np.pad(memory.taps, ((0, 0), (1, 0))).T, size, 0)
    lags = short.coefficients.reshape(-1, width, width)[::-1]
    transform = short.whitening / short.scale[-1]

    # Only frames with gaps change, so the iterations need only their columns of the opening.
    early = np.flatnonzero(missing[:head].any(1))
    narrow = np.ascontiguousarray(opening[..., early])

    def product(matrices: np.ndarray, rows: np.ndarray) -> np.ndarray:
        return matrices[0] @ rows if len(matrices) == 1 else (matrices @ rows.T[..., None])[..., 0].T

    def errors(rows: np.ndarray, shifted: bool = False) -> np.ndarray:
        expected = fft.irfft(fft.rfft(rows, size, 0) * response, size, 0)[:n_frames]
        expected[:head] = product(opening, rows[:head]) if shifted else product(narrow, rows[early])
        residuals = (rows - expected - (intercepts[:, rungs].T if shifted else 0)) / stretch
        left = residuals - shifted * short.intercept
        for lag, matrix in enumerate(lags, 1):
            left[lag:] -= residuals[:-lag] @ matrix
        return left @ transform.T

    def forward(cells: np.ndarray) -> np.ndarray:
        rows = np.zeros(levels.shape)
        rows[missing] = cells * units
        return errors(rows).ravel()

    def backward(flat: np.ndarray) -> np.ndarray:
        left = flat.reshape(levels.shape) @ transform
        pulls = left.copy()
        for lag, matrix in enumerate(lags, 1):
            pulls[:-lag] -= left[lag:] @ matrix.T
        pulls /= stretch
        late = np.where(np.arange(n_frames)[:, None] < head, 0, pulls)
        rows = pulls - fft.irfft(fft.rfft(late, size, 0) * response.conj(), size, 0)[:n_frames]
        rows[early] -= product(narrow.swapaxes(1, 2), pulls[:head])
        return rows[missing] * units

    units = (stretch / np.linalg.norm(transform, axis=0))[missing]
    guess = memory.recall(levels).levels.copy()
    target = (0 if rng is None else rng.standard_normal(levels.shape)) - errors(guess, shifted=True)
    if known_errors is not None:
        target -= known_errors @ transform.T
    operator = LinearOperator((levels.size, int(missing.sum())), forward, backward, dtype=float)
    guess[missing] += units * lsqr(operator, target.ravel(), atol=1e-6, btol=1e-6, iter_lim=MOST_ITERATIONS)[0]
    return guess
