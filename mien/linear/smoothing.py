"""The exact posterior of the gaps in a linear Gaussian autoregression."""

import numpy as np
from scipy import linalg


def smooth(
    values: np.ndarray,
    missing: np.ndarray,
    coefficients: np.ndarray,
    offsets: np.ndarray,
    transform: np.ndarray,
    weights: np.ndarray,
    anchors: tuple[np.ndarray, np.ndarray] | None = None,
    rng: np.random.Generator | None = None,
) -> np.ndarray:
    """Fill the `missing` cells of (time, channel) `values` from both sides and the other channels.

    The model is that weights_t * (transform @ (v_t - history_t @ coefficients - offsets_t)) is
    standard normal, with the first frame standing in for the history before it. `anchors` adds a
    Gaussian belief about every frame: (time, channel) means and one precision matrix. Returns the
    posterior mean, or a draw if `rng` is given.

    The precision of the missing cells, taken in time order, is banded.
    """
    n_frames, width = values.shape
    order = len(coefficients) // width
    times, channels = np.nonzero(missing)
    values = np.where(missing, 0.0, values)
    if not len(times):
        return values
    # effect[lag, channel] is how a cell `lag` frames back moves a frame's transformed error.
    effect = np.concatenate([np.eye(width)[None], -coefficients.reshape(order, width, width)[::-1]]) @ transform.T
    from_first = np.cumsum(effect[::-1], 0)[::-1]
    errors = (values - history_of(values, order) @ coefficients - offsets) @ transform.T * weights
    firsts = np.searchsorted(times, np.arange(n_frames) - order)
    ends = np.searchsorted(times, np.arange(n_frames), side="right")
    band = np.zeros(((ends - firsts).max(), len(times)))
    pull = np.zeros(len(times))
    for t in np.flatnonzero(ends > firsts):
        cells = slice(firsts[t], ends[t])
        design = effect[t - times[cells], channels[cells]]
        if 0 < t <= order:
            opening = times[cells] == 0
            design[opening] = from_first[t, channels[cells][opening]]
        design = design * weights[t]
        gram = design @ design.T
        pull[cells] -= design @ errors[t]
        if anchors is not None and missing[t].any():
            is_gap = missing[t]
            count = missing[t].sum()
            gram[-count:, -count:] += anchors[1][np.ix_(is_gap, is_gap)]
            pull[ends[t] - count : ends[t]] -= anchors[1][is_gap] @ (values[t] - anchors[0][t])
        rows, columns = np.tril_indices(len(gram))
        band[rows - columns, firsts[t] + columns] += gram[rows, columns]
    # Standardised cells have variance 1; a faint prior of that kind keeps long gaps well posed.
    band[0] += 1e-3
    factor = linalg.cholesky_banded(band, lower=True)
    if rng is not None:
        noise = rng.standard_normal(len(times))
        for below, diagonal in enumerate(factor):
            pull[below:] += (diagonal * noise)[: len(times) - below]
    values[missing] = linalg.cho_solve_banded((factor, True), pull)
    return values


def history_of(values: np.ndarray, order: int) -> np.ndarray:
    """(time, order * channel), oldest first. The first frame is repeated, and has no history itself."""
    history = values[np.maximum(np.arange(len(values))[:, None] + np.arange(-order, 0), 0)].reshape(len(values), -1)
    history[0] = 0
    return history
