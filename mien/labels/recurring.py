"""Regimes that come back again and again, such as an animal's behaviours: clusters of running statistics.

Any signal can be cut into clusters. These count only as far as they are tighter than those of a Gaussian signal with
the same spectrum, which has the same drifts and rhythms and no regimes.
"""

import warnings
from typing import NamedTuple

import numpy as np
from sklearn.cluster import KMeans

from mien.labels.cells import N_STATISTICS, statistics
from mien.linear.chains import likeliest_path

# A window has this many cells, and a usual recording at least this many windows.
WINDOWS = 16, 32, 64, 128, 256, 512
CELLS = 8
# The first of each pool's statistics: the level, spread, extremes and change.
N_USED = 5
POOLS = [3, 9]
MOST_CELLS, MOST_TRIED = 2000, 12
# Shares of the variance: what the clusters must gain over the Gaussian signal's, and what one more must explain.
LEAST_GAP, LEAST_GAIN = 0.08, 0.03
# A longer window is steadier, so it is taken even if it explains this much less.
AS_CLEAR, USUAL_COUNT = 0.02, 5


class Recurring(NamedTuple):
    rows: list[np.ndarray]
    """Each piece's (cell, statistic), standardised."""
    length: int
    sizes: list[int]

    @classmethod
    def of(cls, pieces: list[np.ndarray], count: int | None) -> "Recurring | None":
        """At the scale where (time, signal) pieces cluster most clearly, if they do at any."""
        sizes = list(map(len, pieces))
        rng = np.random.default_rng(0)
        shuffled = np.split(_with_random_phases(np.concatenate(pieces), rng), np.cumsum(sizes)[:-1])
        best, best_share = None, 0.0
        for window in (window for window in WINDOWS if CELLS * window <= np.median(sizes)):
            cell = window // CELLS
            by_statistics, plain = (cls(_rows(part, cell), cell, sizes) for part in (pieces, shuffled))
            share = by_statistics.clusters(count or USUAL_COUNT)[1]
            if share > best_share - AS_CLEAR and share - plain.clusters(count or USUAL_COUNT)[1] > LEAST_GAP:
                best = by_statistics
                best_share = max(share, best_share)
        return best

    def clusters(self, count: int, n_starts: int = 2) -> tuple[KMeans, float]:
        """With the share of the variance that they explain."""
        rows = np.concatenate(self.rows)
        rows = rows[:: 1 + len(rows) // MOST_CELLS]
        with warnings.catch_warnings(action="ignore"):
            means = KMeans(min(count, len(rows)), n_init=n_starts, random_state=0).fit(rows)
        return means, float(1 - means.inertia_ / (rows.var(0).sum() * len(rows) + 1e-12))

    def best_count(self) -> int:
        """The number past which one more explains little."""
        return max(range(2, MOST_TRIED + 1), key=lambda count: self.clusters(count)[1] - LEAST_GAIN * count)

    def regimes(self, count: int) -> list[np.ndarray]:
        """Each piece's (time,) regimes, numbered from the largest. A switch costs a cell's usual misfit."""
        means = self.clusters(count, 10)[0]
        order = np.argsort(-np.bincount(means.labels_))
        cost = means.inertia_ / len(means.labels_)
        paths = [likeliest_path(-(means.transform(rows)[:, order].astype(float) ** 2), cost) for rows in self.rows]
        return [path.repeat(self.length)[:size] for path, size in zip(paths, self.sizes)]

    def explained(self, regimes: list[np.ndarray]) -> float:
        """The share of the variance that any (time,) regimes of the pieces explain."""
        rows = np.concatenate(self.rows)
        labels = np.concatenate([labels[:: self.length] for labels in regimes])
        groups = [rows[labels == label] for label in np.unique(labels)]
        return float(sum((group.sum(0) ** 2).sum() / len(group) for group in groups) / (rows**2).sum())


def _rows(pieces: list[np.ndarray], length: int) -> list[np.ndarray]:
    rows = []
    for piece in pieces:
        parts = statistics(piece, length, POOLS)
        rows.append(np.hstack([part for place, part in enumerate(parts) if place % N_STATISTICS < N_USED]))
    joined = np.concatenate(rows)
    centre = joined.mean(0)
    spread = joined.std(0) + 1e-9
    return [(part - centre) / spread for part in rows]


def _with_random_phases(piece: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    spectrum = np.fft.rfft(piece, axis=0)
    spectrum[1:] *= np.exp(2j * np.pi * rng.random((len(spectrum) - 1, 1)))
    return np.fft.irfft(spectrum, len(piece), axis=0)
