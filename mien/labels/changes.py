"""Regimes that last: split a few hundred blocks' mean codes by least squares, and join the parts that are alike."""

from typing import NamedTuple

import numpy as np

from coding.series import SeriesBook, code_cells
from mien.labels.chain import in_cells

N_BLOCKS, SHORTEST_BLOCK = 200, 4
# Directions in which blocks this far apart differ are those of a cycle's phase or of noise.
NEAR = (1, 2, 3, 5, 8)
# Only those well above the usual one are shrunk. With more codes than blocks, shrinking all makes noise look slow.
FLOOR = 2.0
MOST_PARTS, SHORTEST_PART = 14, 4
# A split counts if it gains this many times as much as the last few, which only fit noise.
STANDS_OUT, N_LAST = 2.3, 4


class Blocks(NamedTuple):
    rows: np.ndarray
    """(block, code) of unit length, one piece after another."""
    length: int
    sizes: list[int]
    """The frames of each piece."""
    gains: np.ndarray
    """What the best split into 1, 2, ... parts explains."""
    splits: list[np.ndarray]
    """For each of those, every block's part."""

    @classmethod
    def of(cls, pieces: list[np.ndarray], book: SeriesBook) -> "Blocks | None":
        """From (time, signal) values, unless they are too few or in too many pieces."""
        sizes = list(map(len, pieces))
        length = max(SHORTEST_BLOCK, sum(sizes) // N_BLOCKS)
        if len(pieces) > MOST_PARTS or sum(sizes) // length < 4 * MOST_PARTS:
            return None
        rows = np.sqrt(code_cells(pieces, book, length), dtype=float)
        rows = (rows - rows.mean(0)) / (rows.std(0) + 1e-6)
        rows = np.transpose(np.linalg.qr(rows.T, mode="r"))
        steps = np.concatenate([rows[apart:] - rows[:-apart] for apart in NEAR])
        spectrum, basis = np.linalg.eigh(steps.T @ steps / len(steps))
        rows = rows @ basis / np.sqrt(spectrum.clip(0) + FLOOR * spectrum.mean() + 1e-12)
        rows /= np.linalg.norm(rows, axis=1, keepdims=True) + 1e-12
        return cls(rows, length, sizes, *best_splits(rows, MOST_PARTS, max(2, len(rows) * SHORTEST_PART // N_BLOCKS)))

    @property
    def cost(self) -> float:
        """What a part must explain."""
        return STANDS_OUT * float(np.median(np.diff(self.gains)[-N_LAST:]))

    @property
    def n_parts(self) -> int:
        return 1 + int(np.argmax(self.gains - self.cost * np.arange(len(self.gains))))

    def regimes(self, count: int | None) -> list[np.ndarray]:
        """Each piece's (time,) regimes. Without a `count`, parts are joined for as long as that costs little."""
        labels = self.splits[max(self.n_parts, count or 1) - 1].copy()
        while len(names := np.unique(labels)) > (count or 1):
            sizes = np.array([(labels == name).sum() for name in names])
            means = np.array([self.rows[labels == name].mean(0) for name in names])
            losses = ((means - means[:, None]) ** 2).sum(-1) / (1 / sizes + 1 / sizes[:, None])
            kept, joined = np.unravel_index(np.argmin(losses + np.diag(np.full(len(names), np.inf))), losses.shape)
            if not count and losses[kept, joined] > self.cost:
                break
            labels[labels == names[joined]] = names[kept]
        labels = np.unique(labels, return_inverse=True)[1]
        ends = np.cumsum([-(-size // self.length) for size in self.sizes])[:-1]
        return [part.repeat(self.length)[:size] for part, size in zip(np.split(labels, ends), self.sizes)]

    def score(self, regimes: list[np.ndarray]) -> float:
        """What any (time,) labels of the pieces explain, less the cost of their regimes."""
        labels = np.concatenate([in_cells(labels, self.length) for labels in regimes])
        members = [self.rows[labels == name] for name in np.unique(labels)]
        gain = sum((member.sum(0) ** 2).sum() / len(member) for member in members)
        return float(gain - self.cost * len(members))


def best_splits(rows: np.ndarray, most: int, shortest: int) -> tuple[np.ndarray, list[np.ndarray]]:
    """For 1 to `most` runs of rows: the greatest sum of squares that their means explain, and each row's run."""
    sums = np.r_[np.zeros((1, rows.shape[1])), rows.cumsum(0)]
    gram = sums @ sums.T
    ends = np.arange(len(sums))
    lengths = ends - ends[:, None]
    explained = (gram.diagonal() + gram.diagonal()[:, None] - 2 * gram) / lengths.clip(1)
    explained[lengths < shortest] = -np.inf
    best = np.where(ends == 0, 0, -np.inf)
    starts = []
    gains = []
    splits = []
    for _ in range(most):
        totals = best[:, None] + explained
        best = totals.max(0)
        starts.append(totals.argmax(0))
        edges = [len(rows)]
        for first in reversed(starts):
            edges.append(first[edges[-1]])
        gains.append(best[-1])
        splits.append(np.arange(len(starts)).repeat(np.diff(edges[::-1])))
    return np.array(gains), splits
