"""Ways to estimate long taps from (time, channel) levels without gaps."""

from collections.abc import Iterator
from itertools import product

import numpy as np
from scipy import linalg, signal

from coding.jit import kernel

LONGEST = 720
MOST_OWN_CELLS = 8_000_000
PENALTIES = (1.0, 20.0, 200.0)


def find_seasons(pieces: list[np.ndarray], longest: int) -> list[int]:
    """The lags at which the levels, and their steps, most clearly repeat. The clearest comes first."""
    strengths: dict[int, float] = {}
    for prepare in (lambda piece: signal.detrend(piece, axis=0), lambda piece: np.diff(piece, axis=0)):
        sums = np.zeros((longest + 2, pieces[0].shape[1]))
        for rows in (prepare(piece) for piece in pieces if len(piece) > 2):
            rows = rows - rows.mean(0)
            products = signal.fftconvolve(rows, rows[::-1], axes=0)[len(rows) - 1 :][: len(sums)]
            sums[: len(products)] += products
        curve = (sums / (sums[0] + 1e-12)).mean(1)
        peaks = signal.find_peaks(curve, max(0.1, 2.5 / np.sqrt(sum(map(len, pieces)))), prominence=0.05)[0]
        if len(peaks):
            best = peaks[np.argmax(curve[peaks] > 0.9 * curve[peaks].max())]
            strengths[int(best)] = max(curve[best], strengths.get(best, 0))
    seasons = sorted(strengths, key=lambda season: -strengths[season])
    return [min(seasons)] if len(seasons) == 2 and max(seasons) == 2 * min(seasons) else seasons


def ridge_taps(pieces: list[np.ndarray], seasons: list[int], length: int) -> Iterator[np.ndarray]:
    """(1 or channel, lag) taps of ridge autoregressions, nearest first, and always in the same order.

    The penalty grows with the lag, but less so at whole seasons.
    """
    width = pieces[0].shape[1]
    lags = np.arange(1, length + 1)
    freedom = 1.0 / lags
    for season in seasons:
        near = np.minimum(lags % season, -lags % season) <= (season > 4)
        freedom = np.maximum(freedom, near * 0.3 * season / np.maximum(lags, season))
    shortest = min(length, max([3, *(season + 1 for season in seasons[:1])]))
    for size in sorted({min(length, 3), shortest, max(shortest, length // 2), length}):
        groups = [slice(m, m + 1) for m in range(width)]
        grams = (sum(_grams(np.ascontiguousarray(piece.T[group]), size)[0] for piece in pieces) for group in groups)
        each = list(grams) if 1 < width < MOST_OWN_CELLS / size**2 else []
        shared = np.asarray(sum(each or grams))
        for penalty, follows in product(PENALTIES, (False, True)):
            yield _solved(shared, penalty / freedom[:size], follows)[None]
            if each:
                # A channel's own taps still learn half of what they know from the others.
                yield np.array([_solved(gram + shared / width, penalty / freedom[:size], follows) for gram in each])


def _solved(gram: np.ndarray, penalties: np.ndarray, follows: bool) -> np.ndarray:
    """Taps that sum to 1 `follow` a moving level. The penalty is in units of the variance of a step."""
    step = gram[0, 0] - 2 * gram[0, 1] + gram[1, 1] + 1e-9
    ridge = np.diag(penalties * step / max(gram[-1, -1], 1) + 1e-9 * (1 + gram[0, 0]))
    factor = linalg.cho_factor(gram[1:-1, 1:-1] + ridge)
    taps, along = linalg.cho_solve(factor, np.c_[gram[1:-1, 0], np.ones(len(penalties))]).T
    return taps + follows * along * (1 - taps.sum()) / along.sum()


@kernel
def _grams(rows: np.ndarray, size: int) -> np.ndarray:
    """For each row, the products of a value and its `size` lags, summed over time. The last entry is their count."""
    grams = np.zeros((len(rows), size + 2, size + 2))
    n = rows.shape[1]
    for m in range(len(rows) if n > size else 0):
        row = rows[m]
        gram = grams[m]
        gram[-1, -1] = n - size
        for apart in range(size + 1):
            total = np.dot(row[size:], row[size - apart : n - apart])
            for i in range(size + 1 - apart):
                if i:
                    total += row[size - i] * row[size - i - apart] - row[n - i] * row[n - i - apart]
                gram[i, i + apart] = gram[i + apart, i] = total
    return grams
