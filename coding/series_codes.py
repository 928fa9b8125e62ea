"""Standardised codes of whole series, weighed by what they say of the labels."""

from typing import NamedTuple

import numpy as np

from coding.series import SeriesBook, code_series
from coding.series_kernel import EARLY, POOLS
from coding.weighing import weigh_kernels

N_ATOMS = 32
# Labelled series that weigh the codes.
MOST_WEIGHED = 300


class SeriesCodes(NamedTuple):
    book: SeriesBook
    centre: np.ndarray
    scale: np.ndarray
    gains: np.ndarray
    """(view, pool): what the standardised codes are multiplied by."""

    @classmethod
    def learn(
        cls, series: list[np.ndarray], book: SeriesBook, rng: np.random.Generator, labels: np.ndarray | None = None
    ) -> tuple["SeriesCodes", np.ndarray]:
        """From standardised (time, channel) series without gaps, and class indices or -1. Also their codes."""
        rows = code_series(series, book).reshape(len(series), -1)
        sample = rows[:: 1 + len(rows) // 2000]
        gains = np.ones((len(book.offsets), len(POOLS)), np.float32)
        codes = cls(book, sample.mean(0), np.sqrt(sample.var(0) + np.float32(1e-5)), gains)
        pooled = codes._standardised(rows).reshape(len(rows), *gains.shape, -1)
        gains[:] = _gains(pooled, book.kinds, np.full(len(rows), -1) if labels is None else labels, rng)
        pooled *= gains[..., None]
        return codes, rows

    def __call__(self, series: list[np.ndarray]) -> np.ndarray:
        """(series, code) float32."""
        pooled = code_series(series, self.book)[:, :, : self.gains.shape[1]]
        return self._standardised(pooled.reshape(len(series), -1))

    def _standardised(self, rows: np.ndarray) -> np.ndarray:
        """In place. A code that seldom fires would outweigh all the rest when it does, so large values are shrunk."""
        rows -= self.centre
        rows /= self.scale
        np.arcsinh(rows, out=rows)
        rows *= self.gains.repeat(len(self.centre) // self.gains.size)
        return rows

    def arrays(self) -> dict[str, np.ndarray]:
        return self.book._asdict() | {"centre": self.centre, "scale": self.scale, "gains": self.gains}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_channels: int) -> "SeriesCodes":
        book = SeriesBook(*(arrays[name] for name in SeriesBook._fields))
        book.check(n_channels)
        return cls(book, arrays["centre"], arrays["scale"], arrays["gains"])


def _gains(pooled: np.ndarray, kinds: np.ndarray, labels: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """(view, pool), from (series, view, pool, code). Each pool of each kind of view is a group with a weight.

    Where in a series a shape comes is noise unless the series are aligned, so it counts only if labels show that.
    """
    groups = len(POOLS) * kinds[:, None] + np.arange(len(POOLS))
    groups[:, EARLY] = EARLY
    names, groups = np.unique(groups, return_inverse=True)
    groups = groups.reshape(len(kinds), -1)
    weights = np.ones(len(names))
    known = rng.permutation(np.flatnonzero(labels >= 0))[:MOST_WEIGHED]
    if len(known):
        pooled = pooled[known]
        parts = (pooled[:, groups == group].reshape(len(known), -1) for group in range(len(names)))
        kernels = np.array([part @ part.T for part in parts], float)
        kernels /= np.einsum("gii->g", kernels)[:, None, None] / len(known) + 1e-9
        weights = len(names) * weigh_kernels(kernels, labels[known], weights)
    weights[EARLY] *= weights[EARLY] > 1.001
    return np.sqrt(weights / np.bincount(groups.ravel()) * len(kinds) / 4)[groups]
