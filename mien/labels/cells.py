"""What the classifier of bouts reads around each cell of a few frames."""

import numpy as np
from scipy.ndimage import maximum_filter1d, minimum_filter1d, uniform_filter1d

CELLS_A_BOUT, N_STATISTICS = 16, 8
FLOOR = 1e-3


def cell_length(bout: float) -> int:
    return max(1, round(bout / CELLS_A_BOUT))


def pools_in_cells(bout: float, shares: np.ndarray) -> list[int]:
    """The odd numbers of cells that come to these `shares` of a bout."""
    return [max(1, round(bout * share / cell_length(bout))) | 1 for share in shares]


def pooled_codes(coded: np.ndarray, pools: list[int]) -> list[np.ndarray]:
    """The roots of running means of (cell, code) values. Codes are too noisy for the shortest pool."""
    return [np.sqrt(uniform_filter1d(coded, pool, 0).clip(0)) for pool in pools[1:]]


def statistics(signals: np.ndarray, length: int, pools: list[int]) -> list[np.ndarray]:
    """(cell, signal) arrays from (time, signal) values: for each pool their level, spread, extremes and change."""
    starts = np.arange(0, len(signals), length)
    parts = []
    counts = np.diff(starts, append=len(signals)).astype(np.float32)[:, None]
    moves = np.abs(np.diff(signals, axis=0, prepend=signals[:1]))
    means, squares, moves = (np.add.reduceat(part, starts) / counts for part in (signals, signals**2, moves))
    highs = np.maximum.reduceat(signals, starts)
    lows = np.minimum.reduceat(signals, starts)
    for pool in pools:
        mean = uniform_filter1d(means, pool, 0)
        spread = np.log((uniform_filter1d(squares, pool, 0) - mean**2).clip(0) + FLOOR) / 2
        reach = max(1, pool // 2)
        before, after = ((np.arange(len(starts)) + shift).clip(0, len(starts) - 1) for shift in (-reach, reach))
        change = mean[after] - mean[before]
        extremes = maximum_filter1d(highs, pool, 0), minimum_filter1d(lows, pool, 0)
        parts += [mean, spread, *extremes, change, np.abs(change)]
        parts += [spread[after] - spread[before], np.log(uniform_filter1d(moves, pool, 0).clip(0) + FLOOR)]
    return parts
