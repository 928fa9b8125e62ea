"""Standardised codes of whole series, and the vote on a sequence's label that they give."""

from typing import NamedTuple

import numpy as np

from coding.series import SeriesBook, code_series, learn_series_book
from mien.linear.ridge import interpolated

N_ATOMS = 32
# A mean or a maximum over time means something else in a series this many times longer or shorter.
LENGTH_RATIO = 2.0


class SeriesCodes(NamedTuple):
    book: SeriesBook
    centre: np.ndarray
    scale: np.ndarray

    @classmethod
    def learn(
        cls, series: list[np.ndarray], n_atoms: int, rng: np.random.Generator
    ) -> tuple["SeriesCodes", np.ndarray]:
        """From standardised (time, channel) series, with NaN in gaps. Also gives their codes."""
        series = list(map(interpolated, series))
        book = learn_series_book(series, n_atoms, rng)
        pooled = code_series(series, book)
        codes = cls(book, pooled.mean(0), np.sqrt(pooled.var(0) + np.float32(1e-5)))
        return codes, codes._standardised(pooled)

    def __call__(self, series: list[np.ndarray]) -> np.ndarray:
        """(series, code) float32."""
        return self._standardised(code_series(list(map(interpolated, series)), self.book))

    def _standardised(self, pooled: np.ndarray) -> np.ndarray:
        # A code that seldom fires would otherwise outweigh all the rest when it does.
        return np.arcsinh((pooled - self.centre) / self.scale)

    def arrays(self) -> dict[str, np.ndarray]:
        return self.book._asdict() | {"centre": self.centre, "scale": self.scale}

    @classmethod
    def from_arrays(cls, arrays: dict[str, np.ndarray], n_channels: int) -> "SeriesCodes":
        book = SeriesBook(*(arrays[name] for name in SeriesBook._fields))
        book.check(n_channels)
        return cls(book, arrays["centre"], arrays["scale"])


class SeriesVote(NamedTuple):
    """What the shape of a whole sequence says of its label."""

    codes: SeriesCodes
    weights: np.ndarray
    """(code, class), giving calibrated logits."""
    bias: np.ndarray
    lengths: np.ndarray
    """The shortest and the longest labelled sequence."""
    local_share: np.ndarray
    """What the votes of single frames count for beside this one."""

    def applies(self, lengths: np.ndarray) -> np.ndarray:
        return (lengths >= self.lengths[0] / LENGTH_RATIO) & (lengths <= self.lengths[1] * LENGTH_RATIO)
