"""Giving frames of the network the detail that it leaves out, from the real moments that are most like them."""

import numpy as np

from mien.animation.moments.stage import Stage

# Seconds. Windows of this length are matched, and their overlaps averaged.
WINDOW = 0.6


def detail_for(stage: Stage, keys: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(time, channel) for frames with these (time, k) keys, under (time, class) weights."""
    moments = stage.moments
    half = min(round(WINDOW * stage.rate / 2), (len(keys) - 1) // 2)
    keys = (keys - weights @ stage.map.centres).astype(np.float32)
    lags = np.arange(-half, half + 1)
    total = np.zeros((len(keys), moments.frames.shape[1]))
    counts = np.zeros((len(keys), 1))
    taper = np.hanning(len(lags) + 2)[1:-1, None]
    for time in range(half, len(keys) - half):
        rows = moments.rows[stage.map.leaders(weights[time])[0]]
        members = np.arange(rows.start, rows.stop)
        windows = (members + lags[:, None]).clip(moments.starts[members], moments.stops[members] - 1)
        distances = stage.map.sizes[rows] - 2 * keys[time + lags] @ stage.map.keys[rows].T
        best = windows[:, np.take_along_axis(distances, windows - rows.start, 1).sum(0).argmin()]
        total[time + lags] += taper * (moments.frames[best] - stage.emitted(stage.units[best], stage.sides[best]))
        counts[time + lags] += taper
    return total / counts
